//! Lends the user's credentials to the page, and to no other site or local user.
//!
//! The secret is the first part of each path. A cookie would also go to every other port of this machine.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use keelson_client::Body;
use keelson_insight::page;
use keelson_object::{json, value};
use keelson_server::OWN_PREFIX;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use crate::Error;
use crate::inspect::cluster::Cluster;

const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// After a failure to accept, such as a lack of descriptors.
const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Proxy {
    cluster: Cluster,
    /// A slash and the secret.
    prefix: String,
}

type Refusal = (StatusCode, &'static str);

impl Proxy {
    pub(super) fn new(cluster: Cluster) -> Result<Self, Error> {
        let mut secret = [0; 24];
        let random = keelson_client::provider().map_err(Error::verbatim)?.secure_random;
        random.fill(&mut secret).map_err(|_| Error::verbatim("the system gives no random numbers"))?;
        Ok(Self { cluster, prefix: format!("/{}", BASE64_URL_SAFE_NO_PAD.encode(secret)) })
    }

    pub(super) fn url(&self, address: SocketAddr) -> String {
        format!("http://{address}{}{OWN_PREFIX}", self.prefix)
    }

    pub(super) async fn serve(self, listener: TcpListener) {
        let proxy = Arc::new(self);
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(PAUSE).await;
                continue;
            };
            let proxy = proxy.clone();
            let service = service_fn(move |request| proxy.clone().respond(request));
            tokio::spawn(server.serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>, Infallible> {
        let mut response = match self.admit(&request) {
            Err((code, why)) => refusal(code, why),
            Ok(path) if page::DATA_PATHS.contains(&path) => self.forward(path, request.uri().query()).await,
            Ok(path) => match path.strip_prefix(OWN_PREFIX).and_then(page::file) {
                Some((media_type, text)) => answer(StatusCode::OK, media_type, text.into()),
                None => refusal(StatusCode::NOT_FOUND, "the page has no such path"),
            },
        };
        response.headers_mut().extend(page::headers());
        Ok(response)
    }

    /// The path after the secret.
    fn admit<'a>(&self, request: &'a Request<Incoming>) -> Result<&'a str, Refusal> {
        let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        // A site can make its own name lead here. Any port will do, for `ssh -L`.
        let host = header(HOST.as_str()).unwrap_or_default();
        if !host.parse().is_ok_and(|host: Authority| matches!(host.host(), "127.0.0.1" | "localhost")) {
            return Err((StatusCode::FORBIDDEN, "the host must be 127.0.0.1 or localhost"));
        }
        let (prefix, path) = request.uri().path().split_at_checked(self.prefix.len()).unwrap_or_default();
        if !bool::from(prefix.as_bytes().ct_eq(self.prefix.as_bytes())) {
            return Err((StatusCode::FORBIDDEN, "open the address that the running `keelson ui` printed"));
        }
        // Another port of this machine is "same-site". The launcher is "cross-site", but what it opens has no data.
        let is_ours = matches!(header("sec-fetch-site"), None | Some("same-origin" | "none"))
            && header(ORIGIN.as_str()).is_none_or(|origin| origin.strip_prefix("http://") == Some(host));
        let is_launch = path == OWN_PREFIX && header("sec-fetch-dest") == Some("document");
        if !is_ours && !is_launch {
            return Err((StatusCode::FORBIDDEN, "another site may not use this address"));
        }
        if request.method() != Method::GET {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "the page is read-only"));
        }
        Ok(path)
    }

    /// No header passes in either direction, but for the type of the answer.
    async fn forward(&self, path: &str, query: Option<&str>) -> Response<Body> {
        let target = query.map_or_else(|| path.into(), |query| format!("{path}?{query}"));
        match self.cluster.send(&target, HeaderMap::new()).await {
            Ok(answer) => {
                let (head, body) = answer.into_parts();
                let mut response = Response::new(Body::Right(body));
                *response.status_mut() = head.status;
                response
                    .headers_mut()
                    .extend(head.headers.get(CONTENT_TYPE).map(|it| (CONTENT_TYPE, it.clone())));
                response
            }
            Err(error) => refusal(StatusCode::BAD_GATEWAY, &error.to_string()),
        }
    }
}

fn refusal(code: StatusCode, why: &str) -> Response<Body> {
    answer(code, "application/json", json::to_vec(&value!({"message": why})).into())
}

fn answer(code: StatusCode, media_type: &'static str, contents: Bytes) -> Response<Body> {
    let mut response = Response::new(Body::Left(Full::new(contents)));
    *response.status_mut() = code;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}
