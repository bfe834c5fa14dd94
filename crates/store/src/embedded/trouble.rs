//! Which failures of a disk pass, and which do not.

use std::io::{self, ErrorKind};

const EIO: i32 = 5;

/// The kernel may have dropped the data and would let a second sync succeed. So whatever the cause, it lasts.
#[derive(Debug, thiserror::Error)]
#[error("a sync failed: {0}")]
struct Unsynced(io::Error);

pub(super) fn unsynced(cause: io::Error) -> io::Error {
    io::Error::other(Unsynced(cause))
}

pub(super) fn is_lasting(error: &io::Error) -> bool {
    error.raw_os_error() == Some(EIO) || error.get_ref().is_some_and(|inner| inner.is::<Unsynced>())
}

pub(super) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge)
}
