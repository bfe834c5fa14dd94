//! Watches: where one starts, and its events and bookmarks as objects.

use std::sync::Arc;

use keelson_kinds::{Gate, Resource};
use keelson_object::{Status, value};
use keelson_store::{Batch, Event, Revision, Watch};

use super::custom_watch::CustomWatch;
use super::{filter, parse_revision, take_own_fields};
use crate::objects::store_failure;
use crate::{ListOptions, Registry, Request, Served, metadata_mut};

/// An open watch. Dropping it ends the watch.
pub struct Watching {
    resource: Arc<Resource>,
    watch: Watch,
    marks_initial_events: bool,
    custom: Option<Box<CustomWatch>>,
}

/// Events that were ready together and, after them, the bookmark that ends a streaming list, if it is due.
pub type Events = (Vec<Event>, Option<Served>);

impl Registry {
    pub async fn watch(&self, request: &Request, options: &ListOptions) -> Result<Watching, Status> {
        if !self.objects().gates().is_on(Gate::WatchList) {
            options.refuse_streaming()?;
        }
        let mut filter = filter(request, options)?;
        let own_fields = take_own_fields(&request.resource, &mut filter);
        let custom = request.resource.custom().map(|_| CustomWatch::new(self, &request.resource, own_fields));
        let custom = custom.transpose()?.map(Box::new);
        let collection = self.objects().collection(&request.resource)?;
        let revision = parse_revision(&options.resource_version)?;
        let start = revision.filter(|revision| revision.0 > 0);
        let watch = match (options.send_initial_events.unwrap_or(start.is_none()), start) {
            (false, Some(start)) => collection.watch(start, filter),
            (initial_events, _) => {
                self.reach(request, revision).await?;
                let snapshot = collection.snapshot();
                if initial_events {
                    collection.check_all_readable(&filter).map_err(store_failure)?;
                    snapshot.watch(filter)
                } else {
                    collection.watch(snapshot.revision(), filter)
                }
            }
        };
        let marks_initial_events = options.allow_bookmarks && options.send_initial_events == Some(true);
        Ok(Watching { resource: request.resource.clone(), watch, marks_initial_events, custom })
    }
}

impl Watching {
    /// Dropping the future loses nothing. An error ends the watch: 410 once history has moved on. So
    /// does `None`, once a custom resource's definition has changed.
    pub async fn next(&mut self) -> Result<Option<Events>, Status> {
        let batch = match &mut self.custom {
            Some(custom) => Box::pin(custom.next(&mut self.watch)).await?,
            None => Some(self.watch.next().await.map_err(store_failure)?),
        };
        batch.map(|batch| self.open(batch)).transpose()
    }

    fn open(&self, Batch { events, ends_snapshot }: Batch) -> Result<Events, Status> {
        let end = ends_snapshot.filter(|_| self.marks_initial_events);
        Ok((events, end.map(|revision| self.bookmark_at(revision, true)).transpose()?))
    }

    /// The object that an event shows.
    pub fn object(&self, event: &Event) -> Result<Served, Status> {
        Served::from_entry(&self.resource, event.entry.clone())
    }

    /// The revision up to which every event has been given. There is none during the initial events.
    pub fn reached(&self) -> Option<Revision> {
        self.watch.reached().filter(|_| self.custom.as_ref().is_none_or(|custom| !custom.is_behind()))
    }

    pub fn bookmark(&self, revision: Revision) -> Result<Served, Status> {
        self.bookmark_at(revision, false)
    }

    fn bookmark_at(&self, revision: Revision, ends_initial_events: bool) -> Result<Served, Status> {
        let mut object = value!({"apiVersion": &self.resource.api_version, "kind": &self.resource.kind});
        let metadata = metadata_mut(&mut object);
        metadata.resource_version().set(revision.to_string());
        if ends_initial_events {
            metadata.annotations().insert("k8s.io/initial-events-end", "true");
        }
        Served::of(&self.resource, object)
    }
}
