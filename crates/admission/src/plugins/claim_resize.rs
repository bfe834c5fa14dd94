//! Lets a claim grow only if it is bound and its StorageClass allows that.

use async_trait::async_trait;
use keelson_kinds::references::class_of_claim;
use keelson_object::Value;
use keelson_registry::{Attempt, Lookup};
use keelson_types::core::v1::PersistentVolumeClaim;
use keelson_types::storage::v1::StorageClass;
use keelson_types::view::View;

use crate::plugin::{Phase, Plugin, Setup, Verdict, require, writes};

struct ClaimResize {
    classes: Lookup,
}

pub(super) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(ClaimResize { classes: setup.lookup("storage.k8s.io", "storageclasses") })
}

#[async_trait]
impl Plugin for ClaimResize {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Validating && writes(attempt, "", "persistentvolumeclaims")
    }

    async fn validate(&self, attempt: &Attempt<'_>, claim: &Value) -> Verdict {
        let Some(old) = attempt.old else { return Ok(()) };
        let claims = [old, claim].map(PersistentVolumeClaim::new);
        let [old_size, size] = claims.map(|claim| claim.spec().resources().requests().at("storage").get());
        if size <= old_size {
            return Ok(());
        }
        require!(
            PersistentVolumeClaim::new(old).status().phase() == "Bound",
            "only a bound claim can be expanded"
        );
        let [old_class, class] = claims.map(class_of_claim);
        let class = class.filter(|_| class == old_class).and_then(|name| self.classes.value("", name));
        require!(
            class.is_some_and(|class| StorageClass::new(&class).allow_volume_expansion().get()),
            "only dynamically provisioned pvc can be resized, and its StorageClass must have allowVolumeExpansion"
        );
        Ok(())
    }
}
