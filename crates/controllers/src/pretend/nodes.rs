//! The Nodes: registered at start, and kept ready.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use keelson_object::selector::{LabelRequirement, LabelSelector, Operator};
use keelson_object::{Status, Value, time, value};
use keelson_registry::pretend::LABEL;
use keelson_registry::{Condition, Registry, metadata};
use keelson_types::coordination::v1::Lease;
use keelson_types::core::v1::{Node, NodeMut};
use keelson_types::view::{Editor, View};

use super::ANNOTATION;
use super::addresses::Pool;
use super::agent::{Agent, LEASES, NODES};
use super::ownership::reference_to;
use super::status::{condition, set_stamped};
use super::wiring::{Duty, Wiring};
use crate::queue::Loop;

pub const MAX_NODES: u16 = 5000;
pub(super) const NOT_READY: &str = "node.kubernetes.io/not-ready";

const PREFIX: &str = "pretend-";
const LEASE_NAMESPACE: &str = "kube-node-lease";
const LONGEST_LABEL_VALUE: usize = 63;
const RENEWAL_SECONDS: u16 = 10;
/// A controller manager puts it on every Node that it sees.
const SEEN_BY_MANAGER: &str = "node.alpha.kubernetes.io/ttl";

struct Nodes {
    addresses: Pool,
    /// A controller manager has taken a Node for lost.
    was_doubted: AtomicBool,
}

/// Leaves `count` numbered Nodes. Those of an earlier run keep their labels and taints.
pub(super) async fn register(registry: &Registry, count: u16) -> Result<Loop, Status> {
    let wiring = Wiring::new(registry, "pretend_nodes", NODES)?;
    let nodes = Nodes { addresses: Pool::of_nodes(registry), was_doubted: AtomicBool::new(false) };
    let agent = &wiring.agent;
    for node in all(agent) {
        let number = metadata(&node).name().get().strip_prefix(PREFIX).and_then(|it| it.parse::<u16>().ok());
        if number.is_some_and(|number| number > count) {
            agent.delete(&node).await?;
        }
    }
    let (used, mut missing) = (addresses_in_use(agent), Vec::new());
    for name in (1..=count).map(|number| format!("{PREFIX}{number}")) {
        if agent.lookup(NODES).get("", &name).is_none() {
            let mut node = value!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name.as_str()}});
            label(&mut node);
            nodes.equip(agent, &mut node, &used)?;
            set_conditions(&mut node, true);
            missing.push(node);
        }
    }
    registry.seed(missing).await?;
    Ok(wiring.run(nodes))
}

/// The pretend Nodes, in the order of their names.
pub(super) fn all(agent: &Agent) -> Vec<Value> {
    let is_pretend = LabelRequirement::new(LABEL, Operator::Equals, vec!["true".into()]);
    agent.select(NODES, "", is_pretend.map_or(LabelSelector::nothing(), |it| [it].into_iter().collect()))
}

pub(super) fn is_pretend(node: &Value) -> bool {
    metadata(node).labels().get(LABEL) == Some("true")
}

pub(super) fn addresses(node: &Value) -> impl Iterator<Item = &str> {
    let listed = Node::new(node).status().addresses().iter();
    listed.filter(|entry| entry.r#type() == "InternalIP").map(|entry| entry.address().get())
}

impl Duty for Nodes {
    const IS_MANAGERS: bool = false;

    async fn perform(&self, agent: &Agent, node: &Value) -> Result<(), Status> {
        if !is_pretend(node) {
            return Ok(());
        }
        if condition(node, "Ready").status() == "Unknown" {
            self.was_doubted.store(true, Ordering::Relaxed);
        }
        // Nobody else reads the Leases, so without a controller manager the server can sleep.
        let annotations = metadata(node).annotations();
        if annotations.contains_key(SEEN_BY_MANAGER) || self.was_doubted.load(Ordering::Relaxed) {
            renew_lease(agent, node).await?;
        }

        let is_ready = annotations.get(ANNOTATION) != Some("unready");
        // A manifest may have given it any part of a status.
        let is_new = addresses(node).next().is_none() || node.at(["status", "allocatable", "pods"]).is_none();
        let edit = |node: &mut Value| {
            set_taint(node, is_ready);
            if is_new {
                label(node);
            }
        };
        let node = agent.revise(node, edit).await?;
        let mut reported = node.clone();
        if is_new {
            self.equip(agent, &mut reported, &addresses_in_use(agent))?;
        }
        set_conditions(&mut reported, is_ready);
        agent.report(&node, |node| *node = reported).await
    }
}

impl Nodes {
    /// Gives a Node whatever its status lacks.
    fn equip(&self, agent: &Agent, node: &mut Value, used: &HashSet<String>) -> Result<(), Status> {
        if addresses(node).next().is_none() {
            let own = self.addresses.take(|address| used.contains(address))?;
            let own = own.into_iter().map(|address| value!({"type": "InternalIP", "address": address}));
            let host = value!({"type": "Hostname", "address": metadata(node).name().get()});
            NodeMut::new(node).status().ensure().addresses().set(own.chain([host]).collect::<Value>());
        }
        let usual = value!({"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "1000"});
        let capacity = fill(node, ["status", "capacity"], &usual).clone();
        fill(node, ["status", "allocatable"], &capacity);

        let release = agent.objects().gates().release();
        let status = NodeMut::new(node).status().ensure();
        status.daemon_endpoints().set(value!({"kubeletEndpoint": {"Port": 10250}}));
        let about = status.node_info().ensure();
        about.kubelet_version().or_if_zero(format!("v{release}.{}", release.patch()));
        about.container_runtime_version().or_if_zero(concat!("pretend://", env!("CARGO_PKG_VERSION")));
        about.os_image().or_if_zero("keelson pretend node");
        about.operating_system().or_if_zero("linux");
        about.architecture().or_if_zero("amd64");
        Ok(())
    }
}

/// Adds those that a kubelet would, and that charts select by.
fn label(node: &mut Value) {
    let name = metadata(node).name().get();
    let mut labels = value!({
        LABEL: "true",
        "kubernetes.io/os": "linux", "beta.kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64", "beta.kubernetes.io/arch": "amd64",
    });
    if name.len() <= LONGEST_LABEL_VALUE {
        labels.ensure_map().insert("kubernetes.io/hostname", name);
    }
    fill(node, ["metadata", "labels"], &labels);
}

/// The map at `path`, once it has each of the `defaults` whose key it lacked.
fn fill<'a>(node: &'a mut Value, path: [&str; 2], defaults: &Value) -> &'a Value {
    let part = path.into_iter().fold(node, |part, key| part.ensure_map().entry(key));
    let members = part.ensure_map();
    for (key, member) in defaults.as_map().into_iter().flat_map(|defaults| defaults.iter()) {
        if !members.contains_key(key.as_str()) {
            members.insert(key.clone(), member);
        }
    }
    part
}

fn addresses_in_use(agent: &Agent) -> HashSet<String> {
    all(agent).iter().flat_map(addresses).map(String::from).collect()
}

fn set_conditions(node: &mut Value, is_ready: bool) {
    for (kind, holds, reason) in [
        ("MemoryPressure", false, "KubeletHasSufficientMemory"),
        ("DiskPressure", false, "KubeletHasNoDiskPressure"),
        ("PIDPressure", false, "KubeletHasSufficientPID"),
        ("Ready", is_ready, if is_ready { "KubeletReady" } else { "KubeletNotReady" }),
    ] {
        set_stamped(node, Condition::new(kind, holds, reason, "this is a pretend node"), "lastHeartbeatTime");
    }
}

/// Admission gives every new Node this taint.
fn set_taint(node: &mut Value, is_ready: bool) {
    let taint = value!({"key": NOT_READY, "effect": "NoSchedule"});
    let spec = NodeMut::new(node).spec().ensure();
    if is_ready {
        spec.taints().retain_values(|other| *other != taint);
    } else if !spec.view().taints().iter().any(|it| it.key() == NOT_READY && it.effect() == "NoSchedule") {
        spec.taints().push(taint);
    }
}

async fn renew_lease(agent: &Agent, node: &Value) -> Result<(), Status> {
    let name = metadata(node).name().get();
    let lease = agent.lookup(LEASES).value(LEASE_NAMESPACE, name).unwrap_or_default();
    let renewed = Lease::new(&lease).spec().renew_time().option();
    if renewed.is_some() && !agent.has_passed(node, renewed, RENEWAL_SECONDS.into()) {
        return Ok(());
    }
    agent.wake_after(node, Duration::from_secs(RENEWAL_SECONDS.into()));
    let lease = value!({
        "metadata": {"namespace": LEASE_NAMESPACE, "name": name, "ownerReferences": [reference_to(node)]},
        "spec": {
            "holderIdentity": name,
            "leaseDurationSeconds": 4 * RENEWAL_SECONDS,
            "renewTime": time::format_micro(Timestamp::now()),
        },
    });
    agent.put(LEASES, lease).await
}
