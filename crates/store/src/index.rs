//! The collections, the revision that they share, and how they are filled at start.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use keelson_object::Str;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use crate::change::EncodingBudget;
use crate::journal::Record;
use crate::writer::Deadlines;
use crate::{Codec, Collection, Entry, Error, Key, Loaded, OpenError, Options, Revision, Sealing};

pub(crate) struct Index {
    pub(crate) shared: Arc<Shared>,
    collections: RwLock<BTreeMap<Str, Collection>>,
}

/// What every collection needs of the store.
pub(crate) struct Shared {
    pub(crate) codec: Arc<dyn Codec>,
    pub(crate) sealing: Sealing,
    pub(crate) encodings: EncodingBudget,
    revision: AtomicU64,
    /// History begins here: what happened before the store was opened is not known.
    opened_at: AtomicU64,
    closed: AtomicBool,
    advanced: Notify,
}

impl Index {
    pub(crate) fn collection(&self, name: &str) -> Collection {
        if let Some(collection) = self.collections.read().get(name) {
            return collection.clone();
        }
        let mut collections = self.collections.write();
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
    /// It moves only under the lock of the collection that changes. So whoever holds a collection's
    /// lock sees that collection exactly as it is at this revision.
    pub(crate) fn revision(&self) -> Revision {
        Revision(self.revision.load(Ordering::SeqCst))
    }

    pub(crate) fn advance(&self, revision: Revision) {
        self.revision.store(revision.0, Ordering::SeqCst);
    }

    pub(crate) fn opened_at(&self) -> Revision {
        Revision(self.opened_at.load(Ordering::Relaxed))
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
        let shared = Shared {
            codec,
            sealing: options.sealing.clone(),
            encodings: EncodingBudget::new(options),
            revision: AtomicU64::default(),
            opened_at: AtomicU64::default(),
            closed: AtomicBool::default(),
            advanced: Notify::new(),
        };
        let index = Index { shared: Arc::new(shared), collections: RwLock::default() };
        Self { index, deadlines: Mutex::default() }
    }

    pub(crate) fn add(&self, record: Record<'_>) -> Result<(), OpenError> {
        let Some(stored) = record.bytes else { return Ok(()) };
        let (key, revision) = (Key::new(record.namespace, record.name), record.revision);
        let (shared, path) = (&self.index.shared, || format!("{}/{key}", record.collection));
        let opened = (shared.sealing.open_blocking(record.collection, &key, stored))
            .map_err(|cause| OpenError::Undecryptable { key: path(), cause: cause.to_string() })?;
        let Loaded { bytes, attributes } = (shared.codec.load(record.collection, &opened.plain, revision))
            .map_err(|cause| OpenError::Undecodable { key: path(), cause })?;
        let collection = self.index.collection(record.collection);
        self.deadlines.lock().set(&collection, &key, revision, record.deadline);
        collection.load(Arc::new(Entry::new(key, revision, bytes, attributes).under(opened.seal)));
        Ok(())
    }

    pub(crate) fn finish(self, revision: Revision) -> (Arc<Index>, Deadlines) {
        self.index.shared.advance(revision);
        self.index.shared.opened_at.store(revision.0, Ordering::Relaxed);
        (Arc::new(self.index), self.deadlines.into_inner())
    }
}
