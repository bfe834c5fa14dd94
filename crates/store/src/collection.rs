//! The objects of one resource, with their recent changes, their watchers and their observers.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use keelson_object::{Str, Value};
use parking_lot::{Mutex, RwLock};

use crate::change::Change;
use crate::index::Shared;
use crate::snapshot::Entries;
use crate::watch::Watchers;
use crate::{Entry, Error, Filter, Key, Revision, Snapshot, Watch};

/// A handle that is cheap to clone. No read waits for the disk.
#[derive(Clone)]
pub struct Collection(Arc<Inner>);

struct Inner {
    name: Str,
    shared: Arc<Shared>,
    state: RwLock<State>,
    /// Held across a change, so that a new observer neither misses it nor sees it twice.
    observers: Mutex<Vec<Weak<Observer>>>,
}

pub(crate) struct State {
    entries: Entries,
    history: VecDeque<Arc<Change>>,
    /// The latest change to this collection that history has dropped.
    forgotten: Revision,
    pub(crate) watchers: Watchers,
}

type Observer = dyn Fn(Observed<'_>) + Send + Sync;

/// One change, as an observer sees it.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    pub key: &'a Key,
    /// `None` for a creation, and for the entries that were there when the observer came.
    pub old: Option<&'a Arc<Entry>>,
    /// `None` for a deletion.
    pub new: Option<&'a Arc<Entry>>,
    /// The decoded object, if the write carried it. Its resourceVersion is not the new one.
    pub tree: Option<&'a Value>,
}

/// Keeps an observer registered.
#[must_use = "the observer is removed when this is dropped"]
pub struct Subscription {
    _observer: Arc<Observer>,
}

impl Collection {
    pub(crate) fn new(name: &str, shared: Arc<Shared>) -> Self {
        let indexed_field = shared.codec.indexed_field(name);
        let state = State {
            entries: Entries::new(indexed_field),
            history: VecDeque::new(),
            forgotten: Revision::FIRST,
            watchers: Watchers::new(indexed_field),
        };
        Self(Arc::new(Inner {
            name: name.into(),
            shared,
            state: RwLock::new(state),
            observers: Mutex::default(),
        }))
    }

    pub fn name(&self) -> &Str {
        &self.0.name
    }

    pub fn len(&self) -> usize {
        self.0.state.read().entries.len()
    }

    /// The number of its objects, and their size in all.
    pub fn extent(&self) -> (usize, usize) {
        let entries = &self.0.state.read().entries;
        (entries.len(), entries.bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Entry>> {
        self.0.state.read().entries.get(key).cloned()
    }

    /// Whether the entry is stored under another key than a write would use now. A write that changes
    /// nothing must then be committed all the same: that is how keys are rotated.
    pub fn needs_resealing(&self, entry: &Entry) -> bool {
        entry.seal != self.0.shared.sealing.current_seal(self.name())
    }

    /// The collection as it is now, at the store's latest revision. It costs no copy.
    pub fn snapshot(&self) -> Snapshot {
        let state = self.0.state.read();
        Snapshot {
            collection: self.clone(),
            entries: state.entries.clone(),
            revision: self.0.shared.revision(),
        }
    }

    /// The collection exactly as it was. Fails with `Expired` or `NotReached`.
    pub fn snapshot_at(&self, revision: Revision) -> Result<Snapshot, Error> {
        let (mut entries, later) = {
            let state = self.0.state.read();
            let current = self.0.shared.revision();
            if revision > current {
                return Err(Error::NotReached { requested: revision, current });
            }
            (state.entries.clone(), self.changes_after(&state, revision)?.cloned().collect::<Vec<_>>())
        };
        // Of the changes to one key, only the first has the entry that was there at `revision`.
        for change in later.iter().rev() {
            match &change.old {
                Some(old) if old.revision > revision => {}
                Some(old) => drop(entries.insert(old.clone())),
                None => drop(entries.remove(&change.entry.key)),
            }
        }
        Ok(Snapshot { collection: self.clone(), entries, revision })
    }

    /// Follows the changes after `revision`. If those are forgotten, the first batch is `Expired`.
    pub fn watch(&self, revision: Revision, filter: Filter) -> Watch {
        Watch::new(self.clone(), revision, filter, None)
    }

    /// Shows `observer` the current entries, and then each change, in order, after reads can see it
    /// and before it is acknowledged.
    ///
    /// It runs on the writer's thread, so it must be quick. It may read the store and submit writes,
    /// but must not wait for one, nor add an observer to this collection.
    pub fn observe(&self, observer: impl Fn(Observed<'_>) + Send + Sync + 'static) -> Subscription {
        let mut observers = self.0.observers.lock();
        for entry in self.snapshot().iter() {
            observer(Observed { key: &entry.key, old: None, new: Some(entry), tree: None });
        }
        let observer: Arc<Observer> = Arc::new(observer);
        observers.retain(|observer| observer.strong_count() > 0);
        observers.push(Arc::downgrade(&observer));
        Subscription { _observer: observer }
    }

    pub(crate) fn load(&self, entry: Arc<Entry>) {
        self.0.state.write().entries.insert(entry);
    }

    /// Makes a durable change visible. This is all that a back end's feed needs to call.
    pub(crate) fn apply(&self, change: &Arc<Change>, tree: Option<&Value>) {
        let observers = self.0.observers.lock();
        let concerned = {
            let mut state = self.0.state.write();
            match change.new_entry() {
                Some(entry) => state.entries.insert(entry.clone()),
                None => state.entries.remove(&change.entry.key),
            };
            state.history.push_back(change.clone());
            self.0.shared.advance(change.entry.revision);
            state.watchers.mark_concerned(change)
        };
        let observed =
            Observed { key: &change.entry.key, old: change.old.as_ref(), new: change.new_entry(), tree };
        observers.iter().filter_map(Weak::upgrade).for_each(|observer| observer(observed));
        concerned.iter().for_each(|watcher| watcher.wake());
    }

    pub(crate) fn forget_oldest_change(&self) {
        let mut state = self.0.state.write();
        if let Some(change) = state.history.pop_front() {
            state.forgotten = change.entry.revision;
        }
        if state.history.is_empty() {
            state.history.shrink_to_fit();
        }
    }

    pub(crate) fn changes_after<'a>(
        &self,
        state: &'a State,
        revision: Revision,
    ) -> Result<impl Iterator<Item = &'a Arc<Change>> + use<'a>, Error> {
        let oldest = state.forgotten.max(self.0.shared.opened_at());
        if revision < oldest {
            return Err(Error::Expired { requested: revision, oldest });
        }
        Ok(state.history.range(state.history.partition_point(|change| change.entry.revision <= revision)..))
    }

    pub(crate) fn wake_all(&self) {
        self.0.state.read().watchers.wake_all();
    }

    pub(crate) fn state(&self) -> &RwLock<State> {
        &self.0.state
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.0.shared
    }
}
