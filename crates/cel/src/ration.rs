//! A trial of work on a small ration, which tells cheap work from dear before much of it is done.
//!
//! The ration is the thread's, so that the code between a caller and its expressions need not pass it on.

use std::cell::Cell;

use crate::EvalError;

/// In units of evaluation cost.
const RATION: u64 = 50_000;

thread_local! {
    /// `None` outside a trial.
    static LEFT: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Runs `work`, unless its expressions and patterns need more than a few milliseconds.
///
/// Past that point they all fail at once, and the result is thrown away. So `work` must leave no trace
/// of what it found once [`is_cut_short`] holds.
pub fn if_cheap<T>(work: impl FnOnce() -> T) -> Option<T> {
    /// Ends the trial even in a panic, or later work on the thread would fail.
    struct Trial(Option<u64>);
    impl Drop for Trial {
        fn drop(&mut self) {
            LEFT.set(self.0);
        }
    }
    let _trial = Trial(LEFT.replace(Some(RATION)));
    Some(work()).filter(|_| !is_cut_short())
}

/// Whether this thread is in an [`if_cheap`] that has run out.
pub fn is_cut_short() -> bool {
    LEFT.get() == Some(0)
}

/// For work that knows itself to be dear. Gives whether it may go on, which it may outside a trial.
pub fn may_be_dear() -> bool {
    draw(u64::MAX).is_ok()
}

/// Pays for work that is about to be done.
pub(crate) fn draw(units: u64) -> Result<(), EvalError> {
    LEFT.set(LEFT.get().map(|left| left.saturating_sub(units)));
    if is_cut_short() { Err(EvalError::OutOfBudget) } else { Ok(()) }
}

/// Pays for one pass over a text.
pub(crate) fn draw_for_bytes(length: usize) -> Result<(), EvalError> {
    draw(length as u64 / 64)
}
