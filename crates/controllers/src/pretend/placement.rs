//! Whether a Pod may be on a Node, by what each says of itself.

use keelson_object::selector::{LabelRequirement, LabelSelector, Operator};
use keelson_object::{Str, Value};
use keelson_types::core::v1::{Node, NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Taint};
use keelson_types::view::View;

pub(super) const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";

/// The effects that keep a new Pod away, and the one that also drives a Pod out.
pub(super) const REPELLING: &[&str] = &["NoSchedule", "NoExecute"];
pub(super) const EVICTING: &[&str] = &["NoExecute"];

/// By `nodeSelector` and required node affinity.
pub(super) fn selects(pod: PodSpec<'_>, node: &Value) -> bool {
    let node = Node::new(node);
    let required = pod.affinity().node_affinity().required_during_scheduling_ignored_during_execution();
    pod.node_selector().strings().all(|(key, value)| node.metadata().labels().get(key) == Some(value))
        && (!required.is_set() || required.node_selector_terms().iter().any(|term| matches(term, node)))
}

/// The first taint with one of these effects that the Pod does not tolerate.
pub(super) fn untolerated<'a>(pod: PodSpec<'_>, node: &'a Value, effects: &[&str]) -> Option<Taint<'a>> {
    let mut taints = Node::new(node).spec().taints().iter();
    taints.find(|taint| effects.contains(&taint.effect().get()) && !tolerates(pod, *taint))
}

pub(super) fn tolerates(pod: PodSpec<'_>, taint: Taint<'_>) -> bool {
    pod.tolerations().iter().any(|toleration| {
        toleration.effect().non_empty().is_none_or(|effect| taint.effect() == effect)
            && toleration.key().non_empty().is_none_or(|key| taint.key() == key)
            && (toleration.operator() == "Exists" || taint.value() == toleration.value().get())
    })
}

/// An empty term matches no Node.
fn matches(term: NodeSelectorTerm<'_>, node: Node<'_>) -> bool {
    let (about, fields) = (node.metadata(), term.match_fields());
    let labels: Option<LabelSelector> = term.match_expressions().iter().map(requirement).collect();
    labels.is_some_and(|labels| {
        !(labels.is_empty() && fields.is_empty()) && labels.matches(|key| about.labels().get(key))
    }) && fields.iter().all(|name| name.values().contains(about.name().get()) == (name.operator() == "In"))
}

fn requirement(expression: NodeSelectorRequirement<'_>) -> Option<LabelRequirement> {
    let operator = match expression.operator().get() {
        "Gt" => Operator::GreaterThan,
        "Lt" => Operator::LessThan,
        _ => return LabelRequirement::from_value(expression.value()?).ok(),
    };
    let bound = expression.values().strings().map(Str::from).collect();
    LabelRequirement::new(expression.key().get(), operator, bound).ok()
}
