//! Nodes.

mod columns;
mod validation;

use keelson_object::Value;
use keelson_types::core::v1::{Node, NodeMut, NodeSpecMut};
use keelson_types::view::Editor;

use super::compute_resources::round_up;
use crate::Context;
use crate::kind::{Kind, Selectable};
use crate::table::Printed;
use crate::validation::{Errors, Warnings};

pub(crate) struct Nodes;

impl Kind for Nodes {
    type Object = NodeMut;

    /// A kubelet registers its node in one request.
    const CREATED_WITH_STATUS: bool = true;

    const FIELDS: &[Selectable<Self>] = &[("spec.unschedulable", |node| {
        if node.spec().unschedulable().get() { "true" } else { "false" }.into()
    })];

    const PRINTED: &[&str] = &[
        "metadata.labels",
        "spec.unschedulable",
        "status.addresses",
        "status.conditions.status",
        "status.conditions.type",
        "status.nodeInfo",
    ];
    const COLUMNS: &[Printed<Self>] = Self::TABLE;

    fn default(node: &mut NodeMut) {
        reconcile_pod_ranges(node.spec().ensure());
        let status = node.status().ensure();
        round_up(status.capacity());
        round_up(status.allocatable());
        if let Some(capacity) = status.view().capacity().value().cloned() {
            status.allocatable().or_default(capacity);
        }
    }

    /// Dynamic kubelet configuration is gone. Only a node that still has it may keep it.
    fn prepare(node: &mut NodeMut, old: Option<Node<'_>>, _: &Context<'_>) {
        if old.is_none_or(|old| !old.spec().config_source().is_set()) {
            node.spec().ensure().config_source().clear();
        }
        if old.is_none() {
            node.status().ensure().config().clear();
        }
    }

    fn prepare_status(node: &mut NodeMut, old: Node<'_>, _: &Context<'_>) {
        if !old.status().config().is_set() {
            node.status().ensure().config().clear();
        }
    }

    fn validate(node: Node<'_>, old: Option<Node<'_>>, _: &Context<'_>, errors: &mut Errors) {
        validation::validate_registration(node, errors);
        validation::validate(node, old, errors);
    }

    fn validate_status(node: Node<'_>, old: Node<'_>, _: &Context<'_>, errors: &mut Errors) {
        validation::validate(node, Some(old), errors);
    }

    fn warn(node: Node<'_>, _: Option<Node<'_>>, warnings: &mut Warnings) {
        let spec = node.spec();
        if spec.config_source().is_set() {
            warnings.at(spec.config_source(), "the feature is removed");
        }
        if spec.external_id().is_set() {
            warnings.at(spec.external_id(), "this field is deprecated, and is unused by Kubernetes");
        }
        spec.pod_cidrs().iter().for_each(|range| warnings.cidr(range));
    }
}

/// `podCIDR` is the first of `podCIDRs`. If they disagree, it is an older client that changed it.
fn reconcile_pod_ranges(spec: &mut NodeSpecMut) {
    let (single, first) = (spec.view().pod_cidr(), spec.view().pod_cidrs().at(0));
    match (single.non_empty().map(Value::from), first.non_empty().map(Value::from)) {
        (Some(single), first) if first.as_ref() != Some(&single) => spec.pod_cidrs().set(vec![single]),
        (None, Some(first)) => spec.pod_cidr().set(first),
        _ => {}
    }
}
