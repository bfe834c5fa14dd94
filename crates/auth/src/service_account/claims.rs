//! What a token says. The layout is stock's, so that each server accepts the other's tokens.

use keelson_object::Str;
use keelson_registry::UserInfo;
use serde_json::{Value as Json, json};

use super::Anchor;
use crate::identity::{CREDENTIAL_ID, account_groups, account_username, authenticated};

/// The issuer of the tokens that the controller manager writes into Secrets.
pub(super) const LEGACY_ISSUER: &str = "kubernetes/serviceaccount";
const PRIVATE: &str = "kubernetes.io";

#[derive(Default)]
pub(super) struct Claims {
    pub(super) id: Str,
    pub(super) audiences: Vec<Str>,
    /// Times are in Unix seconds.
    pub(super) not_before: Option<i64>,
    pub(super) expiry: Option<i64>,
    pub(super) warn_after: Option<i64>,
    pub(super) namespace: Str,
    pub(super) account: Named,
    pub(super) pod: Option<Named>,
    pub(super) secret: Option<Named>,
    pub(super) node: Option<Named>,
}

#[derive(Clone, Default)]
pub(super) struct Named {
    pub(super) name: Str,
    pub(super) uid: Str,
}

impl Named {
    /// A Pod's Node that does not exist has no UID.
    fn to_json(&self) -> Json {
        let parts = [("name", &self.name), ("uid", &self.uid)].into_iter();
        parts.filter(|(_, text)| !text.is_empty()).map(|(part, text)| (part, text.as_str())).collect()
    }
}

impl Claims {
    /// `None` if a claim has the wrong type.
    pub(super) fn read(claims: &Json) -> Option<Self> {
        let private = claims.get(PRIVATE)?;
        let time = |name| optional(claims.get(name), |time| time.as_f64().map(|seconds| seconds as i64));
        let named = |name| {
            optional(private.get(name), |one| {
                Some(Named { name: text(one, "name")?, uid: text(one, "uid")? })
            })
        };
        let audiences = optional(claims.get("aud"), |audiences| match audiences {
            Json::Array(all) => all.iter().map(|one| one.as_str().map(Str::from)).collect(),
            one => Some(vec![one.as_str()?.into()]),
        });
        Some(Self {
            id: text(claims, "jti")?,
            audiences: audiences?.unwrap_or_default(),
            not_before: time("nbf")?.max(time("iat")?),
            expiry: time("exp")?,
            warn_after: private.get("warnafter").and_then(Json::as_i64),
            namespace: text(private, "namespace")?,
            account: named("serviceaccount")??,
            pod: named("pod")?,
            secret: named("secret")?,
            node: named("node")?,
        })
    }

    pub(super) fn read_legacy(claims: &Json) -> Option<Self> {
        let claim =
            |name| text(claims, &format!("{PRIVATE}/serviceaccount/{name}")).filter(|text| !text.is_empty());
        let namespace = claim("namespace")?;
        let account = Named { name: claim("service-account.name")?, uid: claim("service-account.uid")? };
        let secret = Some(Named { name: claim("secret.name")?, uid: Str::default() });
        let consistent = text(claims, "sub")? == account_username(&namespace, &account.name);
        consistent.then_some(Self { namespace, account, secret, ..Self::default() })
    }

    pub(super) fn to_json(&self, issuer: &str) -> Json {
        let mut private = serde_json::Map::new();
        private.insert("namespace".into(), self.namespace.as_str().into());
        let all = [("serviceaccount", Some(&self.account)), ("pod", self.pod.as_ref())];
        for (claim, named) in
            all.into_iter().chain([("secret", self.secret.as_ref()), ("node", self.node.as_ref())])
        {
            private.extend(named.map(|one| (claim.into(), one.to_json())));
        }
        private.extend(self.warn_after.map(|time| ("warnafter".into(), time.into())));
        let mut claims = json!({
            "iss": issuer, "sub": *account_username(&self.namespace, &self.account.name),
            "aud": self.audiences.iter().map(Str::as_str).collect::<Json>(),
            "iat": self.not_before, "nbf": self.not_before, "exp": self.expiry, PRIVATE: private,
        });
        if !self.id.is_empty() {
            claims["jti"] = self.id.as_str().into();
        }
        claims
    }

    /// The objects whose deletion revokes the token. A Pod's token names its Node only as information.
    pub(super) fn anchors(&self) -> impl Iterator<Item = (Anchor, &Named)> {
        let anchors = [
            (Anchor::ServiceAccount, Some(&self.account)),
            (Anchor::Pod, self.pod.as_ref()),
            (Anchor::Secret, self.secret.as_ref()),
            (Anchor::Node, self.node.as_ref().filter(|_| self.pod.is_none())),
        ];
        anchors.into_iter().filter_map(|(anchor, named)| Some((anchor, named?)))
    }

    pub(super) fn user(&self) -> UserInfo {
        let mut extra = Vec::new();
        for (kind, named) in [("pod", &self.pod), ("node", &self.node)] {
            let parts = named.iter().flat_map(|named| [("name", &named.name), ("uid", &named.uid)]);
            extra.extend(parts.filter(|(_, text)| !text.is_empty()).map(|(part, text)| {
                (format!("authentication.kubernetes.io/{kind}-{part}").into(), vec![text.clone()])
            }));
        }
        if !self.id.is_empty() {
            extra.push((Str::new_static(CREDENTIAL_ID), vec![format!("JTI={}", self.id).into()]));
        }
        authenticated(UserInfo {
            name: account_username(&self.namespace, &self.account.name),
            uid: self.account.uid.clone(),
            groups: account_groups(&self.namespace),
            extra: extra.into_iter().collect(),
        })
    }
}

/// `Some(None)` for a claim that is absent, and `None` for one that cannot be read.
fn optional<T>(claim: Option<&Json>, read: impl FnOnce(&Json) -> Option<T>) -> Option<Option<T>> {
    claim.filter(|claim| !claim.is_null()).map_or(Some(None), |claim| read(claim).map(Some))
}

fn text(parent: &Json, name: &str) -> Option<Str> {
    optional(parent.get(name), |text| text.as_str().map(Str::from)).map(Option::unwrap_or_default)
}
