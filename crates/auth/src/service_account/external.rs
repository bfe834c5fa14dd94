//! A signer in another process, which keeps the private keys. It speaks gRPC on a Unix socket.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use keelson_client::grpc::{Channel, Code, Status};
use parking_lot::RwLock;
use prost_derive::Message;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep, timeout};

use super::keys::PublicKey;
use crate::jwt::Unverified;
use crate::{ConfigError, ServiceAccountConfig};

const FLAG: &str = "service-account-signing-endpoint";
/// For each call, and for a signer that starts along with the server.
const PATIENCE: Duration = Duration::from_secs(10);
const START_RETRY: Duration = Duration::from_millis(50);
const SHORTEST_LIFETIME: i64 = 600;

#[derive(Message)]
struct Signature {
    #[prost(string, tag = 1)]
    header: String,
    #[prost(string, tag = 2)]
    signature: String,
}

#[derive(Message)]
struct Listing {
    #[prost(message, repeated, tag = 1)]
    keys: Vec<Listed>,
    #[prost(int64, tag = 3)]
    refresh_seconds: i64,
}

#[derive(Message, PartialEq)]
struct Listed {
    #[prost(string, tag = 1)]
    id: String,
    #[prost(bytes, tag = 2)]
    der: Vec<u8>,
    /// It only verifies old tokens.
    #[prost(bool, tag = 3)]
    is_unpublished: bool,
}

pub struct ExternalSigner {
    channel: Channel,
    /// The longest life of a token, in seconds.
    pub(super) longest: i64,
    keys: RwLock<Arc<KeySet>>,
    /// When the last fetch began. Whoever fetches holds it.
    fetched: tokio::sync::Mutex<Instant>,
}

#[derive(Default)]
pub(super) struct KeySet {
    /// It grows with each change, which voids what was verified before.
    pub(super) version: u64,
    pub(super) all: Vec<PublicKey>,
    listed: Vec<Listed>,
    refresh: Duration,
}

impl KeySet {
    pub(super) fn published(&self) -> impl Iterator<Item = &PublicKey> {
        self.all.iter().zip(&self.listed).filter(|(_, listed)| !listed.is_unpublished).map(|(key, _)| key)
    }
}

impl ServiceAccountConfig {
    /// Reaches the signer that `signing_endpoint` names, if any. It must come before the settings are used.
    pub async fn connect(&mut self) -> Result<(), ConfigError> {
        let Some(socket) = &self.signing_endpoint else { return Ok(()) };
        if self.signing_key_file.is_some() || !self.key_files.is_empty() {
            let remedy = "remove --service-account-signing-key-file and --service-account-key-file";
            return Err(ConfigError::new(FLAG, "the signer has all the keys", remedy));
        }
        let signer = ExternalSigner::connect(Channel::unix(socket)).await;
        self.signer = Some(signer.map_err(|why| ConfigError::new(FLAG, why, "check the signer"))?);
        Ok(())
    }
}

impl ExternalSigner {
    async fn connect(channel: Channel) -> Result<Arc<Self>, String> {
        let start = Instant::now();
        let longest: i64 = loop {
            match call(&channel, "/v1.ExternalJWTSigner/Metadata", &()).await {
                Err(status) if status.code == Code::UNAVAILABLE && start.elapsed() < PATIENCE => {
                    sleep(START_RETRY).await;
                }
                answer => break answer.map_err(|status| status.message)?,
            }
        };
        if longest < SHORTEST_LIFETIME {
            return Err(format!(
                "the signer's tokens last {longest} seconds, and not {SHORTEST_LIFETIME} or more"
            ));
        }
        let signer = Arc::new(Self { channel, longest, keys: RwLock::default(), fetched: start.into() });
        signer.fetch().await?;
        tokio::spawn(keep_fresh(Arc::downgrade(&signer), signer.keys().refresh));
        Ok(signer)
    }

    pub(super) fn keys(&self) -> Arc<KeySet> {
        self.keys.read().clone()
    }

    /// Fetches the keys if that one is not among them. Callers who wait together share a fetch.
    pub(super) async fn keys_with(&self, id: Option<&str>) -> Arc<KeySet> {
        if id.is_some_and(|id| self.keys().all.iter().all(|key| key.id != id)) {
            self.refresh().await;
        }
        self.keys()
    }

    async fn refresh(&self) -> bool {
        let arrived = Instant::now();
        let mut fetched = self.fetched.lock().await;
        if *fetched > arrived {
            return true;
        }
        let began = Instant::now();
        let outcome = self.fetch().await;
        // Only now, since a caller that hangs up fetches for nobody.
        *fetched = began;
        outcome
            .inspect_err(|error| {
                tracing::warn!(error, "cannot fetch the signer's keys, so the old ones stay")
            })
            .is_ok()
    }

    async fn fetch(&self) -> Result<(), String> {
        let listing = call(&self.channel, "/v1.ExternalJWTSigner/FetchKeys", &()).await;
        let Listing { keys: listed, refresh_seconds } = listing.map_err(|status| status.message)?;
        if listed.is_empty() || refresh_seconds <= 0 {
            return Err("the signer lists no key, or no time after which to ask again".into());
        }
        let parse = |Listed { id, der, .. }: &Listed| {
            let mut key = PublicKey::parse(der).filter(|_| !id.is_empty());
            key.iter_mut().for_each(|key| key.id.clone_from(id));
            key.ok_or_else(|| format!("the signer's key {id:?} has no ID, or is neither RSA nor ECDSA"))
        };
        let all = listed.iter().map(parse).collect::<Result<_, _>>()?;
        let old = self.keys();
        let (version, refresh) = (
            old.version + u64::from(old.listed != listed),
            Duration::from_secs(refresh_seconds.unsigned_abs()),
        );
        *self.keys.write() = Arc::new(KeySet { version, all, listed, refresh });
        Ok(())
    }

    /// Gives out only a token that others can verify with the published keys.
    pub(super) async fn sign(&self, claims: &Json) -> Result<String, String> {
        let claims = BASE64.encode(claims.to_string());
        let answer = call(&self.channel, "/v1.ExternalJWTSigner/Sign", &claims).await;
        let Signature { header, signature } = answer.map_err(|status| status.message)?;
        let text = format!("{header}.{claims}.{signature}");
        let token = Unverified::parse(text.as_bytes()).ok_or("the signer's answer is not part of a JWT")?;
        let id = token.key_id().ok_or("the signer's answer names no key")?;
        let keys = self.keys_with(Some(&id)).await;
        if keys.published().all(|key| key.id != id) || super::jwt::verify(token, &keys.all).is_none() {
            return Err(format!("the signature is not that of a published key {id:?}"));
        }
        Ok(text)
    }
}

/// A message whose one field has the number 1 is read and written as that field's type.
async fn call<A: prost::Message + Default>(
    channel: &Channel,
    method: &'static str,
    request: &impl prost::Message,
) -> Result<A, Status> {
    let silent = |_| Status::new(Code::DEADLINE_EXCEEDED, "the signer did not answer in time");
    timeout(PATIENCE, channel.call(method, request)).await.map_err(silent)?
}

async fn keep_fresh(signer: Weak<ExternalSigner>, mut pause: Duration) {
    loop {
        sleep(pause).await;
        let Some(signer) = signer.upgrade() else { return };
        let is_fresh = signer.refresh().await;
        pause = signer.keys().refresh.min(if is_fresh { Duration::MAX } else { PATIENCE });
    }
}

impl fmt::Debug for ExternalSigner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ExternalSigner({})", self.channel)
    }
}
