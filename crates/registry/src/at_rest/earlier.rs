//! The earlier versions in which etcd may hold an object.

use std::sync::Arc;

use keelson_kinds::{Resource, Storage};
use keelson_object::{Value, value};

use crate::Catalog;

/// Versions that no release since 1.28 writes, each with one that is laid out alike. An object that has
/// not changed for years is still in one of them.
const ALIKE: &[(&str, &str)] = &[
    ("admissionregistration.k8s.io/v1beta1", "admissionregistration.k8s.io/v1"),
    ("apiregistration.k8s.io/v1beta1", "apiregistration.k8s.io/v1"),
    ("apps/v1beta2", "apps/v1"),
    ("batch/v1beta1", "batch/v1"),
    ("certificates.k8s.io/v1beta1", "certificates.k8s.io/v1"),
    ("coordination.k8s.io/v1beta1", "coordination.k8s.io/v1"),
    ("flowcontrol.apiserver.k8s.io/v1beta1", "flowcontrol.apiserver.k8s.io/v1beta2"),
    ("networking.k8s.io/v1beta1", "networking.k8s.io/v1"),
    ("node.k8s.io/v1beta1", "node.k8s.io/v1"),
    (BUDGETS_V1BETA1, "policy/v1"),
    ("rbac.authorization.k8s.io/v1beta1", "rbac.authorization.k8s.io/v1"),
    ("scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1"),
    ("storage.k8s.io/v1beta1", "storage.k8s.io/v1"),
];

const BUDGETS_V1BETA1: &str = "policy/v1beta1";

/// Every built-in resource that is converted to be held.
pub(crate) struct Earlier(Vec<Arc<Resource>>);

impl Earlier {
    pub(crate) fn of(catalog: &Catalog) -> Self {
        Self(
            catalog
                .built_in()
                .iter()
                .filter(|it| matches!(it.storage, Storage::Converted(_)))
                .cloned()
                .collect(),
        )
    }

    /// The version of `held`, perhaps itself, that describes an object which says that it is of `api_version`.
    pub(super) fn find<'a>(&'a self, held: &'a Resource, api_version: &str) -> Option<&'a Resource> {
        let versions =
            self.0.iter().map(Arc::as_ref).filter(|it| it.kind == held.kind && it.group == held.group);
        let named = |name: &str| versions.clone().chain([held]).find(|it| it.api_version == name);
        named(api_version).or_else(|| named(ALIKE.iter().find(|(old, _)| *old == api_version)?.1))
    }
}

/// A budget's empty selector used to select no Pod, and now selects all. Stock keeps the meaning in this way.
pub(super) fn keep_meaning(object: &mut Value) {
    const NO_POD_HAS: &str = "pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match";
    let selects = |operator: &str| value!({"matchExpressions": [{"key": NO_POD_HAS, "operator": operator}]});
    if object.get("apiVersion").and_then(Value::as_str) != Some(BUDGETS_V1BETA1) {
        return;
    }
    if let Some(selector) = object.ensure_map().entry("spec").ensure_map().get_mut("selector") {
        if *selector == value!({}) {
            *selector = selects("Exists");
        } else if *selector == selects("DoesNotExist") {
            *selector = value!({});
        }
    }
}
