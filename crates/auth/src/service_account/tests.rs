//! Tokens that a TokenRequest cannot produce: old ones, foreign ones, and those kept in Secrets.

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use keelson_object::{Status, Value, patch, value};
use keelson_registry::{Admission, Attempt, Backend, Registry, Wiring, metadata};
use serde_json::{Value as Json, json};

use super::keys::SigningKey;
use super::*;
use crate::authentication::token_digest;
use crate::{Authorizer, ServiceAccountConfig};

struct AdmitAll;

#[async_trait]
impl Admission for AdmitAll {
    async fn mutate(&self, _: &Attempt<'_>, _: Option<&mut Value>) -> Result<(), Status> {
        Ok(())
    }

    async fn validate(&self, _: &Attempt<'_>, _: Option<&Value>) -> Result<(), Status> {
        Ok(())
    }
}

/// A verifier, and the account `a/robot`.
struct Fixture {
    registry: Registry,
    key: SigningKey,
    verifier: Verifier,
    uid: String,
}

impl Fixture {
    async fn new() -> Self {
        let (pair, file) = (rcgen::KeyPair::generate().unwrap(), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&file, pair.public_key_pem()).unwrap();
        let issuers = vec!["new".into(), "old".into()];
        let config =
            ServiceAccountConfig { issuers, key_files: vec![file.path().into()], ..Default::default() };
        let objects = Objects::open(Backend::Memory).unwrap();
        let verifier = Verifier::new(&config, &[], &objects).unwrap();
        let authorizer = Arc::new(Authorizer::new(&[], &objects));
        let wiring = Wiring { admission: Arc::new(AdmitAll), authorizer, actions: Vec::new() };
        let registry = Registry::new(objects.clone(), Default::default(), wiring);
        let account = value!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "a", "name": "robot"}});
        registry.seed(vec![account]).await.unwrap();
        let uid = metadata(&Lookup::new(&objects, "", "serviceaccounts").value("a", "robot").unwrap())
            .uid()
            .to_string();
        Self { registry, key: SigningKey::parse(pair.serialized_der()).unwrap(), verifier, uid }
    }

    /// Creates or changes the Secret `a/s`.
    async fn write_secret(&self, change: Value) {
        let new =
            || value!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "a", "name": "s"}});
        let mut secret =
            Lookup::new(self.registry.objects(), "", "secrets").value("a", "s").unwrap_or_else(new);
        patch::merge(&mut secret, &change).unwrap();
        self.registry.seed(vec![secret]).await.unwrap();
    }

    /// `expected` is a part of the username or of the rejection.
    #[track_caller]
    fn check(&self, token: &str, expected: &str) {
        let outcome = match self.verifier.verify(token.as_bytes(), &token_digest(token.as_bytes())) {
            Ok(Some(token)) => token.user.name.to_string(),
            Ok(None) => "not ours".into(),
            Err(why) => why.into(),
        };
        assert!(outcome.contains(expected), "{outcome}");
    }
}

#[tokio::test]
async fn issuers_and_times() {
    let (fixture, now) = (Fixture::new().await, Timestamp::now().as_second());
    for (claim, value, expected) in [
        ("iss", json!("old"), ":a:robot"),
        ("iss", json!("other"), "not ours"),
        ("exp", json!(now - 1), ":a:robot"),
        ("exp", json!(now - 61), "has expired"),
        ("exp", json!("never"), "malformed"),
        ("nbf", json!(now + 3600), "not valid yet"),
        ("iat", json!(1e300), "not valid yet"),
        ("kubernetes.io", Json::Null, "malformed"),
    ] {
        let private = json!({"namespace": "a", "serviceaccount": {"name": "robot", "uid": fixture.uid}});
        let mut claims = json!({"iss": "new", "aud": "x", "kubernetes.io": private});
        claims[claim] = value;
        fixture.check(&jwt::sign(&fixture.key, &claims).unwrap(), expected);
    }
}

#[tokio::test]
async fn a_legacy_token_must_be_in_its_secret() {
    let fixture = Fixture::new().await;
    let claims = json!({
        "iss": "kubernetes/serviceaccount",
        "sub": "system:serviceaccount:a:robot",
        "kubernetes.io/serviceaccount/namespace": "a",
        "kubernetes.io/serviceaccount/secret.name": "s",
        "kubernetes.io/serviceaccount/service-account.name": "robot",
        "kubernetes.io/serviceaccount/service-account.uid": fixture.uid,
    });
    let token = jwt::sign(&fixture.key, &claims).unwrap();
    fixture.check(&token, "does not exist");
    for (change, expected) in [
        (value!({}), "holds another token"),
        (value!({"data": {"token": BASE64_STANDARD.encode(&token)}}), ":a:robot"),
        (
            value!({"metadata": {"labels": {"kubernetes.io/legacy-token-invalid-since": "2030-01-01"}}}),
            "has the label",
        ),
    ] {
        fixture.write_secret(change).await;
        fixture.check(&token, expected);
    }
}
