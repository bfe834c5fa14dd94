//! A small, sorted, copy-on-write map.

use std::fmt;

use ecow::EcoVec;

use super::{Str, Value};

/// Up to this size a scan wins, because most keys differ in length and are never compared.
const SCAN_LIMIT: usize = 24;

/// The members of a JSON object, sorted by key.
///
/// `insert` and `remove` move the later entries, so collect a large map instead of growing it.
#[derive(Clone, Default)]
pub struct Map(EcoVec<(Str, Value)>);

impl Map {
    pub const fn new() -> Self {
        Self(EcoVec::new())
    }

    /// Takes entries whose keys are already strictly ascending.
    pub fn from_sorted(entries: impl IntoIterator<Item = (Str, Value)>) -> Self {
        Self::from_entries(entries.into_iter().collect())
    }

    pub(crate) fn from_entries(entries: EcoVec<(Str, Value)>) -> Self {
        debug_assert!(entries.is_sorted_by(|a, b| a.0 < b.0));
        Self(entries)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn entries(&self) -> &[(Str, Value)] {
        &self.0
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Str, &Value)> + Clone {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = (&Str, &mut Value)> {
        self.0.make_mut().iter_mut().map(|(key, value)| (&*key, value))
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &Str> + Clone {
        self.0.iter().map(|(key, _)| key)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.position(key).map(|index| &self.0[index].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.position(key).map(|index| &mut self.0.make_mut()[index].1)
    }

    /// The member `key`, added as null if it is missing.
    pub fn entry(&mut self, key: impl Into<Str>) -> &mut Value {
        let key = key.into();
        let index = self.search(&key).unwrap_or_else(|index| {
            self.0.insert(index, (key, Value::Null));
            index
        });
        &mut self.0.make_mut()[index].1
    }

    pub fn insert(&mut self, key: impl Into<Str>, value: impl Into<Value>) {
        *self.entry(key) = value.into();
    }

    /// Inserts the value or, given none, removes the member.
    pub fn assign(&mut self, key: impl Into<Str>, value: Option<Value>) {
        match value {
            Some(value) => self.insert(key, value),
            None => drop(self.remove(&key.into())),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.position(key).map(|index| self.0.remove(index).1)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Str, &mut Value) -> bool) {
        self.0.retain(|(key, value)| keep(key, value));
    }

    /// Whether both are one allocation.
    pub fn shares(&self, other: &Map) -> bool {
        std::ptr::eq(self.0.as_slice(), other.0.as_slice())
    }

    fn position(&self, key: &str) -> Option<usize> {
        if self.0.len() <= SCAN_LIMIT {
            self.0.iter().position(|(candidate, _)| is_same_key(candidate, key))
        } else {
            self.search(key).ok()
        }
    }

    fn search(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(candidate, _)| candidate.as_str().cmp(key))
    }
}

/// Seldom calls `memcmp`: most keys are a schema's own static name, or differ from it in length or at the end.
#[inline]
pub(crate) fn is_same_key(a: &str, b: &str) -> bool {
    a.len() == b.len() && (std::ptr::eq(a, b) || (a.as_bytes().last() == b.as_bytes().last() && a == b))
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.shares(other) || self.0 == other.0
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// Of entries with the same key, the last wins.
impl<K: Into<Str>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut entries: Vec<(Str, Value)> = entries.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        Self::from_sorted(entries)
    }
}

impl IntoIterator for Map {
    type Item = (Str, Value);
    type IntoIter = ecow::vec::IntoIter<(Str, Value)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
