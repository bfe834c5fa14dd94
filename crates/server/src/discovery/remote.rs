//! Adds the aggregated APIs to discovery, and orders groups and versions as the APIServices ask.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use keelson_object::{Status, Str, Value, value};
use keelson_registry::{Directory, version_rank};
use keelson_types::meta::v1 as meta;

use super::{ByPath, Document, later};

/// By name, each group's versions as in the aggregated form.
type Groups = BTreeMap<Str, Vec<Value>>;

pub(super) fn merge(own: &ByPath, directory: &Arc<Directory>) -> ByPath {
    let (mut all, apis, known) = (own.clone(), own.get("/apis").cloned(), directory.clone());
    let groups = later(move || {
        let apis = apis.as_ref().map(|apis| apis.as_ref().as_ref()).transpose().map_err(Status::clone)?;
        let aggregated = apis.and_then(|apis| apis.aggregated.as_ref());
        Ok::<_, Status>(aggregated.map(|aggregated| combine(&aggregated.value, &known)).unwrap_or_default())
    });
    let own_names =
        own.keys().filter_map(|path| path.strip_prefix("/apis/")).filter(|name| !name.contains('/'));
    for name in own_names.chain(directory.remote().map(|api| api.group.as_str())).map(Str::from) {
        let (path, groups) = (format!("/apis/{name}"), groups.clone());
        all.insert(path, later(move || group(&name, groups.as_ref().as_ref().map_err(Status::clone)?)));
    }
    let directory = directory.clone();
    all.insert(
        "/apis".into(),
        later(move || list(groups.as_ref().as_ref().map_err(Status::clone)?, &directory)),
    );
    all
}

fn group(name: &Str, groups: &Groups) -> Result<Document, Status> {
    let mut document = listed(name, groups.get(name).map_or(&[], Vec::as_slice));
    document.ensure_map().insert("apiVersion", "v1");
    document.ensure_map().insert("kind", "APIGroup");
    Document::new(document, &meta::API_GROUP)
}

/// Between groups of one priority, the two forms decide differently.
fn list(groups: &Groups, directory: &Directory) -> Result<Document, Status> {
    let mut groups: Vec<_> = groups.iter().collect();
    groups.sort_by_cached_key(|(name, versions)| rank(name, versions, directory).0);
    let items = groups
        .iter()
        .map(|(name, versions)| value!({"metadata": {"name": *name}, "versions": versions.to_vec()}));
    let aggregated = value!({"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList", "items": items.collect::<Value>()});

    groups.sort_by_cached_key(|(name, versions)| rank(name, versions, directory));
    let groups: Value = groups.iter().map(|(name, versions)| listed(name, versions)).collect();
    let list = value!({"apiVersion": "v1", "kind": "APIGroupList", "groups": groups});
    Document::new(list, &meta::API_GROUP_LIST)?.with_aggregated(aggregated)
}

/// A remote version takes the place of a local one of the same name.
fn combine(aggregated: &Value, directory: &Directory) -> Groups {
    let mut groups = Groups::new();
    for group in items(aggregated, "items") {
        let name = group.at(["metadata", "name"]).and_then(Value::as_str).unwrap_or_default();
        groups.insert(name.into(), items(group, "versions").to_vec());
    }
    for api in directory.remote() {
        let freshness = if api.resources().is_some() { "Current" } else { "Stale" };
        let versions = groups.entry(api.group.clone()).or_default();
        versions.retain(|version| name_of(version) != &*api.version);
        versions.push(
            value!({"version": &api.version, "resources": api.resources().cloned(), "freshness": freshness}),
        );
    }
    for (group, versions) in &mut groups {
        versions.sort_by_cached_key(|version| {
            let priority = directory.priority(group, name_of(version));
            (Reverse(priority.map(|priority| priority.version)), version_rank(name_of(version)))
        });
    }
    groups
}

/// The priority and the name of a group's foremost APIService.
fn rank(group: &str, versions: &[Value], directory: &Directory) -> (Reverse<i64>, String) {
    let rank = |version| {
        let priority = match group {
            // It has no APIService, and always comes first.
            "apiregistration.k8s.io" => i64::MAX,
            _ => directory.priority(group, version).map_or(0, |priority| priority.group),
        };
        (Reverse(priority), format!("{version}.{group}"))
    };
    versions.iter().map(name_of).map(rank).min().unwrap_or_default()
}

fn listed(group: &Str, versions: &[Value]) -> Value {
    let listed = |version: &Value| value!({"groupVersion": format!("{group}/{}", name_of(version)), "version": name_of(version)});
    value!({
        "name": group,
        "versions": versions.iter().map(listed).collect::<Value>(),
        "preferredVersion": versions.first().map(listed),
    })
}

fn items<'a>(holder: &'a Value, field: &str) -> &'a [Value] {
    holder.get(field).and_then(Value::as_list).unwrap_or_default()
}

fn name_of(version: &Value) -> &str {
    version.get("version").and_then(Value::as_str).unwrap_or_default()
}
