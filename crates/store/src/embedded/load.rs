//! Hands the stored rows to the index at start, on several cores, since decoding them is most of a restart.

use std::num::NonZero;
use std::path::Path;
use std::thread;

use parking_lot::Mutex;

use super::{Visit, row};
use crate::OpenError;

const MOST_THREADS: usize = 8;
const ROWS_PER_TURN: usize = 64;

/// Fewer rows than this are done sooner than a thread is started.
const ROWS_WORTH_THREADS: usize = 512;

/// A key and its value.
pub(super) type OwnedRow = (Vec<u8>, Vec<u8>);

pub(super) fn visit_all(
    directory: &Path,
    rows: impl Iterator<Item = Result<OwnedRow, OpenError>> + Send,
    visit: &Visit<'_>,
) -> Result<(), OpenError> {
    let rows = Mutex::new(rows.fuse());
    let work = |turns: usize| {
        let mut scratch = Vec::new();
        for _ in 0..turns {
            let turn: Vec<_> = rows.lock().by_ref().take(ROWS_PER_TURN).collect::<Result<_, _>>()?;
            for (key, value) in &turn {
                let record = row::decode(key, value, &mut scratch);
                visit(record.ok_or_else(|| {
                    OpenError::damaged(directory, "an object does not match its checksum")
                })?)?;
            }
            if turn.len() < ROWS_PER_TURN {
                return Ok(Progress::Finished);
            }
        }
        Ok(Progress::MoreToCome)
    };
    if let Progress::Finished = work(ROWS_WORTH_THREADS / ROWS_PER_TURN)? {
        return Ok(());
    }
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
    thread::scope(|scope| {
        // If no thread can be had, this one does it all.
        let others: Vec<_> = (1..threads)
            .flat_map(|_| thread::Builder::new().spawn_scoped(scope, || work(usize::MAX)))
            .collect();
        work(usize::MAX)?;
        others.into_iter().try_for_each(|other| {
            other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(drop)
        })
    })
}

enum Progress {
    Finished,
    MoreToCome,
}
