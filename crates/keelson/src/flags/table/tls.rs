//! The flags for the serving certificates, and the versions and suites of TLS.

use keelson_server::{Suite, TlsVersion};

use crate::config::KeyFiles;
use crate::flags::row::{Flag, flags};
use crate::flags::values::{choice, directory, list, path};

pub(super) const FLAGS: &[Flag] = flags! {
    "tls-cert-file" "FILE", "The serving certificate, followed by any intermediate ones.",
        |o, text| o.config.serving.certificate = path(text);
    "tls-private-key-file" "FILE", "The key of --tls-cert-file.",
        |o, text| o.config.serving.key = path(text);
    "cert-dir" "DIR" = "/var/run/kubernetes",
        "Without --tls-cert-file, where a self-signed apiserver.crt and apiserver.key are made and kept.",
        |o, text| o.config.cert_dir = directory(text)?.ok_or("give a directory")?;
    "tls-min-version" "VERSION" = "VersionTLS12", "VersionTLS12 or VersionTLS13. An older one counts as VersionTLS12.",
        |o, text| o.config.tls.min_version = if text.is_empty() { TlsVersion::default() } else { choice(text, &VERSIONS)? };
    "tls-cipher-suites" "LIST",
        "The suites for TLS 1.2, by their IANA names. Those with CBC, RC4 or no forward secrecy are dropped.",
        |o, text| o.config.tls.suites.extend(suites(text)?);
    "tls-sni-cert-key" "CERT,KEY[:NAME,...]",
        "One more serving certificate, for these host names, wildcards or addresses, or else for its own. It may be repeated.",
        |o, text| o.config.tls.sni.push(named_files(text)?);
};

const VERSIONS: [(&str, TlsVersion); 4] = [
    ("VersionTLS10", TlsVersion::Older),
    ("VersionTLS11", TlsVersion::Older),
    ("VersionTLS12", TlsVersion::V1_2),
    ("VersionTLS13", TlsVersion::V1_3),
];

fn suites(text: &str) -> Result<Vec<Suite>, String> {
    let suite = |name: &String| Suite::named(name).ok_or_else(|| format!("there is no suite named {name:?}"));
    list(text)?.iter().map(suite).collect()
}

fn named_files(text: &str) -> Result<(KeyFiles, Vec<String>), String> {
    let (files, names) = match text.split_once(':') {
        Some((files, names)) => (files, names.split(',').map(|name| name.trim().to_owned()).collect()),
        None => (text, Vec::new()),
    };
    match files.split(',').map(|file| path(file.trim())).collect::<Vec<_>>().as_slice() {
        [certificate @ Some(_), key @ Some(_)] if !names.iter().any(String::is_empty) => {
            Ok((KeyFiles { certificate: certificate.clone(), key: key.clone() }, names))
        }
        _ => Err("give a.crt,a.key or a.crt,a.key:a.example,*.b.example".into()),
    }
}
