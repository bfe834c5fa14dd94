//! Cost, in the units that Kubernetes counts: what an expression may cost, and what a call did cost.
//!
//! The estimate decides which definitions are accepted, so it agrees with kube-apiserver's to the unit,
//! even where that one is not a true bound.

mod estimate;
mod price;
mod trail;

pub(crate) use estimate::estimate;
pub(crate) use price::Price;

use crate::expr::Fold;

/// What making a list costs, beside its items.
pub(crate) const NEW_LIST: u64 = 10;
pub(crate) const NEW_MAP: u64 = 30;

/// What a comprehension costs beside its range, filter and body. The language defines each as a loop over
/// an accumulator, and these are that loop's own reads and calls.
pub(crate) struct Overhead {
    /// For the empty accumulator. It is estimated, but never charged.
    start: u64,
    /// Before each item.
    pub(crate) test: u64,
    /// For each value that is taken in.
    pub(crate) step: u64,
    pub(crate) finish: u64,
}

impl Overhead {
    pub(crate) fn of(fold: Fold) -> Self {
        let (start, test, step, finish) = match fold {
            Fold::All => (0, 2, 1, 1),
            Fold::Exists => (0, 3, 1, 1),
            Fold::ExistsOne => (0, 0, 2, 2),
            Fold::List => (NEW_LIST, 0, NEW_LIST + 2, 1),
            Fold::Values => (NEW_MAP, 0, 3, 1),
            Fold::Entries => (NEW_MAP, 0, 2, 1),
        };
        Self { start, test, step, finish }
    }
}

/// Bounds on a number of characters, bytes, items or entries.
#[derive(Clone, Copy, Debug)]
struct Size {
    min: u64,
    max: u64,
}

impl Size {
    const UNKNOWN: Self = Self::up_to(u64::MAX);

    const fn up_to(max: u64) -> Self {
        Self { min: 0, max }
    }

    const fn exactly(size: u64) -> Self {
        Self { min: size, max: size }
    }

    fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    fn plus(self, other: Self) -> Self {
        Self { min: self.min.saturating_add(other.min), max: self.max.saturating_add(other.max) }
    }

    fn times(self, other: Self) -> Self {
        Self { min: self.min.saturating_mul(other.min), max: self.max.saturating_mul(other.max) }
    }

    fn map(self, bound: impl Fn(u64) -> u64) -> Self {
        Self { min: bound(self.min), max: bound(self.max) }
    }
}

fn total(costs: impl IntoIterator<Item = u64>) -> u64 {
    costs.into_iter().fold(0, u64::saturating_add)
}
