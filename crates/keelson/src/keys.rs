//! Loads and checks the certificates and keys that flags name.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson_client::handshake::public_key;
use keelson_client::{Identity, Trust};
use keelson_config::{ConfigError, Files, Reloader};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::config::KeyFiles;
use crate::pki::{Pki, Purpose};
use crate::{Config, Error, files};

const SERVING_FLAGS: [&str; 2] = ["tls-cert-file", "tls-private-key-file"];

/// What `--tls-cert-file` names, or else what is in `--cert-dir`, or else a new self-signed one there.
pub(crate) fn serving(config: &Config, reloader: &Reloader) -> Result<Identity, Error> {
    if let Some(given) = identity(reloader, &config.serving, SERVING_FLAGS)? {
        return Ok(given);
    }
    let [certificate, key] = ["apiserver.crt", "apiserver.key"].map(|name| config.cert_dir.join(name));
    if !certificate.exists() {
        self_sign(config).map_err(|error| error.of_flag("cert-dir"))?;
    }
    Ok(reloader.load(move |files| read_pair(files, &certificate, &key, ["cert-dir"; 2]))?)
}

fn self_sign(config: &Config) -> Result<(), Error> {
    let pki = Pki::open(&config.cert_dir)?;
    let authority = pki.identity("apiserver-ca", "keelson-serving-ca", Purpose::Authority, None)?;
    let hosts = config.host_names();
    let leaf = pki.identity("apiserver", "keelson", Purpose::Server { hosts }, Some(&authority))?;
    // Clients such as envtest take this one file as their CA bundle.
    files::write_durable(&leaf.certificate_file, &(leaf.certificate + &authority.certificate))
}

/// The certificates of `--tls-cert-file` in PEM, if it is given.
pub(crate) fn given_serving_certificates(config: &Config) -> Result<Option<String>, Error> {
    let Some([certificate, key]) = pair(&config.serving, SERVING_FLAGS)? else { return Ok(None) };
    Ok(Some(to_pem(&read_pair(&mut Files::default(), certificate, key, SERVING_FLAGS)?.cert)))
}

/// A certificate and its key, which are reloaded. `flags` name the two files.
pub(crate) fn identity(
    reloader: &Reloader,
    given: &KeyFiles,
    flags: [&'static str; 2],
) -> Result<Option<Identity>, Error> {
    let Some([certificate, key]) = pair(given, flags)?.map(|paths| paths.map(Path::to_owned)) else {
        return Ok(None);
    };
    Ok(Some(reloader.load(move |files| read_pair(files, &certificate, &key, flags))?))
}

/// Believes the authorities in a file, which is reloaded.
pub(crate) fn trust(reloader: &Reloader, flag: &'static str, file: &Path) -> Result<Trust, Error> {
    let file = file.to_owned();
    Ok(Trust::Reloaded(reloader.load(move |files| read_chain(files, flag, &file))?))
}

fn pair<'a>(given: &'a KeyFiles, flags: [&str; 2]) -> Result<Option<[&'a Path; 2]>, Error> {
    match (&given.certificate, &given.key) {
        (Some(certificate), Some(key)) => Ok(Some([certificate, key])),
        (None, None) => Ok(None),
        _ => Err(Error::new(
            format_args!("only one of --{} and --{} is given", flags[0], flags[1]),
            "give both",
        )),
    }
}

fn read_pair(
    files: &mut Files,
    certificate: &Path,
    key: &Path,
    [certificate_flag, key_flag]: [&str; 2],
) -> Result<CertifiedKey, ConfigError> {
    let chain = read_chain(files, certificate_flag, certificate)?;
    let der = PrivateKeyDer::from_pem_slice(&files.read(key_flag, key)?).ok();
    let signer = der.and_then(keelson_client::signer).ok_or_else(|| {
        let remedy = "give an RSA, ECDSA or Ed25519 key in PEM, without a passphrase";
        ConfigError::new(key_flag, format_args!("{key:?} holds no usable key"), remedy)
    })?;
    // Not by `CertifiedKey::keys_match`, which refuses X.509 v1.
    let certified = chain.first().and_then(public_key);
    if certified.is_none() || certified != signer.public_key() {
        let cause = format_args!("{key:?} is not the key of {certificate:?}");
        return Err(ConfigError::new(key_flag, cause, "give a matching pair"));
    }
    Ok(CertifiedKey::new(chain, signer))
}

pub(crate) fn read_chain(
    files: &mut Files,
    flag: &str,
    path: &Path,
) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&files.read(flag, path)?).collect();
    let is_whole = |chain: &Vec<CertificateDer<'_>>| {
        !chain.is_empty() && chain.iter().all(|certificate| public_key(certificate).is_some())
    };
    chain.ok().filter(is_whole).ok_or_else(|| {
        ConfigError::new(
            flag,
            format_args!("{path:?} holds no usable certificate"),
            "give certificates in PEM",
        )
    })
}

pub(crate) fn to_pem(chain: &[CertificateDer<'_>]) -> String {
    const BYTES_PER_LINE: usize = 48;
    let block = |certificate: &CertificateDer<'_>| {
        let lines: String =
            certificate.chunks(BYTES_PER_LINE).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
        format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
    };
    chain.iter().map(block).collect()
}
