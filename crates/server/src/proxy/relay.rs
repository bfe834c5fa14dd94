//! Sends one request on to a back end, and brings its answer or its connection back.

use std::num::NonZero;
use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::header::{CONNECTION, CONTENT_LENGTH, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use keelson_client::{Client, Origin};
use keelson_object::{Reason, Status};
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::throttle::Throttled;
use super::{headers, stopped};
use crate::exchange::Exchange;
use crate::response::{self, Body, Response};
use crate::upgrade::OnUpgrade;
use crate::websocket::{Broken, LINGER};

pub(super) struct Relay<'a> {
    pub(super) client: &'a Client,
    pub(super) origin: Origin,
    pub(super) request: http::Request<()>,
    pub(super) stopping: &'a CancellationToken,
    /// The bytes per second that an upgraded connection may carry each way.
    pub(super) rate: Option<NonZero<u64>>,
}

pub(super) type Socket = Throttled<TokioIo<Upgraded>>;

pub(super) enum Upgrade {
    /// The back end said 101, with these headers.
    Switched(Socket, HeaderMap),
    /// Its error, for the client.
    Refused(Response),
}

impl Relay<'_> {
    pub(super) async fn forward(self, body: Option<Incoming>) -> Result<Response, Status> {
        let stopping = self.stopping;
        let unreachable = |why: &dyn std::fmt::Display| {
            Status::new(Reason::ServiceUnavailable, format_args!("error trying to reach service: {why}"))
        };
        let answer = self.send(body).await.map_err(|why| unreachable(&why))?;
        if answer.status().is_informational() {
            return Err(unreachable(&"it switched protocols unasked"));
        }
        Ok(relayed(answer, stopping))
    }

    /// Passes an upgrade through. From then on the bytes are none of our business.
    pub(super) async fn splice(self, exchange: &Exchange<'_>, client: OnUpgrade) -> Result<Response, Status> {
        let stopping = self.stopping;
        let (backend, headers) = match self.upgrade(exchange.header(UPGRADE)).await? {
            Upgrade::Switched(backend, headers) => (backend, headers),
            Upgrade::Refused(response) => return Ok(response),
        };
        detach(stopping, async {
            let (from_client, to_client) = io::split(client.socket().await?);
            let (from_backend, to_backend) = io::split(backend);
            both_ways(pump(from_client, to_backend), pump(from_backend, to_client)).await
        });
        let mut response = response::empty(StatusCode::SWITCHING_PROTOCOLS);
        *response.headers_mut() = headers;
        Ok(response)
    }

    /// A connection that is handed over without a 101 would still speak HTTP, with our credentials.
    pub(super) async fn upgrade(mut self, protocol: &str) -> Result<Upgrade, Status> {
        let headers = self.request.headers_mut();
        headers.remove(CONTENT_LENGTH);
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, protocol.try_into().map_err(Status::bad_request)?);
        let (stopping, rate) = (self.stopping, self.rate);
        let mut answer = self.send(None).await.map_err(dial_failure)?;
        match answer.status().as_u16() {
            101 => {
                let socket = hyper::upgrade::on(&mut answer).await.map_err(dial_failure)?;
                Ok(Upgrade::Switched(
                    Throttled::new(TokioIo::new(socket), rate),
                    answer.into_parts().0.headers,
                ))
            }
            400.. => {
                let mut response = relayed(answer, stopping);
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                Ok(Upgrade::Refused(response))
            }
            // A client that followed a redirect would take its credentials along.
            code => Err(Status::new(
                Reason::Unknown,
                format_args!("invalid upgrade response: status code {code}"),
            )),
        }
    }

    pub(super) async fn send(
        self,
        body: Option<Incoming>,
    ) -> Result<http::Response<Incoming>, keelson_client::Error> {
        let body =
            body.map_or_else(|| keelson_client::Body::Left(Full::default()), keelson_client::Body::Right);
        self.client.send(&self.origin, self.request.map(|()| body)).await
    }
}

pub(super) fn dial_failure(why: impl std::fmt::Display) -> Status {
    Status::new(Reason::Unknown, format_args!("error dialing backend: {why}"))
}

fn relayed(answer: http::Response<Incoming>, stopping: &CancellationToken) -> Response {
    let (head, body) = answer.into_parts();
    let mut response = Response::new(Body::Chunks(chunks(body, stopping).boxed()));
    (*response.status_mut(), *response.headers_mut()) = (head.status, headers::inbound(head.headers));
    response
}

/// A body as it arrives. It breaks off when the server stops.
pub(super) fn chunks(
    body: Incoming,
    stopping: &CancellationToken,
) -> impl Stream<Item = Result<Bytes, Status>> + Send + use<> {
    let chunks = body.into_data_stream().map_err(Status::internal);
    stream::try_unfold((chunks, stopping.child_token()), |(mut chunks, stopping)| async {
        let chunk = stopping.run_until_cancelled(chunks.try_next()).await.ok_or_else(stopped)??;
        Ok(chunk.map(|chunk| (chunk, (chunks, stopping))))
    })
}

/// Runs a stream that outlives its request, until it ends or the server stops.
pub(super) fn detach(
    stopping: &CancellationToken,
    stream: impl Future<Output = Result<(), Broken>> + Send + 'static,
) {
    let stream = stopping.child_token().run_until_cancelled_owned(stream);
    tokio::spawn(async {
        if let Some(Err(error)) = stream.await {
            tracing::debug!("a proxied stream broke off: {error}");
        }
    });
}

/// Once one direction has ended, the other has a while to deliver what is under way.
pub(super) async fn both_ways(
    there: impl Future<Output = Result<(), Broken>>,
    back: impl Future<Output = Result<(), Broken>>,
) -> Result<(), Broken> {
    let (mut there, mut back) = (pin!(there), pin!(back));
    let (first, second) = tokio::select! {
        first = &mut there => (first, timeout(LINGER, back).await),
        first = &mut back => (first, timeout(LINGER, there).await),
    };
    first.and(second?)
}

async fn pump(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> Result<(), Broken> {
    let copied = io::copy(&mut from, &mut to).await;
    Ok(copied.and(to.shutdown().await)?)
}

/// Asks the back end for SPDY, carrying one of `protocols`.
pub(super) async fn spdy(mut relay: Relay<'_>, protocols: &[&'static str]) -> Result<Upgrade, Status> {
    const STREAM_PROTOCOL: HeaderName = HeaderName::from_static("x-stream-protocol-version");
    *relay.request.method_mut() = Method::POST;
    let headers = relay.request.headers_mut();
    headers.clear();
    for protocol in protocols {
        headers.append(STREAM_PROTOCOL, HeaderValue::from_static(protocol));
    }
    let upgrade = relay.upgrade("SPDY/3.1").await?;
    if let Upgrade::Switched(_, headers) = &upgrade
        && !headers
            .get(STREAM_PROTOCOL)
            .is_some_and(|chosen| protocols.iter().any(|offered| chosen == offered))
    {
        return Err(dial_failure(format_args!("it does not speak {}", protocols.join(" or "))));
    }
    Ok(upgrade)
}
