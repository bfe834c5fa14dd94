//! Carries requests to a test server without a socket. Each is real HTTP, over a pipe in memory.

use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::HOST;
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use keelson_auth::Peer;
use keelson_server::{Api, serve_pipe};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

const PIPE_BYTES: usize = 64 << 10;
const STOPPED: &str =
    "the TestServer has been dropped; keep it in a variable for as long as its clients are used";

type BoxError = Box<dyn Error + Send + Sync>;
type Call = (Request<Full<Bytes>>, oneshot::Sender<hyper::Result<Response<Incoming>>>);

/// A `tower` service that takes an administrator's HTTP requests to a [`TestServer`](crate::TestServer).
///
/// It does not keep the server alive. Of a request's URI only the path and the query count.
#[derive(Clone, Debug)]
pub struct TestService(mpsc::UnboundedSender<Call>);

impl TestService {
    /// Both ends of each pipe are tasks of the current runtime, and end with it.
    pub(super) fn start(api: Arc<Api>, administrator: Peer) -> Self {
        let (sender, mut calls) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(call) = calls.recv().await {
                let (near, far) = tokio::io::duplex(PIPE_BYTES);
                tokio::spawn(serve_pipe(far, administrator.clone(), api.clone()));
                tokio::spawn(ask(near, call));
            }
        });
        Self(sender)
    }
}

async fn ask(pipe: tokio::io::DuplexStream, (request, mut reply): Call) {
    let exchange = async {
        let (mut sender, connection) = http1::handshake(TokioIo::new(pipe)).await?;
        tokio::spawn(connection.with_upgrades());
        sender.send_request(request).await
    };
    tokio::select! {
        response = exchange => drop(reply.send(response)),
        () = reply.closed() => {}
    }
}

impl<B> tower_service::Service<Request<B>> for TestService
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<BoxBody<Bytes, hyper::Error>>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let calls = self.0.clone();
        Box::pin(async move {
            let (mut head, body) = request.into_parts();
            let body = Full::new(body.collect().await.map_err(Into::into)?.to_bytes());
            head.uri = head.uri.path_and_query().cloned().map(Uri::from).unwrap_or_default();
            head.headers.entry(HOST).or_insert(HeaderValue::from_static("localhost"));
            let is_finite = !is_endless(&head.uri);

            let (clock, (reply, response)) = (hold_paused_clock(), oneshot::channel());
            calls.send((Request::from_parts(head, body), reply)).map_err(|_| STOPPED)?;
            let response = response.await.map_err(|_| STOPPED)??;
            let clock = clock.filter(|_| is_finite);
            let hold_until_read = move |frame| {
                let _clock = &clock;
                frame
            };
            Ok(response.map(|body| body.map_frame(hold_until_read).boxed()))
        })
    }
}

fn is_endless(uri: &Uri) -> bool {
    let mut parameters = uri.query().unwrap_or_default().split('&');
    parameters.any(|parameter| matches!(parameter.split_once('='), Some(("watch" | "follow", "true" | "1"))))
}

/// A paused Tokio clock leaps to the next timer whenever its runtime is idle, so any timeout around a call to
/// another thread would fire. It stands still while a blocking task runs, which this one does until it is dropped.
pub(super) fn hold_paused_clock() -> Option<oneshot::Sender<()>> {
    let earlier = Instant::now();
    let runtime = Handle::try_current().ok().filter(|_| earlier.elapsed().is_zero())?;
    let (hold, released) = oneshot::channel();
    runtime.spawn_blocking(|| released.blocking_recv());
    Some(hold)
}
