//! Finds the records that a question asks for, and of those, the ones that the caller may read.

use std::io::{self, ErrorKind};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use keelson_auth::{Access, Authorizer, ResourceAccess};
use keelson_object::Status;
use keelson_registry::{Objects, UserInfo};
use keelson_store::Sealing;
use tokio::sync::{Semaphore, watch};

use super::log::{Log, Segment, Shelf};
use super::queue::Queue;
use super::record::{Head, Kind};
use super::segment::{Block, Contents, Facet, Summary};
use super::{folder, now};

/// However many ask, the history takes no more threads than this.
const THREADS: usize = 2;

const DAMAGED: &str = "a file of the history is damaged, missing, or of another version of keelson";

pub(super) struct Reader {
    pub(super) shelf: watch::Receiver<Shelf>,
    pub(super) queue: Arc<Queue>,
    pub(super) sealing: Sealing,
    pub(super) objects: Objects,
    authorizer: Arc<Authorizer>,
    age: u64,
    threads: Arc<Semaphore>,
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
            age: log.age,
            threads: Arc::new(Semaphore::new(THREADS)),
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

    /// The matches in the last segment that begins below `before`, the newest first. It lowers `before`.
    pub(super) async fn older(
        &self,
        filter: &Filter,
        before: &mut u64,
    ) -> Result<Option<Vec<Found>>, Status> {
        let segment = {
            let segments = &self.shelf.borrow().segments;
            let at = segments.partition_point(|segment| segment.first < *before);
            at.checked_sub(1).and_then(|at| segments.get(at)).cloned()
        };
        let Some(segment) = segment else { return Ok(None) };
        let ids = segment.first..=std::mem::replace(before, segment.first) - 1;
        let mut found = self.search(segment, filter, ids).await?;
        found.reverse();
        Ok(Some(found))
    }

    /// The matches in the first segment that goes beyond `after`, the oldest first. It raises `after`.
    pub(super) async fn newer(&self, filter: &Filter, after: &mut u64) -> Result<Option<Vec<Found>>, Status> {
        let segment = {
            let segments = &self.shelf.borrow().segments;
            segments.get(segments.partition_point(|segment| segment.last <= *after)).cloned()
        };
        let Some(segment) = segment else { return Ok(None) };
        let ids = std::mem::replace(after, segment.last) + 1..=segment.last;
        self.search(segment, filter, ids).await.map(Some)
    }

    async fn search(
        &self,
        segment: Segment,
        filter: &Filter,
        ids: RangeInclusive<u64>,
    ) -> Result<Vec<Found>, Status> {
        let (filter, horizon) = (filter.clone(), self.horizon());
        let found = self.work(move || search(&segment, &filter, &ids, horizon)).await?;
        found.map_err(|error| Status::internal(format_args!("cannot read the history: {error}")))
    }

    /// Runs what reads the disk or computes.
    pub(super) async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Status> {
        let turn = self.threads.clone().acquire_owned().await.map_err(Status::internal)?;
        let done = tokio::task::spawn_blocking(move || (work(), drop(turn))).await;
        done.map(|(outcome, ())| outcome).map_err(Status::internal)
    }

    /// The gaps and the changes that the user may read, up to the last of `most` changes.
    pub(super) async fn permitted(&self, user: &UserInfo, found: Vec<Found>, mut most: usize) -> Vec<Found> {
        let mut permitted = Vec::new();
        'records: for record in found {
            if most == 0 {
                break;
            }
            if record.head.is_change() {
                tokio::task::coop::consume_budget().await;
                for access in rights(user, &record.head) {
                    if !self.authorizer.allows(&access).await {
                        continue 'records;
                    }
                }
                most -= 1;
            }
            permitted.push(record);
        }
        permitted
    }

    pub(super) async fn authorize(&self, user: &UserInfo, object: &Head) -> Result<(), Status> {
        for access in rights(user, object) {
            self.authorizer.authorize(&access).await?;
        }
        Ok(())
    }
}

fn rights<'a>(
    user: &'a UserInfo,
    Head { group, resource, namespace, name, .. }: &'a Head,
) -> [Access<'a>; 2] {
    // A Namespace counts as being inside itself.
    let namespace =
        if group.is_empty() && resource == "namespaces" && namespace.is_empty() { name } else { namespace };
    let object =
        ResourceAccess { group, version: "*", resource, namespace, name, ..ResourceAccess::default() };
    ["history", ""].map(|subresource| Access::resource(user, "get", ResourceAccess { subresource, ..object }))
}

pub(super) fn search(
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
    fn matches(&self, head: &Head) -> bool {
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
