//! A server's settings.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
use keelson_admission::AdmissionConfig;
use keelson_auth::{AuthenticationConfig, AuthorizationConfig, Mode};
use keelson_kinds::Gates;
use keelson_registry::ConnectionPolicy;
use keelson_server::{Limits, Serving};

use crate::etcd::EtcdConfig;
use crate::metrics::MetricsConfig;
use crate::release::ReleaseFlags;
use crate::tls::TlsConfig;
use crate::{Error, flags};

pub(crate) const CERT_DIR: &str = "/var/run/kubernetes";

/// What the command-line flags say. `keelson --help` describes each of them.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) storage: Option<Storage>,
    pub(crate) encryption: crate::encryption::EncryptionConfig,
    pub(crate) history: crate::history::HistoryConfig,
    pub(crate) etcd: EtcdConfig,
    pub(crate) event_ttl: Duration,
    pub(crate) collects_garbage: bool,

    /// Unset means every address, but for a [`crate::LocalCluster`].
    pub(crate) bind_address: Option<IpAddr>,
    pub(crate) secure_port: u16,
    pub(crate) shares_port: bool,
    /// Only a [`crate::TestServer`] can do without.
    pub(crate) has_socket: bool,
    pub(crate) port: Serving,
    /// A [`crate::LocalCluster`] takes these for the certificate that it makes.
    pub(crate) extra_host_names: Vec<String>,
    pub(crate) advertise_address: Option<IpAddr>,
    pub(crate) cert_dir: PathBuf,
    /// The keys and certificates of a [`crate::TestServer`].
    pub(crate) held_files: keelson_config::HeldFiles,
    pub(crate) serving: KeyFiles,
    pub(crate) tls: TlsConfig,
    pub(crate) disable_http2: bool,
    pub(crate) limits: Limits,
    pub(crate) metrics: MetricsConfig,
    pub(crate) shutdown_delay: Duration,
    pub(crate) proxy_client: KeyFiles,

    pub(crate) kubelet_client: KeyFiles,
    pub(crate) kubelet_ca_file: Option<PathBuf>,
    pub(crate) kubelet_timeout: Duration,
    pub(crate) connections: ConnectionPolicy,

    pub(crate) authentication: AuthenticationConfig,
    pub(crate) authorization: AuthorizationConfig,
    pub(crate) admission: AdmissionConfig,
    pub(crate) audit: keelson_server::AuditConfig,
    pub(crate) tracing_file: Option<PathBuf>,
    pub(crate) egress_file: Option<PathBuf>,
    /// Only the program sets it: the library reads no environment variable.
    pub(crate) https_proxy: keelson_client::Egress,
    pub(crate) allow_privileged: Option<bool>,

    /// The primary family's range, and perhaps the other's.
    pub(crate) service_ranges: Vec<IpNet>,
    pub(crate) node_ports: RangeInclusive<u16>,
    pub(crate) kubernetes_node_port: Option<u16>,
    pub(crate) root_ca_file: Option<PathBuf>,
    /// Unset means none, but for a [`crate::LocalCluster`].
    pub(crate) controllers: Option<Vec<String>>,
    /// How many pretend nodes there are.
    pub(crate) nodes: u16,
    /// It is a [`crate::LocalCluster`], a test server or envtest's, and no cluster's API server.
    pub(crate) is_for_developer: bool,

    pub(crate) release: ReleaseFlags,
    /// What `release` comes to.
    pub(crate) gates: Gates,

    /// Lines for the log, about flags that were given and change nothing.
    pub(crate) notices: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Storage {
    Directory(PathBuf),
    Memory,
    /// In memory, beginning with these objects.
    Copy(keelson_store::Image),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct KeyFiles {
    pub(crate) certificate: Option<PathBuf>,
    pub(crate) key: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        let registry = keelson_registry::Config::default();
        Self {
            storage: None,
            etcd: EtcdConfig::default(),
            encryption: Default::default(),
            history: Default::default(),
            event_ttl: registry.event_time_to_live,
            collects_garbage: true,
            bind_address: None,
            secure_port: 6443,
            shares_port: false,
            has_socket: true,
            held_files: Default::default(),
            port: Serving::default(),
            extra_host_names: Vec::new(),
            audit: Default::default(),
            tracing_file: None,
            egress_file: None,
            https_proxy: Default::default(),
            advertise_address: None,
            cert_dir: CERT_DIR.into(),
            serving: KeyFiles::default(),
            tls: TlsConfig::default(),
            disable_http2: false,
            limits: Limits::default(),
            metrics: MetricsConfig::default(),
            shutdown_delay: Duration::ZERO,
            proxy_client: KeyFiles::default(),
            kubelet_client: KeyFiles::default(),
            kubelet_ca_file: None,
            kubelet_timeout: Duration::from_secs(5),
            connections: ConnectionPolicy::default(),
            authentication: AuthenticationConfig::default(),
            authorization: AuthorizationConfig::default(),
            admission: AdmissionConfig::default(),
            allow_privileged: None,
            service_ranges: registry.services.cluster_ips,
            node_ports: registry.services.node_ports,
            kubernetes_node_port: None,
            root_ca_file: None,
            controllers: None,
            nodes: 0,
            is_for_developer: false,
            release: ReleaseFlags::default(),
            gates: Gates::default(),
            notices: Vec::new(),
        }
    }
}

impl Config {
    /// Reads flags such as `["--secure-port=0", "--token-auth-file", "tokens.csv"]`.
    pub fn from_flags(flags: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let options = flags::parse(flags)?;
        if options.dir.is_some() || !options.log.is_default() || options.printout.is_some() {
            return Err(Error::new(
                "--dir, --help, --version and the flags of the log are the program's",
                "leave them out",
            ));
        }
        Ok(options.config)
    }

    /// Keeps objects in memory, in place of `--data-dir`. They are gone when the server stops.
    pub fn in_memory(self) -> Self {
        Self { storage: Some(Storage::Memory), ..self }
    }

    /// Lets the `proxy` of nodes and Pods reach loopback addresses, for a test that plays their part.
    /// No flag does this: whoever can set a Pod's status could then reach this machine's own ports.
    pub fn proxying_to_loopback(mut self) -> Self {
        self.connections.proxies_to_loopback = true;
        self
    }

    /// Judges the settings that depend on each other.
    pub(crate) fn settle(&mut self) -> Result<(), Error> {
        if !self.extra_host_names.is_empty() {
            let cause = "--tls-san is only for the certificate that `keelson up` makes";
            return Err(Error::new(cause, "put the names in that of --tls-cert-file"));
        }
        let limits = &self.limits;
        if limits.is_fair && limits.reads_in_flight == 0 && limits.writes_in_flight == 0 {
            let cause = "--max-requests-inflight and --max-mutating-requests-inflight leave no seats";
            return Err(Error::new(cause, "raise one, or give --enable-priority-and-fairness=false"));
        }
        self.refuse_anonymous_under_always_allow();
        self.settle_nodes()
    }

    fn refuse_anonymous_under_always_allow(&mut self) {
        if self.authorization.modes.contains(&Mode::AlwaysAllow)
            && self.authentication.anonymous != Some(false)
        {
            tracing::warn!(
                "AlwaysAllow lets anyone do anything, so anonymous requests are refused{}",
                self.authentication
                    .config_file
                    .as_ref()
                    .map_or("", |_| ", unless --authentication-config allows them")
            );
            self.authentication.anonymous = self.authentication.anonymous.map(|_| false);
            self.authentication.anonymous_by_default = false;
        }
    }

    /// Settles on the address that is given, or bound, or that of the default route, or loopback.
    pub(crate) fn resolve_advertise_address(&mut self) -> Result<IpAddr, Error> {
        let given =
            [self.advertise_address, self.bind_address].into_iter().flatten().find(|ip| !ip.is_unspecified());
        let wants_ipv6 = matches!(self.service_ranges.first(), Some(IpNet::V6(_)));
        let loopback = if wants_ipv6 { Ipv6Addr::LOCALHOST.into() } else { Ipv4Addr::LOCALHOST.into() };
        let address = given.or_else(|| default_route_address(wants_ipv6)).unwrap_or(loopback);
        if address.is_ipv6() != wants_ipv6 && !address.is_loopback() {
            let cause = format!("{address} is not of the IP family of the first --service-cluster-ip-range");
            return Err(Error::new(cause, "give an --advertise-address that is"));
        }
        Ok(*self.advertise_address.insert(address))
    }

    /// Refuses pretend nodes where they could take a real cluster's Pods.
    fn settle_nodes(&mut self) -> Result<(), Error> {
        self.connections.may_have_pretend_nodes = self.is_for_developer;
        if self.nodes == 0 {
            return Ok(());
        }
        if !self.is_for_developer {
            return Err(Error::new("--nodes is only for tests", "give it to `keelson run` or `keelson up`"));
        }
        if !self.etcd.servers.is_empty() {
            let cause = "--nodes is only for tests, and other servers may share an etcd";
            return Err(Error::new(cause, "leave out --nodes or --etcd-servers"));
        }
        self.connections.has_pretend_nodes = true;
        // No kube-proxy runs on them, so a cluster IP leads nowhere.
        self.connections.routes_to_endpoints = true;
        Ok(())
    }

    /// The cluster IP of the `kubernetes` Service.
    fn service_address(&self) -> Option<IpAddr> {
        match self.service_ranges.first()? {
            IpNet::V4(range) => range.network().to_bits().checked_add(1).map(|bits| IpAddr::V4(bits.into())),
            IpNet::V6(range) => range.network().to_bits().checked_add(1).map(|bits| IpAddr::V6(bits.into())),
        }
    }

    /// The names under which clients may reach this server, for a certificate.
    pub(crate) fn host_names(&self) -> Vec<String> {
        let names = [
            "localhost",
            "127.0.0.1",
            "::1",
            "kubernetes",
            "kubernetes.default",
            "kubernetes.default.svc",
            "kubernetes.default.svc.cluster.local",
        ];
        let addresses = [self.bind_address, self.advertise_address, self.service_address()];
        let addresses = addresses.into_iter().flatten().filter(|address| !address.is_unspecified());
        let mut all: Vec<_> =
            names.into_iter().map(String::from).chain(addresses.map(|ip| ip.to_string())).collect();
        all.extend(self.extra_host_names.iter().cloned());
        all.sort();
        all.dedup();
        all
    }
}

/// Connecting a UDP socket sends nothing: it only makes the kernel choose a route, and a source
/// address. The destinations are reserved for documentation, so only a default route leads there.
fn default_route_address(ipv6: bool) -> Option<IpAddr> {
    let (any, elsewhere) = if ipv6 { ("[::]:0", "[2001:db8::1]:9") } else { ("0.0.0.0:0", "203.0.113.1:9") };
    let socket = UdpSocket::bind(any).ok()?;
    socket.connect(elsewhere).ok()?;
    Some(socket.local_addr().ok()?.ip())
}
