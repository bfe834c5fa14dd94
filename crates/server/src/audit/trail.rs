//! What is gathered about one audited request, beyond its record, and at which points events are made.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use jiff::Timestamp;
use keelson_auth::Decision;
use keelson_object::{Status, Str, Value, json, value};
use keelson_registry::AuditAnnotations;
use keelson_timeline::{Phase, Purpose, Times};
use parking_lot::Mutex;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Auditor;
use super::backend::Receipt;
use super::event::Event;
use super::policy::{Level, Stage, Treatment};
use crate::exchange::Exchange;
use crate::record::{Record, SLOW};
use crate::response::{Body, Response};

pub(crate) struct Trail {
    auditor: Arc<Auditor>,
    pub(super) treatment: Treatment,
    pub(super) received: Timestamp,
    pub(super) verb: Str,
    pub(super) sources: Vec<IpAddr>,
    /// For admission to add to.
    pub(crate) annotations: AuditAnnotations,
    found: Mutex<Found>,
    _open: TaskTrackerToken,
}

#[derive(Default)]
pub(super) struct Found {
    /// From the URL, or else from the body.
    pub(super) name: Str,
    pub(super) namespace: Str,
    pub(super) uid: Str,
    pub(super) resource_version: Str,
    pub(super) status: Option<Value>,
    /// Compact JSON.
    pub(super) request: Option<Vec<u8>>,
    pub(super) response: Option<Vec<u8>>,
    pub(super) annotations: BTreeMap<String, String>,
    has_ended: bool,
}

impl Trail {
    pub(super) fn open(
        auditor: Arc<Auditor>,
        treatment: Treatment,
        record: &Record,
        exchange: &Exchange<'_>,
        verb: Str,
        name: Str,
    ) -> Self {
        let namespace = record.subject.as_ref().map(|subject| subject.namespace.clone()).unwrap_or_default();
        let has_body = treatment.level >= Level::Request;
        Self {
            received: record.arrival(),
            sources: sources(exchange, record.connection.remote.ip()),
            annotations: if has_body { AuditAnnotations::kept_with_body() } else { AuditAnnotations::kept() },
            found: Mutex::new(Found { name, namespace, ..Found::default() }),
            _open: auditor.open_trails.token(),
            auditor,
            treatment,
            verb,
        }
    }

    pub(crate) fn note_decision(&self, &Decision { allowed, ref reason, ref error, .. }: &Decision) {
        if !allowed && !error.is_empty() {
            return self.annotations.add("authorization.k8s.io/reason", "internal error");
        }
        self.annotations.add("authorization.k8s.io/decision", if allowed { "allow" } else { "forbid" });
        self.annotations.add("authorization.k8s.io/reason", reason);
    }

    /// The object that was sent. `complete` gives it its type and its defaults, if it is to be kept.
    pub(crate) fn note_object(&self, object: &Value, complete: impl FnOnce(&mut Value)) {
        let kept = (self.treatment.level >= Level::Request).then(|| {
            let mut object = object.clone();
            complete(&mut object);
            if self.treatment.omits_managed_fields {
                drop_managed_fields(&mut object);
            }
            json::to_vec(&object)
        });
        let mut found = self.found.lock();
        let Found { name, namespace, uid, resource_version, request, .. } = &mut *found;
        for (known, field) in
            [(name, "name"), (namespace, "namespace"), (uid, "uid"), (resource_version, "resourceVersion")]
        {
            if known.is_empty() {
                *known = object.at(["metadata", field]).and_then(Value::as_str).unwrap_or_default().into();
            }
        }
        *request = kept;
    }

    /// A patch, or the options of a deletion. A body that cannot be parsed is left out.
    pub(crate) fn note_instructions(&self, parse: impl FnOnce() -> Option<Value>) {
        if self.treatment.level >= Level::Request {
            self.found.lock().request = parse().as_ref().map(json::to_vec);
        }
    }

    pub(crate) fn keeps_response(&self) -> bool {
        self.treatment.level == Level::RequestResponse
    }

    /// The object, list or table of the answer, in compact JSON.
    pub(crate) fn note_response(&self, mut compact: Vec<u8>) {
        if self.treatment.omits_managed_fields
            && let Ok(mut answer) = json::parse(&compact)
        {
            drop_managed_fields(&mut answer);
            compact = json::to_vec(&answer);
        }
        self.found.lock().response = Some(compact);
    }

    /// A `Status` that is the answer. Every level keeps it.
    pub(crate) fn note_status(&self, status: &Value) {
        let mut kept = value!({"metadata": {}});
        for field in ["status", "message", "reason", "details"] {
            if let Some(part) = status.get(field) {
                kept.ensure_map().insert(field, part.clone());
            }
        }
        self.found.lock().status = Some(kept);
    }

    /// The answer is about to be sent. With a back end that blocks, its events are stored first.
    pub(crate) async fn answer(&self, record: &mut Record, response: &mut Response) {
        record.code = Some(response.status());
        if record.is_long_running() || record.user.is_none() {
            self.emit(record, Stage::ResponseStarted).settled().await;
        }
        if matches!(response.body(), Body::Whole(_)) && response.status() != StatusCode::SWITCHING_PROTOCOLS {
            self.end(record).settled().await;
        }
    }

    /// Makes the last event, unless it has been made.
    pub(crate) fn end(&self, record: &Record) -> Receipt {
        if std::mem::replace(&mut self.found.lock().has_ended, true) || record.user.is_none() {
            return Receipt::default();
        }
        if std::thread::panicking() {
            self.found.lock().status = Some(bare(Status::internal("the server panicked")));
            return self.emit(record, Stage::Panic);
        }
        if record.code.is_none() && record.is_long_running() {
            let early = value!({"metadata": {}, "status": "Success", "message": "Connection closed early", "code": 200});
            self.found.lock().status = Some(early);
            self.emit(record, Stage::ResponseStarted);
        } else if record.code.is_none() {
            self.found.lock().status = Some(bare(crate::deadline::timed_out()));
        }
        if let Some(release) = record.removed_release() {
            self.annotations.add("k8s.io/deprecated", true);
            if !release.is_empty() {
                self.annotations.add("k8s.io/removed-release", release);
            }
        }
        self.note_latency(record, &record.timeline.read());
        self.emit(record, Stage::ResponseComplete)
    }

    fn note_latency(&self, record: &Record, times: &Times) {
        if times.total() <= SLOW || record.is_long_running() {
            return;
        }
        let spent: [(&str, Duration); 9] = [
            ("total", times.total()),
            ("authentication", times.spent_in(Phase::Authentication)),
            ("apf-queue-wait", times.spent_in(Phase::Queue)),
            ("authorization", times.spent_in(Phase::Authorization)),
            ("mutating-webhook", times.waited_for(Purpose::Mutation)),
            ("validating-webhook", times.waited_for(Purpose::Validation)),
            ("etcd", times.spent_in(Phase::Storage)),
            ("serialize-response-object", times.spent_in(Phase::Encode)),
            ("response-write", times.spent_in(Phase::Stream)),
        ];
        for (layer, took) in spent.into_iter().filter(|(_, took)| !took.is_zero()) {
            self.annotations.add(format_args!("apiserver.latency.k8s.io/{layer}"), format_args!("{took:?}"));
        }
    }

    pub(super) fn emit(&self, record: &Record, stage: Stage) -> Receipt {
        let mut receipt = Receipt::default();
        if self.treatment.omits(stage) {
            return receipt;
        }
        record.timeline.enter(Phase::Audit);
        let mut found = self.found.lock();
        found
            .annotations
            .extend(record.timeline.take_remarks().into_iter().map(|(key, text)| (key.into(), text)));
        found.annotations.append(&mut self.annotations.take());
        let time = if stage == Stage::RequestReceived { self.received } else { Timestamp::now() };
        let event = Event { record, trail: self, found: &found, stage, time };
        self.auditor.events.with([]).inc();
        self.auditor.backends.iter().for_each(|backend| backend.submit(&event, &mut receipt));
        receipt
    }
}

fn bare(status: Status) -> Value {
    let mut status = status.to_value();
    status.ensure_map().remove("apiVersion");
    status.ensure_map().remove("kind");
    status
}

/// Of an object, of a list's items, and of the objects in a table's rows.
fn drop_managed_fields(answer: &mut Value) {
    fn member<'a>(object: &'a mut Value, name: &str) -> Option<&'a mut Value> {
        object.as_map_mut()?.get_mut(name)
    }
    fn from(object: &mut Value) {
        if let Some(metadata) = member(object, "metadata").and_then(Value::as_map_mut) {
            metadata.remove("managedFields");
        }
    }
    from(answer);
    if let Some(items) = member(answer, "items").and_then(Value::as_list_mut) {
        items.make_mut().iter_mut().for_each(from);
    }
    if let Some(rows) = member(answer, "rows").and_then(Value::as_list_mut) {
        rows.make_mut().iter_mut().filter_map(|row| member(row, "object")).for_each(from);
    }
}

/// Only the last can be believed: a client may write any of the others.
fn sources(exchange: &Exchange<'_>, peer: IpAddr) -> Vec<IpAddr> {
    let mut sources: Vec<IpAddr> =
        exchange.header("x-forwarded-for").split(',').flat_map(|hop| hop.trim().parse()).collect();
    let real = exchange.header("x-real-ip").parse().ok().filter(|real| !sources.contains(real));
    sources.extend(real);
    if sources.last() != Some(&peer) {
        sources.push(peer);
    }
    sources
}
