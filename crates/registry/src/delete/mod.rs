//! Delete and deletecollection. An object goes at once, or is marked and lingers for its grace
//! period and its finalizers.

mod marking;

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use keelson_object::{Details, Qualified, Reason, Status, Value};
use keelson_store::{Entry, Error, Write};
use keelson_timeline::{Phase, enter};
use keelson_types::core::v1::Namespace;
use keelson_types::view::View;
use marking::Outcome;

use crate::objects::{half_done, store_failure};
use crate::sharing::Doubt;
use crate::write::Draft;
use crate::{
    Attempt, AttemptOptions, DeleteOptions, ListOptions, Listing, Operation, Preconditions, Registry,
    Request, Served, Stored, custom, kinds, metadata,
};

/// A collection is deleted this many objects at a time, which then share their syncs.
pub(crate) const CONCURRENT_DELETIONS: usize = 32;

pub struct Deleted {
    /// The object, or a `Status` that names it.
    pub object: Served,
    /// It is gone, and not merely marked.
    pub gone: bool,
}

/// Whether a deletion is put to admission. One that follows from another request has been already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admit {
    Yes,
    AsPartOfCollection,
    No,
}

impl Registry {
    pub async fn delete(&self, request: &Request, options: &DeleteOptions) -> Result<Deleted, Status> {
        kinds::check_deletable(request)?;
        kinds::warn_of_deletion(request, options);
        self.delete_one(request, options, Admit::Yes).await
    }

    /// Gives the objects as they were before.
    pub async fn delete_collection(
        &self,
        request: &Request,
        selection: &ListOptions,
        options: &DeleteOptions,
    ) -> Result<Listing, Status> {
        kinds::warn_of_deletion(request, options);
        let (metadata, page) = self.page(request, selection).await?;
        let delete = |entry: Arc<Entry>| async move {
            let (namespace, name) = (entry.key.namespace().into(), entry.key.name().into());
            match self
                .delete_one(
                    &Request { namespace, name, ..request.clone() },
                    options,
                    Admit::AsPartOfCollection,
                )
                .await
            {
                Err(status) if status.reason != Reason::NotFound => Err(status),
                _ => Ok(()),
            }
        };
        // etcd takes concurrent writes in any order, and watchers would see that.
        let is_shared = self.objects().store().is_shared();
        let at_once = if is_shared { self.config().deletion_workers.max(1) } else { CONCURRENT_DELETIONS };
        stream::iter(page.clone()).map(Ok).try_for_each_concurrent(at_once, delete).await?;
        Ok(Listing::new(metadata, page, &request.resource))
    }

    pub(crate) async fn delete_one(
        &self,
        request: &Request,
        options: &DeleteOptions,
        admit: Admit,
    ) -> Result<Deleted, Status> {
        self.check_admission_is_whole()?;
        let mut doubt = Doubt::new(self.objects(), &request.resource).of_success_too(options.dry_run);
        loop {
            let outcome = self.try_delete(request, options, admit).await;
            if let Some(deleted) = doubt.weigh(outcome).await? {
                return Ok(deleted);
            }
        }
    }

    /// `None` means that another write got there first.
    async fn try_delete(
        &self,
        request: &Request,
        options: &DeleteOptions,
        admit: Admit,
    ) -> Result<Option<Deleted>, Status> {
        enter(Phase::Storage);
        let stored = self.current(request).await?.ok_or_else(|| request.not_found())?;
        let live = stored.to_value();
        let subject = if request.is_for("namespaces") || custom::defines(&request.resource) {
            request.resource.qualified()
        } else {
            stored.resource.qualified_kind()
        };
        options.preconditions.check(metadata(&live), subject, &request.name)?;

        let outcome = marking::outcome(self.config(), request, &live, options);
        if admit != Admit::No && !matches!(outcome, Outcome::Pending) {
            let (name, dry_run) = (&request.name, options.dry_run);
            let options = match admit {
                Admit::AsPartOfCollection => AttemptOptions::DeleteCollection(options),
                _ => AttemptOptions::Delete(options),
            };
            let attempt = Attempt {
                request,
                operation: Operation::Delete,
                name,
                old: Some(&live),
                dry_run,
                options,
                marks: None,
            };
            enter(Phase::Mutation);
            self.wiring().admission.mutate(&attempt, None).await?;
            enter(Phase::Admission);
            self.wiring().admission.validate(&attempt, None).await?;
        }
        match outcome {
            Outcome::Pending => Ok(self
                .confirm_unchanged(request, &stored)
                .await?
                .map(|object| Deleted { object, gone: false })),
            Outcome::Remove => {
                let removed = self.remove(request, &stored, &live, "", options.dry_run).await?;
                removed
                    .map(|last| Ok(Deleted { object: farewell(request, &last, &live)?, gone: true }))
                    .transpose()
            }
            Outcome::Mark { object, then_remove } if !then_remove || options.dry_run => {
                let marked = self.commit(request, Draft::revising(&stored, object)?, options.dry_run).await?;
                Ok(marked.map(|object| Deleted { object, gone: then_remove }))
            }
            Outcome::Mark { object, .. } => {
                // Two commits, which must not be parted by a client that hangs up.
                let task = tokio::spawn(self.clone().mark_and_remove(request.clone(), stored, object));
                task.await.map_err(Status::internal)?
            }
        }
    }

    /// Watchers see the final grace period of 0 before they see the object go.
    async fn mark_and_remove(
        self,
        request: Request,
        stored: Stored,
        object: Value,
    ) -> Result<Option<Deleted>, Status> {
        let uid = Preconditions::of(metadata(&object)).uid;
        let Some(marked) = self.commit(&request, Draft::revising(&stored, object)?, false).await? else {
            return Ok(None);
        };
        while let Some(stored) = self.live(&request) {
            let live = stored.to_value();
            if metadata(&live).uid().option() != uid.as_deref() {
                break;
            }
            if let Some(last) = self.remove(&request, &stored, &live, "", false).await.map_err(half_done)? {
                return Ok(Some(Deleted { object: farewell(&request, &last, &live)?, gone: true }));
            }
        }
        Ok(Some(Deleted { object: marked, gone: true }))
    }

    /// Takes an object out of the store, with whatever it has claimed. It gives the object at the
    /// revision of its removal, or `None` if the swap was lost.
    pub(crate) async fn remove(
        &self,
        request: &Request,
        stored: &Stored,
        live: &Value,
        manager: &str,
        dry_run: bool,
    ) -> Result<Option<Stored>, Status> {
        if dry_run {
            return Ok(Some(stored.clone()));
        }
        enter(Phase::Storage);
        let mut writes = kinds::release(self, request, live)?;
        writes.push(self.objects().signed(self.removal(stored)?, request, manager.into(), Vec::new()));
        match self.objects().store().commit_all(writes).await {
            Ok(mut entries) => Ok(entries.pop().map(|entry| Stored::new(&stored.resource, entry))),
            Err(Error::Conflict { .. }) => Ok(None),
            Err(error) => Err(store_failure(error)),
        }
    }

    /// The write, if any, that deletes an object along with another that it belongs to.
    pub(crate) fn deletion_of(&self, stored: &Stored) -> Result<Option<Write>, Status> {
        let request = stored.request();
        match marking::outcome(self.config(), &request, &stored.to_value(), &DeleteOptions::default()) {
            Outcome::Pending => Ok(None),
            Outcome::Mark { object, .. } => self.revision_of(stored, object).map(Some),
            Outcome::Remove => self.removal(stored).map(Some),
        }
    }

    pub(crate) fn removal(&self, stored: &Stored) -> Result<Write, Status> {
        let key = stored.entry.key.clone();
        Ok(Write::delete(&self.objects().collection(&stored.resource)?, key, stored.revision()))
    }
}

/// Whether an update takes away the last thing that kept a deleted object.
pub(crate) fn is_released(request: &Request, live: &Value, updated: &Value) -> bool {
    let live = metadata(live);
    live.deletion_timestamp().is_set()
        && live.deletion_grace_period_seconds().get() == 0
        && metadata(updated).finalizers().is_empty()
        && (!request.is_for("namespaces") || Namespace::new(updated).spec().finalizers().is_empty())
}

/// The answer to a deletion that is complete.
fn farewell(request: &Request, last: &Stored, live: &Value) -> Result<Served, Status> {
    if last.resource.rules.behaviour().returns_deleted_object {
        return last.serve_as(&request.resource);
    }
    let Qualified { group, name: resource } = request.resource.qualified();
    let (name, uid) = (request.name.clone(), metadata(live).uid().get().into());
    Served::success(
        None,
        Some(Details { name, uid, group: group.into(), kind: resource.into(), ..Details::default() }),
    )
}
