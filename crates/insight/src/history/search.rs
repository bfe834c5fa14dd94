//! Finds the records that a question asks for, and of those, the ones that the caller may read.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use keelson_auth::{Access, ResourceAccess};
use keelson_object::{Map, Reason, Status, Value};
use keelson_registry::UserInfo;

use super::item::{Decoder, format_time};
use super::log::Segment;
use super::manifest;
use super::reader::{Filter, Found, Reader, scan};
use super::record::{Head, Kind};
use super::segment::Facet;
use super::turns::Share;
use crate::redaction;

const PAGE_BYTES: usize = 4 << 20;

pub(super) const OUTRUN: &str = "changes expired before they were read";

pub(super) struct Search {
    pub(super) reader: Arc<Reader>,
    pub(super) share: Arc<Share>,
    user: Arc<UserInfo>,
    filter: Filter,
    /// The part of it that applies before the user's rights do.
    scanned: Filter,
}

impl Search {
    fn new(reader: Arc<Reader>, user: &Arc<UserInfo>, filter: Filter) -> Self {
        let share = reader.turns.share_of(&user.name);
        Self { reader, share, user: user.clone(), scanned: filter.clone(), filter }
    }

    pub(super) async fn of_object(
        reader: Arc<Reader>,
        user: &Arc<UserInfo>,
        filter: Filter,
        object: &Head,
    ) -> Result<Self, Status> {
        for access in rights(user, object) {
            reader.authorizer.authorize(&access).await?;
        }
        Ok(Self::new(reader, user, filter))
    }

    /// A scan takes longer where its filter matches. So a name narrows it only for one who may know that name.
    pub(super) async fn of_timeline(reader: Arc<Reader>, user: &Arc<UserInfo>, filter: Filter) -> Self {
        let mut search = Self::new(reader, user, filter);
        let wanted = |facet, any: &str| search.filter.wanted(facet).unwrap_or(any).to_owned();
        let scope = Head {
            group: search.filter.group.clone().unwrap_or_else(|| "*".into()),
            resource: wanted(Facet::Resource, "*"),
            namespace: wanted(Facet::Namespace, ""),
            name: wanted(Facet::Name, ""),
            ..Head::default()
        };
        if !search.may_read(&scope).await {
            let namespace = ResourceAccess::of_object("", "namespaces", "", &scope.namespace);
            let is_known = search.reader.authorizer.allows(&Access::resource(user, "get", namespace)).await;
            let is_safe = |facet| facet == Facet::Resource || (facet == Facet::Namespace && is_known);
            search.scanned.facets.retain(|(facet, _)| is_safe(*facet));
        }
        search
    }

    /// Where it ends depends only on what it shows, so it tells nothing of what the caller may not read.
    pub(super) async fn page(
        &self,
        object: Option<&Head>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Value, Status> {
        let reader = &self.reader;
        let live = |object| self.live_revision(object).filter(|_| before.is_none());
        let mut chain = object.map(|object| Chain { expected: live(object), gap: None });
        let latest = reader.catch_up().await;
        let mut before = before.unwrap_or(u64::MAX).min(latest.saturating_add(1));
        let (mut items, mut room, mut has_older) = (Vec::new(), PAGE_BYTES, true);
        while has_older && items.len() < limit && room > 0 {
            let wanted = limit - items.len();
            let mut chosen = match self.older(&mut before).await? {
                Some(found) => self.permitted(found, wanted).await,
                None => {
                    has_older = false;
                    Vec::new()
                }
            };
            if let Some(chain) = &mut chain {
                chosen = chain.sift(chosen, has_older);
            }
            chosen.truncate(wanted);
            items.extend(self.render(&mut chosen.into(), &mut room).await?);
        }

        let shelf = reader.shelf.borrow();
        let since = shelf.segments.front().and_then(|oldest| format_time(oldest.first.max(reader.horizon())));
        let mut page = Map::from_iter([("latest", latest.to_string())]);
        page.assign("since", since.map(Into::into));
        page.assign("stalled", shelf.stalled.as_ref().map(Into::into));
        page.assign("continue", items.last().filter(|_| has_older).map(|(id, _)| id.to_string().into()));
        page.insert("items", items.into_iter().map(|(_, item)| item).collect::<Value>());
        Ok(page.into())
    }

    pub(super) async fn version(&self, object: &Head, revision: u64) -> Result<Value, Status> {
        if redaction::applies_to(&object.group, &object.resource) {
            return Err(Status::bad_request(
                "the history keeps no values of a Secret, so it has no version to give",
            ));
        }
        let mut before = self.reader.catch_up().await.saturating_add(1);
        let has_it =
            |Found { head, .. }: &Found| revision > 0 && [head.revision, head.previous].contains(&revision);
        while let Some(found) = self.older(&mut before).await? {
            let Some(record) = found.into_iter().find(has_it) else { continue };
            let (reader, is_earlier) = (self.reader.clone(), record.head.revision != revision);
            let versions = self.share.work(move || Decoder::new(&reader).versions(&record)).await?;
            let versions =
                versions.map_err(|why| Status::internal(format_args!("revision {revision}: {why}")))?;
            let resource = self.reader.objects.catalog().stored(&object.group, &object.resource);
            let owns_status =
                resource.is_none_or(|it| it.custom().is_some() && it.subresource("status").is_none());
            return Ok(manifest::of(
                versions.before.filter(|_| is_earlier).unwrap_or(versions.after),
                owns_status,
            ));
        }
        let Head { resource, name, .. } = object;
        Err(Status::new(
            Reason::NotFound,
            format_args!("the history has no revision {revision} of {resource} {name:?}"),
        ))
    }

    pub(super) async fn render(
        &self,
        found: &mut VecDeque<Found>,
        room: &mut usize,
    ) -> Result<Vec<(u64, Value)>, Status> {
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let (reader, mut rest, mut left) = (self.reader.clone(), std::mem::take(found), *room);
        let items;
        (items, *found, *room) =
            self.share.work(move || (Decoder::new(&reader).items(&mut rest, &mut left), rest, left)).await?;
        Ok(items)
    }

    /// The matches in the last segment that begins below `before`, the newest first. It lowers `before`.
    async fn older(&self, before: &mut u64) -> Result<Option<Vec<Found>>, Status> {
        let segment = {
            let segments = &self.reader.shelf.borrow().segments;
            let at = segments.partition_point(|segment| segment.first < *before);
            at.checked_sub(1).and_then(|at| segments.get(at)).cloned()
        };
        let Some(segment) = segment else { return Ok(None) };
        let ids = segment.first..=std::mem::replace(before, segment.first) - 1;
        let mut found = self.scan(segment, ids).await?;
        found.reverse();
        Ok(Some(found))
    }

    /// The matches in the first segment that goes beyond `after`, the oldest first. It raises `after`.
    pub(super) async fn newer(&self, after: &mut u64) -> Result<Option<Vec<Found>>, Status> {
        let segment = {
            let segments = &self.reader.shelf.borrow().segments;
            segments.get(segments.partition_point(|segment| segment.last <= *after)).cloned()
        };
        let Some(segment) = segment else { return Ok(None) };
        let ids = std::mem::replace(after, segment.last) + 1..=segment.last;
        self.scan(segment, ids).await.map(Some)
    }

    async fn scan(&self, segment: Segment, ids: RangeInclusive<u64>) -> Result<Vec<Found>, Status> {
        let (filter, horizon, last) = (self.scanned.clone(), self.reader.horizon(), segment.last);
        let found = self.share.work(move || scan(&segment, &filter, &ids, horizon)).await?;
        let mut found =
            found.map_err(|error| Status::internal(format_args!("cannot read the history: {error}")))?;
        // A file that expired meanwhile is not damaged.
        if self.reader.shelf.borrow().expired >= last {
            let lost = found.iter_mut().filter(|it| it.body.is_none());
            lost.for_each(|gap| gap.head.reason = OUTRUN.into());
        }
        Ok(found)
    }

    /// The gaps and the changes that the user may read, up to the last of `most` changes.
    pub(super) async fn permitted(&self, found: Vec<Found>, mut most: usize) -> Vec<Found> {
        let mut permitted = Vec::new();
        for record in found {
            if most == 0 {
                break;
            }
            if record.head.is_change() {
                tokio::task::coop::consume_budget().await;
                if !self.may_read(&record.head).await || !self.filter.matches(&record.head) {
                    continue;
                }
                most -= 1;
            }
            permitted.push(record);
        }
        permitted
    }

    async fn may_read(&self, object: &Head) -> bool {
        let ([history, itself], authorizer) = (rights(&self.user, object), &self.reader.authorizer);
        authorizer.allows(&history).await && authorizer.allows(&itself).await
    }

    fn live_revision(&self, object: &Head) -> Option<u64> {
        let objects = &self.reader.objects;
        let resource = objects.catalog().stored(&object.group, &object.resource)?;
        Some(objects.get(&resource, &object.namespace, &object.name)?.revision().0)
    }
}

fn rights<'a>(user: &'a UserInfo, head: &'a Head) -> [Access<'a>; 2] {
    let object = head.object();
    ["history", ""].map(|subresource| Access::resource(user, "get", ResourceAccess { subresource, ..object }))
}

/// Leaves out of one object's history the gaps in which it cannot have changed.
struct Chain {
    /// The revision of the version before the last that was seen, if that is known. It is 0 before a creation.
    expected: Option<u64>,
    gap: Option<Found>,
}

impl Chain {
    /// Takes records from the newest to the oldest, and holds a gap back until it has seen what came before.
    fn sift(&mut self, found: Vec<Found>, has_older: bool) -> Vec<Found> {
        let mut kept = Vec::new();
        for record in found {
            let head = &record.head;
            if !head.is_change() {
                self.gap.get_or_insert(record);
                continue;
            }
            let is_unbroken = self.expected == Some(head.revision) && head.kind() != Kind::Deleted;
            self.expected = Some(head.previous);
            kept.extend(self.gap.take().filter(|_| !is_unbroken).into_iter().chain([record]));
        }
        kept.extend(self.gap.take_if(|_| !has_older && self.expected != Some(0)));
        kept
    }
}
