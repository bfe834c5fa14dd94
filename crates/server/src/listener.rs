//! Accepts connections, and speaks TLS and HTTP on them.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZero;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use keelson_auth::Peer;
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::task::TaskTracker;

use crate::Api;
use crate::tls::{HTTP2, Tls};

const MAX_HEADER_BYTES: u32 = 1 << 20;
/// hyper's own 100 is too few for a front proxy that sends a header for each group.
const MAX_HEADERS: usize = 1024;
const MAX_STREAMS: u32 = 1000;
const HEADER_TIMEOUT: Duration = Duration::from_secs(32);
/// How long the requests in progress have to finish when the server stops.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(180);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// The kernel lowers this to its own limit.
const BACKLOG: i32 = 65_535;

/// A bound port. Clients wait in its backlog until it serves, so none meets a half-started server.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

/// What the requests of one connection share.
pub(crate) struct Connection {
    pub(crate) api: Arc<Api>,
    pub(crate) peer: Peer,
    pub(crate) remote: SocketAddr,
    /// A request has come. Until then, the connection is closed at any timeout or shutdown.
    used: AtomicBool,
}

impl Listener {
    /// Either wildcard address serves both IPv4 and IPv6, where the machine has both.
    pub fn bind(ip: IpAddr, port: u16) -> io::Result<Self> {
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
    pub async fn serve(self, tls: Tls, api: Api) {
        let api = Arc::new(api);
        let acceptor = TlsAcceptor::from(tls.0);
        let connections = TaskTracker::new();
        let mut failing = false;
        while let Some(accepted) = api.stopping.run_until_cancelled(self.socket.accept()).await {
            match accepted {
                Ok((stream, remote)) => {
                    failing = false;
                    let remote = SocketAddr::new(remote.ip().to_canonical(), remote.port());
                    connections.spawn(run(stream, remote, acceptor.clone(), api.clone()));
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
        drop(self.socket);
        connections.close();
        connections.wait().await;
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

async fn run(stream: TcpStream, remote: SocketAddr, acceptor: TlsAcceptor, api: Arc<Api>) {
    if let Err(error) = converse(stream, remote, acceptor, api).await {
        tracing::debug!(%remote, "connection failed: {error}");
    }
}

async fn converse(
    stream: TcpStream,
    remote: SocketAddr,
    acceptor: TlsAcceptor,
    api: Arc<Api>,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    let handshake = timeout(HEADER_TIMEOUT, shake_hands(stream, acceptor));
    let Some(stream) = api.stopping.run_until_cancelled(handshake).await else { return Ok(()) };
    let stream = stream??;

    let session = stream.get_ref().1;
    let is_http2 = session.alpn_protocol() == Some(HTTP2);
    let peer = api.authenticator.peer(session.peer_certificates().unwrap_or_default());
    let connection = Arc::new(Connection { api, peer, remote, used: AtomicBool::new(false) });
    let service = service_fn(|request| {
        connection.used.store(true, Ordering::Relaxed);
        let connection = connection.clone();
        async move { Ok::<_, Infallible>(crate::pipeline::answer(connection, request).await) }
    });

    let stream = TokioIo::new(stream);
    let outcome = if is_http2 {
        let protocol = http2::Builder::new(TokioExecutor::new())
            .max_concurrent_streams(
                connection.api.limits.streams_per_connection.map_or(MAX_STREAMS, NonZero::get),
            )
            // The default is 20, which a controller that cancels its work at once would exceed.
            .max_pending_accept_reset_streams(MAX_STREAMS as usize)
            .max_header_list_size(MAX_HEADER_BYTES)
            .serve_connection(stream, service);
        connection.drive(protocol, http2::Connection::graceful_shutdown).await
    } else {
        let protocol = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES as usize)
            .max_headers(MAX_HEADERS)
            .title_case_headers(true)
            .serve_connection(stream, service)
            .with_upgrades();
        connection.drive(protocol, http1::UpgradeableConnection::graceful_shutdown).await
    };
    outcome.map_err(io::Error::other)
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

impl Connection {
    async fn drive<P>(&self, protocol: P, wind_down: fn(Pin<&mut P>)) -> hyper::Result<()>
    where
        P: Future<Output = hyper::Result<()>>,
    {
        let mut protocol = pin!(protocol);
        // A token of its own, or every poll of every connection would take the same lock.
        let stopping = self.api.stopping.child_token();
        let end = async {
            let stopped = timeout(HEADER_TIMEOUT, stopping.cancelled()).await.is_ok();
            if !stopped && self.used.load(Ordering::Relaxed) {
                stopping.cancelled().await;
            }
        };
        tokio::select! {
            biased;
            outcome = &mut protocol => return outcome,
            () = end => {}
        }
        if !self.used.load(Ordering::Relaxed) {
            return Ok(());
        }
        wind_down(protocol.as_mut());
        timeout(SHUTDOWN_GRACE, protocol).await.unwrap_or(Ok(()))
    }
}
