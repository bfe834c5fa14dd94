//! The keys that sign and verify tokens.

use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{self, EcdsaKeyPair, EcdsaSigningAlgorithm, KeyPair, ParsedPublicKey, RsaKeyPair};
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, VerificationAlgorithm};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use keelson_config::Files;
use serde_json::{Value as Json, json};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, X509Certificate};
use x509_parser::public_key::PublicKey as Numbers;

use crate::{ConfigError, config};

/// By their names in a token's header. A key suits exactly one.
const ALGORITHMS: [(&str, &dyn VerificationAlgorithm); 4] = [
    ("RS256", &signature::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY),
    ("ES256", &signature::ECDSA_P256_SHA256_FIXED),
    ("ES384", &signature::ECDSA_P384_SHA384_FIXED),
    ("ES512", &signature::ECDSA_P521_SHA512_FIXED),
];

const CURVES: [&EcdsaSigningAlgorithm; 3] = [
    &signature::ECDSA_P256_SHA256_FIXED_SIGNING,
    &signature::ECDSA_P384_SHA384_FIXED_SIGNING,
    &signature::ECDSA_P521_SHA512_FIXED_SIGNING,
];

pub(super) struct PublicKey {
    /// The `kid` of the tokens that it verifies, as stock derives it.
    pub(super) id: String,
    pub(super) algorithm: &'static str,
    key: ParsedPublicKey,
}

impl PublicKey {
    pub(super) fn load_all(files: &mut Files, flag: &str, path: &Path) -> Result<Vec<Self>, ConfigError> {
        files.parse(flag, path, "RSA or ECDSA keys or certificates in PEM", Self::parse_all)
    }

    /// Blocks are told apart by content, because tools disagree about their labels.
    pub(super) fn parse_all(file: &[u8]) -> Result<Vec<Self>, String> {
        let in_block = |der: &[u8]| match X509Certificate::from_der(der) {
            Ok((_, certificate)) => Self::parse(certificate.public_key().raw),
            Err(_) => SigningKey::parse(der).map(|key| key.public).or_else(|| Self::parse(der)),
        };
        let keys: Vec<_> =
            config::pem_blocks(file)?.iter().filter_map(|block| in_block(&block.contents)).collect();
        if keys.is_empty() { Err("there is no usable key in it".into()) } else { Ok(keys) }
    }

    pub(super) fn parse(der: &[u8]) -> Option<Self> {
        let suited = |&(name, algorithm)| Some((name, ParsedPublicKey::new(algorithm, der).ok()?));
        let (algorithm, key) = ALGORITHMS.iter().find_map(suited)?;
        let id = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, key.as_der().ok()?.as_ref()));
        Some(Self { id, algorithm, key })
    }

    /// As RFC 7517 writes it.
    pub(super) fn to_jwk(&self) -> Option<Json> {
        let der = self.key.as_der().ok()?;
        let (_, info) = SubjectPublicKeyInfo::from_der(der.as_ref()).ok()?;
        let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
        let (id, algorithm) = (&self.id, self.algorithm);
        match info.parsed().ok()? {
            Numbers::RSA(key) => {
                // DER puts a zero before a number whose first bit is set.
                let [n, e] =
                    [key.modulus, key.exponent].map(|der| encode(der.strip_prefix(&[0]).unwrap_or(der)));
                Some(json!({"use": "sig", "kty": "RSA", "kid": id, "alg": algorithm, "n": n, "e": e}))
            }
            Numbers::EC(point) => {
                let coordinates = point.data().strip_prefix(&[4])?;
                let (x, y) = coordinates.split_at(coordinates.len() / 2);
                let (curve, x, y) =
                    (algorithm.replace("ES", "P-").replace("512", "521"), encode(x), encode(y));
                Some(
                    json!({"use": "sig", "kty": "EC", "kid": id, "alg": algorithm, "crv": curve, "x": x, "y": y}),
                )
            }
            _ => None,
        }
    }

    pub(super) fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        self.key.verify_sig(message, signature).is_ok()
    }
}

pub(super) struct SigningKey {
    pub(super) public: PublicKey,
    pair: Pair,
}

enum Pair {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair),
}

impl SigningKey {
    pub(super) fn load(files: &mut Files, path: &Path) -> Result<Self, ConfigError> {
        let expected = "a private key in PEM: RSA of 2048 bits or more, P-256, P-384 or P-521";
        files.parse("service-account-signing-key-file", path, expected, |file| {
            let key = config::pem_blocks(file)?.iter().find_map(|block| Self::parse(&block.contents));
            key.ok_or("there is no usable private key in it".into())
        })
    }

    /// Reads PKCS#8, PKCS#1 or SEC1.
    pub(super) fn parse(der: &[u8]) -> Option<Self> {
        let (public, pair) = match RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der)) {
            Ok(pair) => (pair.public_key().as_der().ok()?, Pair::Rsa(pair)),
            Err(_) => {
                let pair =
                    CURVES.iter().find_map(|curve| EcdsaKeyPair::from_private_key_der(curve, der).ok())?;
                (pair.public_key().as_der().ok()?, Pair::Ecdsa(pair))
            }
        };
        Some(Self { public: PublicKey::parse(public.as_ref())?, pair })
    }

    pub(super) fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        let random = SystemRandom::new();
        match &self.pair {
            Pair::Ecdsa(pair) => Some(pair.sign(&random, message).ok()?.as_ref().to_vec()),
            Pair::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&RSA_PKCS1_SHA256, &random, message, &mut signature).ok()?;
                Some(signature)
            }
        }
    }
}
