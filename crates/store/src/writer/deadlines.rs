//! The entries that have a time to live, soonest first.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::journal::Deadline;
use crate::{Collection, Key, Revision, Write};

/// The most deletions that join one group.
const PER_GROUP: usize = 512;

/// An entry is known by its revision, which no other shares.
#[derive(Default)]
pub(crate) struct Deadlines {
    soonest_first: BTreeMap<(Deadline, Revision), (Collection, Key)>,
    by_entry: BTreeMap<Revision, Deadline>,
    postponed_until: Option<Deadline>,
}

impl Deadlines {
    pub(crate) fn set(
        &mut self,
        collection: &Collection,
        key: &Key,
        entry: Revision,
        deadline: Option<Deadline>,
    ) {
        if let Some(deadline) = deadline {
            self.soonest_first.insert((deadline, entry), (collection.clone(), key.clone()));
            self.by_entry.insert(entry, deadline);
        }
    }

    pub(super) fn clear(&mut self, entry: Revision) {
        if let Some(deadline) = self.by_entry.remove(&entry) {
            self.soonest_first.remove(&(deadline, entry));
        }
    }

    pub(super) fn postpone(&mut self, until: Deadline) {
        self.postponed_until = Some(until);
    }

    pub(super) fn next_due(&self) -> Option<Duration> {
        self.soonest_first.keys().next().map(|(deadline, _)| self.remaining(*deadline))
    }

    /// The deletions of expired entries. Each stays due until it has been committed.
    pub(super) fn due(&self) -> impl Iterator<Item = Write> {
        (self.soonest_first.iter().take(PER_GROUP))
            .take_while(|((deadline, _), _)| self.remaining(*deadline).is_zero())
            .map(|((_, entry), (collection, key))| Write::delete(collection, key.clone(), *entry))
    }

    fn remaining(&self, deadline: Deadline) -> Duration {
        deadline.max(self.postponed_until.unwrap_or(deadline)).remaining()
    }
}
