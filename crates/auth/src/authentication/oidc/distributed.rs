//! Fetches a claim that a token only points to, as issuers do with long lists of groups.

use std::collections::HashMap;
use std::sync::Arc;

use http::HeaderValue;
use keelson_timeline::Purpose;
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::key_set::KeySet;
use super::{MAX_ISSUERS, Provider, issuer_of};
use crate::jwt::Unverified;

/// The keys of the issuers that have signed such claims.
#[derive(Default)]
pub(super) struct ClaimSources(Mutex<HashMap<String, Arc<KeySet>>>);

impl ClaimSources {
    /// Adds the claim `name`, if the claims of a verified token say where it is.
    pub(super) async fn resolve(
        &self,
        provider: &Provider,
        name: &str,
        claims: &mut Json,
    ) -> Result<(), String> {
        let source = claims.get("_claim_names").and_then(|names| names.get(name)?.as_str());
        let Some(source) = source.filter(|_| claims.get(name).is_none()) else { return Ok(()) };
        let source = claims.get("_claim_sources").and_then(|sources| sources.get(source));
        let source = source.ok_or_else(|| format!("the source of the claim {name:?} is missing"))?;
        let text = |field| source.get(field).and_then(Json::as_str).filter(|text| !text.is_empty());
        let Some(endpoint) = text("endpoint") else { return Ok(()) };

        let fetched = self.fetch(provider, endpoint, text("access_token"));
        let fetched = keelson_timeline::call(Purpose::Authentication, "distributed claim", fetched).await;
        let value = fetched.and_then(|claims| claims.get(name).cloned().ok_or("its source lacks it".into()));
        let value = value.map_err(|why| format!("cannot get the distributed claim {name:?}: {why}"))?;
        claims.as_object_mut().map(|claims| claims.insert(name.into(), value));
        Ok(())
    }

    async fn fetch(&self, provider: &Provider, endpoint: &str, token: Option<&str>) -> Result<Json, String> {
        let credential = token.map(|token| HeaderValue::try_from(format!("Bearer {token}"))).transpose();
        let answer =
            provider.keys.get(endpoint, credential.map_err(|_| "its access token is malformed")?).await?;
        let token = Unverified::parse(answer.trim_ascii()).ok_or("its source does not give a JWT")?;
        let keys = self.keys_of(provider, issuer_of(&token));
        provider.verify(token, &keys).await.map(|(claims, _)| claims)
    }

    fn keys_of(&self, provider: &Provider, issuer: &str) -> Arc<KeySet> {
        if issuer == provider.keys.location.issuer {
            return provider.keys.clone();
        }
        let mut known = self.0.lock();
        if known.len() > MAX_ISSUERS {
            known.clear();
        }
        known.entry(issuer.into()).or_insert_with(|| provider.keys.sibling(issuer)).clone()
    }
}
