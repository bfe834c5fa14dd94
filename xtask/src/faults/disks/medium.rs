//! A directory as programs see it, and as much of it as is sure to outlast a loss of power.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use bytes::Bytes;
use fastrand::Rng;

/// What a disk writes whole or not at all.
pub(super) const SECTOR: usize = 512;
/// What a file system allocates.
pub(super) const BLOCK: usize = 4096;

/// A file, whatever its name.
pub(super) type Inode = usize;

#[derive(Clone)]
pub(super) enum Step {
    Name(Naming),
    Change(Inode, Change),
    Sync(Inode),
    /// As on Linux: what the seed leaves out stays readable, and no later sync writes it.
    FailedSync(Inode, u64),
    SyncNames,
    SyncPath,
}

/// One file loses a name, gains one, or does both at once.
#[derive(Clone)]
pub(super) struct Naming {
    pub(super) from: Option<String>,
    pub(super) to: Option<(String, Inode)>,
}

#[derive(Clone)]
pub(super) enum Change {
    Write(usize, Bytes),
    Resize(usize),
}

#[derive(Clone, Default)]
pub(super) struct Medium {
    pub(super) names: BTreeMap<String, Inode>,
    pub(super) files: BTreeMap<Inode, Content>,
    synced_names: BTreeMap<String, Inode>,
    unsynced_names: Vec<Naming>,
    is_path_synced: bool,
}

#[derive(Clone, Default)]
pub(super) struct Content {
    pub(super) bytes: Vec<u8>,
    /// The blocks that are not holes.
    pub(super) allocated: BTreeSet<usize>,
    /// The blocks that were written since the last sync.
    pub(super) dirty: BTreeSet<usize>,
    synced: Vec<u8>,
    unsynced: Vec<Change>,
}

/// Which of the sectors, sizes and names that were not synced reach the disk.
enum Fate {
    /// So many of the first: the writes are dropped, or torn.
    First(usize),
    /// Each by itself, with this chance: they are reordered.
    Any(f32),
}

impl Fate {
    fn pick(random: &mut Rng) -> Self {
        match random.u8(..8) {
            0 => Self::First(0),
            1 => Self::First(usize::MAX),
            2 => Self::First(random.usize(..8)),
            3 => Self::First(random.usize(..600)),
            4 => Self::Any(0.98),
            _ => Self::Any(random.f32()),
        }
    }

    fn spares_next(&mut self, random: &mut Rng) -> bool {
        match self {
            Self::First(left) => std::mem::replace(left, left.saturating_sub(1)) > 0,
            Self::Any(chance) => random.f32() < *chance,
        }
    }
}

impl Medium {
    pub(super) fn apply(&mut self, step: &Step) {
        match step {
            Step::Name(naming) => {
                naming.apply(&mut self.names);
                self.files.extend(
                    naming.to.iter().filter(|_| naming.from.is_none()).map(|to| (to.1, Content::default())),
                );
                self.unsynced_names.push(naming.clone());
            }
            Step::Change(inode, change) => self.files.entry(*inode).or_default().change(change),
            Step::Sync(inode) => {
                let file = self.files.entry(*inode).or_default();
                file.unsynced.drain(..).for_each(|change| change.apply(&mut file.synced));
                file.dirty.clear();
            }
            Step::FailedSync(inode, seed) => {
                let file = self.files.entry(*inode).or_default();
                file.settle(&mut Rng::with_seed(*seed));
                // Sizes are the file system's own, and its journal keeps them or stops.
                file.synced.resize(file.bytes.len(), 0);
            }
            Step::SyncNames => (self.synced_names, self.unsynced_names) = (self.names.clone(), Vec::new()),
            Step::SyncPath => self.is_path_synced = true,
        }
    }

    pub(super) fn after_power_loss(&self, random: &mut Rng) -> Self {
        if !self.is_path_synced && random.bool() {
            return Self::default();
        }
        let (mut names, mut fate) = (self.synced_names.clone(), Fate::pick(random));
        for naming in self.unsynced_names.iter().filter(|_| fate.spares_next(random)) {
            naming.apply(&mut names);
        }
        let files = self.files.iter().filter(|(inode, _)| names.values().any(|named| named == *inode));
        let files = files.map(|(inode, file)| {
            let mut file = file.clone();
            file.settle(random);
            file.bytes.clone_from(&file.synced);
            (*inode, file)
        });
        let files = files.collect();
        Self { files, synced_names: names.clone(), names, unsynced_names: Vec::new(), is_path_synced: true }
    }

    pub(super) fn read(&self, name: &str) -> Option<&[u8]> {
        Some(&self.files.get(self.names.get(name)?)?.bytes)
    }

    /// Changes a file behind everyone's back. `None` removes it.
    pub(super) fn replace(&mut self, name: &str, bytes: Option<Vec<u8>>) {
        match (self.names.get(name).and_then(|inode| self.files.get_mut(inode)), bytes) {
            (Some(file), Some(bytes)) => (file.synced, file.bytes) = (bytes.clone(), bytes),
            _ => self.apply(&Step::Name(Naming { from: Some(name.into()), to: None })),
        }
    }

    /// Leaves the files in a real directory, to be looked at.
    pub(super) fn keep(&self) -> std::io::Result<PathBuf> {
        let directory =
            tempfile::Builder::new().prefix("keelson-faults-").disable_cleanup(!cfg!(test)).tempdir()?;
        for name in self.names.keys() {
            std::fs::write(directory.path().join(name), self.read(name).unwrap_or_default())?;
        }
        Ok(directory.path().into())
    }
}

impl Naming {
    fn apply(&self, names: &mut BTreeMap<String, Inode>) {
        self.from.iter().for_each(|from| _ = names.remove(from));
        names.extend(self.to.clone());
    }
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Write(offset, bytes) => overwrite(file, *offset, bytes),
            Self::Resize(size) => resize(file, *size),
        }
    }
}

impl Content {
    fn change(&mut self, change: &Change) {
        match change {
            Change::Write(offset, bytes) => {
                self.allocated.extend(units(*offset..offset + bytes.len(), BLOCK));
                self.dirty.extend(units(*offset..offset + bytes.len(), BLOCK));
            }
            Change::Resize(size) => self.allocated.retain(|block| block * BLOCK < *size),
        }
        change.apply(&mut self.bytes);
        self.unsynced.push(change.clone());
    }

    /// Some of what is unsynced reaches the disk, and the rest never will.
    fn settle(&mut self, random: &mut Rng) {
        let (mut fate, grows_without_data) = (Fate::pick(random), random.bool());
        self.dirty.clear();
        for change in self.unsynced.drain(..) {
            let Change::Write(offset, bytes) = &change else {
                if fate.spares_next(random) {
                    change.apply(&mut self.synced);
                }
                continue;
            };
            for sector in units(*offset..offset + bytes.len(), SECTOR) {
                let (start, end) =
                    ((sector * SECTOR).max(*offset), (sector * SECTOR + SECTOR).min(offset + bytes.len()));
                if fate.spares_next(random) {
                    overwrite(&mut self.synced, start, &bytes[start - offset..end - offset]);
                } else if grows_without_data && start >= self.synced.len() {
                    // The new size arrived, and shows whatever the disk held there.
                    overwrite(&mut self.synced, start, &vec![random.u8(..); end - start]);
                }
            }
        }
    }
}

/// The numbers of the sectors or blocks that the bytes touch.
pub(super) fn units(bytes: Range<usize>, unit: usize) -> Range<usize> {
    bytes.start / unit..bytes.end.div_ceil(unit)
}

fn overwrite(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    resize(file, file.len().max(offset + bytes.len()));
    file[offset..offset + bytes.len()].copy_from_slice(bytes);
}

/// Without optimization, `Vec::resize` goes byte by byte.
fn resize(file: &mut Vec<u8>, size: usize) {
    file.truncate(size);
    file.extend_from_slice(&vec![0; size - file.len()]);
}
