//! TLS, the versions of HTTP, and the limits on a connection.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use rcgen::{CertificateParams, DnType, KeyPair, PublicKeyData, SigningKey};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::version::{TLS12, TLS13};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use x509_parser::parse_x509_certificate;

use crate::harness::{CONFIG_MAPS, Cluster, Endpoint, Process, Protocol, soon, text};

const WHO_AM_I: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

/// The user's name, or the code that refuses them. `None` if the handshake fails.
async fn whoami(endpoint: &Endpoint) -> Option<String> {
    let answer = raw(endpoint, format!("POST {WHO_AM_I} HTTP/1.0\r\nContent-Length: 2\r\n\r\n{{}}")).await;
    let (head, body) = answer.split_once("\r\n\r\n")?;
    let review = keelson_object::json::parse(body.as_bytes()).unwrap();
    Some(if head.contains(" 201 ") { text(&review, "status.userInfo.username") } else { &head[9..12] }.into())
}

/// All that the server sends before it closes the connection.
async fn raw(endpoint: &Endpoint, request: impl AsRef<[u8]>) -> String {
    let mut answer = Vec::new();
    if let Ok(mut stream) = endpoint.open(Protocol::Http1).await {
        _ = stream.write_all(request.as_ref()).await;
        _ = stream.flush().await;
        _ = soon(stream.read_to_end(&mut answer)).await;
    }
    String::from_utf8(answer).unwrap()
}

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, low @ ..0x80] => vec![low],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [vec![tag], length, content].concat()
}

/// No library issues a certificate without a version and extensions any more.
fn version_1_certificate(cluster: &Cluster, user: &str, key: &KeyPair) -> CertificateDer<'static> {
    const SEQUENCE: u8 = 0x30;
    let pki = cluster.directory.path().join("pki");
    let authority = CertificateDer::from_pem_file(pki.join("ca.crt")).unwrap();
    let authority_key = KeyPair::from_pem(&std::fs::read_to_string(pki.join("ca.key")).unwrap()).unwrap();

    let ecdsa_with_sha256 = der(SEQUENCE, &[b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02"]);
    let common_name = der(SEQUENCE, &[b"\x06\x03\x55\x04\x03", &der(0x0c, &[user.as_bytes()])]);
    let signed = der(
        SEQUENCE,
        &[
            b"\x02\x01\x01",
            &ecdsa_with_sha256,
            parse_x509_certificate(&authority).unwrap().1.subject().as_raw(),
            &der(SEQUENCE, &[b"\x17\x0d200101000000Z", b"\x18\x0f21000101000000Z"]),
            &der(SEQUENCE, &[&der(0x31, &[&common_name])]),
            &key.subject_public_key_info(),
        ],
    );
    let signature = der(0x03, &[b"\0", &authority_key.sign(&signed).unwrap()]);
    der(SEQUENCE, &[&signed, &ecdsa_with_sha256, &signature]).into()
}

#[tokio::test]
async fn the_handshake_checks_the_key_and_leaves_trust_to_authentication() {
    let cluster = Cluster::start(&[]).await;
    let (key, other_key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
    let old_style = version_1_certificate(&cluster, "veteran", &key);
    let mut stranger = CertificateParams::default();
    stranger.distinguished_name.push(DnType::OrganizationName, "system:masters");
    let self_signed = stranger.self_signed(&key).unwrap().der().clone();

    for tls_version in [&TLS12, &TLS13] {
        let admin = Endpoint { tls_version, ..cluster.endpoint.clone() };
        let show = |certificate: &CertificateDer<'static>, key: &KeyPair| {
            admin.showing(certificate.clone(), key.serialize_pem().as_bytes())
        };
        for (endpoint, expected) in [
            (admin.clone(), Some("admin")),
            (show(&old_style, &key), Some("veteran")),
            (show(&old_style, &other_key), None),
            (show(&self_signed, &key), Some("401")),
            (Endpoint { identity: None, ..admin.clone() }, Some("403")),
        ] {
            assert_eq!(whoami(&endpoint).await.as_deref(), expected, "{tls_version:?}");
        }
    }
}

#[tokio::test]
async fn the_oldest_tls_version_can_be_raised() {
    let cluster = Cluster::start(&["--tls-min-version=VersionTLS13"]).await;
    assert_eq!(whoami(&Endpoint { tls_version: &TLS12, ..cluster.endpoint.clone() }).await, None);
}

#[tokio::test]
async fn a_load_balancer_checks_health_with_no_host_name_or_credentials() {
    let cluster = Cluster::start(&[]).await;
    let anonymous = Endpoint { identity: None, ..cluster.endpoint.clone() };
    let answer = raw(&anonymous, "GET /healthz HTTP/1.0\r\n\r\n").await;
    assert!(answer.starts_with("HTTP/1.0 200 OK\r\n") && answer.ends_with("\r\n\r\nok"), "{answer}");
}

#[tokio::test]
async fn plain_http_is_told_what_is_wrong() {
    let cluster = Cluster::start(&[]).await;
    let mut stream = TcpStream::connect(cluster.endpoint.address).await.unwrap();
    stream.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
    let mut answer = String::new();
    soon(stream.read_to_string(&mut answer)).await.unwrap();
    assert!(answer.starts_with("HTTP/1.0 400") && answer.contains("HTTPS"), "{answer}");
}

#[tokio::test]
async fn a_wildcard_serves_both_families() {
    let cluster = Cluster::start(&["--bind-address=0.0.0.0", "--advertise-address=127.0.0.1"]).await;
    let has_ipv6 = TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).await.is_ok();
    for ip in [Some(Ipv4Addr::LOCALHOST.into()), has_ipv6.then_some(Ipv6Addr::LOCALHOST.into())]
        .into_iter()
        .flatten()
    {
        let address = SocketAddr::new(ip, cluster.endpoint.address.port());
        assert_eq!(whoami(&Endpoint { address, ..cluster.endpoint.clone() }).await.unwrap(), "admin");
    }
}

#[tokio::test]
async fn bodies_are_limited_and_a_refusal_keeps_the_connection() {
    let cluster = Cluster::start(&[]).await;
    let padded =
        |length: usize| format!(r#"{{"metadata":{{"generateName":"a"}}}}{}"#, " ".repeat(length - 33));
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let client = cluster.endpoint.connect(protocol).await;
        for (path, length, code) in [
            (CONFIG_MAPS, (3 << 20) + 1, 413),
            ("/api/v1/nothings", 1 << 20, 404),
            (CONFIG_MAPS, 3 << 20, 201),
        ] {
            client.request("POST", path).body(padded(length)).send().await.expect(code);
        }
    }

    let body = padded((3 << 20) + 1);
    let head =
        format!("POST {CONFIG_MAPS} HTTP/1.1\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n");
    let answer = raw(&cluster.endpoint, format!("{head}{:x}\r\n{body}\r\n0\r\n\r\n", body.len())).await;
    assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
}

#[tokio::test]
async fn headers_are_limited() {
    let cluster = Cluster::start(&[]).await;
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let client = cluster.endpoint.connect(protocol).await;
        client.get("/livez").header("x-filler", &"a".repeat(900 << 10)).send().await.expect(200);
        let refused = client.get("/livez").header("x-filler", &"a".repeat(2 << 20)).try_send().await;
        assert!(refused.map_or(true, |answer| answer.code == 431), "{protocol:?}");
    }
}

#[tokio::test]
async fn the_url_and_the_count_of_headers_are_limited() {
    let cluster = Cluster::start(&[]).await;
    for (query, headers, code) in [(60 << 10, 1000, 200), (64 << 10, 0, 414), (0, 1025, 431)] {
        let (query, headers) = ("a".repeat(query), "X-Filler: a\r\n".repeat(headers));
        let head = format!("GET /livez?{query} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n");
        let answer = raw(&cluster.endpoint, head).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {code}")), "{answer}");
    }
}

#[tokio::test]
async fn a_body_that_never_comes_times_out() {
    let cluster = Cluster::start(&["--request-timeout=50ms"]).await;
    let answer = raw(
        &cluster.endpoint,
        format!("POST {CONFIG_MAPS}?timeout=1h HTTP/1.0\r\nContent-Length: 9\r\n\r\n"),
    )
    .await;
    assert!(answer.starts_with("HTTP/1.0 504"), "{answer}");
}

#[tokio::test]
async fn running_out_of_file_descriptors_passes() {
    let directory = tempfile::tempdir().unwrap();
    let server = Process::up_after("ulimit -n 40", directory.path());
    let before = server.endpoint.connect(Protocol::Http2).await;
    let mut crowd = Vec::new();
    for _ in 0..60 {
        crowd.push(TcpStream::connect(server.endpoint.address).await.unwrap());
    }
    before.get("/readyz").send().await.expect(200);
    drop(crowd);
    assert_eq!(whoami(&server.endpoint).await.unwrap(), "admin");
}

#[tokio::test]
async fn no_session_is_resumed() {
    let cluster = Cluster::start(&[]).await;
    for tls_version in [&TLS12, &TLS13] {
        let endpoint = Endpoint { tls_version, ..cluster.endpoint.clone() };
        let connector = endpoint.connector(Protocol::Http1);
        for _ in 0..2 {
            let mut stream = endpoint.open_with(connector.clone()).await.unwrap();
            assert_eq!(stream.get_ref().1.handshake_kind(), Some(rustls::HandshakeKind::Full));
            // A ticket would come before the answer.
            stream.write_all(b"GET /livez HTTP/1.0\r\n\r\n").await.unwrap();
            soon(stream.read_u8()).await.unwrap();
        }
    }
}
