//! Fills a new directory. No server can start on it until it is complete and verified.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::checkpoint::{self, Checkpoint};
use super::log::Log;
use super::row::{self, Rows};
use super::{CHECKPOINT, Directory, LOGS, export};
use crate::disk::{Disk, Local};
use crate::journal::Record;
use crate::transfer::Tally;
use crate::{OpenError, Revision, TransferError};

const BATCH_BYTES: usize = 8 << 20;

/// Dropping it before [`Self::commit`] leaves the directory empty.
pub(crate) struct Import {
    /// A spare until the commit, and a directory with only a spare is refused as damaged.
    log: Log,
    batch: BTreeMap<Vec<u8>, Vec<u8>>,
    batch_bytes: usize,
    added: Tally,
    revision: Revision,
    is_committed: bool,
    directory: Directory,
}

impl Import {
    /// Locks a directory that is missing or empty.
    pub(crate) fn vacancy(path: &Path) -> Result<Arc<dyn Disk>, TransferError> {
        let disk = Local::lock(path)?;
        let mut present = fs::read_dir(path).map_err(OpenError::io(path))?;
        // A fresh file system has that one.
        if present.any(|entry| !entry.is_ok_and(|entry| entry.file_name() == "lost+found")) {
            return Err(TransferError::NotEmpty(format!("the directory {}", path.display())));
        }
        Ok(Arc::new(disk))
    }

    /// The disk must be empty. The objects get the revisions that follow `after`.
    pub(crate) fn begin(disk: Arc<dyn Disk>, after: Revision) -> Result<Self, TransferError> {
        let directory = Directory::new(disk);
        directory.anchor()?;
        Ok(Self {
            log: Log::create(&directory, LOGS[0], None)?,
            batch: BTreeMap::new(),
            batch_bytes: 0,
            added: Tally::default(),
            revision: after.next(),
            is_committed: false,
            directory,
        })
    }

    pub(crate) fn add(&mut self, record: Record<'_>) -> Result<(), TransferError> {
        self.revision = self.revision.next();
        let record = Record { revision: self.revision, ..record };
        let key = row::key(&record);
        let value = row::value(&key, &record);
        self.added.add(&key, record.bytes.unwrap_or_default());
        self.batch_bytes += key.len() + value.len();
        self.batch.insert(key, value);
        if self.batch_bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    /// Reads everything back, and only if it is what was added makes it a store. Returns its revision.
    pub(crate) fn commit(mut self) -> Result<Revision, TransferError> {
        self.flush()?;
        let (path, mut found) = (self.directory.path(), Tally::default());
        let checkpoint = Checkpoint::open(&self.directory)?;
        export::visit_rows(path, checkpoint.as_ref(), &Rows::new(), &mut |record| {
            found.add(&row::key(&record), record.bytes.unwrap_or_default());
            Ok(())
        })?;
        found.must_equal(&self.added)?;
        self.log.restart(self.revision, 0).map_err(OpenError::io(path))?;
        self.is_committed = true;
        Ok(self.revision)
    }

    fn flush(&mut self) -> Result<(), TransferError> {
        let rows = self.batch.iter().map(|(key, value)| (key.as_slice(), value.as_slice())).collect();
        checkpoint::write(&self.directory, &rows, self.revision)?;
        (self.batch, self.batch_bytes) = Default::default();
        Ok(())
    }
}

impl Drop for Import {
    fn drop(&mut self) {
        if !self.is_committed {
            for name in [CHECKPOINT, LOGS[0]] {
                _ = self.directory.disk.remove(name);
            }
        }
    }
}
