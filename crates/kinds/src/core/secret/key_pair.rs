//! Whether a TLS Secret's certificate and key belong together.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};
use x509_parser::pem::Pem;
use x509_parser::public_key::PublicKey;

use crate::validation::{Verdict, must};

/// The sizes of RSA key that can be loaded here. Other software takes smaller ones too.
const LOADABLE_RSA_BITS: std::ops::RangeInclusive<usize> = 2048..=8192;

/// The error is the warning that the client gets.
pub(super) fn check(certificate: &[u8], key: &[u8]) -> Verdict {
    let certificate = blocks(certificate).find(|block| block.label == "CERTIFICATE");
    let certificate = certificate.ok_or("tls: tls.crt holds no certificate in PEM")?;
    let key = blocks(key).find(|block| block.label.ends_with("PRIVATE KEY"));
    let key = key.ok_or("tls: tls.key holds no private key in PEM")?;

    let certificate = certificate.parse_x509().map_err(|_| "x509: malformed certificate")?;
    let certified = certificate.public_key();
    if matches!(certified.parsed(), Ok(PublicKey::RSA(rsa)) if !LOADABLE_RSA_BITS.contains(&rsa.key_size())) {
        return Ok(());
    }
    let public = public_key(&key.contents).ok_or("tls: the private key in tls.key cannot be read")?;
    must(public == certified.raw, "tls: tls.key is not the key of tls.crt")
}

/// As a certificate holds it.
fn public_key(private: &[u8]) -> Option<Vec<u8>> {
    let curves = [
        &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
        &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
        &signature::ECDSA_P521_SHA512_ASN1_SIGNING,
    ];
    let rsa = || RsaKeyPair::from_pkcs8(private).or_else(|_| RsaKeyPair::from_der(private)).ok();
    let ecdsa = || curves.iter().find_map(|curve| EcdsaKeyPair::from_private_key_der(curve, private).ok());
    let public = (rsa().map(|pair| pair.public_key().as_der()))
        .or_else(|| Some(ecdsa()?.public_key().as_der()))
        .or_else(|| Some(Ed25519KeyPair::from_pkcs8(private).ok()?.public_key().as_der()));
    Some(public?.ok()?.as_ref().to_vec())
}

fn blocks(text: &[u8]) -> impl Iterator<Item = Pem> {
    Pem::iter_from_buffer(text).map_while(Result::ok)
}
