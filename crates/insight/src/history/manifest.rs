//! Takes out of an object what the server put in, for a diff or for applying it again.

use keelson_object::{Map, Value};

/// It repeats the rest of the object.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const BOOKKEEPING: [&str; 4] = ["generation", "managedFields", "resourceVersion", "selfLink"];
const LIFE: [&str; 4] = ["creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "uid"];
const JOB_UID_LABELS: [&str; 2] = ["batch.kubernetes.io/controller-uid", "controller-uid"];

pub(super) fn without_bookkeeping(mut object: Value) -> Value {
    remove(&mut object, &["metadata"], &BOOKKEEPING);
    remove(&mut object, &["metadata", "annotations"], &[LAST_APPLIED]);
    object
}

/// It can replace the live object, or create the object anew. `owns_status` is for a custom resource whose
/// status is written with the rest.
pub(super) fn of(object: Value, owns_status: bool) -> Value {
    let mut object = without_bookkeeping(object);
    remove(&mut object, &["metadata"], &LIFE);
    if !owns_status {
        remove(&mut object, &[], &["status"]);
    }
    // A new Job would be refused with the selector that was made for the old one.
    let text = |field| object.get(field).and_then(Value::as_str);
    let is_job = (text("apiVersion"), text("kind")) == (Some("batch/v1"), Some("Job"));
    if is_job && object.at(["spec", "manualSelector"]).and_then(Value::as_bool) != Some(true) {
        remove(&mut object, &["spec"], &["selector"]);
        remove(&mut object, &["metadata", "labels"], &JOB_UID_LABELS);
        remove(&mut object, &["spec", "template", "metadata", "labels"], &JOB_UID_LABELS);
    }
    object
}

/// A map that is left empty goes too.
fn remove(value: &mut Value, path: &[&str], keys: &[&str]) {
    let Some(map) = value.as_map_mut() else { return };
    let Some((next, rest)) = path.split_first() else {
        return map.retain(|key, _| !keys.contains(&key.as_str()));
    };
    let Some(inner) = map.get_mut(next) else { return };
    remove(inner, rest, keys);
    if rest.is_empty() && inner.as_map().is_some_and(Map::is_empty) {
        map.remove(next);
    }
}
