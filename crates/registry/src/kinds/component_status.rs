//! ComponentStatus, the deprecated report on the control plane's health.

use keelson_object::{Value, value};

use crate::Registry;

/// The store goes by the name that tools look for.
const STORE: &str = "etcd-0";

pub(super) fn all(registry: &Registry) -> Vec<(&'static str, Value)> {
    let (status, message) = match registry.objects().store().health() {
        Ok(()) => ("True", "ok".to_owned()),
        Err(error) => ("False", error.to_string()),
    };
    let store = value!({
        "apiVersion": "v1", "kind": "ComponentStatus", "metadata": {"name": STORE},
        "conditions": [{"type": "Healthy", "status": status, "message": message}],
    });
    vec![(STORE, store)]
}
