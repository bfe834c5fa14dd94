//! Clients that misbehave. Memory stays bounded, others are served, and nothing is left half done.

mod crowds;
mod floods;
mod hanging_up;
mod slow;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use crate::harness::frames::*;
use crate::harness::{CONFIG_MAPS, Client, Cluster, Endpoint, Process, Protocol, config_map, soon, text};
use crate::metrics::await_sample;

const OPEN_WATCHES: &str = "apiserver_longrunning_requests verb=WATCH";

/// A server in a process of its own, so that its memory can be told from the test's.
struct Gauged {
    server: Process,
    admin: Client,
    at_rest: Option<usize>,
    _directory: TempDir,
}

impl Gauged {
    async fn start() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let server = Process::up(directory.path());
        let admin = server.endpoint.connect(Protocol::Http2).await;
        assert_serves(&server.endpoint).await;
        Self { at_rest: server.peak_memory(), server, admin, _directory: directory }
    }

    /// A new client is served, and the server has at no time grown by more than so many MiB.
    async fn assert_well(&self, mebibytes: usize) {
        assert_serves(&self.server.endpoint).await;
        if let Some((peak, at_rest)) = self.server.peak_memory().zip(self.at_rest) {
            let grown = peak.saturating_sub(at_rest) >> 20;
            assert!(grown <= mebibytes, "it grew by {grown} MiB");
        }
    }
}

async fn assert_serves(endpoint: &Endpoint) {
    let client = endpoint.connect(Protocol::Http2).await;
    client.create(CONFIG_MAPS, &keelson_object::value!({"metadata": {"generateName": "served-"}})).await;
}

/// A connection in HTTP/1 on which this much has been said.
async fn having_sent(endpoint: &Endpoint, text: &str) -> TlsStream<TcpStream> {
    let mut stream = endpoint.open(Protocol::Http1).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream.flush().await.unwrap();
    stream
}

/// All that the server sends until it hangs up.
async fn rest_of(mut stream: impl AsyncReadExt + Unpin) -> String {
    let mut rest = Vec::new();
    _ = soon(stream.read_to_end(&mut rest)).await;
    String::from_utf8_lossy(&rest).into()
}
