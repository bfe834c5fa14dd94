//! Hands each committed change, and who made it, to whoever keeps a history.

use std::collections::HashMap;
use std::sync::Arc;

use keelson_kinds::Resource;
use keelson_object::{Status, Str, Value, json, protobuf};
use keelson_store::{Entry, Source, Tap, Tapped, Write};

use crate::{Mark, Objects, Request, UserInfo, codec, version};

/// It is called on the store's thread before a write is acknowledged, so it must never wait.
pub trait Recorder: Send + Sync {
    fn record(&self, commit: Commit);

    /// Some changes went by unseen.
    fn lost_track(&self);
}

/// One change to one object. It shares the store's bytes.
pub struct Commit {
    /// What the rules of encryption at rest know the resource by.
    pub collection: Str,
    /// The version that a built-in object is encoded in. A custom resource says its own.
    pub built_in: Option<Arc<Resource>>,
    pub old: Option<Arc<Entry>>,
    /// The new version or, for a deletion, the last one at the revision of the deletion.
    pub entry: Arc<Entry>,
    pub is_deletion: bool,
    /// Unknown for a write through another server.
    pub author: Option<Arc<Author>>,
}

#[derive(Default)]
pub struct Author {
    pub user: Str,
    pub sender: Sender,
    pub subresource: &'static str,
    pub manager: Str,
    pub marks: Vec<Mark>,
}

/// What only a history wants to know of a request. Without one it stays empty.
#[derive(Clone, Default)]
pub struct Sender {
    /// The `User-Agent`.
    pub client: Str,
    pub impersonator: Str,
    /// The subresource, such as `eviction`, that was called to write the object itself.
    pub action: &'static str,
}

impl Commit {
    /// The group and the plural.
    pub fn resource(&self) -> (&str, &str) {
        match &self.built_in {
            Some(resource) => (&resource.group, &resource.plural),
            None => self.collection.split_once('/').unwrap_or_default(),
        }
    }

    /// The tree of [`Self::old`] or [`Self::entry`].
    pub fn decode(&self, entry: &Entry) -> Value {
        match &self.built_in {
            Some(resource) => codec::decode(resource, &entry.bytes.whole()),
            None => codec::parse_json(&entry.bytes.whole()),
        }
    }
}

impl Objects {
    /// From now on, and for as long as the store is open. Only the first call counts.
    pub fn record_with(&self, recorder: Arc<dyn Recorder>) {
        let built_in =
            self.catalog().built_in().iter().filter_map(|it| Some((it.prefix()?.clone(), it.clone())));
        let server = Arc::new(Author { user: UserInfo::server().name.clone(), ..Author::default() });
        self.store().tap(Arc::new(Relay { recorder, built_in: built_in.collect(), server }));
    }

    pub fn is_recorded(&self) -> bool {
        self.store().is_tapped()
    }

    /// Decodes the bytes of an entry of the past, in a version that is served. `api_version` is that of
    /// [`Commit::built_in`], or empty for JSON.
    pub fn decode_past(&self, api_version: &str, plural: &str, bytes: &[u8]) -> Result<Value, Status> {
        if api_version.is_empty() {
            return json::parse(bytes).map_err(Status::internal);
        }
        let catalog = self.catalog();
        let held = catalog.built_in().iter().find(|it| it.plural == plural && it.api_version == api_version);
        let held = held.ok_or_else(|| Status::internal(format_args!("{api_version} has no {plural} now")))?;
        let mut object = protobuf::decode_stored(bytes, &held.schema).map_err(Status::internal)?;
        crate::BodyType::of(held, "").label(&mut object);
        if held.is_served {
            return Ok(object);
        }
        match catalog.versions_of(held).iter().find(|version| version.is_served) {
            Some(served) => version::from_stored(served, version::to_stored(held, object)?),
            None => Ok(object),
        }
    }

    /// Names the request as the source of a write. What it claims beside that is the server's own doing.
    pub(crate) fn signed(&self, write: Write, request: &Request, manager: Str, marks: Vec<Mark>) -> Write {
        if !self.is_recorded() {
            return write;
        }
        let (user, sender) = (request.user.name.clone(), request.sender.clone());
        let subresource = if request.subresource.is_empty() { sender.action } else { request.subresource };
        write.noted(Arc::new(Author { user, sender, subresource, manager, marks }))
    }
}

struct Relay {
    recorder: Arc<dyn Recorder>,
    built_in: HashMap<Str, Arc<Resource>>,
    server: Arc<Author>,
}

impl Tap for Relay {
    fn changed(&self, Tapped { collection, old, entry, is_deletion, source }: Tapped<'_>) {
        let built_in = self.built_in.get(collection).cloned();
        // The server's own records, such as the node ports that are taken, are no objects.
        if built_in.is_none() && !collection.contains('/') {
            return;
        }
        let author = match source {
            Source::Own(Some(note)) => note.downcast().ok(),
            Source::Own(None) => Some(self.server.clone()),
            Source::Unknown => None,
        };
        let (collection, old, entry) = (collection.clone(), old.cloned(), entry.clone());
        self.recorder.record(Commit { collection, built_in, old, entry, is_deletion, author });
    }

    fn lost_track(&self) {
        self.recorder.lost_track();
    }
}
