//! What a test asks of its server, and the start.

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Serialize;

use super::host::Host;
use super::manifests::{self, Source};
use super::snapshot::Origin;
use super::{TestServer, TestService};
use crate::config::{CERT_DIR, Storage};
use crate::pki::Pki;
use crate::{Config, Error, Fault, Faults, Server, kubeconfig, local};

/// It comes before a test server's flags, which may choose a port.
pub(crate) const FREE_PORT: &str = "--secure-port=0";

/// The settings of a [`TestServer`]. Mistakes in them are reported by [`Self::start`].
///
/// ```
/// let server = keelson::TestServer::builder()
///     .emulated_version("1.31")
///     .flags(["--enable-admission-plugins=AlwaysPullImages"])
///     .apply_yaml("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
///     .start()?;
/// # Ok::<(), keelson::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "no server runs until `start` is called"]
pub struct TestServerBuilder {
    flags: Vec<String>,
    pub(super) origin: Option<Origin>,
    manifests: Vec<Source>,
    lacks_socket: bool,
    faults: Vec<Fault>,
    fault_seed: u64,
}

impl TestServerBuilder {
    /// Applies the manifests of a file, or of the `.yaml`, `.yml` and `.json` files in and below a folder.
    ///
    /// Of all that the builder is given, Namespaces, CRDs and what a Pod names go first, and the rest follows in its order.
    /// Each object is applied as by `kubectl apply --server-side --force-conflicts`. An error names the file, the
    /// line and the server's reason.
    pub fn apply(mut self, path: impl AsRef<Path>) -> Self {
        self.manifests.push(Source::Path(path.as_ref().into()));
        self
    }

    /// As [`Self::apply`], for YAML or JSON that is at hand, such as that of `include_str!`.
    pub fn apply_yaml(mut self, text: impl Into<String>) -> Self {
        self.manifests.push(Source::Text(text.into()));
        self
    }

    /// As [`Self::apply`], for whatever serializes as a Kubernetes object, such as `MyKind::crd()`.
    pub fn apply_object(mut self, object: &(impl Serialize + ?Sized)) -> Self {
        self.manifests.push(Source::of_object(object));
        self
    }

    /// The release of Kubernetes to be, such as `"1.31"`.
    pub fn emulated_version(self, release: &str) -> Self {
        self.flags([format!("--emulated-version={release}")])
    }

    /// Registers pretend nodes, on which Pods run on paper, so that Deployments and the like become ready.
    ///
    /// A Pod fails or stays unready if its annotation `keelson/pretend` is `fail` or `unready`.
    pub fn nodes(self, count: usize) -> Self {
        self.flags([format!("--nodes={count}")])
    }

    /// Keeps every change for this long, for `keelson history` and `/keelson/history`. Without it there is none.
    ///
    /// It takes a thread, and temporary files that have no names and go with the server.
    pub fn history(self, age: Duration) -> Self {
        self.flags([format!("--history={}us", age.as_micros())])
    }

    /// Adds flags of the server, such as `--feature-gates=…`, or `--controllers=` for no housekeeping.
    /// Those that would put its objects on a disk, or its port beyond loopback, are refused.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.flags.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
        self
    }

    /// Opens no port. The only way in is then [`TestServer::service`], and the client made of it.
    pub fn without_socket(self) -> Self {
        Self { lacks_socket: true, ..self }
    }

    /// Adds a fault, as [`TestServer::faults`] can later. It does not strike the manifests.
    pub fn fault(mut self, fault: Fault) -> Self {
        self.faults.push(fault);
        self
    }

    /// Decides which requests a fault with a [rate](Fault::rate) strikes. It is 0 unless this is called.
    pub fn fault_seed(self, seed: u64) -> Self {
        Self { fault_seed: seed, ..self }
    }

    /// Begins with the objects of a file that [`Snapshot::save`](super::Snapshot::save) or `keelson backup` wrote.
    pub fn snapshot_file(self, path: impl AsRef<Path>) -> Self {
        Self { origin: Some(Origin::File(path.as_ref().into())), ..self }
    }

    /// Starts the server. It blocks until that is ready and has the manifests.
    pub fn start(self) -> Result<TestServer, Error> {
        let flags = self.flags.iter().map(String::as_str);
        let config = Config::from_flags([FREE_PORT].into_iter().chain(flags))?;
        self.start_with(config)
    }

    /// For flags that are read already, which take the place of the builder's.
    pub(crate) fn start_with(mut self, config: Config) -> Result<TestServer, Error> {
        let mut config = self.config(config)?;
        let faults = config.port.faults.insert(Faults::new(self.fault_seed)).clone();
        for fault in &self.faults {
            faults
                .add(fault.clone())
                .map_err(|why| Error::verbatim(format_args!("the fault {fault}: {why}")))?;
        }
        let pki = Pki::in_memory();
        let (roots, admin) = local::issue_credentials(&pki, &mut config)?;
        config.held_files = pki.into_held_files();
        let certificate =
            CertificateDer::from_pem_slice(admin.certificate.as_bytes()).map_err(Error::verbatim)?;

        let (host, manifests) = (Host::start()?, std::mem::take(&mut self.manifests));
        let (server, service) = host.block_on(async move {
            let server = Server::start(config).await?;
            manifests::apply(&server.registry, &manifests).await?;
            let service = TestService::start(server.api.clone(), server.authenticator.peer(&[certificate]));
            Ok((server, service))
        })?;
        let kubeconfig =
            (!self.lacks_socket).then(|| kubeconfig::for_administrator(&server.url(), &roots, &admin));
        let settings = Self { origin: None, ..self };
        Ok(TestServer {
            server,
            service,
            faults,
            kubeconfig,
            kubeconfig_file: OnceLock::new(),
            settings,
            host,
        })
    }

    fn config(&self, mut config: Config) -> Result<Config, Error> {
        if config.storage.is_some() || !config.etcd.servers.is_empty() || config.encryption.file.is_some() {
            let cause = "a test server keeps its objects in memory";
            return Err(Error::new(
                cause,
                "leave out --data-dir, --etcd-servers and --encryption-provider-config",
            ));
        }
        if config.bind_address.is_some_and(|address| !address.is_loopback()) {
            return Err(Error::new("a test server listens only on loopback", "leave out --bind-address"));
        }
        let port = &config.port;
        if !(config.shutdown_delay.is_zero() && port.watch_grace.is_zero()) || port.refuses_while_draining {
            return Err(Error::new("a test server stops at once", "leave out the --shutdown flags"));
        }
        if config.cert_dir != Path::new(CERT_DIR) {
            return Err(Error::new("a test server keeps its keys in memory", "leave out --cert-dir"));
        }
        config.storage = Some(match &self.origin {
            Some(origin) => Storage::Copy(origin.image(&config)?),
            None => Storage::Memory,
        });
        config.has_socket = !self.lacks_socket;
        local::suit_a_developer(&mut config)?;
        Ok(config)
    }
}
