//! The built-in API types: their schemas, and typed views of their values.
//!
//! A module per group and version, such as `apps::v1`, has two types for each struct of the API:
//! `Deployment<'a>` reads one and knows its path, and `DeploymentMut` edits one.

pub mod view;

mod generated {
    pub(crate) static FIELD_NAMES: &[&str] = &[];
}
