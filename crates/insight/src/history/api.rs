//! `/keelson/history` and `/keelson/history/object`: a page, a stream, or one version.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use keelson_object::{Map, Reason, Status, Value};
use keelson_registry::UserInfo;
use keelson_server::{Answer, Question};

use super::item::{Decoder, format_time};
use super::queue::is_left_out;
use super::record::{Head, Kind};
use super::search::{Filter, Found, Reader};
use super::segment::Facet;
use super::{History, manifest, redaction};

const DEFAULT_LIMIT: u64 = 100;
const MAX_LIMIT: u64 = 1000;
const PAGE_BYTES: usize = 4 << 20;
/// What a stream prepares before its client has read the last.
const STREAM_BYTES: usize = 64 << 10;
/// As a watch ends, so that the credentials are checked again.
const STREAM_TIME: Duration = Duration::from_secs(30 * 60);

const OUTRUN: &str = "changes expired before they were read";

/// The question must be for one of the two paths.
pub(crate) async fn answer(history: Option<&History>, question: Question<'_>) -> Result<Answer, Status> {
    let off = || Status::new(Reason::NotFound, "this server keeps no history; start it with --history=24h");
    let reader = history.ok_or_else(off)?.reader.clone();
    let query = question.query;
    let object = question.path.ends_with("/object").then(|| object_in(question)).transpose()?;
    if let Some(object) = &object {
        reader.authorize(question.user, object).await?;
    }
    let search = Search { reader, user: question.user.clone(), filter: filter_in(question, object.as_ref()) };

    match (number(question, "revision")?, &object) {
        (Some(revision), Some(object)) => search.version(object, revision).await.map(Answer::Json),
        (Some(_), None) => Err(Status::bad_request("only /keelson/history/object takes a revision")),
        (None, _) if query.flag("watch") == Some(true) => Ok(search.follow(number(question, "after")?).await),
        (None, _) => {
            let limit = number(question, "limit")?.unwrap_or(DEFAULT_LIMIT);
            if !(1..=MAX_LIMIT).contains(&limit) {
                return Err(Status::bad_request(format_args!("limit must be from 1 to {MAX_LIMIT}")));
            }
            search.page(object.as_ref(), number(question, "before")?, limit as usize).await.map(Answer::Json)
        }
    }
}

fn number(question: Question<'_>, key: &str) -> Result<Option<u64>, Status> {
    let refuse = |text| Status::bad_request(format_args!("{key} must be a whole number, not {text:?}"));
    let text = question.query.get(key).filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(|_| refuse(text))).transpose()
}

fn object_in(question: Question<'_>) -> Result<Head, Status> {
    let [resource, namespace, name] =
        ["resource", "namespace", "name"].map(|key| question.query.text(key).to_owned());
    let group = group_named(question.query.text("group").into());
    if resource.is_empty() || name.is_empty() {
        return Err(Status::bad_request("an object's history needs a resource and a name"));
    }
    if is_left_out(&group, &resource) {
        return Err(Status::bad_request("the history leaves out Leases and Events"));
    }
    Ok(Head { group, resource, namespace, name, ..Head::default() })
}

/// For an object, an empty group or namespace means just that. Otherwise it means any.
fn filter_in(question: Question<'_>, object: Option<&Head>) -> Filter {
    let given = |key| {
        let text = question.query.text(key);
        (!text.is_empty() || (object.is_some() && key != "user")).then(|| text.to_owned())
    };
    let facets = Facet::ALL.into_iter().filter_map(|(facet, key)| Some((facet, given(key)?)));
    Filter { group: given("group").map(group_named), facets: facets.collect() }
}

fn group_named(name: String) -> String {
    if name == "core" { String::new() } else { name }
}

struct Search {
    reader: Arc<Reader>,
    user: Arc<UserInfo>,
    filter: Filter,
}

impl Search {
    /// Where it ends depends only on what it shows, so it tells nothing of what the caller may not read.
    async fn page(&self, object: Option<&Head>, before: Option<u64>, limit: usize) -> Result<Value, Status> {
        let reader = &self.reader;
        let live = |object| self.live_revision(object).filter(|_| before.is_none());
        let mut chain = object.map(|object| Chain { expected: live(object), gap: None });
        let latest = reader.catch_up().await;
        let mut before = before.unwrap_or(u64::MAX).min(latest.saturating_add(1));
        let (mut items, mut room, mut has_older) = (Vec::new(), PAGE_BYTES, true);
        while has_older && items.len() < limit && room > 0 {
            let wanted = limit - items.len();
            let mut chosen = match reader.older(&self.filter, &mut before).await? {
                Some(found) => reader.permitted(&self.user, found, wanted).await,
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

    async fn follow(self, after: Option<u64>) -> Answer {
        let latest = self.reader.catch_up().await;
        let start = (self, after.unwrap_or(latest).min(latest), VecDeque::new());
        let batches = stream::try_unfold(start, |(search, mut after, mut found)| async move {
            while found.is_empty() {
                let Some(next) = search.next(&mut after).await? else { return Ok::<_, Status>(None) };
                found = next.into();
            }
            let mut room = STREAM_BYTES;
            let items = search.render(&mut found, &mut room).await?;
            let items = stream::iter(items.into_iter().map(|(_, item)| item).map(Ok));
            Ok(Some((items, (search, after, found))))
        });
        Answer::Lines(batches.try_flatten().take_until(tokio::time::sleep(STREAM_TIME)).boxed())
    }

    /// Waits for something after `after`. `None` means that the history is closed.
    async fn next(&self, after: &mut u64) -> Result<Option<Vec<Found>>, Status> {
        let mut shelf = self.reader.shelf.clone();
        let expired = shelf.wait_for(|shelf| shelf.latest > *after).await.map(|shelf| shelf.expired);
        let Ok(expired) = expired else { return Ok(None) };
        if expired > *after {
            *after = expired;
            return Ok(Some(vec![Found::gap(expired, OUTRUN)]));
        }
        let found = self.reader.newer(&self.filter, after).await?.unwrap_or_default();
        Ok(Some(self.reader.permitted(&self.user, found, usize::MAX).await))
    }

    async fn version(&self, object: &Head, revision: u64) -> Result<Value, Status> {
        if redaction::applies_to(&object.group, &object.resource) {
            return Err(Status::bad_request(
                "the history keeps no values of a Secret, so it has no version to give",
            ));
        }
        let mut before = self.reader.catch_up().await.saturating_add(1);
        let has_it =
            |Found { head, .. }: &Found| revision > 0 && [head.revision, head.previous].contains(&revision);
        while let Some(found) = self.reader.older(&self.filter, &mut before).await? {
            let Some(record) = found.into_iter().find(has_it) else { continue };
            let (reader, is_earlier) = (self.reader.clone(), record.head.revision != revision);
            let versions = self.reader.work(move || Decoder::new(&reader).versions(&record)).await?;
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

    async fn render(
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
            self.reader.work(move || (Decoder::new(&reader).items(&mut rest, &mut left), rest, left)).await?;
        Ok(items)
    }

    fn live_revision(&self, object: &Head) -> Option<u64> {
        let objects = &self.reader.objects;
        let resource = objects.catalog().stored(&object.group, &object.resource)?;
        Some(objects.get(&resource, &object.namespace, &object.name)?.revision().0)
    }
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
