//! Makes P-256 keys and certificates, and keeps them in a directory or in memory.
//!
//! A key is made once and never replaced. A certificate is issued again, for the same key, whenever
//! the one on disk would not do: so whatever trusted the old one goes on working.

mod subject;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use keelson_config::HeldFiles;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, PublicKeyData, SanType, SerialNumber,
};
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

use crate::{Error, files, keys};

const DAY: Duration = Duration::from_secs(86_400);
const AUTHORITY_DAYS: u32 = 3650;
/// Apple's systems refuse a server's certificate that is valid for over 825 days.
const LEAF_DAYS: u32 = 800;
/// A certificate is issued again when it has less than this left.
const RENEW_DAYS: u32 = 365;

pub(crate) struct Pki {
    directory: PathBuf,
    /// The files, if they are not to be written.
    held: Option<RefCell<HashMap<PathBuf, String>>>,
}

/// A certificate and its key, and where they are.
pub(crate) struct Identity {
    pub(crate) certificate: String,
    pub(crate) certificate_file: PathBuf,
    pub(crate) key: KeyPair,
    pub(crate) key_file: PathBuf,
}

pub(crate) enum Purpose<'a> {
    Authority,
    Server { hosts: Vec<String> },
    Client { group: &'a str },
}

impl Pki {
    pub(crate) fn open(directory: &Path) -> Result<Self, Error> {
        files::create_private_dir(directory)?;
        Ok(Self { directory: directory.into(), held: None })
    }

    pub(crate) fn in_memory() -> Self {
        Self { directory: "(in memory)".into(), held: Some(RefCell::default()) }
    }

    pub(crate) fn into_held_files(self) -> HeldFiles {
        self.held.unwrap_or_default().into_inner().into()
    }

    /// `NAME.key` and `NAME.crt`, which must be there.
    pub(crate) fn existing(directory: &Path, name: &str) -> Result<Identity, Error> {
        let [certificate_file, key_file] =
            ["crt", "key"].map(|kind| directory.join(format!("{name}.{kind}")));
        let read = |path: &Path| {
            let missing = || Error::new(format_args!("there is no file {path:?}"), "run `keelson up` first");
            files::read_if_present(path)?.ok_or_else(missing)
        };
        let key = parse_key(&read(&key_file)?, &key_file)?;
        Ok(Identity { certificate: read(&certificate_file)?, certificate_file, key, key_file })
    }

    /// `NAME.key`, and its path.
    pub(crate) fn key(&self, name: &str) -> Result<(KeyPair, PathBuf), Error> {
        let path = self.directory.join(format!("{name}.key"));
        if let Some(pem) = self.read(&path)? {
            return Ok((parse_key(&pem, &path)?, path));
        }
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(cannot_issue)?;
        self.write(&path, &key.serialize_pem(), files::write_durable)?;
        Ok((key, path))
    }

    /// `NAME.key` and `NAME.crt`, which is signed by `issuer`, or else by itself.
    pub(crate) fn identity(
        &self,
        name: &str,
        common_name: &str,
        purpose: Purpose<'_>,
        issuer: Option<&Identity>,
    ) -> Result<Identity, Error> {
        let (key, key_file) = self.key(name)?;
        let certificate_file = self.directory.join(format!("{name}.crt"));
        let wanted = parameters(common_name, purpose).map_err(cannot_issue)?;
        let present = self.read(&certificate_file)?;
        let certificate =
            match present.filter(|pem| still_serves(pem, &key, &wanted, issuer).unwrap_or(false)) {
                Some(pem) => pem,
                None => {
                    let pem = issue(wanted, &key, issuer).map_err(cannot_issue)?.pem();
                    self.write(&certificate_file, &pem, files::write_private)?;
                    pem
                }
            };
        Ok(Identity { certificate, certificate_file, key, key_file })
    }

    fn read(&self, path: &Path) -> Result<Option<String>, Error> {
        match &self.held {
            Some(held) => Ok(held.borrow().get(path).cloned()),
            None => files::read_if_present(path),
        }
    }

    fn write(
        &self,
        path: &Path,
        text: &str,
        to_disk: fn(&Path, &str) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(held) = &self.held else { return to_disk(path, text) };
        held.borrow_mut().insert(path.into(), text.into());
        Ok(())
    }
}

impl Identity {
    /// As an authority, signs a client certificate. Returns it in PEM.
    pub(crate) fn certify(
        &self,
        key: &KeyPair,
        user: &str,
        groups: &[String],
        lifetime: Duration,
    ) -> Result<String, Error> {
        let mut wanted = parameters(user, Purpose::Client { group: "" }).map_err(cannot_issue)?;
        wanted.not_after = (SystemTime::now() + lifetime).into();
        let draft = issue(wanted, key, Some(self)).map_err(cannot_issue)?;
        let certificate = subject::replace(draft.der(), user, groups, &self.key);
        Ok(keys::to_pem(&[certificate
            .ok_or_else(|| cannot_issue(rcgen::Error::CouldNotParseCertificate))?
            .into()]))
    }
}

fn parse_key(pem: &str, path: &Path) -> Result<KeyPair, Error> {
    let remedy = "restore it, or delete it to get a new one";
    KeyPair::from_pem(pem).map_err(|_| Error::new(format_args!("{path:?} holds no usable key"), remedy))
}

fn parameters(common_name: &str, purpose: Purpose<'_>) -> Result<CertificateParams, rcgen::Error> {
    let mut wanted = CertificateParams::default();
    wanted.distinguished_name = DistinguishedName::new();
    wanted.is_ca = IsCa::ExplicitNoCa;
    wanted.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    // Python's strict verification insists on it.
    wanted.use_authority_key_identifier_extension = true;
    let mut days = LEAF_DAYS;
    match purpose {
        Purpose::Authority => {
            wanted.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            wanted.key_usages.push(KeyUsagePurpose::KeyCertSign);
            days = AUTHORITY_DAYS;
        }
        Purpose::Server { hosts } => {
            wanted.subject_alt_names = CertificateParams::new(hosts)?.subject_alt_names;
            wanted.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        }
        Purpose::Client { group } => {
            wanted.distinguished_name.push(DnType::OrganizationName, group);
            wanted.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        }
    }
    wanted.distinguished_name.push(DnType::CommonName, common_name);
    // A client's clock may be behind.
    wanted.not_before = (SystemTime::now() - DAY).into();
    wanted.not_after = (SystemTime::now() + DAY * days).into();
    Ok(wanted)
}

fn issue(
    mut wanted: CertificateParams,
    key: &KeyPair,
    issuer: Option<&Identity>,
) -> Result<rcgen::Certificate, rcgen::Error> {
    // The default is a hash of the key, which a renewed certificate would share with the old one.
    wanted.serial_number = Some(SerialNumber::from_slice(uuid::Uuid::new_v4().as_bytes()));
    match issuer {
        Some(issuer) => wanted.signed_by(key, &Issuer::from_ca_cert_pem(&issuer.certificate, &issuer.key)?),
        None => wanted.self_signed(key),
    }
}

/// `None` if a certificate is damaged.
fn still_serves(
    pem: &str,
    key: &KeyPair,
    wanted: &CertificateParams,
    issuer: Option<&Identity>,
) -> Option<bool> {
    let der = |pem: &str| parse_x509_pem(pem.as_bytes()).ok().map(|(_, der)| der);
    let (own, signer) = (der(pem)?, der(issuer.map_or(pem, |issuer| &issuer.certificate))?);
    let (certificate, signer) = (own.parse_x509().ok()?, signer.parse_x509().ok()?);

    let names = certificate.subject_alternative_name().ok()?;
    let names = names.as_ref().map_or(&[][..], |names| &names.value.general_names);
    let is_named = |host: &SanType| match host {
        SanType::DnsName(name) => names.contains(&GeneralName::DNSName(name.as_str())),
        SanType::IpAddress(std::net::IpAddr::V4(ip)) => names.contains(&GeneralName::IPAddress(&ip.octets())),
        SanType::IpAddress(std::net::IpAddr::V6(ip)) => names.contains(&GeneralName::IPAddress(&ip.octets())),
        _ => false,
    };
    Some(
        certificate.validity().time_to_expiration().is_some_and(|left| left > DAY * RENEW_DAYS)
            && certificate.public_key().raw == key.subject_public_key_info()
            && certificate.verify_signature(Some(signer.public_key())).is_ok()
            && wanted.subject_alt_names.iter().all(is_named),
    )
}

pub(crate) fn cannot_issue(error: rcgen::Error) -> Error {
    Error::verbatim(format_args!("cannot make a certificate: {error}"))
}
