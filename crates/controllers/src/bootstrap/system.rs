//! The system namespaces and PriorityClasses, the APIService of each built-in API, and the date from
//! which tokens are tracked.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::civil::Date;
use keelson_object::{Value, value};
use keelson_registry::{AUTOMANAGED, Catalog, Condition};

use super::{Wanted, copy_fields};

const NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];

const PRIORITY_CLASSES: [(&str, i32, &str); 2] = [
    ("system-node-critical", 2_000_001_000, "For Pods that their node cannot do without."),
    (
        "system-cluster-critical",
        2_000_000_000,
        "For Pods that the cluster cannot do without, on whichever node.",
    ),
];

/// Each API's group, version, and their priorities. Aggregated APIs rank themselves against these.
const APIS: &[(&str, &str, i32, i32)] = &[
    ("", "v1", 18000, 1),
    ("apps", "v1", 17800, 15),
    ("events.k8s.io", "v1", 17750, 15),
    ("authentication.k8s.io", "v1", 17700, 15),
    ("authentication.k8s.io", "v1beta1", 17700, 9),
    ("authorization.k8s.io", "v1", 17600, 15),
    ("autoscaling", "v2", 17500, 30),
    ("autoscaling", "v1", 17500, 15),
    ("batch", "v1", 17400, 15),
    ("certificates.k8s.io", "v1", 17300, 15),
    ("networking.k8s.io", "v1", 17200, 15),
    ("networking.k8s.io", "v1beta1", 17200, 9),
    ("policy", "v1", 17100, 15),
    ("rbac.authorization.k8s.io", "v1", 17000, 15),
    ("storage.k8s.io", "v1", 16800, 15),
    ("storage.k8s.io", "v1beta1", 16800, 9),
    ("admissionregistration.k8s.io", "v1", 16700, 15),
    ("admissionregistration.k8s.io", "v1beta1", 16700, 12),
    ("apiextensions.k8s.io", "v1", 16700, 15),
    ("scheduling.k8s.io", "v1", 16600, 15),
    ("coordination.k8s.io", "v1", 16500, 15),
    ("coordination.k8s.io", "v1beta1", 16500, 13),
    ("node.k8s.io", "v1", 16300, 15),
    ("resource.k8s.io", "v1", 16200, 21),
    ("resource.k8s.io", "v1beta2", 16200, 15),
    ("resource.k8s.io", "v1beta1", 16200, 9),
    ("discovery.k8s.io", "v1", 16200, 15),
    ("flowcontrol.apiserver.k8s.io", "v1", 16100, 21),
    ("flowcontrol.apiserver.k8s.io", "v1beta3", 16100, 18),
    ("flowcontrol.apiserver.k8s.io", "v1beta2", 16100, 15),
];

pub(super) fn objects(catalog: &Catalog) -> impl Iterator<Item = Wanted> {
    let namespaces =
        NAMESPACES.map(|name| value!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    let served: BTreeSet<_> = catalog
        .built_in()
        .iter()
        .filter(|it| it.is_served)
        .map(|resource| (&*resource.group, &*resource.version))
        .collect();
    let apis = APIS.iter().copied().filter(move |(group, version, ..)| served.contains(&(group, version)));
    let once = PRIORITY_CLASSES
        .map(priority_class)
        .into_iter()
        .chain(apis.map(|api| local_api_service(api, "onstart")));
    namespaces.map(Wanted::guarded).into_iter().chain(once.map(Wanted::at_start))
}

/// Tells the controller manager since when a token without a last-used label has gone unused.
pub(super) fn legacy_token_tracking() -> Wanted {
    let object = value!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": "kube-system", "name": "kube-apiserver-legacy-service-account-token-tracking"},
        "data": {"since": Timestamp::now().strftime("%F").to_string()},
    });
    Wanted::guarded(object).amended_by(|live, wanted| {
        let since = live.at(["data", "since"]).and_then(Value::as_str).unwrap_or_default();
        if Date::strptime("%F", since).is_err() {
            copy_fields(live, wanted, &["data"]);
        }
    })
}

fn priority_class((name, priority, description): (&str, i32, &str)) -> Value {
    value!({
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": priority,
        "description": description,
    })
}

pub(crate) fn local_api_service(
    (group, version, group_priority, version_priority): (&str, &str, i32, i32),
    managed: &str,
) -> Value {
    let available = Condition::new("Available", true, "Local", "This server serves the API itself");
    value!({
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {
            "name": format!("{version}.{group}"),
            "labels": Value::Map([(AUTOMANAGED, managed)].into_iter().collect()),
        },
        "spec": {
            "group": group,
            "version": version,
            "groupPriorityMinimum": group_priority,
            "versionPriority": version_priority,
        },
        "status": {"conditions": [available.to_value()]},
    })
}
