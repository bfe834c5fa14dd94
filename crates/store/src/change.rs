//! A change in history, the event that it is to a watcher, and the encodings that watchers share.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::{Collection, Entry, Filter, Options, Revision};

pub(crate) struct Change {
    pub(crate) old: Option<Arc<Entry>>,
    /// The new entry or, for a deletion, the final object. Its revision is the change's.
    pub(crate) entry: Arc<Entry>,
    deleted: bool,
    encodings: Mutex<Vec<(EventKind, u64, Bytes)>>,
}

impl Change {
    pub(crate) fn new(old: Option<Arc<Entry>>, entry: Entry, deleted: bool) -> Arc<Self> {
        Arc::new(Self { old, entry: Arc::new(entry), deleted, encodings: Mutex::default() })
    }

    pub(crate) fn new_entry(&self) -> Option<&Arc<Entry>> {
        (!self.deleted).then_some(&self.entry)
    }

    /// The memory that history holds for it. A new entry is charged to the change that replaces it.
    pub(crate) fn footprint(&self) -> usize {
        let retired = self.old.iter().chain(self.deleted.then_some(&self.entry));
        2 * size_of::<Self>() + retired.map(|entry| entry.final_footprint()).sum::<usize>()
    }

    /// An object that enters the filter is added, and one that leaves it is deleted.
    pub(crate) fn seen_through(&self, filter: &Filter) -> Option<EventKind> {
        let passes = |entry: Option<&Arc<Entry>>| entry.is_some_and(|entry| filter.matches(entry));
        match (passes(self.old.as_ref()), passes(self.new_entry())) {
            (false, true) => Some(EventKind::Added),
            (true, true) => Some(EventKind::Modified),
            (true, false) => Some(EventKind::Deleted),
            (false, false) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Added,
    Modified,
    Deleted,
}

impl EventKind {
    /// Its name on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "ADDED",
            Self::Modified => "MODIFIED",
            Self::Deleted => "DELETED",
        }
    }
}

/// A change as one watcher sees it.
#[derive(Clone)]
pub struct Event {
    pub kind: EventKind,
    /// The object to show, at the revision of the change. One that left the filter has its last
    /// content that matched.
    pub entry: Arc<Entry>,
    /// `None` for an entry of the initial snapshot, which no other watcher is about to send.
    source: Option<(Arc<Change>, Collection)>,
}

impl Event {
    pub(crate) fn initial(entry: Arc<Entry>) -> Self {
        Self { kind: EventKind::Added, entry, source: None }
    }

    pub(crate) fn of(change: Arc<Change>, filter: &Filter, collection: &Collection) -> Option<Self> {
        let kind = change.seen_through(filter)?;
        let entry = match &change.old {
            Some(old) if kind == EventKind::Deleted && !change.deleted => {
                Arc::new(departed(collection, old, change.entry.revision))
            }
            _ => change.entry.clone(),
        };
        Some(Self { kind, entry, source: Some((change, collection.clone())) })
    }

    /// The entry that a `Modified` event replaced.
    pub fn replaced(&self) -> Option<&Arc<Entry>> {
        self.source.as_ref()?.0.old.as_ref().filter(|_| self.kind == EventKind::Modified)
    }

    /// What `encode` makes of this event, computed once for all watchers that name the same `slot`.
    ///
    /// The slot must stand for everything but the event that the bytes depend on, such as the media
    /// type and the version. A failure is not kept.
    pub fn encoded<E>(&self, slot: u64, encode: impl FnOnce() -> Result<Bytes, E>) -> Result<Bytes, E> {
        let Some((change, collection)) = &self.source else { return encode() };
        let mut encodings = change.encodings.lock();
        if let Some((.., bytes)) = encodings.iter().find(|(kind, at, _)| (*kind, *at) == (self.kind, slot)) {
            return Ok(bytes.clone());
        }
        let bytes = encode()?;
        encodings.push((self.kind, slot, bytes.clone()));
        drop(encodings);
        collection.shared().encodings.charge(change, bytes.len());
        Ok(bytes)
    }
}

/// The object of a `Deleted` event at `revision`.
pub(crate) fn departed(collection: &Collection, old: &Entry, revision: Revision) -> Entry {
    collection.entry(old.key.clone(), revision, &old.bytes.whole(), old.attributes.clone())
}

/// Drops the oldest encodings. They are of use only until all watchers have passed, so they get a
/// small share of the budget and never push changes out of history.
pub(crate) struct EncodingBudget {
    limit: usize,
    charges: Mutex<Charges>,
}

#[derive(Default)]
struct Charges {
    total: usize,
    oldest_first: VecDeque<(Weak<Change>, usize)>,
}

impl EncodingBudget {
    pub(crate) fn new(options: &Options) -> Self {
        Self { limit: options.history_bytes / 8, charges: Mutex::default() }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    fn charge(&self, change: &Arc<Change>, length: usize) {
        let size = length + 2 * size_of::<Change>();
        let mut evicted = Vec::new();
        let mut charges = self.charges.lock();
        charges.total += size;
        while charges.total > self.limit
            && let Some((oldest, size)) = charges.oldest_first.pop_front()
        {
            charges.total -= size;
            evicted.extend(oldest.upgrade());
        }
        charges.oldest_first.push_back((Arc::downgrade(change), size));
        drop(charges);
        for change in evicted {
            *change.encodings.lock() = Vec::new();
        }
    }
}
