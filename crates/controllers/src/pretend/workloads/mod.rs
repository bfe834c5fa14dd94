//! The loops that keep Pods in being, and what they share: ownership, and Pods made from templates.

pub(super) mod daemon_set;
pub(super) mod deployment;
pub(super) mod job;
pub(super) mod replica_set;
pub(super) mod revisions;
pub(super) mod stateful_set;

use keelson_kinds::has_finished;
use keelson_object::selector::LabelSelector;
use keelson_object::{Qualified, Reason, Status, Value, value};
use keelson_registry::{Registry, metadata, metadata_mut};
use keelson_types::apps::v1::ReplicaSet;
use keelson_types::core::v1::{Pod, PodTemplateSpec};
use keelson_types::meta::v1::OwnerReference;
use keelson_types::view::{IntOrText, View};

use super::agent::{Agent, Kind, PODS, QUOTAS};
use super::ownership::{controlled_by, controller_of};
use super::status::{condition, count, holds, is_deleting};
use super::wiring::Wiring;

/// Nothing paces these loops, so a mistyped count would fill the memory at once.
const MAX_PODS: usize = 20_000;
/// The Pods that one run creates. They wake their owner for the next.
const BURST: usize = 500;

/// What admission judges a Pod by. A refused one is tried again when any of these changes.
const ADMISSION: &[Kind] = &[
    QUOTAS,
    Kind("", "limitranges"),
    Kind("", "namespaces"),
    Kind("", "serviceaccounts"),
    Kind("admissionregistration.k8s.io", "mutatingwebhookconfigurations"),
    Kind("admissionregistration.k8s.io", "validatingwebhookconfigurations"),
    Kind("node.k8s.io", "runtimeclasses"),
    Kind("scheduling.k8s.io", "priorityclasses"),
];

/// The start of a loop whose objects own Pods.
fn pod_owner(registry: &Registry, name: &str, kind: Kind) -> Result<Wiring, Status> {
    Wiring::new(registry, name, kind)?.owning(PODS)?.retrying_on(ADMISSION)
}

/// Every workload has its template where a ReplicaSet has.
fn template(owner: &Value) -> PodTemplateSpec<'_> {
    ReplicaSet::new(owner).spec().template()
}

/// What `owner` controls, once it has adopted the orphans that it selects and let go of the rest.
async fn dependents(agent: &Agent, owner: &Value, kind: Kind) -> Result<Vec<Value>, Status> {
    let selector = ReplicaSet::new(owner).spec().selector().value().unwrap_or(&Value::Null);
    let selector = LabelSelector::from_value(selector).map_err(Status::bad_request)?;
    let (about, mut own) = (metadata(owner), Vec::new());
    let uid = about.uid().get();
    for stored in agent.lookup(kind).in_namespace(about.namespace().get()) {
        let is_own = controller_of(&stored).map(|controller| OwnerReference::new(&controller).uid() == uid);
        let is_selected = selector.matches(|key| stored.label(key));
        match (is_own, is_selected) {
            (Some(true), true) => own.push(stored.to_value()),
            (Some(true), false) | (None, true)
                if !stored.lifecycle().is_deleting() && is_alive(agent, owner) =>
            {
                let claim = |dependent: &mut Value| {
                    let about = metadata_mut(dependent);
                    about.owner_references().retain(|reference| reference.uid() != uid);
                    if is_selected {
                        about.owner_references().push(controlled_by(owner));
                    }
                };
                let dependent = agent.revise(&stored.to_value(), claim).await?;
                own.extend(is_selected.then_some(dependent));
            }
            _ => {}
        }
    }
    Ok(own)
}

/// It is read again, or an owner that has just orphaned its dependents would take them back.
fn is_alive(agent: &Agent, owner: &Value) -> bool {
    let stored = agent.target(owner).ok().and_then(|target| target.get(agent.objects()));
    stored.is_some_and(|now| !now.lifecycle().is_deleting() && metadata(owner).uid() == now.lifecycle().uid())
}

fn new_pod(owner: &Value, template: PodTemplateSpec<'_>) -> Value {
    let given = template.metadata();
    value!({
        "metadata": {
            "namespace": metadata(owner).namespace().get(),
            "generateName": format!("{}-", metadata(owner).name()),
            "labels": given.labels().value(),
            "annotations": given.annotations().value(),
            "finalizers": given.finalizers().value(),
            "ownerReferences": [controlled_by(owner)],
        },
        "spec": template.spec().value(),
    })
}

/// A refusal is also recorded in an Event about the owner.
async fn create(agent: &Agent, owner: &Value, kind: Kind, object: Value) -> Result<Value, Status> {
    agent.await_change(owner);
    let outcome = if agent.count(PODS) < MAX_PODS {
        agent.create(kind, object).await
    } else {
        let why = format!("the pretend controllers stop at {MAX_PODS} Pods");
        Err(Status::forbidden(Qualified::new(kind.0, kind.1), "", why))
    };
    if let Err(refusal) = &outcome
        && refusal.reason != Reason::AlreadyExists
    {
        agent.warn(owner, "FailedCreate", &format!("Error creating: {}", refusal.message)).await;
    }
    outcome
}

/// Stops at the first refusal.
async fn create_pods(agent: &Agent, owner: &Value, pods: Vec<Value>) -> Result<(), Status> {
    for pod in pods {
        create(agent, owner, PODS, pod).await?;
    }
    Ok(())
}

async fn delete_all(agent: &Agent, objects: &[&Value]) -> Result<(), Status> {
    for object in objects {
        if !is_deleting(object) {
            agent.delete(object).await?;
        }
    }
    Ok(())
}

fn is_active(pod: &Value) -> bool {
    !has_finished(Pod::new(pod)) && !is_deleting(pod)
}

fn is_ready(pod: &Value) -> bool {
    is_active(pod) && holds(pod, "Ready")
}

/// Whether it has been ready for the owner's `minReadySeconds`. If it will have, the owner is woken then.
fn is_available(agent: &Agent, owner: &Value, pod: &Value) -> bool {
    let seconds = ReplicaSet::new(owner).spec().min_ready_seconds().get();
    let since = condition(pod, "Ready").last_transition_time();
    is_ready(pod) && (seconds == 0 || agent.has_passed(owner, since.option(), seconds))
}

fn count_where(pods: &[Value], test: impl Fn(&Value) -> bool) -> i64 {
    count(pods.iter().filter(|pod| test(pod)))
}

/// As the length of a list: 0 if it is negative.
fn length(number: i64) -> usize {
    number.try_into().unwrap_or_default()
}

/// A number, or a percentage of `whole`.
pub(super) fn share(amount: IntOrText<'_>, whole: i64, rounds_up: bool) -> i64 {
    let percent = amount.as_text().and_then(|text| text.strip_suffix('%')?.parse::<i64>().ok());
    let part = |percent: i64| percent.saturating_mul(whole).saturating_add(99 * i64::from(rounds_up)) / 100;
    percent.map(part).or(amount.as_int()).unwrap_or_default()
}
