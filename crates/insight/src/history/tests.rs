//! The log and the queue without a server: torn and damaged files, expiry, a full disk, and overload.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use keelson_registry::{Commit, Recorder, Revision};
use keelson_store::{Attributes, Entry, Key};

use super::folder::Folder;
use super::log::Log;
use super::queue::{Happening, Queue};
use super::reader::{Filter, scan};
use super::record::{Head, Kind};
use super::segment::{Draft, Facet, MAGIC, Summary};
use super::{Retention, micros, now};

const AGE: Duration = Duration::from_hours(8);
const HOUR: u64 = 3_600_000_000;

fn open_with(directory: &Path, reserve: u64) -> (Log, Option<u64>) {
    let retention = Retention { age: AGE, bytes: 1 << 20, directory: None };
    Log::open(Folder::open(Some(directory), reserve).unwrap(), &retention).unwrap()
}

fn open(directory: &Path) -> (Log, Option<u64>) {
    open_with(directory, 0)
}

/// A block of one record, whose ID is also its revision and its name.
fn append(log: &mut Log, id: u64, bytes: usize, time: u64) -> std::io::Result<()> {
    let (mut block, mut body) = (Draft::default(), vec![0; bytes]);
    fastrand::Rng::with_seed(id).fill(&mut body);
    let kind = Kind::Created.into();
    block.push(Head { id, time, kind, revision: id, name: id.to_string(), ..Head::default() }, &body);
    log.append(&mut block, time)
}

/// The names of the matches, and `gap` for a gap.
fn find(log: &Log, filter: &Filter) -> String {
    let shelf = log.shelf();
    let found = shelf.segments.iter().flat_map(|segment| scan(segment, filter, &(0..=u64::MAX), 0).unwrap());
    found
        .map(|it| if it.head.is_change() { it.head.name } else { "gap".into() })
        .collect::<Vec<_>>()
        .join(" ")
}

fn all(log: &Log) -> String {
    find(log, &Filter::default())
}

fn files(directory: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(directory).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    files
}

#[test]
fn a_file_that_is_cut_anywhere_keeps_its_whole_blocks_and_takes_more() {
    let directory = tempfile::tempdir().unwrap();
    let ((mut log, reached), mut ends) = (open(directory.path()), Vec::new());
    assert_eq!(reached, None);
    for id in [10, 20] {
        append(&mut log, id, 20, now()).unwrap();
        ends.push(fs::read(&files(directory.path())[0]).unwrap().len());
    }
    drop(log);
    let file = files(directory.path()).remove(0);
    let whole = fs::read(&file).unwrap();
    for length in 0..=whole.len() {
        files(directory.path()).iter().for_each(|file| fs::remove_file(file).unwrap());
        fs::write(&file, &whole[..length]).unwrap();
        let (mut log, reached) = open(directory.path());
        append(&mut log, 30, 20, now()).unwrap();
        let expected = match length {
            _ if length < ends[0] => ("gap 30", 0),
            _ if length == ends[0] => ("10 30", 10),
            _ if length < ends[1] => ("10 30", 0),
            _ => ("10 20 30", 20),
        };
        assert_eq!((all(&log).as_str(), reached.unwrap()), expected, "{length}");
    }
}

#[test]
fn damage_to_any_byte_of_a_record_is_a_gap_and_never_a_wrong_record() {
    let directory = tempfile::tempdir().unwrap();
    let (mut log, _) = open(directory.path());
    append(&mut log, 10, 20, now()).unwrap();
    let file = files(directory.path()).remove(0);
    let end = fs::read(&file).unwrap().len();
    append(&mut log, 20, 20, now() + 2 * HOUR).unwrap();
    let whole = fs::read(&file).unwrap();
    for at in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x10;
        fs::write(&file, damaged).unwrap();
        assert_eq!(all(&log), if at < end { "gap 20" } else { "10 20" }, "{at}");
    }
    fs::remove_file(&file).unwrap();
    assert_eq!(all(&log), "gap 20");
}

#[test]
fn a_file_of_another_format_and_a_strangers_are_left_alone() {
    let directory = tempfile::tempdir().unwrap();
    let contents = [("00000000000000000005.history", "keelson history 2\nmore"), ("7.txt", "mine")];
    contents.iter().for_each(|(name, text)| fs::write(directory.path().join(name), text).unwrap());
    let (mut log, _) = open(directory.path());
    append(&mut log, 10, 20, now()).unwrap();
    assert_eq!(all(&log), "gap 10");
    for (name, text) in contents {
        assert_eq!(fs::read_to_string(directory.path().join(name)).unwrap(), text);
    }
}

#[test]
fn a_search_reads_only_the_summary_of_a_segment_without_a_match() {
    let directory = tempfile::tempdir().unwrap();
    let (mut log, _) = open(directory.path());
    (1..=3).for_each(|id| append(&mut log, id, 200_000, now()).unwrap());
    let file = files(directory.path()).remove(0);
    let mut bytes = fs::read(&file).unwrap();
    bytes[MAGIC.len()..100_000].fill(0);
    fs::write(&file, bytes).unwrap();
    let named = |name: &str| find(&log, &Filter { group: None, facets: vec![(Facet::Name, name.into())] });
    assert_eq!([named("1"), named("2"), named("3")], ["gap", "2", "3"]);
}

#[test]
fn files_go_by_age_also_when_nothing_is_written() {
    let (directory, start) = (tempfile::tempdir().unwrap(), now());
    let (mut log, _) = open(directory.path());
    for (id, time) in [(1, start), (2, start + HOUR / 2), (3, start + 2 * HOUR)] {
        append(&mut log, id, 20, time).unwrap();
    }
    let due = start + HOUR / 2 + micros(AGE);
    assert_eq!(log.next_expiry(due - 1), Some(Duration::from_micros(1)));
    for (time, left, count) in [(due - 1, "1 2 3", 2), (due, "3", 1), (due + 2 * HOUR, "", 0)] {
        log.expire(time);
        assert_eq!((all(&log).as_str(), files(directory.path()).len()), (left, count));
    }
    assert_eq!(log.next_expiry(due), None);
    append(&mut log, 4, 20, due + 3 * HOUR).unwrap();
    assert_eq!(all(&log), "4");
}

#[test]
fn on_a_disk_that_is_nearly_full_the_history_does_not_grow() {
    let directory = tempfile::tempdir().unwrap();
    let error = append(&mut open_with(directory.path(), u64::MAX).0, 1, 20, now()).unwrap_err();
    assert!(error.to_string().contains("nearly full") && files(directory.path()).is_empty());

    let (mut log, _) = open(directory.path());
    (1..=2).for_each(|id| append(&mut log, id, 200_000, now()).unwrap());
    drop(log);
    let (mut log, _) = open_with(directory.path(), u64::MAX);
    (3..=5).for_each(|id| append(&mut log, id, 200_000, now()).unwrap());
    assert_eq!(all(&log), "4 5");
}

#[test]
fn a_queue_that_nobody_empties_stays_bounded_and_notes_one_gap() {
    let bytes = Bytes::from(vec![0; 1 << 20]);
    let entry = Arc::new(Entry::new(Key::new("", "a"), Revision(2), bytes, Attributes::default()));
    let (queue, collection) = (Queue::default(), "example.com/widgets");
    let commit = || Commit {
        collection: collection.into(),
        built_in: None,
        old: None,
        entry: entry.clone(),
        is_deletion: false,
        author: None,
    };
    let gaps = |queue: &Queue| -> Vec<_> {
        queue.next(None).happenings.iter().map(|(_, it)| matches!(it, Happening::Gap(_))).collect()
    };
    (0..100).for_each(|_| queue.record(commit()));
    assert_eq!(gaps(&queue), [[false; 31].as_slice(), &[true]].concat());
    queue.record(commit());
    assert_eq!(gaps(&queue), [false]);
}

#[test]
fn an_object_cannot_pass_for_a_summary() {
    let directory = tempfile::tempdir().unwrap();
    let (mut log, _) = open(directory.path());
    append(&mut log, 1, 20, now()).unwrap();
    let (mut block, head) = (Draft::default(), Head { id: 2, kind: Kind::Created.into(), ..Head::default() });
    block.push(head, &Summary::default().to_frame());
    log.append(&mut block, now()).unwrap();
    assert_eq!(find(&log, &Filter { group: None, facets: vec![(Facet::Name, "1".into())] }), "1");
}

#[test]
fn what_has_expired_is_known_after_a_restart() {
    let directory = tempfile::tempdir().unwrap();
    append(&mut open(directory.path()).0, 10, 20, now()).unwrap();
    assert_eq!(open(directory.path()).0.shelf().expired, 9);
}
