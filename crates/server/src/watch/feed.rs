//! The encoded events of one watch, with its bookmarks and its end.

use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::OptionFuture;
use keelson_metrics::Counter;
use keelson_object::schema::Shared;
use keelson_object::{Status, protobuf};
use keelson_registry::{Event, Revision, Served, Watching};
use keelson_types::meta::v1 as meta;
use tokio::time::{Instant, Sleep, sleep_until};

use crate::drain::WatchEnd;
use crate::faults::Expiry;
use crate::flow::Seat;
use crate::media::Format;
use crate::render::Presenter;

const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Feed {
    watching: Watching,
    presenter: Presenter,
    sharing_key: Option<u64>,
    allows_bookmarks: bool,
    /// The revision of the last event or bookmark. `None` before the first.
    told: Option<Revision>,
    deadline: Option<Instant>,
    /// Rings for the next bookmark, or at the deadline.
    alarm: Pin<Box<Sleep>>,
    end: WatchEnd,
    has_ended: bool,
    sent: Counter,
    /// Held for the initial events, but not past this time, however slowly they are read.
    seat: Option<Box<(Seat, Instant)>>,
    /// On a test server, the faults that may end it.
    pub(super) expiry: Option<Box<Expiry>>,
}

impl Feed {
    pub(super) fn new(
        watching: Watching,
        presenter: Presenter,
        allows_bookmarks: bool,
        lifetime: Option<Duration>,
        end: WatchEnd,
        sent: Counter,
    ) -> Self {
        let deadline = lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime));
        Self {
            sharing_key: presenter.sharing_key(),
            watching,
            presenter,
            allows_bookmarks,
            told: None,
            deadline,
            alarm: Box::pin(sleep_until(next_alarm(deadline))),
            end,
            has_ended: false,
            sent,
            seat: None,
            expiry: None,
        }
    }

    pub(super) fn occupy(&mut self, seat: Seat, at_most: Duration) {
        self.seat = self.holds_snapshot().then(|| Box::new((seat, Instant::now() + at_most)));
    }

    /// Waits for at least one frame. `None` once the watch is over. Dropping the future loses nothing.
    pub(super) async fn next(&mut self) -> Option<Vec<Bytes>> {
        while !self.has_ended {
            let frames = self.step().await;
            if !frames.is_empty() {
                return Some(frames);
            }
        }
        None
    }

    /// Whether initial events are still to come.
    pub(super) fn holds_snapshot(&self) -> bool {
        !self.has_ended && self.watching.reached().is_none()
    }

    /// Waits for the next thing to happen, which may make no frame.
    pub(super) async fn step(&mut self) -> Vec<Bytes> {
        let Some(lane) = self.seat.as_ref().map(|seated| seated.0.lane.clone()) else {
            return self.make_frames().await;
        };
        let frames = Box::pin(lane.pace(self.make_frames())).await;
        if !self.holds_snapshot() || self.seat.as_ref().is_some_and(|seated| seated.1 < Instant::now()) {
            self.seat = None;
        }
        frames
    }

    async fn make_frames(&mut self) -> Vec<Bytes> {
        let mut frames = Vec::new();
        if let Err(status) = self.advance(&mut frames).await {
            self.has_ended = true;
            let status = Served::from_tree(status.to_value(), &Shared::Static(&meta::STATUS));
            frames.extend(status.and_then(|status| self.frame("ERROR", &status)));
        }
        frames
    }

    async fn advance(&mut self, frames: &mut Vec<Bytes>) -> Result<(), Status> {
        // History cannot move on under the initial events, which come from a snapshot.
        let expiry =
            self.expiry.as_deref_mut().and_then(|it| Some(Box::pin(it.after(self.watching.reached()?))));
        tokio::select! {
            biased;
            () = &mut self.end.turn => self.has_ended = true,
            Some(expired) = OptionFuture::from(expiry) => return Err(expired),
            () = &mut self.alarm => {
                self.has_ended = Some(self.alarm.deadline()) == self.deadline;
                self.alarm.as_mut().reset(next_alarm(self.deadline));
            }
            batch = self.watching.next() => {
                let Some((events, end_of_list)) = batch? else {
                    self.has_ended = true;
                    return Ok(());
                };
                self.sent.add(events.len() as u64);
                for event in &events {
                    frames.push(self.event_frame(event)?);
                    self.told = Some(event.entry.revision);
                }
                if let Some(bookmark) = end_of_list {
                    frames.push(self.frame("BOOKMARK", &bookmark)?);
                    self.told = self.watching.reached();
                }
                return Ok(());
            }
        }
        // A last bookmark lets the client resume where history is sure to reach.
        let news =
            self.watching.reached().filter(|reached| self.allows_bookmarks && Some(*reached) > self.told);
        if let Some(reached) = news {
            frames.push(self.frame("BOOKMARK", &self.watching.bookmark(reached)?)?);
            self.told = news;
        }
        Ok(())
    }

    fn event_frame(&self, event: &Event) -> Result<Bytes, Status> {
        let encode = || self.frame(event.kind.as_str(), &self.watching.object(event)?);
        match self.sharing_key {
            Some(key) => event.encoded(key, encode),
            None => encode(),
        }
    }

    fn frame(&self, event_type: &str, object: &Served) -> Result<Bytes, Status> {
        let mut frame = Vec::new();
        if self.presenter.format() == Format::Protobuf {
            let write = |type_meta: protobuf::TypeMeta<'_>, message: &[u8]| {
                protobuf::watch_event(event_type, type_meta, message, &mut frame);
            };
            self.presenter.with_message(object, write)?;
        } else {
            for part in [r#"{"type":""#, event_type, r#"","object":"#] {
                frame.extend_from_slice(part.as_bytes());
            }
            self.presenter.write_json(object, self.told.is_none(), &mut frame)?;
            frame.extend_from_slice(b"}\n");
        }
        // It may be kept for other watchers, and only its length is counted against their budget.
        Ok(frame.into_boxed_slice().into())
    }
}

fn next_alarm(deadline: Option<Instant>) -> Instant {
    let bookmark = Instant::now() + BOOKMARK_INTERVAL;
    deadline.map_or(bookmark, |deadline| deadline.min(bookmark))
}
