//! The handle that the rest of the server holds.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::embedded::{Embedded, Export};
use crate::index::{Index, Loader};
use crate::journal::{Journal, Memory};
use crate::writer::Writer;
use crate::{Attributes, Collection, Entry, Error, OpenError, Revision, Sealing, Write};

/// Cheap to clone. Dropping the last clone closes it.
#[derive(Clone)]
pub struct Store {
    index: Arc<Index>,
    writer: Arc<Writer>,
    pub(crate) export: Option<Arc<Export>>,
}

/// Where the data is kept.
#[derive(Clone, Debug)]
pub enum Backend {
    /// Nowhere: it ends with the process.
    Memory,
    /// In this directory, which is created if it is missing.
    Embedded(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The memory for past versions and cached event encodings, in bytes.
    pub history_bytes: usize,
    /// How long a change is kept if there is room. A paged list has this long to finish.
    pub history_age: Duration,
    /// The size at which the embedded back end moves its log into its checkpoint.
    pub log_bytes: u32,
    pub sealing: Sealing,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            history_bytes: 32 << 20,
            history_age: Duration::from_secs(5 * 60),
            log_bytes: 4 << 20,
            sealing: Sealing::default(),
        }
    }
}

/// Translates between the stored form of an object and the served one.
pub trait Codec: Send + Sync {
    /// Makes an entry of what was found at start. An error keeps the store from opening.
    fn load(&self, collection: &str, stored: &[u8], revision: Revision) -> Result<Loaded, String>;

    /// Copies an object with `revision` as its resourceVersion, in place of any that it has.
    fn stamp(&self, collection: &str, bytes: &[u8], revision: Revision) -> Bytes;

    /// The one selectable field by which the collection's entries and watchers are indexed.
    fn indexed_field(&self, _collection: &str) -> Option<&'static str> {
        None
    }
}

pub struct Loaded {
    pub bytes: Bytes,
    pub attributes: Attributes,
}

impl Store {
    /// Reads and verifies everything that is stored. It blocks, and needs no runtime.
    pub fn open(backend: Backend, codec: Arc<dyn Codec>, options: Options) -> Result<Self, OpenError> {
        let loader = Loader::new(codec, &options);
        let mut export = None;
        let (journal, revision): (Box<dyn Journal>, _) = match backend {
            Backend::Memory => (Box::new(Memory), Revision::FIRST),
            Backend::Embedded(directory) => {
                let (embedded, revision) =
                    Embedded::open(&directory, options.log_bytes.max(1).into(), &|record| {
                        loader.add(record)
                    })?;
                export = Some(embedded.export().into());
                (Box::new(embedded), revision)
            }
        };
        let (index, deadlines) = loader.finish(revision);
        let writer = Writer::start(index.clone(), journal, deadlines, &options)?;
        Ok(Self { index, writer: Arc::new(writer), export })
    }

    /// The collection with this etcd prefix, such as `pods` or `services/specs`.
    pub fn collection(&self, name: &str) -> Collection {
        self.index.collection(name)
    }

    /// Every collection that has been asked for, or that had entries at start.
    pub fn collections(&self) -> Vec<Collection> {
        self.index.collections()
    }

    /// Submits the write at once: it completes even if the future is dropped.
    ///
    /// Success means that it is durable and visible, and that observers have seen it. The result is
    /// the new entry or, for a deletion, the final object at the revision of the deletion.
    pub fn commit(&self, write: Write) -> impl Future<Output = Result<Arc<Entry>, Error>> + Send + use<> {
        let entries = self.commit_all(vec![write]);
        async { entries.await?.pop().ok_or(Error::Closed) }
    }

    /// Commits all of the writes or none, at consecutive revisions. Each key may appear only once.
    pub fn commit_all(
        &self,
        mut writes: Vec<Write>,
    ) -> impl Future<Output = Result<Vec<Arc<Entry>>, Error>> + Send + use<> {
        let reply = self.index.shared.sealing.seal_all(&mut writes).map(|()| self.writer.submit(writes));
        // Only a panic leaves a request unanswered. It may be durable, so it must not invite a retry.
        async { reply?.await.unwrap_or_else(|_| Err(Error::writer_panicked())) }
    }

    /// The latest revision that reads can see.
    pub fn revision(&self) -> Revision {
        self.index.shared.revision()
    }

    /// Waits until reads see every write that was acknowledged before the call.
    pub async fn barrier(&self) -> Result<Revision, Error> {
        // This process is the only writer, and acknowledges nothing before it is visible.
        Ok(self.revision())
    }

    /// Waits, for as long as it takes, until reads can see `revision`.
    pub async fn wait_for(&self, revision: Revision) -> Result<(), Error> {
        self.index.shared.wait_for(revision).await
    }

    /// Fails once the store can take no more writes. A full disk does not count, since it recovers.
    pub fn health(&self) -> Result<(), Error> {
        self.writer.health()
    }

    /// Finishes the writes already submitted, ends all watches, and releases the directory. It blocks.
    pub fn close(&self) {
        self.writer.stop();
    }
}
