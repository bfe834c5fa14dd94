//! Signs and verifies with this server's own keys.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde_json::{Value as Json, json};

use super::keys::{PublicKey, SigningKey};
use crate::jwt::Unverified;

pub(super) fn sign(key: &SigningKey, claims: &Json) -> Option<String> {
    let header = json!({"alg": key.public.algorithm, "kid": key.public.id});
    let signed = [&header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    let signature = BASE64.encode(key.sign(signed.as_bytes())?);
    Some(format!("{signed}.{signature}"))
}

/// The claims, if one of the keys signed them.
pub(super) fn verify(token: Unverified<'_>, keys: &[PublicKey]) -> Option<Json> {
    let signature = token.signature()?;
    let mut named =
        keys.iter().filter(|key| key.algorithm == signature.algorithm && signature.may_be_by(&key.id));
    named.any(|key| key.verifies(signature.message, &signature.bytes)).then_some(token.claims)
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::encoding::{AsDer, EcPrivateKeyRfc5915Der};
    use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
    use base64::prelude::BASE64_STANDARD;
    use rcgen::{CertificateParams, KeyPair};
    use x509_parser::asn1_rs::{Any, FromDer};

    use super::*;

    fn accepts(file: &str, token: &str) -> bool {
        let keys = PublicKey::parse_all(file.as_bytes()).unwrap();
        Unverified::parse(token.as_bytes()).and_then(|token| verify(token, &keys)).is_some()
    }

    fn pem(label: &str, der: &[u8]) -> String {
        format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der))
    }

    /// The key inside PKCS#8, which comes after a version and an algorithm.
    fn pkcs1(pkcs8: &[u8]) -> &[u8] {
        let skip = |der| Any::from_der(der).unwrap().0;
        Any::from_der(skip(skip(Any::from_der(pkcs8).unwrap().1.data))).unwrap().1.data
    }

    #[test]
    fn every_algorithm_and_form_of_key() {
        let stranger = KeyPair::generate().unwrap().public_key_pem();
        for (name, algorithm) in [
            ("RS256", &rcgen::PKCS_RSA_SHA256),
            ("ES256", &rcgen::PKCS_ECDSA_P256_SHA256),
            ("ES384", &rcgen::PKCS_ECDSA_P384_SHA384),
            ("ES512", &rcgen::PKCS_ECDSA_P521_SHA512),
        ] {
            let pair = KeyPair::generate_for(algorithm).unwrap();
            let key = SigningKey::parse(pair.serialized_der()).unwrap();
            assert_eq!(key.public.algorithm, name);
            let token = sign(&key, &json!({"iss": "here"})).unwrap();

            let certificate = CertificateParams::default().self_signed(&pair).unwrap().pem();
            let edited = format!("# keys\n{stranger}\n{}", pair.public_key_pem()).replace('\n', "\r\n");
            let mut files = vec![pair.serialize_pem(), pair.public_key_pem(), certificate, edited];
            if name == "RS256" {
                files.push(pem("RSA PRIVATE KEY", pkcs1(pair.serialized_der())));
            } else if let Ok(p256) =
                EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, pair.serialized_der())
            {
                let sec1: EcPrivateKeyRfc5915Der<'_> = p256.private_key().as_der().unwrap();
                files.push(pem("EC PARAMETERS", &[6, 1, 42]) + &pem("EC PRIVATE KEY", sec1.as_ref()));
            }
            for file in files {
                assert!(accepts(&file, &token), "{name} with {}", file.lines().next().unwrap());
            }
            assert!(!accepts(&stranger, &token));
        }
    }

    #[test]
    fn an_altered_token_is_refused() {
        let pair = KeyPair::generate().unwrap();
        let token = sign(&SigningKey::parse(pair.serialized_der()).unwrap(), &json!({"sub": "a"})).unwrap();
        let [header, claims, signature] = token.split('.').collect::<Vec<_>>()[..] else { panic!() };
        for altered in [
            format!("{header}.{}.{signature}", BASE64.encode(r#"{"sub":"b"}"#)),
            format!("{}.{claims}.", BASE64.encode(r#"{"alg":"none"}"#)),
            format!("{header}.{claims}."),
            format!("{header}.{claims}"),
            format!("{token}.{signature}"),
        ] {
            assert!(!accepts(&pair.public_key_pem(), &altered), "{altered}");
        }
    }
}
