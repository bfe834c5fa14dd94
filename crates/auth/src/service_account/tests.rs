//! Tokens that a TokenRequest cannot produce: old ones, foreign ones, and those kept in Secrets.

use std::sync::Arc;

use async_trait::async_trait;
use aws_lc_rs::signature;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use keelson_object::{Status, Value, patch, value};
use keelson_registry::{Admission, Attempt, Backend, Registry, Warnings, Wiring, metadata};
use serde_json::{Value as Json, json};

use super::keys::SigningKey;
use super::*;
use crate::memo::digest;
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
        let verifier = Verifier::new(&config, &[], &objects, &mut Default::default()).unwrap();
        let authorizer =
            Arc::new(Authorizer::new(&Default::default(), &objects, &Default::default()).unwrap());
        let wiring =
            Wiring { admission: Arc::new(AdmitAll), authorizer, actions: Vec::new(), takeovers: None };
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

    /// `expected` is a part of the username and the warnings after it, or of the rejection.
    async fn check(&self, token: &str, expected: &str) {
        let warnings = Warnings::default();
        let outcome = match self.verifier.verify(token.as_bytes(), &digest(token.as_bytes()), &warnings).await
        {
            Ok(Some(token)) => format!("{} {:?}", token.user.name, warnings.take()),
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
        fixture.check(&jwt::sign(&fixture.key, &claims).unwrap(), expected).await;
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
    fixture.check(&token, "does not exist").await;
    let objects = fixture.registry.objects();
    let last_used = || {
        let secret = Lookup::new(objects, "", "secrets").get("a", "s").unwrap();
        secret.label("kubernetes.io/legacy-token-last-used").map(String::from)
    };
    let yesterday = (Timestamp::now() - jiff::SignedDuration::from_hours(24)).strftime("%F").to_string();
    let retired = value!({
        "kubernetes.io/legacy-token-invalid-since": "2020-01-01", "kubernetes.io/legacy-token-last-used": &yesterday,
    });
    for (change, expected, is_marked) in [
        (value!({}), "holds another token", false),
        (value!({"data": {"token": BASE64_STANDARD.encode(&token)}}), ":a:robot []", true),
        (value!({"metadata": {"labels": retired}}), "has been marked invalid", true),
        (
            value!({"metadata": {"labels": {"kubernetes.io/legacy-token-invalid-since": ""}}}),
            ":a:robot []",
            true,
        ),
    ] {
        fixture.write_secret(change).await;
        fixture.check(&token, expected).await;
        assert_eq!(last_used().is_some_and(|day| day > yesterday), is_marked, "{expected}");
    }

    let mut account = Lookup::new(objects, "", "serviceaccounts").value("a", "robot").unwrap();
    account.ensure_map().insert("secrets", value!([{"name": "s"}]));
    fixture.registry.seed(vec![account]).await.unwrap();
    fixture.check(&token, "instead of auto-generated secret-based tokens").await;
}

#[test]
fn a_published_key_is_the_one_that_signs() {
    let decode = |number: &Json| BASE64_URL_SAFE_NO_PAD.decode(number.as_str().unwrap()).unwrap();
    for (algorithm, curve) in [
        (&rcgen::PKCS_ECDSA_P256_SHA256, "P-256"),
        (&rcgen::PKCS_ECDSA_P384_SHA384, "P-384"),
        (&rcgen::PKCS_ECDSA_P521_SHA512, "P-521"),
    ] {
        let pair = rcgen::KeyPair::generate_for(algorithm).unwrap();
        let jwk = SigningKey::parse(pair.serialized_der()).unwrap().public.to_jwk().unwrap();
        assert_eq!(jwk["crv"], curve);
        assert_eq!([vec![4], decode(&jwk["x"]), decode(&jwk["y"])].concat(), pair.public_key_raw());
    }

    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap();
    let key = SigningKey::parse(pair.serialized_der()).unwrap();
    let jwk = key.public.to_jwk().unwrap();
    let published = signature::RsaPublicKeyComponents { n: decode(&jwk["n"]), e: decode(&jwk["e"]) };
    assert_eq!(published.n.len(), 256);
    published.verify(&signature::RSA_PKCS1_2048_8192_SHA256, b"text", &key.sign(b"text").unwrap()).unwrap();
}

#[test]
fn only_an_https_issuer_is_discovered() {
    let pair = rcgen::KeyPair::generate().unwrap();
    let keys = [SigningKey::parse(pair.serialized_der()).unwrap().public];
    for (issuer, jwks_uri, expected) in [
        ("https://a.example/b", None, r#""jwks_uri":"own""#),
        ("https://a.example", Some("https://keys.example/k"), r#""jwks_uri":"https://keys.example/k""#),
        (
            "https://a.example",
            Some("http://keys.example/k"),
            "--service-account-jwks-uri: it is not an HTTPS URL",
        ),
        ("https://a.example?b", None, "off"),
        ("http://a.example", None, "off"),
        ("api", None, "off"),
    ] {
        let (issuers, jwks_uri) = (vec![issuer.into()], jwks_uri.map(String::from));
        let outcome = match discovery::Discovery::new(
            &ServiceAccountConfig { issuers, jwks_uri, ..Default::default() },
            &keys,
        ) {
            Ok(found) => found.map_or("off".into(), |found| found.documents("own").configuration),
            Err(error) => error.to_string(),
        };
        assert!(outcome.contains(expected), "{issuer}: {outcome}");
    }
}
