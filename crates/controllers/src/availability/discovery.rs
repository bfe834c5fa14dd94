//! Asks a remote server for an API's resources, in the aggregated form or else the older one.

use std::collections::HashMap;

use http::StatusCode;
use http::header::CONTENT_TYPE;
use keelson_object::{Schema, Value, json, normalize, value};
use keelson_registry::{Registry, RemoteApi};
use keelson_types::apidiscovery::v2::{API_GROUP_DISCOVERY_LIST, API_VERSION_DISCOVERY};
use keelson_types::meta::v1::{API_RESOURCE_LIST, APIResourceList};
use keelson_types::view::View;

use super::{TIMEOUT, get};

/// The two have the same fields.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

/// A normalized list of `APIResourceDiscovery`.
pub(super) async fn resources(registry: &Registry, api: &RemoteApi) -> Result<Value, String> {
    let all = api.server.fetch(registry, get("/apis", AGGREGATED)?, TIMEOUT).await?;
    let content_type = all.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    if all.status() == StatusCode::OK
        && content_type.is_some_and(|text| text.contains("as=APIGroupDiscoveryList"))
        && let Some(version) = pick(&decode(all.body(), &API_GROUP_DISCOVERY_LIST)?, api)
    {
        return complete(version.clone());
    }
    let own = api.server.fetch(registry, get(&api.path(), "application/json")?, TIMEOUT).await?;
    if own.status() != StatusCode::OK {
        return Err(format!("it answered {}", own.status()));
    }
    complete(regroup(&decode(own.body(), &API_RESOURCE_LIST)?)?)
}

fn decode(body: &[u8], schema: &Schema) -> Result<Value, String> {
    Ok(json::decode(body, schema).map_err(|error| error.to_string())?.value)
}

fn pick<'a>(all: &'a Value, api: &RemoteApi) -> Option<&'a Value> {
    let is = |name: Option<&Value>, wanted: &str| name.and_then(Value::as_str) == Some(wanted);
    let group = all.get("items")?.as_list()?.iter().find(|it| is(it.at(["metadata", "name"]), &api.group))?;
    group.get("versions")?.as_list()?.iter().find(|it| is(it.get("version"), &api.version))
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
