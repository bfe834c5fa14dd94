//! An issuer's public key, as RFC 7517 writes it.

use aws_lc_rs::signature::{
    self, EcdsaVerificationAlgorithm, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey,
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value as Json;

use crate::jwt::Signature;

static RSA: [(&str, &RsaParameters); 6] = [
    ("RS256", &signature::RSA_PKCS1_2048_8192_SHA256),
    ("RS384", &signature::RSA_PKCS1_2048_8192_SHA384),
    ("RS512", &signature::RSA_PKCS1_2048_8192_SHA512),
    ("PS256", &signature::RSA_PSS_2048_8192_SHA256),
    ("PS384", &signature::RSA_PSS_2048_8192_SHA384),
    ("PS512", &signature::RSA_PSS_2048_8192_SHA512),
];

static ECDSA: [(&str, &EcdsaVerificationAlgorithm); 3] = [
    ("ES256", &signature::ECDSA_P256_SHA256_FIXED),
    ("ES384", &signature::ECDSA_P384_SHA384_FIXED),
    ("ES512", &signature::ECDSA_P521_SHA512_FIXED),
];

/// The algorithms with which an ID token may be signed.
pub fn signing_algorithms() -> impl Iterator<Item = &'static str> {
    RSA.iter().map(|(name, _)| *name).chain(ECDSA.iter().map(|(name, _)| *name))
}

pub(super) struct Key {
    id: String,
    numbers: Numbers,
}

enum Numbers {
    Rsa(RsaPublicKeyComponents<Vec<u8>>),
    /// Uncompressed. Its length tells the curve.
    Point(Vec<u8>),
}

impl Key {
    /// `None` for a key of another type or use, which an issuer may well publish too.
    pub(super) fn read(jwk: &Json) -> Option<Self> {
        let text = |name| jwk.get(name).and_then(Json::as_str);
        let bytes = |name| BASE64_URL_SAFE_NO_PAD.decode(text(name)?.trim_end_matches('=')).ok();
        let number = |name| Some(bytes(name)?.into_iter().skip_while(|&byte| byte == 0).collect());
        let numbers = match (text("kty")?, text("use")) {
            (_, Some("enc")) => return None,
            ("RSA", _) => Numbers::Rsa(RsaPublicKeyComponents { n: number("n")?, e: number("e")? }),
            ("EC", _) => Numbers::Point([vec![4], bytes("x")?, bytes("y")?].concat()),
            _ => return None,
        };
        Some(Self { id: text("kid").unwrap_or_default().into(), numbers })
    }

    pub(super) fn made(&self, signature: &Signature<'_>) -> bool {
        let Signature { algorithm, message, bytes, .. } = signature;
        signature.may_be_by(&self.id)
            && match &self.numbers {
                Numbers::Rsa(key) => RSA
                    .iter()
                    .any(|(name, scheme)| name == algorithm && key.verify(scheme, message, bytes).is_ok()),
                Numbers::Point(point) => ECDSA.iter().any(|(name, curve)| {
                    name == algorithm && UnparsedPublicKey::new(*curve, point).verify(message, bytes).is_ok()
                }),
            }
    }
}
