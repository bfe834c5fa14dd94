//! Client certificates: whether a trusted CA vouches for one, and whom it names.

mod constraints;
mod path;
mod revocation;
#[cfg(test)]
mod tests;

use std::fmt::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use jiff::Timestamp;
use keelson_config::Files;
use keelson_object::Str;
use keelson_registry::UserInfo;
use rustls_pki_types::CertificateDer;
use x509_parser::asn1_rs::{Oid, Tag, oid};
use x509_parser::oid_registry::{OID_X509_COMMON_NAME, OID_X509_ORGANIZATION_NAME};
use x509_parser::prelude::{FromDer, X509Certificate, X509CertificationRequest, X509Name};

pub(super) use self::revocation::{REVOKED, Revocations};
use super::Rejection;
use crate::identity::{CREDENTIAL_ID, authenticated};
use crate::{ConfigError, config};

const MAX_CHAIN_LENGTH: usize = 16;
const UID_ATTRIBUTE: Oid<'static> = oid!(1.3.6.1.4.1.57683.2);

/// The certificates of one flag's CA files, in DER.
pub(super) struct Authorities(Vec<Vec<u8>>);

/// What a chain proves for as long as all of its certificates are valid.
#[derive(Clone)]
pub(super) struct Verified<T> {
    proof: T,
    /// In Unix seconds.
    validity: RangeInclusive<i64>,
}

impl<T> Verified<T> {
    pub(super) fn current(&self) -> Result<&T, Rejection> {
        self.at(Timestamp::now().as_second())
    }

    fn at(&self, now: i64) -> Result<&T, Rejection> {
        let valid = self.validity.contains(&now);
        valid.then_some(&self.proof).ok_or("the client certificate has expired or is not yet valid".into())
    }
}

impl Authorities {
    /// `None` if there is no file.
    pub(super) fn load(
        files: &mut Files,
        flag: &str,
        paths: &[PathBuf],
    ) -> Result<Option<Self>, ConfigError> {
        let each: Result<Vec<_>, ConfigError> =
            paths.iter().map(|path| Self::read(files, flag, path)).collect();
        Ok(each?.into_iter().reduce(|all, next| Self([all.0, next.0].concat())))
    }

    fn read(files: &mut Files, flag: &str, path: &Path) -> Result<Self, ConfigError> {
        files.parse(flag, path, "CA certificates in PEM", |file| {
            let blocks = config::pem_blocks(file)?.into_iter().filter(|block| block.label == "CERTIFICATE");
            let certificates: Vec<_> = blocks.map(|block| block.contents).collect();
            match certificates.iter().position(|der| parse(der).is_none()) {
                Some(index) => Err(format!("certificate {} is malformed", index + 1)),
                None if certificates.is_empty() => Err("there is no certificate in it".into()),
                None => Ok(Self(certificates)),
            }
        })
    }

    /// Finds a path from the chain's leaf to one of these CAs, and lets `prove` read the leaf.
    pub(super) fn verify<T>(
        &self,
        chain: &[CertificateDer<'_>],
        revocations: Option<&Revocations>,
        now: i64,
        prove: impl FnOnce(&X509Certificate<'_>) -> Result<T, Rejection>,
    ) -> Result<Verified<T>, Rejection> {
        if chain.len() > MAX_CHAIN_LENGTH {
            return Err(format!("the client sent over {MAX_CHAIN_LENGTH} certificates").into());
        }
        let chain: Vec<_> = chain.iter().map(|der| parse(der)).collect::<Option<_>>().unwrap_or_default();
        let (leaf, intermediates) = chain.split_first().ok_or("a client certificate is malformed")?;
        let roots: Vec<_> = self.parsed().collect();
        let path = path::find(leaf, intermediates, &roots, now)?;
        if revocations.is_some_and(|revoked| path.iter().any(|certificate| revoked.include(certificate))) {
            return Err(REVOKED.into());
        }
        Ok(Verified { proof: prove(leaf)?, validity: path::common_validity(&path) })
    }

    pub(super) fn parsed(&self) -> impl Iterator<Item = X509Certificate<'_>> {
        self.0.iter().filter_map(|der| parse(der))
    }
}

/// The user that a verified certificate names. One without a common name names nobody.
pub(super) fn user(leaf: &X509Certificate<'_>, reads_uid: bool) -> Result<Option<Arc<UserInfo>>, Rejection> {
    let name = common_name(leaf.subject())?;
    if name.is_empty() {
        return Ok(None);
    }
    let uid = match attributes(leaf.subject(), &UID_ATTRIBUTE)?.as_slice() {
        _ if !reads_uid => Str::default(),
        [] => Str::default(),
        [uid] if !uid.is_empty() => uid.into(),
        _ => return Err("the client certificate has an empty UID, or several".into()),
    };
    let mut credential = String::from("X509SHA256=");
    for byte in digest(&SHA256, leaf.as_raw()).as_ref() {
        _ = write!(credential, "{byte:02x}");
    }
    Ok(Some(Arc::new(authenticated(UserInfo {
        name: name.into(),
        uid,
        groups: attributes(leaf.subject(), &OID_X509_ORGANIZATION_NAME)?.into_iter().map(Str::from).collect(),
        extra: [(CREDENTIAL_ID.into(), vec![credential.into()])].into(),
    }))))
}

/// The user that a certificate would name, if it were issued for this request in PEM.
pub fn requested_user(request: &[u8]) -> Option<UserInfo> {
    let blocks = config::pem_blocks(request).ok()?;
    let [block] = blocks.as_slice() else { return None };
    let (_, request) = X509CertificationRequest::from_der(&block.contents).ok()?;
    let subject = &request.certification_request_info.subject;
    let groups = attributes(subject, &OID_X509_ORGANIZATION_NAME).ok()?.into_iter().map(Str::from).collect();
    let user = UserInfo { name: common_name(subject).ok()?.into(), groups, ..UserInfo::default() };
    (block.label == "CERTIFICATE REQUEST").then_some(user)
}

/// The last one, as Go reads it, so that a signer written in Go and this server see the same name.
pub(super) fn common_name(subject: &X509Name<'_>) -> Result<String, Rejection> {
    Ok(attributes(subject, &OID_X509_COMMON_NAME)?.pop().unwrap_or_default())
}

fn attributes(subject: &X509Name<'_>, wanted: &Oid<'_>) -> Result<Vec<String>, Rejection> {
    let found = subject.iter_attributes().filter(|attribute| attribute.attr_type() == wanted);
    let texts = found.map(|attribute| match (attribute.attr_value().tag(), attribute.as_slice()) {
        (Tag::T61String, latin1) => Some(latin1.iter().copied().map(char::from).collect()),
        (Tag::BmpString, utf16) => match utf16.as_chunks() {
            (units, []) => {
                char::decode_utf16(units.iter().copied().map(u16::from_be_bytes)).map(Result::ok).collect()
            }
            _ => None,
        },
        _ => attribute.as_str().ok().map(str::to_owned),
    });
    texts.collect::<Option<_>>().ok_or("the client certificate's subject is not text".into())
}

fn parse(der: &[u8]) -> Option<X509Certificate<'_>> {
    let (rest, certificate) = X509Certificate::from_der(der).ok()?;
    rest.is_empty().then_some(certificate)
}
