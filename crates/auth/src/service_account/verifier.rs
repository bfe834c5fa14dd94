//! Accepts a token: its signature once, and its lifetime and its objects at every use.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jiff::Timestamp;
use keelson_config::Files;
use keelson_kinds::Gate;
use keelson_object::Str;
use keelson_registry::{Objects, Stored, UserInfo, Warnings};
use keelson_types::core::v1::Secret;
use keelson_types::meta::v1::ObjectMeta;
use keelson_types::view::View;

use super::claims::{Claims, LEGACY_ISSUER, Named};
use super::discovery::Discovery;
use super::keys::PublicKey;
use super::{Anchor, Anchors, ExternalSigner, IssuerDocuments, jwt, legacy};
use crate::authentication::Rejection;
use crate::jwt::Unverified;
use crate::memo::{self, Cache, Digest};
use crate::{ConfigError, ServiceAccountConfig};

/// Allows for clocks that differ, and lets a Pod that is shutting down finish its requests.
const LEEWAY_SECONDS: i64 = 60;
/// A usual token has about 1,200 bytes, but whoever asks for one can fill it with audiences.
const MAX_CACHED_BYTES: usize = 4096;

pub(crate) struct Verifier {
    discovery: Option<Discovery>,
    issuers: Vec<String>,
    keys: Vec<PublicKey>,
    /// Its keys take the place of `keys`.
    signer: Option<Arc<ExternalSigner>>,
    /// Those of a token that names none.
    implicit_audiences: Vec<Str>,
    look_up_legacy: bool,
    anchors: Anchors,
    objects: Objects,
    cache: Cache<Arc<Token>>,
}

/// A token with a good signature.
pub(crate) struct Token {
    pub(crate) user: Arc<UserInfo>,
    pub(crate) audiences: Vec<Str>,
    not_before: Option<i64>,
    expiry: Option<i64>,
    /// When it would have expired, had its life not been extended.
    warn_after: Option<i64>,
    legacy: bool,
    /// That of the external signer's keys when it was verified, or else 0.
    keys_version: u64,
    namespace: Str,
    dependencies: Box<[Dependency]>,
}

struct Dependency {
    anchor: Anchor,
    object: Named,
    /// A revision of the object that was found to be in order, and so need not be decoded again.
    approved: AtomicU64,
}

impl Verifier {
    pub(crate) fn new(
        config: &ServiceAccountConfig,
        audiences: &[Str],
        objects: &Objects,
        files: &mut Files,
    ) -> Result<Self, ConfigError> {
        let mut keys = Vec::new();
        for path in &config.key_files {
            keys.extend(PublicKey::load_all(files, "service-account-key-file", path)?);
        }
        if let Some(path) = config.signing_key_file.as_ref().filter(|_| keys.is_empty()) {
            keys = PublicKey::load_all(files, "service-account-signing-key-file", path)?;
        }
        let external = config.signer.as_ref().map(|signer| signer.keys());
        Ok(Self {
            discovery: Discovery::new(config, external.as_ref().map_or(&keys, |external| &external.all))?,
            signer: config.signer.clone(),
            issuers: config.issuers.clone(),
            keys,
            implicit_audiences: audiences.to_vec(),
            look_up_legacy: config.lookup,
            anchors: Anchors::new(objects),
            objects: objects.clone(),
            cache: Cache::default(),
        })
    }

    pub(crate) fn documents(&self, own_key_set_url: &str) -> Option<IssuerDocuments> {
        let discovery = self.discovery.as_ref()?;
        let current = self.signer.as_ref().map(|signer| discovery.with_keys(signer.keys().published()));
        Some(current.as_ref().unwrap_or(discovery).documents(own_key_set_url))
    }

    /// `Ok(None)` if the token is not from one of this server's issuers.
    pub(crate) async fn verify(
        &self,
        text: &[u8],
        digest: &Digest,
        warnings: &Warnings,
    ) -> Result<Option<Arc<Token>>, Rejection> {
        let keys_version = self.signer.as_ref().map_or(0, |signer| signer.keys().version);
        let token = match self.cache.get(digest).filter(|token| token.keys_version == keys_version) {
            Some(token) => token,
            None => {
                let Some(token) = Box::pin(self.check_signature(text)).await.transpose()? else {
                    return Ok(None);
                };
                if text.len() <= MAX_CACHED_BYTES {
                    self.cache.insert_unless(*digest, token.clone(), |_| false);
                }
                token
            }
        };
        let standing = || self.check_standing(&token, digest, Timestamp::now().as_second());
        if standing().is_err() {
            // What it is bound to may just have been made through another server.
            _ = Box::pin(self.objects.catch_up()).await;
            standing()?;
        }
        let (now, user) = (Timestamp::now().as_second(), &token.user.name);
        if let Some(overdue @ 1..) = token.warn_after.map(|time| now.saturating_sub(time)) {
            let text = format_args!("subject: {user}, seconds after warning threshold: {overdue}");
            keelson_timeline::remark("authentication.k8s.io/stale-token", text);
        }
        if token.legacy {
            keelson_timeline::remark("authentication.k8s.io/legacy-token", user);
        }
        if token.legacy
            && let Some(account) = self.dependency(&token, Anchor::ServiceAccount)
            && let Some(secret) = self.dependency(&token, Anchor::Secret)
        {
            // Boxed, or every request would carry room for a whole write.
            Box::pin(legacy::track_use(&self.objects, &account, &secret, warnings)).await?;
        }
        Ok(Some(token))
    }

    fn dependency(&self, token: &Token, anchor: Anchor) -> Option<Stored> {
        let dependency = token.dependencies.iter().find(|dependency| dependency.anchor == anchor)?;
        let (lookup, namespace) = self.anchors.locate(anchor, &token.namespace);
        lookup.get(namespace, &dependency.object.name)
    }

    async fn check_signature(&self, text: &[u8]) -> Option<Result<Arc<Token>, Rejection>> {
        let token = Unverified::parse(text)?;
        let issuer = token.issuer()?;
        let legacy = issuer == LEGACY_ISSUER;
        if !legacy && !self.issuers.iter().any(|known| known == issuer) {
            return None;
        }
        let external = match &self.signer {
            Some(signer) => Some(signer.keys_with(token.key_id().as_deref()).await),
            None => None,
        };
        let (keys, keys_version) =
            external.as_ref().map_or((&self.keys, 0), |keys| (&keys.all, keys.version));
        let Some(claims) = jwt::verify(token, keys) else {
            return Some(Err("the service account token is not signed by a known key".into()));
        };
        let claims = if legacy { Claims::read_legacy(&claims) } else { Claims::read(&claims) };
        let claims = claims.ok_or("the service account token's claims are malformed".into());
        Some(
            claims
                .and_then(|claims| self.as_gated(claims))
                .map(|claims| Arc::new(self.token(claims, legacy, keys_version))),
        )
    }

    /// A server with other gates may have issued the token.
    fn as_gated(&self, mut claims: Claims) -> Result<Claims, Rejection> {
        let gates = self.objects.gates();
        if !gates.is_on(Gate::ServiceAccountTokenJTI) {
            claims.id = Str::default();
        }
        if claims.pod.is_some() {
            claims.node.take_if(|_| !gates.is_on(Gate::ServiceAccountTokenPodNodeInfo));
        } else if claims.node.is_some() && !gates.is_on(Gate::ServiceAccountTokenNodeBindingValidation) {
            return Err(
                "a token for a Node needs the feature gate ServiceAccountTokenNodeBindingValidation".into()
            );
        }
        Ok(claims)
    }

    fn token(&self, claims: Claims, legacy: bool, keys_version: u64) -> Token {
        let anchors = claims.anchors().filter(|_| !legacy || self.look_up_legacy);
        let depend =
            |(anchor, object): (_, &Named)| Dependency { anchor, object: object.clone(), approved: 0.into() };
        Token {
            dependencies: anchors.map(depend).collect(),
            user: Arc::new(claims.user()),
            audiences: if claims.audiences.is_empty() {
                self.implicit_audiences.clone()
            } else {
                claims.audiences
            },
            not_before: claims.not_before,
            expiry: claims.expiry,
            warn_after: claims.warn_after,
            legacy,
            keys_version,
            namespace: claims.namespace,
        }
    }

    fn check_standing(&self, token: &Token, digest: &Digest, now: i64) -> Result<(), Rejection> {
        if token.expiry.is_some_and(|expiry| now - LEEWAY_SECONDS > expiry) {
            return Err("service account token has expired".into());
        }
        if token.not_before.is_some_and(|start| now + LEEWAY_SECONDS < start) {
            return Err("service account token is not valid yet".into());
        }
        for Dependency { anchor, object, approved } in &token.dependencies {
            let revoked = |why| {
                format!("service account token has been invalidated: {anchor:?} {:?} {why}", object.name)
            };
            let (lookup, namespace) = self.anchors.locate(*anchor, &token.namespace);
            let stored = lookup.get(namespace, &object.name).ok_or_else(|| revoked("does not exist"))?;
            if stored.revision().0 == approved.load(Relaxed) {
                continue;
            }
            let metadata = stored.metadata();
            let metadata = ObjectMeta::new(&metadata);
            if token.legacy && *anchor == Anchor::Secret {
                if memo::digest(&Secret::new(&stored.to_value()).data().at("token").decode()) != *digest {
                    return Err(revoked("holds another token").into());
                }
            } else if metadata.uid() != object.uid.as_str() {
                return Err(revoked("has been replaced").into());
            }
            match metadata.deletion_timestamp().option() {
                None => approved.store(stored.revision().0, Relaxed),
                Some(deleted) if !token.legacy && deleted.as_second() >= now - LEEWAY_SECONDS => {}
                Some(_) => return Err(revoked("has been deleted").into()),
            }
        }
        Ok(())
    }
}
