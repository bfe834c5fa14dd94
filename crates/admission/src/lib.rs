//! The admission chain and its plugins.
//!
//! A plugin is one module in `plugins/` and one row of the table there.

mod chain;
mod dynamic;
mod meters;
mod plugin;
mod plugins;
mod recent;
mod settings;
mod tolerations;

pub use chain::{AdmissionConfig, Chain};
pub use plugins::quota_usage;
