//! The two documents with which other services verify this server's tokens, as OpenID Connect defines them.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::keys::PublicKey;
use crate::{ConfigError, ServiceAccountConfig};

/// Both are JSON.
pub struct IssuerDocuments {
    pub configuration: String,
    pub key_set: String,
}

pub(crate) struct Discovery {
    issuer: String,
    key_set_url: Option<String>,
    algorithms: BTreeSet<&'static str>,
    keys: Vec<Json>,
}

impl Discovery {
    /// `None` unless the first issuer is an HTTPS URL without a query or a fragment.
    pub(super) fn new(
        config: &ServiceAccountConfig,
        keys: &[PublicKey],
    ) -> Result<Option<Self>, ConfigError> {
        if config.jwks_uri.as_deref().is_some_and(|url| !is_https(url)) {
            let remedy = "give one such as https://example.com/openid/v1/jwks";
            return Err(ConfigError::new("service-account-jwks-uri", "it is not an HTTPS URL", remedy));
        }
        let Some(issuer) = config.issuers.first().filter(|_| !keys.is_empty()) else { return Ok(None) };
        if !is_https(issuer) || issuer.contains(['?', '#']) {
            tracing::warn!(
                "issuer discovery is off, because --service-account-issuer is not a plain HTTPS URL"
            );
            return Ok(None);
        }
        let (issuer, key_set_url) = (issuer.clone(), config.jwks_uri.clone());
        let empty = Self { issuer, key_set_url, algorithms: BTreeSet::new(), keys: Vec::new() };
        Ok(Some(empty.with_keys(keys.iter())))
    }

    pub(super) fn with_keys<'a>(&self, keys: impl Iterator<Item = &'a PublicKey>) -> Self {
        let (algorithms, keys) = keys.filter_map(|key| Some((key.algorithm, key.to_jwk()?))).unzip();
        Self { issuer: self.issuer.clone(), key_set_url: self.key_set_url.clone(), algorithms, keys }
    }

    pub(crate) fn documents(&self, own_key_set_url: &str) -> IssuerDocuments {
        let configuration = json!({
            "issuer": self.issuer,
            "jwks_uri": self.key_set_url.as_deref().unwrap_or(own_key_set_url),
            "response_types_supported": ["id_token"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": self.algorithms,
        });
        IssuerDocuments {
            configuration: configuration.to_string(),
            key_set: json!({"keys": self.keys}).to_string(),
        }
    }
}

fn is_https(url: &str) -> bool {
    url.parse::<http::Uri>().is_ok_and(|url| url.scheme_str() == Some("https"))
}
