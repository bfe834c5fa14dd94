//! Health checks, and the order in which a server stops.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use crate::harness::{CONFIG_MAPS, Cluster, Process, Protocol, config_map, soon};

const BODY: &str = r#"{"metadata": {"name": "late"}}"#;

/// A create whose body the server is waiting for.
async fn begin_create(cluster: &Cluster) -> TlsStream<TcpStream> {
    let mut stream = cluster.endpoint.open(Protocol::Http1).await.unwrap();
    let head = format!(
        "POST {CONFIG_MAPS} HTTP/1.1\r\nHost: k\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        BODY.len()
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    soon(stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])).await.unwrap();
    stream
}

async fn finish_create(mut stream: TlsStream<TcpStream>) {
    stream.write_all(BODY.as_bytes()).await.unwrap();
    let mut answer = String::new();
    _ = soon(stream.read_to_string(&mut answer)).await;
    assert!(answer.starts_with("HTTP/1.1 201"), "{answer}");
}

#[tokio::test]
async fn readiness_fails_first_when_the_server_stops() {
    let cluster = Cluster::start(&["--shutdown-delay-duration=1h"]).await;
    let report = cluster.admin.get("/readyz?verbose&exclude=etcd").send().await.expect(200).body;
    assert!(report.starts_with(b"[+]ping ok\n[+]log ok\n[+]etcd excluded: ok\n"), "{report:?}");
    assert!(report.ends_with(b"[+]shutdown ok\nreadyz check passed\n"), "{report:?}");

    let mut stopping = Box::pin(cluster.local.shutdown());
    assert!((&mut stopping).now_or_never().is_none());
    let client = cluster.endpoint.connect(Protocol::Http2).await;
    for (path, code) in [
        ("/readyz", 500),
        ("/readyz/shutdown", 500),
        ("/readyz?exclude=shutdown", 200),
        ("/readyz/etcd-readiness", 200),
        ("/healthz/poststarthook/rbac/bootstrap-roles", 200),
        ("/livez", 200),
        ("/livez/shutdown", 404),
        (CONFIG_MAPS, 200),
    ] {
        assert_eq!(client.get(path).send().await.code, code, "{path}");
    }
}

#[tokio::test]
async fn an_open_request_is_answered_after_the_watches_have_ended() {
    let cluster = Cluster::start(&["--shutdown-watch-termination-grace-period=1h"]).await;
    let create = begin_create(&cluster).await;
    let mut watches = Vec::new();
    for _ in 0..5 {
        watches.push(cluster.admin.get("/api/v1/nodes?watch=1").lines().await);
    }
    let stopped = tokio::spawn(cluster.local.shutdown());
    for mut events in watches {
        assert_eq!(events.next().await, None);
    }
    finish_create(create).await;
    soon(stopped).await.unwrap();
}

#[tokio::test]
async fn a_draining_server_can_send_newcomers_away() {
    let cluster = Cluster::start(&["--shutdown-send-retry-after"]).await;
    let create = begin_create(&cluster).await;
    let mut events = cluster.admin.get("/api/v1/nodes?watch=1").lines().await;
    let stopped = tokio::spawn(cluster.local.shutdown());
    assert_eq!(events.next().await, None);

    for protocol in [Protocol::Http1, Protocol::Http2] {
        let client = cluster.endpoint.connect(protocol).await;
        client.get("/livez").send().await.expect(200);
        assert_eq!(client.get(CONFIG_MAPS).send().await.expect(429).header("retry-after"), "5");
    }
    finish_create(create).await;
    soon(stopped).await.unwrap();
}

#[tokio::test]
async fn a_watcher_that_reads_nothing_is_not_waited_for() {
    let cluster = Cluster::start(&["--request-timeout=1h"]).await;
    let client = cluster.endpoint.connect(Protocol::Http2).await;
    let _unread = client.get(&format!("{CONFIG_MAPS}?watch=1")).begin().await.unwrap();
    // More than the stream's window.
    for name in ["a", "b", "c", "d"] {
        cluster.admin.create(CONFIG_MAPS, &config_map(name, &"x".repeat(900 << 10))).await;
    }
    soon(cluster.local.shutdown()).await;
}

#[tokio::test]
async fn systemd_hears_of_the_start_and_the_stop() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("notify");
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let next = || {
        let mut message = [0; 64];
        let length = systemd.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).into_owned()
    };
    let server = Process::up_after(&format!("export NOTIFY_SOCKET={path:?}"), directory.path());
    assert_eq!(next(), "READY=1\n");
    server.signal("TERM");
    assert_eq!(next(), "STOPPING=1\n");
    assert!(server.exit().await.success());
}
