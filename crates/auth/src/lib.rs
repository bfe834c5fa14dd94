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
    Access, AccessWebhookConfig, AuthorizationConfig, Authorizer, Decision, Grant, Judge, Miss, Mode,
    RbacObject, ResourceAccess, Target, bootstrap_policy, role_allows, smallest_rule, uncovered_rules,
    with_implied_groups,
};
pub use config::{
    AuthenticationConfig, ConfigError, FrontProxyConfig, OidcConfig, ServiceAccountConfig, TokenWebhookConfig,
};
pub use identity::{
    MASTERS, account_groups, account_username, is_anonymous, node_name, split_account_username,
};
pub use reviews::actions;
pub use service_account::{ExternalSigner, INJECTED_TOKEN_LIFETIME, IssuerDocuments};
pub use webhook::ReviewVersion;
