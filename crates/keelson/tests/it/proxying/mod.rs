//! Logs, streams and the proxy, against a mock kubelet and mock Pods. Every address is on loopback.

mod logs;
mod proxy;
mod streams;

use keelson::Config;
use keelson_object::{Value, json, value};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_tungstenite::WebSocketStream;

use crate::harness::{Authority, Cluster, Mock, Protocol, soon};

const PODS: &str = "/api/v1/namespaces/default/pods";
const POD: &str = "/api/v1/namespaces/default/pods/p";
const NODE: &str = "/api/v1/nodes/n";

type Socket = TlsStream<TcpStream>;

/// A cluster with the node `n`, which runs the Pod `p` with the container `c`.
struct Site {
    cluster: Cluster,
    authority: Authority,
}

impl Site {
    /// Also gives the node's kubelet.
    async fn start(flags: &[&str], adjust: fn(Config) -> Config) -> (Self, Mock) {
        let (directory, authority) = (tempfile::tempdir().unwrap(), Authority::new());
        let (certificate, key) = authority.issue("keelson");
        let files = [
            ("kubelet-certificate-authority", authority.certificate.pem()),
            ("kubelet-client-certificate", certificate.pem()),
            ("kubelet-client-key", key.serialize_pem()),
        ];
        let own_flags = files.map(|(flag, pem)| {
            let path = directory.path().join(flag);
            std::fs::write(&path, pem).unwrap();
            format!("--{flag}={}", path.display())
        });
        let flags: Vec<_> = own_flags.iter().map(String::as_str).chain(flags.iter().copied()).collect();
        let site = Self { cluster: Cluster::start_adjusted(&flags, adjust).await, authority };

        let admin = &site.cluster.admin;
        admin.create("/api/v1/nodes", &value!({"metadata": {"name": "n"}})).await;
        admin
            .create("/api/v1/namespaces/default/serviceaccounts", &value!({"metadata": {"name": "default"}}))
            .await;
        let containers = vec![value!({"name": "c", "image": "i"})];
        admin
            .create(
                PODS,
                &value!({"metadata": {"name": "p"}, "spec": {"nodeName": "n", "containers": containers}}),
            )
            .await;
        let kubelet = Mock::secure(site.authority.issue("127.0.0.1"), &site.authority).await;
        site.move_kubelet(&[("InternalIP", "127.0.0.1")], &kubelet).await;
        (site, kubelet)
    }

    async fn usual() -> (Self, Mock) {
        Self::start(&[], |config| config).await
    }

    async fn move_kubelet(&self, addresses: &[(&str, &str)], kubelet: &Mock) {
        let addresses: Vec<_> =
            addresses.iter().map(|(kind, host)| value!({"type": *kind, "address": *host})).collect();
        let port = i64::from(kubelet.port);
        self.set_status(
            NODE,
            value!({"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}}),
        )
        .await;
    }

    async fn move_pod(&self, ip: &str) {
        self.set_status(POD, value!({"podIP": ip, "podIPs": vec![value!({"ip": ip})]})).await;
    }

    async fn set_status(&self, path: &str, status: Value) {
        let patch = self.cluster.admin.request("PATCH", &format!("{path}/status"));
        let patch = patch.header("content-type", "application/merge-patch+json");
        patch.body(json::to_vec(&value!({"status": status}))).send().await.expect(200);
    }

    async fn websocket(&self, path: &str, protocols: &str) -> WebSocketStream<Socket> {
        self.cluster.endpoint.websocket(path, &[("sec-websocket-protocol", protocols)]).await
    }

    /// Asks for an upgrade, and returns the answer's head in lower case. Each of `headers` ends in CRLF.
    async fn upgrade(&self, line: &str, protocol: &str, headers: &str) -> (String, Socket) {
        let mut socket = self.cluster.endpoint.open(Protocol::Http1).await.unwrap();
        let request = format!(
            "{line} HTTP/1.1\r\nHost: api\r\nConnection: Upgrade\r\nUpgrade: {protocol}\r\n{headers}\r\n"
        );
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(soon(socket.read_u8()).await.unwrap().to_ascii_lowercase().into());
        }
        (head, socket)
    }
}

async fn read(from: &mut (impl AsyncRead + Unpin), length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    soon(from.read_exact(&mut bytes)).await.unwrap();
    bytes
}

/// All that comes until the other side hangs up, politely or not.
async fn rest(from: &mut (impl AsyncRead + Unpin)) -> String {
    let mut bytes = Vec::new();
    _ = soon(from.read_to_end(&mut bytes)).await;
    String::from_utf8_lossy(&bytes).into()
}
