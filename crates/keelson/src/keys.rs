//! Loads and checks the certificates and keys that flags name.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson_client::handshake::public_key;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::config::KeyFiles;
use crate::pki::{Pki, Purpose};
use crate::{Config, Error, files};

/// Certificates, the leaf first, and the leaf's key.
pub(crate) struct Credential {
    pub(crate) certificates: Certificates,
    pub(crate) key: CertifiedKey,
}

pub(crate) struct Certificates {
    pub(crate) chain: Vec<CertificateDer<'static>>,
    /// Only the certificates: their file may hold a key as well.
    pub(crate) pem: String,
}

/// What `--tls-cert-file` names, or else what is in `--cert-dir`, or else a new self-signed one there.
pub(crate) fn serving(config: &Config) -> Result<Credential, Error> {
    if let Some(given) = load_serving(config)? {
        return Ok(given);
    }
    let [certificate, key] = ["apiserver.crt", "apiserver.key"].map(|name| config.cert_dir.join(name));
    if !certificate.exists() {
        self_sign(config).map_err(|error| error.of_flag("cert-dir"))?;
    }
    load(&certificate, &key, ["cert-dir"; 2])
}

fn self_sign(config: &Config) -> Result<(), Error> {
    let pki = Pki::open(&config.cert_dir)?;
    let authority = pki.identity("apiserver-ca", "keelson-serving-ca", Purpose::Authority, None)?;
    let hosts = config.host_names();
    let leaf = pki.identity("apiserver", "keelson", Purpose::Server { hosts }, Some(&authority))?;
    // Clients such as envtest take this one file as their CA bundle.
    files::write_durable(&leaf.certificate_file, &(leaf.certificate + &authority.certificate))
}

pub(crate) fn load_serving(config: &Config) -> Result<Option<Credential>, Error> {
    load_if_given(&config.serving, ["tls-cert-file", "tls-private-key-file"])
}

pub(crate) fn load_if_given(given: &KeyFiles, flags: [&str; 2]) -> Result<Option<Credential>, Error> {
    match (&given.certificate, &given.key) {
        (Some(certificate), Some(key)) => load(certificate, key, flags).map(Some),
        (None, None) => Ok(None),
        _ => Err(Error::new(
            format_args!("only one of --{} and --{} is given", flags[0], flags[1]),
            "give both",
        )),
    }
}

fn load(
    certificate: &Path,
    key: &Path,
    [certificate_flag, key_flag]: [&str; 2],
) -> Result<Credential, Error> {
    let certificates = read_certificates(certificate).map_err(|error| error.of_flag(certificate_flag))?;
    let pair = || {
        let unusable = || {
            let remedy = "give an RSA, ECDSA or Ed25519 key in PEM, without a passphrase";
            Error::new(format_args!("{key:?} holds no usable key"), remedy)
        };
        let der = PrivateKeyDer::from_pem_slice(files::read(key)?.as_bytes()).map_err(|_| unusable())?;
        let signer = aws_lc_rs::sign::any_supported_type(&der).map_err(|_| unusable())?;
        // Not by `CertifiedKey::keys_match`, which refuses X.509 v1.
        let certified = certificates.chain.first().and_then(public_key);
        if certified.is_none() || certified != signer.public_key() {
            return Err(Error::new(
                format_args!("{key:?} is not the key of {certificate:?}"),
                "give a matching pair",
            ));
        }
        Ok(CertifiedKey::new(certificates.chain.clone(), signer))
    };
    let key = pair().map_err(|error| error.of_flag(key_flag))?;
    Ok(Credential { certificates, key })
}

pub(crate) fn read_certificates(path: &Path) -> Result<Certificates, Error> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(files::read(path)?.as_bytes()).collect();
    let is_whole = |chain: &Vec<CertificateDer<'_>>| {
        !chain.is_empty() && chain.iter().all(|certificate| public_key(certificate).is_some())
    };
    let unusable =
        || Error::new(format_args!("{path:?} holds no usable certificate"), "give certificates in PEM");
    let chain = chain.ok().filter(is_whole).ok_or_else(unusable)?;
    Ok(Certificates { pem: chain.iter().map(to_pem).collect(), chain })
}

fn to_pem(certificate: &CertificateDer<'_>) -> String {
    const BYTES_PER_LINE: usize = 48;
    let lines: String =
        certificate.chunks(BYTES_PER_LINE).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}
