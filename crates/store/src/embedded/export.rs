//! Reads a directory's files as of one revision, while writes go on.
//!
//! Rows come as they are on disk, so what is encrypted stays so, and only the logs are held in memory.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::checkpoint::Checkpoint;
use super::log::Log;
use super::row::{self, Rows};
use super::{Directory, Embedded, LOGS};
use crate::disk::Local;
use crate::journal::Record;
use crate::{OpenError, Revision, TransferError};

pub(crate) struct Export {
    pub(super) directory: Directory,
    /// While this is held, the logs are not switched and the checkpoint does not change.
    pub(super) stillness: Arc<Mutex<()>>,
}

/// A directory that no server has open. None can open it while this lives.
pub(crate) struct Stopped {
    embedded: Embedded,
    pub(crate) revision: Revision,
}

impl Stopped {
    pub(crate) fn open(path: &Path) -> Result<Self, TransferError> {
        if !LOGS.iter().any(|log| path.join(log).exists()) {
            return Err(TransferError::NoStore(path.into()));
        }
        let (embedded, revision) = Embedded::open(Arc::new(Local::lock(path)?), u64::MAX, &|_| Ok(()))?;
        Ok(Self { embedded, revision })
    }

    pub(crate) fn visit(&self, visit: &mut Visit<'_>) -> Result<Revision, TransferError> {
        self.embedded.export().visit(|| self.revision, visit)
    }
}

pub(crate) type Visit<'a> = dyn FnMut(Record<'_>) -> Result<(), TransferError> + 'a;

impl Export {
    /// Shows every object as of the group that has the revision which `durable` gives. Returns its last.
    pub(crate) fn visit(
        &self,
        durable: impl FnOnce() -> Revision,
        visit: &mut Visit<'_>,
    ) -> Result<Revision, TransferError> {
        let _still = self.stillness.lock();
        let revision = durable();
        let checkpoint = Checkpoint::open(&self.directory)?;
        let mut reached = checkpoint.as_ref().map_or(Revision::FIRST, Checkpoint::revision);

        let mut logs = Vec::new();
        for name in LOGS {
            if let Some(log) = Log::open(&self.directory, name)?.filter(|log| log.base() >= reached) {
                logs.push((log.base(), log.read()?.0));
            }
        }
        logs.sort_by_key(|(base, _)| *base);
        let mut logged = Rows::new();
        for (base, contents) in &logs {
            if *base != reached {
                break;
            }
            // A group is taken whole, and a later one may not be durable yet.
            for group in contents.groups() {
                if reached < revision {
                    logged.extend(group.inspect(|_| reached = reached.next()));
                }
            }
        }
        if reached < revision {
            return Err(OpenError::damaged(self.directory.path(), "its files lack some of its writes").into());
        }
        visit_rows(self.directory.path(), checkpoint.as_ref(), &logged, visit).map(|()| reached)
    }
}

pub(super) fn visit_rows(
    directory: &Path,
    checkpoint: Option<&Checkpoint>,
    logged: &Rows<'_>,
    visit: &mut Visit<'_>,
) -> Result<(), TransferError> {
    let mut scratch = Vec::new();
    let mut show = |key: &[u8], value: &[u8]| match row::decode(key, value, &mut scratch) {
        Some(record) if record.bytes.is_some() => visit(record),
        Some(_deletion) => Ok(()),
        None => Err(OpenError::damaged(directory, "an object does not match its checksum").into()),
    };
    for row in checkpoint.map(Checkpoint::rows).transpose()?.into_iter().flatten() {
        let (key, value) = row?;
        if !logged.contains_key(key.as_slice()) {
            show(&key, &value)?;
        }
    }
    logged.iter().try_for_each(|(key, value)| show(key, value))
}
