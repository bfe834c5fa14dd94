//! HorizontalPodAutoscalers, which are stored as `autoscaling/v2`, and Scales.

mod columns;
pub(crate) mod v1;
mod validation;

use jiff::Timestamp;
use keelson_object::{FieldError, Value, value};
use keelson_types::autoscaling::v1::Scale;
use keelson_types::autoscaling::v2::{
    HPAScalingRules, HPAScalingRulesMut, HorizontalPodAutoscaler, HorizontalPodAutoscalerMut,
};
use keelson_types::view::{Editor, View};

use crate::kind::Kind;
use crate::table::{Printed, columns};
use crate::validation::{Errors, NameRule, metadata, non_negative};
use crate::{Column, Context, Gate, Row};

const DEFAULT_CPU_PERCENT: i64 = 80;

/// Checks what is written to a `scale` subresource.
pub fn validate_scale(scale: &Value) -> Vec<FieldError> {
    let scale = Scale::new(scale);
    Errors::of(|errors| {
        metadata::validate(scale.metadata(), None, NameRule::SUBDOMAIN, true, errors);
        metadata::validate_qualified_finalizers(scale.metadata().finalizers(), errors);
        errors.check(scale.spec().replicas(), non_negative);
    })
}

/// The columns of a `Scale`, which is shown through its parent's resource but not by its rules.
pub fn scale_columns() -> Vec<Column> {
    Scales::COLUMNS.iter().map(Printed::describe).collect()
}

pub fn scale_row(scale: &Value, now: Timestamp) -> Row {
    Row {
        cells: Scales::COLUMNS.iter().map(|column| column.cell(scale, now)).collect(),
        conditions: Vec::new(),
    }
}

struct Scales;

impl Kind for Scales {
    type Object = keelson_types::autoscaling::v1::ScaleMut;

    const COLUMNS: &'static [Printed<Self>] = columns![
        text("Name", "The name of the object.", |scale| scale.metadata().name().get().into()),
        integer("Desired", "How many replicas are wanted.", |scale| scale.spec().replicas().get()),
        integer("Available", "How many replicas there are.", |scale| scale.status().replicas().get()),
        AGE,
    ];
}

pub(crate) struct Autoscalers;

impl Kind for Autoscalers {
    type Object = HorizontalPodAutoscalerMut;

    const COLUMNS: &[Printed<Self>] = Self::TABLE;

    fn default(autoscaler: &mut HorizontalPodAutoscalerMut) {
        v1::take_annotations(autoscaler.as_mut());
        let spec = autoscaler.spec().ensure();
        spec.min_replicas().or_default(1);
        if spec.view().metrics().is_empty() {
            spec.metrics().set(vec![cpu_target(DEFAULT_CPU_PERCENT)]);
        }
        if let Some(behavior) = spec.behavior().get() {
            let up = behavior.scale_up().ensure();
            up.stabilization_window_seconds().or_default(0);
            default_rules(up, &[("Pods", 4), ("Percent", 100)]);
            // The window for scaling down is a setting of the controller.
            default_rules(behavior.scale_down().ensure(), &[("Percent", 100)]);
        }
    }

    fn prepare(
        autoscaler: &mut HorizontalPodAutoscalerMut,
        old: Option<HorizontalPodAutoscaler<'_>>,
        context: &Context<'_>,
    ) {
        let in_use = old.is_some_and(|old| directions(old).iter().any(|rules| rules.tolerance().is_set()));
        if context.drops(Gate::HPAConfigurableTolerance, in_use)
            && let Some(behavior) = autoscaler.spec().ensure().behavior().get()
        {
            behavior.scale_up().get().into_iter().for_each(|rules| rules.tolerance().clear());
            behavior.scale_down().get().into_iter().for_each(|rules| rules.tolerance().clear());
        }
    }

    fn validate(
        autoscaler: HorizontalPodAutoscaler<'_>,
        old: Option<HorizontalPodAutoscaler<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        validation::validate(autoscaler, old, errors);
    }

    fn validate_status(
        autoscaler: HorizontalPodAutoscaler<'_>,
        _: HorizontalPodAutoscaler<'_>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        errors.check(autoscaler.status().current_replicas(), non_negative);
        errors.check(autoscaler.status().desired_replicas(), non_negative);
    }
}

fn cpu_target(percent: i64) -> Value {
    let target = value!({"type": "Utilization", "averageUtilization": percent});
    value!({"type": "Resource", "resource": {"name": "cpu", "target": target}})
}

fn default_rules(rules: &mut HPAScalingRulesMut, policies: &[(&str, i64)]) {
    rules.select_policy().or_default("Max");
    let policy = |&(kind, amount): &(&str, i64)| value!({"type": kind, "value": amount, "periodSeconds": 15});
    rules.policies().or_default(policies.iter().map(policy).collect::<Value>());
}

fn directions(autoscaler: HorizontalPodAutoscaler<'_>) -> [HPAScalingRules<'_>; 2] {
    let behavior = autoscaler.spec().behavior();
    [behavior.scale_up(), behavior.scale_down()]
}
