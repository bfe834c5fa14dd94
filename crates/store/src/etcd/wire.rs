//! The messages of etcd's v3 API that are used, with the fields that are used.
//!
//! etcd declares revisions as signed. None is negative, so they are the same bytes unsigned.

use bytes::Bytes;
use prost_derive::Message;

pub(super) const RANGE: &str = "/etcdserverpb.KV/Range";
pub(super) const TXN: &str = "/etcdserverpb.KV/Txn";
pub(super) const COMPACT: &str = "/etcdserverpb.KV/Compact";
pub(super) const WATCH: &str = "/etcdserverpb.Watch/Watch";
pub(super) const GRANT: &str = "/etcdserverpb.Lease/LeaseGrant";
pub(super) const TIME_TO_LIVE: &str = "/etcdserverpb.Lease/LeaseTimeToLive";
pub(super) const STATUS: &str = "/etcdserverpb.Maintenance/Status";

#[derive(Clone, Copy, Message)]
pub struct Header {
    #[prost(uint64, tag = "3")]
    pub revision: u64,
}

#[derive(Clone, Message)]
pub struct KeyValue {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(uint64, tag = "3")]
    pub mod_revision: u64,
    /// How often it has been written since it was created.
    #[prost(uint64, tag = "4")]
    pub version: u64,
    #[prost(bytes = "bytes", tag = "5")]
    pub value: Bytes,
    #[prost(int64, tag = "6")]
    pub lease: i64,
}

#[derive(Clone, Message)]
pub struct Range {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    /// Empty for the one key.
    #[prost(bytes = "bytes", tag = "2")]
    pub end: Bytes,
    #[prost(uint64, tag = "3")]
    pub limit: u64,
    /// 0 for the latest.
    #[prost(uint64, tag = "4")]
    pub revision: u64,
}

impl Range {
    pub fn of(key: impl Into<Bytes>) -> Self {
        Self { key: key.into(), ..Self::default() }
    }

    /// The keys that begin with `prefix` and a slash, which '0' follows.
    pub fn under(prefix: &str) -> Self {
        Self { end: format!("{prefix}0").into(), ..Self::of(format!("{prefix}/")) }
    }

    /// What remains of this range after one of its pages, at the same revision.
    pub fn after(self, page: &Page) -> Option<Self> {
        let last = page.items.last().filter(|_| page.more)?;
        let revision = if self.revision == 0 { page.header.revision } else { self.revision };
        Some(Self { key: [&last.key[..], b"\0"].concat().into(), revision, ..self })
    }
}

#[derive(Message)]
pub struct Page {
    /// It has etcd's latest revision, whichever was asked for.
    #[prost(message, required, tag = "1")]
    pub header: Header,
    #[prost(message, repeated, tag = "2")]
    pub items: Vec<KeyValue>,
    #[prost(bool, tag = "3")]
    pub more: bool,
    /// Of the whole range.
    #[prost(uint64, tag = "4")]
    pub count: u64,
}

#[derive(Message)]
pub struct Txn {
    #[prost(message, repeated, tag = "1")]
    pub conditions: Vec<Compare>,
    #[prost(message, repeated, tag = "2")]
    pub then: Vec<Operation>,
    #[prost(message, repeated, tag = "3")]
    pub otherwise: Vec<Operation>,
}

#[derive(Message)]
pub struct Compare {
    /// 0 for equal, and 2 for less.
    #[prost(uint32, tag = "1")]
    relation: u32,
    #[prost(uint32, tag = "2")]
    target: u32,
    #[prost(bytes = "bytes", tag = "3")]
    key: Bytes,
    #[prost(uint64, optional, tag = "4")]
    version: Option<u64>,
    #[prost(uint64, optional, tag = "6")]
    mod_revision: Option<u64>,
}

impl Compare {
    /// A key that does not exist is at 0.
    pub fn at_revision(key: Bytes, revision: u64) -> Self {
        Self { relation: 0, target: 2, key, version: None, mod_revision: Some(revision) }
    }

    pub(super) fn not_written_after(key: Bytes, revision: u64) -> Self {
        Self { relation: 2, ..Self::at_revision(key, revision + 1) }
    }

    pub(super) fn at_version(key: Bytes, version: u64) -> Self {
        Self { relation: 0, target: 0, key, version: Some(version), mod_revision: None }
    }
}

#[derive(Message)]
pub struct Operation {
    #[prost(message, optional, tag = "1")]
    get: Option<Range>,
    #[prost(message, optional, tag = "2")]
    put: Option<Put>,
    #[prost(message, optional, tag = "3")]
    delete: Option<Range>,
}

impl Operation {
    pub(super) fn get(key: Bytes) -> Self {
        Self { get: Some(Range::of(key)), ..Self::default() }
    }

    /// A lease of 0 is none.
    pub fn put(key: Bytes, value: Bytes, lease: i64) -> Self {
        Self { put: Some(Put { key, value, lease }), ..Self::default() }
    }

    pub fn delete(key: Bytes) -> Self {
        Self { delete: Some(Range::of(key)), ..Self::default() }
    }
}

#[derive(Message)]
struct Put {
    #[prost(bytes = "bytes", tag = "1")]
    key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
    #[prost(int64, tag = "3")]
    lease: i64,
}

#[derive(Message)]
pub struct Outcome {
    #[prost(message, required, tag = "1")]
    pub header: Header,
    #[prost(bool, tag = "2")]
    pub succeeded: bool,
    #[prost(message, repeated, tag = "3")]
    answers: Vec<Answer>,
}

impl Outcome {
    /// What its first operation got.
    pub(super) fn found(&self) -> Option<&KeyValue> {
        self.answers.first()?.page.as_ref()?.items.first()
    }
}

#[derive(Message)]
struct Answer {
    #[prost(message, optional, tag = "1")]
    page: Option<Page>,
}

#[derive(Message)]
pub(super) struct WatchRequest {
    #[prost(message, optional, tag = "1")]
    pub(super) create: Option<CreateWatch>,
    #[prost(message, optional, tag = "3")]
    pub(super) progress: Option<()>,
}

#[derive(Message)]
pub(super) struct CreateWatch {
    #[prost(bytes = "bytes", tag = "1")]
    pub(super) key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub(super) end: Bytes,
    #[prost(uint64, tag = "3")]
    pub(super) first_revision: u64,
}

/// It holds whole revisions. One with no event reports progress.
#[derive(Message)]
pub(super) struct WatchResponse {
    #[prost(message, required, tag = "1")]
    pub(super) header: Header,
    #[prost(bool, tag = "4")]
    pub(super) canceled: bool,
    #[prost(uint64, tag = "5")]
    pub(super) compact_revision: u64,
    #[prost(string, tag = "6")]
    pub(super) cancel_reason: String,
    #[prost(message, repeated, tag = "11")]
    pub(super) events: Vec<Event>,
}

#[derive(Message)]
pub(super) struct Event {
    #[prost(bool, tag = "1")]
    pub(super) is_deletion: bool,
    #[prost(message, required, tag = "2")]
    pub(super) item: KeyValue,
}

#[derive(Message)]
pub(super) struct Lease {
    #[prost(int64, tag = "2")]
    pub(super) id: i64,
    /// Negative once it has expired.
    #[prost(int64, tag = "3")]
    pub(super) seconds: i64,
}

#[derive(Message)]
pub struct MemberStatus {
    #[prost(string, tag = "2")]
    pub version: String,
    #[prost(uint64, tag = "3")]
    pub database_bytes: u64,
}
