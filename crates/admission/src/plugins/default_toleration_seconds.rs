//! Lets a Pod stay for a while on a Node that is not ready or cannot be reached, unless it says otherwise.

use async_trait::async_trait;
use keelson_object::{Value, value};
use keelson_registry::Attempt;
use keelson_types::core::v1::{Pod, PodMut, Toleration};
use keelson_types::view::{Editor, View};

use super::taint_nodes::NOT_READY;
use crate::plugin::{Phase, Plugin, Setup, Verdict, writes};

/// Each taint's key, and the toleration of it.
struct DefaultTolerations([(&'static str, Value); 2]);

pub(super) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
    let taints = [
        (NOT_READY, setup.config.not_ready_toleration_seconds),
        ("node.kubernetes.io/unreachable", setup.config.unreachable_toleration_seconds),
    ];
    Box::new(DefaultTolerations(taints.map(|(key, seconds)| {
        (key, value!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}))
    })))
}

#[async_trait]
impl Plugin for DefaultTolerations {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Mutating && writes(attempt, "", "pods")
    }

    async fn mutate(&self, _: &Attempt<'_>, pod: &mut Value) -> Verdict {
        for (key, toleration) in &self.0 {
            let settles = |own: Toleration<'_>| {
                (own.key().is_empty() || own.key() == *key) && matches!(own.effect().get(), "" | "NoExecute")
            };
            if !Pod::new(pod).spec().tolerations().iter().any(settles) {
                PodMut::new(pod).spec().ensure().tolerations().push(toleration);
            }
        }
        Ok(())
    }
}
