//! A collection at one revision, and cursors over it.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::ops::Bound;
use std::sync::Arc;
use std::task::Poll;

use imbl::{OrdMap, OrdSet};
use keelson_object::Str;

use crate::entry::{NAME_FIELD, NAMESPACE_FIELD};
use crate::sieve::Sieve;
use crate::{Collection, Entry, Filter, Key, Revision, Watch};

/// A cursor finds this many entries for each descent of the tree.
const LOOKAHEAD: usize = 64;
/// The tests of a selector's requirement that a search makes before it gives way: some 100 µs.
pub(crate) const EFFORT: usize = 4096;

/// Later writes do not change it, and it never expires while it is held.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) collection: Collection,
    pub(crate) entries: Entries,
    pub(crate) revision: Revision,
}

impl Snapshot {
    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn get(&self, key: &Key) -> Option<&Arc<Entry>> {
        self.entries.get(key)
    }

    /// Every entry, in the order of keys.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.entries.all.iter().map(|entry| &entry.0)
    }

    /// The entries that match, in the order of keys, beginning after the key `after`.
    pub fn cursor(&self, filter: Filter, after: Option<Key>) -> Cursor {
        let namespace = filter.required_value(NAMESPACE_FIELD).filter(|namespace| !namespace.is_empty());
        let (start, end) = match (namespace, filter.required_value(NAME_FIELD)) {
            (namespace, Some(name)) if namespace.is_some() || !self.entries.namespaced => {
                let key = Key::new(namespace.unwrap_or_default(), name);
                (Bound::Included(key.clone()), Bound::Included(key))
            }
            (Some(namespace), _) => {
                (Bound::Included(Key::new(namespace, "")), Bound::Excluded(Key::past_namespace(namespace)))
            }
            (None, _) => (Bound::Unbounded, Bound::Unbounded),
        };
        let start = match (start, after) {
            (Bound::Included(first), Some(after)) if after < first => Bound::Included(first),
            (_, Some(after)) => Bound::Excluded(after),
            (start, None) => start,
        };
        let (candidates, required) =
            (Some(self.entries.candidates(&filter)), Sieve::required_by(&filter.labels));
        Cursor { candidates, required, filter, start, end, found: Vec::new() }
    }

    /// A watch that first gives each entry that matches as `Added`, and then the later changes.
    pub fn watch(&self, filter: Filter) -> Watch {
        let initial = self.cursor(filter.clone(), None);
        Watch::new(self.collection.clone(), self.revision, filter, Some(initial))
    }
}

/// An iterator that owns its snapshot.
#[derive(Clone)]
pub struct Cursor {
    /// `None` once all have been looked at.
    candidates: Option<OrdSet<ByKey>>,
    filter: Filter,
    required: Sieve,
    start: Bound<Key>,
    end: Bound<Key>,
    /// The next entries, last first.
    found: Vec<Arc<Entry>>,
}

impl Cursor {
    /// How many entries are still to come. Without selectors it does not look at them.
    pub fn remaining(&self) -> usize {
        let all_match = self.filter.requirements() == 0
            && self.filter.labels.is_empty()
            && self.filter.namespace.as_deref() != Some("");
        self.found.len() + self.unseen().filter(|entry| all_match || self.filter.matches(entry)).count()
    }

    /// Up to `count` entries. A long search gives way to other tasks.
    pub async fn gather(&mut self, count: usize) -> Vec<Arc<Entry>> {
        let (mut entries, mut effort) = (Vec::new(), EFFORT);
        while entries.len() < count {
            match self.next_within(&mut effort) {
                Poll::Ready(Some(entry)) => entries.push(entry),
                Poll::Ready(None) => break,
                Poll::Pending => {
                    tokio::task::yield_now().await;
                    effort = EFFORT;
                }
            }
        }
        entries
    }

    /// `Pending` if `effort` runs out first.
    pub(crate) fn next_within(&mut self, effort: &mut usize) -> Poll<Option<Arc<Entry>>> {
        while self.found.is_empty() && self.candidates.is_some() {
            if *effort == 0 {
                return Poll::Pending;
            }
            let (mut found, cost) = (std::mem::take(&mut self.found), self.filter.requirements().max(1));
            let stop = self.unseen().find(|entry| {
                found.extend(self.filter.matches(entry).then(|| Arc::clone(entry)));
                *effort = effort.saturating_sub(cost);
                found.len() == LOOKAHEAD || *effort == 0
            });
            match stop.map(|entry| entry.key.clone()) {
                Some(key) => self.start = Bound::Excluded(key),
                None => self.candidates = None,
            }
            found.reverse();
            self.found = found;
        }
        Poll::Ready(self.found.pop())
    }

    /// Without most of those that lack a required label. To pass over one takes a few nanoseconds.
    fn unseen(&self) -> impl Iterator<Item = &Arc<Entry>> {
        let backwards = matches!(
            (&self.start, &self.end),
            (Bound::Excluded(start), Bound::Included(end) | Bound::Excluded(end)) if start >= end
        );
        let candidates = self.candidates.iter().filter(move |_| !backwards);
        let bounds = (self.start.as_ref(), self.end.as_ref());
        let in_range = candidates.flat_map(move |set| set.range::<_, Key>(bounds));
        in_range.filter(|ByKey(_, labels)| labels.may_have(self.required)).map(|entry| &entry.0)
    }
}

impl Iterator for Cursor {
    type Item = Arc<Entry>;

    fn next(&mut self) -> Option<Arc<Entry>> {
        let mut effort = usize::MAX;
        let Poll::Ready(entry) = self.next_within(&mut effort) else { return None };
        entry
    }
}

/// Persistent trees: a clone is free, and a change copies only nodes that a clone still shares.
#[derive(Clone)]
pub(crate) struct Entries {
    all: OrdSet<ByKey>,
    indexed_field: Option<&'static str>,
    by_indexed_value: OrdMap<Str, OrdSet<ByKey>>,
    /// Whether any entry has ever had a namespace.
    namespaced: bool,
    pub(crate) bytes: usize,
}

impl Entries {
    pub(crate) fn new(indexed_field: Option<&'static str>) -> Self {
        Self {
            all: OrdSet::new(),
            indexed_field,
            by_indexed_value: OrdMap::new(),
            namespaced: false,
            bytes: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn get(&self, key: &Key) -> Option<&Arc<Entry>> {
        self.all.get(key).map(|entry| &entry.0)
    }

    pub(crate) fn insert(&mut self, entry: Arc<Entry>) -> Option<Arc<Entry>> {
        self.namespaced |= !entry.key.namespace().is_empty();
        let labels = Sieve::of(&entry.attributes);
        let old = self.all.insert(ByKey(entry.clone(), labels)).map(|old| old.0);
        self.bytes = self.bytes + entry.bytes.len() - old.as_ref().map_or(0, |old| old.bytes.len());
        if let Some(field) = self.indexed_field {
            old.iter().for_each(|old| self.unindex(old));
            self.by_indexed_value.entry(entry.field(field).into()).or_default().insert(ByKey(entry, labels));
        }
        old
    }

    pub(crate) fn remove(&mut self, key: &Key) -> Option<Arc<Entry>> {
        let old = self.all.remove(key)?.0;
        self.bytes -= old.bytes.len();
        self.unindex(&old);
        Some(old)
    }

    fn unindex(&mut self, entry: &Entry) {
        let Some(value) = self.indexed_field.map(|field| entry.field(field)) else { return };
        if let Some(set) = self.by_indexed_value.get_mut(value) {
            set.remove(&entry.key);
            if set.is_empty() {
                self.by_indexed_value.remove(value);
            }
        }
    }

    fn candidates(&self, filter: &Filter) -> OrdSet<ByKey> {
        match self.indexed_field.and_then(|field| filter.required_value(field)) {
            Some(value) => self.by_indexed_value.get(value).cloned().unwrap_or_default(),
            None => self.all.clone(),
        }
    }
}

/// An entry that compares as its key, so that a tree spends two words on it.
#[derive(Clone)]
struct ByKey(Arc<Entry>, Sieve);

impl Borrow<Key> for ByKey {
    fn borrow(&self) -> &Key {
        &self.0.key
    }
}

impl Ord for ByKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.key.cmp(&other.0.key)
    }
}

impl PartialOrd for ByKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for ByKey {}
