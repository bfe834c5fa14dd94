//! Copies of a whole store: to a file, from one, and between the back ends.

mod archive;
mod backup;
mod image;
mod migration;
mod site;

use std::io;
use std::path::PathBuf;

use aws_lc_rs::digest::{Context, SHA256};
pub use backup::{Attachment, Backup, Contents, Restoration};
pub use image::Image;
pub use migration::{Migrated, Migration};

use crate::OpenError;

/// Each is one line, with the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum TransferError {
    #[error(transparent)]
    Store(#[from] OpenError),
    #[error("{0} holds no store; give the directory that a server was run with")]
    NoStore(PathBuf),
    #[error("{0} is not empty, and is never overwritten; choose another, or move its data away")]
    NotEmpty(String),
    #[error("the backup is damaged: {0}; use another copy")]
    Damaged(&'static str),
    #[error("the backup has format {0}, which is newer than this keelson; run a newer one")]
    NewerFormat(u32),
    #[error("cannot read the backup: {0}")]
    Read(io::Error),
    #[error("cannot write the backup: {0}")]
    Write(io::Error),
    #[error("the copy does not match: it has {found} objects for {expected}, or other bytes; check the disk")]
    Mismatch { expected: u64, found: u64 },
    #[error("cannot copy the object {key}: {cause}")]
    Unfit { key: String, cause: String },
    #[error("the etcd at {etcd} failed: {cause}; check it and the --etcd flags, and start again")]
    Etcd { etcd: String, cause: String },
    #[error("etcd has no objects under {0}/; give the cluster's --etcd-servers and --etcd-prefix")]
    NoObjects(String),
    #[error("an API server is using etcd; stop every one, and start again")]
    InUse,
    #[error(
        "the etcd at {etcd} is too far behind, and would give out resourceVersions again; save a snapshot of it, \
         and restore that with `etcdutl snapshot restore --bump-revision={gap} --mark-compacted`"
    )]
    FarBehind { etcd: String, gap: u64 },
}

/// A digest of keys and values that does not depend on their order.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Tally {
    count: u64,
    sum: u128,
}

impl Tally {
    pub(crate) fn add(&mut self, key: &[u8], value: &[u8]) {
        (self.count, self.sum) = (self.count + 1, self.sum.wrapping_add(Self::digest(key, value)));
    }

    fn digest(key: &[u8], value: &[u8]) -> u128 {
        let mut digest = Context::new(&SHA256);
        [&key.len().to_le_bytes(), key, value].into_iter().for_each(|part| digest.update(part));
        digest.finish().as_ref().first_chunk().copied().map_or(0, u128::from_le_bytes)
    }

    pub(crate) fn must_equal(&self, expected: &Self) -> Result<(), TransferError> {
        let mismatch = TransferError::Mismatch { expected: expected.count, found: self.count };
        if self == expected { Ok(()) } else { Err(mismatch) }
    }
}
