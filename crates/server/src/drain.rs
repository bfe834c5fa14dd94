//! The order in which a server that stops lets go of its requests, watches and connections.

use std::pin::Pin;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::header::{CONNECTION, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::Serving;
use crate::response::{self, Response};

/// How long clients have to read what is left, once all has been said.
const FLUSH: Duration = Duration::from_secs(1);
/// A few watches need not take the whole grace period.
const LONGEST_TURN: Duration = Duration::from_millis(5);
/// Those who ask for these want to hear of this very server.
const NEVER_REFUSED: [&str; 4] = ["/readyz", "/livez", "/healthz", "/metrics"];

pub(crate) struct Drain {
    stopping: CancellationToken,
    /// Once cancelled, the port closes and connections wind down.
    pub(crate) closing: CancellationToken,
    /// Once cancelled, the connections that are left are dropped.
    pub(crate) cutting: CancellationToken,
    pub(crate) connections: TaskTracker,
    /// All but the [`Endless`] ones, until the last of the answer is handed over.
    pub(crate) requests: TaskTracker,
    watches: Arc<Watches>,
    refuses: bool,
}

/// Marks a response that no shutdown waits for, since its client may never read it to the end.
#[derive(Clone)]
pub(crate) struct Endless;

pub(crate) fn endless(mut response: Response) -> Response {
    response.extensions_mut().insert(Endless);
    response
}

/// Watches end one after another, so that their clients do not all fall on the other servers at once.
struct Watches {
    open: TaskTracker,
    grace: Duration,
    /// When the first ends, and the time between two.
    schedule: OnceLock<(Instant, Duration)>,
    turns_taken: AtomicU32,
}

/// A watch holds this while it lasts.
pub(crate) struct WatchEnd {
    /// Completes when it is this watch's turn to end.
    pub(crate) turn: Pin<Box<dyn Future<Output = ()> + Send + Sync>>,
    _open: TaskTrackerToken,
}

impl Drain {
    pub(crate) fn new(serving: &Serving, stopping: &CancellationToken) -> Self {
        let refuses = serving.refuses_while_draining;
        Self {
            stopping: stopping.clone(),
            closing: if refuses { CancellationToken::new() } else { stopping.child_token() },
            cutting: CancellationToken::new(),
            connections: TaskTracker::new(),
            requests: TaskTracker::new(),
            watches: Arc::new(Watches {
                open: TaskTracker::new(),
                grace: serving.watch_grace,
                schedule: OnceLock::new(),
                turns_taken: AtomicU32::new(0),
            }),
            refuses,
        }
    }

    /// Waits for the order to stop, and returns when no connection is left. Requests get `patience`.
    pub(crate) async fn run(&self, patience: Duration) {
        let (connections, requests, watches) = (&self.connections, &self.requests, &self.watches.open);
        self.stopping.cancelled().await;
        tracing::info!(requests = requests.len(), watches = watches.len(), "draining");
        for tracker in [connections, requests, watches] {
            tracker.close();
        }
        let (answered, _) =
            tokio::join!(timeout(patience, requests.wait()), timeout(self.watches.grace, watches.wait()));
        if answered.is_err() {
            tracing::warn!(requests = requests.len(), "requests are broken off after --request-timeout");
        }
        self.closing.cancel();
        // A watch on a WebSocket has left its connection.
        _ = timeout(FLUSH, async { tokio::join!(connections.wait(), watches.wait()) }).await;
        self.cutting.cancel();
        connections.wait().await;
    }

    /// The answer that sends a client to another server, if it is time for that.
    pub(crate) fn refusal(&self, path: &str) -> Option<Response> {
        let is_spared = || NEVER_REFUSED.iter().any(|prefix| path.starts_with(prefix));
        if !self.refuses || !self.stopping.is_cancelled() || is_spared() {
            return None;
        }
        let mut response =
            response::text(StatusCode::TOO_MANY_REQUESTS, "The server is shutting down. Try again.\n");
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("5"));
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        Some(response)
    }

    pub(crate) fn watch_end(&self) -> WatchEnd {
        // A token of its own, or every poll of every watch would take the same lock.
        let (stopping, watches) = (self.stopping.child_token(), self.watches.clone());
        let turn = async move {
            stopping.cancelled().await;
            if !watches.grace.is_zero() {
                Box::pin(sleep_until(watches.next_turn())).await;
            }
        };
        WatchEnd { turn: Box::pin(turn), _open: self.watches.open.token() }
    }
}

impl Watches {
    fn next_turn(&self) -> Instant {
        let (first, gap) = *self.schedule.get_or_init(|| {
            let count = u32::try_from(self.open.len()).unwrap_or(u32::MAX).max(1);
            (Instant::now(), LONGEST_TURN.min(self.grace / count))
        });
        first + self.grace.min(gap * self.turns_taken.fetch_add(1, Ordering::Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_of_watches_are_spread_over_the_grace_period() {
        for (count, last) in [(3, LONGEST_TURN * 2), (1000, Duration::from_millis(999))] {
            let serving = Serving { watch_grace: Duration::from_secs(1), ..Serving::default() };
            let drain = Drain::new(&serving, &CancellationToken::new());
            let open: Vec<_> = (0..count).map(|_| drain.watch_end()).collect();
            let turns: Vec<_> = open.iter().map(|_| drain.watches.next_turn()).collect();
            assert_eq!(turns[count - 1] - turns[0], last);
        }
    }
}
