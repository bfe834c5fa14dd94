//! What a connection's client certificate proves, under the CAs and revocations of the moment.

use std::sync::Arc;

use arc_swap::ArcSwap;
use jiff::Timestamp;
use keelson_config::{ConfigError, Files, Live, Reloader};
use keelson_registry::UserInfo;
use rustls_pki_types::CertificateDer;

use super::certificate::{self, Authorities, REVOKED, Revocations, Verified};
use super::{Rejection, front_proxy};
use crate::AuthenticationConfig;

/// Whose client certificates are believed.
pub struct ClientTrust {
    clients: Option<Authorities>,
    front_proxies: Option<Authorities>,
    front_proxy_names: Vec<String>,
    revocations: Option<Revocations>,
    reads_uids: bool,
}

impl ClientTrust {
    pub(super) fn follow(
        config: &AuthenticationConfig,
        reads_uids: bool,
        reloader: &Reloader,
    ) -> Result<Live<Self>, ConfigError> {
        let config = config.clone();
        reloader.load(move |files| Self::load(&config, reads_uids, files))
    }

    fn load(config: &AuthenticationConfig, reads_uids: bool, files: &mut Files) -> Result<Self, ConfigError> {
        let clients = Authorities::load(files, "client-ca-file", &config.client_ca_files)?;
        let front_proxies = config.front_proxy.client_ca_file.as_slice();
        let front_proxies = Authorities::load(files, "requestheader-client-ca-file", front_proxies)?;
        let all: Vec<_> = clients.iter().chain(&front_proxies).flat_map(Authorities::parsed).collect();
        let revocations = match &config.client_crl_file {
            Some(_) if all.is_empty() => {
                return Err(ConfigError::new(
                    "client-crl-file",
                    "no CA is trusted",
                    "give --client-ca-file too",
                ));
            }
            Some(path) => Some(Revocations::load(files, path, &all)?),
            None => None,
        };
        drop(all);
        Ok(Self {
            clients,
            front_proxies,
            front_proxy_names: config.front_proxy.allowed_names.clone(),
            revocations,
            reads_uids,
        })
    }

    /// The DER subjects of the CAs, for the TLS handshake. If there is none, no client certificate
    /// should be asked for.
    pub fn subjects(&self) -> Vec<Vec<u8>> {
        let all = self.clients.iter().chain(&self.front_proxies).flat_map(Authorities::parsed);
        all.map(|authority| authority.subject().as_raw().to_vec()).collect()
    }
}

/// A connection's client certificates. The default is a connection without any.
#[derive(Clone, Default)]
pub struct Peer(Option<Arc<Certified>>);

struct Certified {
    chain: Vec<CertificateDer<'static>>,
    trust: Live<ClientTrust>,
    standing: ArcSwap<Standing>,
}

pub(super) struct Standing {
    trust_version: u64,
    pub(super) front_proxy: Option<Result<Verified<()>, Rejection>>,
    pub(super) client: Option<Result<Verified<Option<Arc<UserInfo>>>, Rejection>>,
}

impl Standing {
    fn of(chain: &[CertificateDer<'_>], trust: &Live<ClientTrust>) -> Self {
        let (trust_version, trust, now) = (trust.version(), trust.current(), Timestamp::now().as_second());
        let (revocations, names) = (trust.revocations.as_ref(), &trust.front_proxy_names);
        let as_proxy = |cas: &Authorities| {
            cas.verify(chain, revocations, now, |leaf| front_proxy::check_name(leaf, names))
        };
        Self {
            trust_version,
            front_proxy: trust.front_proxies.as_ref().map(as_proxy),
            client: trust.clients.as_ref().map(|cas| {
                cas.verify(chain, revocations, now, |leaf| certificate::user(leaf, trust.reads_uids))
            }),
        }
    }

    fn is_revoked(&self) -> bool {
        matches!(&self.client, Some(Err(why)) if why == REVOKED)
            || matches!(&self.front_proxy, Some(Err(why)) if why == REVOKED)
    }
}

impl Certified {
    /// The chain is verified again only after a reload.
    fn read<T>(&self, read: impl FnOnce(&Standing) -> T) -> T {
        if self.standing.load().trust_version != self.trust.version() {
            let standing = Standing::of(&self.chain, &self.trust);
            let result = read(&standing);
            self.standing.store(Arc::new(standing));
            return result;
        }
        read(&self.standing.load())
    }
}

impl Peer {
    pub(super) fn new(chain: &[CertificateDer<'_>], trust: &Live<ClientTrust>) -> Self {
        Self((!chain.is_empty()).then(|| {
            let standing = ArcSwap::from_pointee(Standing::of(chain, trust));
            let chain = chain.iter().map(|certificate| certificate.clone().into_owned()).collect();
            Arc::new(Certified { chain, trust: trust.clone(), standing })
        }))
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&Standing) -> T) -> Option<T> {
        self.0.as_ref().map(|certified| certified.read(read))
    }

    /// Completes when a reload revokes the certificate, so that its watches and streams can be cut.
    /// `None` if that cannot happen.
    pub fn revocation(&self) -> Option<impl Future<Output = ()> + Send + use<>> {
        let certified = self.0.clone().filter(|certified| certified.trust.get().revocations.is_some())?;
        let mut changes = certified.trust.changes();
        // One that comes revoked gets its 401, or gets in with a token.
        let mut was_revoked = certified.read(Standing::is_revoked);
        Some(async move {
            while changes.changed().await.is_ok() {
                let is_revoked = certified.read(Standing::is_revoked);
                if is_revoked && !was_revoked {
                    return;
                }
                was_revoked = is_revoked;
            }
        })
    }
}
