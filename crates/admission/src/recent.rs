//! A map of bounded size that forgets what has not been used lately.

use std::collections::HashMap;

/// It keeps at least the last `capacity` keys, and at most twice as many.
pub(crate) struct Recent<V> {
    capacity: usize,
    newer: HashMap<String, V>,
    older: HashMap<String, V>,
}

impl<V> Recent<V> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, newer: HashMap::new(), older: HashMap::new() }
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<V> {
        self.newer.remove(key).or_else(|| self.older.remove(key))
    }

    pub(crate) fn put(&mut self, key: String, value: V) {
        if self.newer.len() >= self.capacity {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(key, value);
    }
}
