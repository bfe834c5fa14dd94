//! The settings of authentication. Each field is one of stock's flags, and has that flag's default.

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use keelson_config::ConfigError;
use keelson_config::Files;
use x509_parser::pem::Pem;

#[derive(Clone, Debug)]
pub struct AuthenticationConfig {
    /// `--anonymous-auth`
    pub anonymous: bool,
    /// `--client-ca-file`
    pub client_ca_file: Option<PathBuf>,
    /// `--token-auth-file`
    pub token_file: Option<PathBuf>,
    /// `--enable-bootstrap-token-auth`
    pub bootstrap_tokens: bool,
    /// `--api-audiences`. If empty, the service account issuers.
    pub audiences: Vec<String>,
    pub front_proxy: FrontProxyConfig,
    pub service_accounts: ServiceAccountConfig,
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
            anonymous: true,
            client_ca_file: None,
            token_file: None,
            bootstrap_tokens: false,
            audiences: Vec::new(),
            front_proxy: FrontProxyConfig::default(),
            service_accounts: ServiceAccountConfig::default(),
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

/// Reads and parses the file that a flag names. `expected` says what the file should hold.
pub(crate) fn load<T>(
    flag: &str,
    path: &Path,
    expected: &str,
    parse: impl FnOnce(&[u8]) -> Result<T, String>,
) -> Result<T, ConfigError> {
    Files::default().parse(flag, path, expected, parse)
}

pub(crate) fn pem_blocks(file: &[u8]) -> Result<Vec<Pem>, String> {
    Pem::iter_from_buffer(file)
        .collect::<Result<_, _>>()
        .map_err(|_| "a PEM block is damaged or encrypted".into())
}
