//! Gathers what is queued for another server into batches.

use std::time::Duration;

use tokio::sync::mpsc::Receiver;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// The next batch: `size` items, or those that came within `wait` of the first. Once `closing` is
/// cancelled it gives what is left without waiting, and then `None`. An empty queue sets no timer.
pub(crate) async fn next<T>(
    queue: &mut Receiver<T>,
    size: usize,
    wait: Duration,
    closing: &CancellationToken,
) -> Option<Vec<T>> {
    let first = closing.run_until_cancelled(queue.recv()).await.flatten();
    let mut batch = vec![first.or_else(|| queue.try_recv().ok())?];
    if !wait.is_zero() {
        let fill = async {
            while batch.len() < size
                && let Some(item) = queue.recv().await
            {
                batch.push(item);
            }
        };
        closing.run_until_cancelled(timeout(wait, fill)).await;
    }
    let room = size.saturating_sub(batch.len());
    batch.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(room));
    Some(batch)
}
