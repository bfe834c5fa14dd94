//! What the server adds to a new Pod.

use keelson_object::{Str, Value, time, value};
use keelson_types::core::v1::{PodAffinityMut, PodAffinityTermMut, PodMut, PodSpecMut};
use keelson_types::view::Editor;

use super::{profiles, resources};
use crate::{Context, Gate};

pub(super) fn prepare_new(pod: &mut PodMut, context: &Context<'_>) {
    let (spec, sent) = (pod.view().spec(), pod.view().status());
    let class = Str::from(sent.qos_class().non_empty().unwrap_or_else(|| resources::qos_class(spec)));
    let is_gated = !spec.scheduling_gates().is_empty();
    pod.status().set(value!({"phase": "Pending", "qosClass": class}));
    if is_gated {
        pod.status().ensure().conditions().push(value!({
            "type": "PodScheduled",
            "status": "False",
            "reason": "SchedulingGated",
            "message": "Scheduling is blocked due to non-empty scheduling gates",
            "lastProbeTime": null,
            "lastTransitionTime": time::format(context.now),
        }));
    }
    if let Some(labels) = pod.view().metadata().labels().value().cloned() {
        resolve_label_keys(pod.spec().ensure(), &labels, context);
    }
    if context.is_on(Gate::AppArmorFields) {
        profiles::adopt_apparmor_annotations(pod, context);
        if !context.policy.gates.is_since(34) {
            profiles::annotate_apparmor(pod);
        }
    }
}

/// `matchLabelKeys` stands for the Pod's own values of those labels, which are written into the selector now.
fn resolve_label_keys(spec: &mut PodSpecMut, labels: &Value, context: &Context<'_>) {
    let resolve_terms = |terms: &mut PodAffinityMut| {
        for term in terms.required_during_scheduling_ignored_during_execution().each() {
            resolve_term(term, labels);
        }
        for weighted in terms.preferred_during_scheduling_ignored_during_execution().each() {
            resolve_term(weighted.pod_affinity_term().ensure(), labels);
        }
    };
    if let Some(affinity) = spec.affinity().get() {
        if let Some(terms) = affinity.pod_affinity().get() {
            resolve_terms(terms);
        }
        if let Some(terms) = affinity.pod_anti_affinity().get() {
            resolve_terms(PodAffinityMut::new(terms.as_mut()));
        }
    }
    if !context.is_on(Gate::MatchLabelKeysInPodTopologySpreadSelectorMerge) {
        return;
    }
    // A constraint names its selector and its keys as a term does.
    for constraint in spec.topology_spread_constraints().values_mut() {
        resolve_term(PodAffinityTermMut::new(constraint), labels);
    }
}

fn resolve_term(term: &mut PodAffinityTermMut, labels: &Value) {
    let alike = term.view().match_label_keys().strings().map(|key| (key, "In"));
    let unlike = term.view().mismatch_label_keys().strings().map(|key| (key, "NotIn"));
    let requirements: Vec<_> = alike
        .chain(unlike)
        .filter_map(|(key, operator)| {
            // A value that is too long stays so, without being copied whole for each key.
            let own = format!("{:.64}", labels.get(key)?.as_str()?);
            Some(value!({"key": key, "operator": operator, "values": [own]}))
        })
        .collect();
    if let Some(selector) = term.label_selector().get() {
        requirements.into_iter().for_each(|requirement| selector.match_expressions().push(requirement));
    }
}
