//! The built-in API types: their schemas, and typed views of their values.
//!
//! A module per group and version, such as `apps::v1`, has three things for each struct of the API:
//! `Deployment<'a>` reads one and knows its path, `DeploymentMut` edits one, and `DEPLOYMENT` is its
//! schema. An enumeration, such as `core::v1::PullPolicy`, lists its `VALUES`. The build script makes
//! them all from the files in `table/`.

mod excerpt;
mod history;
pub mod openapi;
mod reshape;
#[cfg(test)]
mod tests;
pub mod view;
mod vocabulary;

use std::collections::HashSet;

pub use excerpt::excerpt;
pub use history::in_release;
use keelson_object::Schema;
use keelson_object::schema::{Releases, StructSchema};

include!(concat!(env!("OUT_DIR"), "/types.rs"));

/// A type that names itself with `apiVersion` and `kind`.
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub schema: &'static Schema,
    pub releases: Releases,
}

/// Every built-in kind, lists included, sorted by `apiVersion` and name.
pub fn kinds() -> &'static [Kind] {
    KINDS
}

/// Every group and version that stock knows, served or not.
pub fn api_versions() -> impl Iterator<Item = &'static str> {
    include_str!("../table/api-versions").lines()
}

/// Every struct that these schemas are, or hold at any depth.
pub fn structs_within(roots: impl IntoIterator<Item = &'static Schema>) -> Vec<&'static StructSchema> {
    let (mut found, mut names) = (Vec::new(), HashSet::new());
    let mut pending: Vec<_> = roots.into_iter().collect();
    while let Some(schema) = pending.pop() {
        match schema {
            Schema::List(list) => pending.push(&list.items),
            Schema::Map(map) => pending.push(&map.values),
            Schema::Struct(whole) if names.insert(whole.name) => {
                pending.extend(whole.fields.iter().map(|field| &*field.schema));
                found.push(whole);
            }
            _ => {}
        }
    }
    found
}

/// A built-in kind, under its own `apiVersion`.
pub fn kind_of(api_version: &str, kind: &str) -> Option<&'static Kind> {
    KINDS.get(KINDS.binary_search_by_key(&(api_version, kind), |kind| (kind.api_version, kind.name)).ok()?)
}

/// The schema of a built-in kind. Options and watch events belong to every group and version.
pub fn schema_of(api_version: &str, kind: &str) -> Option<&'static Schema> {
    let find = |api_version| Some(kind_of(api_version, kind)?.schema);
    find(api_version).or_else(|| match (api_version, kind) {
        (_, "WatchEvent") => Some(&meta::v1::WATCH_EVENT),
        (
            _,
            "CreateOptions" | "DeleteOptions" | "GetOptions" | "ListOptions" | "PatchOptions"
            | "UpdateOptions",
        )
        | ("v1", "APIGroup" | "APIGroupList" | "APIResourceList" | "APIVersions" | "List" | "Status") => {
            find("meta.k8s.io/v1")
        }
        _ => None,
    })
}
