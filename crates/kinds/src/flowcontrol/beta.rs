//! `v1beta2` and `v1beta3`, which differ from `v1` in how a limited level states its shares.

use keelson_object::{Map, Value};

/// In `v1beta3` it tells a zero from an unset number of shares.
pub(super) const ZERO_SHARES: &str = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares";

const NOMINAL: &str = "nominalConcurrencyShares";
const ASSURED: &str = "assuredConcurrencyShares";

pub(crate) fn from_v1beta3(mut object: Value) -> Value {
    let Some(limits) = limits(&mut object) else { return object };
    let shares = limits.get(NOMINAL).cloned();
    let annotations = object.ensure_map().entry("metadata").ensure_map().get_mut("annotations");
    let means_zero =
        annotations.and_then(|annotations| annotations.ensure_map().remove(ZERO_SHARES)).is_some();
    with_shares(object, NOMINAL, NOMINAL, shares.filter(|shares| means_zero || shares.as_int() != Some(0)))
}

pub(crate) fn to_v1beta3(mut object: Value) -> Value {
    if object.at(["spec", "limited", NOMINAL]).and_then(Value::as_int) == Some(0) {
        let metadata = object.ensure_map().entry("metadata").ensure_map();
        metadata.entry("annotations").ensure_map().insert(ZERO_SHARES, "");
    }
    object
}

pub(crate) fn from_v1beta2(object: Value) -> Value {
    let shares = object.at(["spec", "limited", ASSURED]).filter(|shares| shares.as_int() != Some(0)).cloned();
    with_shares(object, ASSURED, NOMINAL, shares)
}

pub(crate) fn to_v1beta2(object: Value) -> Value {
    let shares = object.at(["spec", "limited", NOMINAL]).cloned();
    with_shares(object, NOMINAL, ASSURED, shares)
}

fn with_shares(mut object: Value, old_name: &str, name: &'static str, shares: Option<Value>) -> Value {
    if let Some(limits) = limits(&mut object) {
        limits.remove(old_name);
        limits.assign(name, shares);
    }
    object
}

fn limits(object: &mut Value) -> Option<&mut Map> {
    object.as_map_mut()?.get_mut("spec")?.as_map_mut()?.get_mut("limited")?.as_map_mut()
}
