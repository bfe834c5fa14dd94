//! Lets a Pod that requests an extended resource, such as a GPU, onto the nodes that are tainted with its name.

use std::collections::BTreeSet;

use async_trait::async_trait;
use keelson_kinds::footprint::is_extended;
use keelson_kinds::references::containers;
use keelson_object::{Value, value};
use keelson_registry::Attempt;
use keelson_types::core::v1::{Pod, PodMut};
use keelson_types::view::{Editor, View};

use crate::plugin::{Phase, Plugin, Setup, Verdict, writes};

struct ExtendedResourceToleration;

pub(super) fn build(_: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(ExtendedResourceToleration)
}

#[async_trait]
impl Plugin for ExtendedResourceToleration {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Mutating && writes(attempt, "", "pods")
    }

    async fn mutate(&self, _: &Attempt<'_>, pod: &mut Value) -> Verdict {
        let spec = Pod::new(pod).spec();
        let requested = containers(spec).flat_map(|container| container.resources().requests().keys());
        let mut missing: BTreeSet<_> = requested.filter(|name| is_extended(name)).collect();
        for own in
            spec.tolerations().iter().filter(|own| own.operator() == "Exists" && own.effect() == "NoSchedule")
        {
            missing.remove(own.key().get());
        }
        let missing: Vec<_> = missing
            .into_iter()
            .map(|key| value!({"key": key, "operator": "Exists", "effect": "NoSchedule"}))
            .collect();
        missing
            .into_iter()
            .for_each(|toleration| PodMut::new(pod).spec().ensure().tolerations().push(toleration));
        Ok(())
    }
}
