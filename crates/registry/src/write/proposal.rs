//! The first half of a write: from what the client sent to a whole object with its owners recorded.

use jiff::Timestamp;
use keelson_kinds::Storage;
use keelson_object::ownership::{Converter, SingleVersion};
use keelson_object::{Status, Value};

use super::{Patch, bulk, identity};
use crate::version::{self, Versions};
use crate::{Preconditions, Registry, Request, Stored, WriteOptions, metadata};

/// Gives a request's object, anew for each try.
pub(super) type Source<'a> = dyn Fn() -> Result<Value, Status> + Sync + 'a;

pub(super) enum Proposal<'a> {
    Create(&'a Source<'a>),
    Replace(Value),
    Patch(Patch),
}

impl Proposal<'_> {
    pub(super) fn is_apply(&self) -> bool {
        self.configuration().is_some()
    }

    fn configuration(&self) -> Option<&Value> {
        if let Self::Patch(patch) = self { patch.configuration() } else { None }
    }
}

impl Registry {
    /// The object that the write replaces, or none if it creates one.
    pub(super) async fn target(
        &self,
        request: &Request,
        proposal: &Proposal<'_>,
    ) -> Result<Option<Stored>, Status> {
        let may_create = match proposal {
            Proposal::Create(_) => return Ok(None),
            Proposal::Replace(body) => {
                // A body that names another object is refused whether or not this one exists.
                identity::check_against_request(request, body)?;
                request.resource.stored().rules.behaviour().creates_on_update
            }
            Proposal::Patch(_) => proposal.is_apply(),
        };
        match self.current(request).await? {
            None if !may_create || !request.subresource.is_empty() => Err(request.not_found()),
            live => Ok(live),
        }
    }

    /// Gives the object that the client asks for, in the storage version as `live` is.
    pub(super) async fn propose(
        &self,
        request: &Request,
        proposal: &Proposal<'_>,
        live: Option<&Value>,
        options: &WriteOptions,
        now: Timestamp,
    ) -> Result<Value, Status> {
        let (resource, body_type, own_kind) =
            (&request.resource, request.body_type(), request.carries_own_kind());
        let live =
            live.map(
                |live| if own_kind { version::from_stored(resource, live.clone()) } else { Ok(live.clone()) },
            );
        let live = live.transpose()?;
        let versions = Versions::new(self, request);
        let converter = if own_kind { &versions as &dyn Converter } else { &SingleVersion };
        let ownership = request.ownership(&options.manager, now, converter);

        let mut object = match proposal {
            Proposal::Create(body) => body()?,
            Proposal::Replace(body) => body.clone(),
            Proposal::Patch(patch) => patch.apply(request, live.as_ref(), &ownership, options).await?,
        };
        if resource.custom().is_none() {
            bulk::check(&object, live.as_ref())?;
        }
        body_type.label(&mut object);
        identity::check_against_request(request, &object)?;
        identity::place_in_namespace(request, &mut object)?;
        match (proposal, &live) {
            (Proposal::Create(_), _) => identity::clear_server_fields(&mut object),
            (Proposal::Patch(_), Some(_)) => {}
            (_, live) => {
                let expected =
                    Preconditions { resource_version: None, ..Preconditions::of(metadata(&object)) };
                let live = metadata(live.as_ref().unwrap_or(&Value::Null));
                expected.check(live, resource.qualified(), &request.name)?;
            }
        }
        if live.is_none() && !matches!(proposal, Proposal::Create(_)) {
            crate::metadata_mut(&mut object).resource_version().clear();
        }
        identity::drop_repeated_owners(&mut object, &request.warnings);
        match proposal.configuration() {
            _ if !own_kind => {}
            // A null that an applier sends is judged. One that stands for a map it has emptied is dropped.
            Some(sent) if resource.rules.has_stray_null(sent) => {
                resource.rules.default_keeping_nulls(&mut object)
            }
            _ => resource.rules.default(&mut object),
        }
        // This is how a client clears the entries.
        if !proposal.is_apply() && request.was_sent_empty("metadata.managedFields") {
            crate::metadata_mut(&mut object).managed_fields().set(keelson_object::List::new());
        }
        let is_converted = own_kind && matches!(resource.storage, Storage::Converted(_));
        if is_converted {
            object = version::to_stored(resource, object)?;
        }
        match (proposal.is_apply(), is_converted) {
            (true, _) => {}
            (false, false) => ownership.update(live.as_ref(), &mut object).await,
            (false, true) => {
                // The client owns what it would read back, and conversion can add to that.
                let mut served = version::from_stored(resource, object.clone())?;
                ownership.update(live.as_ref(), &mut served).await;
                crate::metadata_mut(&mut object)
                    .managed_fields()
                    .copy_from(metadata(&served).managed_fields());
            }
        }
        Ok(object)
    }
}
