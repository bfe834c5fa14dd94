//! ImagePolicyWebhook, against a webhook on loopback.

use std::convert::Infallible;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use keelson_admission::AdmissionConfig;
use keelson_object::json;
use parking_lot::Mutex;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::cluster::Cluster;
use crate::run;

/// The `spec` of each review.
type Reviews = Arc<Mutex<Vec<String>>>;

/// An image's name says what it gets.
async fn review(request: Request<Incoming>, reviews: Reviews) -> Result<Response<String>, Infallible> {
    let is_ours = request.uri() == "/images" && request.headers()["authorization"] == "Bearer s3cret";
    let body = keelson_client::read_body(request.into_body(), 4096).await.unwrap();
    let spec = json::parse(&body).unwrap().get("spec").unwrap().to_string();
    let (code, body) = match spec.as_str() {
        _ if !is_ours => (401, ""),
        spec if spec.contains("broken") => (500, ""),
        spec if spec.contains("bad") => (200, r#"{"status": {"reason": "it is unsigned"}}"#),
        _ => (200, r#"{"status": {"allowed": true, "auditAnnotations": {"by": "me"}}}"#),
    };
    reviews.lock().push(spec);
    Ok(Response::builder().status(code).body(body.into()).unwrap())
}

async fn start(settings: &str, is_trusted: bool) -> (Cluster, Reviews) {
    let [own, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let key = PrivateKeyDer::try_from(own.signing_key.serialize_der()).unwrap();
    let (provider, mut clients) = (Arc::new(aws_lc_rs::default_provider()), RootCertStore::empty());
    clients.add(other.cert.der().clone()).unwrap();
    let clients =
        WebPkiClientVerifier::builder_with_provider(clients.into(), provider.clone()).build().unwrap();
    let tls = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients)
        .with_single_cert(vec![own.cert.der().clone()], key);
    let (tls, listener) =
        (TlsAcceptor::from(Arc::new(tls.unwrap())), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (address, reviews) = (listener.local_addr().unwrap(), Reviews::default());
    let seen = reviews.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let Ok(stream) = tls.accept(stream).await {
                let seen = seen.clone();
                let service = service_fn(move |request| review(request, seen.clone()));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        }
    });

    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    write("token", "s3cret\n");
    write("client", &(other.cert.pem() + &other.signing_key.serialize_pem()));
    let authority = BASE64_STANDARD.encode(if is_trusted { own } else { other }.cert.pem());
    let kubeconfig = format!(
        "current-context: c\ncontexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n\
         clusters: [{{name: k, cluster: {{server: 'https://{address}/images', certificate-authority-data: {authority}}}}}]\n\
         users: [{{name: u, user: {{tokenFile: token, client-certificate: client, client-key: client}}}}]"
    );
    let kubeconfig = write("kubeconfig", &kubeconfig);
    let file = Some(write(
        "settings",
        &format!("imagePolicy: {{kubeConfigFile: {kubeconfig:?}, retryBackoff: 1, {settings}}}"),
    ));
    let config = AdmissionConfig { enable: vec!["ImagePolicyWebhook".into()], file, ..Default::default() };
    (Cluster::with(&config).await, reviews)
}

#[tokio::test]
async fn verdicts_are_obeyed_and_remembered() {
    let (mut cluster, reviews) = start("denyTTL: -1", true).await;
    let script = r#"admin post pods/a {metadata: {annotations: {a: b, x.image-policy.k8s.io/ticket: "1"}}} => image-policy.k8s.io/by=me
admin patch pods/a {metadata: {labels: {a: b}}}
admin patch pods/a/ephemeralcontainers {spec: {ephemeralContainers: [{name: e, image: bad}]}} => 403 it is unsigned
admin post pods/b {spec: {initContainers: [{name: i, image: bad}]}} => 403 it is unsigned
admin post pods/b {spec: {initContainers: [{name: i, image: bad}]}} => 403 it is unsigned
admin post pods/b {spec: {containers: [{name: c, image: broken}]}} => 403 it answered 500"#;
    run(&mut cluster, script).await;

    let expected = [
        (
            1,
            r#"{"annotations":{"x.image-policy.k8s.io/ticket":"1"},"containers":[{"image":"i"}],"namespace":"a"}"#,
        ),
        (
            1,
            r#"{"annotations":{"x.image-policy.k8s.io/ticket":"1"},"containers":[{"image":"bad"}],"namespace":"a"}"#,
        ),
        (2, r#"{"containers":[{"image":"i"},{"image":"bad"}],"namespace":"a"}"#),
        (5, r#"{"containers":[{"image":"broken"}],"namespace":"a"}"#),
    ];
    assert_eq!(*reviews.lock(), expected.map(|(times, spec)| vec![spec; times]).concat());
}

#[tokio::test]
async fn failing_open_is_marked_and_overrides_no_verdict() {
    let script = r#"admin post pods/a {} => !failed-open
admin post pods/b {spec: {containers: [{name: c, image: broken}]}} => "alpha.image-policy.k8s.io/failed-open":"true"
admin post pods/c {metadata: {annotations: {alpha.image-policy.k8s.io/failed-open: "true"}}, spec: {containers: [{name: c, image: bad}]}} => 403"#;
    run(&mut start("defaultAllow: true", true).await.0, script).await;
}

#[tokio::test]
async fn a_stranger_is_told_nothing() {
    let (mut cluster, reviews) = start("", false).await;
    run(&mut cluster, "admin post pods/a {} => 403 invalid peer certificate").await;
    assert!(reviews.lock().is_empty());
}
