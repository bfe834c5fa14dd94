//! Watches: cursors over a collection's history, and the index that says whom a change wakes.
//!
//! The writer queues nothing for a watcher. It only marks where in history the watcher should
//! resume, so a slow reader costs no memory, and one that nothing concerns never falls behind.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::Poll;

use keelson_object::Str;
use tokio::sync::Notify;

use crate::change::Change;
use crate::entry::{NAME_FIELD, NAMESPACE_FIELD};
use crate::snapshot::EFFORT;
use crate::{Collection, Cursor, Error, Event, Filter, Revision};

/// A batch ends at this many changes, or once it has this many bytes.
const BATCH_CHANGES: usize = 256;
const BATCH_BYTES: usize = 256 << 10;

/// The writer tests a filter, and an entry, only up to these sizes. Larger ones are the watcher's burden.
const CHEAP_REQUIREMENTS: usize = 16;
const CHEAP_ATTRIBUTE_BYTES: usize = 16 << 10;

/// Dropping it ends the watch.
pub struct Watch {
    collection: Collection,
    watcher: Arc<Watcher>,
    id: u64,
    initial: Option<Cursor>,
}

pub struct Batch {
    /// Empty only if `ends_snapshot`.
    pub events: Vec<Event>,
    /// The snapshot's revision, on the batch that completes the initial events.
    pub ends_snapshot: Option<Revision>,
}

impl Watch {
    pub(crate) fn new(
        collection: Collection,
        start: Revision,
        filter: Filter,
        initial: Option<Cursor>,
    ) -> Self {
        let mut state = collection.state().write();
        let expired =
            (start > collection.revision_of(&state) && collection.shared().is_abandoned(start)).into();
        let watcher =
            Arc::new(Watcher { filter, start, unread: AtomicU64::default(), expired, woken: Notify::new() });
        watcher.set_unread(Some(start.next()));
        let id = state.watchers.add(watcher.clone());
        drop(state);
        Self { collection, watcher, id, initial }
    }

    /// Waits for events. It ends with `Expired` or `Closed`. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Batch, Error> {
        loop {
            tokio::task::coop::consume_budget().await;
            // Asked first, so that the last changes before a close are still given.
            let open = self.collection.shared().ensure_open();
            if let Some(batch) = self.try_next()? {
                return Ok(batch);
            }
            if self.initial.is_some() {
                tokio::task::yield_now().await;
            } else if self.watcher.unread().is_none() {
                open?;
                self.watcher.woken.notified().await;
            }
        }
    }

    /// Looks at the next stretch of changes without waiting. `None` if that held no event.
    pub fn try_next(&mut self) -> Result<Option<Batch>, Error> {
        if self.initial.is_some() {
            return Ok(self.read_initial());
        }
        let events = self.read_history()?;
        Ok((!events.is_empty()).then_some(Batch { events, ends_snapshot: None }))
    }

    /// The revision up to which every event has been given, for a bookmark. There is none until the
    /// initial events have ended.
    pub fn reached(&self) -> Option<Revision> {
        let state = self.collection.state().read();
        let latest = || self.collection.revision_of(&state).max(self.watcher.start);
        (self.initial.is_none() && !self.watcher.is_expired())
            .then(|| self.watcher.unread().map_or_else(latest, Revision::previous))
    }

    fn read_initial(&mut self) -> Option<Batch> {
        let (mut events, mut size, mut effort) = (Vec::new(), 0, EFFORT);
        loop {
            let step = if size < BATCH_BYTES {
                self.initial.as_mut()?.next_within(&mut effort)
            } else {
                Poll::Pending
            };
            match step {
                Poll::Ready(Some(entry)) => {
                    size += entry.footprint();
                    events.push(Event::initial(entry));
                }
                Poll::Ready(None) => break,
                Poll::Pending => {
                    return (!events.is_empty()).then_some(Batch { events, ends_snapshot: None });
                }
            }
        }
        self.initial = None;
        Some(Batch { events, ends_snapshot: Some(self.watcher.start) })
    }

    fn read_history(&mut self) -> Result<Vec<Event>, Error> {
        let Some(unread) = self.watcher.unread() else { return Ok(Vec::new()) };
        let mut changes = Vec::new();
        {
            let state = self.collection.state().read();
            if self.watcher.is_expired() {
                let oldest = self.collection.oldest_known(&state);
                return Err(Error::Expired { requested: unread.previous(), oldest });
            }
            let mut history = self.collection.changes_after(&state, unread.previous())?.peekable();
            let (mut size, mut last) = (0, None);
            // A watch resumes at a revision, so no batch ends within one.
            while let Some(change) = history.next_if(|next| {
                (changes.len() < BATCH_CHANGES && size < BATCH_BYTES) || last == Some(next.entry.revision)
            }) {
                (size, last) = (size + change.entry.bytes.len(), Some(change.entry.revision));
                changes.push(change.clone());
            }
            self.watcher.set_unread(history.next().map(|change| change.entry.revision));
        }
        let filter = &self.watcher.filter;
        Ok(changes.into_iter().filter_map(|change| Event::of(change, filter, &self.collection)).collect())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.collection.state().write().watchers.remove(self.id, &self.watcher.filter);
    }
}

/// The part of a watch that the writer sees.
pub(crate) struct Watcher {
    filter: Filter,
    start: Revision,
    /// The first revision that may hold an event not yet given, or 0. Set under the collection's lock.
    unread: AtomicU64,
    /// The collection has changed in a way that history does not hold. Set under its lock.
    expired: AtomicBool,
    woken: Notify,
}

impl Watcher {
    pub(crate) fn wake(&self) {
        self.woken.notify_one();
    }

    fn is_expired(&self) -> bool {
        self.expired.load(Ordering::SeqCst)
    }

    fn unread(&self) -> Option<Revision> {
        Some(Revision(self.unread.load(Ordering::SeqCst))).filter(|revision| revision.0 != 0)
    }

    fn set_unread(&self, revision: Option<Revision>) {
        self.unread.store(revision.map_or(0, |revision| revision.0), Ordering::SeqCst);
    }

    fn must_wake_for(&self, change: &Change) -> bool {
        self.unread().is_none()
            && change.entry.revision > self.start
            && (self.is_costly(change) || change.seen_through(&self.filter).is_some())
    }

    fn is_costly(&self, change: &Change) -> bool {
        let mut entries = change.old.iter().chain([&change.entry]);
        self.filter.requirements() > CHEAP_REQUIREMENTS
            || entries.any(|entry| entry.attributes.size() > CHEAP_ATTRIBUTE_BYTES)
    }
}

type Group = BTreeMap<u64, Arc<Watcher>>;

/// A collection's watchers, each filed under the most telling field that its filter fixes.
pub(crate) struct Watchers {
    by_field: Vec<(&'static str, HashMap<Str, Group>)>,
    others: Group,
    last_id: u64,
}

impl Watchers {
    pub(crate) fn new(indexed_field: Option<&'static str>) -> Self {
        let fields = indexed_field.into_iter().chain([NAME_FIELD, NAMESPACE_FIELD]);
        Self {
            by_field: fields.map(|field| (field, HashMap::new())).collect(),
            others: Group::new(),
            last_id: 0,
        }
    }

    /// Marks the idle watchers that have an event in `change`, and adds them to those to be woken.
    pub(crate) fn mark_concerned(&self, change: &Change, concerned: &mut Vec<Arc<Watcher>>) {
        let filed =
            self.by_field.iter().filter(|(_, groups)| !groups.is_empty()).flat_map(|(field, groups)| {
                let value = change.entry.field(field);
                let former =
                    change.old.as_ref().map(|old| old.field(field)).filter(|former| *former != value);
                former.into_iter().chain([value]).filter_map(|value| groups.get(value))
            });
        let watchers = filed.chain([&self.others]).flat_map(Group::values);
        for watcher in watchers.filter(|watcher| watcher.must_wake_for(change)) {
            watcher.set_unread(Some(change.entry.revision));
            concerned.push(watcher.clone());
        }
    }

    pub(crate) fn wake_all(&self) {
        self.all().for_each(|watcher| watcher.wake());
    }

    pub(crate) fn expire_all(&mut self) {
        for watcher in self.all() {
            watcher.expired.store(true, Ordering::SeqCst);
            watcher.set_unread(watcher.unread().or(Some(watcher.start.next())));
            watcher.wake();
        }
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Watcher>> {
        let filed = self.by_field.iter().flat_map(|(_, groups)| groups.values());
        filed.chain([&self.others]).flat_map(Group::values)
    }

    fn add(&mut self, watcher: Arc<Watcher>) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        match self.place(&watcher.filter) {
            Some((groups, value)) => groups.entry(value).or_default().insert(id, watcher),
            None => self.others.insert(id, watcher),
        };
        id
    }

    fn remove(&mut self, id: u64, filter: &Filter) {
        let Some((groups, value)) = self.place(filter) else { return drop(self.others.remove(&id)) };
        if let Some(group) = groups.get_mut(&value) {
            group.remove(&id);
            if group.is_empty() {
                groups.remove(&value);
            }
        }
    }

    fn place(&mut self, filter: &Filter) -> Option<(&mut HashMap<Str, Group>, Str)> {
        self.by_field
            .iter_mut()
            .find_map(|(field, groups)| Some((groups, filter.required_value(field)?.into())))
    }
}
