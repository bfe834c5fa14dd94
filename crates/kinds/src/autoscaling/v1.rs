//! `autoscaling/v1`, which has fields for one CPU target only. The rest of an autoscaler travels in
//! annotations, so that a v1 client that writes back what it read loses nothing.

use keelson_object::{Map, Schema, Str, Value, json, normalize, value};
use keelson_types::autoscaling::v1::HorizontalPodAutoscalerMut as V1Mut;
use keelson_types::autoscaling::v2::{
    HORIZONTAL_POD_AUTOSCALER_SPEC as SPEC, HORIZONTAL_POD_AUTOSCALER_STATUS as STATUS,
    HorizontalPodAutoscaler, HorizontalPodAutoscalerMut, MetricSpec,
};
use keelson_types::view::{Editor, View};

use super::{DEFAULT_CPU_PERCENT, cpu_target};
use crate::kind::Kind;
use crate::table::join;
use crate::validation::metadata;

const PREFIX: &str = "autoscaling.alpha.kubernetes.io/";
const ANNOTATIONS: [&str; 6] =
    ["metrics", "behavior", "current-metrics", "conditions", "scale-down-tolerance", "scale-up-tolerance"];

const TARGET_CPU: &str = "targetCPUUtilizationPercentage";
const CURRENT_CPU: &str = "currentCPUUtilizationPercentage";

pub(crate) struct Autoscalers;

impl Kind for Autoscalers {
    type Object = V1Mut;

    fn default(autoscaler: &mut V1Mut) {
        autoscaler.spec().ensure().min_replicas().or_default(1);
    }
}

pub(crate) fn from_v2(stored: Value) -> Value {
    let (spec, status) =
        (HorizontalPodAutoscaler::new(&stored).spec(), HorizontalPodAutoscaler::new(&stored).status());
    let cpu_percent = |metric: MetricSpec<'_>| {
        let is_cpu = metric.r#type() == "Resource" && metric.resource().name() == "cpu";
        metric.resource().target().average_utilization().option().filter(|_| is_cpu)
    };
    let readings =
        status.current_metrics().iter().filter(|now| now.r#type() == "Resource").map(|now| now.resource());
    let mut cpu_readings =
        readings.filter(|now| now.name() == "cpu").map(|now| now.current().average_utilization());

    let others = spec.metrics().items().iter().filter(|metric| cpu_percent(View::new(metric)).is_none());
    let condition = |it| pick(it, &["type", "status", "lastTransitionTime", "reason", "message"]);
    let annotations = [
        list(others.map(|metric| write_metric(metric, Side::Target))),
        spec.behavior().value().map(write_behavior),
        list(status.current_metrics().items().iter().map(|metric| write_metric(metric, Side::Current))),
        list(status.conditions().items().iter().map(condition)),
    ];

    let mut object = stored.clone();
    let autoscaler = V1Mut::new(&mut object);
    for (name, text) in ANNOTATIONS.into_iter().zip(annotations) {
        text.into_iter().for_each(|text| {
            autoscaler.metadata().ensure().annotations().insert(format!("{PREFIX}{name}"), text)
        });
    }
    let target = spec.metrics().iter().find_map(cpu_percent);
    let current = cpu_readings.rfind(|percent| percent.is_set()).map(|percent| percent.get());
    replace(&mut object, "spec", ["metrics", "behavior"], TARGET_CPU, target);
    replace(&mut object, "status", ["currentMetrics", "conditions"], CURRENT_CPU, current);
    object.ensure_map().insert("apiVersion", "autoscaling/v1");
    object
}

fn replace(object: &mut Value, part: &str, dropped: [&str; 2], name: &str, percent: Option<i64>) {
    let fields = object.ensure_map().entry(part).ensure_map();
    fields.retain(|key, _| !dropped.contains(&key.as_str()));
    fields.assign(name, percent.map(Value::from));
}

/// An annotation that is malformed is ignored.
pub(crate) fn to_v2(mut object: Value) -> Value {
    let [metrics, behavior, readings, conditions, ..] = take_annotations(&mut object);
    let read_all = |list: Option<Value>, side| {
        let list = list?;
        list.as_list()?.iter().map(|metric| read_metric(metric, side)).collect()
    };

    let spec = object.ensure_map().entry("spec").ensure_map();
    let others = fitted(read_all(metrics, Side::Target), &SPEC, "metrics");
    let mut metrics = others.as_ref().and_then(Value::as_list).unwrap_or_default().to_vec();
    let percent = spec.remove(TARGET_CPU).and_then(|percent| percent.as_int());
    metrics.extend(percent.or(metrics.is_empty().then_some(DEFAULT_CPU_PERCENT)).map(cpu_target));
    spec.insert("metrics", metrics);
    let behavior = fitted(behavior.as_ref().map(|behavior| read_behavior(behavior, 0)), &SPEC, "behavior");
    spec.assign("behavior", behavior.filter(|behavior| *behavior != value!({})));

    let status = object.ensure_map().entry("status").ensure_map();
    let cpu = status.remove(CURRENT_CPU).map(|percent| {
        value!([{"type": "Resource", "resource": {"name": "cpu", "current": {"averageUtilization": percent}}}])
    });
    status.assign(
        "currentMetrics",
        fitted(read_all(readings, Side::Current), &STATUS, "currentMetrics").or(cpu),
    );
    status.assign("conditions", fitted(conditions, &STATUS, "conditions"));
    object.ensure_map().insert("apiVersion", "autoscaling/v2");
    object
}

/// Removes the annotations that stand for fields, and gives the JSON in each.
pub(super) fn take_annotations(object: &mut Value) -> [Option<Value>; 6] {
    ANNOTATIONS.map(|name| {
        let annotations = metadata::of(object).annotations();
        let (key, text) = annotations.strings().find(|(key, _)| key.strip_prefix(PREFIX) == Some(name))?;
        let (key, content) = (Str::from(key), json::parse(text.as_bytes()).ok());
        HorizontalPodAutoscalerMut::new(object).metadata().ensure().annotations().remove(&key);
        content
    })
}

/// The value in normal form, if it fits the field.
fn fitted(value: Option<Value>, parent: &Schema, field: &str) -> Option<Value> {
    let mut value = value?;
    normalize(&mut value, &parent.field(field)?.schema).ok()?;
    Some(value)
}

/// A metric in a spec has a target, and one in a status has a current value.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Target,
    Current,
}

/// Where a field of a v1 metric source is in v2.
#[derive(Clone, Copy)]
enum Home {
    At(&'static [&'static str]),
    /// This field of the target or the current value, and the sides on which v1 writes 0 for none.
    Measure(&'static str, &'static [Side]),
}

/// Each source's fields, in the order in which they are written. `*` is `target` or `current`.
const SOURCES: [(&str, &[(&str, Home)]); 5] = {
    use Home::{At, Measure};
    const BOTH: &[Side] = &[Side::Target, Side::Current];
    const METRIC_NAME: (&str, Home) = ("metricName", At(&["metric", "name"]));
    const SELECTOR: Home = At(&["metric", "selector"]);
    const NAME: (&str, Home) = ("name", At(&["name"]));
    const UTILIZATION: (&str, Home) = ("*AverageUtilization", Measure("averageUtilization", &[]));
    const AVERAGE: (&str, Home) = ("*AverageValue", Measure("averageValue", &[Side::Current]));
    [
        (
            "object",
            &[
                ("target", At(&["describedObject"])),
                METRIC_NAME,
                ("*Value", Measure("value", BOTH)),
                ("selector", SELECTOR),
                ("averageValue", Measure("averageValue", &[])),
            ],
        ),
        ("pods", &[METRIC_NAME, ("*AverageValue", Measure("averageValue", BOTH)), ("selector", SELECTOR)]),
        ("resource", &[NAME, UTILIZATION, AVERAGE]),
        ("containerResource", &[NAME, UTILIZATION, AVERAGE, ("container", At(&["container"]))]),
        (
            "external",
            &[
                METRIC_NAME,
                ("metricSelector", SELECTOR),
                ("*Value", Measure("value", &[Side::Current])),
                ("*AverageValue", Measure("averageValue", &[])),
            ],
        ),
    ]
};

impl Side {
    fn word(self) -> &'static str {
        if self == Self::Target { "target" } else { "current" }
    }

    /// A field's name in v1, its path in v2, and its value if it is missing.
    fn resolve(self, &(name, home): &(&str, Home)) -> (String, Vec<&'static str>, Option<Value>) {
        let name = name.replace('*', self.word());
        match home {
            Home::At(path) => (name, path.to_vec(), None),
            Home::Measure(field, zero) => {
                (name, vec![self.word(), field], zero.contains(&self).then(|| "0".into()))
            }
        }
    }
}

fn write_metric(metric: &Value, side: Side) -> String {
    let sources = SOURCES.into_iter().filter_map(|(source_name, fields)| {
        let source = metric.get(source_name)?;
        let fields = fields.iter().map(|field| side.resolve(field)).filter_map(|(name, path, zero)| {
            let text = match source.at(path).or(zero.as_ref())? {
                nested @ Value::Map(_) => {
                    pick(nested, &["kind", "name", "apiVersion", "matchLabels", "matchExpressions"])
                }
                leaf => json::to_string(leaf),
            };
            Some((name, text))
        });
        Some((source_name, object(fields)))
    });
    object(metric.get("type").map(|kind| ("type", json::to_string(kind))).into_iter().chain(sources))
}

fn read_metric(metric: &Value, side: Side) -> Option<Value> {
    let metric = metric.as_map()?;
    let mut converted = value!({"type": metric.get("type")});
    for (source_name, fields) in SOURCES {
        let Some(given) = metric.get(source_name).filter(|given| !given.is_null()) else { continue };
        let given = given.as_map()?;
        let source = converted.ensure_map().entry(source_name);
        for (name, path, zero) in fields.iter().map(|field| side.resolve(field)) {
            if let Some(value) = given.get(&name).filter(|value| !value.is_null()).cloned().or(zero) {
                *path.into_iter().fold(&mut *source, |parent, key| parent.ensure_map().entry(key)) = value;
            }
        }
        let measure = source.ensure_map().entry(side.word()).ensure_map();
        if side == Side::Target {
            measure.insert("type", target_type(source_name, measure));
        }
    }
    Some(converted)
}

/// v1 does not say which of a target's fields counts.
fn target_type(source: &str, target: &Map) -> &'static str {
    match source {
        "object" if !target.contains_key("averageValue") => "Value",
        "external" if target.contains_key("value") => "Value",
        _ if target.contains_key("averageUtilization") => "Utilization",
        _ => "AverageValue",
    }
}

/// The members of a behavior, of its rules and of their policies. In the annotation their names
/// begin with a capital, and all are always written.
const BEHAVIOR: [&[&str]; 3] = [
    &["scaleUp", "scaleDown"],
    &["stabilizationWindowSeconds", "selectPolicy", "policies", "tolerance"],
    &["type", "value", "periodSeconds"],
];

fn write_behavior(behavior: &Value) -> String {
    fn write(value: &Value, depth: usize) -> String {
        match (value, BEHAVIOR.get(depth)) {
            (Value::List(items), _) => {
                format!("[{}]", join(items.iter().map(|item| write(item, depth)), ","))
            }
            (Value::Map(members), Some(names)) => object(names.iter().map(|name| {
                let (first, rest) = name.split_at(1);
                (first.to_uppercase() + rest, write(members.get(name).unwrap_or(&Value::Null), depth + 1))
            })),
            _ => json::to_string(value),
        }
    }
    write(behavior, 0)
}

fn read_behavior(value: &Value, depth: usize) -> Value {
    match (value, BEHAVIOR.get(depth)) {
        (Value::List(items), Some(_)) if depth == 2 => items
            .iter()
            .map(|item| if item.as_map().is_some() { read_behavior(item, depth) } else { item.clone() })
            .collect(),
        (Value::Map(members), Some(names)) => {
            let known = members.iter().filter_map(|(key, member)| {
                let name = names.iter().find(|name| name.eq_ignore_ascii_case(key))?;
                Some((*name, read_behavior(member, depth + 1)))
            });
            Value::Map(known.collect())
        }
        _ => value.clone(),
    }
}

// A `Value` sorts its keys. Clients compare these annotations as text, so the order is kept by hand.

fn object(members: impl Iterator<Item = (impl std::fmt::Display, String)>) -> String {
    format!("{{{}}}", join(members.map(|(name, text)| format!("\"{name}\":{text}")), ","))
}

fn pick(value: &Value, names: &[&str]) -> String {
    object(names.iter().filter_map(|name| Some((name, json::to_string(value.get(name)?)))))
}

fn list(items: impl Iterator<Item = String>) -> Option<String> {
    Some(join(items, ",")).filter(|items| !items.is_empty()).map(|items| format!("[{items}]"))
}
