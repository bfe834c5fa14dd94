//! The ConfigMap from which aggregated API servers learn whom to trust.

use std::collections::HashSet;

use keelson_object::{Map, Value, json, value};
use keelson_types::core::v1::{ConfigMap, ConfigMapMut};
use keelson_types::view::{Editor, View};

use super::Wanted;
use crate::certificates::publishable;

/// How this server authenticates client certificates and a front proxy. Authorities are PEM, or empty.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    pub client_ca: String,
    pub front_proxy_ca: String,
    pub allowed_names: Vec<String>,
    pub username_headers: Vec<String>,
    pub uid_headers: Vec<String>,
    pub group_headers: Vec<String>,
    pub extra_header_prefixes: Vec<String>,
}

pub(super) fn config_map(trust: &Trust) -> Wanted {
    let list = |items: &Vec<String>| json::to_string(&items.iter().collect());
    let mut data = vec![("client-ca-file", publishable(&[&trust.client_ca]))];
    if !trust.front_proxy_ca.is_empty() {
        data.extend([
            ("requestheader-client-ca-file", publishable(&[&trust.front_proxy_ca])),
            ("requestheader-allowed-names", list(&trust.allowed_names)),
            ("requestheader-username-headers", list(&trust.username_headers)),
            ("requestheader-group-headers", list(&trust.group_headers)),
            ("requestheader-extra-headers-prefix", list(&trust.extra_header_prefixes)),
        ]);
        if !trust.uid_headers.is_empty() {
            data.push(("requestheader-uid-headers", list(&trust.uid_headers)));
        }
    }
    let object = value!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": "kube-system", "name": "extension-apiserver-authentication"},
        "data": data.into_iter().filter(|(_, text)| !text.is_empty()).collect::<Map>(),
    });
    Wanted::guarded(object).amended_by(add_ours)
}

/// What is there stays: it may be another server's, or an authority that is being rotated out.
fn add_ours(live: &mut Value, wanted: &Value) {
    for (key, ours) in ConfigMap::new(wanted).data().strings() {
        let theirs = ConfigMap::new(live).data().get(key).unwrap_or_default();
        let both =
            if key.ends_with("ca-file") { publishable(&[theirs, ours]) } else { union([theirs, ours]) };
        if !both.is_empty() {
            ConfigMapMut::new(live).data().insert(key, both);
        }
    }
}

/// Joins JSON lists of strings. One that is malformed counts as empty.
fn union(lists: [&str; 2]) -> String {
    let lists = lists.map(|list| json::parse(list.as_bytes()).unwrap_or_default());
    let items = lists.iter().filter_map(Value::as_list).flatten().filter_map(Value::as_str);
    let mut seen = HashSet::new();
    json::to_string(&items.filter(|item| seen.insert(*item)).collect())
}
