//! Accepts the ID tokens of OpenID Connect issuers.

mod distributed;
mod key;
mod key_set;
mod mapping;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Uri;
use jiff::Timestamp;
use keelson_config::Setting;
use keelson_metrics::{Histograms, Metrics};
use keelson_object::Str;
use keelson_registry::UserInfo;
use serde_json::Value as Json;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use self::distributed::ClaimSources;
pub use self::key::signing_algorithms;
use self::key_set::{KeySet, Location};
use self::mapping::Mapping;
use super::Rejection;
use crate::config::check_distinct;
use crate::jwt::Unverified;
use crate::measures::token_checks;
use crate::memo::{Digest, Memo, digest};

pub(super) const MAX_ISSUERS: usize = 64;
/// How long a token's check stands. It bounds how long a withdrawn key or group goes unnoticed.
const REMEMBERED: Duration = Duration::from_secs(10);
/// For an issuer whose clock is ahead.
const LEEWAY_SECONDS: f64 = 60.0;

pub(super) struct Providers {
    by_issuer: HashMap<String, Provider>,
    users: Memo<Result<Arc<UserInfo>, Rejection>>,
    seconds: Histograms<2>,
}

pub(super) struct Context<'a> {
    /// For an issuer that names none of `networks`.
    pub(super) egress: &'a keelson_client::Egress,
    pub(super) networks: Option<&'a keelson_client::Networks>,
    /// Those of service account tokens.
    pub(super) own_issuers: &'a [String],
    /// Unset means all.
    pub(super) algorithms: Option<&'a [String]>,
    /// Before a reload. An issuer that is reached as before keeps its keys.
    pub(super) earlier: Option<&'a Providers>,
    pub(super) metrics: &'a Metrics,
}

struct Provider {
    keys: Arc<KeySet>,
    is_new: bool,
    /// The issuer, as metrics name it.
    label: String,
    audiences: Vec<Str>,
    algorithms: Option<Vec<String>>,
    mapping: Mapping,
    sources: ClaimSources,
}

impl Providers {
    pub(super) fn read(entries: &[Setting<'_>], context: &Context<'_>) -> Result<Self, String> {
        for field in ["url", "discoveryURL"] {
            check_distinct(entries.iter().map(|entry| entry.member("issuer").member(field)))?;
        }
        let named = |provider: Provider| (provider.keys.location.issuer.clone(), provider);
        let by_issuer = entries.iter().map(|entry| Provider::read(entry, context).map(named));
        Ok(Self {
            by_issuer: by_issuer.collect::<Result<_, _>>()?,
            users: Memo::default(),
            seconds: token_checks(context.metrics),
        })
    }

    pub(super) fn discover_in_background(&self) {
        drop(self.discover());
    }

    /// Blocks until the issuers that a reload adds have given their keys.
    pub(super) fn await_discovery(&self) -> Result<(), String> {
        let wait = |task| Handle::current().block_on(task);
        self.discover().into_iter().try_for_each(|task| wait(task).map_err(|error| error.to_string())?)
    }

    fn discover(&self) -> Vec<JoinHandle<Result<(), String>>> {
        let Ok(runtime) = Handle::try_current() else { return Vec::new() };
        let new = self.by_issuer.values().filter(|provider| provider.is_new);
        new.map(|provider| provider.keys.clone())
            .map(|keys| runtime.spawn(async move { keys.refresh().await }))
            .collect()
    }

    pub(super) fn remembered(&self, digest: &Digest) -> Option<Arc<UserInfo>> {
        self.users.get(digest)?.ok()
    }

    /// `Ok(None)` if the token is not from one of these issuers.
    pub(super) async fn user(
        &self,
        token: &[u8],
        digest: &Digest,
    ) -> Result<Option<Arc<UserInfo>>, Rejection> {
        let Some(token) = Unverified::parse(token) else { return Ok(None) };
        let Some(provider) = self.by_issuer.get(issuer_of(&token)) else { return Ok(None) };
        let check = async {
            let began = Instant::now();
            let outcome = provider.user(token).await;
            let result = if outcome.is_ok() { "success" } else { "failure" };
            self.seconds.with([provider.label.as_str(), result]).time(began.elapsed());
            match outcome {
                Ok((user, expiry)) => {
                    let left = Duration::try_from_secs_f64(expiry - now()).unwrap_or_default();
                    (Ok(Arc::new(user)), left.min(REMEMBERED))
                }
                Err(why) => (Err(format!("oidc: {why}").into()), Duration::ZERO),
            }
        };
        self.users.get_or(*digest, check).await.map(Some)
    }
}

impl Provider {
    fn read(entry: &Setting<'_>, context: &Context<'_>) -> Result<Self, String> {
        let [issuer, claim_rules, mappings, user_rules] =
            entry.members(["issuer", "claimValidationRules", "claimMappings", "userValidationRules"])?;
        let [url, discovery, authorities, audiences, policy, egress] = issuer.members([
            "url",
            "discoveryURL",
            "certificateAuthority",
            "audiences",
            "audienceMatchPolicy",
            "egressSelectorType",
        ])?;
        let name = https_url(&url)?;
        if context.own_issuers.iter().any(|own| own == name) {
            return Err(url.error("is also a --service-account-issuer"));
        }
        if !discovery.text()?.is_empty()
            && https_url(&discovery)?.trim_end_matches('/') == name.trim_end_matches('/')
        {
            return Err(discovery.error("must differ from url"));
        }
        let way = match (egress.text()?, context.networks) {
            ("", _) => context.egress.clone(),
            (_, Some(all)) => {
                egress.one_of(&[("controlplane", &all.control_plane), ("cluster", &all.cluster)])?.clone()
            }
            (_, None) => {
                return Err(egress.error("needs --egress-selector-config-file, and its feature gate"));
            }
        };

        audiences.items()?.iter().try_for_each(|audience| audience.required().map(drop))?;
        check_distinct(audiences.items()?)?;
        match (audiences.items()?.len(), policy.one_of(&[("", false), ("MatchAny", true)])?) {
            (0, _) => return Err(audiences.error("must name at least one")),
            (2.., false) => return Err(policy.error("must be MatchAny, as there are several audiences")),
            _ => {}
        }

        let location = Location {
            issuer: name.into(),
            discovery_url: discovery.text()?.into(),
            authorities: authorities.text()?.into(),
            network: egress.text()?.into(),
        };
        let earlier = context.earlier.and_then(|earlier| earlier.by_issuer.get(name));
        let kept = earlier.map(|provider| provider.keys.clone()).filter(|keys| keys.location == location);
        Ok(Self {
            is_new: kept.is_none(),
            label: digest(name.as_bytes())
                .iter()
                .fold("sha256:".to_owned(), |text, byte| text + format!("{byte:02x}").as_str()),
            keys: kept
                .map_or_else(|| KeySet::new(location, &way), Ok)
                .map_err(|why| authorities.error(why))?,
            audiences: audiences.texts()?,
            algorithms: context.algorithms.map(<[String]>::to_vec),
            mapping: Mapping::read(&claim_rules, &mappings, &user_rules)?,
            sources: ClaimSources::default(),
        })
    }

    /// With the token's expiry, in Unix seconds.
    async fn user(&self, token: Unverified<'_>) -> Result<(UserInfo, f64), String> {
        let (mut claims, expiry) = self.verify(token, &self.keys).await?;
        if let Some(name) = self.mapping.groups_claim() {
            self.sources.resolve(self, name, &mut claims).await?;
        }
        Ok((self.mapping.user(&claims)?, expiry))
    }

    /// The claims and the expiry. What is cheap is checked first, so a stale token troubles no issuer.
    async fn verify(&self, token: Unverified<'_>, keys: &Arc<KeySet>) -> Result<(Json, f64), String> {
        let signature = token.signature().ok_or("the token is malformed")?;
        if !signing_algorithms().any(|known| known == signature.algorithm)
            || self.algorithms.as_ref().is_some_and(|allowed| !allowed.contains(&signature.algorithm))
        {
            return Err("the token is signed with an algorithm that is not accepted".into());
        }
        let audiences = match token.claims.get("aud") {
            Some(Json::Array(several)) => several.as_slice(),
            one => one.map(std::slice::from_ref).unwrap_or_default(),
        };
        if !self.audiences.iter().any(|ours| audiences.iter().any(|theirs| theirs == ours.as_str())) {
            return Err(format!("the token is for none of the audiences {:?}", self.audiences));
        }
        let expiry =
            time(&token.claims, "exp")?.filter(|expiry| now() <= *expiry).ok_or("token is expired")?;
        if time(&token.claims, "nbf")?.is_some_and(|start| now() + LEEWAY_SECONDS < start) {
            return Err("the token is not valid yet".into());
        }
        if token.claims.get("sub").is_some_and(|subject| !subject.is_string() && !subject.is_null()) {
            return Err("the claim \"sub\" is not a string".into());
        }
        keys.verify(&signature).await?;
        Ok((token.claims, expiry))
    }
}

fn issuer_of<'a>(token: &'a Unverified<'_>) -> &'a str {
    match token.issuer().unwrap_or_default() {
        // Google leaves the scheme out of some of its tokens.
        "accounts.google.com" => "https://accounts.google.com",
        issuer => issuer,
    }
}

fn https_url<'a>(setting: &Setting<'a>) -> Result<&'a str, String> {
    let text = setting.required()?;
    let url: Uri = text.parse().unwrap_or_default();
    let is_plain =
        url.authority().is_some_and(|host| !host.as_str().contains('@')) && !text.contains(['?', '#']);
    let rule = "must be an https URL without a user, a query or a fragment";
    (is_plain && url.scheme_str() == Some("https")).then_some(text).ok_or_else(|| setting.error(rule))
}

/// Some issuers put their numbers in quotes.
fn time(claims: &Json, name: &str) -> Result<Option<f64>, String> {
    let Some(claim) = claims.get(name).filter(|claim| !claim.is_null()) else { return Ok(None) };
    let seconds =
        claim.as_f64().or_else(|| claim.as_str()?.parse().ok()).filter(|seconds| seconds.is_finite());
    seconds.map(Some).ok_or_else(|| format!("the claim {name:?} is not a time"))
}

fn now() -> f64 {
    Timestamp::now().as_duration().as_secs_f64()
}
