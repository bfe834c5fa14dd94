//! Bounded caches, whose keys are digests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use tokio::sync::OnceCell;

/// A cache holds at most twice this many entries.
const GENERATION_SIZE: usize = 8192;

/// A SHA-256. Tokens are found by it, so the time that a lookup takes tells nothing of them.
pub(crate) type Digest = [u8; 32];

pub(crate) fn digest(bytes: &[u8]) -> Digest {
    let mut digest = Digest::default();
    digest.copy_from_slice(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes).as_ref());
    digest
}

/// When the recent generation is full it becomes the older one, so entries that are in use stay.
pub(crate) struct Cache<V>(RwLock<Generations<V>>);

struct Generations<V> {
    recent: HashMap<Digest, V>,
    older: HashMap<Digest, V>,
}

impl<V> Default for Cache<V> {
    fn default() -> Self {
        Self(RwLock::new(Generations { recent: HashMap::new(), older: HashMap::new() }))
    }
}

impl<V: Clone> Cache<V> {
    pub(crate) fn get(&self, key: &Digest) -> Option<V> {
        let older = {
            let generations = self.0.read();
            if let Some(value) = generations.recent.get(key) {
                return Some(value.clone());
            }
            generations.older.get(key)?.clone()
        };
        Some(self.insert_unless(*key, older, |_| true))
    }

    /// Gives what the key has afterwards: what it had if `keep` says so, and else `value`.
    pub(crate) fn insert_unless(&self, key: Digest, value: V, keep: impl FnOnce(&V) -> bool) -> V {
        let mut generations = self.0.write();
        if let Some(present) = generations.recent.get(&key).filter(|present| keep(present)) {
            return present.clone();
        }
        generations.recent.insert(key, value.clone());
        if generations.recent.len() >= GENERATION_SIZE {
            let full = std::mem::take(&mut generations.recent);
            let evicted = std::mem::replace(&mut generations.older, full);
            // Freed outside the lock.
            drop(generations);
            drop(evicted);
        }
        value
    }
}

/// Answers that expire. Those who ask the same thing at once share one answer.
pub(crate) struct Memo<V>(Cache<Arc<OnceCell<Answer<V>>>>);

struct Answer<V> {
    value: V,
    given: Instant,
    lifetime: Duration,
}

impl<V> Answer<V> {
    fn is_fresh(&self) -> bool {
        self.given.elapsed() < self.lifetime
    }
}

impl<V> Default for Memo<V> {
    fn default() -> Self {
        Self(Cache::default())
    }
}

impl<V: Clone> Memo<V> {
    pub(crate) fn get(&self, key: &Digest) -> Option<V> {
        self.0.get(key)?.get().filter(|answer| answer.is_fresh()).map(|answer| answer.value.clone())
    }

    /// `ask` gives the answer, and how long it holds. If its caller hangs up, the next in line asks.
    pub(crate) async fn get_or(&self, key: Digest, ask: impl Future<Output = (V, Duration)>) -> V {
        let is_usable = |slot: &Arc<OnceCell<Answer<V>>>| slot.get().is_none_or(Answer::is_fresh);
        let slot = self.0.get(&key).filter(is_usable);
        let slot = slot.unwrap_or_else(|| self.0.insert_unless(key, Arc::default(), is_usable));
        let answer = slot.get_or_init(|| async {
            let (value, lifetime) = ask.await;
            Answer { value, given: Instant::now(), lifetime }
        });
        answer.await.value.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_evicts_only_what_is_not_in_use() {
        let (cache, key) = (Cache::default(), |number: usize| digest(&number.to_le_bytes()));
        for number in 0..3 * GENERATION_SIZE {
            cache.insert_unless(key(number), number, |_| false);
            assert_eq!(cache.get(&key(0)), Some(0));
        }
        assert_eq!(cache.get(&key(1)), None);
    }

    #[tokio::test]
    async fn an_answer_is_shared_and_then_expires() {
        let memo = Memo::default();
        let ask = |value, lifetime| {
            memo.get_or([0; 32], async move {
                tokio::task::yield_now().await;
                (value, lifetime)
            })
        };
        assert_eq!(tokio::join!(ask(1, Duration::ZERO), ask(2, Duration::ZERO)), (1, 1));
        assert_eq!([ask(3, Duration::MAX).await, ask(4, Duration::MAX).await], [3, 3]);
    }
}
