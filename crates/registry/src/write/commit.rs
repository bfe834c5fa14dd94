//! The last step of a write: encoding, and the swap.

use std::mem::take;
use std::sync::Arc;

use bytes::Bytes;
use keelson_object::{Reason, Status, Str, Value};
use keelson_store::{Entry, Error, Expected, Key, Revision, Write};
use keelson_timeline::{Phase, enter};

use crate::objects::store_failure;
use crate::{Mark, Registry, Request, Served, Stored, codec, metadata, metadata_mut};

/// What etcd takes by default. A larger object would be refused by a stock cluster.
const MAX_OBJECT_BYTES: usize = 3 << 19;

/// An object that is ready to be stored.
#[derive(Default)]
pub(crate) struct Draft<'a> {
    /// In the storage version.
    pub(crate) object: Value,
    pub(crate) replaces: Option<&'a Stored>,
    /// Writes to other objects, which succeed or fail with this one.
    pub(crate) claims: Vec<Write>,
    /// An object that is too large only with its managedFields is stored without them.
    pub(crate) may_shed_managed_fields: bool,
    /// It has defaults that stock adds only when it reads the object back.
    pub(crate) stale: bool,
    /// For the history, as are the marks.
    pub(crate) manager: Str,
    pub(crate) marks: Vec<Mark>,
}

impl<'a> Draft<'a> {
    /// A change that the server makes to a stored object by its own rules.
    pub(crate) fn revising(stored: &'a Stored, object: Value) -> Result<Self, Status> {
        let object = crate::version::normalized(object, &stored.resource.schema)?;
        Ok(Self { object, replaces: Some(stored), may_shed_managed_fields: true, ..Self::default() })
    }
}

impl Registry {
    /// Gives the object as it is now served, or `None` if the swap was lost and the write must start over.
    pub(crate) async fn commit(
        &self,
        request: &Request,
        mut draft: Draft<'_>,
        dry_run: bool,
    ) -> Result<Option<Served>, Status> {
        enter(Phase::Storage);
        let resource = &request.resource;
        if draft.replaces.is_none()
            && !dry_run
            && !matches!(metadata(&draft.object).resource_version().get(), "" | "0")
        {
            return Err(Status::bad_request("resourceVersion should not be set on objects to be created"));
        }
        let given_version = Str::from(metadata(&draft.object).resource_version().get());
        if !resource.stored().is_storage_version() {
            draft.object = Box::pin(self.in_storage_version(resource, draft.object)).await?;
        }
        let bytes = encode(request, &mut draft)?;
        if let Some(old) = draft.replaces
            && draft.claims.is_empty()
            && self.is_stored_as(old, &bytes)
        {
            return self.confirm_unchanged(request, old).await;
        }
        let name = Str::from(metadata(&draft.object).name().get());
        let generated = metadata(&draft.object).generate_name().is_set();
        if dry_run {
            if draft.replaces.is_none()
                && let Some(existing) = self.objects().get(resource, &request.namespace, &name)
            {
                return Err(self.already_exists(request, existing.entry, generated));
            }
            let key = Key::new(&request.namespace, &name);
            let attributes = codec::attributes(resource.stored(), &draft.object, false);
            let entry = Entry::new(key, Revision(0), codec::stamped(&bytes, &given_version), attributes);
            return self.serve(resource, Arc::new(entry)).await.map(Some);
        }

        let creates = draft.replaces.is_none() && request.name.is_empty();
        let mut writes = take(&mut draft.claims);
        let (replaces, manager, marks) = (draft.replaces, take(&mut draft.manager), take(&mut draft.marks));
        writes.push(self.objects().signed(self.put(request, draft, bytes)?, request, manager, marks));
        let last = writes.len() - 1;
        let outcome = match replaces {
            Some(_) => self.objects().store().commit_all(writes).await,
            None => self.submit_creation(resource, &name, writes)?.await,
        };
        match outcome {
            Ok(mut entries) => match entries.pop() {
                Some(entry) => self.serve(resource, entry).await.map(Some),
                None => Ok(None),
            },
            Err(Error::Conflict { position, current: Some(existing) }) if creates && position == last => {
                Err(self.already_exists(request, existing, generated))
            }
            Err(Error::Conflict { .. }) => Ok(None),
            Err(error) => Err(store_failure(error)),
        }
    }

    /// The store's write for an object and its encoding.
    pub(super) fn put(
        &self,
        request: &Request,
        Draft { object, replaces, stale, .. }: Draft<'_>,
        bytes: Bytes,
    ) -> Result<Write, Status> {
        let resource = request.resource.stored();
        let behaviour = resource.rules.behaviour();
        let key = Key::new(&request.namespace, metadata(&object).name().get());
        let expected = replaces.map_or(Expected::Absent, |old| Expected::At(old.revision()));
        let attributes = codec::attributes(resource, &object, stale);
        Ok(Write::put(&self.objects().collection(resource)?, key, expected, bytes, attributes)
            .time_to_live(
                Some(self.config().event_time_to_live).filter(|time| behaviour.expires && !time.is_zero()),
            )
            .urgent(behaviour.urgent))
    }

    /// It goes by what is stored, and not by what is served, so a stale object is written anew.
    fn is_stored_as(&self, old: &Stored, bytes: &[u8]) -> bool {
        let Ok(collection) = self.objects().collection(&old.resource) else { return false };
        (collection.get(&old.entry.key))
            .filter(|entry| !codec::is_stale(entry) && !collection.needs_resealing(entry))
            .is_some_and(|entry| codec::stamped(&entry.bytes.whole(), "") == codec::message_of(bytes))
    }

    /// A write that changes nothing commits nothing, as long as what it read is still the latest.
    pub(crate) async fn confirm_unchanged(
        &self,
        request: &Request,
        old: &Stored,
    ) -> Result<Option<Served>, Status> {
        self.reach(request, None).await?;
        let latest = self.objects().get(&old.resource, old.namespace(), old.name());
        latest
            .filter(|latest| latest.revision() == old.revision())
            .map(|_| old.serve_as(&request.resource))
            .transpose()
    }

    fn already_exists(&self, request: &Request, existing: Arc<Entry>, generated: bool) -> Status {
        let existing = Stored::new(request.resource.stored(), existing);
        let (resource, name) = (request.resource.qualified(), existing.name());
        let status = Status::already_exists(resource, name);
        let prefix = if existing.lifecycle().is_deleting() { "object is being deleted: " } else { "" };
        let status =
            Status::new(Reason::AlreadyExists, format_args!("{prefix}{status}")).about(resource, name);
        // Another try would most likely get another name.
        if generated { status.with_retry_after(1) } else { status }
    }
}

pub(super) fn encode(request: &Request, draft: &mut Draft<'_>) -> Result<Bytes, Status> {
    let resource = request.resource.stored();
    let metadata = metadata_mut(&mut draft.object);
    metadata.resource_version().clear();
    metadata.self_link().clear();
    let mut bytes = codec::encode(resource, &draft.object);
    if bytes.len() > MAX_OBJECT_BYTES && draft.may_shed_managed_fields {
        metadata_mut(&mut draft.object).managed_fields().clear();
        bytes = codec::encode(resource, &draft.object);
    }
    if bytes.len() > MAX_OBJECT_BYTES {
        let size = bytes.len();
        return Err(Status::too_large(format_args!(
            "the object takes {size} bytes, and the limit is {MAX_OBJECT_BYTES}"
        )));
    }
    Ok(bytes)
}
