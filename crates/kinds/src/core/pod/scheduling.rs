//! Where and when a Pod may be placed: affinities, spreading, tolerations and gates.

use std::collections::HashMap;

use keelson_types::core::v1::{
    NodeInclusionPolicy, PodAffinity, PodAffinityTerm, PodSpec, UnsatisfiableConstraintAction,
};
use keelson_types::view::View;

use super::tolerance::Tolerated;
use crate::core::node_selector::{validate_node_selector, validate_term};
use crate::core::toleration::validate_tolerations;
use crate::validation::{Below, Errors, Place, Seen, dns_label, in_range, labels, positive, qualified_name};

pub(super) fn validate(spec: PodSpec<'_>, tolerated: &Tolerated, errors: &mut Errors) {
    labels::validate_labels(spec.node_selector(), errors);
    validate_tolerations(spec.tolerations(), errors);
    validate_spreading(spec, tolerated, errors);
    if spec.affinity().is_set() {
        validate_affinity(spec, tolerated, errors);
    }
    let mut gates = Seen::default();
    for gate in spec.scheduling_gates().iter() {
        errors.check_within(gate, gate.name().get(), qualified_name);
        errors.unique(&mut gates, gate.name().get(), gate);
    }
}

/// Every term about other Pods: for or against, required or preferred.
pub fn affinity_terms(spec: PodSpec<'_>) -> impl Iterator<Item = PodAffinityTerm<'_>> {
    pod_affinities(spec).into_iter().flat_map(|terms| {
        let preferred = terms.preferred_during_scheduling_ignored_during_execution().iter();
        let required = terms.required_during_scheduling_ignored_during_execution().iter();
        required.chain(preferred.map(|weighted| weighted.pod_affinity_term()))
    })
}

fn pod_affinities(spec: PodSpec<'_>) -> [PodAffinity<'_>; 2] {
    [spec.affinity().pod_affinity(), spec.affinity().pod_anti_affinity().cast()]
}

fn validate_affinity(spec: PodSpec<'_>, tolerated: &Tolerated, errors: &mut Errors) {
    let weight = in_range(1..=100);
    let nodes = spec.affinity().node_affinity();
    if let Some(required) = nodes.required_during_scheduling_ignored_during_execution().if_set() {
        validate_node_selector(required, tolerated.bad_node_affinity_values, errors);
    }
    for preferred in nodes.preferred_during_scheduling_ignored_during_execution().iter() {
        errors.check(preferred.weight(), &weight);
        // A preference that no node can meet does no harm, and gets a warning.
        validate_term(preferred.preference(), true, errors);
    }

    for terms in pod_affinities(spec) {
        for preferred in terms.preferred_during_scheduling_ignored_during_execution().iter() {
            errors.check(preferred.weight(), &weight);
        }
    }
    for term in affinity_terms(spec) {
        for selector in [term.label_selector(), term.namespace_selector()] {
            labels::validate_selector_tolerating(selector, tolerated.bad_affinity_values, errors);
        }
        for namespace in term.namespaces().strings() {
            errors.check_within(Below(term, "namespace"), namespace, dns_label);
        }
        errors.present(term.topology_key());
        errors.check(term.topology_key(), qualified_name);
        validate_label_keys(term, errors);
    }
}

fn validate_spreading(spec: PodSpec<'_>, tolerated: &Tolerated, errors: &mut Errors) {
    // Of two constraints that clash, the earlier one is reported.
    let mut later = Seen::default();
    for constraint in spec.topology_spread_constraints().iter().rev() {
        let (key, action) = (constraint.topology_key(), constraint.when_unsatisfiable());
        errors.unique(
            &mut later,
            (key.get(), action.get()),
            Below(constraint, "{topologyKey, whenUnsatisfiable}"),
        );
        errors.check(constraint.max_skew(), positive);
        errors.present(key);
        errors.one_of(action, UnsatisfiableConstraintAction::VALUES);
        errors.check_if_set(constraint.min_domains(), positive);
        if constraint.min_domains().is_set() && action != "DoNotSchedule" {
            errors.invalid(
                constraint.min_domains(),
                "may only be set when `whenUnsatisfiable` is 'DoNotSchedule'",
            );
        }
        errors.one_of_if_set(constraint.node_affinity_policy(), NodeInclusionPolicy::VALUES);
        errors.one_of_if_set(constraint.node_taints_policy(), NodeInclusionPolicy::VALUES);
        validate_label_keys(constraint.cast(), errors);
        if !tolerated.bad_spread_selectors {
            labels::validate_selector(constraint.label_selector(), errors);
        }
    }
}

fn validate_label_keys(term: PodAffinityTerm<'_>, errors: &mut Errors) {
    let (selector, alike, unlike) =
        (term.label_selector(), term.match_label_keys(), term.mismatch_label_keys());
    for keys in [alike, unlike] {
        match selector.is_set() {
            true => errors.check_each(keys, qualified_name),
            false => _ = errors.unset(keys, "must not be specified when `labelSelector` is not set"),
        }
    }
    if alike.is_empty() {
        return;
    }
    let unlike: Seen<_> = unlike.strings().collect();
    for key in alike.iter().filter(|key| unlike.contains(&key.get())) {
        errors.invalid(key, "exists in both matchLabelKeys and mismatchLabelKeys");
    }
    // A Pod's selector has each key once already, from its preparation. A second time is the client's.
    let positions: HashMap<_, _> = alike.strings().zip(0..).collect();
    let mut selected: Seen<_> = selector.match_labels().keys().collect();
    for key in selector.match_expressions().iter().map(|expression| expression.key().get()) {
        if let (false, Some(&position)) = (selected.insert(key), positions.get(key)) {
            errors.invalid(
                term.with_index(position).showing(key),
                "exists in both matchLabelKeys and labelSelector",
            );
        }
    }
}
