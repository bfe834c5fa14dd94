//! Gives the system back the memory that the program no longer needs.

use std::time::Duration;

const INTERVAL: Duration = Duration::from_secs(1);
/// With more work than this in an interval, what is free is about to be used again.
const QUIET: Duration = Duration::from_millis(250);

/// The allocator does that only in the course of allocating, so it would keep a burst's memory through
/// the calm that follows. This acts on the whole process, so it is not for a library to call.
pub(crate) async fn keep_small() {
    let runtime = tokio::runtime::Handle::current().metrics();
    let worked = || (0..runtime.num_workers()).map(|worker| runtime.worker_total_busy_duration(worker));
    let mut earlier = Duration::ZERO;
    loop {
        tokio::time::sleep(INTERVAL).await;
        let total: Duration = worked().sum();
        if total.saturating_sub(std::mem::replace(&mut earlier, total)) < QUIET {
            mimalloc::collect(true);
        }
    }
}
