//! ID tokens, from an issuer on loopback.

use std::sync::{Arc, Mutex};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use keelson_object::{Value, json, value};

use super::{Folder, config_file, eventually, parse, stranger, who};
use crate::harness::{Authority, Cluster, Mock};

#[derive(Clone)]
struct Issuer {
    url: String,
    authority: String,
    key: Arc<Mutex<EcdsaKeyPair>>,
}

fn new_key() -> EcdsaKeyPair {
    EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap()
}

impl Issuer {
    async fn start() -> Self {
        let authority = Authority::new();
        let mut mock = Mock::secure(authority.issue("127.0.0.1"), &authority).await;
        let url = format!("https://127.0.0.1:{}", mock.port);
        let issuer = Self { url, authority: authority.certificate.pem(), key: Arc::new(new_key().into()) };
        let this = issuer.clone();
        tokio::spawn(async move {
            loop {
                let request = mock.next().await;
                let body = match (request.request.uri().path(), request.header("authorization").as_str()) {
                    ("/.well-known/openid-configuration", "") => json::to_string(
                        &value!({"issuer": &*this.url, "jwks_uri": format!("{}/moved", this.url)}),
                    ),
                    ("/keys", "") => {
                        json::to_string(&value!({"keys": vec![value!({"kty": "OKP"}), this.jwk()]}))
                    }
                    ("/groups", "Bearer access") => this.token("groups: [far]"),
                    _ => {
                        request.reply(302, &[("location", "/keys")], "");
                        continue;
                    }
                };
                request.reply(200, &[], &body);
            }
        });
        issuer
    }

    fn jwk(&self) -> Value {
        let point = self.key.lock().unwrap().public_key().as_ref().to_vec();
        value!({"kty": "EC", "crv": "P-256", "x": BASE64.encode(&point[1..33]), "y": BASE64.encode(&point[33..])})
    }

    /// A good token for `ann`, but for these claims.
    fn token(&self, claims: &str) -> String {
        let all =
            parse(&format!("{{iss: '{}', aud: cluster, sub: ann, exp: 99999999999, {claims}}}", self.url));
        let signed = [r#"{"alg":"ES256"}"#, &json::to_string(&all)].map(|part| BASE64.encode(part)).join(".");
        let signature = self.key.lock().unwrap().sign(&SystemRandom::new(), signed.as_bytes()).unwrap();
        format!("{signed}.{}", BASE64.encode(signature))
    }

    fn file(&self, fields: &str) -> String {
        let issuer = format!(
            "{{url: '{}', audiences: [cluster], certificateAuthority: {:?}}}",
            self.url, self.authority
        );
        config_file("Authentication", &format!("jwt:\n- issuer: {issuer}{fields}"))
    }
}

#[tokio::test]
async fn the_flags_say_which_tokens_count_and_keys_rotate() {
    let (issuer, folder) = (Issuer::start().await, Folder::new());
    let cluster = Cluster::start(&[
        &format!("--oidc-issuer-url={}", issuer.url),
        &folder.flag("oidc-ca-file", &issuer.authority),
        "--oidc-client-id=cluster",
        "--oidc-signing-algs=RS256,ES256",
        "--oidc-groups-claim=groups",
        "--oidc-groups-prefix=g:",
        "--oidc-required-claim=sub=ann",
    ])
    .await;
    let client = stranger(&cluster).await;
    let source = format!("{{endpoint: '{}/groups', access_token: access}}", issuer.url);
    for (claims, expected) in [
        ("", "#ann [authenticated]"),
        ("aud: [other, cluster], groups: [a, b]", "#ann [g:a,g:b,authenticated]"),
        (
            "groups: a, jti: x",
            "#ann [g:a,authenticated] {authentication.kubernetes.io/credential-id:[JTI=x]}",
        ),
        (
            &format!("_claim_names: {{groups: s}}, _claim_sources: {{s: {source}}}"),
            "#ann [g:far,authenticated]",
        ),
        ("_claim_names: {groups: s}", "401"),
        ("groups: 1", "401"),
        ("aud: other", "401"),
        ("exp: 1", "401"),
        ("exp: null", "401"),
        ("nbf: 99999999998", "401"),
        ("sub: bob", "401"),
        ("iss: elsewhere", "401"),
    ] {
        assert_eq!(who(&client, &issuer.token(claims)).await.replace(&issuer.url, ""), expected, "{claims}");
    }
    let old = issuer.token("nonce: unseen");
    let unsigned = format!("{}.{}.", BASE64.encode(r#"{"alg":"none"}"#), old.split('.').nth(1).unwrap());
    assert_eq!(who(&client, &unsigned).await, "401");

    *issuer.key.lock().unwrap() = new_key();
    assert!(who(&client, &issuer.token("")).await.contains("#ann"));
    assert_eq!(who(&client, &old).await, "401");
}

#[tokio::test]
async fn expressions_map_and_check_claims_and_are_reloaded() {
    let (issuer, folder) = (Issuer::start().await, Folder::new());
    let file = issuer.file(
        r#"
  claimValidationRules:
  - expression: claims.?email_verified.orValue(true) == true && claims.exp - 1.0 > 0
  claimMappings:
    username: {expression: "claims.?email.orValue(claims.sub)"}
    groups: {expression: "claims.?roles.orValue('').split(',')"}
    uid: {claim: sub}
    extra: [{key: example.org/team, valueExpression: "claims.?org__dot__team.orValue(null)"}]
  userValidationRules:
  - expression: "user.groups.all(group, !group.startsWith('system:'))""#,
    );
    let cluster = Cluster::start(&[&folder.flag("authentication-config", &file)]).await;
    let client = stranger(&cluster).await;
    for (claims, expected) in [
        ("", "ann ann [authenticated]"),
        ("email: a@b, roles: 'x,y', org.team: [t]", "a@b ann [x,y,authenticated] {example.org/team:[t]}"),
        ("email: a@b, email_verified: false", "401"),
        ("email: ''", "401"),
        ("org.team: 1", "401"),
        ("roles: 'system:masters'", "401"),
    ] {
        assert_eq!(who(&client, &issuer.token(claims)).await, expected, "{claims}");
    }

    let other = Issuer::start().await;
    let (old, new) = (issuer.token(""), other.token("email: a@b"));
    assert_ne!(who(&client, &old).await, "401");
    folder.write(
        "authentication-config",
        &other.file("\n  claimMappings: {username: {claim: email, prefix: ''}}"),
    );
    eventually(async || who(&client, &new).await == "a@b [authenticated]").await;
    assert_eq!(who(&client, &old).await, "401");
    assert_eq!(who(&client, &other.token("email: a@b, email_verified: 'true'")).await, "401");
    assert_eq!(who(&client, &other.token("email: a@b, sub: 5")).await, "401");
}
