//! A priority level as it runs: its queues, its demand, and what it tells those whom it refuses.

use std::sync::Arc;
use std::time::Instant;

use http::{Method, Uri};
use keelson_metrics::Metrics;
use keelson_object::Str;
use keelson_registry::UserInfo;
use parking_lot::{Mutex, MutexGuard};

use super::borrowing::{Allowance, Claim, Demand};
use super::meters::LevelMeters;
use super::queues::{Overflow, Queues, Refusal, Size};
use super::table::Route;

const LONGEST_RETRY_AFTER: u32 = 32;

pub(super) struct Level {
    pub(super) name: Str,
    state: Mutex<State>,
}

pub(super) struct State {
    pub(super) queues: Queues<Visitor>,
    pub(super) allowance: Allowance,
    pub(super) demand: Demand,
    /// Its object is deleted, and it only serves those who were already there.
    pub(super) is_quiescing: bool,
    pub(super) finished: u64,
    /// By [`Refusal`].
    pub(super) refused: [u64; 4],
    pressure: Pressure,
    meters: LevelMeters,
}

/// What the debug endpoints and the metrics say of a request.
pub(super) struct Visitor {
    pub(super) route: Arc<Route>,
    pub(super) user: Arc<UserInfo>,
    pub(super) method: Method,
    pub(super) uri: Uri,
    pub(super) arrived: Instant,
}

impl Level {
    pub(super) fn new(name: &str, metrics: &Metrics, now: Instant) -> Self {
        let state = State {
            queues: Queues::new(Overflow::Reject, 0),
            allowance: Allowance::default(),
            demand: Demand::new(now),
            is_quiescing: false,
            finished: 0,
            refused: [0; 4],
            pressure: Pressure { since: now, refusals: 0, retry_after: 1 },
            meters: LevelMeters::new(metrics, name, now),
        };
        Self { name: name.into(), state: Mutex::new(state) }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl State {
    pub(super) fn arrive(&mut self, visitor: Visitor, size: Size, flow: u64) -> Result<usize, Refusal> {
        let (now, wanted) = (visitor.arrived, self.wanted() + size.seats);
        // A lender has its seats back at once. The borrowers lose them when the period ends.
        self.queues.limit = self.queues.limit.max(wanted.min(self.allowance.nominal));
        let outcome = self.queues.arrive(visitor, size, flow, now);
        self.measure(now);
        outcome
    }

    pub(super) fn claim(&self) -> Claim {
        let is_exempt = matches!(self.queues.overflow, Overflow::Exempt);
        Claim { allowance: self.allowance, demand: self.demand.last, is_exempt }
    }

    /// The seats that are in use or waited for.
    fn wanted(&self) -> u32 {
        self.queues.waiting.seats + self.queues.executing.seats
    }

    /// Called after each change of the queues.
    pub(super) fn measure(&mut self, now: Instant) {
        self.demand.set(self.wanted(), now);
        self.meters.show(&self.queues, now);
    }

    /// The seconds after which a client that is refused now should try again.
    pub(super) fn retry_after(&mut self, now: Instant) -> u32 {
        self.pressure.add(now)
    }
}

/// Asks clients for more patience the longer a level stays overloaded.
struct Pressure {
    since: Instant,
    refusals: u64,
    retry_after: u32,
}

impl Pressure {
    fn add(&mut self, now: Instant) -> u32 {
        let seconds = (now - self.since).as_secs();
        if seconds >= self.retry_after.into() {
            let next = match self.refusals / seconds {
                _ if seconds > 2 * u64::from(self.retry_after) => 1,
                0 => self.retry_after / 2,
                1..3 => self.retry_after,
                _ => self.retry_after * 2,
            };
            *self = Self { since: now, refusals: 0, retry_after: next.clamp(1, LONGEST_RETRY_AFTER) };
        }
        self.refusals += 1;
        self.retry_after
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn retry_after_grows_under_lasting_overload_and_is_forgotten() {
        let start = Instant::now();
        let mut pressure = Pressure { since: start, refusals: 0, retry_after: 1 };
        let mut told: Vec<_> =
            (0..1000).map(|tenth| pressure.add(start + Duration::from_millis(100 * tenth))).collect();
        told.dedup();
        assert_eq!(told, [1, 2, 4, 8, 16, 32]);
        assert_eq!(pressure.add(start + Duration::from_secs(300)), 1);
    }
}
