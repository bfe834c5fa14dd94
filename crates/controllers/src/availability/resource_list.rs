//! Reads a remote server's discovery, in either form, as a normalized list of `APIResourceDiscovery`.

use std::collections::HashMap;

use keelson_object::{Schema, Value, json, normalize, value};
use keelson_types::apidiscovery::v2::{API_GROUP_DISCOVERY_LIST, API_VERSION_DISCOVERY};
use keelson_types::meta::v1::{API_RESOURCE_LIST, APIResourceList};
use keelson_types::view::View;

/// `None` if the document does not have that API.
pub(super) fn from_aggregated(body: &[u8], group: &str, version: &str) -> Result<Option<Value>, String> {
    pick(&decode(body, &API_GROUP_DISCOVERY_LIST)?, group, version).cloned().map(complete).transpose()
}

pub(super) fn from_legacy(body: &[u8]) -> Result<Value, String> {
    complete(regroup(&decode(body, &API_RESOURCE_LIST)?)?)
}

fn decode(body: &[u8], schema: &Schema) -> Result<Value, String> {
    Ok(json::decode(body, schema).map_err(|error| error.to_string())?.value)
}

fn pick<'a>(all: &'a Value, group: &str, version: &str) -> Option<&'a Value> {
    let is = |name: Option<&Value>, wanted: &str| name.and_then(Value::as_str) == Some(wanted);
    let group = all.get("items")?.as_list()?.iter().find(|it| is(it.at(["metadata", "name"]), group))?;
    group.get("versions")?.as_list()?.iter().find(|it| is(it.get("version"), version))
}

/// Puts each subresource of an `APIResourceList` under its resource.
fn regroup(list: &Value) -> Result<Value, String> {
    let (mut resources, mut places) = (Vec::new(), HashMap::new());
    for listed in APIResourceList::new(list).resources().iter() {
        let name = listed.name().get();
        let (plural, part) = name.split_once('/').map_or((name, None), |(plural, part)| (plural, Some(part)));
        let scope = if listed.namespaced().get() { "Namespaced" } else { "Cluster" };
        let place = *places.entry(plural).or_insert_with(|| {
            resources.push(value!({"resource": plural, "scope": scope}));
            resources.len() - 1
        });
        let Some(resource) = resources.get_mut(place).map(Value::ensure_map) else { continue };
        if resource.get("scope").and_then(Value::as_str) != Some(scope) {
            return Err(format!("{plural:?} and its subresources differ in scope"));
        }
        let kind = value!({"group": listed.group().get(), "version": listed.version().get(), "kind": listed.kind().get()});
        let verbs = listed.verbs().items().to_vec();
        if let Some(part) = part {
            let part = value!({"subresource": part, "responseKind": kind, "verbs": verbs});
            resource.entry("subresources").ensure_list().push(part);
            continue;
        }
        resource.insert("singularResource", listed.singular_name().get());
        resource.insert("responseKind", kind);
        resource.insert("verbs", verbs);
        resource.insert("shortNames", listed.short_names().items().to_vec());
        resource.insert("categories", listed.categories().items().to_vec());
    }
    Ok(value!({"resources": resources}))
}

/// Some clients crash on an entry without a `responseKind`, even if it has no kind to name.
fn complete(mut version: Value) -> Result<Value, String> {
    let name_a_kind = |entry: &mut Value| _ = entry.ensure_map().entry("responseKind").ensure_map();
    for resource in version.ensure_map().entry("resources").ensure_list().make_mut() {
        name_a_kind(resource);
        resource.ensure_map().entry("subresources").ensure_list().make_mut().iter_mut().for_each(name_a_kind);
    }
    normalize(&mut version, &API_VERSION_DISCOVERY).map_err(|error| error.to_string())?;
    Ok(version.get("resources").cloned().unwrap_or_else(|| Vec::<Value>::new().into()))
}
