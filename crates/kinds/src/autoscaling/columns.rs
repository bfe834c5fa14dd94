//! What `kubectl get hpa` shows.

use keelson_types::autoscaling::v2::{
    HorizontalPodAutoscaler, MetricSpec, MetricStatus, MetricTarget, MetricValueStatus,
};
use keelson_types::view::{Amount, Int, Text};

use super::Autoscalers;
use crate::table::{Printed, UNKNOWN, columns, join, or};

impl Autoscalers {
    pub(super) const TABLE: &[Printed<Self>] = columns![
        NAME,
        text("Reference", "What it scales.", |autoscaler| {
            let target = autoscaler.spec().scale_target_ref();
            format!("{}/{}", target.kind(), target.name())
        }),
        text("Targets", "Each metric, as it is and as it should be.", targets),
        text("MinPods", "The fewest replicas.", |autoscaler| autoscaler
            .spec()
            .min_replicas()
            .get()
            .to_string()),
        typed("MaxPods", "string", "The most replicas.", |autoscaler| autoscaler
            .spec()
            .max_replicas()
            .get()
            .into()),
        typed("Replicas", "string", "The replicas last seen.", |autoscaler| {
            autoscaler.status().current_replicas().get().into()
        }),
        AGE,
    ];
}

fn targets(autoscaler: HorizontalPodAutoscaler<'_>) -> String {
    const SHOWN: usize = 2;
    let (metrics, readings) = (autoscaler.spec().metrics(), autoscaler.status().current_metrics());
    let pairs =
        metrics.iter().enumerate().take(SHOWN).map(|(index, metric)| progress(metric, readings.at(index)));
    match (join(pairs, ", "), metrics.len().saturating_sub(SHOWN)) {
        (shown, 0) => shown,
        (shown, more) => format!("{shown} + {more} more..."),
    }
}

fn progress(metric: MetricSpec<'_>, now: MetricStatus<'_>) -> String {
    match metric.r#type().get() {
        "External" => of_total(metric.external().target(), now.external().current()),
        "Object" => of_total(metric.object().target(), now.object().current()),
        "Pods" => ratio(now.pods().current().average_value(), metric.pods().target().average_value()),
        "Resource" => {
            of_resource(metric.resource().name(), metric.resource().target(), now.resource().current())
        }
        _ => {
            let resource = metric.container_resource();
            of_resource(resource.name(), resource.target(), now.container_resource().current())
        }
    }
}

fn of_total(target: MetricTarget<'_>, now: MetricValueStatus<'_>) -> String {
    match target.average_value().is_set() {
        true => format!("{} (avg)", ratio(now.average_value(), target.average_value())),
        false => ratio(now.value(), target.value()),
    }
}

fn of_resource(name: Text<'_>, target: MetricTarget<'_>, now: MetricValueStatus<'_>) -> String {
    let percent =
        |share: Int<'_>| share.option().map_or_else(|| UNKNOWN.to_owned(), |share| format!("{share}%"));
    match target.average_value().is_set() {
        true => format!("{name}: {}", ratio(now.average_value(), target.average_value())),
        false => format!(
            "{name}: {}/{}",
            percent(now.average_utilization()),
            percent(target.average_utilization())
        ),
    }
}

fn ratio(now: Amount<'_>, target: Amount<'_>) -> String {
    format!("{}/{}", or(now.text(), UNKNOWN), target.text())
}
