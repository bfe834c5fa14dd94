//! The rules of a HorizontalPodAutoscaler's spec.

use keelson_types::autoscaling::v2::{
    CrossVersionObjectReference, HPAScalingRules, HorizontalPodAutoscaler, MetricIdentifier, MetricSpec,
    MetricTarget,
};
use keelson_types::view::View;

use super::directions;
use crate::core::compute_resources::container_resource_name;
use crate::validation::{
    Errors, Verdict, dns_label, in_range, must, non_negative_amount, path_segment, positive, positive_amount,
};

/// Of a metric's sources that are set, only the first in this order is looked into.
const SOURCES: [&str; 5] = ["Object", "External", "Pods", "Resource", "ContainerResource"];

pub(super) fn validate(
    autoscaler: HorizontalPodAutoscaler<'_>,
    old: Option<HorizontalPodAutoscaler<'_>>,
    errors: &mut Errors,
) {
    let (spec, old) = (autoscaler.spec(), old.map(|old| old.spec()));
    let (min, max) = (spec.min_replicas(), spec.max_replicas());
    let stays_at_zero = min.get() == 0 && old.is_some_and(|old| old.min_replicas().get() == 0);
    if !stays_at_zero {
        errors.check(min, positive);
    }
    errors.check(max, |max| {
        positive(max).and(must(max >= min.get(), "must be greater than or equal to `minReplicas`"))
    });

    let target = spec.scale_target_ref();
    validate_reference(target, errors);
    let unchanged = old.map(|old| old.scale_target_ref()).is_some_and(|old| {
        old.api_version().same_as(&target.api_version()) && old.kind().same_as(&target.kind())
    });
    if !unchanged
        && errors.check(target.api_version(), api_version)
        && target.kind() != "ReplicationController"
    {
        let grouped =
            |text: &str| must(text.find('/').is_some_and(|at| at > 0), "apiVersion must specify API group");
        errors.check(target.api_version(), grouped);
    }

    let mut old_metrics = old.into_iter().flat_map(|old| old.metrics().iter());
    let tolerant = old_metrics
        .any(|metric| api_version(metric.object().described_object().api_version().get()).is_err());
    spec.metrics().iter().for_each(|metric| validate_metric(metric, tolerant, errors));
    if min.get() == 0
        && !spec.metrics().iter().any(|metric| matches!(metric.r#type().get(), "Object" | "External"))
    {
        errors.forbidden(spec.metrics(), "must have an Object or External metric to scale to zero replicas");
    }
    for rules in directions(autoscaler).into_iter().filter(|rules| rules.is_set()) {
        validate_rules(rules, errors);
    }
}

fn api_version(text: &str) -> Verdict {
    must(text.matches('/').count() <= 1, "must be a version, or a group and a version")
}

fn validate_reference(reference: CrossVersionObjectReference<'_>, errors: &mut Errors) {
    errors.require(reference.kind(), path_segment);
    errors.require(reference.name(), path_segment);
}

fn validate_metric(metric: MetricSpec<'_>, tolerant: bool, errors: &mut Errors) {
    let kind = metric.r#type();
    errors.present(kind);
    errors.one_of(kind, &SOURCES);

    let sources = [
        *metric.object(),
        *metric.external(),
        *metric.pods(),
        *metric.resource(),
        *metric.container_resource(),
    ];
    let several = sources.iter().filter(|source| source.is_set()).count() > 1;
    for (name, source) in SOURCES.into_iter().zip(&sources) {
        if kind == name && !source.is_set() {
            errors.required(source, "must populate information for the given metric source");
        } else if kind != name && source.is_set() && several {
            errors.forbidden(source, "must populate the given metric source only");
        }
    }

    if let Some(object) = metric.object().if_set() {
        validate_reference(object.described_object(), errors);
        if !tolerant {
            errors.check(object.described_object().api_version(), api_version);
        }
        validate_named(object.metric(), object.target(), object.target().value().is_set(), errors);
    } else if let Some(external) = metric.external().if_set() {
        let target = external.target();
        validate_named(external.metric(), target, target.value().is_set(), errors);
        if target.average_value().is_set() {
            errors.unset(target.value(), "may not set both a target value for metric and a per-pod target");
        }
    } else if let Some(pods) = metric.pods().if_set() {
        validate_named(pods.metric(), pods.target(), false, errors);
    } else if let Some(resource) = metric.resource().if_set() {
        errors.present(resource.name());
        validate_resource_target(resource.target(), errors);
    } else if let Some(resource) = metric.container_resource().if_set() {
        errors.require(resource.name(), container_resource_name);
        errors.require(resource.container(), dns_label);
        validate_resource_target(resource.target(), errors);
    }
}

fn validate_named(
    metric: MetricIdentifier<'_>,
    target: MetricTarget<'_>,
    has_total: bool,
    errors: &mut Errors,
) {
    errors.require(metric.name(), path_segment);
    validate_target(target, errors);
    if !has_total {
        errors.set(target.average_value());
    }
}

fn validate_resource_target(target: MetricTarget<'_>, errors: &mut Errors) {
    validate_target(target, errors);
    match (target.average_utilization().is_set(), target.average_value().is_set()) {
        (false, false) => {
            errors.required(target.average_utilization(), "must set either this or averageValue")
        }
        (true, true) => {
            errors.forbidden(target.average_value(), "may not be set along with averageUtilization")
        }
        _ => {}
    }
}

fn validate_target(target: MetricTarget<'_>, errors: &mut Errors) {
    errors.present(target.r#type());
    errors.check(target.r#type(), |kind| {
        must(
            matches!(kind, "Utilization" | "Value" | "AverageValue"),
            "must be Utilization, Value or AverageValue",
        )
    });
    errors.check_if_set(target.value(), positive_amount);
    errors.check_if_set(target.average_value(), positive_amount);
    errors.check_if_set(target.average_utilization(), positive);
}

fn validate_rules(rules: HPAScalingRules<'_>, errors: &mut Errors) {
    errors.check(rules.stabilization_window_seconds(), in_range(0..=3600));
    errors.one_of_if_set(rules.select_policy(), &["Disabled", "Max", "Min"]);
    errors.check(rules.tolerance(), non_negative_amount);
    // An empty list has been defaulted as an absent one is, but is refused.
    if rules.policies().is_empty() || errors.was_sent_empty(rules.policies()) {
        errors.required(rules.policies(), "must have at least one policy");
    }
    for policy in rules.policies().iter() {
        errors.one_of(policy.r#type(), &["Percent", "Pods"]);
        errors.check(policy.value(), positive);
        errors.check(policy.period_seconds(), in_range(1..=1800));
    }
}
