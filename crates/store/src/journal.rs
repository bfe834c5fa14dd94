//! What a back end with a single writer must do: make records durable, in order.

use std::time::{Duration, SystemTime};

use crate::{Error, Revision};

pub(crate) trait Journal: Send {
    /// Makes all of the records durable, or none.
    fn append(&mut self, records: &[Record<'_>]) -> Result<(), Error>;
}

/// One change, in the stored form.
pub(crate) struct Record<'a> {
    pub(crate) collection: &'a str,
    pub(crate) namespace: &'a str,
    pub(crate) name: &'a str,
    pub(crate) revision: Revision,
    pub(crate) deadline: Option<Deadline>,
    /// `None` for a deletion.
    pub(crate) bytes: Option<&'a [u8]>,
    pub(crate) summary: Option<Summary<'a>>,
}

/// What spares a restart the decoding of an object, as long as the codec has the same rules.
#[derive(Clone, Copy)]
pub(crate) struct Summary<'a> {
    pub(crate) rules: u64,
    pub(crate) attributes: [&'a str; 2],
}

/// When an entry expires, in milliseconds since 1970, so that it holds across restarts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline(pub(crate) u64);

impl Deadline {
    pub(crate) fn after(wait: Duration) -> Self {
        Self(since_1970().saturating_add(wait).as_millis().try_into().unwrap_or(u64::MAX))
    }

    pub(crate) fn remaining(self) -> Duration {
        Duration::from_millis(self.0).saturating_sub(since_1970())
    }
}

fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The back end that keeps nothing beyond the index.
pub(crate) struct Memory;

impl Journal for Memory {
    fn append(&mut self, _: &[Record<'_>]) -> Result<(), Error> {
        Ok(())
    }
}
