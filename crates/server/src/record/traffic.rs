//! Tells the statistics of clients about each request: when it ends, and a long stream also as it goes.

use std::net::IpAddr;
use std::time::Instant;

use http::HeaderValue;
use keelson_auth::{ResourceAccess, Target};
use keelson_kinds::Verb;
use keelson_timeline::Times;

use super::Record;

/// A watch's bytes are told in steps of this size, so that most events cost nothing here.
const STEP_BYTES: u64 = 16 << 10;

/// What a request has added to the load since it was last told of. All its text is the client's own.
pub struct Traffic<'a> {
    /// As whom it acts. Empty if the credentials were refused.
    pub user: &'a str,
    pub agent: &'a [u8],
    pub address: IpAddr,
    /// The API's verb, or else the method.
    pub verb: &'a str,
    /// Without the query.
    pub target: Target<'a>,
    pub at: Instant,
    /// It is told of for the first time.
    pub is_new: bool,
    /// `None` if the client hung up before there was an answer.
    pub code: Option<u16>,
    pub bytes: u64,
    /// If it has ended, and its length says something of the server's speed.
    pub times: Option<&'a Times>,
}

pub(super) fn ended(record: &Record, times: &Times) {
    tell(record, record.arrived + times.total(), Some(times).filter(|_| !record.is_long_running()));
}

pub(super) fn streamed(record: &mut Record) {
    if record.bytes_told.is_none_or(|told| record.bytes_sent - told >= STEP_BYTES) && record.is_long_running()
    {
        tell(record, Instant::now(), None);
        record.bytes_told = Some(record.bytes_sent);
    }
}

fn tell(record: &Record, at: Instant, times: Option<&Times>) {
    let subject = record.subject.as_ref();
    let target = subject.map(|subject| ResourceAccess {
        group: &subject.group,
        resource: &subject.resource,
        subresource: &subject.subresource,
        namespace: &subject.namespace,
        name: &subject.name,
        ..ResourceAccess::default()
    });
    record.connection.api.insight.note_traffic(&Traffic {
        user: record.actor().map_or("", |user| &user.name),
        agent: record.agent.as_ref().map_or(&[], HeaderValue::as_bytes),
        address: record.connection.remote.ip(),
        verb: subject.and_then(|subject| subject.verb).map(Verb::as_str).unwrap_or(record.method.as_str()),
        target: target.map_or_else(|| Target::Path(record.uri.path()), Target::Resource),
        at,
        is_new: record.bytes_told.is_none(),
        code: record.code.map(|code| code.as_u16()),
        bytes: record.bytes_sent.saturating_sub(record.bytes_told.unwrap_or_default()),
        times,
    });
}
