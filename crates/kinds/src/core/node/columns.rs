//! What `kubectl get nodes` shows.

use std::collections::BTreeSet;

use keelson_types::core::v1::Node;

use super::Nodes;
use crate::table::{NONE, Printed, UNKNOWN, columns, join, or};

impl Nodes {
    pub(super) const TABLE: &[Printed<Self>] = columns![
        NAME,
        text("Status", "Whether it is ready for Pods.", readiness),
        text("Roles", "The roles in its labels.", roles),
        AGE,
        text("Version", "Its kubelet's version.", |node| node
            .status()
            .node_info()
            .kubelet_version()
            .to_string()),
        text("Internal-IP", "Its first internal address.", |node| address(node, "InternalIP")).wide(),
        text("External-IP", "Its first external address.", |node| address(node, "ExternalIP")).wide(),
        text("OS-Image", "Its operating system.", |node| or(node.status().node_info().os_image(), UNKNOWN))
            .wide(),
        text("Kernel-Version", "Its kernel.", |node| or(node.status().node_info().kernel_version(), UNKNOWN))
            .wide(),
        text("Container-Runtime", "Its container runtime, and the version.", |node| {
            or(node.status().node_info().container_runtime_version(), UNKNOWN)
        })
        .wide(),
    ];
}

fn readiness(node: Node<'_>) -> String {
    let ready = match node.status().conditions().iter().rfind(|condition| condition.r#type() == "Ready") {
        Some(condition) if condition.status() == "True" => "Ready",
        Some(_) => "NotReady",
        None => "Unknown",
    };
    if node.spec().unschedulable().get() { format!("{ready},SchedulingDisabled") } else { ready.to_owned() }
}

fn roles(node: Node<'_>) -> String {
    let roles = node.metadata().labels().strings().filter_map(|(key, value)| match key {
        "kubernetes.io/role" => Some(value),
        _ => key.strip_prefix("node-role.kubernetes.io/"),
    });
    or(join(roles.filter(|role| !role.is_empty()).collect::<BTreeSet<_>>(), ","), NONE)
}

fn address(node: Node<'_>, kind: &str) -> String {
    let found = node.status().addresses().iter().find(|address| address.r#type() == kind);
    found.map_or(NONE, |address| address.address().get()).to_owned()
}
