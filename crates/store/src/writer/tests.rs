//! The writer over a journal that stalls and fails on demand.

use std::sync::mpsc::{Receiver, Sender, channel};

use bytes::Bytes;

use super::*;
use crate::index::Loader;
use crate::{Attributes, Codec, Key, Loaded};

struct Verbatim;

impl Codec for Verbatim {
    fn load(&self, _: &str, _: &[u8], _: Revision) -> Result<Loaded, String> {
        Err("nothing is stored".into())
    }

    fn stamp(&self, _: &str, bytes: &[u8], _: Revision) -> Bytes {
        Bytes::copy_from_slice(bytes)
    }
}

/// Reports the names in each group, and then waits to be told how the append went.
struct Scripted {
    groups: Sender<Vec<String>>,
    results: Receiver<Result<(), Error>>,
}

impl Journal for Scripted {
    fn append(&mut self, records: &[Record<'_>]) -> Result<(), Error> {
        drop(self.groups.send(records.iter().map(|record| record.name.into()).collect()));
        self.results.recv().unwrap_or(Ok(()))
    }
}

struct Rig {
    groups: Receiver<Vec<String>>,
    results: Sender<Result<(), Error>>,
    index: Arc<Index>,
    writer: Writer,
}

impl Rig {
    fn new() -> Self {
        let (index, deadlines) = Loader::new(Arc::new(Verbatim), &Options::default()).finish(Revision::FIRST);
        let ((report, groups), (results, script)) = (channel(), channel());
        let journal = Box::new(Scripted { groups: report, results: script });
        let writer = Writer::start(index.clone(), journal, deadlines, &Options::default()).unwrap();
        Self { groups, results, index, writer }
    }

    fn create(&self, name: &str, size: usize, urgent: bool) -> oneshot::Receiver<Committed> {
        let (collection, key, bytes) = (self.index.collection("c"), Key::new("", name), vec![0; size].into());
        let write = Write::put(&collection, key, Expected::Absent, bytes, Attributes::default());
        self.writer.submit(vec![write.urgent(urgent)])
    }

    fn finish_group(&self, result: Result<(), Error>) -> Vec<String> {
        self.results.send(result).unwrap();
        self.groups.recv().unwrap()
    }
}

fn outcome(reply: oneshot::Receiver<Committed>) -> Committed {
    reply.blocking_recv().unwrap()
}

#[test]
fn during_a_stall_reads_go_on_and_writes_gather_with_urgent_ones_first() {
    let rig = Rig::new();
    let mut first = rig.create("first", 1, false);
    assert_eq!(rig.groups.recv().unwrap(), ["first"]);
    assert!(rig.index.collection("c").is_empty() && first.try_recv().is_err());

    let [_, twin, ..] = ["a", "a", "b", "c"].map(|name| rig.create(name, 400 << 10, false));
    drop(rig.create("lease", 1, true));
    assert_eq!(rig.finish_group(Ok(())), ["lease", "a", "b"]);
    assert_eq!(rig.finish_group(Ok(())), ["c"]);
    assert!(matches!(outcome(twin), Err(Error::Conflict { current: Some(_), .. })));
}

#[test]
fn a_full_disk_passes_and_a_failed_sync_does_not() {
    let rig = Rig::new();
    for result in [Err(Error::Full), Ok(()), Err(Error::Failed("sync".into()))] {
        rig.results.send(result).unwrap();
    }
    assert!(matches!(outcome(rig.create("a", 1, false)), Err(Error::Full)));
    assert!(rig.writer.health().is_ok());
    assert_eq!(outcome(rig.create("a", 1, false)).unwrap()[0].revision, Revision(2));
    for name in ["b", "c"] {
        assert!(matches!(outcome(rig.create(name, 1, false)), Err(Error::Failed(_))));
    }
    assert!(rig.writer.health().is_err());
    assert_eq!((rig.groups.try_iter().count(), rig.index.collection("c").len()), (3, 1));
}
