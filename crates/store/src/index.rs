//! The collections, the revision that they share, and how they are filled at start.

use std::collections::{BTreeMap, HashMap};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use keelson_object::Str;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use crate::change::EncodingBudget;
use crate::collection::Contents;
use crate::journal::{Record, Summary};
use crate::writer::Deadlines;
use crate::{Attributes, Codec, Collection, Entry, Error, Key, OpenError, Options, Revision, Sealing, Tap};

pub(crate) struct Index {
    pub(crate) shared: Arc<Shared>,
    collections: RwLock<BTreeMap<Str, Collection>>,
}

/// What every collection needs of the store.
pub(crate) struct Shared {
    pub(crate) codec: Arc<dyn Codec>,
    pub(crate) sealing: Sealing,
    pub(crate) encodings: EncodingBudget,
    pub(crate) tap: OnceLock<Arc<dyn Tap>>,
    revision: AtomicU64,
    /// The latest change to any collection that has been dropped.
    discarded_through: AtomicU64,
    /// History begins here: what happened before the index was last loaded is not known.
    opened_at: AtomicU64,
    /// The highest revision that was reached before a restore took etcd back.
    abandoned: AtomicU64,
    reloads: AtomicU64,
    /// How many collections have an unreadable object.
    pub(crate) faulty_collections: AtomicUsize,
    /// The size of all objects together.
    pub(crate) live_bytes: AtomicUsize,
    closed: AtomicBool,
    advanced: Notify,
}

impl Index {
    pub(crate) fn new(codec: Arc<dyn Codec>, options: &Options) -> Self {
        let shared = Shared {
            codec,
            sealing: options.sealing.clone(),
            encodings: EncodingBudget::new(options),
            tap: OnceLock::new(),
            discarded_through: AtomicU64::new(Revision::FIRST.0),
            revision: AtomicU64::default(),
            opened_at: AtomicU64::default(),
            abandoned: AtomicU64::default(),
            reloads: AtomicU64::default(),
            faulty_collections: AtomicUsize::default(),
            live_bytes: AtomicUsize::default(),
            closed: AtomicBool::default(),
            advanced: Notify::new(),
        };
        Self { shared: Arc::new(shared), collections: RwLock::default() }
    }

    /// Makes `all` the contents. Observers see what differs, and history and watches end.
    pub(crate) fn replace(&self, mut all: HashMap<Str, Contents>, revision: Revision) {
        let shared = &self.shared;
        shared.reloads.fetch_add(1, Ordering::SeqCst);
        shared.lose_track();
        if revision < shared.revision() {
            shared.abandoned.fetch_max(shared.revision().0, Ordering::SeqCst);
        }
        all.keys().for_each(|name| drop(self.collection(name)));
        for collection in self.collections() {
            collection.replace(all.remove(collection.name()).unwrap_or_default(), revision);
        }
        shared.opened_at.store(revision.0, Ordering::SeqCst);
        shared.advance(revision);
        // Those that began meanwhile may have started from the old revision.
        self.collections().iter().for_each(Collection::expire_watchers);
        shared.announce();
    }

    pub(crate) fn collection(&self, name: &str) -> Collection {
        if let Some(collection) = self.collections.read().get(name) {
            return collection.clone();
        }
        let mut collections = self.collections.write();
        collections.retain(|_, collection| {
            let note = |last: Revision| self.shared.discarded_through.fetch_max(last.0, Ordering::Relaxed);
            collection.dispensable_since().map(note).is_none()
        });
        collections.entry(name.into()).or_insert_with(|| Collection::new(name, self.shared.clone())).clone()
    }

    pub(crate) fn collections(&self) -> Vec<Collection> {
        self.collections.read().values().cloned().collect()
    }

    /// Ends everything that waits for a change.
    pub(crate) fn close(&self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        self.shared.announce();
        self.collections().iter().for_each(Collection::wake_all);
    }
}

impl Shared {
    /// Every collection and every observer has had the changes up to here.
    pub(crate) fn revision(&self) -> Revision {
        Revision(self.revision.load(Ordering::SeqCst))
    }

    pub(crate) fn advance(&self, revision: Revision) {
        self.revision.store(revision.0, Ordering::SeqCst);
    }

    /// Where a new collection's history begins: it may be the successor of one that was dropped.
    pub(crate) fn discarded_through(&self) -> Revision {
        Revision(self.discarded_through.load(Ordering::Relaxed)).min(self.revision())
    }

    pub(crate) fn opened_at(&self) -> Revision {
        Revision(self.opened_at.load(Ordering::Relaxed))
    }

    /// Whether a revision can only have come from the history that a restore abandoned.
    pub(crate) fn is_abandoned(&self, revision: Revision) -> bool {
        revision > self.revision() && revision.0 <= self.abandoned.load(Ordering::SeqCst)
    }

    pub(crate) fn reloads(&self) -> u64 {
        self.reloads.load(Ordering::SeqCst)
    }

    pub(crate) fn has_faults(&self) -> bool {
        self.faulty_collections.load(Ordering::SeqCst) > 0
    }

    pub(crate) fn ensure_open(&self) -> Result<(), Error> {
        if self.closed.load(Ordering::SeqCst) { Err(Error::Closed) } else { Ok(()) }
    }

    /// Wakes those who wait for a revision.
    pub(crate) fn announce(&self) {
        self.advanced.notify_waiters();
    }

    pub(crate) async fn wait_for(&self, revision: Revision) -> Result<(), Error> {
        loop {
            let advanced = pin!(self.advanced.notified());
            if self.revision() >= revision {
                return Ok(());
            }
            self.ensure_open()?;
            advanced.await;
        }
    }
}

/// Builds the index from the live records of a back end.
pub(crate) struct Loader {
    index: Index,
    deadlines: Mutex<Deadlines>,
}

impl Loader {
    pub(crate) fn new(codec: Arc<dyn Codec>, options: &Options) -> Self {
        Self { index: Index::new(codec, options), deadlines: Mutex::default() }
    }

    pub(crate) fn add(&self, record: Record<'_>) -> Result<(), OpenError> {
        let Some(stored) = record.bytes else { return Ok(()) };
        let (key, revision) = (Key::new(record.namespace, record.name), record.revision);
        let (shared, path) = (&self.index.shared, || format!("{}/{key}", record.collection));
        let opened = (shared.sealing.open_blocking(record.collection, &key, stored))
            .map_err(|cause| OpenError::Undecryptable { key: path(), cause: cause.to_string() })?;
        let collection = self.index.collection(record.collection);
        let entry = match record.summary.filter(|summary| Some(summary.rules) == collection.rules()) {
            Some(Summary { attributes, .. }) => {
                collection.entry(key, revision, &opened.plain, Attributes::from_packed(attributes))
            }
            None => {
                let loaded = (shared.codec.load(record.collection, &opened.plain, revision))
                    .map_err(|cause| OpenError::Undecodable { key: path(), cause })?;
                Entry::held(&*shared.codec, key, revision, loaded)
            }
        };
        self.deadlines.lock().set(&collection, &entry.key, revision, record.deadline);
        collection.load(Arc::new(entry.under(opened.seal)));
        Ok(())
    }

    pub(crate) fn add_served(&self, collection: &str, entry: Entry) {
        self.index.collection(collection).load(Arc::new(entry));
    }

    pub(crate) fn finish(self, revision: Revision) -> (Arc<Index>, Deadlines) {
        self.index.shared.advance(revision);
        self.index.shared.opened_at.store(revision.0, Ordering::Relaxed);
        (Arc::new(self.index), self.deadlines.into_inner())
    }
}
