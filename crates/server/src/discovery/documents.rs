//! The discovery documents, as functions of what is served.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use keelson_kinds::{Resource, Storage, Subresource, Verb};
use keelson_object::{Value, value};

use super::groups::{Group, Version, split_api_version};

/// `/api`.
pub(super) fn core_versions(core: &[&Group], server_address: &str) -> Value {
    let versions: Value =
        core.iter().flat_map(|group| &group.versions).map(|version| &version.name).collect();
    value!({
        "kind": "APIVersions",
        "versions": versions,
        "serverAddressByClientCIDRs": [{"clientCIDR": "0.0.0.0/0", "serverAddress": server_address}],
    })
}

/// `/apis`.
pub(super) fn group_list(groups: &[&Group]) -> Value {
    // Here, unlike in the aggregated form, stock orders custom groups by the names of their APIServices.
    let mut groups = groups.to_vec();
    groups.sort_by_cached_key(|group| {
        let names =
            group.versions.iter().map(|it| it.is_custom().then(|| format!("{}.{}", it.name, group.name)));
        names.min().flatten()
    });
    value!({"apiVersion": "v1", "kind": "APIGroupList", "groups": groups.iter().copied().map(listed_group).collect::<Value>()})
}

/// `/apis/GROUP`.
pub(super) fn group(group: &Group) -> Value {
    let mut document = listed_group(group);
    document.ensure_map().insert("apiVersion", "v1");
    document.ensure_map().insert("kind", "APIGroup");
    document
}

fn listed_group(group: &Group) -> Value {
    let listed = |version: &Version| value!({"groupVersion": &version.api_version, "version": &version.name});
    value!({
        "name": &group.name,
        "versions": group.versions.iter().map(listed).collect::<Value>(),
        "preferredVersion": group.versions.first().map(listed),
    })
}

/// `/api/v1` and `/apis/GROUP/VERSION`.
pub(super) fn resource_list(group: &Group, version: &Version, with_hashes: bool) -> Value {
    let mut listed = Vec::new();
    for resource in &version.resources {
        listed.push(value!({
            "name": &resource.plural,
            "singularName": &resource.singular,
            "namespaced": resource.namespaced,
            "kind": &resource.kind,
            "verbs": verbs(offered_verbs(resource)),
            "shortNames": resource.short_names.clone(),
            "categories": resource.categories.clone(),
            "storageVersionHash": storage_version_hash(resource).filter(|_| with_hashes),
        }));
        listed.extend(resource.subresources.iter().map(|subresource| {
            let (group, version) = foreign_group_version(resource, subresource);
            value!({
                "name": format!("{}/{}", resource.plural, subresource.name),
                "namespaced": resource.namespaced,
                "group": group,
                "version": version,
                "kind": &subresource.kind,
                "verbs": verbs(subresource.verbs),
            })
        }));
    }
    value!({
        // The core group's list is older than this field, and goes without it.
        "apiVersion": (!group.name.is_empty()).then_some("v1"),
        "kind": "APIResourceList",
        "groupVersion": &version.api_version,
        "resources": listed,
    })
}

/// Every group, version and resource in one answer.
pub(super) fn aggregated(groups: &[&Group]) -> Value {
    let version = |version: &Version| {
        let resources: Value =
            version.resources.iter().map(|resource| aggregated_resource(resource)).collect();
        value!({"version": &version.name, "resources": resources, "freshness": "Current"})
    };
    let group = |group: &Group| value!({"metadata": {"name": &group.name}, "versions": group.versions.iter().map(version).collect::<Value>()});
    value!({
        "apiVersion": "apidiscovery.k8s.io/v2",
        "kind": "APIGroupDiscoveryList",
        "items": groups.iter().copied().map(group).collect::<Value>(),
    })
}

fn aggregated_resource(resource: &Resource) -> Value {
    let subresource = |subresource: &Subresource| {
        let (group, version) = match resource.custom() {
            Some(_) => split_api_version(&subresource.api_version),
            None => foreign_group_version(resource, subresource),
        };
        value!({
            "subresource": subresource.name,
            "responseKind": {"group": group, "version": version, "kind": &subresource.kind},
            "verbs": verbs(subresource.verbs),
        })
    };
    let (group, version) = resource.custom().map_or(("", ""), |_| split_api_version(&resource.api_version));
    value!({
        "resource": &resource.plural,
        "singularResource": &resource.singular,
        "responseKind": {"group": group, "version": version, "kind": &resource.kind},
        "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
        "verbs": verbs(offered_verbs(resource)),
        "shortNames": resource.short_names.clone(),
        "categories": resource.categories.clone(),
        "subresources": resource.subresources.iter().map(subresource).collect::<Value>(),
    })
}

/// The group and version of a subresource's kind. Both are empty if they are its resource's.
fn foreign_group_version<'a>(resource: &Resource, subresource: &'a Subresource) -> (&'a str, &'a str) {
    if subresource.api_version == resource.api_version {
        ("", "")
    } else {
        split_api_version(&subresource.api_version)
    }
}

/// A definition that is being deleted no longer invites writes.
fn offered_verbs(resource: &Resource) -> &[Verb] {
    match resource.custom() {
        Some(custom) if custom.is_terminating => {
            &[Verb::Delete, Verb::DeleteCollection, Verb::Get, Verb::List, Verb::Watch]
        }
        _ => resource.verbs,
    }
}

fn verbs(verbs: &[Verb]) -> Value {
    verbs.iter().map(|verb| verb.as_str()).collect()
}

/// Storage migrators compare this across servers, so it is computed as stock computes it.
fn storage_version_hash(resource: &Arc<Resource>) -> Option<String> {
    let stored = resource.stored();
    let version = match &stored.storage {
        Storage::Custom(custom) => &custom.storage_version,
        // Definitions are stored in a version that is no longer served.
        _ if stored.group == "apiextensions.k8s.io" => "v1beta1",
        Storage::Collection { at_rest, .. } => split_api_version(at_rest).1,
        Storage::None | Storage::Converted(_) => return None,
    };
    let hash = digest(&SHA256, format!("{}/{version}/{}", stored.group, stored.kind).as_bytes());
    Some(BASE64_STANDARD.encode(hash.as_ref().get(..8)?))
}
