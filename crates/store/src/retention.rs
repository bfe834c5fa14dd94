//! Bounds the history of all collections together, in bytes and in age.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crate::change::Change;
use crate::index::Shared;
use crate::{Collection, Options, Revision};

/// A larger store changes faster and takes longer to list, so its history may reach this part of its size.
const SHARE: usize = 4;

pub(crate) struct Retention {
    least_byte_limit: usize,
    byte_limit: usize,
    age_limit: Duration,
    bytes: usize,
    oldest_first: VecDeque<Kept>,
}

struct Kept {
    collection: Collection,
    revision: Revision,
    bytes: usize,
    since: Instant,
}

impl Retention {
    pub(crate) fn new(options: &Options, shared: &Shared) -> Self {
        let byte_limit = options.history_bytes - shared.encodings.limit();
        let age_limit = options.history_age;
        Self { least_byte_limit: byte_limit, byte_limit, age_limit, bytes: 0, oldest_first: VecDeque::new() }
    }

    /// All history has been dropped.
    pub(crate) fn clear(&mut self) {
        (self.bytes, self.oldest_first) = (0, VecDeque::new());
    }

    /// Accounts for the change that `collection` has just added to its history.
    pub(crate) fn keep(&mut self, collection: Collection, change: &Change) {
        let (revision, bytes) = (change.entry.revision, change.footprint());
        self.bytes += bytes;
        self.byte_limit =
            self.least_byte_limit.max(collection.shared().live_bytes.load(Ordering::Relaxed) / SHARE);
        self.oldest_first.push_back(Kept { collection, revision, bytes, since: Instant::now() });
    }

    pub(crate) fn trim(&mut self) {
        while let Some(oldest) = self.oldest_first.front()
            && (self.bytes > self.byte_limit || oldest.since.elapsed() > self.age_limit)
        {
            oldest.collection.forget_change(oldest.revision);
            self.bytes -= oldest.bytes;
            self.oldest_first.pop_front();
        }
        if self.oldest_first.is_empty() {
            self.oldest_first.shrink_to_fit();
        }
    }

    /// Somewhat after the oldest change has aged out, so that one waking drops many.
    pub(crate) fn next_trim(&self) -> Option<Duration> {
        let oldest = self.oldest_first.front()?;
        Some(self.age_limit.saturating_add(self.age_limit / 8).saturating_sub(oldest.since.elapsed()))
    }
}
