//! Binds Pods to pretend nodes, or says why none will do.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use keelson_kinds::footprint::Footprint;
use keelson_kinds::has_finished;
use keelson_object::{Quantity, Status, Str, Value, value};
use keelson_registry::{Change, Condition, Registry, Request, WriteOptions, metadata};
use keelson_types::core::v1::{Node, PersistentVolumeClaim, Pod};
use keelson_types::view::View;
use parking_lot::Mutex;

use super::agent::{Agent, CLAIMS, NODES, PODS};
use super::nodes;
use super::placement::{REPELLING, UNSCHEDULABLE, selects, tolerates, untolerated};
use super::status::{condition, count, is_deleting};
use super::wiring::{Duty, Wiring};
use crate::queue::Loop;

pub(super) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    let scheduler = Scheduler::default();
    let (nodes, bookings) = (scheduler.nodes.clone(), scheduler.bookings.clone());
    let wiring = Wiring::new(registry, "pretend_scheduler", PODS)?.watch(NODES, move |agent, change| {
        match change.object().filter(nodes::is_pretend) {
            Some(node) => nodes.lock().insert(change.name().into(), node),
            None => nodes.lock().remove(change.name()),
        };
        agent.wake_stalled();
    })?;
    let wiring = wiring.watch(PODS, move |agent, change| bookings.follow(agent, change))?;
    Ok(wiring.retrying_on(&[CLAIMS])?.run(scheduler))
}

#[derive(Default)]
struct Scheduler {
    /// Kept decoded, since each is looked at for every Pod.
    nodes: Arc<Mutex<HashMap<Str, Value>>>,
    bookings: Arc<Bookings>,
    /// One Pod is placed at a time, so that two never take the same room.
    turn: tokio::sync::Mutex<()>,
}

/// By node, and then by UID, the Pods that take up room.
#[derive(Default)]
struct Bookings(Mutex<HashMap<Str, HashMap<Str, Booking>>>);

struct Booking {
    owner: Option<Str>,
    requests: BTreeMap<Str, Quantity>,
}

impl Duty for Scheduler {
    const IS_MANAGERS: bool = false;

    async fn perform(&self, agent: &Agent, pod: &Value) -> Result<(), Status> {
        let spec = Pod::new(pod).spec();
        let is_ours = spec.node_name().is_empty() && spec.scheduler_name() == "default-scheduler";
        if !is_ours || !spec.scheduling_gates().is_empty() || is_deleting(pod) {
            return Ok(());
        }
        let turn = self.turn.lock().await;
        agent.await_change(pod);
        let why = match self.choose(agent, Pod::new(pod)) {
            Ok(node) => return bind(&agent.registry, pod, &node).await,
            Err(why) => why,
        };
        drop(turn);
        if condition(pod, "PodScheduled").message() != why.as_str() {
            agent.warn(pod, "FailedScheduling", &why).await;
        }
        agent
            .report(pod, |pod| Condition::new("PodScheduled", false, "Unschedulable", &why).set_on(pod))
            .await
    }
}

impl Scheduler {
    /// Of the Nodes that will do, the one with the fewest of the Pod's siblings, and then of all Pods.
    fn choose(&self, agent: &Agent, pod: Pod<'_>) -> Result<String, String> {
        let nodes: Vec<_> = self.nodes.lock().values().cloned().collect();
        let refuse = |why: String| format!("0/{} nodes are available: {why}.", nodes.len());
        if let Some(why) = unusable_claim(agent, pod) {
            return Err(refuse(why));
        }
        let (booking, bookings, none) = (Booking::of(pod), self.bookings.0.lock(), HashMap::new());
        let (mut candidates, mut obstacles) = (Vec::new(), BTreeMap::new());
        for node in &nodes {
            let name = metadata(node).name().get();
            let others = bookings.get(name).unwrap_or(&none);
            match obstacle(pod, node).or_else(|| booking.shortage(Node::new(node), others)) {
                Some(why) => *obstacles.entry(why).or_insert(0) += 1,
                None => {
                    let siblings =
                        others.values().filter(|it| it.owner.is_some() && it.owner == booking.owner);
                    candidates.push((siblings.count(), others.len(), name));
                }
            }
        }
        candidates.into_iter().min().map(|(.., name)| name.into()).ok_or_else(|| {
            let reasons: Vec<_> = obstacles.iter().map(|(why, nodes)| format!("{nodes} {why}")).collect();
            refuse(if nodes.is_empty() {
                "no nodes available to schedule pods".into()
            } else {
                reasons.join(", ")
            })
        })
    }
}

impl Bookings {
    fn follow(&self, agent: &Agent, change: &Change<'_>) {
        let pod = change.object();
        let pod = pod.as_ref().map(Pod::new).filter(|pod| !has_finished(*pod));
        let Some(stored) = change.after().or(change.before()) else { return };
        let (node, uid) = (stored.field("spec.nodeName"), stored.lifecycle().uid());
        if node.is_empty() {
            return;
        }
        let mut bookings = self.0.lock();
        let on_node = bookings.entry(node.into()).or_default();
        let before = match pod {
            Some(pod) => on_node.insert(uid.into(), Booking::of(pod)),
            None => on_node.remove(uid),
        };
        if before.is_some_and(|before| on_node.get(uid).is_none_or(|now| now.requests != before.requests)) {
            agent.wake_stalled();
        }
    }
}

impl Booking {
    fn of(pod: Pod<'_>) -> Self {
        let controller = pod.metadata().owner_references().iter().find(|owner| owner.controller().get());
        let requests = Footprint::reserved(pod).requests.into_iter().filter(|(_, amount)| !amount.is_zero());
        Self {
            owner: controller.map(|owner| owner.uid().get().into()),
            requests: requests.map(|(name, amount)| (name.into(), amount)).collect(),
        }
    }

    fn shortage(&self, node: Node<'_>, others: &HashMap<Str, Self>) -> Option<String> {
        let room = |name: &str| node.status().allocatable().at(name).get();
        if count(others) >= room("pods").value() {
            return Some("Too many pods".into());
        }
        let mut lacking = self.requests.iter().filter(|(name, own)| {
            let taken = others.values().filter_map(|other| other.requests.get(*name));
            taken.fold(**own, |total, amount| total + *amount) > room(name)
        });
        lacking.next().map(|(name, _)| format!("Insufficient {name}"))
    }
}

/// In kube-scheduler's words, which tests and autoscalers look for.
fn obstacle(pod: Pod<'_>, node: &Value) -> Option<String> {
    let cordon = value!({"key": UNSCHEDULABLE, "effect": "NoSchedule"});
    if Node::new(node).spec().unschedulable().get() && !tolerates(pod.spec(), View::new(&cordon)) {
        Some("node(s) were unschedulable".into())
    } else if let Some(taint) = untolerated(pod.spec(), node, REPELLING) {
        Some(format!("node(s) had untolerated taint {{{}: {}}}", taint.key(), taint.value()))
    } else {
        (!selects(pod.spec(), node)).then(|| "node(s) didn't match Pod's node affinity/selector".into())
    }
}

fn unusable_claim(agent: &Agent, pod: Pod<'_>) -> Option<String> {
    let volumes = pod.spec().volumes().iter();
    volumes.filter_map(|volume| volume.persistent_volume_claim().claim_name().non_empty()).find_map(|name| {
        match agent.lookup(CLAIMS).value(pod.metadata().namespace().get(), name) {
            None => Some(format!("persistentvolumeclaim {name:?} not found")),
            Some(claim) if is_deleting(&claim) => {
                Some(format!("persistentvolumeclaim {name:?} is being deleted"))
            }
            Some(claim) => (PersistentVolumeClaim::new(&claim).status().phase() != "Bound")
                .then(|| "pod has unbound immediate PersistentVolumeClaims".into()),
        }
    })
}

async fn bind(registry: &Registry, pod: &Value, node: &str) -> Result<(), Status> {
    let (about, pods) = (metadata(pod), registry.objects().catalog().require(PODS.0, PODS.1)?);
    let request = Request::internal(pods, about.namespace().get(), about.name().get()).through("binding");
    let binding = value!({
        "metadata": {"name": about.name().get(), "uid": about.uid().get()},
        "target": {"kind": "Node", "name": node},
    });
    registry.create(&request, binding, &WriteOptions::default()).await.map(drop)
}
