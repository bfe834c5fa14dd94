//! The thread that empties the queue into the log, and keeps the log under the keys that are in force.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use keelson_store::{Seal, Sealing};

use super::folder;
use super::log::{Log, Segment};
use super::now;
use super::queue::{Happening, Queue};
use super::record::{Head, Kind};
use super::segment::{Draft, Summary};

const UNWRITTEN: &str = "the history could not be written";
const UNSEALED: &str = "a change could not be encrypted";
const RETRY_PAUSE: Duration = Duration::from_secs(60);

pub(super) struct Writer {
    log: Log,
    queue: Arc<Queue>,
    sealing: Sealing,
    last_id: u64,
    /// A block was lost, and no gap says so yet.
    owes_gap: bool,
    /// The seal that was last in force for each collection in the log. `None` without encryption at rest.
    seals: Option<HashMap<String, Seal>>,
    /// The segments that may hold records under another seal.
    unchecked: Vec<u64>,
    /// When to check them all again, since one could not be put under the current seal.
    retry: Option<Instant>,
}

impl Writer {
    pub(super) fn new(log: Log, queue: Arc<Queue>, sealing: Sealing, encrypts: bool) -> Self {
        let (last_id, seals) = (log.shelf().latest, encrypts.then(HashMap::new));
        let mut writer =
            Self { log, queue, sealing, last_id, owes_gap: false, seals, unchecked: Vec::new(), retry: None };
        if encrypts {
            writer.doubt_all_seals();
        }
        writer
    }

    pub(super) fn run(mut self) {
        loop {
            self.log.expire(now());
            let more_to_check = self.check_next_segment().then_some(Duration::ZERO);
            let retry = self.retry.map(|at| at.saturating_duration_since(Instant::now()));
            let batch = self
                .queue
                .next([more_to_check, retry, self.log.next_expiry(now())].into_iter().flatten().min());
            self.write(batch.happenings);
            self.notice_new_keys();
            if self.retry.take_if(|at| batch.is_last || *at <= Instant::now()).is_some() {
                self.doubt_all_seals();
            }
            for reader in batch.readers {
                // Not the last change's ID, which would tell anyone when that was.
                self.last_id = self.last_id.max(now());
                _ = reader.send(self.last_id);
            }
            if batch.is_last {
                // The next start may lack the old key.
                while self.check_next_segment() {}
                return;
            }
        }
    }

    fn write(&mut self, happenings: Vec<(u64, Happening)>) {
        let (mut block, mut plain) = (Draft::default(), Vec::new());
        for (time, happening) in happenings {
            if std::mem::take(&mut self.owes_gap) {
                self.push(&mut block, time, Head::gap(UNWRITTEN), &[]);
            }
            match happening {
                Happening::Gap(reason) => self.push(&mut block, time, Head::gap(reason), &[]),
                Happening::Stop(reached) => {
                    let head = Head { kind: Kind::Stop.into(), revision: reached.0, ..Head::default() };
                    self.push(&mut block, time, head, &[]);
                }
                Happening::Change(commit) => {
                    plain.clear();
                    let mut head = Head::of(&commit, &mut plain);
                    match head.seal(&plain, &self.sealing) {
                        Ok(body) => self.push(&mut block, time, head, &body),
                        Err(_) => self.push(&mut block, time, Head::gap(UNSEALED), &[]),
                    }
                }
            }
            if block.is_full() {
                self.append(&mut block);
            }
        }
        if block.ids.is_some() {
            self.append(&mut block);
        }
    }

    fn push(&mut self, block: &mut Draft, time: u64, head: Head, body: &[u8]) {
        if let Some(seals) =
            self.seals.as_mut().filter(|it| head.is_change() && !it.contains_key(&head.collection))
        {
            seals.insert(head.collection.clone(), Seal(head.seal));
        }
        self.last_id = time.max(self.last_id.saturating_add(1));
        block.push(Head { id: self.last_id, time, ..head }, body);
    }

    fn append(&mut self, block: &mut Draft) {
        let failure = self.log.append(block, now()).err().map(|error| format!("{UNWRITTEN}: {error}"));
        self.owes_gap = failure.is_some();
        if self.log.set_stalled(failure.clone()) {
            match failure {
                Some(failure) => tracing::warn!("{failure}; writes go on, and it will show a gap"),
                None => tracing::info!("the history is written again"),
            }
        }
    }

    /// The configuration may have been reloaded, or a key service have a new key.
    fn notice_new_keys(&mut self) {
        let Some(seals) = &mut self.seals else { return };
        if seals.iter().any(|(collection, seal)| self.sealing.current_seal(collection) != *seal) {
            seals.clear();
            self.doubt_all_seals();
        }
    }

    fn doubt_all_seals(&mut self) {
        self.unchecked = self.log.shelf().segments.iter().map(|segment| segment.first).collect();
    }

    /// One at a time, so that the queue is served in between. Gives whether more are left.
    fn check_next_segment(&mut self) -> bool {
        let Some(first) = self.unchecked.pop() else { return false };
        let segment = self.log.shelf().segments.iter().find(|segment| segment.first == first).cloned();
        if let Some(Err(error)) = segment.map(|segment| self.reseal(&segment)) {
            tracing::warn!(%error, "cannot put a file of the history under the current keys yet");
            self.retry = Some(Instant::now() + RETRY_PAUSE);
        }
        !self.unchecked.is_empty()
    }

    fn reseal(&mut self, segment: &Segment) -> io::Result<()> {
        let (file, sealing, mut is_stale) = (segment.place.open()?, &self.sealing, false);
        let summary = match Summary::read(&file) {
            Some(summary) => summary,
            None => Summary::of(folder::contents(&file)?.heads()),
        };
        for used in summary.seals {
            let current = sealing.current_seal(&used.collection);
            is_stale |= current != Seal(used.seal);
            self.seals.get_or_insert_default().entry(used.collection).or_insert(current);
        }
        if !is_stale {
            return Ok(());
        }
        // A record that no key opens stays as it is, since its key may come back.
        let mut outcome = Ok(());
        self.log.rewrite(segment, |head, body| {
            if !head.is_change() || sealing.current_seal(&head.collection) == Seal(head.seal) {
                return None;
            }
            let plain = head.open(body, sealing).ok()?;
            let sealed = head.seal(&plain, sealing).map_err(|why| outcome = Err(io::Error::other(why)));
            Some(sealed.ok()?.into_owned())
        })?;
        outcome
    }
}
