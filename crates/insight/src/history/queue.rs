//! Where changes wait for the writer. The store never waits for it: what does not fit becomes a gap.

use std::mem::take;
use std::time::Duration;

use keelson_registry::{Commit, Recorder, Revision};
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::now;
use super::segment::BLOCK_BYTES;

const MAX_BYTES: usize = 32 << 20;
/// What a change is counted as, beside its versions and the paths of its marks.
const OVERHEAD: usize = 512;
/// How long a change waits for others to share its block. A kill loses no more.
const LINGER: Duration = Duration::from_millis(200);

const OVERRUN: &str = "changes came faster than the disk took them";
const LOST_TRACK: &str = "the server lost track of etcd, or could not read a value there";

/// They change all the time, and say little.
pub(super) fn is_left_out(group: &str, plural: &str) -> bool {
    matches!((group, plural), ("coordination.k8s.io", "leases") | ("" | "events.k8s.io", "events"))
}

pub(super) enum Happening {
    Change(Commit),
    Gap(&'static str),
    /// Nothing is missing up to this revision.
    Stop(Revision),
}

#[derive(Default)]
pub(super) struct Queue {
    batch: Mutex<Batch>,
    stirred: Condvar,
}

#[derive(Default)]
pub(super) struct Batch {
    /// Each with its time.
    pub(super) happenings: Vec<(u64, Happening)>,
    /// They are answered once the rest is written.
    pub(super) readers: Vec<oneshot::Sender<u64>>,
    pub(super) is_last: bool,
    bytes: usize,
}

impl Batch {
    fn is_due(&self) -> bool {
        self.bytes >= BLOCK_BYTES || self.is_last || !self.readers.is_empty()
    }
}

impl Queue {
    pub(super) fn note_gap(&self, reason: &'static str) {
        self.push(Happening::Gap(reason), 0);
    }

    /// Waits until all that was committed before the call can be read. Gives an ID that parts that from all
    /// that follows, unless the history is closed.
    pub(super) async fn flush(&self) -> Option<u64> {
        let (reader, written) = oneshot::channel();
        {
            let mut batch = self.batch.lock();
            if batch.is_last {
                return None;
            }
            batch.readers.retain(|reader| !reader.is_closed());
            batch.readers.push(reader);
        }
        self.stirred.notify_one();
        written.await.ok()
    }

    pub(super) fn close(&self, reached: Revision) {
        let mut batch = self.batch.lock();
        if !std::mem::replace(&mut batch.is_last, true) {
            batch.happenings.push((now(), Happening::Stop(reached)));
        }
        self.stirred.notify_one();
    }

    /// The batch is empty if nothing comes within `patience`.
    pub(super) fn next(&self, patience: Option<Duration>) -> Batch {
        let mut batch = self.batch.lock();
        let is_idle = |batch: &mut Batch| batch.happenings.is_empty() && !batch.is_due();
        match patience {
            Some(patience) => _ = self.stirred.wait_while_for(&mut batch, is_idle, patience),
            None => self.stirred.wait_while(&mut batch, is_idle),
        }
        if !batch.happenings.is_empty() {
            self.stirred.wait_while_for(&mut batch, |batch| !batch.is_due(), LINGER);
        }
        let taken = take(&mut *batch);
        batch.is_last = taken.is_last;
        taken
    }

    fn push(&self, happening: Happening, bytes: usize) {
        let mut batch = self.batch.lock();
        let (happening, bytes) =
            if batch.bytes + bytes > MAX_BYTES { (Happening::Gap(OVERRUN), 0) } else { (happening, bytes) };
        let is_repeat = matches!(
            (batch.happenings.last(), &happening),
            (Some((_, Happening::Gap(_))), Happening::Gap(_))
        );
        if batch.is_last || is_repeat {
            return;
        }
        let was_due = batch.is_due();
        batch.happenings.push((now(), happening));
        batch.bytes += bytes;
        // To wake the writer costs more than all else here.
        if batch.happenings.len() == 1 || batch.is_due() != was_due {
            self.stirred.notify_one();
        }
    }
}

impl Recorder for Queue {
    fn record(&self, commit: Commit) {
        let (group, plural) = commit.resource();
        if is_left_out(group, plural) {
            return;
        }
        let versions = commit.old.iter().chain([&commit.entry]).map(|entry| entry.bytes.len());
        let paths = commit.author.iter().flat_map(|author| &author.marks).flat_map(|mark| &mark.paths);
        let bytes = OVERHEAD + versions.chain(paths.map(String::len)).sum::<usize>();
        self.push(Happening::Change(commit), bytes);
    }

    fn lost_track(&self) {
        self.note_gap(LOST_TRACK);
    }
}
