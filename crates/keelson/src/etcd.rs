//! The flags for etcd, made into connections.

use std::path::PathBuf;
use std::time::Duration;

use keelson_client::grpc::Channel;
use keelson_client::{Options, Origin, Scheme, Trust};
use keelson_config::Reloader;
use keelson_controllers::Reconciler;
use keelson_registry::Catalog;
use keelson_store::DEFAULT_PREFIX;
use keelson_store::etcd::{Override, Settings};

use crate::config::KeyFiles;
use crate::{Error, keys};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(crate) struct EtcdConfig {
    pub(crate) servers: Vec<Server>,
    /// A group, a plural, and the servers that hold that resource.
    pub(crate) overrides: Vec<(String, String, Vec<Server>)>,
    pub(crate) prefix: String,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) client: KeyFiles,
    /// All but the connections.
    pub(crate) settings: Settings,
    pub(crate) health_timeout: Duration,
    pub(crate) readiness_timeout: Duration,
    /// A count in it is replaced by `server_count`.
    pub(crate) reconciler: Reconciler,
    pub(crate) server_count: usize,
    pub(crate) deletion_workers: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Server {
    /// Without a scheme, TLS is used if a flag names a certificate.
    Tcp {
        scheme: Option<Scheme>,
        host: String,
        port: u16,
    },
    Unix(String),
}

impl Default for EtcdConfig {
    fn default() -> Self {
        Self {
            servers: Vec::new(),
            overrides: Vec::new(),
            prefix: DEFAULT_PREFIX.into(),
            ca_file: None,
            client: KeyFiles::default(),
            settings: Settings::new(Vec::new()),
            health_timeout: Duration::from_secs(2),
            readiness_timeout: Duration::from_secs(2),
            reconciler: Reconciler::default(),
            server_count: 1,
            deletion_workers: 1,
        }
    }
}

impl Server {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let expected = || "give URLs such as https://127.0.0.1:2379 or unix:///run/etcd.sock".to_owned();
        let (scheme, rest) = match text.trim().split_once("://") {
            Some(("unix", path)) if !path.is_empty() => return Ok(Self::Unix(path.into())),
            Some(("http", rest)) => (Some(Scheme::Http), rest),
            Some(("https", rest)) => (Some(Scheme::Https), rest),
            Some(_) => return Err(expected()),
            None => (None, text.trim()),
        };
        let (host, port) = rest.trim_end_matches('/').rsplit_once(':').ok_or_else(expected)?;
        let (host, port) = (host.trim_matches(['[', ']']), port.parse().map_err(|_| expected())?);
        Origin::new(Scheme::Http, host, port).map_err(|_| expected())?;
        Ok(Self::Tcp { scheme, host: host.into(), port })
    }
}

impl EtcdConfig {
    pub(crate) fn reconciler(&self) -> Reconciler {
        if let Reconciler::Count(_) = self.reconciler {
            Reconciler::Count(self.server_count)
        } else {
            self.reconciler
        }
    }

    /// Nothing is dialled yet. The certificates are reloaded.
    pub(crate) fn settings(
        &self,
        catalog: &Catalog,
        egress: &keelson_client::Egress,
        reloader: &Reloader,
    ) -> Result<Settings, Error> {
        let identity = keys::identity(reloader, &self.client, ["etcd-certfile", "etcd-keyfile"])?;
        let trust =
            self.ca_file.as_ref().map(|file| keys::trust(reloader, "etcd-cafile", file)).transpose()?;
        let implied = if identity.is_some() || trust.is_some() { Scheme::Https } else { Scheme::Http };
        let connect = |server: &Server| match server {
            Server::Unix(path) => Ok(Channel::unix(path)),
            Server::Tcp { scheme, host, port } => {
                let scheme = scheme.unwrap_or(implied);
                // Without TLS there is no need to read the machine's authorities.
                let unnamed = if scheme == Scheme::Https { Trust::System } else { Trust::Anyone };
                let trust = trust.clone().unwrap_or(unnamed);
                let options = Options { trust, identity: identity.clone(), connect_timeout: CONNECT_TIMEOUT };
                Origin::new(scheme, host, *port)
                    .and_then(|origin| Ok(Channel::tcp(origin, options)?.via(egress)))
            }
        };
        let connect_all = |servers: &[Server]| {
            let channels: Result<Vec<_>, _> = servers.iter().map(connect).collect();
            channels.map_err(|error| Error::verbatim(error).of_flag("etcd-servers"))
        };

        let mut clusters: Vec<(&[Server], Override)> = Vec::new();
        for (group, plural, servers) in &self.overrides {
            if catalog.resource(group, plural).is_none_or(|resource| resource.prefix().is_none()) {
                tracing::warn!(
                    "--etcd-servers-overrides has no effect on {group}/{plural}: no built-in resource is stored by that name"
                );
                continue;
            }
            let resource = (group.clone(), plural.clone());
            match clusters.iter_mut().find(|(known, _)| known == servers) {
                Some((_, cluster)) => cluster.resources.push(resource),
                None if *servers == self.servers => {}
                None => clusters
                    .push((servers, Override { resources: vec![resource], members: connect_all(servers)? })),
            }
        }
        let overrides = clusters.into_iter().map(|(_, cluster)| cluster).collect();
        Ok(Settings { members: connect_all(&self.servers)?, overrides, ..self.settings.clone() })
    }
}
