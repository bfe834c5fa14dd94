//! Builds a path of signatures from a client's certificate to a trusted one.
//!
//! The usual library for this refuses X.509 v1, which `openssl x509 -req` long made by default.

use std::ops::RangeInclusive;

use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use x509_parser::asn1_rs::{BitString, Oid};
use x509_parser::oid_registry as oids;
use x509_parser::prelude::{AlgorithmIdentifier, X509Certificate};
use x509_parser::verify::verify_signature;

use super::constraints::{Check, fit_for_clients, may_issue};

/// Look-alike intermediates could otherwise make the search exponential.
const MAX_SIGNATURE_CHECKS: usize = 32;

type Certificates<'c> = &'c [X509Certificate<'c>];

/// From the leaf up. A path that holds `now` is preferred, but another is still an
/// answer: a connection may outlast the wait for a fresh certificate to become valid.
pub(super) fn find<'c>(
    leaf: &'c X509Certificate<'c>,
    intermediates: Certificates<'c>,
    roots: Certificates<'c>,
    now: i64,
) -> Result<Vec<&'c X509Certificate<'c>>, &'static str> {
    fit_for_clients(leaf)?;
    if roots.iter().any(|root| root.as_raw() == leaf.as_raw()) {
        return Ok(vec![leaf]);
    }
    let mut search = Search { intermediates, roots, path: vec![leaf], checks_left: MAX_SIGNATURE_CHECKS };
    search.extend(leaf, Some(now)).or_else(|_| search.extend(leaf, None))?;
    Ok(search.path)
}

/// The time during which a path holds.
pub(super) fn common_validity(path: &[&X509Certificate<'_>]) -> RangeInclusive<i64> {
    let common =
        |a: RangeInclusive<i64>, b: RangeInclusive<i64>| *a.start().max(b.start())..=*a.end().min(b.end());
    path.iter().copied().map(validity).fold(i64::MIN..=i64::MAX, common)
}

struct Search<'c> {
    intermediates: Certificates<'c>,
    roots: Certificates<'c>,
    /// From the leaf up.
    path: Vec<&'c X509Certificate<'c>>,
    checks_left: usize,
}

impl<'c> Search<'c> {
    /// Completes the path, which ends in `child`, or leaves it as it was.
    fn extend(&mut self, child: &X509Certificate<'_>, valid_at: Option<i64>) -> Check {
        let roots = self.roots.iter().map(|root| (root, true));
        let mut failure = "the client certificate is signed by an unknown authority";
        for (parent, is_root) in roots.chain(self.intermediates.iter().map(|parent| (parent, false))) {
            if parent.subject().as_raw() != child.issuer().as_raw()
                || valid_at.is_some_and(|now| !validity(parent).contains(&now))
                || self.path.iter().any(|used| used.as_raw() == parent.as_raw())
            {
                continue;
            }
            self.checks_left =
                self.checks_left.checked_sub(1).ok_or("the client's chain has too many paths")?;
            let mut outcome =
                check_signature(child, parent).and_then(|()| may_issue(parent, is_root, &self.path));
            self.path.push(parent);
            if outcome.is_ok() && !is_root {
                outcome = self.extend(parent, valid_at);
            }
            let Err(why) = outcome else { return Ok(()) };
            failure = why;
            self.path.pop();
        }
        Err(failure)
    }
}

fn validity(certificate: &X509Certificate<'_>) -> RangeInclusive<i64> {
    certificate.validity().not_before.timestamp()..=certificate.validity().not_after.timestamp()
}

/// The parser's own table lacks P-521 and SHA-512. A key on another curve fails its check.
const ECDSA: [(Oid<'static>, [&dyn VerificationAlgorithm; 3]); 3] = {
    use signature::*;
    [
        (
            oids::OID_SIG_ECDSA_WITH_SHA256,
            [&ECDSA_P256_SHA256_ASN1, &ECDSA_P384_SHA256_ASN1, &ECDSA_P521_SHA256_ASN1],
        ),
        (
            oids::OID_SIG_ECDSA_WITH_SHA384,
            [&ECDSA_P256_SHA384_ASN1, &ECDSA_P384_SHA384_ASN1, &ECDSA_P521_SHA384_ASN1],
        ),
        (
            oids::OID_SIG_ECDSA_WITH_SHA512,
            [&ECDSA_P256_SHA512_ASN1, &ECDSA_P384_SHA512_ASN1, &ECDSA_P521_SHA512_ASN1],
        ),
    ]
};

fn check_signature(child: &X509Certificate<'_>, parent: &X509Certificate<'_>) -> Check {
    let algorithm = &child.signature_algorithm;
    if [oids::OID_PKCS1_SHA1WITHRSA, oids::OID_SHA1_WITH_RSA].contains(&algorithm.algorithm) {
        return Err("a client certificate is signed with SHA-1");
    }
    let signed = is_signed_by(parent, child.tbs_certificate.as_ref(), algorithm, &child.signature_value);
    signed.then_some(()).ok_or("a client certificate's signature is not its issuer's")
}

pub(super) fn is_signed_by(
    issuer: &X509Certificate<'_>,
    message: &[u8],
    algorithm: &AlgorithmIdentifier<'_>,
    signature: &BitString<'_>,
) -> bool {
    let key = issuer.public_key();
    match ECDSA.iter().find(|(oid, _)| *oid == algorithm.algorithm) {
        Some((_, curves)) => curves
            .iter()
            .any(|&curve| UnparsedPublicKey::new(curve, key.raw).verify(message, &signature.data).is_ok()),
        None => verify_signature(key, algorithm, signature, message).is_ok(),
    }
}
