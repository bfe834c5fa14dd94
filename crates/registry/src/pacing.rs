//! Moves dear work aside, so that no other request waits behind it.

use std::num::NonZero;
use std::sync::LazyLock;

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;

/// More at once would finish no sooner, and each can hold much memory.
static TURNS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)));

/// Work on a larger body or object can take milliseconds, for which its connection's other requests should not wait.
pub async fn make_way_for(bytes: usize) {
    const QUICK_BYTES: usize = 32 << 10;
    if bytes > QUICK_BYTES {
        keelson_crew::leave().await;
    }
}

/// Runs `work` in place if its CEL is cheap. If not, it starts over on a thread that has handed its other
/// tasks on. See [`keelson_cel::if_cheap`] for what that asks of `work`.
pub async fn paced<T>(work: impl Fn() -> T) -> T {
    if let Some(result) = keelson_cel::if_cheap(&work) {
        return result;
    }
    keelson_crew::leave().await;
    let _turn = TURNS.acquire().await;
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        // A program that embeds the server may have no other thread.
        _ => work(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use keelson_cel::{Bindings, Budget, Environment};

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn other_tasks_run_beside_dear_work() {
        let loops = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(x, ".repeat(5);
        let program = Environment::new().compile(&format!("{loops}true)))))")).unwrap();
        let work = move || {
            program.test(&Bindings::new(), &mut Budget::for_request()).ok()?;
            let (sender, receiver) = mpsc::channel();
            tokio::spawn(async move { sender.send(()) });
            receiver.recv_timeout(Duration::from_secs(60)).ok()
        };
        assert_eq!(tokio::spawn(paced(work)).await.unwrap(), Some(()));
    }
}
