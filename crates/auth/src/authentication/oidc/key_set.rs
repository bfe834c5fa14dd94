//! Discovers an issuer's keys, and follows their rotation.

use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, LOCATION};
use http::{HeaderValue, Request, Uri};
use keelson_client::{Client, Options, Origin, Trust};
use keelson_timeline::Purpose;
use parking_lot::Mutex;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::key::Key;
use crate::jwt::Signature;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;
/// Anyone can send tokens that no key has signed. The issuer is asked no more often than this.
const MIN_INTERVAL: Duration = Duration::from_secs(1);
/// Older keys are fetched again when they are used, so that a withdrawn one stops working.
const MAX_AGE: Duration = Duration::from_secs(300);

#[derive(Clone, PartialEq)]
pub(super) struct Location {
    pub(super) issuer: String,
    /// If empty, the usual one under `issuer`.
    pub(super) discovery_url: String,
    /// In PEM. If empty, this machine's.
    pub(super) authorities: String,
    /// The `egressSelectorType`.
    pub(super) network: String,
}

pub(super) struct KeySet {
    pub(super) location: Location,
    client: Client,
    /// With the time at which they are due to be fetched again.
    keys: Mutex<(Arc<[Key]>, Instant)>,
    latest: tokio::sync::Mutex<Attempt>,
}

#[derive(Default)]
struct Attempt {
    began: Option<Instant>,
    /// Unset if its caller hung up.
    outcome: Option<Result<(), String>>,
}

impl KeySet {
    pub(super) fn new(location: Location, egress: &keelson_client::Egress) -> Result<Arc<Self>, String> {
        let trust =
            Trust::from_bundle(location.authorities.as_bytes()).ok_or("holds no certificate in PEM")?;
        let client = Client::new(Options { trust, identity: None, connect_timeout: TIMEOUT });
        Ok(Self::with_client(location, client.map_err(|error| error.to_string())?.via(egress)))
    }

    /// Another issuer, which is reached as this one is.
    pub(super) fn sibling(&self, issuer: &str) -> Arc<Self> {
        let location =
            Location { issuer: issuer.into(), discovery_url: String::new(), ..self.location.clone() };
        Self::with_client(location, self.client.clone())
    }

    fn with_client(location: Location, client: Client) -> Arc<Self> {
        let keys = Mutex::new((Arc::default(), Instant::now() + MAX_AGE));
        Arc::new(Self { location, client, keys, latest: Default::default() })
    }

    /// A signature that no known key has made may be a new key's, so the issuer is asked before it fails.
    pub(super) async fn verify(self: &Arc<Self>, signature: &Signature<'_>) -> Result<(), String> {
        let is_known = || self.keys().iter().any(|key| key.made(signature));
        if is_known() {
            return Ok(());
        }
        keelson_timeline::call(Purpose::Authentication, "oidc", self.refresh()).await?;
        is_known().then_some(()).ok_or_else(|| "the token is signed by none of the issuer's keys".into())
    }

    /// Old keys serve while they are refreshed, and for as long as the issuer is away.
    fn keys(self: &Arc<Self>) -> Arc<[Key]> {
        let (keys, due) = &mut *self.keys.lock();
        if *due <= Instant::now() {
            *due = Instant::now() + MAX_AGE;
            let this = self.clone();
            tokio::spawn(async move { this.refresh().await });
        }
        keys.clone()
    }

    /// Ends with a fetch that began after the call did. Callers share it.
    pub(super) async fn refresh(&self) -> Result<(), String> {
        let asked = Instant::now();
        let mut latest = self.latest.lock().await;
        match &*latest {
            Attempt { began: Some(began), outcome: Some(outcome) } if *began > asked => {
                return outcome.clone();
            }
            Attempt { began: Some(began), .. } => tokio::time::sleep_until(*began + MIN_INTERVAL).await,
            Attempt { began: None, .. } => {}
        }
        let failed_before = latest.outcome.take().is_some_and(|outcome| outcome.is_err());
        latest.began = Some(Instant::now());
        let outcome = self.fetch().await.map(|keys| *self.keys.lock() = (keys, Instant::now() + MAX_AGE));
        let outcome =
            outcome.map_err(|why| format!("cannot get the keys of {:?}: {why}", self.location.issuer));
        if let (Err(why), false) = (&outcome, failed_before) {
            tracing::warn!("{why}");
        }
        latest.outcome.insert(outcome).clone()
    }

    async fn fetch(&self) -> Result<Arc<[Key]>, String> {
        let Location { issuer, discovery_url, .. } = &self.location;
        let usual = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let document = self.get_json(if discovery_url.is_empty() { &usual } else { discovery_url }).await?;
        let text = |name| document.get(name).and_then(Json::as_str).unwrap_or_default();
        if text("issuer") != issuer {
            return Err(format!("its discovery document names the issuer {:?}", text("issuer")));
        }
        let set = self.get_json(text("jwks_uri")).await?;
        let keys = set.get("keys").and_then(Json::as_array).ok_or("its jwks_uri gives no list of keys")?;
        Ok(keys.iter().filter_map(Key::read).collect())
    }

    async fn get_json(&self, url: &str) -> Result<Json, String> {
        serde_json::from_slice(&self.get(url, None).await?).map_err(|_| format!("{url:?} does not give JSON"))
    }

    /// A redirect must lead to HTTPS, and the credential stays with the server that it was meant for.
    pub(super) async fn get(&self, url: &str, credential: Option<HeaderValue>) -> Result<Vec<u8>, String> {
        let mut url: Uri = url.parse().unwrap_or_default();
        let first = Origin::of_url(&url).map_err(|error| error.to_string())?;
        let mut origin = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = Request::default();
            *request.uri_mut() = url;
            request
                .headers_mut()
                .extend(credential.clone().filter(|_| origin == first).map(|it| (AUTHORIZATION, it)));
            let answer = self.client.fetch(&origin, request, TIMEOUT, MAX_ANSWER_BYTES).await;
            let (head, body) = answer.map_err(|error| error.to_string())?.into_parts();
            if head.status.is_success() {
                return Ok(body.into());
            }
            let next = head.headers.get(LOCATION).filter(|_| head.status.is_redirection());
            url = next
                .and_then(|next| Uri::try_from(next.as_bytes()).ok())
                .filter(|next| next.scheme_str() == Some("https") || next.authority().is_none())
                .ok_or_else(|| format!("{origin} answered {}", head.status.as_u16()))?;
            if url.authority().is_some() {
                origin = Origin::of_url(&url).map_err(|error| error.to_string())?;
            }
        }
        Err(format!("{first} redirects more than {MAX_REDIRECTS} times"))
    }
}
