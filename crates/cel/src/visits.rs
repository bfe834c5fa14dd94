//! A bound on the work that cost overlooks: walking the insides of lists and maps.
//!
//! Comparing two lists is priced by their lengths alone, and each of a million items can be the whole object.
//! The count is the thread's, like the [ration](crate::ration), so that values need not carry it.

use std::cell::Cell;

use crate::{EvalError, ration};

/// For one [`crate::Budget`]. It is a few seconds' work.
pub(crate) const ALLOWANCE: u64 = 100_000_000;

thread_local! {
    static LEFT: Cell<u64> = const { Cell::new(u64::MAX) };
}

/// Runs `work` on an allowance, and gives what is left of that. If nothing is, the result means nothing.
pub(crate) fn within<T>(allowance: u64, work: impl FnOnce() -> T) -> (T, u64) {
    struct Outer(u64);
    impl Drop for Outer {
        fn drop(&mut self) {
            LEFT.set(self.0);
        }
    }
    let _outer = Outer(LEFT.replace(allowance));
    (work(), LEFT.get())
}

/// Pays for visiting so many values.
pub(crate) fn count(values: usize) -> Result<(), EvalError> {
    reserve(values as u64).and_then(|()| ration::draw(values as u64))
}

/// Pays for the worst case of work that draws its own ration.
pub(crate) fn reserve(steps: u64) -> Result<(), EvalError> {
    LEFT.set(LEFT.get().saturating_sub(steps));
    if LEFT.get() == 0 { Err(EvalError::OutOfBudget) } else { Ok(()) }
}

/// Pays for one value that has so many bytes to read.
pub(crate) fn count_one(bytes: usize) -> Result<(), EvalError> {
    count(1 + bytes / 64)
}
