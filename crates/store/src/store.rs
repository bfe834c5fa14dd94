//! The handle that the rest of the server holds.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use keelson_metrics::Metrics;

use crate::disk::{Disk, Local};
use crate::embedded::{Embedded, Export};
use crate::etcd::{self, Etcd};
use crate::index::{Index, Loader};
use crate::journal::{Journal, Memory};
use crate::writer::Writer;
use crate::{Attributes, Collection, Entry, Error, Image, Key, OpenError, Revision, Sealing, Tap, Write};

/// Cheap to clone. Dropping the last clone closes it.
#[derive(Clone)]
pub struct Store {
    index: Arc<Index>,
    engine: Arc<Engine>,
    pub(crate) export: Option<Arc<Export>>,
}

enum Engine {
    /// This process is the only writer.
    Own(Writer),
    Shared(Etcd),
}

/// What a store with a writer of its own starts from.
enum Origin {
    Memory(Option<Image>),
    Disk(Arc<dyn Disk>),
}

/// Where the data is kept.
#[derive(Clone, Debug)]
pub enum Backend {
    /// Nowhere: it ends with the process.
    Memory,
    /// The same, and it begins with these objects.
    Copy(Image),
    /// In this directory, which is created if it is missing.
    Embedded(PathBuf),
    /// In etcd, where other servers may write too.
    Etcd(etcd::Settings),
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The memory for past versions and cached event encodings, in bytes. A large store keeps more
    /// past versions: up to a quarter of what its objects take.
    pub history_bytes: usize,
    /// How long a change is kept if there is room. A paged list has this long to finish.
    pub history_age: Duration,
    /// The size at which the embedded back end moves its log into its checkpoint.
    pub log_bytes: u32,
    pub sealing: Sealing,
    pub metrics: Metrics,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            history_bytes: 32 << 20,
            history_age: Duration::from_secs(5 * 60),
            log_bytes: 4 << 20,
            sealing: Sealing::default(),
            metrics: Metrics::default(),
        }
    }
}

/// Translates between the stored form of an object and the served one.
pub trait Codec: Send + Sync {
    /// Makes an entry of a stored value. An error keeps the embedded store from opening. On etcd it fails
    /// the requests that need the object.
    fn load(&self, collection: &str, stored: &[u8], revision: Revision) -> Result<Loaded, String>;

    /// Copies an object with `revision` as its resourceVersion, in place of any that it has.
    fn stamp(&self, collection: &str, bytes: &[u8], revision: Revision) -> Bytes;

    /// The reverse of [`Self::load`].
    fn stored(&self, _collection: &str, served: &Bytes) -> Bytes {
        served.clone()
    }

    /// Stands for all that [`Self::load`] depends on. What was written to the collection under the same
    /// number is served after a restart as it was before, and is not loaded.
    fn rules(&self, _collection: &str) -> Option<u64> {
        None
    }

    /// The parts of a served object that others may have too, in order. They are held once.
    fn repeated(&self, _bytes: &[u8]) -> Vec<Range<usize>> {
        Vec::new()
    }

    /// The one selectable field by which the collection's entries and watchers are indexed.
    fn indexed_field(&self, _collection: &str) -> Option<&'static str> {
        None
    }

    /// What etcd is to hold for the bytes of a write. [`Self::load`] reads either.
    fn export(&self, _collection: &str, bytes: &Bytes) -> Result<Bytes, String> {
        Ok(bytes.clone())
    }

    /// What this back end is to hold for a value that another one held. It fails if that cannot be loaded.
    fn adopt(&self, collection: &str, stored: Bytes) -> Result<Bytes, String> {
        self.load(collection, &stored, Revision::FIRST).map(|_| stored)
    }

    /// The collection and the key at a path under etcd's prefix, unless that is someone else's.
    fn locate<'a>(&self, path: &'a str) -> Option<(&'a str, Key)> {
        let (collection, key) = path.split_once('/')?;
        Some((collection, Key::parse(key)?))
    }

    /// The group and the plural by which flags and metrics know a collection.
    fn resource_of<'a>(&'a self, collection: &'a str) -> (&'a str, &'a str) {
        collection.split_once('/').unwrap_or(("", collection))
    }
}

pub struct Loaded {
    pub bytes: Bytes,
    pub attributes: Attributes,
}

impl Store {
    /// Reads and verifies everything that is stored. It blocks. Only etcd needs a runtime, which must
    /// be the current one, and be driven by another thread.
    pub fn open(backend: Backend, codec: Arc<dyn Codec>, options: Options) -> Result<Self, OpenError> {
        let origin = match backend {
            Backend::Etcd(settings) => {
                let etcd = Etcd::open(settings, codec, &options)?;
                let index = etcd.main_index().clone();
                return Ok(Self { index, engine: Arc::new(Engine::Shared(etcd)), export: None });
            }
            Backend::Memory => Origin::Memory(None),
            Backend::Copy(image) => Origin::Memory(Some(image)),
            Backend::Embedded(directory) => Origin::Disk(Arc::new(Local::lock(&directory)?)),
        };
        Self::open_own(origin, codec, options)
    }

    /// The same for the embedded back end, on any disk.
    pub fn open_on(disk: Arc<dyn Disk>, codec: Arc<dyn Codec>, options: Options) -> Result<Self, OpenError> {
        Self::open_own(Origin::Disk(disk), codec, options)
    }

    fn open_own(origin: Origin, codec: Arc<dyn Codec>, mut options: Options) -> Result<Self, OpenError> {
        options.sealing = options.sealing.embedded();
        let loader = Loader::new(codec, &options);
        let (journal, revision, export): (Box<dyn Journal>, _, _) = match origin {
            Origin::Memory(image) => {
                (Box::new(Memory), image.map_or(Revision::FIRST, |image| image.fill(&loader)), None)
            }
            Origin::Disk(disk) => {
                let (embedded, revision) =
                    Embedded::open(disk, options.log_bytes.max(1).into(), &|record| loader.add(record))?;
                let export = Some(embedded.export().into());
                (Box::new(embedded), revision, export)
            }
        };
        let (index, deadlines) = loader.finish(revision);
        let writer = Writer::start(index.clone(), journal, deadlines, &options)?;
        Ok(Self { index, engine: Arc::new(Engine::Own(writer)), export })
    }

    /// The collection with this etcd prefix, such as `pods` or `services/specs`.
    pub fn collection(&self, name: &str) -> Collection {
        self.etcd().map_or(&*self.index, |etcd| etcd.index_of(name)).collection(name)
    }

    /// Every collection that has been asked for, or that had entries at start.
    pub fn collections(&self) -> Vec<Collection> {
        match self.etcd() {
            Some(etcd) => etcd.indexes().flat_map(|index| index.collections()).collect(),
            None => self.index.collections(),
        }
    }

    /// Submits the write at once: it completes even if the future is dropped.
    ///
    /// Success means that it is durable and visible, and that observers have seen it. The result is
    /// the new entry or, for a deletion, the final object at the revision of the deletion.
    pub fn commit(&self, write: Write) -> impl Future<Output = Result<Arc<Entry>, Error>> + Send + use<> {
        let entries = self.commit_all(vec![write]);
        async { entries.await?.pop().ok_or(Error::Closed) }
    }

    /// Commits all of the writes or none: at consecutive revisions or, on etcd, at one, but see
    /// [`Write::ahead`]. Each key may appear only once.
    pub fn commit_all(
        &self,
        mut writes: Vec<Write>,
    ) -> impl Future<Output = Result<Vec<Arc<Entry>>, Error>> + Send + use<> {
        let reply = match &*self.engine {
            Engine::Own(writer) => {
                self.index.shared.sealing.seal_all(&mut writes).map(|()| writer.submit(writes))
            }
            Engine::Shared(etcd) => etcd.submit(writes),
        };
        // Only a panic leaves a request unanswered. It may be durable, so it must not invite a retry.
        async { reply?.await.unwrap_or_else(|_| Err(Error::writer_panicked())) }
    }

    /// Shows `tap` every change from now on. Only the first call counts.
    pub fn tap(&self, tap: Arc<dyn Tap>) {
        for index in self.etcd().into_iter().flat_map(Etcd::indexes).chain([&self.index]) {
            index.shared.tap.get_or_init(|| tap.clone());
        }
    }

    pub fn is_tapped(&self) -> bool {
        self.index.shared.tap.get().is_some()
    }

    /// Whether other servers may write too. Reads that are not behind a barrier can then be a moment late.
    pub fn is_shared(&self) -> bool {
        self.etcd().is_some()
    }

    /// A count that rises whenever a change that another server made arrives.
    pub fn foreign_changes(&self) -> u64 {
        self.etcd().map_or(0, Etcd::foreign_changes)
    }

    /// Whether some stored object cannot be read.
    pub fn has_faults(&self) -> bool {
        self.etcd().is_some_and(|etcd| etcd.indexes().any(|index| index.shared.has_faults()))
    }

    /// The latest revision that reads can see. A collection in another etcd cluster has its own.
    pub fn revision(&self) -> Revision {
        self.index.shared.revision()
    }

    /// Waits until reads and observers see every write that any server acknowledged before the call.
    pub async fn barrier(&self) -> Result<Revision, Error> {
        self.catch_up(None).await.map(|()| self.revision())
    }

    /// The same, for the writes to one collection.
    pub async fn barrier_for(&self, collection: &Collection) -> Result<(), Error> {
        self.catch_up(Some(collection)).await
    }

    /// The same, for the main etcd cluster and the one that holds `beside`. Any other may be away.
    pub async fn main_barrier(&self, beside: Option<&Collection>) -> Result<(), Error> {
        match self.etcd() {
            Some(etcd) => Box::pin(etcd.main_barrier(beside)).await,
            None => Ok(()),
        }
    }

    async fn catch_up(&self, with: Option<&Collection>) -> Result<(), Error> {
        match self.etcd() {
            // Boxed, or a call to etcd would be part of every read's state.
            Some(etcd) => Box::pin(etcd.barrier(with)).await,
            // The only writer acknowledges nothing before it is visible.
            None => Ok(()),
        }
    }

    /// Waits, for as long as it takes, until reads can see `revision`.
    pub async fn wait_for(&self, revision: Revision) -> Result<(), Error> {
        self.index.shared.wait_for(revision).await
    }

    /// Fails while the store can take no writes. A full disk does not count, since it recovers.
    pub fn health(&self) -> Result<(), Error> {
        match &*self.engine {
            Engine::Own(writer) => writer.health(),
            Engine::Shared(etcd) => etcd.health(),
        }
    }

    /// Finishes the writes already submitted, ends all watches, and releases the directory. It blocks.
    pub fn close(&self) {
        match &*self.engine {
            Engine::Own(writer) => writer.stop(),
            Engine::Shared(etcd) => etcd.stop(),
        }
    }

    pub(crate) fn codec(&self) -> &Arc<dyn Codec> {
        &self.index.shared.codec
    }

    fn etcd(&self) -> Option<&Etcd> {
        if let Engine::Shared(etcd) = &*self.engine { Some(etcd) } else { None }
    }
}
