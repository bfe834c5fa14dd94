//! The built-in API types: their schemas, and typed views of their values.
//!
//! A module per group and version, such as `apps::v1`, has three things for each struct of the API:
//! `Deployment<'a>` reads one and knows its path, `DeploymentMut` edits one, and `DEPLOYMENT` is its
//! schema. An enumeration, such as `core::v1::PullPolicy`, lists its `VALUES`. The build script makes
//! them all from the files in `table/`.

pub mod openapi;
#[cfg(test)]
mod tests;
pub mod view;
mod vocabulary;

use keelson_object::Schema;
use keelson_object::schema::Releases;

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

/// The schema of a built-in kind. Options and watch events belong to every group and version.
pub fn schema_of(api_version: &str, kind: &str) -> Option<&'static Schema> {
    let find = |api_version| {
        let index = KINDS.binary_search_by_key(&(api_version, kind), |kind| (kind.api_version, kind.name));
        Some(KINDS.get(index.ok()?)?.schema)
    };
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
