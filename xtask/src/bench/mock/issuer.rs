//! An OpenID Connect issuer with one RSA key.

use std::fs;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use http::header::HOST;
use keelson_object::{json, value};
use x509_parser::prelude::FromDer;
use x509_parser::public_key::RSAPublicKey;

use super::Mock;
use crate::cluster::Cluster;

pub(in crate::bench) struct Issuer {
    mock: Mock,
    key: KeyPair,
}

impl Issuer {
    /// Gives the cluster the flags with which it trusts this issuer.
    pub(in crate::bench) fn start(cluster: &mut Cluster) -> Result<Self> {
        let key = KeyPair::generate(KeySize::Rsa2048).ok().context("cannot make a key")?;
        let (_, public) = RSAPublicKey::from_der(key.public_key().as_ref())?;
        let modulus = public.modulus.strip_prefix(&[0]).unwrap_or(public.modulus);
        let keys = value!({"keys": [{
            "kty": "RSA", "use": "sig", "alg": "RS256", "kid": "only",
            "n": BASE64.encode(modulus), "e": BASE64.encode(public.exponent),
        }]});
        let mock = Mock::start(b"http/1.1", move |request| {
            let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
            let document = match request.uri().path() {
                "/keys" => keys.clone(),
                _ => {
                    value!({"issuer": format!("https://{host}"), "jwks_uri": format!("https://{host}/keys")})
                }
            };
            std::future::ready(super::answer("application/json", json::to_vec(&document)))
        })?;
        fs::write(cluster.file("issuer.crt"), mock.certificate.pem())?;
        cluster.flags.push(format!("--oidc-issuer-url={}", mock.url()));
        let flags = ["--oidc-client-id=bench", "--oidc-ca-file=issuer.crt", "--oidc-username-prefix=-"];
        cluster.flags.extend(flags.map(String::from));
        Ok(Self { mock, key })
    }

    /// Each number gives another token.
    pub(in crate::bench) fn token(&self, user: &str, number: usize) -> Result<String> {
        let now = i64::try_from(UNIX_EPOCH.elapsed()?.as_secs())?;
        let claims = value!({
            "iss": self.mock.url(), "aud": "bench", "sub": user, "iat": now, "exp": now + 3600, "jti": number.to_string(),
        });
        let parts =
            [value!({"alg": "RS256", "kid": "only"}), claims].map(|part| BASE64.encode(json::to_vec(&part)));
        let (signed, mut signature) = (parts.join("."), vec![0; self.key.public_modulus_len()]);
        let outcome =
            self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature);
        outcome.ok().context("cannot sign a token")?;
        Ok(format!("{signed}.{}", BASE64.encode(signature)))
    }
}
