//! A change that a caller asks for.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::journal::{Deadline, Summary};
use crate::{Attributes, Collection, Entry, Error, Key, Note, Revision, Seal};

/// How a group of writes ended, on any back end.
pub(crate) type Committed = Result<Vec<Arc<Entry>>, Error>;

/// One compare-and-swap, for [`Store::commit`](crate::Store::commit).
pub struct Write {
    pub(crate) collection: Collection,
    pub(crate) key: Key,
    pub(crate) expected: Expected,
    pub(crate) action: Action,
    /// What a put stores in place of its bytes, if those are encrypted.
    pub(crate) sealed: Option<(Vec<u8>, Seal)>,
    pub(crate) deadline: Option<Deadline>,
    pub(crate) urgent: bool,
    pub(crate) guard: Option<(Collection, Arc<Entry>)>,
    pub(crate) ahead: Option<Undo>,
    pub(crate) note: Option<Note>,
}

/// How a write is taken back.
pub enum Undo {
    Delete,
    Put(Box<Write>),
}

/// The state that a key must be in for a write to go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    Absent,
    At(Revision),
}

impl Expected {
    pub fn of(entry: Option<&Arc<Entry>>) -> Self {
        entry.map_or(Self::Absent, |entry| Self::At(entry.revision))
    }
}

pub(crate) enum Action {
    Put { bytes: Bytes, attributes: Attributes },
    Delete,
}

impl Write {
    /// Stores `bytes`, which hold no resourceVersion. The codec stamps them to make the served form.
    pub fn put(
        collection: &Collection,
        key: Key,
        expected: Expected,
        bytes: Bytes,
        attributes: Attributes,
    ) -> Self {
        Self::new(collection, key, expected, Action::Put { bytes, attributes })
    }

    /// Removes the entry at `revision`.
    pub fn delete(collection: &Collection, key: Key, revision: Revision) -> Self {
        Self::new(collection, key, Expected::At(revision), Action::Delete)
    }

    /// Has the entry deleted after this long, unless it is written again first.
    pub fn time_to_live(self, time_to_live: Option<Duration>) -> Self {
        Self { deadline: time_to_live.map(Deadline::after), ..self }
    }

    /// Puts the write ahead of ordinary ones that are waiting.
    pub fn urgent(self, urgent: bool) -> Self {
        Self { urgent, ..self }
    }

    /// Where other servers write too, has this conflict if one of them has changed `entry`.
    pub fn guarded_by(self, collection: Collection, entry: Arc<Entry>) -> Self {
        Self { guard: Some((collection, entry)), ..self }
    }

    /// On etcd, a group has one revision, and no two objects that clients see should. This write then
    /// goes ahead of the rest of its group, and is taken back if they fail.
    pub fn ahead(self, undo: Undo) -> Self {
        Self { ahead: Some(undo), ..self }
    }

    /// For the store's [`Tap`](crate::Tap).
    pub fn noted(self, note: Note) -> Self {
        Self { note: Some(note), ..self }
    }

    fn new(collection: &Collection, key: Key, expected: Expected, action: Action) -> Self {
        let collection = collection.clone();
        Self {
            collection,
            key,
            expected,
            action,
            sealed: None,
            deadline: None,
            urgent: false,
            guard: None,
            ahead: None,
            note: None,
        }
    }

    pub(crate) fn seal(&self) -> Seal {
        self.sealed.as_ref().map_or(Seal::PLAIN, |(_, seal)| *seal)
    }

    /// An encrypted object has none, since it would give its labels away.
    pub(crate) fn summary(&self) -> Option<Summary<'_>> {
        let (Action::Put { attributes, .. }, None) = (&self.action, &self.sealed) else { return None };
        Some(Summary { rules: self.collection.rules()?, attributes: attributes.to_packed() })
    }

    /// What is to be stored, or `None` for a deletion.
    pub(crate) fn stored_bytes(&self) -> Option<&[u8]> {
        match &self.action {
            Action::Put { bytes, .. } => Some(self.sealed.as_ref().map_or(bytes, |(sealed, _)| sealed)),
            Action::Delete => None,
        }
    }
}
