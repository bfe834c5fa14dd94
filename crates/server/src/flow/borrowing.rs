//! Moves seats from the levels that leave them empty to those that want more.

use std::time::{Duration, Instant};

pub(super) const PERIOD: Duration = Duration::from_secs(10);
/// The share of past demand that is remembered after a period. Half is gone in five minutes.
const MEMORY: f64 = 0.977;

/// What a level's configuration entitles it to.
#[derive(Clone, Copy, Default)]
pub(super) struct Allowance {
    pub(super) nominal: u32,
    /// What it never lends.
    pub(super) lower: u32,
    /// With all that it may borrow.
    pub(super) upper: u32,
}

/// The seats that a level's requests have or wait for, over time.
pub(super) struct Demand {
    seats: u32,
    peak: u32,
    began: Instant,
    changed: Instant,
    /// The integrals of `seats` and of its square, since `began`.
    moments: [f64; 2],
    pub(super) last: Period,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Period {
    pub(super) peak: u32,
    pub(super) average: f64,
    pub(super) deviation: f64,
    /// Rises at once, and falls slowly.
    pub(super) smoothed: f64,
}

impl Demand {
    pub(super) fn new(now: Instant) -> Self {
        Self { seats: 0, peak: 0, began: now, changed: now, moments: [0.0; 2], last: Period::default() }
    }

    pub(super) fn set(&mut self, seats: u32, now: Instant) {
        let (before, lasted) = (f64::from(self.seats), (now - self.changed).as_secs_f64());
        self.moments = [self.moments[0] + before * lasted, self.moments[1] + before * before * lasted];
        (self.seats, self.peak, self.changed) = (seats, self.peak.max(seats), now.max(self.changed));
    }

    /// No timer calls this, so on a quiet server one period may stand for many.
    pub(super) fn end_period(&mut self, now: Instant) -> Period {
        self.set(self.seats, now);
        let length = (now - self.began).as_secs_f64().max(f64::MIN_POSITIVE);
        let [average, square] = self.moments.map(|moment| moment / length);
        let deviation = (square - average * average).max(0.0).sqrt();
        let (recent, kept) = (average + deviation, MEMORY.powf(length / PERIOD.as_secs_f64()));
        let smoothed = recent.max(kept * self.last.smoothed + (1.0 - kept) * recent);
        self.last = Period { peak: self.peak, average, deviation, smoothed };
        (self.peak, self.began, self.moments) = (self.seats, now, [0.0; 2]);
        self.last
    }
}

#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub(super) allowance: Allowance,
    pub(super) demand: Period,
    pub(super) is_exempt: bool,
}

impl Claim {
    /// As much of its own as it has used. An exempt level takes what it likes.
    fn due(self) -> f64 {
        let Allowance { nominal, lower, .. } = self.allowance;
        lower.max(if self.is_exempt { self.demand.peak } else { self.demand.peak.min(nominal) }).into()
    }

    pub(super) fn target(self) -> f64 {
        self.due().max(self.demand.smoothed)
    }

    /// Up to 1, `plenty` goes from the lower limit to what is due. Past that, it multiplies the target.
    fn grant(self, plenty: f64) -> f64 {
        let (lower, upper) = (f64::from(self.allowance.lower), f64::from(self.allowance.upper));
        match plenty - 1.0 {
            _ if self.is_exempt => self.due(),
            ..0.0 => lower + plenty * (self.due() - lower),
            fraction => (fraction * self.target()).min(upper).max(self.due()),
        }
    }
}

/// Each level's limit, and the fraction of its target that a level between its bounds gets.
pub(super) fn divide(claims: &[Claim]) -> (Vec<u32>, f64) {
    let total: f64 = claims.iter().map(|claim| f64::from(claim.allowance.nominal)).sum();
    let (mut fits, mut exceeds) = (0.0, total + 2.0);
    for _ in 0..48 {
        let plenty = f64::midpoint(fits, exceeds);
        let granted: f64 = claims.iter().map(|claim| claim.grant(plenty)).sum();
        *(if granted <= total { &mut fits } else { &mut exceeds }) = plenty;
    }
    (claims.iter().map(|claim| claim.grant(fits).round() as u32).collect(), (fits - 1.0).max(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each level is its lower, nominal and upper limits, and its steady demand. The first is exempt.
    #[track_caller]
    fn check(levels: [[u32; 4]; 3], expected: [u32; 3]) {
        let claims = levels.iter().enumerate().map(|(index, &[lower, nominal, upper, peak])| Claim {
            allowance: Allowance { nominal, lower, upper },
            demand: Period { peak, smoothed: peak.into(), ..Period::default() },
            is_exempt: index == 0,
        });
        assert_eq!(divide(&claims.collect::<Vec<_>>()).0, expected);
    }

    #[test]
    fn a_busy_level_borrows_what_may_be_lent_up_to_its_own_limit() {
        check([[0; 4], [10, 50, 150, 0], [50, 50, 150, 500]], [0, 10, 90]);
        check([[0; 4], [10, 50, 150, 0], [50, 50, 60, 500]], [0, 40, 60]);
    }

    #[test]
    fn a_lender_that_is_busy_keeps_its_own() {
        check([[0; 4], [10, 50, 150, 50], [50, 50, 150, 500]], [0, 50, 50]);
    }

    #[test]
    fn exempt_requests_take_only_what_may_be_lent() {
        check([[0, 0, 100, 20], [10, 50, 150, 50], [50, 50, 150, 500]], [20, 30, 50]);
        check([[0, 0, 100, 900], [10, 50, 150, 50], [50, 50, 150, 500]], [900, 10, 50]);
    }

    #[test]
    fn demand_is_remembered_and_then_forgotten() {
        let start = Instant::now();
        let mut demand = Demand::new(start);
        demand.set(10, start);
        demand.set(0, start + PERIOD / 2);
        let busy = demand.end_period(start + PERIOD);
        assert_eq!((busy.peak, busy.average, busy.deviation, busy.smoothed), (10, 5.0, 5.0, 10.0));
        assert!((4.9..5.1).contains(&demand.end_period(start + PERIOD * 31).smoothed));
    }
}
