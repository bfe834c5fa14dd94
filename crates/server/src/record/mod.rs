//! The one record of each request: who asked for what, where the time went, and how it ended.
//!
//! It is complete when it is dropped, which happens exactly once, however the request ends. Then
//! `readers` shows it to all who want it.

mod readers;
mod slow;
mod stream;
mod traffic;

use std::sync::Arc;

use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{HeaderName, HeaderValue, Method, StatusCode, Uri};
use jiff::Timestamp;
use keelson_kinds::{Resource, Verb};
use keelson_object::Str;
use keelson_registry::UserInfo;
use keelson_timeline::Timeline;
use uuid::Uuid;

pub(crate) use self::slow::SLOW;
pub use self::traffic::Traffic;
use crate::audit::Trail;
use crate::connection::Connection;
use crate::exchange::Exchange;
use crate::flow::Route;
use crate::metrics::Running;
use crate::target::{STREAMS, Target};
use crate::trace::Sampled;

pub(crate) const AUDIT_ID: HeaderName = HeaderName::from_static("audit-id");

pub(crate) struct Record {
    /// It has the client's address, and the server.
    pub(crate) connection: Arc<Connection>,
    /// The `Audit-Id`: the client's, or a new one.
    pub(crate) id: HeaderValue,
    pub(crate) method: Method,
    /// The query of an exec or of a proxied request may hold a secret.
    pub(crate) uri: Uri,
    pub(crate) agent: Option<HeaderValue>,
    /// `None` for a path that is not a resource's.
    pub(crate) subject: Option<Subject>,
    /// `None` until a route is found, and for an aggregated API. Unlike `subject`, no client chose its text.
    pub(crate) resource: Option<Arc<Resource>>,
    /// Whose credentials these are. `None` if they were refused.
    pub(crate) user: Option<Arc<UserInfo>>,
    pub(crate) impersonated: Option<Arc<UserInfo>>,
    /// The FlowSchema that it falls under, until the answer has its headers.
    pub(crate) route: Option<Arc<Route>>,
    pub(crate) running: Option<Running>,
    /// A patch for server-side apply.
    pub(crate) is_apply: bool,
    /// The answer is a stream under `/keelson/` that has no end.
    pub(crate) is_following: bool,
    arrived: std::time::Instant,
    pub(crate) timeline: Timeline,
    /// `None` if the client hung up before there was an answer.
    pub(crate) code: Option<StatusCode>,
    /// Of the body, after compression, or through the tunnel.
    pub(crate) bytes_sent: u64,
    /// How many of those the statistics of clients have counted. `None` until they have heard of the request.
    bytes_told: Option<u64>,
    pub(crate) end: End,
    pub(crate) audit: Option<Arc<Trail>>,
    pub(crate) trace: Option<Box<Sampled>>,
}

/// What the URL asks for, in the client's own words. Parts that are not given are empty.
pub(crate) struct Subject {
    pub(crate) verb: Option<Verb>,
    pub(crate) group: Str,
    pub(crate) version: Str,
    pub(crate) resource: Str,
    pub(crate) subresource: Str,
    pub(crate) namespace: Str,
    pub(crate) name: Str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    /// The whole answer was handed to the connection, or the tunnel closed.
    Complete,
    /// The client left first, as it does from most watches.
    HungUp,
    /// The server broke the stream off.
    Broken,
}

impl Record {
    pub(crate) fn open(
        connection: Arc<Connection>,
        exchange: &Exchange<'_>,
        uri: &Uri,
        target: Option<&Target<'_>>,
    ) -> Self {
        let timeline = Timeline::start();
        Self {
            arrived: timeline.arrived(),
            timeline,
            connection,
            id: exchange.headers.get(AUDIT_ID).filter(|id| !id.is_empty()).cloned().unwrap_or_else(new_id),
            method: exchange.method.clone(),
            uri: uri.clone(),
            agent: exchange.headers.get(USER_AGENT).cloned(),
            subject: target.map(Subject::of),
            resource: None,
            user: None,
            impersonated: None,
            route: None,
            running: None,
            is_apply: exchange.method == Method::PATCH
                && exchange.header(CONTENT_TYPE).starts_with("application/apply-patch+"),
            is_following: false,
            code: None,
            bytes_sent: 0,
            bytes_told: None,
            end: End::HungUp,
            audit: None,
            trace: None,
        }
    }

    pub(crate) fn arrival(&self) -> Timestamp {
        let now = Timestamp::now();
        now.checked_sub(self.arrived.elapsed()).unwrap_or(now)
    }

    /// As whom the request acts.
    pub(crate) fn actor(&self) -> Option<&Arc<UserInfo>> {
        self.impersonated.as_ref().or(self.user.as_ref())
    }

    /// A watch, a log, an exec or the like, whose length says nothing of the server's speed.
    pub(crate) fn is_long_running(&self) -> bool {
        self.subject.as_ref().map_or(self.is_following, |subject| {
            subject.verb == Some(Verb::Watch) || STREAMS.contains(&&*subject.subresource)
        })
    }

    /// If the API is deprecated, the release that removes it, which is empty if that is not known.
    pub(crate) fn removed_release(&self) -> Option<&str> {
        let resource = self.resource.as_deref()?;
        // A built-in resource's warning says it, as in "unavailable in v1.32+".
        let rest = resource.deprecation.as_deref()?.split_once("unavailable in v");
        let release = rest.filter(|_| resource.custom().is_none()).and_then(|(_, rest)| rest.split_once('+'));
        Some(release.map_or("", |(release, _)| release))
    }

    /// The head's parts share the connection's read buffer, which a watch would hold on to.
    fn let_go_of_the_head(&mut self) {
        if let Some(Ok(uri)) = self.uri.path_and_query().map(|own| own.as_str().parse()) {
            self.uri = uri;
        }
        self.agent = self.agent.take().and_then(|agent| HeaderValue::from_bytes(agent.as_bytes()).ok());
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        readers::ended(self);
    }
}

impl Subject {
    fn of(target: &Target<'_>) -> Self {
        Self {
            verb: target.verb,
            group: target.group.into(),
            version: target.version.into(),
            resource: target.resource.into(),
            subresource: target.subresource.into(),
            namespace: target.namespace.into(),
            name: target.name.into(),
        }
    }
}

/// As much of a client's text as goes into a log line, a span or an error. A header may have a megabyte.
pub(crate) fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(1024)]
}

fn new_id() -> HeaderValue {
    let mut text = Uuid::encode_buffer();
    let text = Uuid::new_v4().hyphenated().encode_lower(&mut text);
    let mut id = HeaderValue::from_str(text).unwrap_or(HeaderValue::from_static(""));
    // It never repeats, so it is kept out of HTTP/2's table of recent headers.
    id.set_sensitive(true);
    id
}
