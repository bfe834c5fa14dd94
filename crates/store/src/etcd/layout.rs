//! Which keys of an etcd cluster are objects, and what their values hold.

use std::sync::Arc;

use bytes::Bytes;

use super::wire::Range;
use super::{Override, Settings};
use crate::{Codec, Entry, Key, Opened, Options, Place, Revision, Sealing, Unopened};

pub(crate) struct Layout {
    pub(super) codec: Arc<dyn Codec>,
    pub(super) sealing: Sealing,
    overrides: Vec<Override>,
    /// Which override this cluster is, if it is not the main one.
    home: Option<usize>,
}

impl Layout {
    pub(crate) fn new(
        settings: &Settings,
        home: Option<usize>,
        codec: Arc<dyn Codec>,
        options: &Options,
    ) -> Self {
        Self { codec, sealing: options.sealing.clone(), overrides: settings.overrides.clone(), home }
    }

    pub(crate) fn holds(&self, collection: &str) -> bool {
        let names =
            |(group, plural): &(String, String)| self.codec.resource_of(collection) == (group, plural);
        self.overrides.iter().position(|other| other.resources.iter().any(names)) == self.home
    }

    pub(crate) fn everything(&self) -> Range {
        Range::under(self.sealing.prefix())
    }

    pub(crate) fn path(&self, collection: &str, key: &Key) -> Bytes {
        Place { prefix: self.sealing.prefix(), collection, key }.to_string().into()
    }

    /// The key that exists while a migration to etcd is unfinished.
    pub(crate) fn migration_marker(&self) -> Bytes {
        self.path("keelson", &Key::new("", "migrating"))
    }

    /// The key that is written to void all creations that are still on their way.
    pub(crate) fn fence(&self) -> Bytes {
        self.path("keelson", &Key::new("", "fence"))
    }

    /// The collection and the key, unless the path is someone else's.
    pub(crate) fn locate<'a>(&self, path: &'a [u8]) -> Option<(&'a str, Key)> {
        let path = str::from_utf8(path).ok()?.strip_prefix(self.sealing.prefix())?.strip_prefix('/')?;
        self.codec.locate(path).filter(|(collection, _)| self.holds(collection))
    }

    /// Fails with the cause.
    pub(super) fn entry(
        &self,
        collection: &str,
        key: &Key,
        revision: Revision,
        opened: Result<Opened<'_>, Unopened>,
    ) -> Result<Entry, String> {
        let Opened { plain, seal } = opened.map_err(|cause| cause.to_string())?;
        let loaded = self.codec.load(collection, &plain, revision)?;
        Ok(Entry::held(&*self.codec, key.clone(), revision, loaded).under(seal))
    }
}
