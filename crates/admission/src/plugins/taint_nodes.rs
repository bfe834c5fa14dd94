//! Keeps Pods off a new Node until the node controller has seen it ready and lifts this taint.

use async_trait::async_trait;
use keelson_object::{Value, value};
use keelson_registry::Attempt;
use keelson_types::core::v1::{Node, NodeMut};
use keelson_types::view::{Editor, View};

use crate::plugin::{Phase, Plugin, Setup, Verdict, creates};

pub(super) const NOT_READY: &str = "node.kubernetes.io/not-ready";

struct TaintNodes;

pub(super) fn build(_: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(TaintNodes)
}

#[async_trait]
impl Plugin for TaintNodes {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Mutating && creates(attempt, "", "nodes")
    }

    async fn mutate(&self, _: &Attempt<'_>, node: &mut Value) -> Verdict {
        if !Node::new(node)
            .spec()
            .taints()
            .iter()
            .any(|taint| taint.key() == NOT_READY && taint.effect() == "NoSchedule")
        {
            NodeMut::new(node)
                .spec()
                .ensure()
                .taints()
                .push(value!({"key": NOT_READY, "effect": "NoSchedule"}));
        }
        Ok(())
    }
}
