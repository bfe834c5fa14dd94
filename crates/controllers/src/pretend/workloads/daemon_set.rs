//! DaemonSets: one Pod on each pretend node that suits their template.

use std::collections::BTreeMap;

use keelson_kinds::has_finished;
use keelson_object::{Status, Value, value};
use keelson_registry::{Registry, metadata, metadata_mut};
use keelson_types::apps::v1::{DaemonSet, DaemonSetMut};
use keelson_types::core::v1::{Pod, PodMut};
use keelson_types::view::{Editor, View};

use super::revisions::{History, POD_LABEL, REVISIONS};
use super::{
    create_pods, delete_all, dependents, is_available, is_ready, new_pod, pod_owner, share, template,
};
use crate::pretend::agent::{Agent, Kind, NODES, PODS};
use crate::pretend::nodes::{self, NOT_READY};
use crate::pretend::placement::{EVICTING, REPELLING, UNSCHEDULABLE, selects, untolerated};
use crate::pretend::status::{count, is_deleting};
use crate::pretend::wiring::Duty;
use crate::queue::Loop;

/// A daemon runs on a node whatever the node's health.
const TOLERATED: [(&str, &str); 6] = [
    (NOT_READY, "NoExecute"),
    ("node.kubernetes.io/unreachable", "NoExecute"),
    ("node.kubernetes.io/disk-pressure", "NoSchedule"),
    ("node.kubernetes.io/memory-pressure", "NoSchedule"),
    ("node.kubernetes.io/pid-pressure", "NoSchedule"),
    (UNSCHEDULABLE, "NoSchedule"),
];

pub(in crate::pretend) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    let wiring = pod_owner(registry, "daemonset", Kind("apps", "daemonsets"))?.owning(REVISIONS)?;
    Ok(wiring.watch(NODES, |agent, _| agent.wake_all(""))?.run(DaemonSets))
}

struct DaemonSets;

/// A node that is to have a Pod. During a surge it has two.
struct Post<'a> {
    node: &'a str,
    updated: Option<&'a Value>,
    outdated: Option<&'a Value>,
    /// A Pod that has ended or is being deleted is still there.
    is_vacating: bool,
}

#[derive(Default)]
struct Plan<'a> {
    posts: Vec<Post<'a>>,
    /// The nodes that have a Pod, and would get none now.
    misscheduled: i64,
    to_fill: Vec<&'a str>,
    to_delete: Vec<&'a Value>,
}

impl Duty for DaemonSets {
    async fn perform(&self, agent: &Agent, set: &Value) -> Result<(), Status> {
        if is_deleting(set) {
            return Ok(());
        }
        let history = History::of(agent, set, POD_LABEL).await?;
        let (pods, nodes) = (dependents(agent, set, PODS).await?, nodes::all(agent));
        let daemon = new_daemon(set, &history.latest);
        let mut plan = Plan::survey(&daemon, &nodes, &pods);
        plan.update(agent, set);
        let new = plan.to_fill.iter().map(|node| pinned(&daemon, node)).collect();
        let outcome = delete_all(agent, &plan.to_delete).await.and(create_pods(agent, set, new).await);
        history.trim(agent, set, |revision| pods.iter().any(|pod| hash(pod) == hash(revision))).await?;

        let report = |revised: &mut Value| {
            let serving: Vec<_> =
                plan.posts.iter().filter_map(|post| post.outdated.or(post.updated)).collect();
            let available = count(serving.iter().filter(|pod| is_available(agent, set, pod)));
            let status = DaemonSetMut::new(revised).status().ensure();
            status.observed_generation().copy_from(metadata(set).generation());
            status.desired_number_scheduled().set(count(&plan.posts));
            status.current_number_scheduled().set(count(&serving));
            status
                .updated_number_scheduled()
                .set(count(serving.iter().filter(|pod| hash(pod) == hash(&daemon))));
            status.number_ready().set(count(serving.iter().filter(|pod| is_ready(pod))));
            status.number_available().set(available);
            status.number_unavailable().set(count(&plan.posts) - available);
            status.number_misscheduled().set(plan.misscheduled);
        };
        agent.report(set, report).await.and(outcome)
    }
}

impl<'a> Plan<'a> {
    /// Gives each suitable node a Pod, and takes away those that have ended or are in the wrong place.
    fn survey(daemon: &Value, nodes: &'a [Value], pods: &'a [Value]) -> Self {
        let (spec, mut plan) = (Pod::new(daemon).spec(), Self::default());
        let mut by_node: BTreeMap<_, Vec<_>> = BTreeMap::new();
        pods.iter().for_each(|pod| by_node.entry(node_of(pod)).or_default().push(pod));
        for node in nodes {
            let name = metadata(node).name().get();
            let suits = |effects| {
                spec.node_name().non_empty().is_none_or(|only| only == name)
                    && selects(spec, node)
                    && untolerated(spec, node, effects).is_none()
            };
            let there = by_node.remove(name).unwrap_or_default();
            if !suits(REPELLING) {
                plan.misscheduled += i64::from(!there.is_empty());
                plan.to_delete.extend(there.into_iter().filter(|_| !suits(EVICTING)));
                continue;
            }
            let mut post = Post { node: name, updated: None, outdated: None, is_vacating: false };
            plan.to_fill.extend(there.is_empty().then_some(name));
            for pod in there {
                let place = if hash(pod) == hash(daemon) { &mut post.updated } else { &mut post.outdated };
                if place.is_some() || is_deleting(pod) || has_finished(Pod::new(pod)) {
                    post.is_vacating = true;
                    plan.to_delete.push(pod);
                } else {
                    *place = Some(pod);
                }
            }
            plan.posts.push(post);
        }
        plan.to_delete.extend(by_node.into_values().flatten());
        plan
    }

    /// Replaces as many outdated Pods as the strategy allows.
    fn update(&mut self, agent: &Agent, set: &Value) {
        let strategy = DaemonSet::new(set).spec().update_strategy();
        if strategy.r#type() == "OnDelete" {
            return;
        }
        let serves = |pod: Option<&Value>| pod.is_some_and(|pod| is_available(agent, set, pod));
        let limit = |amount| share(amount, count(&self.posts), true);
        let surge = limit(strategy.rolling_update().max_surge());
        let is_under_way = |post: &&Post<'_>| match surge {
            0 => !serves(post.outdated.or(post.updated)),
            _ => post.is_vacating || (post.updated.is_some() && !serves(post.updated)),
        };
        let allowed =
            if surge > 0 { surge } else { limit(strategy.rolling_update().max_unavailable()).max(1) };
        let mut spare = allowed - count(self.posts.iter().filter(is_under_way));
        for post in &self.posts {
            let Some(old) = post.outdated else { continue };
            if !serves(post.outdated) || serves(post.updated) {
                self.to_delete.push(old);
            } else if post.updated.is_none() && spare > 0 {
                spare -= 1;
                if surge > 0 { self.to_fill.push(post.node) } else { self.to_delete.push(old) }
            }
        }
    }
}

/// A Pod of the latest revision, for any node.
fn new_daemon(set: &Value, revision: &Value) -> Value {
    let mut pod = new_pod(set, template(set));
    metadata_mut(&mut pod).labels().insert(POD_LABEL, hash(revision));
    if let Some(generation) = metadata(set).annotations().get("deprecated.daemonset.template.generation") {
        metadata_mut(&mut pod).labels().insert("pod-template-generation", generation);
    }
    let spec = PodMut::new(&mut pod).spec().ensure();
    for (key, effect) in TOLERATED {
        spec.tolerations().retain(|given| given.key() != key || given.effect() != effect);
        spec.tolerations().push(value!({"key": key, "operator": "Exists", "effect": effect}));
    }
    pod
}

/// It still goes through the scheduler.
fn pinned(daemon: &Value, node: &str) -> Value {
    let (mut pod, name) =
        (daemon.clone(), value!({"key": "metadata.name", "operator": "In", "values": [node]}));
    let affinity = PodMut::new(&mut pod).spec().ensure().affinity().ensure().node_affinity().ensure();
    affinity
        .required_during_scheduling_ignored_during_execution()
        .set(value!({"nodeSelectorTerms": [{"matchFields": [name]}]}));
    pod
}

fn node_of(pod: &Value) -> &str {
    let spec = Pod::new(pod).spec();
    let required = spec.affinity().node_affinity().required_during_scheduling_ignored_during_execution();
    let pin = required.node_selector_terms().at(0).match_fields().at(0).values().at(0);
    spec.node_name().non_empty().unwrap_or(pin.get())
}

/// Of a Pod or a revision.
fn hash(object: &Value) -> &str {
    metadata(object).labels().get(POD_LABEL).unwrap_or_default()
}
