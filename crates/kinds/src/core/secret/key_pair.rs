//! Whether a TLS Secret's certificate and key belong together.

use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::PrivateKeyDer;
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
    let key =
        PrivateKeyDer::try_from(key.contents.as_slice()).ok().and_then(|key| any_supported_type(&key).ok());
    let key = key.ok_or("tls: the private key in tls.key cannot be read")?;
    let belongs = key.public_key().is_none_or(|public| public.as_ref() == certified.raw);
    must(belongs, "tls: tls.key is not the key of tls.crt")
}

fn blocks(text: &[u8]) -> impl Iterator<Item = Pem> {
    Pem::iter_from_buffer(text).map_while(Result::ok)
}
