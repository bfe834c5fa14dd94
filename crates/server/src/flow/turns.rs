//! Shares the processors among large lists, and keeps one thread free of them.
//!
//! Seats bound how many lists are open. That says nothing of cores: six lists on two would leave a
//! Lease renewal behind three of them at each of its steps. So a list works in turns, each of which
//! lasts until it next yields or waits. No turn is held while a client is slow.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use futures_util::future::Either;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Flows are hashed into lanes, and lanes alternate. So a flow gains nothing by opening more lists.
const LANES: usize = 61;

pub(super) struct Turns {
    all: Semaphore,
    lanes: [Semaphore; LANES],
}

/// Where work takes its turns. The default is for small work, which needs none.
#[derive(Clone, Default)]
pub(crate) struct Lane(Option<(Arc<Turns>, usize)>);

impl Turns {
    pub(super) fn new() -> Self {
        let threads = Handle::try_current().map_or(1, |runtime| runtime.metrics().num_workers());
        let at_once = (threads - 1).max(1);
        Self { all: Semaphore::new(at_once), lanes: std::array::from_fn(|_| Semaphore::new(at_once)) }
    }

    pub(super) fn lane(self: &Arc<Self>, flow: u64) -> Lane {
        Lane(Some((self.clone(), (flow % LANES as u64) as usize)))
    }

    async fn run<F: Future>(self: Arc<Self>, lane: usize, work: F) -> F::Output {
        let mut work = pin!(work);
        loop {
            let mut turn = Some([take(&self.lanes[lane]).await, take(&self.all).await]);
            // Ready with `None` when the work is woken again, and needs another turn.
            let step = poll_fn(|context| match turn.take() {
                Some(_turn) => work.as_mut().poll(context).map(Some),
                None => Poll::Ready(None),
            });
            if let Some(output) = step.await {
                return output;
            }
        }
    }
}

impl Lane {
    /// It must be polled whenever it is woken, or others would wait for a turn that it was given.
    pub(crate) fn pace<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        match &self.0 {
            None => Either::Left(work),
            Some((turns, lane)) => Either::Right(Box::pin(turns.clone().run(*lane, work))),
        }
    }
}

async fn take(turns: &Semaphore) -> Option<SemaphorePermit<'_>> {
    if let Ok(turn) = turns.try_acquire() {
        return Some(turn);
    }
    let turn = turns.acquire().await.ok();
    // Lists that hand turns to each other would otherwise keep their thread from looking at its sockets.
    tokio::task::yield_now().await;
    turn
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn work_needs_a_turn_and_holds_none_while_it_waits() {
        let turns = Arc::new(Turns::new());
        let lane = turns.lane(1);
        let mut stalled = pin!(lane.pace(std::future::pending::<()>()));
        assert_eq!(stalled.as_mut().now_or_never(), None);

        let taken = turns.all.try_acquire().unwrap();
        let mut eager = pin!(lane.pace(async { 7 }));
        assert_eq!(eager.as_mut().now_or_never(), None);
        drop(taken);
        assert_eq!(eager.await, 7);
    }
}
