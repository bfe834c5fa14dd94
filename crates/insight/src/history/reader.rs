//! What all questions share, and the scan of one segment.

use std::io::{self, ErrorKind};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use keelson_auth::Authorizer;
use keelson_registry::Objects;
use keelson_store::Sealing;
use tokio::sync::watch;

use super::log::{Log, Segment, Shelf};
use super::queue::Queue;
use super::record::{Head, Kind};
use super::segment::{Block, Contents, Facet, Summary};
use super::turns::Turns;
use super::{folder, now};

const DAMAGED: &str = "a file of the history is damaged, missing, or of another version of keelson";

pub(super) struct Reader {
    pub(super) shelf: watch::Receiver<Shelf>,
    pub(super) queue: Arc<Queue>,
    pub(super) sealing: Sealing,
    pub(super) objects: Objects,
    pub(super) authorizer: Arc<Authorizer>,
    pub(super) turns: Turns,
    age: u64,
}

#[derive(Clone, Default)]
pub(super) struct Filter {
    pub(super) group: Option<String>,
    pub(super) facets: Vec<(Facet, String)>,
}

pub(super) struct Found {
    pub(super) head: Head,
    /// Where its body is. A gap has none.
    pub(super) body: Option<(Arc<Block>, Range<usize>)>,
}

impl Found {
    pub(super) fn gap(id: u64, reason: &str) -> Self {
        Self { head: Head { id, time: id.min(now()), ..Head::gap(reason) }, body: None }
    }
}

impl Reader {
    pub(super) fn new(
        log: &Log,
        queue: &Arc<Queue>,
        sealing: &Sealing,
        objects: &Objects,
        authorizer: &Arc<Authorizer>,
    ) -> Self {
        Self {
            shelf: log.subscribe(),
            queue: queue.clone(),
            sealing: sealing.clone(),
            objects: objects.clone(),
            authorizer: authorizer.clone(),
            turns: Turns::default(),
            age: log.age,
        }
    }

    /// Gives an ID up to which every change that was acknowledged before the call can be read.
    pub(super) async fn catch_up(&self) -> u64 {
        self.queue.flush().await.unwrap_or_else(|| self.shelf.borrow().latest)
    }

    /// What is older has expired, though its file may still be there.
    pub(super) fn horizon(&self) -> u64 {
        now().saturating_sub(self.age)
    }
}

pub(super) fn scan(
    segment: &Segment,
    filter: &Filter,
    ids: &RangeInclusive<u64>,
    horizon: u64,
) -> io::Result<Vec<Found>> {
    let contents = match segment.place.open() {
        Err(error) if error.kind() == ErrorKind::NotFound => Contents::default(),
        Err(error) => return Err(error),
        Ok(file) if Summary::read(&file).is_some_and(|summary| filter.passes_over(&summary)) => {
            return Ok(Vec::new());
        }
        Ok(file) => folder::contents(&file)?,
    };
    let is_damaged = !contents.is_closed && contents.last() < segment.last;
    let mut found = Vec::new();
    for block in contents.blocks.into_iter().filter(|block| block.last >= *ids.start()).map(Arc::new) {
        let matches = block.heads().filter(|(head, _)| filter.matches(head));
        found.extend(matches.map(|(head, body)| Found { head, body: Some((block.clone(), body)) }));
    }
    found.extend(is_damaged.then(|| Found::gap(segment.last, DAMAGED)));
    found.retain(|Found { head, .. }| ids.contains(&head.id) && head.time >= horizon);
    Ok(found)
}

impl Filter {
    pub(super) fn wanted(&self, facet: Facet) -> Option<&str> {
        self.facets.iter().find(|(own, _)| *own == facet).map(|(_, wanted)| wanted.as_str())
    }

    pub(super) fn matches(&self, head: &Head) -> bool {
        match head.kind() {
            Kind::Stop => false,
            Kind::Gap => true,
            _ => {
                self.group.as_ref().is_none_or(|group| *group == head.group)
                    && self.facets.iter().all(|(facet, wanted)| facet.of(head) == wanted)
            }
        }
    }

    fn passes_over(&self, summary: &Summary) -> bool {
        !summary.has_gap && !self.facets.iter().all(|(facet, wanted)| summary.may_have(*facet, wanted))
    }
}
