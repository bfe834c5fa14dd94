//! The row of segments: it grows at one end, and expires at the other.
//!
//! Nothing is synced, so that the store's own syncs never wait for it. What a power loss takes shows as a gap.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use tokio::sync::watch;

use super::folder::{self, Folder, Place};
use super::record::Head;
use super::segment::{Draft, MAGIC, Summary};
use super::{Retention, micros, now};

/// A search reads a segment whole.
const MAX_SEGMENT_BYTES: u64 = 1 << 20;
/// A segment takes no more than this part of the size or of the age, since it expires whole.
const SHARES: u64 = 8;

/// What readers see.
#[derive(Default)]
pub(super) struct Shelf {
    pub(super) segments: VecDeque<Segment>,
    /// The last ID that was written.
    pub(super) latest: u64,
    /// No ID up to this one is kept.
    pub(super) expired: u64,
    /// Why nothing can be written.
    pub(super) stalled: Option<String>,
}

#[derive(Clone)]
pub(super) struct Segment {
    pub(super) first: u64,
    /// No ID in it is higher, and this one is in it if the file is neither closed nor damaged.
    pub(super) last: u64,
    pub(super) place: Place,
    length: u64,
    written: u64,
}

pub(super) struct Log {
    folder: Folder,
    pub(super) age: u64,
    bytes: u64,
    shelf: watch::Sender<Shelf>,
    /// The last segment, unless it is closed.
    open: Option<Open>,
}

struct Open {
    file: Arc<File>,
    length: u64,
    began: u64,
}

impl Log {
    /// Cuts off a torn end. If there is any history, it also gives the revision at which that ends.
    pub(super) fn open(folder: Folder, retention: &Retention) -> io::Result<(Self, Option<u64>)> {
        let mut segments = VecDeque::<Segment>::new();
        for (first, place, file) in folder.list()? {
            if let Some(earlier) = segments.back_mut() {
                earlier.last = first.saturating_sub(1);
            }
            let written = file.modified()?.duration_since(UNIX_EPOCH).map_or(0, micros).min(now());
            segments.push_back(Segment { first, last: first, place, length: file.len(), written });
        }
        let (mut open, mut reached) = (None, None);
        if let Some(segment) = segments.back_mut() {
            let file = segment.place.open()?;
            let contents = folder::contents(&file)?;
            let last = contents.blocks.last().and_then(|block| block.heads().last());
            reached = Some(last.map_or(0, |(head, _)| head.revision));
            segment.last = segment.first.max(contents.last());
            if let Some(first) = contents.heads().next().filter(|_| !contents.is_closed) {
                if segment.length > contents.length {
                    file.set_len(contents.length)?;
                    (segment.length, reached) = (contents.length, Some(0));
                }
                open = Some(Open { file, length: contents.length, began: first.time });
            }
        }
        let latest = segments.back().map_or(0, |segment| segment.last);
        let expired = segments.front().map_or(0, |segment| segment.first.saturating_sub(1));
        let shelf = watch::Sender::new(Shelf { segments, latest, expired, stalled: None });
        Ok((Self { folder, age: micros(retention.age), bytes: retention.bytes, shelf, open }, reached))
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Shelf> {
        self.shelf.subscribe()
    }

    pub(super) fn shelf(&self) -> watch::Ref<'_, Shelf> {
        self.shelf.borrow()
    }

    /// Gives whether that is news.
    pub(super) fn set_stalled(&self, why: Option<String>) -> bool {
        self.shelf.send_if_modified(|shelf| {
            let is_stalled = why.is_some();
            std::mem::replace(&mut shelf.stalled, why).is_some() != is_stalled
        })
    }

    /// Empties the block, whether or not it is written.
    pub(super) fn append(&mut self, block: &mut Draft, now: u64) -> io::Result<()> {
        let Some((first, last)) = block.ids else { return Ok(()) };
        let frame = block.take_frame();
        let (most_bytes, most_time) = (MAX_SEGMENT_BYTES.min(self.bytes / SHARES), self.age / SHARES);
        if self.open.as_ref().is_some_and(|it| it.length >= most_bytes || now.abs_diff(it.began) > most_time)
        {
            self.close_segment()?;
        }
        match &mut self.open {
            Some(open) => open.append(&frame)?,
            None => self.begin_segment(first, &frame, now)?,
        }
        self.update_open(|segment| (segment.last, segment.written) = (last, now));
        self.expire(now);
        Ok(())
    }

    /// Drops the segments that are too old or too many.
    pub(super) fn expire(&mut self, now: u64) {
        let mut total: u64 = self.shelf().segments.iter().map(|segment| segment.length).sum();
        while total > self.bytes || self.next_expiry(now) == Some(Duration::ZERO) {
            total -= self.drop_oldest().unwrap_or(total);
        }
    }

    pub(super) fn next_expiry(&self, now: u64) -> Option<Duration> {
        let due = self.shelf().segments.front()?.written.saturating_add(self.age);
        Some(Duration::from_micros(due.saturating_sub(now)))
    }

    /// Writes a segment anew, with what `change` makes of each record.
    pub(super) fn rewrite(
        &mut self,
        segment: &Segment,
        mut change: impl FnMut(&mut Head, &[u8]) -> Option<Vec<u8>>,
    ) -> io::Result<()> {
        let contents = folder::contents(&*segment.place.open()?)?;
        let mut length = 0;
        let place = self.folder.replace(&segment.place, |mut file| {
            let (mut heads, mut draft) = (Vec::new(), Draft::default());
            file.write_all(MAGIC)?;
            for block in &contents.blocks {
                let bodies = block.bodies();
                for (mut head, place) in block.heads() {
                    let body = bodies.get(place).unwrap_or_default();
                    let changed = change(&mut head, body);
                    heads.push(head.clone());
                    draft.push(head, changed.as_deref().unwrap_or(body));
                }
                file.write_all(&draft.take_frame())?;
            }
            // One that is damaged stays so, for readers to notice.
            if contents.is_closed || contents.last() == segment.last {
                file.write_all(&Summary::of(heads.into_iter()).to_frame())?;
            }
            length = file.metadata()?.len();
            Ok(())
        })?;
        self.shelf.send_modify(|shelf| {
            self.open.take_if(|_| shelf.segments.back().is_some_and(|last| last.first == segment.first));
            if let Some(held) = shelf.segments.iter_mut().find(|held| held.first == segment.first) {
                (held.place, held.length) = (place, length);
            }
        });
        Ok(())
    }

    fn begin_segment(&mut self, first: u64, frame: &[u8], now: u64) -> io::Result<()> {
        // On a disk that is nearly full, the oldest segment pays for the new one.
        if !self.folder.has_room()? && self.drop_oldest().is_none() {
            return Err(io::Error::other("the disk is nearly full"));
        }
        let (place, file) = self.folder.create(first)?;
        let mut open = Open { file, length: 0, began: now };
        open.append(&[MAGIC, frame].concat()).inspect_err(|_| drop(place.remove()))?;
        self.open = Some(open);
        let segment = Segment { first, last: first, place, length: 0, written: now };
        self.shelf.send_modify(|shelf| shelf.segments.push_back(segment));
        Ok(())
    }

    fn close_segment(&mut self) -> io::Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        // Without a summary a segment is only slower to search, and the next one may fare better.
        let closed = folder::contents(&open.file).and_then(|contents| {
            let is_sound = contents.length == open.length;
            if is_sound { open.append(&Summary::of(contents.heads()).to_frame()) } else { Ok(()) }
        });
        self.update_open(|_| {});
        self.open = None;
        closed
    }

    fn update_open(&mut self, update: impl FnOnce(&mut Segment)) {
        self.shelf.send_modify(|shelf| {
            if let Some((segment, open)) = shelf.segments.back_mut().zip(self.open.as_ref()) {
                update(segment);
                (segment.length, shelf.latest) = (open.length, segment.last);
            }
        });
    }

    /// Gives its length.
    fn drop_oldest(&mut self) -> Option<u64> {
        let oldest = self.shelf().segments.front()?.clone();
        self.shelf.send_modify(|shelf| {
            shelf.segments.pop_front();
            shelf.expired = oldest.last;
            self.open.take_if(|_| shelf.segments.is_empty());
        });
        if let Err(error) = oldest.place.remove() {
            tracing::warn!(%error, "cannot remove a file of the history that has expired");
        }
        Some(oldest.length)
    }
}

impl Open {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.length).inspect_err(|_| drop(self.file.set_len(self.length)))?;
        self.length += bytes.len() as u64;
        Ok(())
    }
}
