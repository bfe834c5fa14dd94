//! The listener's TLS, from its flags.

use keelson_auth::ClientTrust;
use keelson_client::Identity;
use keelson_config::{Live, Reloader};
use keelson_server::{NamedIdentity, Suite, Tls, TlsOptions, TlsVersion};

use crate::config::KeyFiles;
use crate::{Config, Error, keys};

#[derive(Clone, Debug, Default)]
pub(crate) struct TlsConfig {
    pub(crate) min_version: TlsVersion,
    pub(crate) suites: Vec<Suite>,
    /// Each with the names that it serves.
    pub(crate) sni: Vec<(KeyFiles, Vec<String>)>,
}

pub(crate) fn listener(
    config: &Config,
    identity: Identity,
    clients: Live<ClientTrust>,
    reloader: &Reloader,
) -> Result<Tls, Error> {
    let TlsConfig { min_version, suites, sni } = config.tls.clone();
    if min_version == TlsVersion::Older {
        tracing::info!("--tls-min-version: TLS 1.0 and 1.1 are not offered, so the lowest version is 1.2");
    }
    let dropped: Vec<_> = suites.iter().filter(|suite| !suite.is_offered()).map(|suite| suite.name).collect();
    if !dropped.is_empty() {
        if dropped.len() == suites.len() && min_version != TlsVersion::V1_3 {
            let remedy = "add an ECDHE suite with GCM or CHACHA20_POLY1305";
            return Err(Error::new("none of these suites is offered", remedy).of_flag("tls-cipher-suites"));
        }
        tracing::info!("--tls-cipher-suites: these are not offered, and are dropped: {}", dropped.join(", "));
    }
    let mut named = Vec::new();
    for (files, names) in sni {
        let identity = keys::identity(reloader, &files, ["tls-sni-cert-key"; 2])?;
        named.extend(identity.map(|identity| NamedIdentity { identity, names }));
    }
    let offers_http2 = !config.disable_http2;
    Tls::new(TlsOptions { identity, named, min_version, suites, clients, offers_http2 })
        .map_err(Error::verbatim)
}
