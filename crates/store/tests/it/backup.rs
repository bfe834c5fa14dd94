//! Backups of a store that is being written, and what a restore makes of them.

use std::fs;
use std::io::{self, Cursor};
use std::path::Path;
use std::time::Duration;

use keelson_store::{Attachment, Backup, Error, Filter, Restoration, Revision, Store, TransferError};

use crate::fixture::{contents, delete, open_directory, put};

const SMALL_LOG: u32 = 8 << 10;

fn backup(store: &Store) -> Vec<u8> {
    let mut bytes = Vec::new();
    Backup::of_store(store).unwrap().write(&[], &mut bytes).unwrap();
    bytes
}

fn restore(bytes: &[u8], directory: &Path) -> Result<Revision, TransferError> {
    Restoration::verify(Cursor::new(bytes))?.restore(directory, || Ok(()))
}

/// Without their revisions.
fn texts(store: &Store) -> Vec<String> {
    let without_revision = |line: &String| line.rsplit(':').next().unwrap().to_owned();
    contents(&store.collection("pods")).iter().map(without_revision).collect()
}

/// Writes the same number to ten keys at once.
async fn write_round(store: &Store, round: usize) {
    let pods = store.collection("pods");
    let writes = (0..10).map(|key| put(&pods, &format!("n/{key}"), &format!("a b {round}")));
    store.commit_all(writes.collect()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_is_of_one_moment_while_logs_switch() {
    let root = tempfile::tempdir().unwrap();
    let store = open_directory(&root.path().join("live"), SMALL_LOG).unwrap();
    write_round(&store, 0).await;
    let writer = tokio::spawn({
        let store = store.clone();
        async move {
            for round in 1..400 {
                write_round(&store, round).await;
            }
        }
    });
    for number in 0..20 {
        let awaited = Revision(11 + 200 * number);
        store.wait_for(awaited).await.unwrap();
        let (bytes, target) = (backup(&store), root.path().join(number.to_string()));
        let revision = Restoration::verify(Cursor::new(&bytes)).unwrap().contents.revision;
        restore(&bytes, &target).unwrap();
        let restored = texts(&open_directory(&target, SMALL_LOG).unwrap());
        assert!(revision >= awaited);
        assert_eq!(restored, vec![format!("a b {}", (revision.0 - 11) / 10); 10]);
    }
    writer.await.unwrap();
}

#[tokio::test]
async fn writes_go_on_while_a_backup_is_stalled() {
    struct Stalling(Option<Box<dyn FnOnce()>>, Vec<u8>);
    impl io::Write for Stalling {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.take().into_iter().for_each(|stall| stall());
            self.1.write(bytes)
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let root = tempfile::tempdir().unwrap();
    let store = open_directory(&root.path().join("live"), SMALL_LOG).unwrap();
    for name in 0..8 {
        let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(50_000).collect();
        store.commit(put(&store.collection("pods"), &format!("m/{name}"), &noise)).await.unwrap();
    }
    let (before, busy, runtime) = (texts(&store), store.clone(), tokio::runtime::Handle::current());
    let source = Backup::of_store(&store).unwrap();
    let taken = tokio::task::spawn_blocking(move || {
        let stall = move || (0..100).for_each(|round| runtime.block_on(write_round(&busy, round)));
        let mut out = Stalling(Some(Box::new(stall)), Vec::new());
        source.write(&[], &mut out).map(|_| out.1)
    });
    restore(&taken.await.unwrap().unwrap(), &root.path().join("new")).unwrap();
    assert_eq!(texts(&open_directory(&root.path().join("new"), SMALL_LOG).unwrap()), before);
    assert_eq!(texts(&store).len(), 18);
}

#[tokio::test]
async fn a_restored_store_repeats_no_revision_and_keeps_deadlines() {
    let root = tempfile::tempdir().unwrap();
    let store = open_directory(&root.path().join("live"), SMALL_LOG).unwrap();
    let (pods, events) = (store.collection("pods"), store.collection("events"));
    write_round(&store, 0).await;
    store.commit(delete(&pods, "n/3")).await.unwrap();
    store.commit(put(&events, "n/e", "x").time_to_live(Some(Duration::from_millis(500)))).await.unwrap();
    let (bytes, expected) = (backup(&store), texts(&store));
    write_round(&store, 1).await;

    let mut latest = store.revision();
    for name in ["first", "second"] {
        restore(&bytes, &root.path().join(name)).unwrap();
        let restored = open_directory(&root.path().join(name), SMALL_LOG).unwrap();
        let (pods, events) = (restored.collection("pods"), restored.collection("events"));
        assert_eq!(texts(&restored), expected);
        assert!(pods.snapshot().iter().all(|entry| entry.revision > latest));
        assert!(matches!(pods.watch(latest, Filter::default()).next().await, Err(Error::Expired { .. })));
        let left = events.snapshot();
        if left.iter().count() == 1 {
            restored.wait_for(Revision(left.revision().0 + 1)).await.unwrap();
        }
        assert!(events.is_empty());
        write_round(&restored, 2).await;
        latest = restored.revision();
    }
}

#[tokio::test]
async fn any_damage_is_refused_and_no_data_is_overwritten() {
    let root = tempfile::tempdir().unwrap();
    let (live, target) = (root.path().join("live"), root.path().join("new"));
    let store = open_directory(&live, SMALL_LOG).unwrap();
    write_round(&store, 0).await;
    assert!(Backup::of_directory(&live).is_err() && Backup::of_directory(&target).is_err());
    store.close();
    let (mut bytes, attachments) = (Vec::new(), [Attachment { name: "a".into(), contents: vec![1] }]);
    Backup::of_directory(&live).unwrap().write(&attachments, &mut bytes).unwrap();
    assert!(Restoration::verify(Cursor::new(&bytes)).unwrap().attachments == attachments);

    for at in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[at] ^= 0x10;
        assert!(restore(&flipped, &target).is_err() && restore(&bytes[..at], &target).is_err(), "{at}");
    }
    assert!(restore(&[&bytes[..], &[0]].concat(), &target).is_err() && !target.exists());
    assert!(matches!(restore(&bytes, &live), Err(TransferError::NotEmpty(_))));
    assert_eq!(texts(&open_directory(&live, SMALL_LOG).unwrap()).len(), 10);

    // What a crash would leave is not taken for a store, and a failure leaves nothing.
    let crashed = root.path().join("crashed");
    let failed = Restoration::verify(Cursor::new(&bytes)).unwrap().restore(&target, || {
        fs::create_dir(&crashed).unwrap();
        fs::copy(target.join("log.0"), crashed.join("log.0")).unwrap();
        Err(TransferError::Damaged("stop"))
    });
    assert!(failed.is_err() && open_directory(&crashed, SMALL_LOG).is_err());
    restore(&bytes, &target).unwrap();
}
