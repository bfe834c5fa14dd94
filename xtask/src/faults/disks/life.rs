//! One run of the store under random writes, and what it has promised at each step of its disk.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use fastrand::Rng;
use keelson_store::{Attributes, Backup, Error, Expected, Key, OpenError, Options, Revision, Store, Write};

use super::Open;
use super::drive::Drive;
use super::medium::Medium;

const COLLECTION: &str = "things";
const KEYS: u32 = 60;

/// All that a store holds.
#[derive(Clone, PartialEq)]
pub(super) struct Holdings {
    pub(super) revision: Revision,
    objects: BTreeMap<Key, (Revision, Bytes)>,
}

/// A restart may find these holdings, if the number of steps that the disk has taken is in the range.
pub(super) struct Promise {
    pub(super) holdings: Rc<Holdings>,
    pub(super) steps: Range<usize>,
}

pub(super) struct Life {
    pub(super) drive: Drive,
    pub(super) promises: Vec<Promise>,
    /// The store while it runs, and what it has acknowledged.
    running: Option<(Store, Rc<Holdings>)>,
}

/// How a store answered a group of writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Answer {
    Acknowledged,
    Full,
    Stopped,
}

impl Holdings {
    pub(super) fn none() -> Rc<Self> {
        Rc::new(Self { revision: Revision(1), objects: BTreeMap::new() })
    }

    pub(super) fn of(store: &Store) -> Self {
        let snapshot = store.collection(COLLECTION).snapshot();
        let objects =
            snapshot.iter().map(|entry| (entry.key.clone(), (entry.revision, entry.bytes.to_bytes())));
        Self { revision: store.revision(), objects: objects.collect() }
    }

    /// Whether these are the same objects, all at revisions that `original` has not reached.
    pub(super) fn is_renumbered_from(&self, original: &Self) -> bool {
        let is_same = |(key, (revision, bytes)): (&Key, &(Revision, Bytes))| {
            *revision > original.revision && original.objects.get(key).is_some_and(|(_, old)| old == bytes)
        };
        self.revision > original.revision
            && self.objects.len() == original.objects.len()
            && self.objects.iter().all(is_same)
    }
}

impl Life {
    /// `possible` is what the medium may hold.
    pub(super) fn new(medium: Medium, possible: Vec<Rc<Holdings>>) -> Self {
        let promises = possible.into_iter().map(|holdings| Promise { holdings, steps: 0..usize::MAX });
        Self { drive: Drive::new(medium), promises: promises.collect(), running: None }
    }

    /// The outer error is a broken promise, and the inner one the store's refusal to start.
    pub(super) fn start(&mut self, open: Open, random: &mut Rng) -> Result<Result<(), OpenError>> {
        let options = Options { log_bytes: random.u32(1..24 << 10), ..Options::default() };
        let store = match open(Arc::new(self.drive.clone()), options) {
            Ok(store) => store,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let (found, possible) = (Rc::new(Holdings::of(&store)), self.possible_after(0));
        let describe =
            |it: &Rc<Holdings>| format!("{} objects at revision {}", it.objects.len(), it.revision);
        let wanted = Vec::from_iter(possible.iter().map(describe)).join(" or ");
        ensure!(
            possible.contains(&found),
            "the store serves {}, which are not the promised {wanted}",
            describe(&found)
        );
        // What a reader may have seen must stay.
        self.promise_only(&found, 0);
        self.running = Some((store, found));
        Ok(Ok(()))
    }

    /// Commits one random group, and checks what readers see afterwards.
    pub(super) fn write(&mut self, random: &mut Rng) -> Result<Answer> {
        let (store, before) = self.running.clone().context("the store is not running")?;
        let (writes, after) = random_group(&store, &before, random);
        let (after, begun, had_stopped) = (Rc::new(after), self.steps_taken(), store.health().is_err());
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let (answer, visible) = match runtime.block_on(store.commit_all(writes)) {
            Ok(_) => {
                self.promise_only(&after, begun);
                (Answer::Acknowledged, after)
            }
            Err(Error::Full) => (Answer::Full, before),
            Err(Error::Failed(_)) => {
                self.promises
                    .extend((!had_stopped).then_some(Promise { holdings: after, steps: begun..usize::MAX }));
                (Answer::Stopped, before)
            }
            Err(error) => bail!("a write failed: {error}"),
        };
        ensure!(Holdings::of(&store) == *visible, "readers see something else than what is acknowledged");
        ensure!(
            store.health().is_err() == (answer == Answer::Stopped),
            "the health belies the answer {answer:?}"
        );
        ensure!(!had_stopped || answer == Answer::Stopped, "a store that had stopped answers {answer:?}");
        self.running = Some((store, visible));
        // Lets a checkpoint get ahead, by a varying amount.
        std::thread::sleep(Duration::from_micros(random.u64(..3000)));
        Ok(answer)
    }

    /// Also gives what the backup must hold.
    pub(super) fn back_up(&self) -> Result<(Vec<u8>, Holdings)> {
        let (store, acknowledged) = self.running.as_ref().context("the store is not running")?;
        let mut backup = Vec::new();
        Backup::of_store(store).context("the store gives no backup")?.write(&[], &mut backup)?;
        Ok((backup, Holdings::clone(acknowledged)))
    }

    pub(super) fn stop(&mut self) {
        self.running.take().inspect(|(store, _)| store.close());
    }

    pub(super) fn possible_after(&self, steps: usize) -> Vec<Rc<Holdings>> {
        let open = self.promises.iter().filter(|promise| promise.steps.contains(&steps));
        open.map(|promise| promise.holdings.clone()).collect()
    }

    pub(super) fn steps_taken(&self) -> usize {
        self.drive.state().steps.len()
    }

    fn promise_only(&mut self, holdings: &Rc<Holdings>, since: usize) {
        let now = self.steps_taken();
        self.promises.iter_mut().for_each(|promise| promise.steps.end = promise.steps.end.min(now));
        self.promises.push(Promise { holdings: holdings.clone(), steps: since..usize::MAX });
    }
}

/// The writes, and what they lead to.
fn random_group(store: &Store, before: &Holdings, random: &mut Rng) -> (Vec<Write>, Holdings) {
    let (collection, mut after, count) = (store.collection(COLLECTION), before.clone(), random.usize(1..6));
    let write = |number: u32| {
        let key = Key::new("namespace", &format!("thing-{number}"));
        let old = after.objects.remove(&key).map(|(revision, _)| revision);
        after.revision.0 += 1;
        if let Some(revision) = old.filter(|_| random.u8(..4) == 0) {
            return Write::delete(&collection, key, revision);
        }
        let bytes = random_object(random);
        after.objects.insert(key.clone(), (after.revision, bytes.clone()));
        Write::put(&collection, key, old.map_or(Expected::Absent, Expected::At), bytes, Attributes::default())
    };
    let numbers = Rng::with_seed(before.revision.0).choose_multiple(0..KEYS, count);
    (numbers.into_iter().map(write).collect(), after)
}

/// Most fit a sector or a few. The largest make a log grow so far that it is cut back.
fn random_object(random: &mut Rng) -> Bytes {
    let length = match random.u32(..2000) {
        0 => 1100 << 10,
        1..8 => random.usize(..300 << 10),
        8..100 => random.usize(..20 << 10),
        _ => random.usize(..1200),
    };
    let mut bytes = vec![0; length];
    random.fill(&mut bytes);
    bytes.into()
}
