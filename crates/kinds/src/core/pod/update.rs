//! What may change in a Pod's spec once it exists.

use std::collections::HashMap;

use keelson_object::Schema;
use keelson_types::core::v1::{
    EphemeralContainerMut, NodeAffinityMut, NodeSelectorTerm, Pod, PodMut, PodSpec, PodSpecMut, Toleration,
};
use keelson_types::view::{Editor, ListOf, View};

use crate::equivalence::{first_difference, same};
use crate::validation::{Errors, Seen};

pub(super) fn validate(spec: PodSpec<'_>, old: PodSpec<'_>, errors: &mut Errors) {
    if spec.same_as(&old) {
        return;
    }
    for (containers, old) in
        [(spec.containers(), old.containers()), (spec.init_containers(), old.init_containers())]
    {
        if containers.len() != old.len() {
            return errors.forbidden(containers, "an update must keep the number of containers");
        }
    }
    let (deadline, old_deadline) = (spec.active_deadline_seconds(), old.active_deadline_seconds());
    let latest = old_deadline.option().unwrap_or(i32::MAX.into());
    match deadline.option() {
        Some(seconds) if seconds < 0 || seconds > latest => {
            return errors
                .invalid(deadline, format!("must be between 0 and {latest}: it can only be lowered"));
        }
        None if old_deadline.is_set() => errors.invalid(deadline, "must not be removed once it is set"),
        _ => {}
    }
    validate_tolerations_stay(spec.tolerations(), old.tolerations(), errors);

    let old_gates: Seen<_> = old.scheduling_gates().iter().map(|gate| gate.name().get()).collect();
    let mut added = Seen::default();
    for name in spec.scheduling_gates().iter().rev().map(|gate| gate.name()) {
        if !old_gates.contains(&name.get()) && added.insert(name.get()) {
            errors.forbidden(name, format!("scheduling gates can only be removed, but '{name}' is new"));
        }
    }

    // While a gate holds the Pod back, its choice of nodes may narrow.
    let is_gated = !old.scheduling_gates().is_empty();
    let moves_affinity =
        is_gated && !same::<NodeAffinityMut>(spec.affinity().node_affinity(), old.affinity().node_affinity());
    if is_gated {
        validate_nodes_narrow(spec, old, errors);
    }
    let changed = changed_fields(spec, old, |spec| {
        spec.init_containers().each().for_each(|container| container.image().clear());
        spec.containers().each().for_each(|container| container.image().clear());
        spec.active_deadline_seconds().clear();
        spec.tolerations().clear();
        spec.scheduling_gates().clear();
        if is_gated {
            spec.node_selector().clear();
        }
        if moves_affinity {
            clear_node_affinity(spec);
        }
    });
    if !changed.is_empty() {
        let rule = "pod updates may not change fields other than the containers' `image`, `activeDeadlineSeconds`, \
                    `tolerations` (by adding) and `schedulingGates` (by removing)";
        errors.forbidden(spec, format!("{rule}, but this changes `{}`", changed.join("`, `")));
    }
}

/// The fields in which two specs differ, once `clear_mutable` has been run on both.
fn changed_fields(
    spec: PodSpec<'_>,
    old: PodSpec<'_>,
    clear_mutable: impl Fn(&mut PodSpecMut),
) -> Vec<String> {
    let [spec, old] = [spec.value(), old.value()].map(|spec| {
        let mut spec = spec.cloned().unwrap_or_default();
        clear_mutable(PodSpecMut::new(&mut spec));
        spec
    });
    let Schema::Struct(schema) = PodSpecMut::schema() else { return Vec::new() };
    let changes = schema.fields.iter().filter_map(|field| {
        let inside = first_difference(&field.schema, spec.get(&field.name), old.get(&field.name))?;
        Some(format!("{}{inside}", field.name))
    });
    changes.collect()
}

/// An affinity that held nothing else goes with it.
pub(crate) fn clear_node_affinity(spec: &mut PodSpecMut) {
    let affinity = spec.affinity().ensure();
    affinity.node_affinity().clear();
    if affinity.view().members().next().is_none() {
        spec.affinity().clear();
    }
}

fn validate_tolerations_stay<'a>(
    now: ListOf<'a, Toleration<'a>>,
    old: ListOf<'a, Toleration<'a>>,
    errors: &mut Errors,
) {
    let identity =
        |it: Toleration<'a>| [it.key(), it.operator(), it.value(), it.effect()].map(|part| part.get());
    let kept: Seen<_> = now.iter().map(identity).collect();
    if !old.iter().all(|toleration| kept.contains(&identity(toleration))) {
        errors.forbidden(
            now,
            "an existing toleration can not be removed, or changed except in its tolerationSeconds",
        );
    }
}

fn validate_nodes_narrow<'a>(spec: PodSpec<'a>, old: PodSpec<'a>, errors: &mut Errors) {
    const RULE: &str = "can be added to, but what it has must stay";
    if old.node_selector().strings().any(|(key, value)| spec.node_selector().get(key) != Some(value)) {
        errors.invalid(spec.node_selector(), RULE);
    }
    let [terms, old_terms] = [spec, old].map(|spec| {
        spec.affinity()
            .node_affinity()
            .required_during_scheduling_ignored_during_execution()
            .node_selector_terms()
    });
    // Terms are alternatives, so another one would widen the choice.
    if !old_terms.is_empty() && terms.len() != old_terms.len() {
        return errors.invalid(terms, "terms may not be added or removed once there are any");
    }
    for (term, _) in terms.iter().zip(old_terms.iter()).filter(|(term, old)| !narrows(*term, *old)) {
        errors.invalid(term, RULE);
    }
}

/// An empty term matches no node, so adding to it widens it.
fn narrows(term: NodeSelectorTerm<'_>, old: NodeSelectorTerm<'_>) -> bool {
    (old.members().next().is_some() || term.members().next().is_none())
        && term.match_expressions().items().starts_with(old.match_expressions().items())
        && term.match_fields().items().starts_with(old.match_fields().items())
}

/// Makes a Pod that was sent to a subresource what it was, for that subresource to put its part in.
pub(super) fn restore(pod: &mut PodMut, old: Pod<'_>) {
    pod.spec().copy_from(old.spec());
    pod.status().copy_from(old.status());
    let (meta, old) = (pod.metadata().ensure(), old.metadata());
    meta.annotations().copy_from(old.annotations());
    meta.deletion_timestamp().copy_from(old.deletion_timestamp());
    meta.finalizers().copy_from(old.finalizers());
    meta.labels().copy_from(old.labels());
    meta.owner_references().copy_from(old.owner_references());
}

pub(super) fn prepare_ephemeral_containers(pod: &mut PodMut, old: Pod<'_>) {
    let sent = pod.as_ref().clone();
    restore(pod, old);
    pod.spec().ensure().ephemeral_containers().copy_from(Pod::new(&sent).spec().ephemeral_containers());
}

/// They can only be added.
pub(super) fn validate_ephemeral_containers(spec: PodSpec<'_>, old: PodSpec<'_>, errors: &mut Errors) {
    let containers = spec.ephemeral_containers();
    let by_name: HashMap<_, _> =
        containers.iter().map(|container| (container.name().get(), container)).collect();
    for old in old.ephemeral_containers().iter() {
        let name = old.name().get();
        if !by_name.get(name).is_some_and(|container| same::<EphemeralContainerMut>(*container, old)) {
            errors.forbidden(
                containers,
                format!("the existing ephemeral container {name:?} may not be changed or removed"),
            );
        }
    }
}
