//! Every change to an object, with its author, kept on disk for a while.
//!
//! A change travels `queue` > `writer` > `record` > `log`, which keeps `segment`s in a `folder`. A question
//! travels `api` > `search` > `reader` > `item`. A record holds the version before it too, so it needs no
//! other: no loss and no expiry can make a diff false.

mod api;
mod folder;
mod item;
mod log;
mod manifest;
mod queue;
mod reader;
mod record;
mod search;
mod segment;
mod stream;
#[cfg(test)]
mod tests;
mod turns;
mod writer;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use keelson_auth::Authorizer;
use keelson_registry::Objects;
use keelson_store::{Cipher, Sealing};
use parking_lot::Mutex;

pub(crate) use self::api::answer;
use self::folder::Folder;
use self::log::Log;
use self::queue::Queue;
use self::reader::Reader;
use self::writer::Writer;

/// The history stops growing when the disk has less room than this, which the store may need.
const DISK_RESERVE: u64 = 128 << 20;

/// Binds a ciphertext to the history, so that it cannot pass for a stored object.
const SEALING_PREFIX: &str = "/history";

const UNSEEN: &str = "the server was killed, or the store changed while no history was kept";

/// How much history is kept, and where.
#[derive(Clone, Debug)]
pub struct Retention {
    pub age: Duration,
    pub bytes: u64,
    /// Without one the files are temporary, and have no names, so that even a kill leaves none behind.
    pub directory: Option<PathBuf>,
}

/// Dropping it closes it.
pub struct History {
    reader: Arc<Reader>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl History {
    /// Locks the directory, and records every change from now on.
    pub fn open(
        retention: Retention,
        objects: &Objects,
        authorizer: &Arc<Authorizer>,
        cipher: Option<Arc<dyn Cipher>>,
    ) -> io::Result<Self> {
        let folder = Folder::open(retention.directory.as_deref(), DISK_RESERVE)?;
        let (log, reached) = Log::open(folder, &retention)?;
        let (queue, store) = (Arc::new(Queue::default()), objects.store());
        // An etcd may hold some resources apart, under revisions of their own.
        if reached.is_some_and(|reached| reached != store.revision().0 || store.is_shared()) {
            queue.note_gap(UNSEEN);
        }
        objects.record_with(queue.clone());

        let (encrypts, sealing) = (cipher.is_some(), Sealing::new(cipher, SEALING_PREFIX));
        let reader = Reader::new(&log, &queue, &sealing, objects, authorizer);
        let writer = Writer::new(log, queue, sealing, encrypts);
        let thread = thread::Builder::new().name("history".into()).spawn(|| writer.run())?;
        Ok(Self { reader: Arc::new(reader), thread: Mutex::new(Some(thread)) })
    }

    /// Writes what is waiting, and releases the directory. It blocks.
    pub fn close(&self) {
        self.reader.queue.close(self.reader.objects.store().revision());
        drop(self.thread.lock().take().map(JoinHandle::join));
    }
}

impl Drop for History {
    fn drop(&mut self) {
        self.close();
    }
}

/// In microseconds since 1970, as all times here are.
fn now() -> u64 {
    jiff::Timestamp::now().as_microsecond().try_into().unwrap_or(0)
}

fn micros(duration: Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}
