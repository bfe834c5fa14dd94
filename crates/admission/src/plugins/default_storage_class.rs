//! Gives the default StorageClass to a claim that says nothing about its class.

use std::cmp::Reverse;

use async_trait::async_trait;
use keelson_kinds::is_default_storage_class;
use keelson_object::Value;
use keelson_registry::{Attempt, Lookup};
use keelson_types::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimMut};
use keelson_types::meta::v1::ObjectMeta;
use keelson_types::view::{Editor, View};

use crate::plugin::{Phase, Plugin, Setup, Verdict, creates};

const OLD_CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

struct DefaultStorageClass {
    classes: Lookup,
}

pub(super) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(DefaultStorageClass { classes: setup.lookup("storage.k8s.io", "storageclasses") })
}

#[async_trait]
impl Plugin for DefaultStorageClass {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Mutating && creates(attempt, "", "persistentvolumeclaims")
    }

    async fn mutate(&self, _: &Attempt<'_>, object: &mut Value) -> Verdict {
        let claim = PersistentVolumeClaim::new(object);
        if claim.spec().storage_class_name().is_set()
            || claim.metadata().annotations().contains_key(OLD_CLASS_ANNOTATION)
        {
            return Ok(());
        }
        let classes: Vec<_> = self.classes.all().map(|class| class.metadata()).collect();
        // Of several defaults, the newest, and then the first by name.
        let defaults = classes.iter().map(ObjectMeta::new).filter(|class| is_default_storage_class(*class));
        if let Some(class) = defaults.min_by_key(|class| Reverse(class.creation_timestamp().option())) {
            PersistentVolumeClaimMut::new(object)
                .spec()
                .ensure()
                .storage_class_name()
                .set(class.name().get());
        }
        Ok(())
    }
}
