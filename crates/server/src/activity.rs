//! Tells when a connection has had no open request for a while.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use keelson_object::Status;
use tokio::time::{Instant, sleep};
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::response::Body;
use crate::stall;

pub(crate) struct Activity {
    connected: Instant,
    open: AtomicUsize,
    /// When the last request ended, in microseconds from `connected`. It is 0 until one has.
    last_end: AtomicU64,
}

/// A request, from its head to the last of its answer.
pub(crate) struct Open(Arc<Activity>);

impl Activity {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { connected: Instant::now(), open: 0.into(), last_end: 0.into() })
    }

    pub(crate) fn open(self: &Arc<Self>) -> Open {
        self.open.fetch_add(1, Ordering::Relaxed);
        Open(self.clone())
    }

    pub(crate) fn is_unused(&self) -> bool {
        self.open.load(Ordering::Acquire) == 0 && self.last_end.load(Ordering::Relaxed) == 0
    }

    /// Returns once no request has been open for `limit`, and no sooner than `first_look`.
    pub(crate) async fn idle(&self, first_look: Duration, limit: Duration) {
        sleep(first_look).await;
        while !self.is_unused() {
            let idle = match self.open.load(Ordering::Acquire) {
                0 => {
                    let last_end = Duration::from_micros(self.last_end.load(Ordering::Relaxed));
                    self.connected.elapsed().saturating_sub(last_end)
                }
                _ => Duration::ZERO,
            };
            let Some(rest) = limit.checked_sub(idle) else { return };
            sleep(rest).await;
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let now = self.0.connected.elapsed().as_micros() as u64;
        self.0.last_end.store(now.max(1), Ordering::Relaxed);
        self.0.open.fetch_sub(1, Ordering::Release);
    }
}

/// A body that keeps its request counted, by its connection and by a drain, until it is dropped.
pub(crate) struct Counted {
    pub(crate) body: Body,
    /// How long the client may take nothing of it.
    pub(crate) patience: Option<Duration>,
    pub(crate) _open: Open,
    pub(crate) _awaited: Option<TaskTrackerToken>,
}

impl Drop for Counted {
    fn drop(&mut self) {
        stall::allow(None);
    }
}

impl http_body::Body for Counted {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Self { body, patience, .. } = self.get_mut();
        let frame = Pin::new(body).poll_frame(cx);
        stall::allow(patience.filter(|_| frame.is_ready()));
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn idleness_counts_from_the_end_of_the_last_request() {
        const LIMIT: Duration = Duration::from_millis(10);
        let activity = Activity::new();
        activity.idle(Duration::ZERO, Duration::MAX).await;

        let request = activity.open();
        assert!(timeout(3 * LIMIT, activity.idle(Duration::ZERO, LIMIT)).await.is_err());
        let ended = Instant::now();
        drop(request);
        activity.idle(Duration::ZERO, LIMIT).await;
        assert!(ended.elapsed() + Duration::from_micros(1) >= LIMIT);
    }
}
