//! Custom resources: the rules of a definition, its schemas, and the rules that it gives its objects.

mod definition;
mod location;
mod resource;
mod schema;
#[cfg(test)]
mod tests;

pub(crate) use definition::Definitions;
pub use definition::{Approval, api_approval, is_protected_group, structural_errors};
pub use resource::{CustomVersion, custom_version};
