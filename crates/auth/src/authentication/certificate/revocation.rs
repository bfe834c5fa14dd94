//! Reads `--client-crl-file`: the certificates that their issuers have revoked.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use keelson_config::{ConfigError, Files};
use x509_parser::prelude::{ASN1Time, CertificateRevocationList, FromDer, ReasonCode, X509Certificate};

use super::path::is_signed_by;
use crate::config;

pub(in crate::authentication) const REVOKED: &str = "the client certificate, or its issuer's, is revoked";

/// Serial numbers, by the name of their issuer. Both are in DER.
#[derive(Default)]
pub(in crate::authentication) struct Revocations(HashMap<Vec<u8>, HashSet<Vec<u8>>>);

impl Revocations {
    pub(in crate::authentication) fn load(
        files: &mut Files,
        path: &Path,
        authorities: &[X509Certificate<'_>],
    ) -> Result<Self, ConfigError> {
        files.parse("client-crl-file", path, "revocation lists in PEM, or one in DER", |file| {
            let lists: Vec<_> = match CertificateRevocationList::from_der(file) {
                Ok(([], _)) => vec![file.to_vec()],
                _ => {
                    let blocks = config::pem_blocks(file)?.into_iter();
                    blocks.filter(|block| block.label == "X509 CRL").map(|block| block.contents).collect()
                }
            };
            let mut all = Self::default();
            for (number, der) in (1..).zip(&lists) {
                all.add(der, authorities).map_err(|why| format!("list {number} {why}"))?;
            }
            if lists.is_empty() { Err("there is no revocation list in it".into()) } else { Ok(all) }
        })
    }

    fn add(&mut self, der: &[u8], authorities: &[X509Certificate<'_>]) -> Result<(), &'static str> {
        let (_, list) = CertificateRevocationList::from_der(der).map_err(|_| "is malformed")?;
        let issuer = list.issuer();
        let namesakes: Vec<_> =
            authorities.iter().filter(|ca| ca.subject().as_raw() == issuer.as_raw()).collect();
        let signed = |ca: &&X509Certificate<'_>| {
            is_signed_by(ca, list.tbs_cert_list.as_ref(), &list.signature_algorithm, &list.signature_value)
        };
        if namesakes.is_empty() {
            // Only clients have an intermediate CA's certificate. The file is trusted as the CA file is.
            tracing::info!("a revocation list is from {:?}, which is in no CA file", issuer.to_string());
        } else if !namesakes.iter().any(signed) {
            return Err("is not signed by the CA that it names");
        }
        if list.next_update().is_some_and(|due| due < ASN1Time::now()) {
            tracing::warn!(
                "the revocation list from {:?} is past its next update, and still applies",
                issuer.to_string()
            );
        }
        let revoked = list.iter_revoked_certificates();
        let revoked =
            revoked.filter(|entry| !matches!(entry.reason_code(), Some((_, ReasonCode::RemoveFromCRL))));
        self.0
            .entry(issuer.as_raw().to_vec())
            .or_default()
            .extend(revoked.map(|entry| entry.serial().to_bytes_be()));
        Ok(())
    }

    pub(super) fn include(&self, certificate: &X509Certificate<'_>) -> bool {
        let serials = self.0.get(certificate.issuer().as_raw());
        serials.is_some_and(|serials| serials.contains(&certificate.serial.to_bytes_be()))
    }
}
