//! Keeps each PodDisruptionBudget's status, without which it refuses every eviction.

use std::collections::HashMap;

use keelson_object::selector::LabelSelector;
use keelson_object::{Map, Status, Value};
use keelson_registry::{Condition, Registry, metadata};
use keelson_types::apps::v1::ReplicaSet;
use keelson_types::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetMut};
use keelson_types::view::{Editor, View};

use super::agent::{Agent, DEPLOYMENTS, Kind, PODS, REPLICA_SETS, STATEFUL_SETS};
use super::status::{count, holds, is_deleting, set_with};
use super::wiring::{Duty, Wiring};
use super::workloads::share;
use crate::queue::Loop;

/// How long a Pod whose eviction was granted may take to be deleted.
const EVICTION_SECONDS: i64 = 120;

pub(super) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    let wiring = Wiring::new(registry, "disruption", Kind("policy", "poddisruptionbudgets"))?;
    Ok(wiring.watch(PODS, |agent, change| agent.wake_all(change.namespace()))?.run(Budgets))
}

struct Budgets;

impl Duty for Budgets {
    async fn perform(&self, agent: &Agent, object: &Value) -> Result<(), Status> {
        let (budget, about) = (PodDisruptionBudget::new(object), metadata(object));
        let selector = LabelSelector::from_value(budget.spec().selector().value().unwrap_or(&Value::Null));
        let pods = agent.select(PODS, about.namespace().get(), selector.map_err(Status::bad_request)?);
        let (mut disrupted, mut healthy) = (Map::new(), 0);
        for pod in pods.iter().filter(|pod| !is_deleting(pod)) {
            let name = metadata(pod).name().get();
            let granted = budget.status().disrupted_pods().at(name);
            if granted.is_set() && !agent.has_passed(object, granted.option(), EVICTION_SECONDS) {
                disrupted.insert(name, granted.value());
            } else {
                healthy += i64::from(holds(pod, "Ready"));
            }
        }
        let (least, most) = (budget.spec().min_available(), budget.spec().max_unavailable());
        let expected = if least.as_int().is_some() { count(&pods) } else { expected(agent, &pods) };
        let desired = if most.is_set() {
            (expected - share(most, expected, true)).max(0)
        } else {
            share(least, expected, true)
        };
        let allowed = (healthy - desired).max(0);

        let report = |revised: &mut Value| {
            let status = PodDisruptionBudgetMut::new(revised).status().ensure();
            status.observed_generation().copy_from(about.generation());
            status.expected_pods().set(expected);
            status.current_healthy().set(healthy);
            status.desired_healthy().set(desired);
            status.disruptions_allowed().set(allowed);
            status.disrupted_pods().set(disrupted);
            let reason = if allowed > 0 { "SufficientPods" } else { "InsufficientPods" };
            let condition = Condition::new("DisruptionAllowed", allowed > 0, reason, "");
            set_with(revised, condition, "observedGeneration", about.generation().get().into());
        };
        agent.report(object, report).await
    }
}

/// The replicas of the workloads that these Pods belong to. A Pod of any other kind counts as one.
fn expected(agent: &Agent, pods: &[Value]) -> i64 {
    let controller = |object: &Value| {
        let reference = metadata(object).owner_references().iter().find(|owner| owner.controller().get())?;
        let kind = match reference.kind().get() {
            "Deployment" => DEPLOYMENTS,
            "ReplicaSet" => REPLICA_SETS,
            "StatefulSet" => STATEFUL_SETS,
            _ => return None,
        };
        agent.lookup(kind).value(metadata(object).namespace().get(), reference.name().get())
    };
    let scale = |pod: &Value| match controller(pod).map(|owner| controller(&owner).unwrap_or(owner)) {
        Some(top) => (metadata(&top).uid().to_string(), ReplicaSet::new(&top).spec().replicas().get()),
        None => (metadata(pod).uid().to_string(), 1),
    };
    pods.iter().map(scale).collect::<HashMap<_, _>>().values().sum()
}
