//! A kubelet may describe its Node, but not change what decides which Pods it is given.

use std::collections::BTreeSet;

use keelson_object::Value;
use keelson_registry::{Attempt, Operation};
use keelson_types::core::v1::Node;
use keelson_types::view::View;

use crate::plugin::{Verdict, require};

const RESERVED_DOMAINS: [&str; 2] = ["kubernetes.io", "k8s.io"];
const KUBELET_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];
const KUBELET_LABELS: [&str; 10] = [
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
];

pub(super) fn check(name: &str, attempt: &Attempt<'_>, object: &Value) -> Verdict {
    require!(attempt.name == name, "node {name:?} is not allowed to modify node {:?}", attempt.name);
    if attempt.operation == Operation::Delete {
        return Ok(());
    }
    let (node, old) = (Node::new(object), attempt.old.map_or_else(Node::unset, Node::new));
    let source = node.spec().config_source();
    require!(
        !source.is_set() || source.same_as(&old.spec().config_source()),
        "node {name:?} is not allowed to set configSource"
    );
    if old.is_set() {
        require!(
            node.spec().taints().same_as(&old.spec().taints()),
            "node {name:?} is not allowed to modify taints"
        );
        // With an owner that does not exist, the garbage collector would delete the Node, which
        // could then register again without its taints.
        let same_owners = node.metadata().owner_references().same_as(&old.metadata().owner_references());
        require!(same_owners, "node {name:?} is not allowed to modify ownerReferences");
    }

    let (labels, old_labels) = (node.metadata().labels(), old.metadata().labels());
    let changed = labels.keys().chain(old_labels.keys()).filter(|key| labels.get(key) != old_labels.get(key));
    let reserved = Vec::from_iter(changed.filter(|key| is_reserved(key)).collect::<BTreeSet<_>>());
    require!(reserved.is_empty(), "node {name:?} is not allowed to modify labels: {}", reserved.join(", "));
    Ok(())
}

fn is_reserved(label: &str) -> bool {
    let Some((domain, _)) = label.split_once('/') else { return false };
    let under = |parent: &&str| {
        domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    RESERVED_DOMAINS.iter().any(under)
        && !KUBELET_DOMAINS.iter().any(under)
        && !KUBELET_LABELS.contains(&label)
}
