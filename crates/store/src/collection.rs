//! The objects of one resource, with their recent changes, their watchers and their observers.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use keelson_object::Str;
use parking_lot::{Mutex, RwLock};

use crate::change::Change;
use crate::entry::{NAME_FIELD, NAMESPACE_FIELD};
use crate::index::Shared;
use crate::snapshot::Entries;
use crate::watch::Watchers;
use crate::{Attributes, Entry, Error, Filter, Key, Loaded, Revision, Snapshot, Watch};

/// A handle that is cheap to clone. No read waits for the disk.
#[derive(Clone)]
pub struct Collection(Arc<Inner>);

struct Inner {
    name: Str,
    rules: Option<u64>,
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
    /// The latest change to this collection. It is ahead of the store while a revision is being applied.
    changed: Revision,
    faults: BTreeMap<Key, Fault>,
    is_discarded: bool,
    pub(crate) watchers: Watchers,
}

/// A stored value that cannot be read. Views keep the last entry of its key that could.
#[derive(Clone)]
pub(crate) struct Fault {
    pub(crate) revision: Revision,
    pub(crate) stored: Bytes,
    pub(crate) error: Error,
}

/// All that a back end holds of a collection.
pub(crate) type Contents = BTreeMap<Key, Result<Arc<Entry>, Fault>>;

type Observer = dyn Fn(Observed<'_>) + Send + Sync;

/// One change, as an observer sees it.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    pub key: &'a Key,
    /// `None` for a creation, and for the entries that were there when the observer came.
    pub old: Option<&'a Arc<Entry>>,
    /// `None` for a deletion.
    pub new: Option<&'a Arc<Entry>>,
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
            forgotten: shared.discarded_through(),
            is_discarded: false,
            changed: Revision::FIRST,
            faults: BTreeMap::new(),
            watchers: Watchers::new(indexed_field),
        };
        Self(Arc::new(Inner {
            name: name.into(),
            rules: shared.codec.rules(name),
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

    /// Fails if the key holds a value that cannot be read, in which case [`Self::get`] is out of date.
    pub fn check_readable(&self, key: &Key) -> Result<(), Error> {
        self.find_fault(|faults| faults.get(key))
    }

    /// The same for every key that `filter` may select.
    pub fn check_all_readable(&self, filter: &Filter) -> Result<(), Error> {
        let admits =
            |field: &str, value: &str| filter.required_value(field).is_none_or(|wanted| wanted == value);
        self.find_fault(|faults| {
            let mut faults = faults.iter();
            let found = faults
                .find(|(key, _)| admits(NAMESPACE_FIELD, key.namespace()) && admits(NAME_FIELD, key.name()));
            found.map(|(_, fault)| fault)
        })
    }

    fn find_fault(&self, find: impl FnOnce(&BTreeMap<Key, Fault>) -> Option<&Fault>) -> Result<(), Error> {
        if !self.0.shared.has_faults() {
            return Ok(());
        }
        find(&self.0.state.read().faults).map_or(Ok(()), |fault| Err(fault.error.clone()))
    }

    /// The latest revision of its back end that reads and observers have all of.
    pub fn revision(&self) -> Revision {
        self.0.shared.revision()
    }

    /// Waits, for as long as it takes, until reads can see `revision`.
    pub async fn wait_for(&self, revision: Revision) -> Result<(), Error> {
        self.0.shared.wait_for(revision).await
    }

    /// The collection as it is now, at the store's latest revision. It costs no copy.
    pub fn snapshot(&self) -> Snapshot {
        let state = self.0.state.read();
        Snapshot {
            collection: self.clone(),
            entries: state.entries.clone(),
            revision: self.revision_of(&state),
        }
    }

    /// The collection exactly as it was. Fails with `Expired` or `NotReached`.
    pub fn snapshot_at(&self, revision: Revision) -> Result<Snapshot, Error> {
        let (mut entries, later) = {
            let state = self.0.state.read();
            let current = self.revision_of(&state);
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
    /// It runs on the writer's thread, or in etcd's feed, so it must be quick. It may read the store and submit writes,
    /// but must not wait for one, nor add an observer to this collection.
    pub fn observe(&self, observer: impl Fn(Observed<'_>) + Send + Sync + 'static) -> Subscription {
        let mut observers = self.0.observers.lock();
        for entry in self.snapshot().iter() {
            observer(Observed { key: &entry.key, old: None, new: Some(entry) });
        }
        let observer: Arc<Observer> = Arc::new(observer);
        observers.retain(|observer| observer.strong_count() > 0);
        observers.push(Arc::downgrade(&observer));
        Subscription { _observer: observer }
    }

    /// Lets the store drop it once it has no entries, history, observers or handles. Its name stays usable.
    pub fn discard(&self) {
        self.0.state.write().is_discarded = true;
    }

    /// The revision of its last change, if nothing would miss it. History holds a handle too.
    pub(crate) fn dispensable_since(&self) -> Option<Revision> {
        // With no other handle, nothing else can hold its locks.
        let state = (Arc::strong_count(&self.0) == 1).then(|| self.0.state.read())?;
        let is_observed = self.0.observers.lock().iter().any(|observer| observer.strong_count() > 0);
        (state.is_discarded && state.entries.len() == 0 && state.faults.is_empty() && !is_observed)
            .then_some(state.forgotten)
    }

    pub(crate) fn rules(&self) -> Option<u64> {
        self.0.rules
    }

    /// What it is to hold for an object in either form.
    pub(crate) fn entry(&self, key: Key, revision: Revision, bytes: &[u8], attributes: Attributes) -> Entry {
        let codec = &*self.0.shared.codec;
        let bytes = codec.stamp(self.name(), bytes, revision);
        Entry::held(codec, key, revision, Loaded { bytes, attributes })
    }

    pub(crate) fn load(&self, entry: Arc<Entry>) {
        self.edit_entries(&mut self.0.state.write(), |entries| entries.insert(entry));
    }

    fn edit_entries<T>(&self, state: &mut State, edit: impl FnOnce(&mut Entries) -> T) {
        let before = state.entries.bytes;
        edit(&mut state.entries);
        self.0.shared.live_bytes.fetch_add(state.entries.bytes.wrapping_sub(before), Ordering::Relaxed);
    }

    /// Makes one revision's durable changes visible.
    pub(crate) fn apply(&self, changes: &[Arc<Change>]) {
        let observers = self.0.observers.lock();
        let mut concerned = Vec::new();
        let mut state = self.0.state.write();
        for change in changes {
            self.edit_entries(&mut state, |entries| match change.new_entry() {
                Some(entry) => entries.insert(entry.clone()),
                None => entries.remove(&change.entry.key),
            });
            if !state.faults.is_empty() {
                self.edit_faults(&mut state, |faults| drop(faults.remove(&change.entry.key)));
            }
            state.history.push_back(change.clone());
            state.changed = change.entry.revision;
            state.watchers.mark_concerned(change, &mut concerned);
        }
        drop(state);
        for change in changes {
            let (old, new) = (change.old.as_ref(), change.new_entry());
            let observed = Observed { key: &change.entry.key, old, new };
            observers.iter().filter_map(Weak::upgrade).for_each(|observer| observer(observed));
        }
        concerned.iter().for_each(|watcher| watcher.wake());
    }

    /// Jumps to other contents. Observers see what differs. Watchers cannot be told how it came about, and expire.
    pub(crate) fn replace(&self, contents: Contents, revision: Revision) {
        let observers = self.0.observers.lock();
        let mut entries = self.snapshot().entries;
        let gone = self
            .snapshot()
            .iter()
            .filter(|old| !contents.contains_key(&old.key))
            .cloned()
            .collect::<Vec<_>>();
        let mut differences: Vec<_> = gone.iter().map(|old| (entries.remove(&old.key), None)).collect();
        let mut faults = BTreeMap::new();
        for (key, found) in contents {
            match found {
                Err(fault) => drop(faults.insert(key, fault)),
                Ok(new) if entries.get(&key).is_some_and(|old| old.bytes == new.bytes) => {}
                Ok(new) => differences.push((entries.insert(new.clone()), Some(new))),
            }
        }
        let mut state = self.0.state.write();
        self.edit_entries(&mut state, |old| *old = entries);
        self.edit_faults(&mut state, |old| *old = faults);
        state.break_history(revision);
        drop(state);
        for (old, new) in differences.iter().map(|(old, new)| (old.as_ref(), new.as_ref())) {
            let Some(Entry { key, .. }) = new.or(old).map(|entry| &**entry) else { continue };
            let observed = Observed { key, old, new };
            observers.iter().filter_map(Weak::upgrade).for_each(|observer| observer(observed));
        }
    }

    pub(crate) fn faults(&self) -> BTreeMap<Key, Fault> {
        self.0.state.read().faults.clone()
    }

    pub(crate) fn set_fault(&self, key: Key, fault: Fault) {
        self.0.shared.lose_track();
        let mut state = self.0.state.write();
        state.break_history(fault.revision);
        self.edit_faults(&mut state, |faults| drop(faults.insert(key, fault)));
    }

    pub(crate) fn clear_fault(&self, key: &Key) {
        self.edit_faults(&mut self.0.state.write(), |faults| drop(faults.remove(key)));
    }

    fn edit_faults(&self, state: &mut State, edit: impl FnOnce(&mut BTreeMap<Key, Fault>)) {
        let was_sound = state.faults.is_empty();
        edit(&mut state.faults);
        match (was_sound, state.faults.is_empty()) {
            (true, false) => self.0.shared.faulty_collections.fetch_add(1, Ordering::SeqCst),
            (false, true) => self.0.shared.faulty_collections.fetch_sub(1, Ordering::SeqCst),
            _ => 0,
        };
    }

    pub(crate) fn expire_watchers(&self) {
        self.0.state.write().watchers.expire_all();
    }

    /// The revision at which the collection is exactly as `state` has it.
    pub(crate) fn revision_of(&self, state: &State) -> Revision {
        self.0.shared.revision().max(state.changed)
    }

    pub(crate) fn oldest_known(&self, state: &State) -> Revision {
        state.forgotten.max(self.0.shared.opened_at())
    }

    /// Drops the oldest change, unless that at `revision` has gone already.
    pub(crate) fn forget_change(&self, revision: Revision) {
        let mut state = self.0.state.write();
        if let Some(change) = state.history.pop_front_if(|oldest| oldest.entry.revision <= revision) {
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
        let oldest = self.oldest_known(state);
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

impl State {
    fn break_history(&mut self, at: Revision) {
        (self.history, self.forgotten, self.changed) = (VecDeque::new(), at, at);
        self.watchers.expire_all();
    }
}
