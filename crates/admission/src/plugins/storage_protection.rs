//! Adds the finalizers that keep storage objects from being removed while they are in use.

use async_trait::async_trait;
use keelson_kinds::Gate;
use keelson_object::Value;
use keelson_registry::{Attempt, metadata, metadata_mut};

use crate::plugin::{Phase, Plugin, Setup, Verdict, creates};

const FINALIZERS: [(&str, &str, &str); 3] = [
    ("", "persistentvolumes", "kubernetes.io/pv-protection"),
    ("", "persistentvolumeclaims", "kubernetes.io/pvc-protection"),
    ("storage.k8s.io", "volumeattributesclasses", "kubernetes.io/vac-protection"),
];

struct StorageProtection {
    protects_classes: bool,
}

pub(super) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(StorageProtection { protects_classes: setup.objects.gates().is_on(Gate::VolumeAttributesClass) })
}

fn finalizer(attempt: &Attempt<'_>) -> Option<&'static str> {
    FINALIZERS
        .iter()
        .find(|(group, plural, _)| creates(attempt, group, plural))
        .map(|&(.., finalizer)| finalizer)
}

#[async_trait]
impl Plugin for StorageProtection {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Mutating
            && finalizer(attempt).is_some()
            && (self.protects_classes || attempt.request.resource.group.is_empty())
    }

    async fn mutate(&self, attempt: &Attempt<'_>, object: &mut Value) -> Verdict {
        if let Some(missing) = finalizer(attempt).filter(|name| !metadata(object).finalizers().contains(name))
        {
            metadata_mut(object).finalizers().push(missing);
        }
        Ok(())
    }
}
