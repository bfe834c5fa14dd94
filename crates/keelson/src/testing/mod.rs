//! A server for one test: in memory, on loopback, with credentials of its own.

mod builder;
mod host;
#[cfg(feature = "kube")]
mod kube;
mod manifests;
mod service;
mod snapshot;

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

use serde::Serialize;
use tempfile::TempPath;

pub(crate) use self::builder::FREE_PORT;
pub use self::builder::TestServerBuilder;
use self::host::Host;
use self::manifests::Source;
pub use self::service::TestService;
pub use self::snapshot::Snapshot;
use crate::{Error, Faults, Server};

/// A real API server for one test.
///
/// It runs on threads of its own, so it works from any async runtime or none, and a paused clock does not
/// disturb it. Its objects and keys are in memory. Garbage collection, namespace deletion and the other
/// housekeeping are on. Dropping it ends its requests, and frees its port, threads and memory before it returns.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), keelson::Error> {
/// let server = keelson::TestServer::start()?;
/// server.apply_yaml("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").await?;
///
/// let mut kubectl = std::process::Command::new("kubectl");
/// kubectl.args(["get", "namespace", "shop"]).env("KUBECONFIG", server.kubeconfig_path()?);
/// # Ok(()) }
/// ```
pub struct TestServer {
    server: Server,
    service: TestService,
    faults: Faults,
    /// `None` without a socket.
    kubeconfig: Option<String>,
    kubeconfig_file: OnceLock<TempPath>,
    /// What its copies start with.
    settings: TestServerBuilder,
    /// Last, because dropping it waits until all that the others have let go of is freed.
    host: Host,
}

impl TestServer {
    /// Starts an empty server. It blocks for the few milliseconds until that is ready.
    pub fn start() -> Result<Self, Error> {
        Self::builder().start()
    }

    /// For a server with manifests, flags or another release.
    pub fn builder() -> TestServerBuilder {
        TestServerBuilder::default()
    }

    /// Such as `https://127.0.0.1:40123`. It fails if the server has no socket.
    pub fn url(&self) -> Result<String, Error> {
        self.kubeconfig().map(|_| self.server.url())
    }

    /// An administrator's kubeconfig, which names no other file. It fails if the server has no socket.
    pub fn kubeconfig(&self) -> Result<&str, Error> {
        let no_socket = || Error::new("this server has no socket", "start it without `without_socket`");
        self.kubeconfig.as_deref().ok_or_else(no_socket)
    }

    /// The same in a temporary file, which is written at the first call and removed with the server.
    pub fn kubeconfig_path(&self) -> Result<&Path, Error> {
        if let Some(path) = self.kubeconfig_file.get() {
            return Ok(path);
        }
        let text = self.kubeconfig()?;
        let file = tempfile::NamedTempFile::with_prefix("keelson-kubeconfig-")
            .and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file))
            .map_err(|error| Error::file("write a kubeconfig in", &std::env::temp_dir(), &error))?;
        Ok(self.kubeconfig_file.get_or_init(|| file.into_temp_path()))
    }

    /// Takes an administrator's requests without a socket. Any version of `kube` makes a client of it:
    /// `kube::Client::new(server.service(), "default")`.
    pub fn service(&self) -> TestService {
        self.service.clone()
    }

    /// As [`TestServerBuilder::apply`], now.
    pub async fn apply(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.apply_source(Source::Path(path.as_ref().into())).await
    }

    /// As [`TestServerBuilder::apply_yaml`], now.
    pub async fn apply_yaml(&self, text: impl Into<String>) -> Result<(), Error> {
        self.apply_source(Source::Text(text.into())).await
    }

    /// As [`TestServerBuilder::apply_object`], now.
    pub async fn apply_object(&self, object: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.apply_source(Source::of_object(object)).await
    }

    async fn apply_source(&self, source: Source) -> Result<(), Error> {
        let registry = self.server.registry.clone();
        let _clock = service::hold_paused_clock();
        self.host.run(async move { manifests::apply(&registry, &[source]).await }).await
    }

    /// Delivers the audit events and traces that wait in a batch. For when the last request is answered.
    pub(crate) fn flush_reports(&self) -> Result<(), Error> {
        let reporting = self.server.reporting.clone();
        self.host.block_on(async move {
            reporting.flush().await;
            Ok(())
        })
    }

    /// For adding and clearing faults while it runs, and counting what they struck.
    ///
    /// ```
    /// # let server = keelson::TestServer::start()?;
    /// let conflicts = server.faults().add(keelson::Fault::conflict().resource("configmaps").times(2))?;
    /// assert_eq!(conflicts.strikes(), 0);
    /// conflicts.clear();
    /// # Ok::<(), keelson::Error>(())
    /// ```
    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    /// All of its objects as they are now, and its settings, from which copies start.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(self.server.registry.objects(), self.settings.clone())
    }
}

impl fmt::Debug for TestServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestServer").field("url", &self.url().ok()).finish_non_exhaustive()
    }
}
