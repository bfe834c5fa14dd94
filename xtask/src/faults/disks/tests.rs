//! The campaigns catch bugs that are planted between the store and its disk.

use std::io::{self, ErrorKind};
use std::path::Path;

use keelson_store::Backend;
use keelson_store::disk::File;

use super::*;

const SKIPS_SYNCS: u8 = 0;
const SKIPS_SYNCS_OF_REDB: u8 = 1;
const SKIPS_SYNCS_OF_NAMES: u8 = 2;
const SKIPS_THE_SYNC_OF_THE_PATH: u8 = 3;
const RETRIES_A_FAILED_SYNC: u8 = 4;
const IGNORES_A_FULL_DISK: u8 = 5;

/// Far more than any bug needs. A campaign ends at its first finding.
const PLENTY: u64 = 20_000;

struct BuggyDisk<const BUG: u8>(Arc<dyn Disk>);

struct BuggyFile<const BUG: u8> {
    file: Box<dyn File>,
    is_redb: bool,
}

fn open_with<const BUG: u8>(disk: Arc<dyn Disk>, options: Options) -> Result<Store, OpenError> {
    open_store(mount::<BUG>(disk), options)
}

fn mount<const BUG: u8>(disk: Arc<dyn Disk>) -> Arc<dyn Disk> {
    Arc::new(BuggyDisk::<BUG>(disk))
}

fn buggy<const BUG: u8>(name: &str, file: Box<dyn File>) -> Box<dyn File> {
    Box::new(BuggyFile::<BUG> { file, is_redb: name.contains("redb") })
}

impl<const BUG: u8> Disk for BuggyDisk<BUG> {
    fn path(&self) -> &Path {
        self.0.path()
    }

    fn open(&self, name: &str) -> io::Result<Option<Box<dyn File>>> {
        Ok(self.0.open(name)?.map(|file| buggy::<BUG>(name, file)))
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        Ok(buggy::<BUG>(name, self.0.create(name)?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.0.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.0.remove(name)
    }

    fn sync_names(&self) -> io::Result<()> {
        if BUG == SKIPS_SYNCS_OF_NAMES { Ok(()) } else { self.0.sync_names() }
    }

    fn sync_path(&self) -> io::Result<()> {
        if BUG == SKIPS_THE_SYNC_OF_THE_PATH { Ok(()) } else { self.0.sync_path() }
    }
}

impl<const BUG: u8> File for BuggyFile<BUG> {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.file.read(offset, bytes)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        match self.file.write(offset, bytes) {
            Err(error) if BUG == IGNORES_A_FULL_DISK && error.kind() == ErrorKind::StorageFull => Ok(()),
            written => written,
        }
    }

    fn resize(&self, size: u64) -> io::Result<()> {
        self.file.resize(size)
    }

    fn sync(&self) -> io::Result<()> {
        match BUG {
            SKIPS_SYNCS => Ok(()),
            SKIPS_SYNCS_OF_REDB if self.is_redb => Ok(()),
            RETRIES_A_FAILED_SYNC => self.file.sync().or_else(|_| self.file.sync()),
            _ => self.file.sync(),
        }
    }
}

#[track_caller]
fn assert_finds(finding: anyhow::Result<crate::faults::Counts>, phrase: &str) {
    let finding = format!("{:#}", finding.unwrap_err());
    assert!(finding.contains(phrase), "{finding}");
}

#[test]
fn power_losses_catch_each_missing_sync() {
    let bugs: [Open; 4] = [
        open_with::<SKIPS_SYNCS>,
        open_with::<SKIPS_SYNCS_OF_REDB>,
        open_with::<SKIPS_SYNCS_OF_NAMES>,
        open_with::<SKIPS_THE_SYNC_OF_THE_PATH>,
    ];
    for open in bugs {
        assert_finds(power_losses(open, 1, PLENTY), "after a power loss");
    }
}

#[test]
fn power_losses_catch_a_sync_that_is_tried_again() {
    assert_finds(power_losses(open_with::<RETRIES_A_FAILED_SYNC>, 1, PLENTY), "after a power loss");
}

#[test]
fn power_losses_catch_a_full_disk_that_is_ignored() {
    assert_finds(power_losses(open_with::<IGNORES_A_FULL_DISK>, 1, PLENTY), "Full");
}

#[test]
fn restores_catch_each_missing_sync() {
    for mount in [
        mount::<SKIPS_SYNCS>,
        mount::<SKIPS_SYNCS_OF_REDB>,
        mount::<SKIPS_SYNCS_OF_NAMES>,
        mount::<SKIPS_THE_SYNC_OF_THE_PATH>,
    ] {
        assert_finds(restores(mount, 1, PLENTY), "after a power loss");
    }
}

#[test]
fn damages_catch_a_store_that_starts_empty_instead() {
    let open: Open = |disk, options| {
        open_store(disk, options.clone())
            .or_else(|_| Store::open(Backend::Memory, Arc::new(Verbatim), options))
    };
    assert_finds(damages(open, 1, PLENTY), "serves 0 objects");
}

#[test]
fn damages_catch_a_store_that_removes_what_it_cannot_read() {
    let open: Open =
        |disk, options| open_store(disk.clone(), options).inspect_err(|_| drop(disk.remove("log.0")));
    assert_finds(damages(open, 1, PLENTY), "changed the files");
}
