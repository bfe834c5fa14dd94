//! Counts the reads and the writes that wait and that execute. Without fairness, these counts are the limits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use keelson_metrics::{Gauge, Metrics};
use parking_lot::Mutex;

use super::meters::Lasting;

const WINDOW: Duration = Duration::from_secs(1);

/// The requests of one kind in one phase.
pub(super) struct InFlight(Mutex<Count>);

struct Count {
    requests: u32,
    /// What the count is measured against.
    capacity: f64,
    /// The most in the window that began at `since`, and in the one before it.
    peaks: [u32; 2],
    since: Instant,
    peak: Gauge,
    history: Lasting,
}

/// One of them, until it is dropped.
pub(super) struct Counted(Arc<InFlight>);

impl InFlight {
    /// For reads, and for writes.
    pub(super) fn pair(metrics: &Metrics, is_waiting: bool, capacities: [u32; 2]) -> [Arc<Self>; 2] {
        let (phase, name, help) = match is_waiting {
            true => (
                "waiting",
                "apiserver_current_inqueue_requests",
                "The most requests that waited in the last second.",
            ),
            false => (
                "executing",
                "apiserver_current_inflight_requests",
                "The most requests that executed in the last second.",
            ),
        };
        let peaks = metrics.gauge(name, help, ["request_kind"]);
        let (name, help) = (
            "apiserver_flowcontrol_read_vs_write_current_requests",
            "Nanoseconds, by the requests for each place.",
        );
        let bounds = &[0.0, 0.001, 0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0];
        let (histories, now) =
            (metrics.histogram(name, help, ["phase", "request_kind"], bounds), Instant::now());
        [("readOnly", capacities[0]), ("mutating", capacities[1])].map(|(kind, capacity)| {
            let (peak, history) = (peaks.with([kind]), Lasting::new(histories.with([phase, kind]), now));
            let count =
                Count { requests: 0, capacity: capacity.into(), peaks: [0; 2], since: now, peak, history };
            Arc::new(Self(Mutex::new(count)))
        })
    }

    /// `None` if there are `limit` already. Zero is no limit.
    pub(super) fn enter(self: &Arc<Self>, limit: u32, now: Instant) -> Option<Counted> {
        let mut count = self.0.lock();
        (limit == 0 || count.requests < limit).then(|| {
            count.change(1, now);
            Counted(self.clone())
        })
    }

    /// Brings the metrics up to now. `capacity` is given if it can change.
    pub(super) fn refresh(&self, capacity: Option<f64>) {
        let mut count = self.0.lock();
        count.capacity = capacity.unwrap_or(count.capacity);
        count.change(0, Instant::now());
        count.peak.set(count.peaks[0].max(count.peaks[1]).into());
    }
}

impl Count {
    fn change(&mut self, by: i32, now: Instant) {
        let age = now - self.since;
        if age >= WINDOW {
            self.peaks = [self.requests, if age < 2 * WINDOW { self.peaks[0] } else { self.requests }];
            self.since = now;
        }
        self.requests = self.requests.saturating_add_signed(by);
        self.peaks[0] = self.peaks[0].max(self.requests);
        self.history.set(self.requests, self.capacity, now);
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.lock().change(-1, Instant::now());
    }
}
