//! A search that goes on, and gives each change as it comes.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use keelson_object::{Status, Value, value};
use keelson_server::Answer;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, sleep_until};

use super::reader::Found;
use super::search::{OUTRUN, Search};

/// What is prepared before the client has read the last.
const BATCH_BYTES: usize = 64 << 10;
/// As a watch ends, so that the credentials are checked again.
const LIFETIME: Duration = Duration::from_secs(30 * 60);
const BOOKMARK_PERIOD: Duration = Duration::from_secs(60);

pub(super) async fn follow(
    search: Search,
    after: Option<u64>,
    has_bookmarks: bool,
) -> Result<Answer, Status> {
    let _place = search.share.begin_stream()?;
    let latest = search.reader.catch_up().await;
    let after = after.unwrap_or(latest).min(latest);
    let follower = Follower {
        search,
        after,
        sent: after,
        found: VecDeque::new(),
        bookmark: has_bookmarks.then_some(latest),
        bookmark_due: None,
        _place,
    };
    let batches = stream::try_unfold(follower, |mut follower| async move {
        let items = follower.next().await?;
        Ok::<_, Status>(items.map(|items| (stream::iter(items).map(Ok), follower)))
    });
    Ok(Answer::Lines(batches.try_flatten().take_until(sleep(LIFETIME)).boxed()))
}

struct Follower {
    search: Search,
    /// How far the log has been scanned.
    after: u64,
    /// The last ID that the client was given.
    sent: u64,
    found: VecDeque<Found>,
    /// To be sent once the scan has passed it. It is the time of asking, which tells of no change.
    bookmark: Option<u64>,
    bookmark_due: Option<Instant>,
    _place: [OwnedSemaphorePermit; 2],
}

impl Follower {
    /// `None` means that the history is closed.
    async fn next(&mut self) -> Result<Option<Vec<Value>>, Status> {
        let mut shelf = self.search.reader.shelf.clone();
        while self.found.is_empty() {
            let latest = shelf.borrow().latest;
            if let Some(id) = self.bookmark.take_if(|id| self.after >= latest.min(*id)) {
                self.bookmark_due = Some(Instant::now() + BOOKMARK_PERIOD);
                return Ok(Some(vec![value!({"id": id.max(self.sent).to_string(), "type": "bookmark"})]));
            }
            let (after, due) = (self.after, self.bookmark_due);
            let more = async { shelf.wait_for(|shelf| shelf.latest > after).await.map(|it| it.expired) };
            tokio::select! {
                biased;
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                    (self.bookmark, self.bookmark_due) = (Some(self.search.reader.catch_up().await), None);
                }
                expired = more => {
                    let Ok(expired) = expired else { return Ok(None) };
                    self.found = self.advance(expired).await?.into();
                }
            }
        }
        let items = self.search.render(&mut self.found, &mut { BATCH_BYTES }).await?;
        self.sent = items.last().map_or(self.sent, |(id, _)| *id);
        Ok(Some(items.into_iter().map(|(_, item)| item).collect()))
    }

    async fn advance(&mut self, expired: u64) -> Result<Vec<Found>, Status> {
        if expired > self.after {
            self.after = expired;
            return Ok(vec![Found::gap(expired, OUTRUN)]);
        }
        let found = self.search.newer(&mut self.after).await?.unwrap_or_default();
        Ok(self.search.permitted(found, usize::MAX).await)
    }
}
