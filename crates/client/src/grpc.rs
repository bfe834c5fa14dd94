//! gRPC calls, unary and streaming, straight on HTTP/2.
//!
//! Messages are structs with `#[derive(prost_derive::Message)]`. No call has a deadline of its own: wrap
//! it in a timeout. Dropping a call cancels it.

use std::fmt;
use std::future::poll_fn;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::client::{ResponseFuture, SendRequest};
use h2::{Ping, PingPong, RecvStream, SendStream};
use http::header::{CONTENT_TYPE, TE};
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderValue, Request, Uri};
use keelson_crew::Crew;
use prost::Message;
use tokio::net::UnixStream;
use tokio::sync::Mutex;
use tower_service::Service;

use crate::dial::{Dialer, Socket};
use crate::ping_answers::LateAnswers;
use crate::{Error, Options, Origin, Tls};

/// A flag for compression, and the length.
const PREFIX: usize = 5;
const WINDOW: u32 = 4 << 20;
/// What gRPC's own clients accept by default.
const MAX_MESSAGE: usize = 4 << 20;

/// How a call failed. Trouble with the connection is [`Code::UNAVAILABLE`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Status {
    pub code: Code,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub u8);

impl Code {
    pub const CANCELLED: Self = Self(1);
    pub const UNKNOWN: Self = Self(2);
    pub const INVALID_ARGUMENT: Self = Self(3);
    pub const DEADLINE_EXCEEDED: Self = Self(4);
    pub const NOT_FOUND: Self = Self(5);
    pub const PERMISSION_DENIED: Self = Self(7);
    pub const RESOURCE_EXHAUSTED: Self = Self(8);
    pub const OUT_OF_RANGE: Self = Self(11);
    pub const UNIMPLEMENTED: Self = Self(12);
    pub const INTERNAL: Self = Self(13);
    pub const UNAVAILABLE: Self = Self(14);
}

impl Status {
    pub fn new(code: Code, message: impl fmt::Display) -> Self {
        Self { code, message: message.to_string() }
    }

    /// What trailers say, or the head of an answer that has no body.
    pub fn read(headers: &HeaderMap) -> Option<Result<(), Self>> {
        let code = headers.get("grpc-status")?.to_str().ok().and_then(|code| code.parse().ok());
        let message = headers.get("grpc-message").map_or(&[][..], HeaderValue::as_bytes);
        let message = percent_encoding::percent_decode(message).decode_utf8_lossy();
        Some(if code == Some(0) { Ok(()) } else { Err(Self::new(code.map_or(Code::UNKNOWN, Code), message)) })
    }
}

impl From<h2::Error> for Status {
    fn from(error: h2::Error) -> Self {
        Self::new(Code::UNAVAILABLE, error)
    }
}

/// One connection to one server, opened by the first call and again after it is lost. Clones share it.
#[derive(Clone)]
pub struct Channel {
    route: Arc<Route>,
    /// The scheme and authority of every request.
    base: Uri,
    metadata: HeaderMap,
    max_message: usize,
    keepalive: Option<(Duration, Duration)>,
    crew: Option<Crew>,
    connection: Arc<Mutex<Option<SendRequest<Bytes>>>>,
}

enum Route {
    Tcp(Dialer, Origin),
    Unix(PathBuf),
}

impl Channel {
    /// With TLS if the origin's scheme is `Https`.
    pub fn tcp(origin: Origin, options: Options) -> Result<Self, Error> {
        let tls = Arc::new(Tls::new(options.trust, options.identity, b"h2")?);
        let scheme = origin.uri(PathAndQuery::from_static("/"))?.scheme_str().unwrap_or_default().to_owned();
        let base = format!("{scheme}://{origin}/").parse().map_err(|_| Error::Host(origin.to_string()))?;
        Ok(Self::new(Route::Tcp(Dialer::new(tls, options.connect_timeout), origin), base))
    }

    /// A leading `@` names a socket in Linux's abstract namespace.
    pub fn unix(path: &str) -> Self {
        Self::new(Route::Unix(crate::dial::unix_address(path)), Uri::from_static("http://localhost/"))
    }

    fn new(route: Route, base: Uri) -> Self {
        let metadata = HeaderMap::from_iter([
            (CONTENT_TYPE, HeaderValue::from_static("application/grpc")),
            (TE, HeaderValue::from_static("trailers")),
        ]);
        let (route, connection) = (Arc::new(route), Arc::default());
        Self { route, base, metadata, max_message: MAX_MESSAGE, keepalive: None, crew: None, connection }
    }

    /// Reaches a TCP server through `egress`. For a channel that has made no call yet.
    pub fn via(mut self, egress: &crate::Egress) -> Self {
        if let Route::Tcp(dialer, origin) = &*self.route {
            self.route = Arc::new(Route::Tcp(dialer.via(egress), origin.clone()));
        }
        self
    }

    /// Sends this with every call. The name is in lower case.
    pub fn with_metadata(mut self, name: &'static str, value: HeaderValue) -> Self {
        self.metadata.insert(name, value);
        self
    }

    /// The longest message that is accepted, in place of 4 MiB.
    pub fn with_max_message(self, max_message: usize) -> Self {
        Self { max_message, ..self }
    }

    /// Pings at each `interval`, and drops the connection if no answer comes within `timeout`.
    pub fn with_keepalive(self, interval: Duration, timeout: Duration) -> Self {
        Self { keepalive: Some((interval, timeout)), ..self }
    }

    /// Drives its connection in `crew`, beside those who use it most.
    pub fn with_crew(self, crew: &Crew) -> Self {
        Self { crew: Some(crew.clone()), ..self }
    }

    /// `method` is `/package.Service/Method`.
    pub async fn call<A: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
    ) -> Result<A, Status> {
        self.connect().await?.call(method, request).await
    }

    /// Starts a call that streams in either direction, or both.
    pub async fn open(&self, method: &'static str) -> Result<(Sender, Receiver), Status> {
        self.connect().await?.open(method)
    }

    /// The first half of a call, for those who must know whether a failed request may have been sent.
    pub async fn connect(&self) -> Result<Ready<'_>, Status> {
        let mut connection = self.connection.lock().await;
        if let Some(open) = connection.clone()
            && let Ok(requests) = open.ready().await
        {
            return Ok(Ready { channel: self, requests });
        }
        let requests = connection.insert(self.establish().await?).clone();
        Ok(Ready { channel: self, requests: requests.ready().await? })
    }

    /// Boxed, or each crate that makes a call would compile h2's client again.
    #[inline(never)]
    fn establish(&self) -> Pin<Box<dyn Future<Output = Result<SendRequest<Bytes>, Status>> + Send + '_>> {
        Box::pin(async move {
            let unavailable = |cause| Status::new(Code::UNAVAILABLE, format_args!("{self}: {cause}"));
            let socket = self.dial().await.map_err(unavailable)?;
            let mut builder = h2::client::Builder::new();
            builder.initial_window_size(WINDOW).initial_connection_window_size(4 * WINDOW).enable_push(false);
            let (requests, mut driver) = builder.handshake(LateAnswers::new(socket)).await?;
            let keepalive = self.keepalive.zip(driver.ping_pong());
            let driving = async move {
                tokio::select! {
                    _ = driver => {}
                    () = fall_silent(keepalive) => {}
                }
            };
            match &self.crew {
                Some(crew) => crew.keep(driving),
                None => drop(tokio::spawn(driving)),
            }
            Ok(requests)
        })
    }

    /// Makes the next call open a new connection. Calls under way keep theirs.
    pub async fn disconnect(&self) {
        *self.connection.lock().await = None;
    }

    async fn dial(&self) -> Result<Box<dyn Socket>, String> {
        match &*self.route {
            Route::Unix(path) => Ok(Box::new(UnixStream::connect(path).await.map_err(|e| e.to_string())?)),
            Route::Tcp(dialer, origin) => {
                let uri = origin.uri(PathAndQuery::from_static("/")).map_err(|error| error.to_string())?;
                Ok(dialer.clone().call(uri).await.map_err(|error| Error::root_cause(&*error))?.into_inner())
            }
        }
    }
}

/// Where it leads.
impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.route {
            Route::Tcp(_, origin) => origin.fmt(f),
            Route::Unix(path) => f.write_str(&path.to_string_lossy().replace('\0', "@")),
        }
    }
}

/// Returns once a ping goes unanswered.
async fn fall_silent(keepalive: Option<((Duration, Duration), PingPong)>) {
    let Some(((interval, timeout), mut pings)) = keepalive else { return std::future::pending().await };
    loop {
        tokio::time::sleep(interval).await;
        if !matches!(tokio::time::timeout(timeout, pings.ping(Ping::opaque())).await, Ok(Ok(_))) {
            return;
        }
    }
}

/// A connection that can take one more call.
pub struct Ready<'a> {
    channel: &'a Channel,
    requests: SendRequest<Bytes>,
}

impl Ready<'_> {
    pub async fn call<A: Message + Default>(
        self,
        method: &'static str,
        request: &impl Message,
    ) -> Result<A, Status> {
        let (mut sender, mut receiver) = self.open(method)?;
        // A server that refuses early may have closed the stream. Its answer says why.
        let sent = sender.0.send_data(frame(request), true);
        let answer = receiver.next().await?;
        sent?;
        match (answer, receiver.next_frame().await?) {
            (Some(answer), None) => Ok(answer),
            _ => Err(Status::new(Code::INTERNAL, "the server did not answer with exactly one message")),
        }
    }

    pub fn open(mut self, method: &'static str) -> Result<(Sender, Receiver), Status> {
        let mut uri = self.channel.base.clone().into_parts();
        uri.path_and_query = Some(PathAndQuery::from_static(method));
        let mut request = Request::new(());
        *request.method_mut() = http::Method::POST;
        *request.uri_mut() = Uri::from_parts(uri).map_err(|error| Status::new(Code::INTERNAL, error))?;
        *request.headers_mut() = self.channel.metadata.clone();
        let (head, stream) = self.requests.send_request(request, false)?;
        let framing = Framing::new(self.channel.max_message);
        Ok((Sender(stream), Receiver { state: Answer::Awaited(head), framing }))
    }
}

fn frame(message: &impl Message) -> Bytes {
    let length = message.encoded_len();
    let mut frame = Vec::with_capacity(PREFIX + length);
    frame.put_u8(0);
    frame.put_u32(length as u32);
    message.encode_raw(&mut frame);
    frame.into()
}

/// The client's half of a stream.
pub struct Sender(SendStream<Bytes>);

impl Sender {
    /// Waits while the server is not reading.
    pub async fn send(&mut self, message: &impl Message) -> Result<(), Status> {
        self.0.reserve_capacity(1);
        while self.0.capacity() == 0 {
            let granted = poll_fn(|context| self.0.poll_capacity(context)).await;
            granted.ok_or_else(|| Status::new(Code::UNAVAILABLE, "the stream is closed"))??;
        }
        Ok(self.0.send_data(frame(message), false)?)
    }

    /// Tells the server that no more will come.
    pub fn finish(mut self) -> Result<(), Status> {
        Ok(self.0.send_data(Bytes::new(), true)?)
    }
}

/// The server's half of a stream.
pub struct Receiver {
    state: Answer,
    framing: Framing,
}

enum Answer {
    Awaited(ResponseFuture),
    Arriving(RecvStream),
    Ended,
}

impl Receiver {
    /// `None` once the server has ended the call without an error. Safe to cancel.
    pub async fn next<A: Message + Default>(&mut self) -> Result<Option<A>, Status> {
        let frame = self.next_frame().await?;
        frame.map(A::decode).transpose().map_err(|error| Status::new(Code::INTERNAL, error))
    }

    async fn next_frame(&mut self) -> Result<Option<Bytes>, Status> {
        loop {
            if let Some(frame) = self.framing.take_frame()? {
                return Ok(Some(frame));
            }
            match &mut self.state {
                Answer::Ended if self.framing.is_empty() => return Ok(None),
                Answer::Ended => return Err(Status::new(Code::INTERNAL, "the last message is cut short")),
                Answer::Awaited(head) => {
                    let head = head.await;
                    self.state = Answer::Ended;
                    let (head, body) = head?.into_parts();
                    match Status::read(&head.headers) {
                        Some(outcome) => outcome?,
                        None if head.status.is_success() => self.state = Answer::Arriving(body),
                        None => return Err(Status::new(Code::UNKNOWN, format_args!("HTTP {}", head.status))),
                    }
                }
                Answer::Arriving(body) => match body.data().await.transpose()? {
                    Some(data) => {
                        body.flow_control().release_capacity(data.len())?;
                        self.framing.push(&data);
                    }
                    None => {
                        let outcome = body.trailers().await?.as_ref().and_then(Status::read);
                        self.state = Answer::Ended;
                        outcome
                            .ok_or_else(|| Status::new(Code::UNKNOWN, "the answer has no gRPC status"))??;
                    }
                },
            }
        }
    }
}

/// Cuts the bytes of a stream into its messages, wherever they were cut on the way.
pub struct Framing {
    buffer: BytesMut,
    max_message: usize,
}

impl Framing {
    pub fn new(max_message: usize) -> Self {
        Self { buffer: BytesMut::new(), max_message }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    /// `None` until a whole message has come.
    pub fn take_frame(&mut self) -> Result<Option<Bytes>, Status> {
        let Some(mut prefix) = self.buffer.get(..PREFIX) else { return Ok(None) };
        let (is_compressed, length) = (prefix.get_u8() != 0, prefix.get_u32() as usize);
        if is_compressed {
            return Err(Status::new(Code::INTERNAL, "the server compressed a message unasked"));
        }
        if length > self.max_message {
            return Err(Status::new(Code::RESOURCE_EXHAUSTED, Error::TooLarge(self.max_message)));
        }
        if self.buffer.len() < PREFIX + length {
            return Ok(None);
        }
        let frame = self.buffer.split_to(PREFIX + length).freeze().slice(PREFIX..);
        if length > WINDOW as usize {
            // Or a stream would keep the room of its largest message for as long as it lasts.
            self.buffer = self.buffer[..].into();
        }
        Ok(Some(frame))
    }
}

#[cfg(test)]
mod tests {
    use http::Response;
    use tokio::net::UnixListener;

    use super::*;

    /// Sends back what it gets, a byte at a time, except at `/Refuse`.
    fn echo(path: &std::path::Path) -> Channel {
        let listener = UnixListener::bind(path).unwrap();
        tokio::spawn(async move {
            let mut connection = h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
            while let Some(Ok((request, mut respond))) = connection.accept().await {
                tokio::spawn(async move {
                    if request.uri().path() == "/Refuse" {
                        let head =
                            Response::builder().header("grpc-status", 7).header("grpc-message", "a%20b");
                        return drop(respond.send_response(head.body(()).unwrap(), true));
                    }
                    let mut answer = respond.send_response(Response::new(()), false).unwrap();
                    let mut body = request.into_body();
                    while let Some(Ok(data)) = body.data().await {
                        data.iter().for_each(|byte| drop(answer.send_data(vec![*byte].into(), false)));
                    }
                    let status = ("grpc-status".parse().unwrap(), 0.into());
                    let _: Result<_, _> =
                        SendStream::<Bytes>::send_trailers(&mut answer, HeaderMap::from_iter([status]));
                });
            }
        });
        Channel::unix(path.to_str().unwrap()).with_max_message(16)
    }

    #[tokio::test]
    async fn calls_and_streams_carry_messages_and_errors() {
        let directory = tempfile::tempdir().unwrap();
        let channel = echo(&directory.path().join("socket"));
        assert_eq!(channel.call::<String>("/Echo", &"one".to_owned()).await.unwrap(), "one");
        let refused = channel.call::<String>("/Refuse", &String::new()).await.unwrap_err();
        assert_eq!((refused.code, refused.message.as_str()), (Code::PERMISSION_DENIED, "a b"));
        let long = channel.call::<String>("/Echo", &"x".repeat(17)).await.unwrap_err();
        assert_eq!(long.code, Code::RESOURCE_EXHAUSTED);

        let (mut sender, mut receiver) = channel.open("/Echo").await.unwrap();
        for number in [0, 7_u32] {
            sender.send(&number).await.unwrap();
            assert_eq!(receiver.next().await.unwrap(), Some(number));
        }
        sender.finish().unwrap();
        assert_eq!(receiver.next::<u32>().await.unwrap(), None);
    }
}
