//! Accepts connections, and speaks TLS and HTTP on them.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use keelson_auth::Peer;
use keelson_crew::Crew;
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use x509_parser::parse_x509_certificate;

use crate::Api;
use crate::connection::{Connection, HEADER_TIMEOUT, MAX_STREAMS};
use crate::lingering::Lingering;
use crate::revocable::Revocable;
use crate::stall;
use crate::tls::{HTTP2, Joined, Tls};

const MAX_HEADER_BYTES: u32 = 1 << 20;
/// hyper's own 100 is too few for a front proxy that sends a header for each group.
const MAX_HEADERS: usize = 1024;
/// How much of a request's body a client may send before it is read.
const STREAM_WINDOW: u32 = 256 << 10;
const LARGEST_WINDOW: u32 = i32::MAX as u32;
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(180)).with_interval(Duration::from_secs(15));
/// The file descriptors that clients leave for the store, webhooks and reloads, or a quarter if that is less.
const SPARE_DESCRIPTORS: u64 = 1024;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// The kernel lowers this to its own limit.
const BACKLOG: i32 = 65_535;

/// A bound port. Clients wait in its backlog until it serves, so none meets a half-started server.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// Either wildcard address serves both IPv4 and IPv6, where the machine has both.
    pub fn bind(ip: IpAddr, port: u16, shares_port: bool) -> io::Result<Self> {
        let listen = |address| listen(address, shares_port);
        let socket = match ip.is_unspecified() {
            false => listen((ip, port).into()),
            true => listen((Ipv6Addr::UNSPECIFIED, port).into()).or_else(|error| match error.kind() {
                io::ErrorKind::AddrInUse => Err(error),
                _ => listen((Ipv4Addr::UNSPECIFIED, port).into()),
            }),
        }?;
        Ok(Self { address: (ip, socket.local_addr()?.port()).into(), socket })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until [`crate::Parts::stopping`] is cancelled, and then until the requests in progress are answered.
    pub async fn serve(self, tls: Tls, api: Arc<Api>) {
        tokio::join!(self.accept(tls, &api), api.drain.run(api.limits.request_timeout));
    }

    async fn accept(self, mut tls: Tls, api: &Arc<Api>) {
        let (mut failing, most, descriptors) = (false, most_connections(), TaskTracker::new());
        let next = async || match descriptors.len() as u64 {
            open if open < most => self.socket.accept().await,
            open => {
                Err(io::Error::other(format!("{open} are open, and the limit on open files allows no more")))
            }
        };
        while let Some(accepted) = api.drain.closing.run_until_cancelled(next()).await {
            match accepted {
                Ok((stream, remote)) => {
                    failing = false;
                    let remote = SocketAddr::new(remote.ip().to_canonical(), remote.port());
                    let acceptor = tls.acceptor(&stream);
                    api.drain.connections.spawn(run(
                        stream,
                        descriptors.token(),
                        remote,
                        acceptor,
                        api.clone(),
                    ));
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // Most likely there are no file descriptors left, until some connection ends.
                Err(error) => {
                    if !std::mem::replace(&mut failing, true) {
                        tracing::warn!("cannot accept connections for now: {error}");
                    }
                    sleep(ACCEPT_RETRY).await;
                }
            }
        }
    }
}

fn most_connections() -> u64 {
    let descriptors = rlimit::Resource::NOFILE.get_soft().unwrap_or(u64::MAX);
    descriptors - SPARE_DESCRIPTORS.min(descriptors / 4)
}

fn listen(address: SocketAddr, shares_port: bool) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_reuse_port(shares_port)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

fn run(
    stream: TcpStream,
    descriptor: TaskTrackerToken,
    remote: SocketAddr,
    acceptor: TlsAcceptor,
    api: Arc<Api>,
) -> impl Future<Output = ()> {
    stall::guard(converse(stream, descriptor, remote, acceptor, api).map(move |outcome| {
        if let Err(error) = outcome {
            tracing::debug!(%remote, "connection failed: {error}");
        }
    }))
}

async fn converse(
    stream: TcpStream,
    descriptor: TaskTrackerToken,
    remote: SocketAddr,
    acceptor: TlsAcceptor,
    api: Arc<Api>,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
    let handshake = timeout(HEADER_TIMEOUT, shake_hands(stream, acceptor));
    let Some(stream) = api.drain.closing.run_until_cancelled(handshake).await else { return Ok(()) };
    let stream =
        stream.map_err(io::Error::from).flatten().inspect_err(|_| api.meters.failed_handshakes.inc())?;

    let session = stream.get_ref().1;
    let is_http2 = session.alpn_protocol() == Some(HTTP2);
    let peer = api.authenticator.peer(session.peer_certificates().unwrap_or_default());
    let leaf = session.peer_certificates().and_then(|chain| parse_x509_certificate(chain.first()?).ok());
    let certificate_expiry = leaf.map(|(_, leaf)| leaf.validity().not_after.timestamp());
    let mut connection = Connection::new(api, peer, remote);
    (connection.is_http2, connection.certificate_expiry) = (is_http2, certificate_expiry);
    connection.descriptor = Some(descriptor);
    let connection = Arc::new(connection);
    let service = service_fn(|request| connection.clone().answer(request));

    let outcome = if is_http2 {
        let stream = TokioIo::new(Revocable::new(Lingering::new(Joined::new(stream)), &connection.peer));
        let crew = Crew::new(Handle::current());
        let protocol = http2::Builder::new(Streams(crew.clone()))
            .max_concurrent_streams(connection.most_streams())
            .initial_stream_window_size(STREAM_WINDOW)
            // Room for every stream, or the bodies of queued requests would hold up those that have the seats.
            .initial_connection_window_size(
                STREAM_WINDOW.saturating_mul(connection.most_streams()).min(LARGEST_WINDOW),
            )
            // The default is 20, which a controller that cancels its work at once would exceed.
            .max_pending_accept_reset_streams(MAX_STREAMS as usize)
            .max_header_list_size(MAX_HEADER_BYTES)
            .serve_connection(stream, service);
        crew.host(connection.drive(pin!(protocol), http2::Connection::graceful_shutdown)).await
    } else {
        let stream = TokioIo::new(Revocable::new(stream, &connection.peer));
        let protocol = http1_protocol().serve_connection(stream, service).with_upgrades();
        connection.drive(pin!(protocol), http1::UpgradeableConnection::graceful_shutdown).await
    };
    outcome.map_err(io::Error::other)
}

/// Runs the requests of an HTTP/2 connection.
#[derive(Clone)]
struct Streams(Crew);

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Streams {
    fn execute(&self, stream: F) {
        self.0.spawn(stall::guard(stream));
    }
}

async fn shake_hands(mut stream: TcpStream, acceptor: TlsAcceptor) -> io::Result<TlsStream<TcpStream>> {
    // A TLS record never starts with a letter, and an HTTP request always does.
    let mut first = [0];
    stream.peek(&mut first).await?;
    if !first[0].is_ascii_uppercase() {
        return acceptor.accept(stream).await;
    }
    stream.write_all(b"HTTP/1.0 400 Bad Request\r\n\r\nThis port speaks HTTPS, not HTTP.\n").await?;
    stream.shutdown().await?;
    // Closing with the request unread would reset the connection, and lose the answer.
    tokio::io::copy(&mut stream.take(MAX_HEADER_BYTES.into()), &mut tokio::io::sink()).await?;
    Err(io::Error::other("the client spoke plain HTTP"))
}

/// Serves HTTP/1 to a client in this process, which is taken to be `peer`.
pub async fn serve_pipe(pipe: DuplexStream, peer: Peer, api: Arc<Api>) {
    let connection = Arc::new(Connection::new(api, peer, (Ipv4Addr::LOCALHOST, 0).into()));
    let service = service_fn(|request| connection.clone().answer(request));
    _ = http1_protocol().serve_connection(TokioIo::new(pipe), service).with_upgrades().await;
}

fn http1_protocol() -> http1::Builder {
    let mut protocol = http1::Builder::new();
    // Its clock also runs between requests. `drive` keeps the time instead.
    protocol.header_read_timeout(None);
    protocol.max_buf_size(MAX_HEADER_BYTES as usize).max_headers(MAX_HEADERS).title_case_headers(true);
    protocol
}
