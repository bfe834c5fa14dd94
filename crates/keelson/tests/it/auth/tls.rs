//! What a handshake settles on: the certificate and the suite.

use std::time::Duration;

use keelson_client::{Client, Identity, Options, Origin, Scheme, Tls, Trust};
use keelson_config::Live;
use rustls::CipherSuite;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::CertificateDer;
use rustls::sign::CertifiedKey;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::{Folder, eventually};
use crate::harness::{Authority, CONFIG_MAPS, Cluster, Endpoint, Mock, Protocol};

async fn shown(cluster: &Cluster, name: &'static str) -> CertificateDer<'static> {
    let config = Tls::new(Trust::Anyone, None, b"h2").unwrap().config().unwrap();
    let stream = TcpStream::connect(cluster.endpoint.address).await.unwrap();
    let stream = TlsConnector::from(config).connect(name.try_into().unwrap(), stream).await.unwrap();
    stream.get_ref().1.peer_certificates().unwrap()[0].clone()
}

#[tokio::test]
async fn the_name_chooses_the_certificate_and_each_is_renewed() {
    let (folder, authority) = (Folder::new(), Authority::new());
    let issue = |file: &str, host: &str| {
        let (certificate, key) = authority.issue(host);
        let files = [("crt", certificate.pem() + &authority.certificate.pem()), ("key", key.serialize_pem())];
        (files.map(|(kind, pem)| folder.write(&format!("{file}.{kind}"), &pem)), certificate.der().clone())
    };
    let [default, wild, explicit] =
        [("default", "127.0.0.1"), ("wild", "*.a.test"), ("explicit", "own.test")]
            .map(|(file, host)| issue(file, host));
    let cluster = Cluster::start(&[
        &format!("--tls-cert-file={}", default.0[0]),
        &format!("--tls-private-key-file={}", default.0[1]),
        &format!("--tls-sni-cert-key={}", wild.0.join(",")),
        &format!("--tls-sni-cert-key={}:X.a.test", explicit.0.join(",")),
    ])
    .await;
    for (name, expected) in [
        ("127.0.0.1", &default),
        ("y.a.test", &wild),
        ("z.y.a.test", &default),
        ("x.a.test", &explicit),
        ("own.test", &explicit),
    ] {
        assert!(shown(&cluster, name).await == expected.1, "{name}");
    }

    let (default, wild) = (issue("default", "127.0.0.1"), issue("wild", "*.b.test"));
    eventually(async || {
        [shown(&cluster, "y.a.test").await, shown(&cluster, "y.b.test").await]
            == [default.1.clone(), wild.1.clone()]
    })
    .await;
    cluster.admin.get(CONFIG_MAPS).send().await.expect(200);
}

#[tokio::test]
async fn a_client_that_dials_an_address_gets_the_certificate_for_it() {
    let (folder, authority) = (Folder::new(), Authority::new());
    let [(default, default_key), (named, key)] =
        ["other.test", "127.0.0.1"].map(|host| authority.issue(host));
    let files = [folder.write("crt", &named.pem()), folder.write("key", &key.serialize_pem())];
    let cluster = Cluster::start(&[
        &folder.flag("tls-cert-file", &(default.pem() + &authority.certificate.pem())),
        &folder.flag("tls-private-key-file", &default_key.serialize_pem()),
        &format!("--tls-sni-cert-key={}:127.0.0.1", files.join(",")),
    ])
    .await;
    assert!(shown(&cluster, "127.0.0.1").await == *named.der());
    assert!(shown(&cluster, "unknown.test").await == *default.der());
}

#[tokio::test]
async fn the_list_of_suites_limits_only_tls_1_2() {
    let suites =
        "--tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305";
    let cluster = Cluster::start(&[suites, "--tls-min-version=VersionTLS11"]).await;
    let older = Endpoint { tls_version: &rustls::version::TLS12, ..cluster.endpoint.clone() };
    let suite = older.open(Protocol::Http2).await.unwrap().get_ref().1.negotiated_cipher_suite().unwrap();
    assert_eq!(suite.suite(), CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256);
    cluster.admin.get(CONFIG_MAPS).send().await.expect(200);
}

#[tokio::test]
async fn a_client_leaves_its_connections_when_its_files_are_reloaded() {
    const MINUTE: Duration = Duration::from_secs(60);
    let (known, unknown) = (Authority::new(), Authority::new());
    let key_from = |authority: &Authority| {
        let (certificate, key) = authority.issue("client");
        CertifiedKey::new(
            vec![certificate.into()],
            any_supported_type(&key.serialize_der().try_into().unwrap()).unwrap(),
        )
    };
    let (identity, roots) =
        (Identity::new(key_from(&known)), Live::new(vec![known.certificate.der().clone()]));
    let options = Options {
        trust: Trust::Reloaded(roots.clone()),
        identity: Some(identity.clone()),
        connect_timeout: MINUTE,
    };
    let (client, mut mock) =
        (Client::new(options).unwrap(), Mock::secure(known.issue("127.0.0.1"), &known).await);
    let origin = Origin::new(Scheme::Https, "127.0.0.1", mock.port).unwrap();
    let mut gets_through = async || {
        let serve = async {
            loop {
                mock.next().await.reply(200, &[], "");
            }
        };
        tokio::select! {
            answer = client.fetch(&origin, Default::default(), MINUTE, 1) => answer.is_ok(),
            () = serve => false,
        }
    };
    assert!(gets_through().await);
    identity.set(key_from(&unknown));
    assert!(!gets_through().await);
    identity.set(key_from(&known));
    assert!(gets_through().await);
    roots.set(vec![unknown.certificate.der().clone()]);
    assert!(!gets_through().await);
}
