//! The admission chain and its plugins.
//!
//! A plugin is one file in `plugins/` and one row of the table there.

mod chain;
mod plugin;
mod plugins;

pub use chain::{AdmissionConfig, Chain};
