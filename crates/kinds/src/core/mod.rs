//! The core group, served at `/api/v1`.

pub(crate) mod amounts;
pub(crate) mod component_status;
pub(crate) mod config_map;
pub(crate) mod endpoints;
pub(crate) mod event;
pub(crate) mod namespace;
pub(crate) mod node;
pub(crate) mod secret;
pub(crate) mod service;
pub(crate) mod service_account;
