//! Deleting a definition: it is marked, takes no new instances, loses those it has, and then goes.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use keelson_kinds::Resource;
use keelson_object::{Reason, Status, Value, time};
use keelson_store::{Entry, Error, Filter, Write};
use keelson_types::apiextensions::v1::CustomResourceDefinition;
use keelson_types::view::View;

use super::conditions::{self, TERMINATING};
use super::outline;
use crate::delete::{Admit, CONCURRENT_DELETIONS};
use crate::objects::store_failure;
use crate::{DeleteOptions, Registry, Request, Stored, metadata, metadata_mut};

const FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";
const REFUSAL: &str = "create not allowed while custom resource definition is terminating";
const PENDING: &str = "InstanceDeletionPending";
const IN_PROGRESS: &str = "InstanceDeletionInProgress";

pub(crate) fn mark_for_deletion(definition: &mut Value, now: Timestamp) {
    metadata_mut(definition).deletion_timestamp().set(time::format(now));
    if !metadata(definition).finalizers().contains(FINALIZER) {
        metadata_mut(definition).finalizers().push(FINALIZER);
    }
    conditions::set(definition, TERMINATING, true, PENDING, "its instances will be deleted");
}

impl Registry {
    /// Takes a deleted definition as far as it can go, and tells how many instances still hold it.
    pub async fn clear_definition(&self, name: &str) -> Result<usize, Status> {
        let Some(stored) = self.stored_definition(name)? else { return Ok(0) };
        let life = stored.lifecycle();
        if !life.is_deleting() || !life.finalizers().any(|finalizer| finalizer == FINALIZER) {
            return Ok(0);
        }
        let definition = self.objects().catalog().definition_named(name);
        let Some(definition) = definition.filter(|definition| definition.is_terminating) else {
            // The catalog is a moment behind the store, or a client has cleared the condition.
            return self.report_progress(&stored, PENDING).await.map(|()| 0);
        };
        let outline = outline::of(&stored);
        let condition = conditions::find(CustomResourceDefinition::new(&outline), TERMINATING);
        if condition.is_none_or(|condition| condition.reason() != IN_PROGRESS) {
            // Every creation that was let through is queued ahead of this write, and so is seen after it.
            drop(definition.lasting.creations.write());
            return self.report_progress(&stored, IN_PROGRESS).await.map(|()| 0);
        }

        let (reason, message) = match definition.storage_version() {
            Some(resource) => match self.delete_instances(resource).await? {
                0 => ("InstanceDeletionCompleted", "removed all instances"),
                remaining => return Ok(remaining),
            },
            None => ("NeverEstablished", "it was never served"),
        };
        let mut whole = stored.to_value();
        metadata_mut(&mut whole).finalizers().retain_values(|name| name.as_str() != Some(FINALIZER));
        conditions::set(&mut whole, TERMINATING, false, reason, message);
        let is_held = !metadata(&whole).finalizers().is_empty();
        let write = if is_held { self.revision_of(&stored, whole)? } else { self.removal(&stored)? };
        self.objects().store().commit(write).await.map(|_| 0).map_err(store_failure)
    }

    async fn report_progress(&self, stored: &Stored, reason: &str) -> Result<(), Status> {
        let mut whole = stored.to_value();
        conditions::set(&mut whole, TERMINATING, true, reason, "its instances are being deleted");
        self.objects().store().commit(self.revision_of(stored, whole)?).await.map(drop).map_err(store_failure)
    }

    /// Past admission, as on stock: the webhooks of an operator that is being removed may be gone already.
    async fn delete_instances(&self, resource: &Arc<Resource>) -> Result<usize, Status> {
        self.objects().check_readable(resource, "", "")?;
        let instances = self.objects().list(resource, Filter::default());
        let delete = |instance: Stored| async move {
            if instance.lifecycle().is_deleting() {
                return None;
            }
            let request = Request::internal(resource, instance.namespace(), instance.name());
            let deleted = self.delete_one(&request, &DeleteOptions::default(), Admit::No).await;
            deleted.err().filter(|status| status.reason != Reason::NotFound)
        };
        let failures = stream::iter(instances).map(delete).buffer_unordered(CONCURRENT_DELETIONS);
        match failures.fold(None, |first, failure| async { first.or(failure) }).await {
            Some(failure) => Err(failure),
            None => Ok(self.objects().collection(resource)?.len()),
        }
    }

    /// Refuses a new instance of a definition that is being deleted, or has been since the request was routed.
    pub(crate) fn check_creatable(&self, resource: &Resource, name: &str) -> Result<(), Status> {
        let Some(custom) = resource.custom() else { return Ok(()) };
        let definition = self.definition(resource)?;
        // A successor shares the collection, but may have another scope and another schema.
        if custom.edition < definition.lasting.earliest_edition {
            return Err(Status::not_found(resource.qualified(), ""));
        }
        if definition.is_terminating {
            return Err(Status::forbidden(resource.qualified(), name, REFUSAL));
        }
        Ok(())
    }

    /// Submits a commit that creates an object. No instance can slip in behind its definition's removal.
    pub(crate) fn submit_creation(
        &self,
        resource: &Resource,
        name: &str,
        mut writes: Vec<Write>,
    ) -> Result<impl Future<Output = Result<Vec<Arc<Entry>>, Error>> + use<>, Status> {
        let definition = resource.custom().map(|_| self.definition(resource)).transpose()?;
        let _creating = definition.as_ref().map(|definition| definition.lasting.creations.read());
        self.check_creatable(resource, name)?;
        // Another server may be removing it, so etcd must check too.
        if definition.is_some() && self.objects().store().is_shared() {
            let stored = self.stored_definition(&format!("{}.{}", resource.plural, resource.group))?;
            let stored = stored.ok_or_else(|| Status::not_found(resource.qualified(), ""))?;
            if stored.lifecycle().is_deleting() {
                return Err(Status::forbidden(resource.qualified(), name, REFUSAL));
            }
            let (definitions, last) = (self.objects().collection(&stored.resource)?, writes.pop());
            writes.extend(last.map(|write| write.guarded_by(definitions, stored.entry)));
        }
        Ok(self.objects().store().commit_all(writes))
    }
}
