//! A client of one HTTP/2 connection over TLS.

use std::io::Read;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, HOST, USER_AGENT};
use http::{HeaderName, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use keelson_object::{Value, json};
use keelson_replay::Connection;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::ClientRequestBuilder;

use super::Stream;

const ANSWER_LIMIT: Duration = Duration::from_secs(120);

type Sender = http2::SendRequest<Full<Bytes>>;

/// Clones share the connection.
#[derive(Clone)]
pub(crate) struct Client {
    sender: Arc<Mutex<Sender>>,
    address: SocketAddr,
    trusted: CertificateDer<'static>,
    authorization: String,
    traffic: Arc<Traffic>,
}

/// The bytes of bodies, as they were on the wire.
#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) sent: AtomicUsize,
    pub(crate) received: AtomicUsize,
}

#[derive(Clone)]
pub(crate) struct Call {
    method: Method,
    path: String,
    headers: Vec<(HeaderName, String)>,
    body: Bytes,
}

pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    /// Decompressed.
    pub(crate) body: Bytes,
    was_gzipped: bool,
}

impl Call {
    pub(crate) fn new(method: Method, path: impl Into<String>) -> Self {
        Self { method, path: path.into(), headers: Vec::new(), body: Bytes::new() }
    }

    pub(crate) fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    pub(crate) fn post(path: impl Into<String>, object: &Value) -> Self {
        Self::new(Method::POST, path).body("application/json", json::to_vec(object))
    }

    pub(crate) fn delete(path: impl Into<String>) -> Self {
        Self::new(Method::DELETE, path)
    }

    /// A strategic merge patch.
    pub(crate) fn patch(path: impl Into<String>, patch: &Value) -> Self {
        Self::new(Method::PATCH, path).body("application/strategic-merge-patch+json", json::to_vec(patch))
    }

    pub(crate) fn apply(path: &str, configuration: Vec<u8>) -> Self {
        Self::new(Method::PATCH, format!("{path}?fieldManager=xtask&fieldValidation=Strict"))
            .body("application/apply-patch+yaml", configuration)
    }

    pub(crate) fn body(self, content_type: &str, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self.header(CONTENT_TYPE, content_type) }
    }

    pub(crate) fn accept(self, media_type: &str) -> Self {
        self.header(ACCEPT, media_type)
    }

    pub(crate) fn header(mut self, name: HeaderName, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }
}

impl Answer {
    /// The body, if it came as `gzip` or `identity` asks.
    pub(crate) fn in_encoding(self, encoding: &str) -> Result<Bytes> {
        ensure!(self.was_gzipped == (encoding == "gzip"), "the answer's encoding is not {encoding}");
        Ok(self.body)
    }

    pub(crate) fn json(&self) -> Result<Value> {
        Ok(json::parse(&self.body)?)
    }
}

impl Client {
    pub(crate) async fn connect(
        address: SocketAddr,
        trusted: CertificateDer<'static>,
        token: &str,
    ) -> Result<Self> {
        let stream = dial(address, &trusted, b"h2").await?;
        // The windows are those of Go's client.
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .initial_stream_window_size(4 << 20)
            .initial_connection_window_size(1 << 30)
            .handshake(TokioIo::new(stream))
            .await?;
        tokio::spawn(connection);
        let sender = Arc::new(Mutex::new(sender));
        Ok(Self {
            sender,
            address,
            trusted,
            authorization: format!("Bearer {token}"),
            traffic: Arc::default(),
        })
    }

    pub(crate) async fn send(&self, call: Call) -> Result<Answer> {
        let (head, body) = self.exchange(self.request(call)?).await?.into_parts();
        Ok(Answer { status: head.status, body, was_gzipped: head.headers.contains_key(CONTENT_ENCODING) })
    }

    /// Gives the answer as soon as its head has come.
    pub(crate) async fn open(&self, call: Call) -> Result<Stream> {
        let request = self.addressed(self.request(call)?)?;
        let response =
            tokio::time::timeout(ANSWER_LIMIT, self.sender().await?.send_request(request)).await??;
        Ok(Stream::new(response, self.traffic.clone()))
    }

    /// Opens a WebSocket, on a connection of its own.
    pub(crate) async fn websocket(
        &self,
        path: &str,
        protocol: &str,
    ) -> Result<WebSocketStream<TlsStream<TcpStream>>> {
        let request = ClientRequestBuilder::new(format!("wss://{}{path}", self.address).parse()?)
            .with_header(AUTHORIZATION.as_str(), &self.authorization)
            .with_sub_protocol(protocol);
        let stream = dial(self.address, &self.trusted, b"http/1.1").await?;
        Ok(tokio_tungstenite::client_async(request, stream).await?.0)
    }

    /// The same connection, as another user.
    pub(crate) fn with_token(&self, token: &str) -> Self {
        Self { authorization: format!("Bearer {token}"), ..self.clone() }
    }

    /// The same user, on a new connection. It belongs to the runtime that awaits this.
    pub(crate) async fn reconnected(&self) -> Result<Self> {
        Ok(Self {
            sender: Self::connect(self.address, self.trusted.clone(), "").await?.sender,
            ..self.clone()
        })
    }

    /// Of this client, and all that were made from it.
    pub(crate) fn traffic(&self) -> &Traffic {
        &self.traffic
    }

    /// Stock closes a connection that has been idle for 90 seconds.
    async fn sender(&self) -> Result<Sender> {
        let mut sender = self.sender.lock().await;
        if sender.is_closed() {
            *sender = self.reconnected().await?.sender.lock().await.clone();
        }
        Ok(sender.clone())
    }

    fn request(&self, call: Call) -> Result<Request<Bytes>> {
        let mut request = Request::builder()
            .method(call.method)
            .uri(call.path)
            .header(AUTHORIZATION, &self.authorization)
            .header(USER_AGENT, "xtask");
        for (name, value) in call.headers {
            request = request.header(name, value);
        }
        Ok(request.body(call.body)?)
    }

    fn addressed(&self, mut request: Request<Bytes>) -> Result<Request<Full<Bytes>>> {
        *request.uri_mut() = format!("https://{}{}", self.address, request.uri()).parse()?;
        self.traffic.sent.fetch_add(request.body().len(), Relaxed);
        Ok(request.map(Full::new))
    }

    /// Sends a call that must succeed, and gives its JSON.
    pub(crate) async fn object(&self, call: Call) -> Result<Value> {
        self.expect(call).await?.json()
    }

    /// Sends a call that must succeed.
    pub(crate) async fn expect(&self, call: Call) -> Result<Answer> {
        let (method, path) = (call.method.clone(), call.path.clone());
        let answer = self.send(call).await?;
        ensure!(
            answer.status.is_success(),
            "{method} {path}: {}: {}",
            answer.status,
            String::from_utf8_lossy(&answer.body)
        );
        Ok(answer)
    }
}

impl Connection for Client {
    async fn exchange(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let request = self.addressed(request)?;
        // Stock closes a connection on which someone was not authenticated.
        let mut sender = match request.headers().get(AUTHORIZATION) {
            Some(given) if *given == self.authorization => self.sender().await?,
            _ => self.reconnected().await?.sender().await?,
        };
        let exchange = async {
            let (head, body) = sender.send_request(request).await?.into_parts();
            anyhow::Ok((head, body.collect().await?.to_bytes()))
        };
        let (head, mut body) = tokio::time::timeout(ANSWER_LIMIT, exchange).await??;
        self.traffic.received.fetch_add(body.len(), Relaxed);
        if head.headers.contains_key(CONTENT_ENCODING) {
            let mut plain = Vec::new();
            MultiGzDecoder::new(&body[..]).read_to_end(&mut plain)?;
            body = plain.into();
        }
        Ok(Response::from_parts(head, body))
    }
}

/// No session is resumed, as none is by Go's client.
async fn dial(
    address: SocketAddr,
    trusted: &CertificateDer<'static>,
    protocol: &[u8],
) -> Result<TlsStream<TcpStream>> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let mut roots = RootCertStore::empty();
    roots.add(trusted.clone())?;
    // Go's clients prefer this suite. Stock would pick it anyway, and keelson follows the client.
    let mut provider = rustls::crypto::aws_lc_rs::default_provider();
    provider
        .cipher_suites
        .sort_by_key(|suite| suite.suite() != rustls::CipherSuite::TLS13_AES_128_GCM_SHA256);
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![protocol.to_vec()];
    Ok(TlsConnector::from(Arc::new(config)).connect(address.ip().into(), stream).await?)
}

pub(super) async fn etcd_is_healthy(address: SocketAddr) -> Result<bool> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(TcpStream::connect(address).await?)).await?;
    tokio::spawn(connection);
    let request = Request::get("/health").header(HOST, address.to_string()).body(Full::<Bytes>::default())?;
    Ok(sender.send_request(request).await?.status().is_success())
}
