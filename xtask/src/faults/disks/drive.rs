//! The disk that a store is given. It records each step, and fails when it is told to.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use keelson_store::disk::{Disk, File};
use parking_lot::{Mutex, MutexGuard};

use super::medium::{BLOCK, Change, Inode, Medium, Naming, Step, units};

const EIO: i32 = 5;

#[derive(Clone)]
pub(super) struct Drive(Arc<Mutex<State>>);

pub(super) struct State {
    pub(super) medium: Medium,
    pub(super) steps: Vec<Step>,
    pub(super) trouble: Option<Trouble>,
    /// How many calls have failed.
    pub(super) failures: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Trouble {
    /// One sync fails, after so many good ones. Some file systems find only then that they are full.
    FailedSync { after: u32, is_full: bool, seed: u64 },
    /// One other call fails, after so many good ones.
    DeviceError { after: u32 },
    /// So many blocks are left. A file system that copies on write needs them for overwriting too.
    Full { room: u32, copies_on_write: bool },
}

struct Handle(Drive, Inode);

impl Drive {
    pub(super) fn new(medium: Medium) -> Self {
        Self(Arc::new(Mutex::new(State { medium, steps: Vec::new(), trouble: None, failures: 0 })))
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }
}

impl State {
    fn take(&mut self, step: Step) {
        self.medium.apply(&step);
        self.steps.push(step);
    }

    fn fail(&mut self, error: io::Error) -> io::Result<()> {
        self.failures += 1;
        Err(error)
    }

    fn call(&mut self) -> io::Result<()> {
        match &mut self.trouble {
            Some(Trouble::DeviceError { after: 0 }) => {
                self.trouble = None;
                return self.fail(io::Error::from_raw_os_error(EIO));
            }
            Some(Trouble::DeviceError { after }) => *after -= 1,
            _ => {}
        }
        Ok(())
    }

    fn sync(&mut self, step: Step) -> io::Result<()> {
        match &mut self.trouble {
            &mut Some(Trouble::FailedSync { after: 0, is_full, seed }) => {
                self.trouble = None;
                if let Step::Sync(inode) = step {
                    self.take(Step::FailedSync(inode, seed));
                }
                return self.fail(if is_full {
                    ErrorKind::StorageFull.into()
                } else {
                    io::Error::from_raw_os_error(EIO)
                });
            }
            Some(Trouble::FailedSync { after, .. }) => *after -= 1,
            _ => {}
        }
        self.take(step);
        Ok(())
    }

    /// How many of the bytes there is room for.
    fn reserve(&mut self, inode: Inode, offset: usize, length: usize) -> usize {
        let (Some(Trouble::Full { room, copies_on_write }), Some(file)) =
            (&mut self.trouble, self.medium.files.get(&inode))
        else {
            return length;
        };
        let owned = if *copies_on_write { &file.dirty } else { &file.allocated };
        for block in units(offset..offset + length, BLOCK).filter(|block| !owned.contains(block)) {
            let Some(left) = room.checked_sub(1) else { return (block * BLOCK).saturating_sub(offset) };
            *room = left;
        }
        length
    }

    fn name(&mut self, from: Option<&str>, to: Option<&str>) -> io::Result<Inode> {
        self.call()?;
        let inode = match from {
            Some(from) => *self.medium.names.get(from).ok_or(ErrorKind::NotFound)?,
            None => self.medium.files.keys().last().map_or(0, |last| last + 1),
        };
        self.take(Step::Name(Naming { from: from.map(Into::into), to: to.map(|to| (to.into(), inode)) }));
        Ok(inode)
    }
}

impl Disk for Drive {
    fn path(&self) -> &Path {
        Path::new("simulated")
    }

    fn open(&self, name: &str) -> io::Result<Option<Box<dyn File>>> {
        let mut state = self.state();
        state.call()?;
        Ok(state.medium.names.get(name).map(|inode| Box::new(Handle(self.clone(), *inode)) as _))
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        if let Some(file) = self.open(name)? {
            return file.resize(0).map(|()| file);
        }
        Ok(Box::new(Handle(self.clone(), self.state().name(None, Some(name))?)))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.state().name(Some(from), Some(to)).map(drop)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.state().name(Some(name), None).map(drop)
    }

    fn sync_names(&self) -> io::Result<()> {
        self.state().sync(Step::SyncNames)
    }

    fn sync_path(&self) -> io::Result<()> {
        self.state().sync(Step::SyncPath)
    }
}

impl File for Handle {
    fn size(&self) -> io::Result<u64> {
        let mut state = self.0.state();
        state.call()?;
        Ok(state.medium.files.get(&self.1).map_or(0, |file| file.bytes.len() as u64))
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let mut state = self.0.state();
        state.call()?;
        let found = state
            .medium
            .files
            .get(&self.1)
            .and_then(|file| file.bytes.get(offset as usize..)?.get(..bytes.len()));
        bytes.copy_from_slice(found.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.0.state();
        state.call()?;
        let fitting = state.reserve(self.1, offset as usize, bytes.len());
        if fitting > 0 {
            state.take(Step::Change(
                self.1,
                Change::Write(offset as usize, Bytes::copy_from_slice(&bytes[..fitting])),
            ));
        }
        if fitting < bytes.len() { state.fail(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        let mut state = self.0.state();
        state.call().map(|()| state.take(Step::Change(self.1, Change::Resize(size as usize))))
    }

    fn sync(&self) -> io::Result<()> {
        self.0.state().sync(Step::Sync(self.1))
    }
}
