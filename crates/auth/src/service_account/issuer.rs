//! Answers a TokenRequest.

use std::ops::RangeInclusive;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use keelson_config::Files;
use keelson_kinds::{Gate, Gates};
use keelson_object::{FieldError, Qualified, Status, Str, Value, time, value};
use keelson_registry::{Objects, Request, metadata};
use keelson_types::authentication::v1::{BoundObjectReference, TokenRequest, TokenRequestMut};
use keelson_types::core::v1::Pod;
use keelson_types::view::{Editor, View};

use super::claims::{Claims, Named};
use super::keys::SigningKey;
use super::{Anchor, Anchors, ExternalSigner, jwt};
use crate::{ConfigError, ServiceAccountConfig};

const KIND: Qualified<'static> = Qualified::new("authentication.k8s.io", "TokenRequest");
const LIFETIMES: RangeInclusive<i64> = 600..=1 << 32;
const DEFAULT_LIFETIME: i64 = 3600;
/// The lifetime that the ServiceAccount plugin asks for. It marks the tokens that are made to last a
/// year, for clients that never read theirs again.
pub const INJECTED_TOKEN_LIFETIME: i64 = 3607;
const EXTENDED_LIFETIME: i64 = 365 * 24 * 3600;

pub(crate) struct Issuer {
    name: String,
    signer: Signer,
    own_audiences: Vec<Str>,
    longest: i64,
    /// How long a mounted token really lasts, if it is extended.
    extended: Option<i64>,
    anchors: Anchors,
    gates: Gates,
}

enum Signer {
    Own(Box<SigningKey>),
    External(Arc<ExternalSigner>),
}

impl Issuer {
    /// `None` without a signing key.
    pub(crate) fn new(
        config: &ServiceAccountConfig,
        audiences: &[Str],
        objects: &Objects,
        files: &mut Files,
    ) -> Result<Option<Self>, ConfigError> {
        let (signer, limit) = match (&config.signer, &config.signing_key_file) {
            (Some(external), _) => {
                (Signer::External(external.clone()), external.longest.min(*LIFETIMES.end()))
            }
            (None, Some(path)) => (Signer::Own(Box::new(SigningKey::load(files, path)?)), *LIFETIMES.end()),
            (None, None) => return Ok(None),
        };
        let Some(name) = config.issuers.first().filter(|_| !config.issuers.iter().any(String::is_empty))
        else {
            let remedy = "set it to a URL such as https://kubernetes.default.svc.cluster.local";
            return Err(ConfigError::new("service-account-issuer", "a signing key needs an issuer", remedy));
        };
        let longest = config.max_expiration.filter(|longest| !longest.is_zero());
        let longest = longest.map_or(limit, |longest| longest.as_secs().try_into().unwrap_or(i64::MAX));
        if !(DEFAULT_LIFETIME.min(limit)..=limit).contains(&longest) {
            let flag = "service-account-max-token-expiration";
            let remedy = format!("choose between {} and {limit} seconds", DEFAULT_LIFETIME.min(limit));
            return Err(ConfigError::new(flag, "it is out of range", &remedy));
        }
        Ok(Some(Self {
            name: name.clone(),
            signer,
            own_audiences: audiences.to_vec(),
            longest,
            extended: config.extend_expiration.then_some(EXTENDED_LIFETIME.min(limit)),
            anchors: Anchors::new(objects),
            gates: *objects.gates(),
        }))
    }

    pub(crate) fn default_request(body: &mut Value) {
        TokenRequestMut::new(body).spec().ensure().expiration_seconds().or_default(DEFAULT_LIFETIME);
    }

    pub(crate) async fn issue(&self, request: &Request, mut body: Value) -> Result<Value, Status> {
        let asked = TokenRequest::new(&body);
        let account = self.find(Anchor::ServiceAccount, &request.namespace, &request.name)?;
        let mut claims =
            Claims { namespace: request.namespace.clone(), account: named(&account), ..Claims::default() };
        check_metadata(asked, &claims)?;
        self.check_uid(asked, &claims.account, request)?;
        let lifetime = self.lifetime(asked, request)?;
        if let Some(reference) = asked.spec().bound_object_ref().if_set() {
            self.bind(reference, &mut claims)?;
        }
        claims.audiences = asked.spec().audiences().strings().map(Str::from).collect();
        if claims.audiences.is_empty() {
            claims.audiences.clone_from(&self.own_audiences);
        }

        let now = Timestamp::now();
        let expiry = now.checked_add(SignedDuration::from_secs(lifetime)).map_err(Status::internal)?;
        if self.gates.is_on(Gate::ServiceAccountTokenJTI) {
            claims.id = uuid::Uuid::new_v4().to_string().into();
            request
                .audit
                .add("authentication.kubernetes.io/issued-credential-id", format_args!("JTI={}", claims.id));
        }
        claims.not_before = Some(now.as_second());
        claims.expiry = Some(expiry.as_second());
        let only_for_us = claims.audiences.iter().all(|audience| self.own_audiences.contains(audience));
        if let Some(extended) = self.extended
            && lifetime == INJECTED_TOKEN_LIFETIME
            && claims.pod.is_some()
            && only_for_us
        {
            claims.warn_after = claims.expiry.replace(now.as_second() + extended);
        }
        let payload = claims.to_json(&self.name);
        let token = match &self.signer {
            Signer::Own(key) => jwt::sign(key, &payload).ok_or_else(|| "the key is unusable".into()),
            Signer::External(signer) => Box::pin(signer.sign(&payload)).await,
        };
        let token =
            token.map_err(|why| Status::internal(format_args!("the token could not be signed: {why}")))?;

        let answer = TokenRequestMut::new(&mut body);
        let metadata = answer.metadata().ensure();
        metadata.name().set(claims.account.name);
        metadata.namespace().set(claims.namespace);
        metadata.uid().set(claims.account.uid);
        metadata.creation_timestamp().set(time::format(now));
        answer.spec().ensure().audiences().set(claims.audiences);
        answer.spec().ensure().expiration_seconds().set(lifetime);
        answer.status().set(value!({"token": token, "expirationTimestamp": time::format(expiry)}));
        Ok(body)
    }

    fn check_uid(&self, asked: TokenRequest<'_>, account: &Named, request: &Request) -> Result<(), Status> {
        const WHY: &str = "metadata.uid is not the service account's UID";
        if asked.metadata().uid().non_empty().is_some_and(|uid| uid != account.uid) {
            if self.gates.is_on(Gate::TokenRequestServiceAccountUIDValidation) {
                return Err(Status::conflict(KIND, &account.name, WHY));
            } else if self.gates.is_since(34) {
                request.warnings.add(WHY);
            }
        }
        Ok(())
    }

    fn lifetime(&self, asked: TokenRequest<'_>, request: &Request) -> Result<i64, Status> {
        let field = asked.spec().expiration_seconds();
        let seconds = field.get();
        if !LIFETIMES.contains(&seconds) {
            let error =
                FieldError::invalid(field.path(), seconds, "must be between 10 minutes and 2^32 seconds");
            return Err(Status::invalid(KIND, "", &[error]));
        }
        if seconds > self.longest {
            let longest = self.longest;
            request
                .warnings
                .add(format!("requested expiration of {seconds} seconds shortened to {longest} seconds"));
        }
        Ok(seconds.min(self.longest))
    }

    fn bind(&self, reference: BoundObjectReference<'_>, claims: &mut Claims) -> Result<(), Status> {
        let (api_version, kind, name) =
            (reference.api_version().get(), reference.kind().get(), reference.name().get());
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        let (anchor, claim) = match (group, kind) {
            ("", "Pod") => (Anchor::Pod, &mut claims.pod),
            ("", "Secret") => (Anchor::Secret, &mut claims.secret),
            ("", "Node") if !self.gates.is_on(Gate::ServiceAccountTokenNodeBinding) => {
                return Err(Status::bad_request(
                    "binding to a Node needs the feature gate ServiceAccountTokenNodeBinding",
                ));
            }
            ("", "Node") => (Anchor::Node, &mut claims.node),
            _ => {
                let why =
                    format!("a token can be bound to a Pod, Secret or Node, but not to {api_version} {kind}");
                return Err(Status::bad_request(why));
            }
        };
        if name.is_empty() {
            return Err(Status::bad_request("spec.boundObjectRef.name is required"));
        }
        let object = self.find(anchor, &claims.namespace, name)?;
        let found = claim.insert(named(&object)).uid.clone();
        if anchor == Anchor::Pod {
            let spec = Pod::new(&object).spec();
            if spec.service_account_name() != claims.account.name.as_str() {
                return Err(Status::bad_request(format_args!(
                    "pod {name:?} runs as another service account"
                )));
            }
            let node = spec
                .node_name()
                .non_empty()
                .filter(|_| self.gates.is_on(Gate::ServiceAccountTokenPodNodeInfo));
            claims.node = node.map(|name| match self.find(Anchor::Node, "", name) {
                Ok(node) => named(&node),
                Err(_) => Named { name: name.into(), uid: Str::default() },
            });
        }
        if reference.uid().non_empty().is_some_and(|uid| uid != found) {
            let why =
                "spec.boundObjectRef.uid is not the object's UID; it may have been deleted and created again";
            return Err(Status::conflict(Qualified::new("", kind), name, why));
        }
        Ok(())
    }

    fn find(&self, anchor: Anchor, namespace: &str, name: &str) -> Result<Value, Status> {
        let (lookup, namespace) = self.anchors.locate(anchor, namespace);
        lookup.require(namespace, name).map(|stored| stored.to_value())
    }
}

/// The request's metadata may repeat the account's, but not contradict it.
fn check_metadata(asked: TokenRequest<'_>, claims: &Claims) -> Result<(), Status> {
    let (metadata, account) = (asked.metadata(), &claims.account);
    for (field, expected) in [(metadata.name(), &account.name), (metadata.namespace(), &claims.namespace)] {
        if let Some(other) = field.non_empty().filter(|given| given != expected) {
            let error =
                FieldError::invalid(field.path(), other, "must match the service account's if specified");
            return Err(Status::invalid(KIND, &account.name, &[error]));
        }
    }
    Ok(())
}

fn named(object: &Value) -> Named {
    let metadata = metadata(object);
    Named { name: metadata.name().get().into(), uid: metadata.uid().get().into() }
}
