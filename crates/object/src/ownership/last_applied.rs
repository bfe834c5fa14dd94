//! Moving between kubectl's client-side and server-side apply, by way of the annotation that the first keeps.

use super::diff::Diff;
use super::field_set::FieldSet;
use super::{config, shape};
use crate::{Map, Schema, Value, json};

/// The manager of `kubectl apply --server-side`.
pub(super) const KUBECTL: &str = "kubectl";
const ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

fn annotation(object: &Value) -> Option<&str> {
    object.at(["metadata", "annotations", ANNOTATION])?.as_str().filter(|text| !text.is_empty())
}

fn annotations_mut(object: &mut Value) -> Option<&mut Map> {
    object.as_map_mut()?.get_mut("metadata")?.as_map_mut()?.get_mut("annotations")?.as_map_mut()
}

/// What a client-side apply set and nobody has changed since. kubectl may take these without a conflict.
pub(super) fn intact_paths(live: &Value, api_version: &str, schema: &Schema) -> Option<FieldSet> {
    let applied = json::parse(annotation(live)?.as_bytes()).ok()?;
    if applied.get("apiVersion")?.as_str()? != api_version {
        return None;
    }
    config::check(&applied, schema).ok()?;
    let mut paths = shape::paths(&applied, schema).ok()?;
    paths.subtract(&Diff::between(Some(&applied), Some(live), schema).ok()?.touched());
    Some(paths)
}

/// Keeps an existing annotation current, so that client-side apply still works. One that no longer fits goes.
pub(super) fn refresh(object: &mut Value, config: &Value) {
    if annotation(object).is_none() {
        return;
    }
    let mut config = config.clone();
    if let Some(annotations) = annotations_mut(&mut config) {
        annotations.remove(ANNOTATION);
    } else if let Some(Value::Map(metadata)) = config.ensure_map().get_mut("metadata") {
        metadata.remove("annotations");
    }
    let Some(annotations) = annotations_mut(object) else { return };
    annotations.insert(ANNOTATION, json::to_string(&config) + "\n");
    let bytes: usize =
        annotations.iter().map(|(key, text)| key.len() + text.as_str().map_or(0, str::len)).sum();
    if bytes > MAX_ANNOTATION_BYTES {
        annotations.remove(ANNOTATION);
    }
}
