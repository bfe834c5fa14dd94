//! Opens the pool's connections.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use http::Uri;
use http::uri::Scheme;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tower_service::Service;

use crate::origin::server_name;
use crate::{Egress, Error, Tls};

/// A quiet stream may be open for days. This notices when its other end is gone.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub(crate) type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Dialer {
    tcp: HttpConnector,
    tls: Arc<Tls>,
    timeout: Duration,
    egress: Egress,
}

impl Dialer {
    pub(crate) fn new(tls: Arc<Tls>, timeout: Duration) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        // With the kernel's 75 s, a followed log would outlast its node by over ten minutes.
        tcp.set_keepalive_interval(Some(KEEPALIVE / 2));
        Self { tcp, tls, timeout, egress: Egress::default() }
    }

    pub(crate) fn via(&self, egress: &Egress) -> Self {
        Self { egress: egress.clone(), ..self.clone() }
    }

    async fn dial(mut self, uri: Uri) -> Result<Box<dyn Socket>, Failure> {
        let stream: Box<dyn Socket> = match self.egress.proxy_for(&uri) {
            Some(proxy) => proxy.tunnel(&uri).await?,
            None => Box::new(self.tcp.call(uri.clone()).await?.into_inner()),
        };
        if uri.scheme() == Some(&Scheme::HTTP) {
            return Ok(stream);
        }
        let name = ServerName::try_from(server_name(&uri).unwrap_or_default())?.to_owned();
        Ok(Box::new(Lenient(TlsConnector::from(self.tls.config()?).connect(name, stream).await?)))
    }
}

impl Service<Uri> for Dialer {
    type Response = TokioIo<Box<dyn Socket>>;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Failure>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let (limit, dialling) = (self.timeout, self.clone().dial(uri));
        Box::pin(async move {
            tokio::time::timeout(limit, dialling).await.map_err(|_| Error::Timeout(limit))?.map(TokioIo::new)
        })
    }
}

/// A leading `@` names a socket in Linux's abstract namespace.
pub(crate) fn unix_address(path: &str) -> std::path::PathBuf {
    path.strip_prefix('@').map_or_else(|| path.to_owned(), |name| format!("\0{name}")).into()
}

/// TCP or a tunnel, with or without TLS.
pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// When a connection joined the pool.
#[derive(Clone)]
pub(crate) struct Opened(pub(crate) Instant);

impl Connection for Box<dyn Socket> {
    fn connected(&self) -> Connected {
        Connected::new().extra(Opened(Instant::now()))
    }
}

/// TLS that may end without `close_notify`, as Python's servers end an answer that states no length.
/// HTTP still notices when an answer that does state one is cut short.
struct Lenient(TlsStream<Box<dyn Socket>>);

impl AsyncRead for Lenient {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.0).poll_read(context, buffer) {
            Poll::Ready(Err(error)) if error.kind() == ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
            other => other,
        }
    }
}

impl AsyncWrite for Lenient {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
