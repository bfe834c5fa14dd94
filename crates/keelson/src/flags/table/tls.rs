//! The flags for the serving certificates, and the versions and suites of TLS.

use crate::flags::row::{Flag, flags};
use crate::flags::values::{directory, path, tls_version};

pub(super) const FLAGS: &[Flag] = flags! {
    "tls-cert-file" "FILE", "The serving certificate, followed by any intermediate ones.",
        |o, text| o.config.serving.certificate = path(text);
    "tls-private-key-file" "FILE", "The key of --tls-cert-file.",
        |o, text| o.config.serving.key = path(text);
    "cert-dir" "DIR" = "/var/run/kubernetes",
        "Without --tls-cert-file, where a self-signed apiserver.crt and apiserver.key are made and kept.",
        |o, text| o.config.cert_dir = directory(text)?.ok_or("give a directory")?;
    "tls-min-version" "VERSION" = "VersionTLS12", "VersionTLS12 or VersionTLS13.",
        |o, text| o.config.tls_min_version = tls_version(text)?;
    "tls-cipher-suites" "LIST", "It is not supported yet.", refused;
    "tls-sni-cert-key" "LIST", "It is not supported yet.", refused;
};
