//! An object's bytes, with the runs that many objects have in common held once for all of them.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

/// A shorter run would save less than it takes to refer to it.
const SHORTEST_RUN: usize = 128;

/// The latest run with each hash. A run that is pushed out is only copied once more, so the table needs
/// neither growth nor cleaning, and no choice of objects makes it slow.
static RECENT: [Mutex<Option<Weak<Run>>>; 8192] = [const { Mutex::new(None) }; _];

/// Its bytes are apart from its count, so that they are freed while a `Weak` remains.
struct Run(Box<[u8]>);

#[derive(Clone)]
pub struct Body {
    own: Bytes,
    /// Each run goes in before that offset of `own`.
    runs: Box<[(usize, Arc<Run>)]>,
    length: usize,
}

impl Body {
    /// Shares those of the `repeated` ranges that are long enough, in order and in bounds.
    pub(crate) fn sharing(bytes: Bytes, repeated: Vec<Range<usize>>) -> Self {
        let (mut kept, mut runs, mut end, mut own_length) = (Vec::new(), Vec::new(), 0, 0);
        for range in repeated.into_iter().filter(|range| range.len() >= SHORTEST_RUN) {
            if let (Some(before), Some(run)) = (bytes.get(end..range.start), bytes.get(range.clone())) {
                (end, own_length) = (range.end, own_length + before.len());
                kept.push(before);
                runs.push((own_length, shared(run)));
            }
        }
        // Pieces must be joined for most reads, which is not worth a small saving.
        if end - own_length <= bytes.len() / 16 {
            return bytes.into();
        }
        kept.extend(bytes.get(end..));
        Self { own: kept.concat().into(), runs: runs.into(), length: bytes.len() }
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn append_to(&self, out: &mut Vec<u8>) {
        out.reserve(self.length);
        let mut start = 0;
        for (at, run) in &self.runs {
            out.extend_from_slice(self.own.get(start..*at).unwrap_or_default());
            out.extend_from_slice(&run.0);
            start = *at;
        }
        out.extend_from_slice(self.own.get(start..).unwrap_or_default());
    }

    /// In one piece. Like the next two, it copies only if a run is shared.
    pub fn whole(&self) -> Cow<'_, [u8]> {
        if self.runs.is_empty() { Cow::Borrowed(&self.own) } else { self.joined().into() }
    }

    /// The same for a reader that comes back, and keeps the copy in `joined`.
    pub fn whole_in<'a>(&'a self, joined: &'a OnceLock<Vec<u8>>) -> &'a [u8] {
        if self.runs.is_empty() { &self.own } else { joined.get_or_init(|| self.joined()) }
    }

    pub fn to_bytes(&self) -> Bytes {
        if self.runs.is_empty() { self.own.clone() } else { self.joined().into() }
    }

    fn joined(&self) -> Vec<u8> {
        let mut joined = Vec::with_capacity(self.length);
        self.append_to(&mut joined);
        joined
    }
}

impl From<Bytes> for Body {
    fn from(own: Bytes) -> Self {
        Self { length: own.len(), own, runs: Box::default() }
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        self.length == other.length && self.whole() == other.whole()
    }
}

fn shared(bytes: &[u8]) -> Arc<Run> {
    let hash = foldhash::quality::FixedState::default().hash_one(bytes);
    let mut slot = RECENT[hash as usize % RECENT.len()].lock();
    slot.as_ref().and_then(Weak::upgrade).filter(|run| *run.0 == *bytes).unwrap_or_else(|| {
        let run = Arc::new(Run(bytes.into()));
        *slot = Some(Arc::downgrade(&run));
        run
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_ranges_give_the_same_bytes_back() {
        let mut random = fastrand::Rng::with_seed(1);
        // More runs than slots, so that different ones meet in a slot while both live.
        let mut held = Vec::new();
        for _ in 0..3 * RECENT.len() {
            let mut bytes = vec![0; random.usize(..1000)];
            random.fill(&mut bytes);
            let ranges = (0..4).map(|_| random.usize(..600)).map(|start| start..start + 100 + start % 300);
            let body = Body::sharing(bytes.clone().into(), ranges.collect());
            assert_eq!((body.len(), &*body.whole()), (bytes.len(), &*bytes));
            held.push(body);
        }
        assert!(held.iter().filter(|body| !body.runs.is_empty()).count() > RECENT.len());
    }

    #[test]
    fn a_run_is_held_once_and_goes_with_its_last_holder() {
        let body = |name: &str| Body::sharing(format!("{name}{:x<300}{name}", "").into(), vec![0..0, 1..301]);
        // Another test may take the slot in between.
        let pairs = std::iter::repeat_with(|| [body("a"), body("b")]);
        let pair = pairs.take(100).find(|[a, b]| Arc::ptr_eq(&a.runs[0].1, &b.runs[0].1)).unwrap();
        assert_eq!([&*pair[0].own, &*pair[1].own], [b"aa", b"bb"]);
        let run = Arc::downgrade(&pair[0].runs[0].1);
        drop(pair);
        assert!(run.upgrade().is_none());
    }
}
