//! The checkpoint's file as redb sees it.
//!
//! redb verifies pages only when it opens a file. Later it would panic at a damaged one, or copy it and
//! give it a fresh checksum. So each block has a checksum in memory, from when it was verified or written.

use std::fmt;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

use super::row::checksum;
use super::trouble::unsynced;
use crate::disk::File;

/// redb's page. It reads and writes whole ones, but for its header, which is the start of the first.
const BLOCK: usize = 4096;

/// For each block, how many of its bytes are known, and their checksum. It outlives any one use of the file.
#[derive(Clone, Default)]
pub(super) struct Checksums(Arc<Mutex<Vec<(u32, u32)>>>);

impl Checksums {
    /// Whether the file was ever seen.
    pub(super) fn are_known(&self) -> bool {
        !self.0.lock().is_empty()
    }

    pub(super) fn forget(&self) {
        self.0.lock().clear();
    }

    /// Shows `visit` what is known of each block of `bytes`, and what they give. It stops at a false.
    fn all(&self, offset: u64, bytes: &[u8], visit: impl Fn(&mut (u32, u32), (u32, u32)) -> bool) -> bool {
        let (mut known, first) = (self.0.lock(), offset as usize / BLOCK);
        let end = known.len().max(first + bytes.len().div_ceil(BLOCK));
        known.resize(end, (0, 0));
        let mut blocks = known.iter_mut().skip(first).zip(bytes.chunks(BLOCK));
        blocks.all(|(known, block)| visit(known, (block.len() as u32, checksum(&[block]))))
    }
}

#[derive(Clone)]
pub(super) struct Pages {
    file: Arc<dyn File>,
    checksums: Checksums,
}

impl Pages {
    pub(super) fn new(file: Box<dyn File>, checksums: &Checksums) -> Self {
        Self { file: file.into(), checksums: checksums.clone() }
    }
}

impl StorageBackend for Pages {
    fn len(&self) -> Result<u64, BackendError> {
        match self.file.size()? {
            // redb would make a new database of it.
            0 if self.checksums.are_known() => Err(changed(0)),
            size => Ok(size),
        }
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), BackendError> {
        self.file.read(offset, bytes)?;
        let is_sound = self.checksums.all(offset, bytes, |known, found| {
            if found.0 > known.0 {
                *known = found;
            }
            found.0 < known.0 || found == *known
        });
        if is_sound { Ok(()) } else { Err(changed(offset)) }
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), BackendError> {
        let written = self.file.write(offset, bytes);
        self.checksums.all(offset, bytes, |known, found| {
            *known = if written.is_ok() { found } else { (0, 0) };
            true
        });
        Ok(written?)
    }

    fn set_len(&self, size: u64) -> Result<(), BackendError> {
        self.file.resize(size)?;
        self.checksums.0.lock().truncate(size as usize / BLOCK);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.file.sync().map_err(unsynced)?)
    }
}

impl fmt::Debug for Pages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pages")
    }
}

fn changed(offset: u64) -> BackendError {
    io::Error::new(
        ErrorKind::InvalidData,
        format!("the page at byte {offset} has changed since it was written"),
    )
    .into()
}
