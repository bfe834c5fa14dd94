//! Priority and fairness: sorts a request into its level, and has it wait there for its seats.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, Guard};
use keelson_registry::{Objects, Subscription};
use parking_lot::Mutex;
use tokio::time::timeout_at;

use super::borrowing::{self, PERIOD};
use super::level::Visitor;
use super::meters;
use super::queues::{Refusal, Size};
use super::table::{GROUP, LEVELS, Route, SCHEMAS, Table};

pub(super) struct Fairness {
    objects: Objects,
    seats: u32,
    table: ArcSwap<Table>,
    /// Counts the changes to the objects. The first request after one revises the table.
    edition: Arc<AtomicU64>,
    /// When seats are next divided, in seconds since `born`. Requests see to it, so an idle server sleeps.
    next_division: AtomicU64,
    born: Instant,
    revising: Mutex<()>,
    _observers: Vec<Subscription>,
}

/// A request's place in its level, in a queue or in its seats. Dropping it gives that up.
pub(super) struct Place {
    route: Arc<Route>,
    key: usize,
    is_watch: bool,
    /// Until it has been let in, why it would leave.
    refusal: Option<Refusal>,
}

/// The seconds after which a refused client should try again.
pub(super) struct RetryAfter(pub(super) u32);

impl Fairness {
    pub(super) fn new(objects: &Objects, seats: u32) -> Self {
        let edition = Arc::new(AtomicU64::new(1));
        let observers = [SCHEMAS, LEVELS].into_iter().filter_map(|plural| {
            let edition = edition.clone();
            objects
                .observe(objects.catalog().resource(GROUP, plural)?, move |_| {
                    _ = edition.fetch_add(1, Release)
                })
                .ok()
        });
        Self {
            _observers: observers.collect(),
            objects: objects.clone(),
            seats,
            table: ArcSwap::default(),
            edition,
            next_division: AtomicU64::new(0),
            born: Instant::now(),
            revising: Mutex::default(),
        }
    }

    /// With every acknowledged change, and with the seats divided for this period.
    pub(super) fn table(&self, now: Instant) -> Guard<Arc<Table>> {
        let second = (now - self.born).as_secs();
        let is_current = |table: &Table| {
            table.edition == self.edition.load(Acquire) && second < self.next_division.load(Relaxed)
        };
        let table = self.table.load();
        if is_current(&table) {
            return table;
        }
        let _alone = self.revising.lock();
        let (mut table, edition) = (self.table.load_full(), self.edition.load(Acquire));
        if !is_current(&table) {
            if table.edition != edition {
                table = Arc::new(table.revise(&self.objects, edition, self.seats));
            }
            self.divide_seats(&table, now);
            self.table.store(table);
            self.next_division.store(second + PERIOD.as_secs(), Relaxed);
        }
        self.table.load()
    }

    fn divide_seats(&self, table: &Table, now: Instant) {
        let levels: Vec<_> = table.levels.values().filter(|level| !level.lock().is_quiescing).collect();
        let claims = levels.iter().map(|level| {
            let mut state = level.lock();
            state.demand.end_period(now);
            state.claim()
        });
        let (limits, fraction) = borrowing::divide(&claims.collect::<Vec<_>>());
        meters::show_fair_fraction(self.objects.metrics(), fraction);
        for (level, limit) in levels.into_iter().zip(limits) {
            let mut state = level.lock();
            state.queues.limit = limit;
            state.queues.dispatch(now);
            state.measure(now);
        }
    }

    pub(super) fn enter(
        visitor: Visitor,
        size: Size,
        flow: u64,
        is_watch: bool,
    ) -> Result<Place, RetryAfter> {
        let (route, now) = (visitor.route.clone(), visitor.arrived);
        let meters = route.meters();
        meters.estimated_seats.observe(size.seats.into());
        let mut state = route.level.lock();
        let key = state.arrive(visitor, size, flow).map_err(|refusal| {
            meters.refused(refusal, Duration::ZERO);
            state.refused[refusal as usize] += 1;
            RetryAfter(state.retry_after(now))
        })?;
        let entry = state.queues.requests.get(key).filter(|entry| entry.started.is_none());
        let length =
            entry.and_then(|entry| state.queues.active.get(&entry.queue?)).map(|queue| queue.waiting.len());
        drop(state);
        match length {
            None => meters.dispatched(Duration::ZERO),
            Some(length) => meters.queued(length),
        }
        Ok(Place { route, key, is_watch, refusal: length.map(|_| Refusal::Cancelled) })
    }

    pub(super) async fn wait(
        &self,
        mut place: Place,
        arrived: Instant,
        patience: Duration,
    ) -> Result<Place, RetryAfter> {
        loop {
            let started = poll_fn(|context| place.route.level.lock().queues.poll_started(place.key, context));
            let division = self.born + Duration::from_secs(self.next_division.load(Relaxed));
            if timeout_at(division.min(arrived + patience).into(), started).await.is_ok() {
                place.route.meters().dispatched(arrived.elapsed());
                place.refusal = None;
                return Ok(place);
            }
            let now = Instant::now();
            if now >= arrived + patience {
                place.refusal = Some(Refusal::TimedOut);
                return Err(RetryAfter(place.route.level.lock().retry_after(now)));
            }
            self.table(now);
        }
    }
}

impl Place {
    pub(super) fn must_wait(&self) -> bool {
        self.refusal.is_some()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let (mut state, now) = (self.route.level.lock(), Instant::now());
        let Some(entry) = state.queues.leave(self.key, now) else { return };
        state.measure(now);
        match self.refusal {
            None => state.finished += 1,
            Some(refusal) => state.refused[refusal as usize] += 1,
        }
        drop(state);
        match self.refusal {
            None => self.route.meters().executed(self.is_watch, now - entry.started.unwrap_or(now)),
            Some(refusal) => self.route.meters().refused(refusal, now - entry.about.arrived),
        }
    }
}
