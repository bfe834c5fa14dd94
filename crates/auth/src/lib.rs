//! Who is calling, and whether they may.
//!
//! A request passes [`Authenticator::authenticate`], [`Authorizer::impersonate`] and
//! [`Authorizer::authorize`], in that order. All three answer from memory.

mod authentication;
mod authorization;
mod config;
mod identity;
mod reviews;
mod service_account;

pub use authentication::{Authenticator, Peer, requested_user};
pub use authorization::{Access, Authorizer, Decision, Mode, ResourceAccess, Target, bootstrap_policy};
pub use config::{AuthenticationConfig, ConfigError, FrontProxyConfig, ServiceAccountConfig};
pub use identity::{account_groups, account_username, node_name};
pub use reviews::actions;
pub use service_account::{ExternalSigner, INJECTED_TOKEN_LIFETIME, IssuerDocuments};
