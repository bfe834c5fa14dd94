//! Get, list and watch, and the resourceVersion rules that they share.

mod custom_watch;
mod list;
mod page_token;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use keelson_kinds::{Resource, Role};
use keelson_object::selector::{FieldRequirement, FieldSelector};
use keelson_object::{Qualified, Status};
use keelson_store::{Entry, Error, Filter, Revision};
pub use list::{Items, Listing};
pub use watch::{Events, Watching};

use crate::objects::store_failure;
use crate::{ListOptions, Registry, Request, Served, Stored, kinds};

/// How long a read waits for a revision that the store has not reached.
const FUTURE_REVISION_WAIT: Duration = Duration::from_secs(3);

impl Registry {
    pub async fn get(&self, request: &Request, resource_version: &str) -> Result<Served, Status> {
        if let Some(computed) = kinds::computed(self, request).await {
            return computed.into_iter().find(|(name, _)| *name == request.name).map_or_else(
                // Stock names this one resource in the singular.
                || Err(Status::not_found(Qualified::new("", &request.resource.singular), &request.name)),
                |(_, object)| Served::from_tree(object, &request.resource.schema),
            );
        }
        self.reach(request, parse_revision(resource_version)?).await?;
        let stored = self.current(request).await?.ok_or_else(|| request.not_found())?;
        match request.subresource() {
            Some(scale) if scale.role == Role::Scale => {
                Served::from_tree(kinds::scale::read(request, &stored.to_value())?, &scale.schema)
            }
            _ => stored.serve_as(&request.resource),
        }
    }

    pub(crate) fn live(&self, request: &Request) -> Option<Stored> {
        self.objects().get(&request.resource, &request.namespace, &request.name)
    }

    /// The live object, as the request's resource serves it.
    pub(crate) async fn current(&self, request: &Request) -> Result<Option<Stored>, Status> {
        self.objects().check_readable(&request.resource, &request.namespace, &request.name)?;
        match self.live(request) {
            Some(stored) => self.refreshed(stored).await.map(Some),
            None => Ok(None),
        }
    }

    pub(crate) async fn serve(&self, resource: &Arc<Resource>, entry: Arc<Entry>) -> Result<Served, Status> {
        self.refreshed(Stored::new(resource.stored(), entry)).await?.serve_as(resource)
    }

    /// Waits until reads are at least as new as `revision` or, given none, as every acknowledged write.
    pub(crate) async fn reach(&self, request: &Request, revision: Option<Revision>) -> Result<(), Status> {
        let store = self.objects().store();
        if revision.is_none() && !store.is_shared() {
            return Ok(());
        }
        let collection = self.objects().collection(&request.resource)?;
        let reached = match revision {
            None => store.barrier_for(&collection).await,
            Some(revision) if revision <= collection.revision() => Ok(()),
            // Where only a part of etcd is watched, its other revisions are heard of only by asking.
            Some(revision)
                if store.barrier_for(&collection).await.is_ok() && revision <= collection.revision() =>
            {
                Ok(())
            }
            Some(requested) => tokio::time::timeout(FUTURE_REVISION_WAIT, collection.wait_for(requested))
                .await
                .unwrap_or_else(|_| Err(Error::NotReached { requested, current: collection.revision() })),
        };
        reached.map_err(store_failure)
    }
}

/// `None` asks for the latest revision, and 0 for any.
fn parse_revision(text: &str) -> Result<Option<Revision>, Status> {
    let refuse = |_| Status::bad_request(format_args!("invalid resource version: {text:?} is not a number"));
    (!text.is_empty()).then(|| text.parse().map(Revision).map_err(refuse)).transpose()
}

/// What a list or a watch selects, in the fields of the storage version.
fn filter(request: &Request, options: &ListOptions) -> Result<Filter, Status> {
    const NAME: &str = "metadata.name";
    let translate = |requirement: &FieldRequirement| {
        let label = requirement.field.as_str();
        let field = request.resource.rules.field_for_label(label);
        let field =
            field.ok_or_else(|| Status::bad_request(format_args!("field label not supported: {label}")))?;
        Ok(FieldRequirement { field, ..requirement.clone() })
    };
    let mut fields =
        options.fields.requirements().iter().map(translate).collect::<Result<FieldSelector, Status>>()?;
    if !request.name.is_empty() && fields.required_value(NAME) != Some(&request.name) {
        if !fields.is_empty() {
            return Err(Status::bad_request("fieldSelector metadata.name doesn't match requested name"));
        }
        fields = FieldSelector::equals(NAME, request.name.clone());
    }
    let namespace = (!request.namespace.is_empty()).then(|| request.namespace.clone());
    Ok(Filter { namespace, labels: options.labels.clone(), fields })
}

/// Takes out of `filter` what only a custom resource's rendition can be tested for: its own fields,
/// which depend on the version and its defaults.
fn take_own_fields(resource: &Resource, filter: &mut Filter) -> Option<Filter> {
    resource.custom()?;
    let in_key = |test: &FieldRequirement| matches!(&*test.field, "metadata.name" | "metadata.namespace");
    let (in_key, own): (Vec<_>, Vec<_>) = filter.fields.requirements().iter().cloned().partition(in_key);
    filter.fields = in_key.into_iter().collect();
    (!own.is_empty()).then(|| Filter { fields: own.into_iter().collect(), ..Filter::default() })
}
