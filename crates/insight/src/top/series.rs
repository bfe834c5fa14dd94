//! Requests, bytes and refusals in each step of the last five minutes.

use std::time::Duration;

use keelson_object::{Map, Value};

use super::number;

pub(super) const STEP_SECONDS: u64 = 5;
const STEPS: u64 = 60;
pub(super) const WINDOW: Duration = Duration::from_secs(STEPS * STEP_SECONDS);
/// The whole steps that count for the current rate, beside the one in progress.
const RATE_STEPS: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Measure {
    Requests,
    Bytes,
    Refusals,
}

impl Measure {
    pub(super) const ALL: [(&'static str, Self); 3] =
        [("requests", Self::Requests), ("bytes", Self::Bytes), ("refusals", Self::Refusals)];
}

/// By [`Measure`].
pub(super) type Counts = [u64; 3];

#[derive(Clone)]
pub(super) struct Series {
    /// The number of the newest step.
    newest: u64,
    sums: Counts,
    ring: Box<[Counts; STEPS as usize]>,
}

impl Default for Series {
    fn default() -> Self {
        Self { newest: 0, sums: Counts::default(), ring: Box::new([Counts::default(); STEPS as usize]) }
    }
}

impl Series {
    pub(super) fn add(&mut self, counts: Counts, now: Duration) {
        self.advance(now);
        let step = &mut self.ring[slot(self.newest)];
        for ((sum, step), count) in self.sums.iter_mut().zip(step).zip(counts) {
            *sum += count;
            *step += count;
        }
    }

    /// Forgets the steps that have left the window.
    pub(super) fn advance(&mut self, now: Duration) {
        let current = now.as_secs() / STEP_SECONDS;
        for step in self.newest + 1..=current.min(self.newest + STEPS) {
            let expired = std::mem::take(&mut self.ring[slot(step)]);
            self.sums.iter_mut().zip(expired).for_each(|(sum, count)| *sum -= count);
        }
        self.newest = self.newest.max(current);
    }

    pub(super) fn sum(&self, measure: Measure) -> u64 {
        self.sums[measure as usize]
    }

    /// Oldest first.
    fn steps(&self, measure: Measure) -> impl DoubleEndedIterator<Item = u64> {
        (1..=STEPS).map(move |offset| self.ring[slot(self.newest + offset)][measure as usize])
    }

    fn requests_per_second(&self, now: Duration) -> f64 {
        let requests: u64 = self.steps(Measure::Requests).rev().take(RATE_STEPS as usize + 1).sum();
        let since = Duration::from_secs(self.newest.saturating_sub(RATE_STEPS) * STEP_SECONDS);
        let rate = requests as f64 / now.saturating_sub(since).as_secs_f64().max(1.0);
        (rate * 100.0).round() / 100.0
    }

    /// It must have been advanced to `now`.
    pub(super) fn to_value(&self, now: Duration) -> Value {
        let each = Measure::ALL.into_iter();
        let series =
            each.clone().map(|(name, measure)| (name, self.steps(measure).map(number).collect::<Value>()));
        let mut shown: Map = each.map(|(name, measure)| (name, number(self.sum(measure)))).collect();
        shown.insert("series", series.collect::<Map>());
        shown.insert("requestsPerSecond", self.requests_per_second(now));
        shown.into()
    }
}

fn slot(step: u64) -> usize {
    (step % STEPS) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_leave_the_window_step_by_step() {
        let (mut series, at) = (Series::default(), Duration::from_secs);
        for (second, requests) in [(0, 1), (4, 2), (5, 4), (290, 8), (299, 16), (294, 32)] {
            series.add([requests, 0, 0], at(second));
        }
        let steps: Vec<_> = series.steps(Measure::Requests).collect();
        assert_eq!((&steps[..3], &steps[57..]), (&[3, 4, 0][..], &[0, 8, 48][..]));
        assert_eq!(series.requests_per_second(at(299)), 4.0);
        for (second, left) in [(299, 63), (300, 60), (305, 56), (594, 48), (100_000, 0)] {
            series.advance(at(second));
            assert_eq!((series.sum(Measure::Requests), series.steps(Measure::Requests).sum()), (left, left));
        }
    }
}
