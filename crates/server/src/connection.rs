//! One client's connection: which of its requests are answered, and when it is sent away.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::num::NonZero;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use http::{Method, StatusCode};
use hyper::body::Incoming;
use keelson_auth::Peer;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::activity::{Activity, Counted};
use crate::drain::Endless;
use crate::stall::Unhurried;
use crate::{Api, response};

pub(crate) const MAX_STREAMS: u32 = 1000;
pub(crate) const HEADER_TIMEOUT: Duration = Duration::from_secs(32);
/// As long as Go's clients keep a connection that they do not use.
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);

/// What the requests of one connection share.
pub(crate) struct Connection {
    pub(crate) api: Arc<Api>,
    pub(crate) peer: Peer,
    pub(crate) remote: SocketAddr,
    pub(crate) is_http2: bool,
    /// When the client's certificate runs out, in Unix seconds.
    pub(crate) certificate_expiry: Option<i64>,
    /// Counts its socket as open. A tunnel keeps its request's record, and so this, after HTTP has ended.
    pub(crate) descriptor: Option<TaskTrackerToken>,
    activity: Arc<Activity>,
    /// Once cancelled, the client is told to send no more requests here.
    leaving: CancellationToken,
    /// Once cancelled, a connection that is leaving is dropped.
    cutting: CancellationToken,
    /// Has no real limit until the client is [dismissed](Self::dismiss).
    requests_left: AtomicI64,
}

impl Connection {
    pub(crate) fn new(api: Arc<Api>, peer: Peer, remote: SocketAddr) -> Self {
        Self {
            // Tokens of its own, or every poll of every connection would take the same lock.
            leaving: api.drain.closing.child_token(),
            cutting: api.drain.cutting.child_token(),
            api,
            peer,
            remote,
            is_http2: false,
            certificate_expiry: None,
            descriptor: None,
            activity: Activity::new(),
            requests_left: i64::MAX.into(),
        }
    }

    pub(crate) fn most_streams(&self) -> u32 {
        self.api.limits.streams_per_connection.map_or(MAX_STREAMS, NonZero::get)
    }

    /// Tells the client to send no more, and drops it if it sends more than can have been under way.
    /// hyper alone would go on serving a client that never acknowledges the GOAWAY.
    pub(crate) fn dismiss(&self) {
        self.requests_left.fetch_min(2 * i64::from(self.most_streams()), Ordering::Relaxed);
        self.leaving.cancel();
    }

    /// Not an async function, so that the request counts as open before its task first runs.
    pub(crate) fn answer(
        self: Arc<Self>,
        request: http::Request<Incoming>,
    ) -> impl Future<Output = Result<http::Response<Counted>, Infallible>> {
        let Api { serving, drain, .. } = &*self.api;
        let (open, awaited) = (self.activity.open(), drain.requests.token());
        let origin = serving.browsers.allowed_origin(request.headers());
        let refusal = drain.refusal(request.uri().path());
        let rotates = serving.goaway_chance > 0.0
            && request.version() == http::Version::HTTP_2
            && fastrand::f64() < serving.goaway_chance;
        if rotates || refusal.is_some() {
            self.leaving.cancel();
        }
        if self.requests_left.fetch_sub(1, Ordering::Relaxed) == 0 {
            self.cutting.cancel();
        }
        async move {
            let mut response = match refusal {
                Some(refusal) => refusal,
                // A browser asks this without credentials.
                None if origin.is_some() && request.method() == Method::OPTIONS => {
                    response::empty(StatusCode::NO_CONTENT)
                }
                None => crate::pipeline::answer(self.clone(), request).await,
            };
            self.api.serving.browsers.add_headers(origin, response.headers_mut());
            let awaited = response.extensions().get::<Endless>().is_none().then_some(awaited);
            let patience =
                response.extensions().get::<Unhurried>().is_none().then_some(self.api.limits.request_timeout);
            Ok(response.map(|body| Counted { body, patience, _open: open, _awaited: awaited }))
        }
    }

    /// `protocol` is large, and each future that took it by value would hold another copy.
    pub(crate) async fn drive<P>(
        &self,
        mut protocol: Pin<&mut P>,
        wind_down: fn(Pin<&mut P>),
    ) -> hyper::Result<()>
    where
        P: Future<Output = hyper::Result<()>>,
    {
        tokio::select! {
            biased;
            outcome = &mut protocol => return outcome,
            () = self.leaving.cancelled() => {}
            () = self.activity.idle(HEADER_TIMEOUT, IDLE_TIMEOUT) => {}
        }
        if self.activity.is_unused() {
            return Ok(());
        }
        // The open requests go on, and a watch among them may last for an hour.
        wind_down(protocol.as_mut());
        tokio::select! {
            biased;
            outcome = protocol => outcome,
            () = self.cutting.cancelled() => Ok(()),
            () = self.activity.idle(HEADER_TIMEOUT, IDLE_TIMEOUT) => Ok(()),
        }
    }
}
