//! The thread that a test server runs on, apart from the test's own runtime and clock.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use tokio::runtime::{self, Handle};
use tokio_util::sync::CancellationToken;

use crate::Error;

/// A debug build's futures are large. Only what is used of it takes memory.
const STACK_BYTES: usize = 8 << 20;

/// Dropping it drops every task, and waits for its threads.
pub(super) struct Host {
    runtime: Handle,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl Host {
    pub(super) fn start() -> Result<Self, Error> {
        let (stop, (started, runtime)) = (CancellationToken::new(), mpsc::channel());
        let stopped = stop.clone().cancelled_owned();
        // Made on its thread, because a runtime may not be dropped within another.
        let serve = move || match runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                _ = started.send(Ok(runtime.handle().clone()));
                runtime.block_on(stopped);
            }
            Err(error) => _ = started.send(Err(error)),
        };
        let thread = thread::Builder::new().name("keelson".into()).stack_size(STACK_BYTES).spawn(serve);
        let thread = Some(thread.map_err(Error::cannot_run)?);
        Ok(Self { runtime: runtime.recv().map_err(panicked)?.map_err(Error::cannot_run)?, stop, thread })
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        self.runtime.spawn(work).await.map_err(panicked)?
    }

    /// Unlike Tokio's, it may be called within a runtime.
    pub(super) fn block_on<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let (done, outcome) = mpsc::channel();
        self.runtime.spawn(async move { _ = done.send(work.await) });
        outcome.recv().map_err(panicked)?
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.stop.cancel();
        drop(self.thread.take().map(JoinHandle::join));
    }
}

fn panicked<E>(_: E) -> Error {
    Error::new("the server's thread has panicked", "report that as a bug")
}
