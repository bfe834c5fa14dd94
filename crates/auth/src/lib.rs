//! Who is calling, and whether they may.
//!
//! A request passes [`Authenticator::authenticate`], [`Authorizer::impersonate`] and
//! [`Authorizer::authorize`], in that order. Only webhooks and OIDC issuers make them wait.

mod authentication;
mod authorization;
mod config;
mod expression;
mod identity;
mod jwt;
mod measures;
mod memo;
mod reviews;
mod service_account;
mod webhook;

pub use authentication::{Authenticator, ClientTrust, Peer, requested_user, signing_algorithms};
pub use authorization::{
    Access, AccessWebhookConfig, AuthorizationConfig, Authorizer, Decision, Mode, ResourceAccess, Target,
    bootstrap_policy, uncovered_rules,
};
pub use config::{
    AuthenticationConfig, ConfigError, FrontProxyConfig, OidcConfig, ServiceAccountConfig, TokenWebhookConfig,
};
pub use identity::{account_groups, account_username, is_anonymous, node_name};
pub use reviews::actions;
pub use service_account::{ExternalSigner, INJECTED_TOKEN_LIFETIME, IssuerDocuments};
pub use webhook::ReviewVersion;
