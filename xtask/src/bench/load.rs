//! Ways to send requests: as fast as they are answered, or at a fixed pace.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, sleep_until, timeout};

pub(super) const IN_FLIGHT: usize = 32;
/// However slow they are, each lane sends so many requests.
const LEAST_ROUNDS: usize = 3;
const MOST_PACED: usize = 2000;
const PATIENCE: Duration = Duration::from_mins(1);
const REQUEST_LIMIT: Duration = Duration::from_mins(10);

#[derive(Clone, Copy)]
pub(super) struct Load {
    amount: Amount,
    pub(super) in_flight: usize,
    /// What one request's cost is divided by.
    pub(super) units: usize,
    /// For the row's title.
    pub(super) size: Option<usize>,
    /// Whether later rows need it to have run.
    pub(super) is_needed: bool,
}

#[derive(Clone, Copy)]
enum Amount {
    Exactly(usize),
    Timed { most_each_second: usize },
}

impl Load {
    pub(super) fn exactly(count: usize) -> Self {
        Self { amount: Amount::Exactly(count), in_flight: IN_FLIGHT, units: 1, size: None, is_needed: false }
    }

    /// Ends when the row's time is up, or when so many have been sent for each second of that time.
    pub(super) fn timed(most_each_second: usize) -> Self {
        Self { amount: Amount::Timed { most_each_second }, ..Self::exactly(0) }
    }

    pub(super) fn in_flight(self, in_flight: usize) -> Self {
        Self { in_flight, ..self }
    }

    pub(super) fn units(self, units: usize) -> Self {
        Self { units, ..self }
    }

    pub(super) fn sized(self, size: usize) -> Self {
        Self { size: Some(size), ..self }
    }

    pub(super) fn needed(self) -> Self {
        Self { is_needed: true, ..self }
    }

    /// Gives how many were sent. Each lane sends its own indices in order: those that leave its
    /// number when divided by `in_flight`.
    pub(super) async fn drive(
        self,
        length: Duration,
        request: impl AsyncFn(usize) -> Result<()>,
    ) -> Result<usize> {
        let (count, ends) = match self.amount {
            Amount::Exactly(count) => (count, None),
            Amount::Timed { most_each_second } => {
                ((most_each_second as f64 * length.as_secs_f64()) as usize, Some(Instant::now() + length))
            }
        };
        let sent = Cell::new(0);
        let lane = async |first| {
            for (round, index) in (first..count).step_by(self.in_flight).enumerate() {
                if round >= LEAST_ROUNDS && ends.is_some_and(|ends| Instant::now() > ends) {
                    break;
                }
                timeout(REQUEST_LIMIT, request(index)).await??;
                sent.set(sent.get() + 1);
            }
            anyhow::Ok(())
        };
        try_join_all((0..self.in_flight).map(lane)).await?;
        Ok(sent.get())
    }
}

/// Work that is not measured.
pub(super) async fn each(count: usize, request: impl AsyncFn(usize) -> Result<()>) -> Result<()> {
    Load::exactly(count).drive(Duration::ZERO, request).await.map(drop)
}

/// Sends one in each period, whether or not the earlier ones are answered, so that a pause hides none.
pub(super) async fn paced<T>(
    period: Duration,
    length: Duration,
    request: impl AsyncFn(usize) -> Result<T>,
) -> Result<Vec<T>> {
    let (began, request) = (Instant::now(), &request);
    let due = |index: usize| async move {
        sleep_until((began + period.mul_f64(index as f64)).into()).await;
        index
    };
    stream::iter(0..length.div_duration_f64(period).round() as usize)
        .then(due)
        .map(|index| async move { timeout(REQUEST_LIMIT, request(index)).await? })
        .buffer_unordered(MOST_PACED)
        .try_collect()
        .await
}

pub(super) async fn latency<T>(request: impl Future<Output = Result<T>>) -> Result<Duration> {
    let began = Instant::now();
    request.await.map(|_| began.elapsed())
}

pub(super) fn percentile(percent: usize, times: impl IntoIterator<Item = Duration>) -> Result<Duration> {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort();
    times.get((times.len() * percent).div_ceil(100).saturating_sub(1)).copied().context("nothing was timed")
}

/// Repeats an attempt until it passes, because stock takes a moment to notice a change.
pub(super) async fn until<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        match attempt().await {
            Err(_) if began.elapsed() < PATIENCE => sleep(Duration::from_millis(200)).await,
            outcome => return outcome,
        }
    }
}

/// Runs on a thread of its own, so that the time to read large answers is not taken for others' latency.
pub(super) async fn apart<T: Send + 'static>(
    work: impl AsyncFnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(move || runtime()?.block_on(work())).await?
}

pub(super) fn runtime() -> Result<Runtime> {
    Ok(Builder::new_current_thread().enable_all().build()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_nearest_rank() {
        for (percent, count, expected) in
            [(99, 100, 99), (99, 10, 10), (99, 1000, 990), (50, 3, 2), (50, 1, 1)]
        {
            let times = (1..=count).rev().map(Duration::from_secs);
            assert_eq!(percentile(percent, times).unwrap().as_secs(), expected);
        }
        assert!(percentile(99, []).is_err());
    }
}
