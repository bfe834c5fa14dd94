//! A watch as the body of a response.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use keelson_object::Status;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::Feed;
use crate::deadline::timed_out;

type Writes = BoxStream<'static, Result<Bytes, Status>>;

/// A client that stops reading stops the polling of its body too. That costs nothing, except during the
/// initial events, which hold a snapshot. So a task makes those, and waits `patience` for room for each.
pub(super) fn writes(mut feed: Feed, patience: Duration) -> Writes {
    if !feed.holds_snapshot() {
        return changes(feed);
    }
    let (sender, mut receiver) = mpsc::channel(1);
    let lister = tokio::spawn(async move {
        while feed.holds_snapshot() {
            let room = timeout(patience, sender.reserve()).await.ok()?.ok()?;
            let frames = feed.step().await;
            if !frames.is_empty() {
                room.send(Ok(joined(frames)));
            }
            tokio::task::yield_now().await;
        }
        Some(feed)
    });
    let rest = stream::once(lister).flat_map(|listed| match listed {
        Ok(Some(feed)) => changes(feed),
        _ => stream::iter([Err(timed_out())]).boxed(),
    });
    stream::poll_fn(move |context| receiver.poll_recv(context)).chain(rest).boxed()
}

fn changes(feed: Feed) -> Writes {
    stream::unfold(feed, |mut feed| async { Some((Ok(joined(feed.next().await?)), feed)) }).boxed()
}

/// Events that are ready together go out in one write. A lone one is not copied.
fn joined(frames: Vec<Bytes>) -> Bytes {
    match <[Bytes; 1]>::try_from(frames) {
        Ok([only]) => only,
        Err(frames) => frames.concat().into(),
    }
}
