//! The loop that every controller runs in: a queue without repeats, and retries that back off.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use keelson_object::{Reason, Status};
use keelson_registry::{Registry, Subscription};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::meters::QueueMeters;
use crate::target::Target;

/// Writes that are in flight together share a sync.
pub(crate) const CONCURRENCY: usize = 32;

const FIRST_RETRY: Duration = Duration::from_millis(5);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// A controller that has its observers, and is ready to be spawned.
pub(crate) type Loop = BoxFuture<'static, ()>;

pub(crate) trait Controller: Send + Sync + 'static {
    /// Does what `target` needs, judging only by what is stored now. After an error it is called again.
    fn reconcile(&self, target: &Target) -> impl Future<Output = Result<(), Status>> + Send;
}

/// The objects that need attention. None is worked on twice at once.
pub(crate) struct Queue {
    state: Mutex<State>,
    added: Notify,
    meters: QueueMeters,
}

#[derive(Default)]
struct State {
    /// Each with the time at which it came.
    waiting: VecDeque<(Target, Instant)>,
    phases: HashMap<Target, Phase>,
    /// When each is next to be added.
    alarms: HashMap<Target, Instant>,
    /// The alarms that have no timer yet.
    new_alarms: Vec<(Target, Instant)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Waiting,
    Running,
    /// It changed after the run began, so the run may have missed that.
    RunningStale,
}

/// An object whose last run failed.
struct Backoff {
    delay: Duration,
    has_timer: bool,
}

impl Queue {
    /// `name` is its label in the metrics.
    pub(crate) fn new(registry: &Registry, name: &str) -> Self {
        Self {
            state: Mutex::default(),
            added: Notify::new(),
            meters: QueueMeters::new(registry.objects().metrics(), name),
        }
    }

    pub(crate) fn add(&self, target: Target) {
        let state = &mut *self.state.lock();
        match state.phases.get_mut(&target) {
            Some(Phase::Waiting) => {}
            Some(running) => *running = Phase::RunningStale,
            None => {
                state.phases.insert(target.clone(), Phase::Waiting);
                state.waiting.push_back((target, Instant::now()));
                self.meters.adds.inc();
                self.meters.depth.add(1.0);
                self.added.notify_one();
            }
        }
    }

    /// Adds it after `delay`, unless it is to be added sooner: that run must then ask again.
    pub(crate) fn add_after(&self, target: Target, delay: Duration) {
        let Some(time) = Instant::now().checked_add(delay) else { return };
        let mut state = self.state.lock();
        if state.alarms.get(&target).is_none_or(|set| time < *set) {
            state.alarms.insert(target.clone(), time);
            state.new_alarms.push((target, time));
            self.added.notify_one();
        }
    }

    /// The observers live as long as the loop does.
    pub(crate) fn drive(
        self: Arc<Self>,
        controller: Arc<impl Controller>,
        observers: Vec<Subscription>,
    ) -> Loop {
        Box::pin(async move {
            let _observers = observers;
            let controller = &*controller;
            self.run(&|target| Box::pin(async move { controller.reconcile(&target).await })).await;
        })
    }

    async fn run<'c>(&self, reconcile: &(dyn Fn(Target) -> BoxFuture<'c, Result<(), Status>> + Sync)) {
        let (mut running, mut timers) = (FuturesUnordered::new(), FuturesUnordered::new());
        let mut backoffs: HashMap<Target, Backoff> = HashMap::new();
        let mut alarms = FuturesUnordered::new();
        loop {
            tokio::task::coop::consume_budget().await;
            for (target, time) in std::mem::take(&mut self.state.lock().new_alarms) {
                alarms.push(tokio::time::sleep_until(time.into()).map(move |()| (target, time)));
            }
            while running.len() < CONCURRENCY
                && let Some(target) = self.begin()
            {
                let began = Instant::now();
                let work =
                    reconcile(target.clone()).inspect(move |_| self.meters.worked.time(began.elapsed()));
                running.push(work.map(|result| (target, result)));
            }
            tokio::select! {
                () = self.added.notified() => {}
                Some((target, result)) = running.next() => {
                    self.finish(&target);
                    match result {
                        Ok(()) => drop(backoffs.remove(&target)),
                        Err(status) => {
                            let backoff = backoffs.entry(target.clone()).or_insert(Backoff::FIRST);
                            let delay = backoff.after_failure(&target, &status);
                            timers.extend(delay.map(|delay| tokio::time::sleep(delay).map(|()| target)));
                        }
                    }
                }
                Some(target) = timers.next() => {
                    if let Some(backoff) = backoffs.get_mut(&target) {
                        backoff.has_timer = false;
                        self.meters.retries.inc();
                        self.add(target);
                    }
                }
                Some((target, time)) = alarms.next() => self.ring(target, time),
            }
        }
    }

    /// An alarm that an earlier one has replaced does nothing.
    fn ring(&self, target: Target, time: Instant) {
        let mut state = self.state.lock();
        if state.alarms.get(&target) == Some(&time) {
            state.alarms.remove(&target);
            drop(state);
            self.add(target);
        }
    }

    fn begin(&self) -> Option<Target> {
        let mut state = self.state.lock();
        let (target, added) = state.waiting.pop_front()?;
        self.meters.depth.add(-1.0);
        self.meters.waited.time(added.elapsed());
        state.phases.insert(target.clone(), Phase::Running);
        Some(target)
    }

    fn finish(&self, target: &Target) {
        let mut state = self.state.lock();
        if state.phases.remove(target) == Some(Phase::RunningStale) {
            drop(state);
            self.add(target.clone());
        } else if state.phases.is_empty() {
            state.phases.shrink_to(CONCURRENCY);
            state.waiting.shrink_to(CONCURRENCY);
        }
    }
}

impl Backoff {
    const FIRST: Self = Self { delay: FIRST_RETRY, has_timer: false };

    /// How long to wait before another try, unless one is already on its way.
    fn after_failure(&mut self, target: &Target, status: &Status) -> Option<Duration> {
        if std::mem::replace(&mut self.has_timer, true) {
            return None;
        }
        // A first failure is usually a race, which the next look settles.
        if self.delay > FIRST_RETRY && !is_routine(status) {
            // Quoted, since a name or a webhook's message can hold a line break.
            let (object, reason) = (target.to_string(), &status.message);
            tracing::warn!(?object, ?reason, "cannot bring an object up to date, and will try again");
        }
        let delay = self.delay;
        self.delay = (delay * 4).min(LONGEST_RETRY);
        Some(delay)
    }
}

/// A lost race, or a replacement for what a namespace's deletion has just taken.
fn is_routine(status: &Status) -> bool {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    status.reason == Reason::Conflict || causes.any(|cause| cause.reason.as_str() == "NamespaceTerminating")
}

/// Pauses after a pass over `looked_at` objects that left work undone. Otherwise each of their
/// changes would bring another pass, and the cost would be quadratic.
pub(crate) async fn rest(looked_at: usize) {
    tokio::time::sleep(Duration::from_millis(20 + looked_at as u64 / 10)).await;
}

#[cfg(test)]
mod tests {
    use keelson_object::{Cause, Qualified};

    use super::*;

    #[test]
    fn a_namespace_that_is_being_deleted_is_no_cause_for_a_warning() {
        let refusal = || Status::forbidden(Qualified::new("", "pods"), "p", "no");
        let cause = Cause { reason: "NamespaceTerminating".into(), ..Cause::default() };
        assert!(is_routine(&refusal().with_causes([cause])) && !is_routine(&refusal()));
    }
}
