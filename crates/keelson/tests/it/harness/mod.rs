//! A server in this process, and clients for it.

mod client;
pub(crate) mod frames;
mod mock;
mod process;

use keelson::{Config, LocalCluster};
use keelson_object::{Value, value};
use tempfile::TempDir;

pub(crate) use self::client::{Answer, Client, Endpoint, Lines, Protocol};
pub(crate) use self::mock::{Authority, Mock, Received};
pub(crate) use self::process::Process;

pub(crate) const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
pub(crate) const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

/// In memory, on a free port.
pub(crate) struct Cluster {
    pub(crate) admin: Client,
    /// With the administrator's certificate.
    pub(crate) endpoint: Endpoint,
    pub(crate) local: LocalCluster,
    pub(crate) directory: TempDir,
}

impl Cluster {
    /// No housekeeping runs unless `flags` has `--controllers`.
    pub(crate) async fn start(flags: &[&str]) -> Self {
        Self::start_adjusted(flags, |config| config).await
    }

    pub(crate) async fn start_adjusted(flags: &[&str], adjust: fn(Config) -> Config) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let config = Config::from_flags(["--secure-port=0", "--controllers="].iter().chain(flags)).unwrap();
        let local = LocalCluster::start(&directory, adjust(config).in_memory()).await.unwrap();
        let endpoint = Endpoint::from_kubeconfig(local.kubeconfig());
        Self { admin: endpoint.connect(Protocol::Http2).await, endpoint, local, directory }
    }
}

pub(crate) fn config_map(name: &str, text: &str) -> Value {
    value!({"metadata": {"name": name}, "data": {"text": text}})
}

/// The string at a dotted path, or `""`.
pub(crate) fn text<'a>(object: &'a Value, path: &str) -> &'a str {
    object.at(path.split('.')).and_then(Value::as_str).unwrap_or_default()
}

/// Fails the test in place of hanging it.
pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(std::time::Duration::from_secs(60), future).await.expect("no answer")
}
