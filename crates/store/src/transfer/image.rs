//! A store's objects at one revision, from which any number of stores in memory can start.

use std::fmt;
use std::io::Read;
use std::sync::Arc;

use keelson_object::Str;

use super::TransferError;
use super::archive::{self, Item};
use crate::index::Loader;
use crate::journal::Record;
use crate::{Attributes, Body, Codec, Entry, Error, Key, Revision, Store};

/// Cheap to clone. It shares the objects' bytes, which never change, and nothing else. Times to live are not kept.
#[derive(Clone)]
pub struct Image {
    revision: Revision,
    objects: Arc<[Object]>,
    codec: Arc<dyn Codec>,
}

/// Not an [`Entry`], which has caches that one store fills.
struct Object {
    collection: Str,
    key: Key,
    revision: Revision,
    bytes: Body,
    attributes: Attributes,
}

impl Image {
    /// Of a store that is not on etcd.
    pub fn of(store: &Store) -> Self {
        // It fails only if so much was written meanwhile that history has let go of the revision.
        loop {
            if let Ok(image) = Self::of_latest_revision(store) {
                return image;
            }
        }
    }

    fn of_latest_revision(store: &Store) -> Result<Self, Error> {
        let (revision, mut objects) = (store.revision(), Vec::new());
        for collection in store.collections() {
            objects.extend(collection.snapshot_at(revision)?.iter().map(|entry| Object {
                collection: collection.name().clone(),
                key: entry.key.clone(),
                revision: entry.revision,
                bytes: entry.bytes.clone(),
                attributes: entry.attributes.clone(),
            }));
        }
        Ok(Self { revision, objects: objects.into(), codec: store.codec().clone() })
    }

    /// Of a backup whose objects are not encrypted. It blocks.
    pub fn read(mut backup: impl Read, codec: Arc<dyn Codec>) -> Result<Self, TransferError> {
        let mut objects = Vec::new();
        let revision = archive::read(&mut backup, &mut |item| {
            let Item::Object(Record { collection, namespace, name, revision, bytes, .. }) = item else {
                return Ok(());
            };
            let (key, stored) = (Key::new(namespace, name), bytes.unwrap_or_default());
            let served = match stored.starts_with(crate::ENCRYPTED) {
                true => Err("it is encrypted".into()),
                false => codec.load(collection, stored, revision),
            };
            let served =
                served.map_err(|cause| TransferError::Unfit { key: format!("{collection}/{key}"), cause })?;
            let Entry { key, bytes, attributes, .. } = Entry::held(&*codec, key, revision, served);
            objects.push(Object { collection: collection.into(), key, revision, bytes, attributes });
            Ok(())
        })?;
        Ok(Self { revision, objects: objects.into(), codec })
    }

    /// Gives a new store the objects, and returns its revision.
    pub(crate) fn fill(&self, loader: &Loader) -> Revision {
        for Object { collection, key, revision, bytes, attributes } in &*self.objects {
            let entry = Entry::new(key.clone(), *revision, bytes.clone(), attributes.clone());
            loader.add_served(collection, entry);
        }
        self.revision
    }

    /// Shows each object in the stored form, and returns the revision.
    pub(super) fn visit(
        &self,
        visit: &mut dyn FnMut(Record<'_>) -> Result<(), TransferError>,
    ) -> Result<Revision, TransferError> {
        for Object { collection, key, revision, bytes, .. } in &*self.objects {
            let stored = self.codec.stored(collection, &bytes.to_bytes());
            let (namespace, name, revision) = (key.namespace(), key.name(), *revision);
            visit(Record {
                collection,
                namespace,
                name,
                revision,
                deadline: None,
                bytes: Some(&stored),
                summary: None,
            })?;
        }
        Ok(self.revision)
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} objects at revision {}", self.objects.len(), self.revision)
    }
}
