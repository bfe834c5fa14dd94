//! How long a request other than a watch may take, from its body to the last of its answer.

use std::time::Duration;

use futures_util::future::ready;
use futures_util::stream::{self, StreamExt};
use keelson_object::{Reason, Status, time};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use crate::Limits;
use crate::exchange::unrouted;
use crate::flow::Seat;
use crate::query::Query;
use crate::response::{Body, Response};

#[derive(Clone, Copy)]
pub(crate) struct Deadline(Instant);

impl Deadline {
    /// The time that `seat` was waited for counts.
    pub(crate) fn new(limits: &Limits, query: &Query<'_>, seat: &Seat) -> Result<Self, Status> {
        Ok(Self(Instant::now() + time_limit(limits, query)?.saturating_sub(seat.waited)))
    }

    pub(crate) async fn run(
        self,
        work: impl Future<Output = Result<Response, Status>>,
    ) -> Result<Response, Status> {
        Ok(self.begin(work).await?.map(|body| self.bound(body)))
    }

    /// For a stream, which must only start in time.
    pub(crate) async fn begin(
        self,
        work: impl Future<Output = Result<Response, Status>>,
    ) -> Result<Response, Status> {
        timeout_at(self.0, work).await.map_err(|_| timed_out())?
    }

    /// A client that stops reading stops the polling of its body too, and would hold the list's
    /// snapshot for as long as it stays connected. So a task of its own makes the chunks.
    fn bound(self, body: Body) -> Body {
        let Body::Chunks(mut chunks) = body else { return body };
        let (sender, mut receiver) = mpsc::channel(1);
        let producer = tokio::spawn(timeout_at(self.0, async move {
            while let Ok(room) = sender.reserve().await
                && let Some(chunk) = chunks.next().await
            {
                room.send(chunk);
            }
        }));
        let cut_short = stream::once(producer).filter(|end| ready(!matches!(end, Ok(Ok(())))));
        let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
        Body::Chunks(chunks.chain(cut_short.map(|_| Err(timed_out()))).boxed())
    }
}

pub(crate) fn time_limit(limits: &Limits, query: &Query<'_>) -> Result<Duration, Status> {
    let Some(text) = query.get("timeout").filter(|text| !text.is_empty()) else {
        return Ok(limits.request_timeout);
    };
    let refuse =
        || Status::bad_request(format_args!("invalid timeout: {text:?} is not a duration such as 30s"));
    let asked = time::parse_duration(text).ok_or_else(refuse)?;
    Ok(if asked.is_positive() {
        limits.request_timeout.min(asked.unsigned_abs())
    } else {
        limits.request_timeout
    })
}

pub(crate) fn timed_out() -> Status {
    unrouted(Reason::Timeout, "Timeout: request did not complete within the allotted timeout")
}
