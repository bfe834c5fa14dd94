//! Keeps the default priority levels and flow schemas in place.

use keelson_kinds::{Release, default_flow_schemas, default_priority_levels};
use keelson_object::{Value, value};
use keelson_registry::{metadata, metadata_mut};

use super::{Wanted, copy_fields};
use crate::flow_schemas;

const AUTOUPDATE: &str = "apf.kubernetes.io/autoupdate-spec";

pub(super) fn objects(release: Release) -> impl Iterator<Item = Wanted> {
    let levels =
        default_priority_levels().map(|(name, spec)| object("PriorityLevelConfiguration", name, spec));
    let schemas = default_flow_schemas(release).map(|(name, spec)| {
        let mut schema = object("FlowSchema", name, spec);
        schema
            .ensure_map()
            .insert("status", value!({"conditions": [flow_schemas::dangling(false).to_value()]}));
        schema
    });
    levels.chain(schemas).map(|object| Wanted::guarded(object).amended_by(restore_spec))
}

/// Whether the object is a default of some release, which its owner has not taken over.
pub(super) fn is_default(object: &Value) -> bool {
    metadata(object).annotations().get(AUTOUPDATE) == Some("true")
}

fn restore_spec(live: &mut Value, wanted: &Value) {
    let is_ours = match metadata(live).annotations().get(AUTOUPDATE).map(str::to_ascii_lowercase).as_deref() {
        _ if matches!(metadata(wanted).name().get(), "exempt" | "catch-all") => true,
        Some("true" | "t" | "1") => true,
        Some("false" | "f" | "0") => false,
        // Nobody has said, so it is ours unless its spec was ever changed.
        _ => metadata(live).generation().get() == 1,
    };
    metadata_mut(live).annotations().insert(AUTOUPDATE, is_ours.to_string());
    // Operators may tune the exempt level, and validation protects the rest of it.
    if is_ours && wanted.at(["spec", "exempt"]).is_none() {
        copy_fields(live, wanted, &["spec"]);
    }
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    let metadata = value!({"name": name, "annotations": {AUTOUPDATE: "true"}});
    value!({"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
}
