//! The metrics of requests, read from their records.
//!
//! Every label comes from the catalog or from a fixed list, never from the request's own text.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use jiff::Timestamp;
use keelson_kinds::{Resource, Role, Verb};
use keelson_metrics::{Counter, Counters, Gauge, Gauges, Histogram, Histograms, Metrics};
use keelson_registry::Query as _;
use keelson_timeline::{Phase, Purpose, Times};

use crate::query::Query;
use crate::record::{End, Record};

const SECONDS: &[f64] = &[
    0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 15.0,
    20.0, 30.0, 45.0, 60.0,
];
const BYTES: &[f64] = &[1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];
const DOUBLING: &[f64] = &[
    0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.128, 0.256, 0.512, 1.024, 2.048, 4.096, 8.192, 16.384,
];
/// From half an hour to 360 days.
const LIFETIMES: &[f64] = &[
    0.0, 1800.0, 3600.0, 7200.0, 21600.0, 43200.0, 86400.0, 172_800.0, 345_600.0, 604_800.0, 2.592e6,
    7.776e6, 1.5552e7, 3.1104e7,
];

/// The other paths that are counted. Each stands for all that is under it.
const DOCUMENTS: [&str; 8] =
    ["/healthz", "/livez", "/readyz", "/api", "/apis", "/openapi/v2", "/openapi/v3", "/version"];

pub(crate) struct RequestMeters {
    total: Counters<9>,
    duration: Histograms<8>,
    own_duration: Histograms<7>,
    response_size: Histograms<7>,
    running: Gauges<7>,
    terminations: Counters<8>,
    deprecated: Gauges<5>,
    /// Of those that succeed, and of the others.
    authentications: [(Counter, Histogram); 2],
    certificate_lives: Histogram,
    pub(crate) watch_events: Counters<3>,
    pub(crate) failed_handshakes: Counter,
}

/// Counts a long-running request until it is dropped.
pub(crate) struct Running(Gauge);

/// The values of the labels that the metrics of requests share, or their names.
#[derive(Clone, Copy, Default)]
struct Labels<'a> {
    verb: &'a str,
    group: &'a str,
    version: &'a str,
    resource: &'a str,
    subresource: &'a str,
    scope: &'a str,
    component: &'a str,
}

const NAMES: Labels<'static> = Labels {
    verb: "verb",
    group: "group",
    version: "version",
    resource: "resource",
    subresource: "subresource",
    scope: "scope",
    component: "component",
};

impl RequestMeters {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let attempts =
            metrics.counter("authentication_attempts", "Requests whose sender was checked.", ["result"]);
        let checks =
            metrics.histogram("authentication_duration_seconds", "How long that took.", ["result"], DOUBLING);
        Self {
            total: metrics.counter(
                "apiserver_request_total",
                "Requests that were answered.",
                NAMES.and(&["dry_run", "code"]),
            ),
            duration: metrics.histogram(
                "apiserver_request_duration_seconds",
                "From a request's arrival to the end of its answer.",
                NAMES.and(&["dry_run"]),
                SECONDS,
            ),
            own_duration: metrics.histogram(
                "apiserver_request_sli_duration_seconds",
                "A request's duration, less its time in a queue and in admission webhooks.",
                NAMES.and(&[]),
                &SECONDS[2..],
            ),
            response_size: metrics.histogram(
                "apiserver_response_sizes",
                "The bytes sent for a get or a list.",
                NAMES.and(&[]),
                BYTES,
            ),
            running: metrics.gauge(
                "apiserver_longrunning_requests",
                "Open watches and streams.",
                NAMES.and(&[]),
            ),
            terminations: metrics.counter(
                "apiserver_request_terminations_total",
                "Requests that were refused for load, or ran out of time.",
                NAMES.and(&["code"]),
            ),
            deprecated: metrics.gauge(
                "apiserver_requested_deprecated_apis",
                "1 for each deprecated API that has been used.",
                ["group", "version", "resource", "subresource", "removed_release"],
            ),
            authentications: ["success", "error"]
                .map(|result| (attempts.with([result]), checks.with([result]))),
            certificate_lives: metrics
                .histogram(
                    "apiserver_client_certificate_expiration_seconds",
                    "How much longer the certificate of a request is valid.",
                    [],
                    LIFETIMES,
                )
                .with([]),
            watch_events: metrics.counter(
                "apiserver_watch_events_total",
                "Events sent to watchers.",
                ["group", "version", "resource"],
            ),
            failed_handshakes: metrics
                .counter("apiserver_tls_handshake_errors_total", "TLS handshakes that failed.", [])
                .with([]),
        }
    }

    /// For a request that has found its route.
    pub(crate) fn begin(&self, record: &Record) -> Option<Running> {
        let resource = record.resource.as_deref().filter(|_| record.is_long_running())?;
        let gauge = self.running.with(Labels::of(record, Some(resource)).and(&[]));
        gauge.add(1.0);
        Some(Running(gauge))
    }

    pub(crate) fn end(&self, record: &Record, times: &Times) {
        if record.user.is_some() || record.code.is_some() {
            let (attempts, duration) = &self.authentications[usize::from(record.user.is_none())];
            attempts.inc();
            duration.time(times.spent_in(Phase::Authentication));
        }
        if let Some(expiry) = record.connection.certificate_expiry {
            self.certificate_lives.observe((expiry - Timestamp::now().as_second()) as f64);
        }
        let code = record.code.unwrap_or(StatusCode::GATEWAY_TIMEOUT);
        let is_shed = code == StatusCode::TOO_MANY_REQUESTS && record.resource.is_none();
        let named = if is_shed { named_resource(record) } else { None };
        let resource = record.resource.as_deref().or(named.as_deref());
        let labels = Labels::of(record, resource);

        let is_cut_short = record.end == End::Broken && !record.is_long_running();
        if is_shed || is_cut_short || code == StatusCode::GATEWAY_TIMEOUT {
            let code = if is_cut_short { StatusCode::GATEWAY_TIMEOUT } else { code };
            self.terminations.with(labels.and(&[code.as_str()])).inc();
        }
        // As on stock, what never reached a handler is not counted, unless it was shed.
        let is_document = resource.is_none() && !labels.subresource.is_empty() && !code.is_client_error();
        if record.code.is_none() || !(resource.is_some() || is_document || is_shed) {
            return;
        }
        let dry_run = dry_run(record);
        self.total.with(labels.and(&[dry_run, code.as_str()])).inc();
        if is_shed {
            return;
        }
        self.duration.with(labels.and(&[dry_run])).time(times.total());
        if labels.verb != "WATCH" {
            self.own_duration
                .with(labels.and(&[]))
                .time(times.total().saturating_sub(spent_elsewhere(times)));
        }
        if matches!(labels.verb, "GET" | "LIST") {
            self.response_size.with(labels.and(&[])).observe(record.bytes_sent as f64);
        }
        if let Some(release) = record.removed_release() {
            let Labels { group, version, resource, subresource, .. } = labels;
            self.deprecated.with([group, version, resource, subresource, release]).set(1.0);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.add(-1.0);
    }
}

impl<'a> Labels<'a> {
    fn of(record: &'a Record, resource: Option<&'a Resource>) -> Self {
        let method = match record.method {
            Method::GET | Method::HEAD => "GET",
            Method::PATCH if record.is_apply => "APPLY",
            Method::POST | Method::PUT | Method::PATCH | Method::DELETE => record.method.as_str(),
            _ => "other",
        };
        let Some(subject) = &record.subject else {
            let is_under = |root: &&str| {
                record
                    .uri
                    .path()
                    .strip_prefix(*root)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            return Self {
                verb: method,
                subresource: DOCUMENTS.into_iter().find(is_under).unwrap_or_default(),
                ..Self::default()
            };
        };
        let part = resource.and_then(|resource| resource.subresource(&subject.subresource));
        Self {
            verb: match subject.verb {
                _ if part.is_some_and(|part| part.role == Role::Connection) => "CONNECT",
                Some(Verb::Watch) => "WATCH",
                Some(Verb::List) => "LIST",
                _ => method,
            },
            group: resource.map_or("", |resource| &resource.group),
            version: resource.map_or("", |resource| &resource.version),
            resource: resource.map_or("", |resource| &resource.plural),
            subresource: part.map_or("", |part| part.name),
            scope: match () {
                () if !subject.name.is_empty() || subject.verb == Some(Verb::Create) => "resource",
                () if !subject.namespace.is_empty() => "namespace",
                () => "cluster",
            },
            component: "apiserver",
        }
    }

    /// These seven, and then a metric's own.
    fn and<const N: usize>(self, own: &[&'a str]) -> [&'a str; N] {
        let shared = [
            self.verb,
            self.group,
            self.version,
            self.resource,
            self.subresource,
            self.scope,
            self.component,
        ];
        let mut all = shared.iter().chain(own);
        std::array::from_fn(|_| all.next().copied().unwrap_or_default())
    }
}

fn named_resource(record: &Record) -> Option<Arc<Resource>> {
    let subject = record.subject.as_ref()?;
    record.connection.api.registry.objects().catalog().find(
        &subject.group,
        &subject.version,
        &subject.resource,
    )
}

fn dry_run(record: &Record) -> &'static str {
    let Some(query) = record.uri.query().filter(|query| query.contains("dryRun")) else { return "" };
    match Query::parse(query).all("dryRun").as_slice() {
        [] => "",
        values if values.iter().all(|value| *value == "All") => "All",
        _ => "invalid",
    }
}

fn spent_elsewhere(times: &Times) -> Duration {
    times.spent_in(Phase::Queue) + times.waited_for(Purpose::Mutation) + times.waited_for(Purpose::Validation)
}
