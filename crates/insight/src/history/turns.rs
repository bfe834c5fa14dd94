//! Shares out the history's threads and streams, so that no user can hold up the others.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use keelson_object::{Reason, Status, Str};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Of each, one user's limit and everybody's.
const THREADS: [usize; 2] = [1, 2];
const STREAMS: [usize; 2] = [32, 256];

type Limits = [Arc<Semaphore>; 2];

pub(super) struct Turns {
    threads: Arc<Semaphore>,
    streams: Arc<Semaphore>,
    /// Of those who are asking now.
    shares: Mutex<HashMap<Str, Weak<Share>>>,
}

impl Default for Turns {
    fn default() -> Self {
        Self { threads: limit(THREADS[1]), streams: limit(STREAMS[1]), shares: Mutex::default() }
    }
}

impl Turns {
    pub(super) fn share_of(&self, user: &Str) -> Arc<Share> {
        let mut shares = self.shares.lock();
        shares.get(user).and_then(Weak::upgrade).unwrap_or_else(|| {
            let share = Arc::new(Share {
                threads: [limit(THREADS[0]), self.threads.clone()],
                streams: [limit(STREAMS[0]), self.streams.clone()],
            });
            shares.retain(|_, share| share.strong_count() > 0);
            shares.insert(user.clone(), Arc::downgrade(&share));
            share
        })
    }
}

fn limit(permits: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(permits))
}

/// One user's.
pub(super) struct Share {
    threads: Limits,
    streams: Limits,
}

impl Share {
    /// Runs what reads the disk or computes.
    pub(super) async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Status> {
        let [own, common] = self.threads.clone();
        let own = own.acquire_owned().await.map_err(Status::internal)?;
        // With the share itself, or a user who hangs up would get a new one meanwhile.
        let turn = (own, common.acquire_owned().await.map_err(Status::internal)?, self.clone());
        let done = tokio::task::spawn_blocking(move || (work(), drop(turn))).await;
        done.map(|(outcome, ())| outcome).map_err(Status::internal)
    }

    pub(super) fn begin_stream(&self) -> Result<[OwnedSemaphorePermit; 2], Status> {
        let [Ok(own), Ok(common)] = self.streams.clone().map(Semaphore::try_acquire_owned) else {
            let [own, all] = STREAMS;
            let why = format_args!("the history has at most {own} streams for a user, and {all} in all");
            return Err(Status::new(Reason::TooManyRequests, why).with_retry_after(10));
        };
        Ok([own, common])
    }
}
