//! What a watch of a custom resource adds: events in its version, its own fields, and an end when the
//! definition changes.

use std::sync::Arc;

use keelson_kinds::Resource;
use keelson_object::Status;
use keelson_store::{Batch, Entry, EventKind, Filter, Revision, Watch};
use tokio_util::sync::CancellationToken;

use crate::custom::Definition;
use crate::objects::store_failure;
use crate::{Registry, codec};

pub(super) struct CustomWatch {
    registry: Registry,
    /// Kept, because the last events may be given after it has left the catalog.
    definition: Arc<Definition>,
    resource: Arc<Resource>,
    own_fields: Option<Filter>,
    retired: CancellationToken,
    /// What had happened by the time of retirement is still given, such as the last deletions.
    last_revision: Option<Revision>,
    /// Taken from the store and not yet given, because a conversion was under way.
    pending: Option<Batch>,
}

impl CustomWatch {
    pub(super) fn new(
        registry: &Registry,
        resource: &Arc<Resource>,
        own_fields: Option<Filter>,
    ) -> Result<Self, Status> {
        let definition = registry.definition(resource)?;
        let retired = definition.retired.child_token();
        let edition = |resource: &Resource| resource.custom().map(|custom| custom.edition);
        if !definition.versions.iter().any(|version| edition(version) == edition(resource)) {
            retired.cancel();
        }
        let (registry, resource) = (registry.clone(), resource.clone());
        Ok(Self { registry, definition, resource, own_fields, retired, last_revision: None, pending: None })
    }

    pub(super) fn is_behind(&self) -> bool {
        self.pending.is_some()
    }

    pub(super) async fn next(&mut self, watch: &mut Watch) -> Result<Option<Batch>, Status> {
        while self.pending.is_none() {
            self.pending = match self.last_revision {
                Some(last) if watch.reached() >= Some(last) => return Ok(None),
                Some(_) => watch.try_next().map_err(store_failure)?,
                None => tokio::select! {
                    biased;
                    () = self.retired.cancelled() => {
                        self.last_revision = Some(self.registry.objects().store().revision());
                        None
                    }
                    batch = watch.next() => Some(batch.map_err(store_failure)?),
                },
            };
        }
        let events = self.pending.iter().flat_map(|batch| &batch.events);
        let replaced =
            events.clone().filter(|_| self.own_fields.is_some()).filter_map(|event| event.replaced());
        let mut entries: Vec<_> = events.map(|event| &event.entry).chain(replaced).cloned().collect();
        self.registry.render(&self.definition, &self.resource, &mut entries).await?;

        let Some(mut batch) = self.pending.take() else { return Ok(None) };
        let mut entries = entries.into_iter();
        batch.events.iter_mut().zip(&mut entries).for_each(|(event, entry)| event.entry = entry);
        if let Some(own_fields) = &self.own_fields {
            batch.events.retain_mut(|event| {
                let Some(old) = event.replaced().and_then(|_| entries.next()) else {
                    return own_fields.matches(&event.entry);
                };
                match (own_fields.matches(&old), own_fields.matches(&event.entry)) {
                    (false, false) => return false,
                    (false, true) => event.kind = EventKind::Added,
                    (true, true) => {}
                    (true, false) => {
                        let revision = event.entry.revision;
                        let bytes = codec::stamped(&old.bytes.whole(), &revision.to_string());
                        event.entry =
                            Arc::new(Entry::new(old.key.clone(), revision, bytes, old.attributes.clone()));
                        event.kind = EventKind::Deleted;
                    }
                }
                true
            });
        }
        Ok(Some(batch))
    }
}
