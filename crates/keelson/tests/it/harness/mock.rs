//! A server on loopback that keelson calls, and whose every answer the test writes.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, Certificate, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::crypto::aws_lc_rs;
use rustls::server::WebPkiClientVerifier;
use rustls::{HandshakeKind, RootCertStore, ServerConfig, ServerConnection};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio_rustls::TlsAcceptor;

use super::soon;

type Body = UnsyncBoxBody<Bytes, Infallible>;

/// A CA whose own certificate names `localhost`, so that it can serve too.
pub(crate) struct Authority {
    pub(crate) certificate: Certificate,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub(crate) fn new() -> Self {
        Self::limited_to(Vec::new())
    }

    pub(crate) fn limited_to(usages: Vec<rcgen::ExtendedKeyUsagePurpose>) -> Self {
        let (mut parameters, key) = Self::draft("localhost");
        parameters.extended_key_usages = usages;
        parameters.distinguished_name.push(DnType::CommonName, "authority");
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self { certificate: parameters.self_signed(&key).unwrap(), issuer: Issuer::new(parameters, key) }
    }

    pub(crate) fn issue(&self, host: &str) -> (Certificate, KeyPair) {
        let (parameters, key) = Self::draft(host);
        (parameters.signed_by(&key, &self.issuer).unwrap(), key)
    }

    /// As `openssl req -x509 -CA` makes it, unless it is told otherwise.
    pub(crate) fn issue_marked_as_ca(&self, host: &str) -> (Certificate, KeyPair) {
        let (mut parameters, key) = Self::draft(host);
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        (parameters.signed_by(&key, &self.issuer).unwrap(), key)
    }

    pub(crate) fn itself(&self) -> (Certificate, KeyPair) {
        (self.certificate.clone(), KeyPair::from_pem(&self.issuer.key().serialize_pem()).unwrap())
    }

    fn draft(host: &str) -> (CertificateParams, KeyPair) {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        (CertificateParams::new([host.to_owned()]).unwrap(), key)
    }
}

pub(crate) struct Mock {
    pub(crate) port: u16,
    requests: mpsc::UnboundedReceiver<Received>,
}

impl Mock {
    pub(crate) async fn plain() -> Self {
        Self::start(None).await
    }

    /// It asks for a client certificate from `clients`, but does not insist.
    pub(crate) async fn secure((certificate, key): (Certificate, KeyPair), clients: &Authority) -> Self {
        let (provider, mut roots) = (Arc::new(aws_lc_rs::default_provider()), RootCertStore::empty());
        roots.add(clients.certificate.der().clone()).unwrap();
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier.allow_unauthenticated().build().unwrap())
            .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
        Self::start(Some(Arc::new(config.unwrap()).into())).await
    }

    async fn start(tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, (sender, requests)) = (listener.local_addr().unwrap().port(), mpsc::unbounded_channel());
        tokio::spawn(async move {
            while let Ok((stream, from)) = listener.accept().await {
                match &tls {
                    None => serve(stream, from.port(), (false, false), sender.clone()),
                    Some(tls) => {
                        let Ok(stream) = tls.accept(stream).await else { continue };
                        let facts = handshake_facts(stream.get_ref().1);
                        serve(stream, from.port(), facts, sender.clone());
                    }
                }
            }
        });
        Self { port, requests }
    }

    pub(crate) async fn next(&mut self) -> Received {
        soon(self.requests.recv()).await.unwrap()
    }

    pub(crate) fn is_undisturbed(&self) -> bool {
        self.requests.is_empty()
    }
}

fn handshake_facts(session: &ServerConnection) -> (bool, bool) {
    (session.peer_certificates().is_some(), session.handshake_kind() == Some(HandshakeKind::Resumed))
}

fn serve<S>(
    stream: S,
    from_port: u16,
    (is_certified, is_resumed): (bool, bool),
    requests: mpsc::UnboundedSender<Received>,
) where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let service = service_fn(move |request| {
        let (answer, answered) = oneshot::channel();
        _ = requests.send(Received { request, from_port, is_certified, is_resumed, answer });
        answered
    });
    tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service).with_upgrades());
}

pub(crate) struct Received {
    pub(crate) request: Request<Incoming>,
    /// Tells connections apart.
    pub(crate) from_port: u16,
    /// The caller showed a client certificate.
    pub(crate) is_certified: bool,
    /// The caller resumed a TLS session, and so saw no certificate.
    pub(crate) is_resumed: bool,
    answer: oneshot::Sender<Response<Body>>,
}

impl Received {
    /// Such as `GET /path?query`.
    pub(crate) fn line(&self) -> String {
        format!("{} {}", self.request.method(), self.request.uri())
    }

    /// Empty if there is none.
    pub(crate) fn header(&self, name: &str) -> String {
        let values = self.request.headers().get_all(name).iter();
        values.map(|value| value.to_str().unwrap()).collect::<Vec<_>>().join(", ")
    }

    pub(crate) async fn json(&mut self) -> keelson_object::Value {
        keelson_object::json::parse(&self.request.body_mut().collect().await.unwrap().to_bytes()).unwrap()
    }

    /// The caller has hung up.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.answer.is_closed()
    }

    pub(crate) fn reply(self, code: u16, headers: &[(&str, &str)], body: &str) {
        self.send(code, headers, Full::from(body.to_owned()).boxed_unsync());
    }

    /// A 200 whose body lasts until the sender is dropped.
    pub(crate) fn stream(self, headers: &[(&str, &str)]) -> mpsc::UnboundedSender<&'static str> {
        let (sender, mut chunks) = mpsc::unbounded_channel();
        let chunks = stream::poll_fn(move |context| chunks.poll_recv(context));
        let frames = chunks.map(|chunk: &'static str| Ok(Frame::data(Bytes::from(chunk))));
        self.send(200, headers, StreamBody::new(frames).boxed_unsync());
        sender
    }

    pub(crate) async fn switch(mut self, headers: &[(&str, &str)]) -> TokioIo<Upgraded> {
        let (socket, protocol) = (hyper::upgrade::on(&mut self.request), self.header("upgrade"));
        self.reply(101, &[headers, &[("connection", "Upgrade"), ("upgrade", &protocol)]].concat(), "");
        TokioIo::new(soon(socket).await.unwrap())
    }

    fn send(self, code: u16, headers: &[(&str, &str)], body: Body) {
        let head = Response::builder().status(code);
        let head = headers.iter().fold(head, |head, (name, value)| head.header(*name, *value));
        assert!(self.answer.send(head.body(body).unwrap()).is_ok());
    }
}
