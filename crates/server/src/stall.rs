//! Cuts off a client that takes nothing of its answer.
//!
//! hyper stops polling a body when it has no room to send. So neither the body nor a timer in it can end
//! the wait, and what is buffered would stay for as long as the client does. Only dropping the future
//! that serves the body lets go: that resets the stream in HTTP/2, and closes the connection in HTTP/1.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;
use tokio::time::{Sleep, sleep};

use crate::response::Response;

tokio::task_local! {
    static WAIT: RefCell<Wait>;
}

/// Whether it is the client's turn. The clock starts only if hyper has to wait, which is rare.
enum Wait {
    No,
    For(Duration),
    Until(Pin<Box<Sleep>>),
}

/// Marks a response whose reader may pause at will, as one who pages through a log does.
#[derive(Clone)]
pub(crate) struct Unhurried;

pub(crate) fn unhurried(mut response: Response) -> Response {
    response.extensions_mut().insert(Unhurried);
    response
}

/// Says how long the client has to make room for what the body just gave. `None` if it gave nothing.
pub(crate) fn allow(patience: Option<Duration>) {
    _ = WAIT.try_with(|wait| wait.replace(patience.map_or(Wait::No, Wait::For)));
}

/// Runs `serving` until it ends, or its client has used up what was [allowed](allow).
pub(crate) fn guard<F: Future<Output = ()>>(serving: F) -> impl Future<Output = ()> {
    WAIT.scope(RefCell::new(Wait::No), Guarded { serving })
}

pin_project! {
    // An async block would hold the future twice.
    struct Guarded<F> {
        #[pin]
        serving: F,
    }
}

impl<F: Future<Output = ()>> Future for Guarded<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if self.project().serving.poll(context).is_ready() {
            return Poll::Ready(());
        }
        WAIT.with(|wait| {
            let wait = &mut *wait.borrow_mut();
            if let Wait::For(patience) = *wait {
                *wait = Wait::Until(Box::pin(sleep(patience)));
            }
            let Wait::Until(alarm) = wait else { return Poll::Pending };
            alarm.as_mut().poll(context).map(|()| tracing::debug!("a client that reads nothing is cut off"))
        })
    }
}
