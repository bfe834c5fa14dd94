//! An HTTPS client that adds nothing of its own to a request.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use keelson_object::{Value, json, yaml};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::{soon, text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Protocol {
    Http1,
    Http2,
}

/// Where to connect, and as whom.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) address: SocketAddr,
    pub(crate) roots: Vec<u8>,
    pub(crate) identity: Option<Arc<CertifiedKey>>,
    pub(crate) tls_version: &'static SupportedProtocolVersion,
}

impl Endpoint {
    pub(crate) fn anonymous(address: SocketAddr, roots: Vec<u8>) -> Self {
        Self { address, roots, identity: None, tls_version: &rustls::version::TLS13 }
    }

    pub(crate) fn from_kubeconfig(path: &Path) -> Self {
        let kubeconfig = yaml::parse(&std::fs::read(path).unwrap()).unwrap();
        let first = |list| &kubeconfig.get(list).unwrap().as_list().unwrap()[0];
        let pem = |list, path| BASE64_STANDARD.decode(text(first(list), path)).unwrap();
        let address = text(first("clusters"), "cluster.server").strip_prefix("https://").unwrap();
        let certificate =
            CertificateDer::from_pem_slice(&pem("users", "user.client-certificate-data")).unwrap();
        Self::anonymous(address.parse().unwrap(), pem("clusters", "cluster.certificate-authority-data"))
            .showing(certificate, &pem("users", "user.client-key-data"))
    }

    /// It does not check that the key, in PEM, is the certificate's.
    pub(crate) fn showing(&self, certificate: CertificateDer<'static>, key: &[u8]) -> Self {
        let key = aws_lc_rs::sign::any_supported_type(&PrivateKeyDer::from_pem_slice(key).unwrap()).unwrap();
        Self { identity: Some(Arc::new(CertifiedKey::new(vec![certificate], key))), ..self.clone() }
    }

    pub(crate) async fn open(&self, protocol: Protocol) -> std::io::Result<TlsStream<TcpStream>> {
        self.open_with(self.connector(protocol)).await
    }

    pub(crate) async fn websocket(
        &self,
        path: &str,
        headers: &[(&'static str, &str)],
    ) -> WebSocketStream<TlsStream<TcpStream>> {
        let mut request = format!("wss://localhost{path}").into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        let stream = self.open(Protocol::Http1).await.unwrap();
        soon(tokio_tungstenite::client_async(request, stream)).await.unwrap().0
    }

    /// Its clones share their sessions.
    pub(crate) fn connector(&self, protocol: Protocol) -> TlsConnector {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&self.roots).map(Result::unwrap));
        let builder = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_protocol_versions(&[self.tls_version])
            .unwrap()
            .with_root_certificates(roots);
        let mut config = match self.identity.clone() {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols.extend((protocol == Protocol::Http2).then(|| b"h2".to_vec()));
        Arc::new(config).into()
    }

    pub(crate) async fn open_with(&self, connector: TlsConnector) -> std::io::Result<TlsStream<TcpStream>> {
        let stream = TcpStream::connect(self.address).await?;
        stream.set_nodelay(true)?;
        soon(connector.connect(self.address.ip().into(), stream)).await
    }

    pub(crate) async fn connect(&self, protocol: Protocol) -> Client {
        let stream = TokioIo::new(self.open(protocol).await.unwrap());
        match protocol {
            Protocol::Http1 => {
                let (sender, connection) = http1::handshake(stream).await.unwrap();
                tokio::spawn(connection);
                Client::Http1(Mutex::new(sender))
            }
            Protocol::Http2 => Client::Http2(Mutex::new(Some(begin_http2(stream).await)), self.clone()),
        }
    }
}

async fn begin_http2(stream: TokioIo<TlsStream<TcpStream>>) -> http2::SendRequest<Full<Bytes>> {
    let (sender, connection) = http2::handshake(TokioExecutor::new(), stream).await.unwrap();
    tokio::spawn(connection);
    sender
}

/// One connection. In HTTP/2 the server ends it after a 401 or an anonymous request, and another is made.
pub(crate) enum Client {
    Http1(Mutex<http1::SendRequest<Full<Bytes>>>),
    Http2(Mutex<Option<http2::SendRequest<Full<Bytes>>>>, Endpoint),
}

impl Client {
    pub(crate) fn request(&self, method: &str, path: &str) -> Call<'_> {
        let uri = if let Self::Http2(..) = self { format!("https://localhost{path}") } else { path.into() };
        Call { client: self, head: Request::builder().method(method).uri(uri), body: Bytes::new() }
    }

    pub(crate) fn get(&self, path: &str) -> Call<'_> {
        self.request("GET", path)
    }

    /// Returns the object as it was created.
    pub(crate) async fn create(&self, collection: &str, object: &Value) -> Value {
        self.request("POST", collection).body(json::to_vec(object)).send().await.expect(201).json()
    }
}

pub(crate) struct Call<'a> {
    client: &'a Client,
    head: http::request::Builder,
    body: Bytes,
}

impl Call<'_> {
    pub(crate) fn header(self, name: &str, value: &str) -> Self {
        Self { head: self.head.header(name, value.as_bytes()), ..self }
    }

    pub(crate) fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub(crate) async fn send(self) -> Answer {
        self.try_send().await.unwrap()
    }

    pub(crate) async fn try_send(self) -> hyper::Result<Answer> {
        let (head, body) = self.begin().await?.into_parts();
        let body = soon(body.collect()).await?.to_bytes();
        Ok(Answer { code: head.status.as_u16(), headers: head.headers, body })
    }

    /// For a watch in JSON.
    pub(crate) async fn lines(self) -> Lines {
        let response = self.begin().await.unwrap();
        assert_eq!(response.status(), 200);
        Lines { body: response.into_body(), unread: Vec::new() }
    }

    /// Returns once the headers have come.
    pub(crate) async fn begin(self) -> hyper::Result<Response<Incoming>> {
        let request = self.head.body(Full::new(self.body)).unwrap();
        match self.client {
            Client::Http1(sender) => {
                let mut sender = sender.lock().await;
                sender.ready().await?;
                soon(sender.send_request(request)).await
            }
            Client::Http2(kept, endpoint) => {
                let is_anonymous =
                    endpoint.identity.is_none() && !request.headers().contains_key("authorization");
                let mut slot = kept.lock().await;
                let mut sender = match slot.take() {
                    Some(sender) => sender,
                    None => begin_http2(TokioIo::new(endpoint.open(Protocol::Http2).await.unwrap())).await,
                };
                *slot = (!is_anonymous).then(|| sender.clone());
                drop(slot);
                let response = soon(sender.send_request(request)).await?;
                if response.status() == 401 {
                    *kept.lock().await = None;
                }
                Ok(response)
            }
        }
    }
}

pub(crate) struct Answer {
    pub(crate) code: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Answer {
    #[track_caller]
    pub(crate) fn expect(self, code: u16) -> Self {
        assert_eq!(self.code, code, "{}", String::from_utf8_lossy(&self.body));
        self
    }

    pub(crate) fn json(&self) -> Value {
        json::parse(&self.body).unwrap()
    }

    /// Empty if there is none.
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub(crate) struct Lines {
    body: Incoming,
    unread: Vec<u8>,
}

impl Lines {
    /// `None` at a clean end.
    pub(crate) async fn next(&mut self) -> Option<Value> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                return Some(json::parse(self.unread.drain(..=end).as_slice()).unwrap());
            }
            self.unread.extend(soon(self.body.frame()).await?.unwrap().into_data().unwrap());
        }
    }
}
