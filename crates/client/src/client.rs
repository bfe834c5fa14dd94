//! Sends requests, and keeps their connections for the next ones.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::header::{HOST, UPGRADE};
use http::uri::PathAndQuery;
use http::{Extensions, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Body as _, Incoming};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};

use crate::dial::{Dialer, Opened};
use crate::{Egress, Error, Identity, Origin, Tls, Trust};

/// Go's servers commonly hang up after 90 s. A request sent at that very moment would fail.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_IDLE_PER_ORIGIN: usize = 25;

/// A request's body: at hand, or still arriving from someone else.
pub type Body = Either<Full<Bytes>, Incoming>;

#[derive(Clone)]
pub struct Options {
    pub trust: Trust,
    /// The client certificate, for servers that ask for one.
    pub identity: Option<Identity>,
    /// For the name lookup, TCP and TLS together.
    pub connect_timeout: Duration,
}

/// Clones share their connections.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    tls: Arc<Tls>,
    dialer: Dialer,
    pool: ArcSwap<Pool>,
}

struct Pool {
    tls_version: u64,
    connections: legacy::Client<Dialer, Body>,
}

impl Pool {
    fn new(tls_version: u64, dialer: Dialer) -> Arc<Self> {
        let connections = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(MAX_IDLE_PER_ORIGIN)
            .http1_title_case_headers(true)
            .build(dialer);
        Arc::new(Self { tls_version, connections })
    }
}

impl Client {
    pub fn new(options: Options) -> Result<Self, Error> {
        let tls = Arc::new(Tls::new(options.trust, options.identity, b"http/1.1")?);
        let dialer = Dialer::new(tls.clone(), options.connect_timeout);
        let pool = Pool::new(tls.version(), dialer.clone()).into();
        Ok(Self(Arc::new(Shared { tls, dialer, pool })))
    }

    /// The same settings, with connections that go through `egress`.
    pub fn via(&self, egress: &Egress) -> Self {
        let (tls, dialer) = (self.0.tls.clone(), self.0.dialer.via(egress));
        let pool = Pool::new(tls.version(), dialer.clone()).into();
        Self(Arc::new(Shared { tls, dialer, pool }))
    }

    /// A reload starts a new pool: a busy connection would otherwise show its old certificate until that
    /// expired. Requests that are under way finish where they are.
    fn pool(&self) -> Arc<Pool> {
        let Shared { tls, dialer, pool } = &*self.0;
        let version = tls.version();
        if pool.load().tls_version != version {
            pool.store(Pool::new(version, dialer.clone()));
        }
        pool.load_full()
    }

    /// Returns once the answer's head has come, however long that takes. Of the request's URI only the
    /// path and query count. After a 101, [`hyper::upgrade::on`] gives the connection.
    pub async fn send(
        &self,
        origin: &Origin,
        mut request: Request<Body>,
    ) -> Result<Response<Incoming>, Error> {
        let target = request.uri().path_and_query().cloned().unwrap_or(PathAndQuery::from_static("/"));
        *request.uri_mut() = origin.uri(target)?;
        if !request.headers().contains_key(HOST) {
            let host = HeaderValue::try_from(origin.to_string());
            request.headers_mut().insert(HOST, host.map_err(|_| Error::Host(origin.to_string()))?);
        }
        keelson_timeline::onward_headers(|name, text| {
            if let Ok(value) = text.try_into() {
                request.headers_mut().insert(name, value);
            }
        });
        let began = Instant::now();
        loop {
            let spare = repetition(&request);
            let error = match self.start(request).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            // A kept connection may have been closed just now, or its machine restarted. hyper tries another
            // only if nothing was sent. Each turn uses up one such connection.
            request = spare
                .filter(|_| was_opened_before(&error, began))
                .ok_or_else(|| Error::Transport(format!("{origin}: {}", Error::root_cause(&error))))?;
        }
    }

    /// Not async, or each crate that awaits it would compile hyper's client again.
    #[inline(never)]
    fn start(&self, request: Request<Body>) -> legacy::ResponseFuture {
        self.pool().connections.request(request)
    }

    /// One whole exchange, bounded in time and in the answer's size.
    pub async fn fetch(
        &self,
        origin: &Origin,
        request: Request<Bytes>,
        timeout: Duration,
        max_bytes: usize,
    ) -> Result<Response<Bytes>, Error> {
        let exchange = async {
            let request = request.map(|body| Body::Left(Full::new(body)));
            let (head, body) = self.send(origin, request).await?.into_parts();
            Ok(Response::from_parts(head, read_body(body, max_bytes).await?))
        };
        tokio::time::timeout(timeout, exchange).await.map_err(|_| Error::Timeout(timeout))?
    }
}

/// A copy of a request that can do no harm if it arrives twice. An upgrade may run a command, even as a GET.
fn repetition(request: &Request<Body>) -> Option<Request<Body>> {
    let is_harmless = request.method().is_safe() && !request.headers().contains_key(UPGRADE);
    (is_harmless && request.body().is_end_stream()).then(|| {
        let mut copy = Request::new(Body::Left(Full::default()));
        (*copy.method_mut(), *copy.uri_mut()) = (request.method().clone(), request.uri().clone());
        *copy.headers_mut() = request.headers().clone();
        copy
    })
}

fn was_opened_before(failure: &legacy::Error, time: Instant) -> bool {
    let mut facts = Extensions::new();
    failure.connect_info().inspect(|connection| connection.get_extras(&mut facts));
    facts.get().is_some_and(|Opened(opened)| *opened < time)
}

/// A body that comes in one piece is not copied. Other pieces are joined as they come, because even one
/// of a single byte keeps alive the buffer that it was read into.
pub async fn read_body(
    mut body: impl hyper::body::Body<Data = Bytes, Error = hyper::Error> + Unpin,
    max_bytes: usize,
) -> Result<Bytes, Error> {
    let announced = usize::try_from(body.size_hint().lower()).ok().filter(|bytes| *bytes <= max_bytes);
    let announced = announced.ok_or(Error::TooLarge(max_bytes))?;
    let (mut first, mut joined) = (Bytes::new(), Vec::new());
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Error::Transport(Error::root_cause(&error)))?;
        let Ok(piece) = frame.into_data() else { continue };
        let length = first.len() + joined.len();
        if length + piece.len() > max_bytes {
            return Err(Error::TooLarge(max_bytes));
        } else if length == 0 {
            first = piece;
        } else if !piece.is_empty() {
            joined.reserve(announced.saturating_sub(joined.len()));
            joined.extend_from_slice(&std::mem::take(&mut first));
            joined.extend_from_slice(&piece);
        }
    }
    Ok(if joined.is_empty() { first } else { joined.into() })
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;
    use crate::Scheme;

    /// Calls a server that sends `answer`, and then stays silent.
    async fn fetch(answer: &'static str, timeout: Duration) -> Result<Response<Bytes>, Error> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = Origin::at(Scheme::Http, listener.local_addr().unwrap());
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.read_u8().await.unwrap();
            stream.write_all(answer.as_bytes()).await.unwrap();
            std::future::pending::<()>().await;
        });
        let client = Client::new(Options {
            trust: Trust::Anyone,
            identity: None,
            connect_timeout: Duration::from_secs(60),
        })?;
        client.fetch(&origin, Request::default(), timeout, 2).await
    }

    #[tokio::test]
    async fn a_fetch_is_one_bounded_exchange() {
        let (long, short) = (Duration::from_secs(60), Duration::from_millis(50));
        let moved = fetch("HTTP/1.1 307 \r\nLocation: /\r\nContent-Length: 2\r\n\r\nab", long).await.unwrap();
        assert_eq!((moved.status().as_u16(), &**moved.body()), (307, &b"ab"[..]));
        let large = fetch("HTTP/1.1 200 \r\nContent-Length: 3\r\n\r\nabc", long).await;
        assert!(matches!(large, Err(Error::TooLarge(2))));
        let unfinished = fetch("HTTP/1.1 200 \r\nContent-Length: 2\r\n\r\na", short).await;
        assert!(matches!(unfinished, Err(Error::Timeout(_))));
    }
}
