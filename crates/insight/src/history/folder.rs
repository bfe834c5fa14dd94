//! Where the history's files are, and how one comes and goes.

use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::segment::Contents;

const EXTENSION: &str = "history";
const DRAFT: &str = "history.new";

pub(super) struct Folder {
    /// With the handle that holds its lock. `None` for temporary files.
    directory: Option<(PathBuf, File)>,
    reserve: u64,
}

/// How to get at one file.
#[derive(Clone)]
pub(super) enum Place {
    Named(Arc<Path>),
    Unnamed(Arc<File>),
}

impl Folder {
    /// Creates the directory if it is missing, and locks it.
    pub(super) fn open(directory: Option<&Path>, reserve: u64) -> io::Result<Self> {
        let Some(path) = directory else { return Ok(Self { directory: None, reserve }) };
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let handle = File::open(path)?;
        handle.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("it is in use by another keelson"),
            TryLockError::Error(error) => error,
        })?;
        // What a kill in the middle of `replace` left.
        _ = fs::remove_file(path.join(DRAFT));
        Ok(Self { directory: Some((path.into(), handle)), reserve })
    }

    /// In the order of their first IDs, which are their names. Anyone else's files are left alone.
    pub(super) fn list(&self) -> io::Result<Vec<(u64, Place, Metadata)>> {
        let Some((directory, _)) = &self.directory else { return Ok(Vec::new()) };
        let mut files = Vec::new();
        for entry in fs::read_dir(directory)? {
            let path = entry?.path();
            let first = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            if let Some(first) = first.filter(|_| path.extension().is_some_and(|it| it == EXTENSION)) {
                files.push((first, Place::Named(path.as_path().into()), path.metadata()?));
            }
        }
        files.sort_by_key(|(first, ..)| *first);
        Ok(files)
    }

    /// Whether the disk has more room than is left to others.
    pub(super) fn has_room(&self) -> io::Result<bool> {
        let disk = match &self.directory {
            Some((_, handle)) => rustix::fs::fstatvfs(handle)?,
            None => rustix::fs::statvfs(std::env::temp_dir())?,
        };
        // A file system without a limit reports no blocks at all.
        Ok(disk.f_blocks == 0 || disk.f_bavail.saturating_mul(disk.f_frsize) >= self.reserve)
    }

    pub(super) fn create(&self, first: u64) -> io::Result<(Place, Arc<File>)> {
        self.create_named(&format!("{first:020}.{EXTENSION}"))
    }

    /// Gives a file new contents, all at once or not at all.
    pub(super) fn replace(
        &self,
        old: &Place,
        fill: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<Place> {
        let (draft, file) = self.create_named(DRAFT)?;
        let filled = fill(&file).and_then(|()| match (&draft, old, &self.directory) {
            (Place::Named(from), Place::Named(to), Some((_, directory))) => {
                // It says when the file expires.
                file.set_modified(to.metadata()?.modified()?)?;
                file.sync_all()?;
                fs::rename(from, to)?;
                directory.sync_all().map(|()| old.clone())
            }
            _ => Ok(draft.clone()),
        });
        filled.inspect_err(|_| drop(draft.remove()))
    }

    fn create_named(&self, name: &str) -> io::Result<(Place, Arc<File>)> {
        let Some((directory, _)) = &self.directory else {
            let file = Arc::new(tempfile::tempfile()?);
            return Ok((Place::Unnamed(file.clone()), file));
        };
        let path = directory.join(name);
        let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        Ok((Place::Named(path.into()), file.into()))
    }
}

impl Place {
    pub(super) fn open(&self) -> io::Result<Arc<File>> {
        match self {
            Self::Named(path) => Ok(File::options().read(true).write(true).open(path)?.into()),
            Self::Unnamed(file) => Ok(file.clone()),
        }
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        match self {
            Self::Named(path) => fs::remove_file(path).or_else(|error| match error.kind() {
                ErrorKind::NotFound => Ok(()),
                _ => Err(error),
            }),
            Self::Unnamed(_) => Ok(()),
        }
    }
}

pub(super) fn contents(file: &File) -> io::Result<Contents> {
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(Contents::parse(&bytes.into()))
}
