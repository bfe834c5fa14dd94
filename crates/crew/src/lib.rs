//! Futures that share one task until it falls behind.
//!
//! Whenever two tasks are ready at once, Tokio wakes another thread. For futures that only hand work to each
//! other, as a connection and its requests do, that costs more than the work. In a crew they take turns on
//! the task of their host. When that task has been busy for a while, they move to tasks of their own, so a
//! busy connection still uses every core.

use std::cell::Cell;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use slab::Slab;
use tokio::runtime::Handle;
use tokio::task::coop::has_budget_remaining;

/// A host that has worked this long without a pause is behind.
const SLICE: Duration = Duration::from_millis(1);
const HOST: usize = usize::MAX;

thread_local! {
    /// During a member's turn: whether it has asked to leave.
    static IS_LEAVING: Cell<Option<bool>> = const { Cell::new(None) };
}

/// Clones share it. While it has no host, each future gets a task of its own.
#[derive(Clone)]
pub struct Crew(Arc<Shared>);

struct Shared {
    runtime: Handle,
    /// `None` while there is no host.
    agenda: Mutex<Option<Agenda>>,
}

#[derive(Default)]
struct Agenda {
    turns: Vec<Turn>,
    /// The host's task, unless it is running or has been woken.
    sleeper: Option<Waker>,
}

enum Turn {
    First(Work),
    Next(usize),
}

struct Work {
    future: Pin<Box<dyn Future<Output = ()> + Send>>,
    stays: bool,
}

impl Crew {
    /// For the runtime that the host will run on.
    pub fn new(runtime: Handle) -> Self {
        Self(Arc::new(Shared { runtime, agenda: Mutex::default() }))
    }

    /// As with a task, it runs to its end even if the host does not, and its panic is its own.
    pub fn spawn(&self, future: impl Future<Output = ()> + Send + 'static) {
        self.join(Work { future: Box::pin(future), stays: false });
    }

    /// The same for a future that lasts, and so should not be moved out by one busy moment.
    pub fn keep(&self, future: impl Future<Output = ()> + Send + 'static) {
        self.join(Work { future: Box::pin(future), stays: true });
    }

    /// Runs `host`, and the crew beside it. There is one host at a time.
    pub async fn host<T>(&self, host: impl Future<Output = T>) -> T {
        let (mut host, mut roster) = (pin!(host), Roster::new(&self.0));
        let alarm = Alarm::new(&self.0, HOST);
        let waker = Waker::from(alarm.clone());
        waker.wake_by_ref();
        poll_fn(|context| {
            let began = Instant::now();
            let is_behind = || !has_budget_remaining() || began.elapsed() > SLICE;
            while roster.fetch_turns(context.waker()) {
                roster.give_turns(is_behind);
                // Last, so that a connection sends all that the round has made in one write.
                if alarm.is_due.swap(false, Ordering::AcqRel)
                    && let Poll::Ready(output) = host.as_mut().poll(&mut Context::from_waker(&waker))
                {
                    return Poll::Ready(output);
                }
                if is_behind() {
                    if roster.fetch_turns(context.waker()) {
                        roster.give_turns(|| true);
                        // The host's turn may have been among those, and no sleeper is set.
                        context.waker().wake_by_ref();
                        self.0.add(Turn::Next(HOST));
                    }
                    break;
                }
            }
            Poll::Pending
        })
        .await
    }

    fn join(&self, work: Work) {
        if let Some(Turn::First(work)) = self.0.add(Turn::First(work)) {
            self.0.runtime.spawn(work.future);
        }
    }
}

/// Moves the calling future to a task of its own, before work that would hold up its crew.
pub async fn leave() {
    poll_fn(|context| {
        if IS_LEAVING.get().is_none() {
            return Poll::Ready(());
        }
        IS_LEAVING.set(Some(true));
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

impl Shared {
    /// Gives the turn back if there is no host.
    fn add(&self, turn: Turn) -> Option<Turn> {
        let sleeper = match &mut *self.agenda.lock() {
            Some(agenda) => {
                agenda.turns.push(turn);
                agenda.sleeper.take()
            }
            None => return Some(turn),
        };
        sleeper.into_iter().for_each(Waker::wake);
        None
    }
}

/// The waker of one member, or of the host.
struct Alarm {
    shared: Arc<Shared>,
    member: usize,
    is_due: AtomicBool,
}

impl Alarm {
    fn new(shared: &Arc<Shared>, member: usize) -> Arc<Self> {
        Arc::new(Self { shared: shared.clone(), member, is_due: false.into() })
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_due.swap(true, Ordering::AcqRel) {
            self.shared.add(Turn::Next(self.member));
        }
    }
}

/// The members, which the host owns. Those that outlast it get tasks of their own.
struct Roster<'a> {
    shared: &'a Arc<Shared>,
    members: Slab<(Work, Arc<Alarm>)>,
    turns: Vec<Turn>,
}

impl<'a> Roster<'a> {
    fn new(shared: &'a Arc<Shared>) -> Self {
        *shared.agenda.lock() = Some(Agenda::default());
        Self { shared, members: Slab::new(), turns: Vec::new() }
    }

    /// If there are none, the next one wakes `sleeper`.
    fn fetch_turns(&mut self, sleeper: &Waker) -> bool {
        if let Some(agenda) = &mut *self.shared.agenda.lock() {
            std::mem::swap(&mut agenda.turns, &mut self.turns);
            agenda.sleeper = self.turns.is_empty().then(|| sleeper.clone());
        }
        !self.turns.is_empty()
    }

    fn give_turns(&mut self, is_behind: impl Fn() -> bool) {
        for turn in self.turns.drain(..) {
            let member = match turn {
                Turn::Next(member) => member,
                Turn::First(work) => {
                    let alarm = Alarm::new(self.shared, self.members.vacant_key());
                    self.members.insert((work, alarm))
                }
            };
            let Some((work, alarm)) = self.members.get_mut(member) else { continue };
            let fate = if !work.stays && is_behind() { Fate::Leaves } else { work.take_turn(alarm) };
            match fate {
                Fate::Waits => {}
                Fate::Ends => drop(self.members.remove(member)),
                Fate::Leaves => drop(self.shared.runtime.spawn(self.members.remove(member).0.future)),
            }
        }
    }
}

impl Drop for Roster<'_> {
    fn drop(&mut self) {
        let agenda = self.shared.agenda.lock().take().unwrap_or_default();
        let waiting = agenda.turns.into_iter().filter_map(|turn| match turn {
            Turn::First(work) => Some(work),
            Turn::Next(_) => None,
        });
        for work in self.members.drain().map(|(work, _)| work).chain(waiting) {
            self.shared.runtime.spawn(work.future);
        }
    }
}

enum Fate {
    Waits,
    Ends,
    Leaves,
}

impl Work {
    fn take_turn(&mut self, alarm: &Arc<Alarm>) -> Fate {
        alarm.is_due.swap(false, Ordering::AcqRel);
        let waker = Waker::from(alarm.clone());
        IS_LEAVING.set(Some(false));
        let poll = || self.future.as_mut().poll(&mut Context::from_waker(&waker));
        match (catch_unwind(AssertUnwindSafe(poll)), IS_LEAVING.take()) {
            (Ok(Poll::Pending), Some(true)) => Fate::Leaves,
            // The host comes after it in each round, and would never have the budget to read or write.
            (Ok(Poll::Pending), _) if !self.stays && !has_budget_remaining() => Fate::Leaves,
            (Ok(Poll::Pending), _) => Fate::Waits,
            (Ok(Poll::Ready(())) | Err(_), _) => Fate::Ends,
        }
    }
}

#[cfg(test)]
mod tests;
