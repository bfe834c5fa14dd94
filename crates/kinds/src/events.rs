//! `events.k8s.io/v1` Events: the core ones, with some fields under other names.

use keelson_object::{Str, Value};
use keelson_types::events::v1::EventMut;

use crate::kind::Kind;

/// Each field's name here, and in the core group.
const RENAMED: [(&str, &str); 7] = [
    ("deprecatedCount", "count"),
    ("deprecatedFirstTimestamp", "firstTimestamp"),
    ("deprecatedLastTimestamp", "lastTimestamp"),
    ("deprecatedSource", "source"),
    ("note", "message"),
    ("regarding", "involvedObject"),
    ("reportingController", "reportingComponent"),
];

pub(crate) struct Events;

impl Kind for Events {
    type Object = EventMut;

    const FIELD_ALIASES: &[(&str, &str)] = &[
        ("reason", "reason"),
        ("regarding.apiVersion", "involvedObject.apiVersion"),
        ("regarding.fieldPath", "involvedObject.fieldPath"),
        ("regarding.kind", "involvedObject.kind"),
        ("regarding.name", "involvedObject.name"),
        ("regarding.namespace", "involvedObject.namespace"),
        ("regarding.resourceVersion", "involvedObject.resourceVersion"),
        ("regarding.uid", "involvedObject.uid"),
        ("reportingController", "reportingComponent"),
        ("type", "type"),
    ];
}

pub(crate) fn to_core(event: Value) -> Value {
    rename(event, RENAMED)
}

pub(crate) fn from_core(event: Value) -> Value {
    rename(event, RENAMED.map(|(here, core)| (core, here)))
}

fn rename(mut event: Value, names: [(&str, &'static str); 7]) -> Value {
    let fields = event.ensure_map();
    for (from, to) in names {
        let value = fields.remove(from);
        fields.assign(Str::new_static(to), value);
    }
    event
}
