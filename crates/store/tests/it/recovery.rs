//! The embedded back end after a close, a crash, and damage to its files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use keelson_store::{Attributes, Error, Expected, Filter, OpenError, Revision, Write};
use tempfile::{TempDir, tempdir};

use crate::fixture::*;

const NEVER_FULL: u32 = u32::MAX;
const FILES: [&str; 3] = ["log.0", "log.1", "objects.redb"];

/// A copy of an idle store is what a crash would leave.
fn copy(directory: &Path) -> TempDir {
    let copy = tempdir().unwrap();
    for name in FILES.iter().filter(|name| directory.join(name).exists()) {
        fs::copy(directory.join(name), copy.path().join(name)).unwrap();
    }
    copy
}

fn edit(directory: &Path, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> TempDir {
    let copy = copy(directory);
    let mut bytes = fs::read(copy.path().join(name)).unwrap();
    change(&mut bytes);
    fs::write(copy.path().join(name), bytes).unwrap();
    copy
}

fn read(directory: &TempDir) -> Result<Vec<String>, OpenError> {
    Ok(contents(&open_directory(directory.path(), NEVER_FULL)?.collection("pods")))
}

/// Text that does not compress.
fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| random.alphanumeric()).collect()
}

/// Opens, writes and closes. With a `log_bytes` of 1, the write goes to the other log.
async fn session(directory: &Path, log_bytes: u32, path: &str) -> Vec<String> {
    let store = open_directory(directory, log_bytes).unwrap();
    let pods = store.collection("pods");
    store.commit(put(&pods, path, &noise(700))).await.unwrap();
    contents(&pods)
}

#[tokio::test]
async fn a_restart_keeps_revisions_and_deadlines_but_not_history() {
    let directory = tempdir().unwrap();
    let store = open_directory(directory.path(), 1).unwrap();
    let pods = store.collection("pods");
    store.commit(put(&pods, "n/gone", "x")).await.unwrap();
    store.commit(delete(&pods, "n/gone")).await.unwrap();
    drop(store);

    let store = open_directory(directory.path(), 1).unwrap();
    let pods = store.collection("pods");
    assert!(matches!(pods.watch(Revision(2), Filter::default()).next().await, Err(Error::Expired { .. })));
    let brief = put(&pods, "n/brief", "x").time_to_live(Some(Duration::from_millis(200)));
    assert_eq!(store.commit(brief).await.unwrap().revision, Revision(4));
    drop(store);

    let store = open_directory(directory.path(), 1).unwrap();
    tokio::time::timeout(Duration::from_secs(60), store.wait_for(Revision(5))).await.unwrap().unwrap();
    assert!(store.collection("pods").is_empty());
}

#[tokio::test]
async fn many_objects_come_back_through_several_checkpoints() {
    let directory = tempdir().unwrap();
    let store = open_directory(directory.path(), 64 << 10).unwrap();
    let pods = store.collection("pods");
    for round in 0..30 {
        let writes = (0..200).map(|n| put(&pods, &format!("n/{}", (round * 200 + n) * 7 % 2003), &noise(50)));
        store.commit_all(writes.collect()).await.unwrap();
    }
    drop(store);
    assert_eq!(pods.len(), 2003);
    assert_eq!(read(&directory).unwrap(), contents(&pods));
}

#[tokio::test]
async fn a_torn_group_is_dropped_whole() {
    let directory = tempdir().unwrap();
    let store = open_directory(directory.path(), NEVER_FULL).unwrap();
    let pods = store.collection("pods");
    store.commit(put(&pods, "n/a", "x")).await.unwrap();
    let before = fs::read(directory.path().join("log.0")).unwrap();
    store.commit_all(vec![put(&pods, "n/b", &noise(800)), put(&pods, "n/c", &noise(900))]).await.unwrap();
    assert_eq!(read(&copy(directory.path())).unwrap().len(), 3);

    // The group has four sectors, and any of them may have missed the disk.
    let sector = |number: usize| 4096 + 512 * (number + 1)..4096 + 512 * (number + 2);
    for lost in 1..16 {
        let torn = edit(directory.path(), "log.0", |bytes| {
            for range in (0..4).filter(|number| lost >> number & 1 == 1).map(sector) {
                bytes[range.clone()].copy_from_slice(&before[range]);
            }
        });
        assert_eq!(read(&torn).unwrap(), ["n/a 2:x"]);
        let continued = session(torn.path(), NEVER_FULL, "n/d").await;
        assert_eq!((continued.len(), read(&torn).unwrap()), (2, continued));
    }

    let earlier_frame = edit(directory.path(), "log.0", |bytes| bytes[4096 + 30] ^= 1);
    assert!(matches!(read(&earlier_frame), Err(OpenError::Damaged { .. })));
}

#[tokio::test]
async fn a_crash_before_the_checkpoint_loses_nothing() {
    let directory = tempdir().unwrap();
    session(directory.path(), 1, "n/0").await;
    for round in 1..4 {
        let before = copy(directory.path());
        let wanted = session(directory.path(), 1, &format!("n/{round}")).await;
        for log in ["log.0", "log.1"] {
            fs::copy(directory.path().join(log), before.path().join(log)).unwrap();
        }
        assert_eq!(read(&before).unwrap(), wanted);
        session(before.path(), 1, "n/later").await;
        let wanted = session(before.path(), 1, "n/last").await;
        assert_eq!((wanted.len(), read(&before).unwrap()), (round + 3, wanted));
    }
}

#[tokio::test]
async fn a_crash_with_the_checkpoint_open_loses_nothing() {
    let directory = tempdir().unwrap();
    session(directory.path(), 1, "n/a").await;
    let wanted = session(directory.path(), 1, "n/b").await;
    let _open = redb::Database::open(directory.path().join("objects.redb")).unwrap();
    assert_eq!(read(&copy(directory.path())).unwrap(), wanted);
}

#[tokio::test]
async fn damage_is_reported_and_never_served() {
    let directory = tempdir().unwrap();
    let mut wanted = Vec::new();
    for round in 0..4 {
        wanted = session(directory.path(), 1, &format!("n/{round}")).await;
    }
    let is_refused = |damaged: TempDir| {
        let files = || FILES.map(|name| fs::read(damaged.path().join(name)).ok());
        let before = files();
        match read(&damaged) {
            Ok(found) => assert_eq!(found, wanted),
            Err(OpenError::Damaged { .. }) => return before == files(),
            Err(error) => panic!("{error}"),
        }
        false
    };
    for name in FILES {
        let bytes = fs::read(directory.path().join(name)).unwrap();
        let used: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at] != 0).collect();
        let sample = used.iter().step_by(used.len() / 40);
        let flipped = sample.map(|at| edit(directory.path(), name, |bytes| bytes[*at] ^= 0x10));
        assert!(flipped.map(is_refused).filter(|refused| *refused).count() > 0, "{name}");
    }
    // After three switches, `log.1` is the active one.
    for name in ["log.1", "objects.redb"] {
        for length in [0, 100, 4096] {
            assert!(
                is_refused(edit(directory.path(), name, |bytes| bytes.truncate(length))),
                "{name} {length}"
            );
        }
        let missing = copy(directory.path());
        fs::remove_file(missing.path().join(name)).unwrap();
        assert!(is_refused(missing), "{name}");
    }
}

#[tokio::test]
async fn a_directory_is_private_locked_and_versioned() {
    let parent = tempdir().unwrap();
    let directory = parent.path().join("new/data");
    let store = open_directory(&directory, 1).unwrap();
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&directory), mode(&directory.join("log.0"))), (0o700, 0o600));
    assert!(matches!(open_directory(&directory, 1), Err(OpenError::Locked(_))));
    assert!(matches!(open_directory(&directory.join("log.0"), 1), Err(OpenError::Io { .. })));

    let newer = edit(&directory, "log.0", |bytes| {
        bytes[8] = 2;
        let sum = crc32fast::hash(&bytes[..508]);
        bytes[508..512].copy_from_slice(&sum.to_le_bytes());
    });
    assert!(matches!(read(&newer), Err(OpenError::NewerFormat { found: 2, .. })));

    let not_text = vec![0xff].into();
    let write =
        Write::put(&store.collection("pods"), key("n/a"), Expected::Absent, not_text, Attributes::default());
    store.commit(write).await.unwrap();
    assert!(matches!(read(&copy(&directory)), Err(OpenError::Undecodable { .. })));
}

#[tokio::test]
async fn an_absorbed_log_that_is_missing_is_made_again() {
    for (switches, absorbed) in [(1, "log.0"), (2, "log.1")] {
        let directory = tempdir().unwrap();
        for round in 0..=switches {
            session(directory.path(), 1, &format!("n/{round}")).await;
        }
        fs::remove_file(directory.path().join(absorbed)).unwrap();
        let wanted = session(directory.path(), 1, "n/later").await;
        assert_eq!((wanted.len(), read(&directory).unwrap()), (switches + 2, wanted), "{absorbed}");
    }
}
