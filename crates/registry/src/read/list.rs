//! Lists, whose pages are all of one snapshot.

use std::iter::Take;
use std::sync::Arc;

use keelson_kinds::{Gate, Resource};
use keelson_object::{Reason, Status, Value, value};
use keelson_store::{Cursor, Entry, Error, Filter, Snapshot};

use super::page_token::PageToken;
use super::{filter, parse_revision, take_own_fields};
use crate::objects::store_failure;
use crate::{ListOptions, Registry, Request, RevisionMatch, Served, kinds, metadata};

/// One page of a list.
pub struct Listing {
    /// The `ListMeta`.
    pub metadata: Value,
    pub items: Items,
}

/// A page's items. They are made one at a time, so that holding or cloning it costs nothing.
#[derive(Clone)]
pub struct Items(Source);

#[derive(Clone)]
enum Source {
    Stored { resource: Arc<Resource>, page: Page },
    Computed(std::vec::IntoIter<Served>),
}

/// The entries of one page, as the request's resource serves them.
#[derive(Clone)]
pub(crate) enum Page {
    InPlace(Box<Take<Cursor>>),
    Gathered(std::vec::IntoIter<Arc<Entry>>),
}

impl Iterator for Page {
    type Item = Arc<Entry>;

    fn next(&mut self) -> Option<Arc<Entry>> {
        match self {
            Self::InPlace(entries) => entries.next(),
            Self::Gathered(entries) => entries.next(),
        }
    }
}

impl Listing {
    pub(crate) fn new(metadata: Value, page: Page, resource: &Arc<Resource>) -> Self {
        Self { metadata, items: Items(Source::Stored { resource: resource.clone(), page }) }
    }
}

impl Iterator for Items {
    type Item = Result<Served, Status>;

    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            Source::Stored { resource, page } => page.next().map(|entry| Served::from_entry(resource, entry)),
            Source::Computed(items) => items.next().map(Ok),
        }
    }
}

impl Registry {
    pub async fn list(&self, request: &Request, options: &ListOptions) -> Result<Listing, Status> {
        if let Some(computed) = kinds::computed(self, request).await {
            let filter = filter(request, options)?;
            let wanted = computed.into_iter().filter(move |(name, object)| {
                filter.labels.matches(|key| metadata(object).labels().get(key))
                    && filter.fields.matches(|field| (field == "metadata.name").then_some(name))
            });
            let items = wanted.map(|(_, object)| Served::from_tree(object, &request.resource.schema));
            let items = Items(Source::Computed(items.collect::<Result<Vec<_>, _>>()?.into_iter()));
            return Ok(Listing { metadata: value!({}), items });
        }
        let (metadata, page) = self.page(request, options).await?;
        Ok(Listing::new(metadata, page, &request.resource))
    }

    /// The `ListMeta` and the entries of the page that `options` ask for.
    pub(crate) async fn page(
        &self,
        request: &Request,
        options: &ListOptions,
    ) -> Result<(Value, Page), Status> {
        let mut filter = filter(request, options)?;
        let unfiltered = filter.labels.is_empty() && filter.fields.is_empty();
        let own_fields = take_own_fields(&request.resource, &mut filter);
        let token = (!options.continue_token.is_empty())
            .then(|| PageToken::decode(&options.continue_token, &request.namespace))
            .transpose()?;
        let snapshot = match &token {
            Some(token) => self.continued_snapshot(request, options, token).await?,
            None => self.first_snapshot(request, options).await?,
        };
        self.objects().collection(&request.resource)?.check_all_readable(&filter).map_err(store_failure)?;
        let mut cursor = snapshot.cursor(filter, token.map(|token| token.after));
        let mut metadata = value!({"resourceVersion": snapshot.revision().to_string()});

        let gates = self.objects().gates();
        // Stock answers "any revision" from its cache, whole. Informers count on that to list in one go.
        let any_revision = options.resource_version == "0" && options.continue_token.is_empty();
        let limit = options
            .limit
            .filter(|_| !any_revision && gates.is_on(Gate::APIListChunking))
            .unwrap_or(usize::MAX);
        let (page, last_of_more) = match request.resource.custom() {
            None if unfiltered => {
                let page = Page::InPlace(Box::new(cursor.clone().take(limit)));
                let last = (limit < usize::MAX).then(|| cursor.nth(limit.saturating_sub(1))).flatten();
                (page, last.filter(|_| cursor.clone().next().is_some()))
            }
            _ => Box::pin(self.gathered_page(&request.resource, &mut cursor, own_fields, limit)).await?,
        };
        if let Some(last) = last_of_more {
            let token = PageToken { revision: Some(snapshot.revision()), after: last.key.clone() };
            metadata.ensure_map().insert("continue", token.encode(&request.namespace));
            if unfiltered && gates.is_on(Gate::RemainingItemCount) {
                metadata.ensure_map().insert("remainingItemCount", i64::try_from(cursor.remaining()).ok());
            }
        }
        Ok((metadata, page))
    }

    /// A page that takes a search or a rendering and, if more follows, its last entry.
    async fn gathered_page(
        &self,
        resource: &Arc<Resource>,
        cursor: &mut Cursor,
        own_fields: Option<Filter>,
        limit: usize,
    ) -> Result<(Page, Option<Arc<Entry>>), Status> {
        const ENTRIES_PER_TURN: usize = 1024;
        let definition = resource.custom().map(|_| self.definition(resource)).transpose()?;
        let mut page = Vec::new();
        while page.len() < limit {
            // A selector may pass few, so it is given whole turns whatever room is left.
            let wanted =
                ENTRIES_PER_TURN.min(if own_fields.is_some() { usize::MAX } else { limit - page.len() });
            let mut turn = cursor.gather(wanted).await;
            let is_last = turn.len() < wanted;
            if let Some(definition) = definition.as_ref().filter(|_| !turn.is_empty()) {
                self.render(definition, resource, &mut turn).await?;
            }
            page.extend(
                turn.into_iter().filter(|entry| own_fields.as_ref().is_none_or(|own| own.matches(entry))),
            );
            if is_last {
                break;
            }
            tokio::task::yield_now().await;
        }
        let has_more = page.len() > limit || !cursor.clone().gather(1).await.is_empty();
        page.truncate(limit);
        let last = page.last().filter(|_| has_more).cloned();
        Ok((Page::Gathered(page.into_iter()), last))
    }

    async fn first_snapshot(&self, request: &Request, options: &ListOptions) -> Result<Snapshot, Status> {
        let collection = self.objects().collection(&request.resource)?;
        let revision = parse_revision(&options.resource_version)?;
        self.reach(request, revision).await?;
        // Before resourceVersionMatch existed, a limit was the way to ask for an exact revision.
        let exact =
            options.revision_match.map_or(options.limit.is_some(), |asked| asked == RevisionMatch::Exact);
        match revision.filter(|revision| exact && revision.0 > 0) {
            Some(revision) => collection.snapshot_at(revision).map_err(store_failure),
            None => Ok(collection.snapshot()),
        }
    }

    async fn continued_snapshot(
        &self,
        request: &Request,
        options: &ListOptions,
        token: &PageToken,
    ) -> Result<Snapshot, Status> {
        if !matches!(options.resource_version.as_str(), "" | "0") {
            return Err(Status::bad_request(
                "specifying resource version is not allowed when using continue",
            ));
        }
        let collection = self.objects().collection(&request.resource)?;
        self.reach(request, token.revision).await?;
        let Some(revision) = token.revision else { return Ok(collection.snapshot()) };
        collection.snapshot_at(revision).map_err(|error| match error {
            Error::Expired { .. } => {
                let message = "The provided continue parameter is too old for a consistent list. Start a new list, \
                               or go on with the token in this answer, in which case the rest is as it is now.";
                let onward = PageToken { revision: None, after: token.after.clone() };
                Status::new(Reason::Expired, message).with_continue(onward.encode(&request.namespace))
            }
            other => store_failure(other),
        })
    }
}
