//! Whether a TLS Secret's certificate and key belong together.

use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::PrivateKeyDer;
use x509_parser::pem::Pem;
use x509_parser::public_key::PublicKey;

use crate::table::join;

/// The sizes of RSA key that can be loaded here. Other software takes smaller ones too.
const LOADABLE_RSA_BITS: std::ops::RangeInclusive<usize> = 2048..=8192;

/// The error is the warning that the client gets.
pub(super) fn check(certificate: &[u8], key: &[u8]) -> Result<(), String> {
    let certificate = find_block(certificate, "certificate", |label| label == "CERTIFICATE")
        .map_err(|skipped| skipped.explain(is_key, SWITCHED, "\"CERTIFICATE\" PEM block"))?;
    let key = find_block(key, "key", is_key).map_err(|skipped| {
        skipped.explain(
            |label| label == "CERTIFICATE",
            NOT_A_KEY,
            "PEM block with type ending in \"PRIVATE KEY\"",
        )
    })?;

    let certificate = certificate.parse_x509().map_err(|_| "x509: malformed certificate")?;
    let certified = certificate.public_key();
    if matches!(certified.parsed(), Ok(PublicKey::RSA(rsa)) if !LOADABLE_RSA_BITS.contains(&rsa.key_size())) {
        return Ok(());
    }
    let key =
        PrivateKeyDer::try_from(key.contents.as_slice()).ok().and_then(|key| any_supported_type(&key).ok());
    let key = key.ok_or("tls: failed to parse private key")?;
    let Some(public) = key.public_key().filter(|public| public.as_ref() != certified.raw) else {
        return Ok(());
    };

    let algorithm = certified.algorithm.algorithm.as_bytes();
    Err(match public.windows(algorithm.len().max(1)).take(16).any(|bytes| bytes == algorithm) {
        true => "tls: private key does not match public key".into(),
        false => "tls: private key type does not match public key type".into(),
    })
}

const SWITCHED: &str = "tls: failed to find certificate PEM data in certificate input, but did find a private key; \
                        PEM inputs may have been switched";
const NOT_A_KEY: &str = "tls: found a certificate rather than a key in the PEM for the private key";

fn is_key(label: &str) -> bool {
    label.ends_with("PRIVATE KEY")
}

/// The blocks of an input that has none of the wanted type.
struct Skipped {
    input: &'static str,
    labels: Vec<String>,
}

fn find_block(text: &[u8], input: &'static str, wanted: fn(&str) -> bool) -> Result<Pem, Skipped> {
    let mut labels = Vec::new();
    for block in Pem::iter_from_buffer(text).map_while(Result::ok) {
        if wanted(&block.label) {
            return Ok(block);
        }
        labels.push(block.label);
    }
    Err(Skipped { input, labels })
}

impl Skipped {
    fn explain(self, belongs_in_other: fn(&str) -> bool, switched: &str, wanted: &str) -> String {
        let input = self.input;
        match self.labels.as_slice() {
            [] => format!("tls: failed to find any PEM data in {input} input"),
            [only] if belongs_in_other(only) => switched.to_owned(),
            labels => format!(
                "tls: failed to find {wanted} in {input} input after skipping PEM blocks of the following types: [{}]",
                join(labels, " ")
            ),
        }
    }
}
