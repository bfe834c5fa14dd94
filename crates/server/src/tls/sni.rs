//! Chooses the serving certificate by the name that a client asks for.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use keelson_client::Identity;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

/// One `--tls-sni-cert-key`.
#[derive(Clone, Debug)]
pub struct NamedIdentity {
    pub identity: Identity,
    /// Host names, wildcards and addresses. If empty, the host names in the certificate.
    pub names: Vec<String>,
}

type Key = Arc<CertifiedKey>;

#[derive(Clone, Debug)]
pub(super) struct Certificates {
    default: Key,
    /// For a client that asks for no name.
    unnamed: Key,
    /// The names that are configured, and then those that the other certificates are valid for.
    tiers: [HashMap<String, Key>; 2],
}

impl Certificates {
    /// Where names collide, an explicit one wins, and then the first.
    pub(super) fn new(default: &Identity, named: &[NamedIdentity]) -> Self {
        let (default, [mut configured, mut valid]) = (default.current(), <[HashMap<_, _>; 2]>::default());
        let add = |tier: &mut HashMap<String, Key>, names: &[String], key: &Key| {
            for name in names {
                tier.entry(name.to_ascii_lowercase()).or_insert_with(|| key.clone());
            }
        };
        let keys: Vec<_> = named.iter().map(|it| (&it.names, it.identity.current())).collect();
        keys.iter().for_each(|(names, key)| add(&mut configured, names, key));
        for (_, key) in keys.iter().filter(|(names, _)| names.is_empty()) {
            add(&mut configured, &host_names(key, true), key);
        }
        if !keys.is_empty() {
            for key in [&default].into_iter().chain(keys.iter().map(|(_, key)| key)) {
                add(&mut valid, &host_names(key, false), key);
            }
        }
        Self { unnamed: default.clone(), default, tiers: [configured, valid] }
    }

    /// A client that dials an address asks for no name. These are the choices for the configured addresses.
    pub(super) fn by_address(&self) -> impl Iterator<Item = (IpAddr, Self)> {
        let [configured, _] = &self.tiers;
        configured.iter().filter_map(|(name, key)| {
            Some((name.parse().ok()?, Self { unnamed: key.clone(), ..self.clone() }))
        })
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Key> {
        let Some(name) = hello.server_name() else { return Some(self.unnamed.clone()) };
        let wildcard = || Some(format!("*.{}", name.split_once('.')?.1));
        let mut tiers = self.tiers.iter().filter(|tier| !tier.is_empty());
        Some(
            tiers
                .find_map(|tier| tier.get(name).or_else(|| tier.get(&wildcard()?)))
                .unwrap_or(&self.default)
                .clone(),
        )
    }
}

fn host_names(key: &CertifiedKey, with_common_name: bool) -> Vec<String> {
    let Some((_, leaf)) = key.cert.first().and_then(|der| X509Certificate::from_der(der).ok()) else {
        return Vec::new();
    };
    let alternatives = leaf.subject_alternative_name().ok().flatten();
    let alternatives = alternatives.iter().flat_map(|names| &names.value.general_names);
    let alternatives = alternatives
        .filter_map(|name| if let GeneralName::DNSName(name) = name { Some(*name) } else { None });
    let common = leaf.subject().iter_common_name().last().and_then(|name| name.as_str().ok());
    let common = common.filter(|name| with_common_name && name.parse::<IpAddr>().is_err());
    alternatives.chain(common).map(String::from).collect()
}
