//! ReplicaSets: so many Pods of one template.

use std::cmp::Reverse;

use keelson_object::{Status, Value};
use keelson_registry::{Condition, Registry, metadata};
use keelson_types::apps::v1::{ReplicaSet, ReplicaSetMut};
use keelson_types::core::v1::Pod;
use keelson_types::view::{Editor, View};

use super::{
    BURST, count_where, create_pods, delete_all, dependents, is_active, is_available, is_ready, length,
    new_pod, pod_owner, template,
};
use crate::pretend::agent::{Agent, PODS, REPLICA_SETS};
use crate::pretend::status::{count, holds, is_deleting, remove_condition};
use crate::pretend::wiring::Duty;
use crate::queue::Loop;

pub(super) const FAILURE: &str = "ReplicaFailure";

pub(in crate::pretend) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    Ok(pod_owner(registry, "replicaset", REPLICA_SETS)?.run(ReplicaSets))
}

struct ReplicaSets;

impl Duty for ReplicaSets {
    async fn perform(&self, agent: &Agent, set: &Value) -> Result<(), Status> {
        let mut pods = dependents(agent, set, PODS).await?;
        pods.retain(is_active);
        let missing = ReplicaSet::new(set).spec().replicas().get() - count(&pods);
        let (outcome, reason) = if is_deleting(set) {
            (Ok(()), "")
        } else if missing >= 0 {
            let new = vec![new_pod(set, template(set)); length(missing).min(BURST)];
            (create_pods(agent, set, new).await, "FailedCreate")
        } else {
            pods.sort_by_cached_key(worth);
            let surplus: Vec<_> = pods.iter().take(length(-missing)).collect();
            (delete_all(agent, &surplus).await, "FailedDelete")
        };

        let labels = template(set).metadata().labels();
        let has_all_labels =
            |pod: &Value| labels.strings().all(|(key, value)| metadata(pod).labels().get(key) == Some(value));
        let report = |revised: &mut Value| {
            let status = ReplicaSetMut::new(revised).status().ensure();
            status.observed_generation().copy_from(metadata(set).generation());
            status.replicas().set(count(&pods));
            status.fully_labeled_replicas().set(count_where(&pods, has_all_labels));
            status.ready_replicas().set(count_where(&pods, is_ready));
            status.available_replicas().set(count_where(&pods, |pod| is_available(agent, set, pod)));
            match &outcome {
                Ok(()) => remove_condition(revised, FAILURE),
                // Each refusal names another Pod, and to write that would bring the next attempt at once.
                Err(_) if holds(set, FAILURE) => {}
                Err(refusal) => Condition::new(FAILURE, true, reason, &refusal.message).set_on(revised),
            }
        };
        agent.report(set, report).await.and(outcome)
    }
}

/// The least is the first to go.
fn worth(object: &Value) -> impl Ord + use<> {
    let (pod, about) = (Pod::new(object), metadata(object));
    let cost = about.annotations().get("controller.kubernetes.io/pod-deletion-cost");
    let cost: i32 = cost.and_then(|cost| cost.parse().ok()).unwrap_or_default();
    let progress = [!pod.spec().node_name().is_empty(), pod.status().phase() == "Running", is_ready(object)];
    (progress, cost, Reverse(about.creation_timestamp().option()))
}
