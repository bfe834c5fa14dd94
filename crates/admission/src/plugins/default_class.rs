//! Gives the default class to a claim or an Ingress that says nothing about its class.

use std::cmp::Reverse;

use async_trait::async_trait;
use keelson_kinds::is_default_storage_class;
use keelson_kinds::references::class_of_claim;
use keelson_object::{Str, Value};
use keelson_registry::{Attempt, Lookup};
use keelson_types::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimMut};
use keelson_types::meta::v1::ObjectMeta;
use keelson_types::networking::v1::{Ingress, IngressMut};
use keelson_types::view::{Editor, View};

use crate::plugin::{Phase, Plugin, Setup, Verdict, creates};

struct DefaultClass {
    /// The group and the resource of the objects that have a class.
    members: (&'static str, &'static str),
    classes: Lookup,
    is_default: fn(ObjectMeta<'_>) -> bool,
    has_class: fn(&Value) -> bool,
    set_class: fn(&mut Value, Str),
}

pub(super) fn of_claims(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(DefaultClass {
        members: ("", "persistentvolumeclaims"),
        classes: setup.lookup("storage.k8s.io", "storageclasses"),
        is_default: is_default_storage_class,
        has_class: |claim| class_of_claim(PersistentVolumeClaim::new(claim)).is_some(),
        set_class: |claim, class| {
            PersistentVolumeClaimMut::new(claim).spec().ensure().storage_class_name().set(class)
        },
    })
}

pub(super) fn of_ingresses(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(DefaultClass {
        members: ("networking.k8s.io", "ingresses"),
        classes: setup.lookup("networking.k8s.io", "ingressclasses"),
        is_default: |class| {
            class.annotations().get("ingressclass.kubernetes.io/is-default-class") == Some("true")
        },
        has_class: |ingress| {
            let ingress = Ingress::new(ingress);
            ingress.spec().ingress_class_name().is_set()
                || ingress.metadata().annotations().contains_key("kubernetes.io/ingress.class")
        },
        set_class: |ingress, class| IngressMut::new(ingress).spec().ensure().ingress_class_name().set(class),
    })
}

#[async_trait]
impl Plugin for DefaultClass {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Mutating && creates(attempt, self.members.0, self.members.1)
    }

    async fn mutate(&self, _: &Attempt<'_>, object: &mut Value) -> Verdict {
        if (self.has_class)(object) {
            return Ok(());
        }
        let classes: Vec<_> = self.classes.all().map(|class| class.metadata()).collect();
        // Of several defaults, the newest, and then the first by name.
        let defaults = classes.iter().map(ObjectMeta::new).filter(|class| (self.is_default)(*class));
        if let Some(class) = defaults.min_by_key(|class| Reverse(class.creation_timestamp().option())) {
            (self.set_class)(object, class.name().get().into());
        }
        Ok(())
    }
}
