//! Asks the cluster that kubectl would ask, and says in one line what went wrong.

use std::time::Duration;

use bytes::{Buf, BytesMut};
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use keelson_client::{Session, Surroundings, read_body};
use keelson_object::{Value, json};
use keelson_server::{OWN_PREFIX, VERSION_HEADER};

use super::{Asked, Stop};
use crate::{Error, egress};

const MAX_ANSWER_BYTES: usize = 256 << 20;
const MAX_REFUSAL_BYTES: usize = 64 << 10;
/// A server gives up on a request after a minute.
const PATIENCE: Duration = Duration::from_secs(70);

pub(super) struct Cluster {
    session: Session,
    namespace: String,
}

impl Cluster {
    /// Reads the kubeconfig files, and sends nothing yet.
    pub(super) fn find(asked: &Asked) -> Result<Self, Error> {
        let proxy = egress::https_proxy_of_environment()
            .map_err(|why| Error::new(format_args!("HTTPS_PROXY: {why}"), "correct it, or unset it"))?;
        let surroundings = Surroundings::of_process(proxy.unwrap_or_default());
        let agent = HeaderValue::from_static(concat!("keelson/", env!("CARGO_PKG_VERSION")));
        let session = Session::open(&asked.cluster, &surroundings, agent).map_err(Error::verbatim)?;
        let namespace = asked.namespace.clone().unwrap_or_else(|| session.namespace().into());
        Ok(Self { session, namespace })
    }

    /// That of `--namespace`, or of the context, or of the Pod that this runs in, or else `default`.
    pub(super) fn namespace(&self) -> &str {
        &self.namespace
    }

    /// One JSON answer. A parameter with an empty value is left out.
    pub(super) async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Value, Stop> {
        self.get_as(&target(path, query), HeaderMap::new()).await
    }

    /// As [`Self::get`], for one of these media types.
    pub(super) async fn get_accepting(&self, path: &str, types: &'static str) -> Result<Value, Stop> {
        self.get_as(path, HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(types))])).await
    }

    async fn get_as(&self, target: &str, headers: HeaderMap) -> Result<Value, Stop> {
        let body = self.begin(target, headers).await?;
        let body = tokio::time::timeout(PATIENCE, read_body(body, MAX_ANSWER_BYTES)).await;
        let body = body.map_err(|_| self.is_silent())?.map_err(broken_off)?;
        Ok(parse(&body)?)
    }

    /// An answer that goes on, with a JSON value on each line.
    pub(super) async fn lines(&self, path: &str, query: &[(&str, &str)]) -> Result<Lines, Stop> {
        let body = self.begin(&target(path, query), HeaderMap::new()).await?;
        Ok(Lines { body, unread: BytesMut::new(), searched: 0 })
    }

    /// Fails if the server cannot be reached, refuses the credentials or is not keelson. It needs no right.
    pub(super) async fn check(&self) -> Result<(), Stop> {
        match self.begin(OWN_PREFIX, HeaderMap::new()).await {
            Ok(_) | Err(Stop::Refused(403 | 404, _)) => Ok(()),
            Err(stop) => Err(stop),
        }
    }

    /// The answer to a GET, whatever it says.
    pub(super) async fn send(&self, target: &str, headers: HeaderMap) -> Result<Response<Incoming>, Error> {
        self.session.get(target, headers, PATIENCE).await.map_err(|error| match error {
            keelson_client::Error::Credentials(why) => Error::verbatim(why),
            keelson_client::Error::Timeout(_) => self.is_silent(),
            error => Error::new(
                format_args!("cannot reach the server: {error}"),
                "check that it runs, and that the context is the right one",
            ),
        })
    }

    async fn begin(&self, target: &str, headers: HeaderMap) -> Result<Incoming, Stop> {
        let (head, body) = self.send(target, headers).await?.into_parts();
        // Any other status may be that of a proxy in between, or say more about what to mend.
        let is_verdict = head.status.is_success() || matches!(head.status.as_u16(), 403 | 404);
        if is_verdict && target.starts_with(OWN_PREFIX) && !head.headers.contains_key(VERSION_HEADER) {
            let cause = format_args!("the server at {} is not keelson", self.session.server());
            return Err(Error::new(cause, "only a keelson server can answer this command").into());
        }
        if head.status.is_success() {
            return Ok(body);
        }
        let status = tokio::time::timeout(PATIENCE, read_body(body, MAX_REFUSAL_BYTES)).await;
        let status = status.ok().and_then(|body| json::parse(&body.ok()?).ok()).unwrap_or_default();
        let error = match (head.status, status.get("message").and_then(Value::as_str)) {
            (StatusCode::UNAUTHORIZED, _) => Error::new(
                "the server does not accept these credentials",
                "log in again, or check the context",
            ),
            (_, Some(message)) => Error::verbatim(message),
            (code, None) => Error::verbatim(format_args!("the server answered {code}")),
        };
        Err(Stop::Refused(head.status.as_u16(), error))
    }

    fn is_silent(&self) -> Error {
        Error::new(format_args!("the server at {} does not answer", self.session.server()), "check its log")
    }
}

pub(super) struct Lines {
    body: Incoming,
    unread: BytesMut,
    /// How much of `unread` is known to have no newline.
    searched: usize,
}

impl Lines {
    /// `None` when the server ends the answer. Blank lines are skipped. Safe to cancel.
    pub(super) async fn next(&mut self) -> Result<Option<Value>, Stop> {
        loop {
            if let Some(rest) = self.unread.iter().skip(self.searched).position(|byte| *byte == b'\n') {
                let line = self.unread.split_to(std::mem::take(&mut self.searched) + rest);
                self.unread.advance(1);
                if line.trim_ascii().is_empty() {
                    continue;
                }
                return Ok(Some(parse(&line)?));
            }
            self.searched = self.unread.len();
            if self.searched > MAX_ANSWER_BYTES {
                return Err(broken_off(keelson_client::Error::TooLarge(MAX_ANSWER_BYTES)).into());
            }
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            self.unread.extend_from_slice(&frame.map_err(broken_off)?.into_data().unwrap_or_default());
        }
    }
}

fn target(path: &str, query: &[(&str, &str)]) -> String {
    let given = query.iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => path.into(),
        query => format!("{path}?{query}"),
    }
}

fn parse(text: &[u8]) -> Result<Value, Error> {
    json::parse(text).map_err(|why| Error::verbatim(format_args!("the server's answer is not JSON: {why}")))
}

fn broken_off(why: impl std::fmt::Display) -> Error {
    Error::verbatim(format_args!("the server's answer broke off: {why}"))
}
