//! What can go wrong in opening a store, and in using one.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Entry, Revision};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A key was not in the expected state, and nothing was written.
    #[error("the object is not at the expected revision")]
    Conflict {
        /// Which write of those committed together.
        position: usize,
        /// What the key holds now.
        current: Option<Arc<Entry>>,
    },
    #[error("too old resource version: {requested} ({oldest})")]
    Expired { requested: Revision, oldest: Revision },
    #[error("Too large resource version: {requested}, current: {current}")]
    NotReached { requested: Revision, current: Revision },
    /// Nothing was written. Later writes succeed once there is room.
    #[error("the disk that holds the data directory is full")]
    Full,
    /// The write may or may not be on disk, and no further write is accepted.
    #[error("the store has stopped taking writes: {0}; check the disk, then restart the server")]
    Failed(Arc<str>),
    /// Nothing was written.
    #[error("cannot encrypt the object: {0}")]
    Unsealed(Arc<str>),
    /// Nothing was written.
    #[error("etcd is not available: {0}")]
    Unavailable(Arc<str>),
    /// etcd may have made the write all the same: it does the one that exceeds its quota.
    #[error("etcd refused the request: {0}")]
    Refused(Arc<str>),
    #[error("the write may or may not have been made: {0}")]
    InDoubt(Arc<str>),
    #[error("cannot read the stored object {key:?}: {cause}")]
    Unreadable { key: Arc<str>, cause: Arc<str> },
    #[error("{}", OpenError::HalfCopied)]
    HalfCopied,
    #[error("the store is closed")]
    Closed,
}

impl Error {
    pub(crate) fn writer_panicked() -> Self {
        Self::Failed("its writer panicked".into())
    }
}

/// Each is one line, with the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(
        "the data directory {0} is in use by another process; stop that one, or choose another directory"
    )]
    Locked(PathBuf),
    #[error(
        "{path} is damaged: {cause}; restore the data directory from a backup, or move it away to start empty"
    )]
    Damaged { path: PathBuf, cause: String },
    #[error("{path} has format {found}, and this keelson reads up to {supported}; run a newer keelson")]
    NewerFormat { path: PathBuf, found: u32, supported: u32 },
    #[error("cannot use {path}: {source}; check its owner, its permissions and the free space")]
    Io { path: PathBuf, source: io::Error },
    #[error(
        "cannot decode the stored object {key}: {cause}; run the keelson that wrote it, or restore a backup"
    )]
    Undecodable { key: String, cause: String },
    #[error("cannot decrypt the stored object {key}: {cause}")]
    Undecryptable { key: String, cause: String },
    #[error("{0}; check that etcd runs, and --etcd-servers and the certificates for it")]
    Etcd(String),
    #[error(
        "etcd holds only part of a `keelson migrate`; let that finish, or empty etcd's prefix and run it again"
    )]
    HalfCopied,
    #[error("cannot start the store's thread: {0}; raise the limits on processes and open files")]
    Thread(io::Error),
}

impl OpenError {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source }
    }

    pub(crate) fn damaged(path: &Path, cause: impl ToString) -> Self {
        Self::Damaged { path: path.into(), cause: cause.to_string() }
    }
}
