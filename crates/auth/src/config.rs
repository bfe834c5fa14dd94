//! The settings of authentication. Each field is one of stock's flags, and has that flag's default.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

pub use keelson_config::ConfigError;
use keelson_config::Setting;
use keelson_kinds::{Gate, Gates};
use x509_parser::pem::Pem;

use crate::ReviewVersion;

#[derive(Clone, Debug)]
pub struct AuthenticationConfig {
    /// `--anonymous-auth`
    pub anonymous: Option<bool>,
    /// What holds if neither that flag nor the file says anything of anonymous requests.
    pub anonymous_by_default: bool,
    /// `--authentication-config`
    pub config_file: Option<PathBuf>,
    /// `--client-crl-file`
    pub client_crl_file: Option<PathBuf>,
    /// `--client-ca-file`, and a local cluster's own CA.
    pub client_ca_files: Vec<PathBuf>,
    /// `--token-auth-file`
    pub token_file: Option<PathBuf>,
    /// `--enable-bootstrap-token-auth`
    pub bootstrap_tokens: bool,
    /// `--api-audiences`. If empty, the service account issuers.
    pub audiences: Vec<String>,
    pub front_proxy: FrontProxyConfig,
    pub service_accounts: ServiceAccountConfig,
    pub oidc: OidcConfig,
    pub webhook: TokenWebhookConfig,
    /// The way to the token webhook.
    pub egress: keelson_client::Egress,
    /// The way to an issuer that has no `egressSelectorType`.
    pub issuer_egress: keelson_client::Egress,
    /// What an issuer's `egressSelectorType` chooses from. Without it, that field is refused.
    pub issuer_networks: Option<keelson_client::Networks>,
}

/// The `--oidc-*` flags.
#[derive(Clone, Debug, PartialEq)]
pub struct OidcConfig {
    pub issuer_url: String,
    pub client_id: String,
    pub ca_file: Option<PathBuf>,
    pub username_claim: String,
    pub username_prefix: String,
    pub groups_claim: String,
    pub groups_prefix: String,
    /// If empty, RS256.
    pub signing_algorithms: Vec<String>,
    pub required_claims: BTreeMap<String, String>,
}

/// The `--authentication-token-webhook-*` flags.
#[derive(Clone, Debug)]
pub struct TokenWebhookConfig {
    pub config_file: Option<PathBuf>,
    pub version: ReviewVersion,
    pub cache_ttl: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct FrontProxyConfig {
    /// `--requestheader-client-ca-file`. Without it no proxy is trusted.
    pub client_ca_file: Option<PathBuf>,
    /// `--requestheader-allowed-names`. If empty, any name is allowed.
    pub allowed_names: Vec<String>,
    /// `--requestheader-username-headers`
    pub username_headers: Vec<String>,
    /// `--requestheader-uid-headers`
    pub uid_headers: Vec<String>,
    /// `--requestheader-group-headers`
    pub group_headers: Vec<String>,
    /// `--requestheader-extra-headers-prefix`
    pub extra_header_prefixes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct ServiceAccountConfig {
    /// `--service-account-issuer`. New tokens name the first.
    pub issuers: Vec<String>,
    /// `--service-account-key-file`
    pub key_files: Vec<PathBuf>,
    /// `--service-account-signing-key-file`. Without it no token is issued.
    pub signing_key_file: Option<PathBuf>,
    /// `--service-account-signing-endpoint`
    pub signing_endpoint: Option<String>,
    /// What [`Self::connect`] found there.
    pub signer: Option<std::sync::Arc<crate::ExternalSigner>>,
    /// `--service-account-jwks-uri`
    pub jwks_uri: Option<String>,
    /// `--service-account-lookup`
    pub lookup: bool,
    /// `--service-account-max-token-expiration`
    pub max_expiration: Option<Duration>,
    /// `--service-account-extend-token-expiration`
    pub extend_expiration: bool,
}

impl Default for AuthenticationConfig {
    fn default() -> Self {
        Self {
            anonymous: None,
            anonymous_by_default: true,
            config_file: None,
            client_crl_file: None,
            egress: Default::default(),
            issuer_egress: Default::default(),
            issuer_networks: None,
            client_ca_files: Vec::new(),
            token_file: None,
            bootstrap_tokens: false,
            audiences: Vec::new(),
            front_proxy: FrontProxyConfig::default(),
            service_accounts: ServiceAccountConfig::default(),
            oidc: OidcConfig::default(),
            webhook: TokenWebhookConfig {
                config_file: None,
                version: ReviewVersion::default(),
                cache_ttl: Duration::from_secs(120),
            },
        }
    }
}

impl Default for OidcConfig {
    fn default() -> Self {
        Self {
            issuer_url: String::new(),
            client_id: String::new(),
            ca_file: None,
            username_claim: "sub".into(),
            username_prefix: String::new(),
            groups_claim: String::new(),
            groups_prefix: String::new(),
            signing_algorithms: Vec::new(),
            required_claims: BTreeMap::new(),
        }
    }
}

impl Default for ServiceAccountConfig {
    fn default() -> Self {
        Self {
            issuers: Vec::new(),
            key_files: Vec::new(),
            signing_key_file: None,
            signing_endpoint: None,
            signer: None,
            jwks_uri: None,
            lookup: true,
            max_expiration: None,
            extend_expiration: true,
        }
    }
}

pub(crate) fn pem_blocks(file: &[u8]) -> Result<Vec<Pem>, String> {
    Pem::iter_from_buffer(file)
        .collect::<Result<_, _>>()
        .map_err(|_| "a PEM block is damaged or encrypted".into())
}

/// The versions of the authentication and authorization files, the newest first. All have the same fields.
pub(crate) fn file_types(kind: &str) -> [(&str, &str); 3] {
    ["apiserver.config.k8s.io/v1", "apiserver.config.k8s.io/v1beta1", "apiserver.config.k8s.io/v1alpha1"]
        .map(|version| (version, kind))
}

/// Fails if two of these fields have the same text, unless that is empty.
pub(crate) fn check_distinct<'a>(fields: impl IntoIterator<Item = Setting<'a>>) -> Result<(), String> {
    let mut seen = std::collections::HashSet::new();
    for field in fields {
        if !field.text()?.is_empty() && !seen.insert(field.text()?) {
            return Err(field.error("repeats an earlier one"));
        }
    }
    Ok(())
}

pub(crate) fn require_gate(gates: Gates, gate: Gate, flag: &str) -> Result<(), ConfigError> {
    let is_off =
        || ConfigError::new(flag, format_args!("it needs the feature gate {gate:?}"), "turn that on");
    gates.is_on(gate).then_some(()).ok_or_else(is_off)
}
