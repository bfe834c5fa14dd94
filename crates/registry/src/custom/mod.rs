//! Custom resources: what a CustomResourceDefinition adds to the catalog, and its own life.
//!
//! The verbs treat them as any other resource, with one difference. Each version is a storage version
//! to them: its own rules apply, and admission sees it. Conversion happens at the store's edge.

mod conditions;
mod conversion;
mod definition;
mod establishment;
pub(crate) mod outline;
mod removal;
mod rendition;

pub use definition::version_rank;
pub(crate) use definition::{Definition, prefix};
use keelson_kinds::Resource;
pub(crate) use removal::mark_for_deletion;

pub(crate) const GROUP: &str = "apiextensions.k8s.io";
pub(crate) const PLURAL: &str = "customresourcedefinitions";

/// Whether the objects of `resource` are CustomResourceDefinitions.
pub(crate) fn defines(resource: &Resource) -> bool {
    resource.plural == PLURAL && resource.group == GROUP
}
