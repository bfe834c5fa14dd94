//! The server's own writes, past admission.

use futures_util::future::join_all;
use jiff::Timestamp;
use keelson_object::ownership::SingleVersion;
use keelson_object::{Status, TypeMeta, Value};
use keelson_store::Write;

use super::commit::{self, Draft};
use super::finishing::Finishing;
use crate::objects::store_failure;
use crate::{Registry, Request, Stored, WriteOptions, codec, metadata, version};

impl Registry {
    /// Each object has its `apiVersion` and `kind`, in the storage version, and keeps the status that it is
    /// given. One with a resourceVersion replaces that version instead. Losing a race is a conflict.
    ///
    /// All are written with one sync, or none. On etcd each stands alone: they would share a revision, and a
    /// watch that broke off among them would lose the rest.
    pub async fn seed(&self, objects: Vec<Value>) -> Result<(), Status> {
        let store = self.objects().store();
        let mut groups =
            objects.into_iter().map(|object| self.own_writes(object)).collect::<Result<Vec<_>, _>>()?;
        if !store.is_shared() && groups.len() > 1 {
            groups = vec![groups.into_iter().flatten().collect()];
        }
        let outcomes = join_all(groups.into_iter().map(|writes| store.commit_all(writes))).await;
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop).map_err(store_failure))
    }

    /// The write that replaces a stored object by the server's own revision of it.
    pub(crate) fn revision_of(&self, stored: &Stored, object: Value) -> Result<Write, Status> {
        let request = stored.request();
        let mut draft = Draft::revising(stored, object)?;
        let bytes = commit::encode(&request, &mut draft)?;
        self.put(&request, draft, bytes)
    }

    /// As [`Self::revision_of`], for a status whose changed fields the server comes to own.
    pub(crate) async fn status_revision_of(&self, stored: &Stored, object: Value) -> Result<Write, Status> {
        let request = stored.request().through("status");
        let mut object = version::normalized(object, &stored.resource.schema)?;
        let manager = WriteOptions::default().manager;
        request
            .ownership(&manager, Timestamp::now(), &SingleVersion)
            .update(Some(&stored.to_value()), &mut object)
            .await;
        self.revision_of(stored, object)
    }

    /// The writes that store one of the server's own objects.
    pub(crate) fn own_writes(&self, object: Value) -> Result<Vec<Write>, Status> {
        let TypeMeta { api_version, kind } = codec::type_meta_of(&object);
        let resource = self.objects().catalog().for_kind(api_version, kind);
        let resource =
            resource.ok_or_else(|| Status::internal(format_args!("{api_version} has no kind {kind}")))?;
        let given = metadata(&object);
        let request = Request::internal(&resource, given.namespace().get(), given.name().get());
        let replaced = given
            .resource_version()
            .non_empty()
            .map(|_| self.live(&request).ok_or_else(|| request.not_found()));
        let replaced = replaced.transpose()?;
        let live = replaced.as_ref().map(Stored::to_value);

        let has_status = object.get("status").is_some();
        let mut object = version::normalized(object, &resource.schema)?;
        let status = object.get("status").filter(|_| has_status).cloned();
        resource.rules.default(&mut object);
        let finishing =
            Finishing { registry: self, request: &request, live: live.as_ref(), now: Timestamp::now() };
        let mut writes = finishing.prepare(&mut object, false)?;
        finishing.validate(&object)?;
        finishing.complete(&mut object);
        if let Some(status) = status {
            object.ensure_map().insert("status", status);
        }
        let mut draft = Draft { object, replaces: replaced.as_ref(), ..Draft::default() };
        let bytes = commit::encode(&request, &mut draft)?;
        writes.push(self.put(&request, draft, bytes)?);
        Ok(writes)
    }
}
