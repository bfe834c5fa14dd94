//! Bounds the history of all collections together, in bytes and in age.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::Collection;

pub(super) struct Retention {
    byte_limit: usize,
    age_limit: Duration,
    bytes: usize,
    oldest_first: VecDeque<Kept>,
}

struct Kept {
    collection: Collection,
    bytes: usize,
    since: Instant,
}

impl Retention {
    pub(super) fn new(byte_limit: usize, age_limit: Duration) -> Self {
        Self { byte_limit, age_limit, bytes: 0, oldest_first: VecDeque::new() }
    }

    /// Accounts for the change that `collection` has just added to its history.
    pub(super) fn keep(&mut self, collection: Collection, bytes: usize) {
        self.bytes += bytes;
        self.oldest_first.push_back(Kept { collection, bytes, since: Instant::now() });
    }

    pub(super) fn trim(&mut self) {
        while let Some(oldest) = self.oldest_first.front()
            && (self.bytes > self.byte_limit || oldest.since.elapsed() > self.age_limit)
        {
            oldest.collection.forget_oldest_change();
            self.bytes -= oldest.bytes;
            self.oldest_first.pop_front();
        }
        if self.oldest_first.is_empty() {
            self.oldest_first.shrink_to_fit();
        }
    }

    /// Somewhat after the oldest change has aged out, so that one waking drops many.
    pub(super) fn next_trim(&self) -> Option<Duration> {
        let oldest = self.oldest_first.front()?;
        Some(self.age_limit.saturating_add(self.age_limit / 8).saturating_sub(oldest.since.elapsed()))
    }
}
