//! The one thread that orders writes: it checks a group of them, makes the group durable with one
//! sync, and then publishes it.

mod deadlines;
mod queue;

use std::collections::HashSet;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

pub(crate) use deadlines::Deadlines;
use queue::{Queue, Request};

use crate::change::{Change, departed};
use crate::index::Index;
use crate::journal::{Deadline, Journal, Record};
use crate::retention::Retention;
use crate::write::{Action, Committed};
use crate::{Entry, Error, Expected, OpenError, Options, Revision, Source, Write};

/// How long expired entries are left alone after a failed attempt to write.
const EXPIRY_RETRY: Duration = Duration::from_secs(1);

pub(crate) struct Writer {
    queue: Arc<Queue>,
    thread: Mutex<Option<JoinHandle<()>>>,
    thread_id: thread::ThreadId,
}

impl Writer {
    pub(crate) fn start(
        index: Arc<Index>,
        journal: Box<dyn Journal>,
        deadlines: Deadlines,
        options: &Options,
    ) -> Result<Self, OpenError> {
        let queue = Arc::new(Queue::default());
        let retention = Retention::new(options, &index.shared);
        let sequencer = Sequencer { queue: queue.clone(), index, journal, deadlines, retention };
        let thread = thread::Builder::new().name("store-writer".into()).spawn(|| sequencer.run());
        let thread = thread.map_err(OpenError::Thread)?;
        Ok(Self { queue, thread_id: thread.thread().id(), thread: Mutex::new(Some(thread)) })
    }

    pub(crate) fn submit(&self, writes: Vec<Write>) -> oneshot::Receiver<Committed> {
        let (reply, outcome) = oneshot::channel();
        self.queue.push(Request { writes, reply: Some(reply) });
        outcome
    }

    pub(crate) fn health(&self) -> Result<(), Error> {
        self.queue.refusal().map_or(Ok(()), Err)
    }

    pub(crate) fn stop(&self) {
        self.queue.close();
        // An observer may hold the last handle, and a thread cannot wait for itself.
        if thread::current().id() != self.thread_id {
            let mut thread = self.thread.lock();
            drop(thread.take().map(JoinHandle::join));
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Sequencer {
    queue: Arc<Queue>,
    index: Arc<Index>,
    journal: Box<dyn Journal>,
    deadlines: Deadlines,
    retention: Retention,
}

impl Sequencer {
    fn run(mut self) {
        while let Some(mut group) = self.queue.next_group(self.patience()) {
            // Before the group, so that watchers get their chance at it however large it is.
            self.retention.trim();
            group.extend(self.deadlines.due().map(|write| Request { writes: vec![write], reply: None }));
            self.commit(group);
        }
    }

    /// How long there is nothing to do unless a write comes.
    fn patience(&self) -> Option<Duration> {
        self.deadlines.next_due().into_iter().chain(self.retention.next_trim()).min()
    }

    fn commit(&mut self, group: Vec<Request>) {
        let (winners, losers) = judge(group);
        if let Err(error) = self.persist(&winners) {
            self.fail(&error);
            let everyone = winners.into_iter().chain(losers.into_iter().map(|(request, _)| request));
            return everyone.for_each(|request| request.answer(Err(error.clone())));
        }
        for mut request in winners {
            let entries = request.writes.drain(..).filter_map(|write| self.publish(write)).collect();
            request.answer(Ok(entries));
        }
        self.index.shared.announce();
        for (request, position) in losers {
            let current = request.writes.get(position).and_then(|write| write.collection.get(&write.key));
            request.answer(Err(Error::Conflict { position, current }));
        }
    }

    fn persist(&mut self, requests: &[Request]) -> Result<(), Error> {
        let writes = requests.iter().flat_map(|request| &request.writes);
        let records: Vec<_> = (writes.zip(self.index.shared.revision().next().0..))
            .map(|(write, revision)| Record {
                collection: write.collection.name(),
                namespace: write.key.namespace(),
                name: write.key.name(),
                revision: Revision(revision),
                deadline: write.deadline,
                bytes: write.stored_bytes(),
                summary: write.summary(),
            })
            .collect();
        if records.is_empty() { Ok(()) } else { self.journal.append(&records) }
    }

    fn publish(&mut self, write: Write) -> Option<Arc<Entry>> {
        let seal = write.seal();
        let Write { collection, key, action, deadline, note, .. } = write;
        let revision = self.index.shared.revision().next();
        let old = collection.get(&key);
        old.iter().for_each(|old| self.deadlines.clear(old.revision));
        let change = match action {
            Action::Put { bytes, attributes } => {
                self.deadlines.set(&collection, &key, revision, deadline);
                Change::new(old, collection.entry(key, revision, &bytes, attributes).under(seal), false)
            }
            Action::Delete => {
                let entry = departed(&collection, old.as_ref()?, revision);
                Change::new(old, entry, true)
            }
        };
        self.index.shared.tell_tap(collection.name(), &change, Source::Own(note));
        collection.apply(std::slice::from_ref(&change));
        self.index.shared.advance(revision);
        self.retention.keep(collection, &change);
        Some(change.entry.clone())
    }

    fn fail(&mut self, error: &Error) {
        if let Error::Failed(_) = error {
            tracing::error!("{error}");
            self.deadlines = Deadlines::default();
            self.queue.refuse(error.clone());
        } else {
            self.deadlines.postpone(Deadline::after(EXPIRY_RETRY));
        }
    }
}

impl Drop for Sequencer {
    fn drop(&mut self) {
        if thread::panicking() {
            self.queue.refuse(Error::writer_panicked());
        }
        self.index.close();
    }
}

/// Answers the requests that conflict with what is visible. Of the rest, the first to claim a key
/// wins; the losers are returned with the write that lost, because their conflict is not yet a fact.
fn judge(group: Vec<Request>) -> (Vec<Request>, Vec<(Request, usize)>) {
    let (mut winners, mut losers) = (Vec::new(), Vec::new());
    let mut claimed = HashSet::new();
    let claim = |write: &Write| (write.collection.name().clone(), write.key.clone());
    for request in group {
        if let Some(conflict) = request.writes.iter().enumerate().find_map(|(at, write)| conflict(at, write))
        {
            request.answer(Err(conflict));
        } else if let Some(lost) = request.writes.iter().position(|write| !claimed.insert(claim(write))) {
            for write in request.writes.iter().take(lost) {
                claimed.remove(&claim(write));
            }
            losers.push((request, lost));
        } else {
            winners.push(request);
        }
    }
    (winners, losers)
}

fn conflict(position: usize, write: &Write) -> Option<Error> {
    let current = write.collection.get(&write.key);
    (Expected::of(current.as_ref()) != write.expected).then_some(Error::Conflict { position, current })
}

#[cfg(test)]
mod tests;
