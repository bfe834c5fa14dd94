//! Puts a server together from its settings, and takes it apart again.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use keelson_admission::Chain;
use keelson_auth::{Authenticator, Authorizer};
use keelson_config::Reloader;
use keelson_controllers::{Controllers, Selection};
use keelson_insight::{History, Insights, Top};
use keelson_kinds::{Gate, Policy};
use keelson_metrics::Metrics;
use keelson_registry::{Backend, Catalog, Objects, Registry, ServiceRanges, Wiring};
use keelson_server::{Api, Backends, Listener};
use keelson_store::Sealing;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::config::Storage;
use crate::encryption::AtRest;
use crate::reporting::Reporting;
use crate::{
    Config, Error, health, history, keys, listening, metrics, published_trust, release, summary, tls,
};

/// A running API server. Dropping it stops it too, but does not wait.
pub struct Server {
    address: SocketAddr,
    pub(crate) registry: Registry,
    pub(crate) authenticator: Arc<Authenticator>,
    pub(crate) api: Arc<Api>,
    controllers: Controllers,
    history: Option<Arc<History>>,
    serving: Option<JoinHandle<()>>,
    /// Once cancelled, `/readyz` fails.
    leaving: CancellationToken,
    /// Once dropped, watches end and connections wind down.
    stopping: DropGuard,
    shutdown_delay: Duration,
    pub(crate) reporting: Reporting,
    _reloader: Reloader,
}

impl Server {
    /// Starts on the current Tokio runtime, and returns once the server is ready.
    pub async fn start(mut config: Config) -> Result<Self, Error> {
        config.settle()?;
        keelson_client::provider().map_err(Error::verbatim)?;
        let (catalog, reloader) = (release::catalog(&config)?, Reloader::holding(config.held_files.clone()));
        config.notices.extend(release::idle_api(&catalog));
        crate::egress::select(&mut config, &reloader)?;
        let backend = backend(&config, &catalog, &reloader)?;
        let retention = history::retention(&config)?;
        let housekeeping =
            Selection::parse(config.controllers.as_deref().unwrap_or_default(), config.nodes > 0)
                .map_err(|why| Error::verbatim(why).of_flag("controllers"))?;
        let advertise_address = config.resolve_advertise_address()?;
        let scraping = metrics::scraping(&config)?;
        let identity = keys::serving(&config, &reloader)?;
        config.connections.front_proxy = keys::identity(
            &reloader,
            &config.proxy_client,
            ["proxy-client-cert-file", "proxy-client-key-file"],
        )?;
        let backends = backends(&config, &reloader)?;
        config.authentication.service_accounts.connect().await?;
        let listener = config.has_socket.then(|| listening::listen(&config)).transpose()?;
        let address = listener.as_ref().map_or((advertise_address, 443).into(), Listener::address);

        let metrics = Metrics::default();
        let at_rest = AtRest::start(&config.encryption, catalog.built_in(), &metrics).await?;
        if at_rest.uses_kms() {
            release::require(&config.gates, keelson_kinds::Gate::KMSv2, "a KMS provider")?;
        }
        let cipher = at_rest.cipher();
        let sealing = Sealing::new(cipher.clone(), &config.etcd.prefix);
        let opened = spawn_blocking(|| Objects::open_as(catalog, backend, sealing, metrics)).await;
        let objects = opened.map_err(Error::verbatim)?.map_err(Error::verbatim)?;
        let kms_check = at_rest.serve(objects.store(), &reloader);
        let reporting =
            Reporting::start(&config, &objects, &reloader, (advertise_address, address.port()).into())?;
        let authenticator = Arc::new(Authenticator::new(&config.authentication, &objects, &reloader)?);
        let authorizer = Arc::new(Authorizer::new(&config.authorization, &objects, &reloader)?);
        release::check_upgrade(&objects, authorizer.has_rbac())?;
        let history =
            retention.clone().map(|it| history::start(it, &objects, &authorizer, cipher)).transpose()?;
        let top = Arc::new(Top::default());
        let registry = registry(&config, &objects, &authenticator, &authorizer, &top)?;
        let tls = tls::listener(&config, identity.clone(), authenticator.client_trust(), &reloader)?;

        let bootstrap = keelson_controllers::Config {
            advertise_address,
            secure_port: address.port(),
            reconciler: config.etcd.reconciler(),
            host: objects.gates().is_on(Gate::APIServerIdentity).then(host_name).transpose()?,
            node_port: config.kubernetes_node_port,
            trust: published_trust::for_extensions(&config, &reloader)?,
            policy: if authorizer.has_rbac() {
                keelson_auth::bootstrap_policy(&config.gates)
            } else {
                Vec::new()
            },
            housekeeping,
            nodes: config.nodes,
            root_ca: published_trust::for_pods(&config, &identity)?,
        };
        let controllers = keelson_controllers::start(&registry, bootstrap)
            .await
            .map_err(|status| Error::verbatim(format_args!("cannot create the system objects: {status}")))?;

        summary::log(&config, retention.as_ref(), address);
        let (leaving, stopping) = (CancellationToken::new(), CancellationToken::new());
        let api = Arc::new(Api::new(keelson_server::Parts {
            registry: registry.clone(),
            authenticator: authenticator.clone(),
            insight: Arc::new(Insights {
                objects: objects.clone(),
                authorizer: authorizer.clone(),
                history: history.clone(),
                top,
            }),
            authorizer,
            backends,
            auditor: reporting.auditor.clone(),
            tracer: reporting.tracer.clone(),
            checks: health::checks(&objects, &config.etcd, &leaving).into_iter().chain(kms_check).collect(),
            limits: config.limits,
            scraping,
            advertised: (advertise_address, address.port()).into(),
            serving: config.port,
            stopping: stopping.clone(),
        }));
        let serving = listener.map(|listener| tokio::spawn(listener.serve(tls, api.clone())));
        let (stopping, shutdown_delay) = (stopping.drop_guard(), config.shutdown_delay);
        Ok(Self {
            address,
            registry,
            authenticator,
            api,
            controllers,
            history,
            serving,
            leaving,
            stopping,
            shutdown_delay,
            reporting,
            _reloader: reloader,
        })
    }

    /// Where a client on this machine connects, with the port that was picked if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        let ip = match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) | IpAddr::V6(Ipv6Addr::UNSPECIFIED) => {
                Ipv4Addr::LOCALHOST.into()
            }
            bound => bound,
        };
        SocketAddr::new(ip, self.address.port())
    }

    /// [`Self::address`] as a URL, such as `https://127.0.0.1:6443`.
    pub fn url(&self) -> String {
        format!("https://{}", self.address())
    }

    /// Ends the watches, lets the other requests finish, and closes the store.
    pub async fn shutdown(self) {
        self.leaving.cancel();
        tracing::info!(delay = ?self.shutdown_delay, "stopping, so /readyz fails from now on");
        self.controllers.stop().await;
        tokio::time::sleep(self.shutdown_delay).await;
        drop(self.stopping);
        if let Some(serving) = self.serving {
            _ = serving.await;
        }
        self.reporting.flush().await;
        let closing = spawn_blocking(move || {
            self.registry.objects().store().close();
            self.history.iter().for_each(|history| history.close());
        });
        _ = closing.await;
        tracing::info!("stopped");
    }
}

fn backend(config: &Config, catalog: &Catalog, reloader: &Reloader) -> Result<Backend, Error> {
    match (&config.storage, config.etcd.servers.is_empty()) {
        (Some(Storage::Directory(directory)), true) => Ok(Backend::Embedded(directory.clone())),
        (Some(Storage::Memory), true) => Ok(Backend::Memory),
        (Some(Storage::Copy(image)), true) => Ok(Backend::Copy(image.clone())),
        (None, false) => {
            config.etcd.settings(catalog, &config.connections.egress.etcd, reloader).map(Backend::Etcd)
        }
        (Some(_), false) => {
            Err(Error::new("--data-dir and --etcd-servers are both given", "give one of them"))
        }
        (None, true) => Err(Error::new(
            "there is nowhere to keep the data",
            "give --data-dir or --etcd-servers, or run `keelson up`",
        )),
    }
}

fn host_name() -> Result<String, Error> {
    let name = hostname::get()
        .map_err(|error| Error::verbatim(format_args!("cannot learn the host's name: {error}")))?;
    Ok(name.to_string_lossy().into())
}

fn backends(config: &Config, reloader: &Reloader) -> Result<Backends, Error> {
    const AUTHORITY: &str = "kubelet-certificate-authority";
    let identity = keys::identity(
        reloader,
        &config.kubelet_client,
        ["kubelet-client-certificate", "kubelet-client-key"],
    )?;
    let trust = match &config.kubelet_ca_file {
        Some(file) => keys::trust(reloader, AUTHORITY, file)?,
        None => keelson_client::Trust::Anyone,
    };
    Backends::new(
        keelson_client::Options { trust, identity, connect_timeout: config.kubelet_timeout },
        &config.connections.egress.cluster,
    )
    .map_err(|error| Error::verbatim(error).of_flag(AUTHORITY))
}

fn registry(
    config: &Config,
    objects: &Objects,
    authenticator: &Arc<Authenticator>,
    authorizer: &Arc<Authorizer>,
    top: &Arc<Top>,
) -> Result<Registry, Error> {
    let settings = keelson_registry::Config {
        policy: Policy { allow_privileged: config.allow_privileged == Some(true), gates: config.gates },
        event_time_to_live: config.event_ttl,
        services: ServiceRanges {
            cluster_ips: config.service_ranges.clone(),
            node_ports: config.node_ports.clone(),
        },
        connections: config.connections.clone(),
        collects_garbage: config.collects_garbage,
        deletion_workers: config.etcd.deletion_workers,
    };
    let wiring = Wiring {
        admission: Arc::new(Chain::new(&config.admission, objects, authorizer).map_err(Error::verbatim)?),
        authorizer: authorizer.clone(),
        actions: keelson_auth::actions(authenticator, authorizer),
        takeovers: Some(top.clone()),
    };
    Ok(Registry::new(objects.clone(), settings, wiring))
}
