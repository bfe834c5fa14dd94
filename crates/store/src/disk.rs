//! All that the embedded back end asks of a file system, so that a simulated one can take its place.
//!
//! Nothing is durable until it has been synced: a file's bytes by [`File::sync`], and its name by
//! [`Disk::sync_names`].

use std::fs::{self, DirBuilder, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::OpenError;

const PRIVATE: u32 = 0o700;

/// One directory, which nobody else uses.
pub trait Disk: Send + Sync {
    /// For messages.
    fn path(&self) -> &Path;

    /// `None` if there is no such file.
    fn open(&self, name: &str) -> io::Result<Option<Box<dyn File>>>;

    /// An empty file, in place of any that has the name.
    fn create(&self, name: &str) -> io::Result<Box<dyn File>>;

    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    fn remove(&self, name: &str) -> io::Result<()>;

    fn sync_names(&self) -> io::Result<()>;

    /// Makes the directory's own name durable, and those of the directories above it.
    fn sync_path(&self) -> io::Result<()>;

    /// Lets another store have the directory.
    fn release(&self) {}
}

pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;

    /// Fills all of `bytes`.
    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;

    /// If it fails, it may have written some of the first bytes.
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Writes zeros, so that the blocks are allocated.
    fn clear(&self, bytes: Range<u64>) -> io::Result<()> {
        self.write(bytes.start, &vec![0; (bytes.end - bytes.start) as usize])
    }

    fn resize(&self, size: u64) -> io::Result<()>;

    /// If it fails, what was written may stay readable and yet never reach the disk, whatever later syncs say.
    fn sync(&self) -> io::Result<()>;
}

/// A real directory, locked until it is released or dropped.
pub(crate) struct Local {
    path: PathBuf,
    handle: fs::File,
}

impl Local {
    /// Creates it if it is missing.
    pub(crate) fn lock(path: &Path) -> Result<Self, OpenError> {
        let handle = Self::prepare(path).map_err(OpenError::io(path))?;
        match handle.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), handle }),
            Err(TryLockError::WouldBlock) => Err(OpenError::Locked(path.into())),
            Err(TryLockError::Error(error)) => Err(OpenError::io(path)(error)),
        }
    }

    fn prepare(path: &Path) -> io::Result<fs::File> {
        DirBuilder::new().recursive(true).mode(PRIVATE).create(path)?;
        if fs::read_dir(path)?.next().is_none() {
            // A mounted volume may belong to someone else. The files are private either way.
            drop(fs::set_permissions(path, Permissions::from_mode(PRIVATE)));
        }
        fs::File::open(path)
    }
}

impl Disk for Local {
    fn path(&self) -> &Path {
        &self.path
    }

    fn open(&self, name: &str) -> io::Result<Option<Box<dyn File>>> {
        match fs::File::options().read(true).write(true).open(self.path.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => Ok(Some(Box::new(opened?))),
        }
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        let mut options = fs::File::options();
        options.read(true).write(true).create(true).truncate(true).mode(0o600);
        Ok(Box::new(options.open(self.path.join(name))?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync_names(&self) -> io::Result<()> {
        self.handle.sync_all()
    }

    fn sync_path(&self) -> io::Result<()> {
        sync_path(&self.path)
    }

    fn release(&self) {
        // Closing the handle unlocks it too.
        drop(self.handle.unlock());
    }
}

/// Makes the name of a directory durable, and those of the directories above it.
pub fn sync_path(directory: &Path) -> io::Result<()> {
    // Climbs by `..`, since a path through `/proc` may have no canonical form.
    let (mut path, mut child) = (directory.to_owned(), directory.metadata()?);
    loop {
        path.push("..");
        let parent = match fs::File::open(&path) {
            // Neither one that cannot be read nor one beyond a mount point was made by this program.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(()),
            parent => parent?,
        };
        let found = parent.metadata()?;
        if found.dev() != child.dev() || found.ino() == child.ino() {
            return Ok(());
        }
        parent.sync_all()?;
        child = found;
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(bytes, offset)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    /// A page at a time. Linux caches a large write as one piece, and counts it all as written when any of it is.
    fn clear(&self, bytes: Range<u64>) -> io::Result<()> {
        const PAGE: u64 = 4096;
        (bytes.start / PAGE..bytes.end.div_ceil(PAGE)).try_for_each(|page| {
            let (start, end) = (bytes.start.max(page * PAGE), bytes.end.min((page + 1) * PAGE));
            self.write_all_at(&[0; PAGE as usize][..(end - start) as usize], start)
        })
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
