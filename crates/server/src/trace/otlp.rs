//! A request's record as spans, in the messages of OTLP.

use keelson_timeline::Times;
use prost_derive::Message;

use super::Sampled;
use super::context::Context;
use crate::record::{End, Record, clipped};

pub(super) const EXPORT: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

const INTERNAL: i32 = 1;
const SERVER: i32 = 2;
const CLIENT: i32 = 3;
const FAILED: Outcome = Outcome { code: 2 };

/// One span for the request, and under it one for each phase and each call of a webhook.
pub(super) fn spans(&Sampled { own, parent, link }: &Sampled, record: &Record, times: &Times) -> Vec<Span> {
    let arrival = u64::try_from(record.arrival().as_nanosecond()).unwrap_or_default();
    let span =
        |context: Context, parent: Option<Context>, kind, name: String, time: keelson_timeline::Span| Span {
            trace: context.trace.to_be_bytes().into(),
            id: context.span.to_be_bytes().into(),
            parent: parent.map(|parent| parent.span.to_be_bytes().into()).unwrap_or_default(),
            name,
            kind,
            start: arrival + time.began.as_nanos() as u64,
            end: arrival + (time.began + time.took).as_nanos() as u64,
            ..Span::default()
        };
    let code = record.code.map(|code| code.as_u16());
    let agent = record.agent.as_ref().and_then(|agent| agent.to_str().ok());
    let mut attributes = vec![
        text("http.method", record.method.as_str()),
        // No query: that of an exec or of a proxied request may hold a secret.
        text("http.target", record.uri.path()),
        text("http.scheme", "https"),
        text("audit-id", record.id.to_str().unwrap_or_default()),
        text("net.sock.peer.addr", &record.connection.remote.ip().to_string()),
        text("user_agent.original", agent.unwrap_or_default()),
        number("http.response_content_length", record.bytes_sent as i64),
    ];
    attributes.extend(code.map(|code| number("http.status_code", code.into())));
    let whole = keelson_timeline::Span { took: times.total(), ..Default::default() };
    let link =
        link.map(|to| Link { trace: to.trace.to_be_bytes().into(), span: to.span.to_be_bytes().into() });
    let mut spans = vec![Span {
        attributes,
        links: link.into_iter().collect(),
        outcome: (code >= Some(500) || record.end == End::Broken).then_some(FAILED),
        ..span(own, parent, SERVER, name(record), whole)
    }];
    spans.extend(
        times.phases().map(|(phase, time)| span(own.child(), Some(own), INTERNAL, phase.name().into(), time)),
    );
    spans.extend(times.calls().iter().map(|call| Span {
        attributes: vec![text("webhook", &call.name)],
        outcome: (!call.answered).then_some(FAILED),
        ..span(own.child(), Some(own), CLIENT, format!("Call {} webhook", call.purpose.name()), call.span)
    }));
    spans
}

/// Such as `GET /api/v1/namespaces/{:namespace}/pods/{:name}/log`.
fn name(record: &Record) -> String {
    let Some(subject) = &record.subject else { return clipped(record.method.as_str()).into() };
    let unless_empty = |part: &str, shown| if part.is_empty() { "" } else { shown };
    let parts = [
        if subject.group.is_empty() { "api" } else { "apis" },
        &subject.group,
        &subject.version,
        unless_empty(&subject.namespace, "namespaces/{:namespace}"),
        &subject.resource,
        unless_empty(&subject.name, "{:name}"),
        &subject.subresource,
    ];
    clipped(&format!(
        "{} /{}",
        record.method,
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("/")
    ))
    .into()
}

/// Clipped, for a batch must stay within the 4 MiB that collectors accept.
fn text(key: &str, text: &str) -> Attribute {
    Attribute { key: key.into(), value: Some(Scalar { text: Some(clipped(text).into()), number: None }) }
}

fn number(key: &str, number: i64) -> Attribute {
    Attribute { key: key.into(), value: Some(Scalar { text: None, number: Some(number) }) }
}

#[derive(Message)]
pub(super) struct Export {
    #[prost(message, repeated, tag = "1")]
    sources: Vec<Source>,
}

impl Export {
    pub(super) fn new(instance: &str, spans: Vec<Span>) -> Self {
        let attributes = vec![text("service.name", "apiserver"), text("service.instance.id", instance)];
        let scope = Scope { library: Some(Library { name: "keelson".into() }), spans };
        Self { sources: vec![Source { resource: Some(Resource { attributes }), scopes: vec![scope] }] }
    }
}

#[derive(Message)]
struct Source {
    #[prost(message, tag = "1")]
    resource: Option<Resource>,
    #[prost(message, repeated, tag = "2")]
    scopes: Vec<Scope>,
}

#[derive(Message)]
struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
struct Scope {
    #[prost(message, tag = "1")]
    library: Option<Library>,
    #[prost(message, repeated, tag = "2")]
    spans: Vec<Span>,
}

#[derive(Message)]
struct Library {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(Message)]
pub(super) struct Span {
    #[prost(bytes = "vec", tag = "1")]
    trace: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    id: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    parent: Vec<u8>,
    #[prost(string, tag = "5")]
    name: String,
    #[prost(int32, tag = "6")]
    kind: i32,
    /// Nanoseconds since 1970.
    #[prost(fixed64, tag = "7")]
    start: u64,
    #[prost(fixed64, tag = "8")]
    end: u64,
    #[prost(message, repeated, tag = "9")]
    attributes: Vec<Attribute>,
    #[prost(message, repeated, tag = "13")]
    links: Vec<Link>,
    #[prost(message, tag = "15")]
    outcome: Option<Outcome>,
}

#[derive(Message)]
struct Attribute {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, tag = "2")]
    value: Option<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, optional, tag = "1")]
    text: Option<String>,
    #[prost(int64, optional, tag = "3")]
    number: Option<i64>,
}

#[derive(Message)]
struct Link {
    #[prost(bytes = "vec", tag = "1")]
    trace: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    span: Vec<u8>,
}

#[derive(Message)]
struct Outcome {
    #[prost(int32, tag = "3")]
    code: i32,
}
