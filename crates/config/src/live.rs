//! A value that a reload may replace.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arc_swap::{ArcSwap, Guard};
use tokio::sync::watch;

/// Clones share the value. Reading it takes no lock.
pub struct Live<T>(Arc<Shared<T>>);

struct Shared<T> {
    value: ArcSwap<T>,
    version: AtomicU64,
    changes: watch::Sender<()>,
}

impl<T> Live<T> {
    pub fn new(value: T) -> Self {
        let (value, changes) = (ArcSwap::from_pointee(value), watch::Sender::new(()));
        Self(Arc::new(Shared { value, version: AtomicU64::new(0), changes }))
    }

    /// For a short look. To hold the value across an `await`, use [`Self::current`].
    pub fn get(&self) -> Guard<Arc<T>> {
        self.0.value.load()
    }

    pub fn current(&self) -> Arc<T> {
        self.0.value.load_full()
    }

    /// Counts the replacements. A value that is read after this is at least as new.
    pub fn version(&self) -> u64 {
        self.0.version.load(Ordering::Acquire)
    }

    /// Is marked as changed by each later replacement.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    pub fn set(&self, value: T) {
        self.0.value.store(Arc::new(value));
        self.0.version.fetch_add(1, Ordering::Release);
        self.0.changes.send_replace(());
    }
}

impl<T> Clone for Live<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default> Default for Live<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

/// The value may be a secret.
impl<T> fmt::Debug for Live<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Live").field("version", &self.version()).finish_non_exhaustive()
    }
}
