//! The data directory, and how a file comes to be in it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::pages::Checksums;
use super::trouble::unsynced;
use crate::OpenError;
use crate::disk::{Disk, File};

#[derive(Clone)]
pub(super) struct Directory {
    pub(super) disk: Arc<dyn Disk>,
    /// Of the checkpoint.
    pub(super) checksums: Checksums,
}

impl Directory {
    pub(super) fn new(disk: Arc<dyn Disk>) -> Self {
        Self { disk, checksums: Checksums::default() }
    }

    pub(super) fn path(&self) -> &Path {
        self.disk.path()
    }

    pub(super) fn path_of(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub(super) fn open(&self, name: &str) -> Result<Option<Box<dyn File>>, OpenError> {
        self.disk.open(name).map_err(OpenError::io(&self.path_of(name)))
    }

    /// Makes a file that appears whole or not at all. `fill` must sync what it writes.
    pub(super) fn create<T>(
        &self,
        name: &str,
        fill: impl FnOnce(Box<dyn File>) -> Result<T, OpenError>,
    ) -> Result<T, OpenError> {
        let draft = format!("{name}.new");
        let path = self.path_of(&draft);
        let file = self.disk.create(&draft).map_err(OpenError::io(&path))?;
        // A draft that filled the disk must not keep the room that the log needs.
        let filled = fill(file).inspect_err(|_| drop(self.disk.remove(&draft)))?;
        self.disk.rename(&draft, name).map_err(OpenError::io(&path))?;
        self.sync().map(|()| filled)
    }

    pub(super) fn sync(&self) -> Result<(), OpenError> {
        self.disk.sync_names().map_err(unsynced).map_err(OpenError::io(self.path()))
    }

    /// Before a store's first file. Whoever made the directory may not have synced it, or been killed first.
    pub(super) fn anchor(&self) -> Result<(), OpenError> {
        self.disk.sync_path().map_err(OpenError::io(self.path()))
    }
}
