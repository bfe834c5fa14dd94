//! Keeps the index in step with etcd, through one watch, and mends that watch when it breaks.
//!
//! It watches every key, ours or not. Each revision then brings an event, so on any version of etcd the
//! index knows which revision it has reached.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::Duration;

use bytes::Bytes;
use keelson_client::grpc::{Code, Receiver, Sender};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::client::READ_LIMIT;
use super::cluster::{Cluster, Link, failure};
use super::wire::{CreateWatch, Event, Range, WatchRequest, WatchResponse};
use super::witness::Witness;
use crate::change::{Change, departed};
use crate::retention::Retention;
use crate::{Collection, Entry, Error, Key, Options, Revision, Source};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
const FAULT_RETRY: Duration = Duration::from_secs(5);

pub(super) struct Feed {
    cluster: Arc<Cluster>,
    retention: Retention,
    /// `None` while the index must be loaded anew.
    witness: Option<Witness>,
    next_fault_retry: Option<Instant>,
}

struct Stream {
    requests: Sender,
    responses: Receiver,
    /// The client's turn at which it was opened.
    turn: usize,
}

/// One revision's changes to one collection.
type Step = (Collection, Vec<Arc<Change>>);

impl Feed {
    pub(super) fn new(cluster: Arc<Cluster>, options: &Options) -> Self {
        let retention = Retention::new(options, &cluster.index.shared);
        Self { cluster, retention, witness: None, next_fault_retry: None }
    }

    /// Tells `report` how the start went, and then follows etcd until it is dropped.
    pub(super) async fn run(mut self, start_timeout: Duration, report: mpsc::Sender<Result<(), Error>>) {
        let (deadline, mut report, mut last_error) = (Instant::now() + start_timeout, Some(report), None);
        loop {
            let began = Instant::now();
            let connected = match self.connect().await {
                // Amid a failover one try can meet the member that died. That is no outage yet.
                Err(Error::Unavailable(_)) if last_error.is_none() && began.elapsed() < READ_LIMIT => {
                    self.connect().await
                }
                connected => connected,
            };
            match connected {
                Ok(stream) => {
                    if last_error.take().is_some() {
                        tracing::info!("etcd answers again");
                    }
                    self.cluster.link.send_replace(Link::Up);
                    drop(report.take().map(|report| report.send(Ok(()))));
                    let (turn, since) = (stream.turn, Instant::now());
                    let cause = self.follow(stream).await;
                    tracing::info!(%cause, "the watch of etcd has ended, and is opened again");
                    self.cluster.link.send_replace(Link::Mending);
                    self.cluster.client.move_on(turn).await;
                    sleep_until(since + RECONNECT_PAUSE).await;
                }
                Err(error) => {
                    let is_final =
                        matches!(error, Error::Refused(_) | Error::HalfCopied) || Instant::now() >= deadline;
                    if let Some(report) = report.take_if(|_| is_final) {
                        return drop(report.send(Err(error)));
                    }
                    if last_error.replace(error.clone()).is_none() {
                        tracing::warn!("{error}; trying again until it answers");
                    }
                    self.cluster.link.send_replace(Link::Down(error));
                    sleep(RECONNECT_PAUSE).await;
                }
            }
        }
    }

    async fn connect(&mut self) -> Result<Stream, Error> {
        let cluster = self.cluster.clone();
        if let Some(witness) = &self.witness {
            let (revision, absent) = (cluster.index.shared.revision(), cluster.layout.everything().key);
            if !witness.holds(&cluster.client, revision, absent).await.map_err(failure)? {
                tracing::warn!(%revision, "etcd was compacted or restored: loading everything again, and ending all watches");
                self.witness = None;
            }
        }
        if self.witness.is_none() {
            self.witness = Some(cluster.load().await?);
            self.retention.clear();
            self.next_fault_retry = cluster.index.shared.has_faults().then(|| Instant::now() + FAULT_RETRY);
            cluster.foreign_changes.fetch_add(1, Ordering::SeqCst);
        }
        let everything = Bytes::from_static(b"\0");
        let opened = match self.open(Range { end: everything.clone(), ..Range::of(everything) }).await {
            Err(Error::Refused(_)) => {
                self.check_progress_is_safe().await?;
                (self.open(cluster.layout.everything()).await?, true)
            }
            opened => (opened?, false),
        };
        cluster.is_confined.store(opened.1, Ordering::Relaxed);
        Ok(opened.0)
    }

    async fn open(&self, Range { key, end, .. }: Range) -> Result<Stream, Error> {
        let (client, first_revision) = (&self.cluster.client, self.cluster.index.shared.revision().next().0);
        let turn = client.turn();
        let create = WatchRequest { create: Some(CreateWatch { key, end, first_revision }), progress: None };
        let open = async {
            let (mut requests, mut responses) = client.open_watch(turn).await?;
            requests.send(&create).await?;
            Ok((responses.next::<WatchResponse>().await?, Stream { requests, responses, turn }))
        };
        match timeout(READ_LIMIT, open).await.map(|opened| opened.map_err(failure)) {
            Ok(Ok((Some(created), _))) if created.canceled => {
                Err(Error::Refused(created.cancel_reason.into()))
            }
            Ok(Ok((Some(_), stream))) => Ok(stream),
            Ok(Err(error)) => Err(error),
            Ok(Ok((None, _))) | Err(_) => {
                client.move_on(turn).await;
                Err(Error::Unavailable("it does not open a watch".into()))
            }
        }
    }

    /// Older versions can report progress ahead of the events, which would make consistent reads stale.
    async fn check_progress_is_safe(&self) -> Result<(), Error> {
        let version = match self.cluster.client.status().await {
            // Only later versions keep their status from ordinary users.
            Err(status) if status.code == Code::PERMISSION_DENIED => return Ok(()),
            status => status.map_err(failure)?.version,
        };
        let numbers: Vec<u32> = version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
        if matches!(numbers[..], [3, ..4, ..] | [3, 4, ..31, ..] | [3, 5, ..13, ..]) {
            let why = format!(
                "this user may not watch every key, which etcd {version} makes necessary; let it, or run 3.4.31, 3.5.13 or later"
            );
            return Err(Error::Refused(why.into()));
        }
        Ok(())
    }

    /// Gives the reason why it ended.
    async fn follow(&mut self, Stream { mut requests, mut responses, turn }: Stream) -> String {
        let cluster = self.cluster.clone();
        let mut turns = cluster.client.turns();
        let mut left = std::pin::pin!(async { drop(turns.wait_for(|now| *now != turn).await) });
        // One timer for many events. It is moved only to ring sooner.
        let (mut chores, mut is_set) = (std::pin::pin!(sleep(Duration::ZERO)), true);
        loop {
            tokio::select! {
                biased;
                () = &mut left => return "the member was given up".into(),
                () = &mut chores, if is_set => {
                    is_set = false;
                    self.do_chores().await;
                }
                () = cluster.progress_wanted.notified() => {
                    if let Err(status) = requests.send(&WatchRequest { create: None, progress: Some(()) }).await {
                        return status.message;
                    }
                }
                response = responses.next::<WatchResponse>() => match response {
                    Ok(Some(response)) if response.compact_revision > 0 => {
                        self.witness = None;
                        return "etcd has compacted changes that it had not sent".into();
                    }
                    Ok(Some(response)) if response.canceled => return response.cancel_reason,
                    Ok(Some(response)) if !self.is_in_sequence(&response.events) => {
                        self.witness = None;
                        return "etcd has left out or repeated a revision".into();
                    }
                    Ok(Some(response)) => self.take_in(&response).await,
                    Ok(None) => return "etcd closed it".into(),
                    Err(status) => return status.message,
                },
            }
            let trim = self.retention.next_trim().map(|wait| Instant::now() + wait);
            if let Some(due) = trim.into_iter().chain(self.next_fault_retry).min()
                && (!is_set || due + Duration::from_secs(1) < chores.deadline())
            {
                chores.as_mut().reset(due);
                is_set = true;
            }
        }
    }

    async fn do_chores(&mut self) {
        self.retention.trim();
        if self.next_fault_retry.is_some_and(|due| due <= Instant::now()) {
            self.next_fault_retry = self.cluster.retry_faults().await.then(|| Instant::now() + FAULT_RETRY);
        }
    }

    /// Before 3.4.34 and 3.5.16, a watch that is behind can silently lose a deletion to a compaction.
    fn is_in_sequence(&self, events: &[Event]) -> bool {
        let revisions = events.iter().map(|event| event.item.mod_revision);
        let sees_all = !self.cluster.is_confined.load(Ordering::Relaxed);
        follow_on(self.cluster.index.shared.revision().0, revisions, sees_all)
    }

    async fn take_in(&mut self, WatchResponse { header, events, .. }: &WatchResponse) {
        let shared = self.cluster.index.shared.clone();
        if events.is_empty() && self.cluster.is_confined.load(Ordering::Relaxed) {
            shared.advance(shared.revision().max(Revision(header.revision)));
        }
        // Before the events, so that watchers get their chance at them however many they are.
        self.retention.trim();
        for revision in events.chunk_by(|one, next| one.item.mod_revision == next.item.mod_revision) {
            let (mut steps, mut foreign) = (Vec::new(), 0);
            for event in revision {
                foreign += u64::from(self.read(event, &mut steps).await);
            }
            for (collection, changes) in steps {
                collection.apply(&changes);
                changes.iter().for_each(|change| self.retention.keep(collection.clone(), change));
            }
            // Only now: whoever has read the higher count must also have seen the changes.
            self.cluster.foreign_changes.fetch_add(foreign, Ordering::SeqCst);
            revision.first().inspect(|event| shared.advance(Revision(event.item.mod_revision)));
        }
        self.witness.iter_mut().for_each(|witness| witness.note(events));
        shared.announce();
    }

    /// Tells whether it is another server's change to an object.
    async fn read(&mut self, event: &Event, steps: &mut Vec<Step>) -> bool {
        let Some((name, key)) = self.cluster.layout.locate(&event.item.key) else { return false };
        let collection = self.cluster.index.collection(name);
        let old = collection.get(&key);
        let (change, source, is_foreign) = match self.cluster.flights.land(event, old.as_ref()) {
            Some((change, source)) => (Some(change), source, false),
            None => (self.foreign_change(&collection, key, old, event).await, Source::Unknown, true),
        };
        if let Some(change) = &change {
            self.cluster.index.shared.tell_tap(collection.name(), change, source);
        }
        match steps.iter_mut().find(|(other, _)| other.name() == name) {
            Some((_, changes)) => changes.extend(change),
            None => steps.extend(change.map(|change| (collection, vec![change]))),
        }
        is_foreign
    }

    async fn foreign_change(
        &mut self,
        collection: &Collection,
        key: Key,
        old: Option<Arc<Entry>>,
        event: &Event,
    ) -> Option<Arc<Change>> {
        let (cluster, name, revision) = (&self.cluster, collection.name(), Revision(event.item.mod_revision));
        if event.is_deletion {
            collection.clear_fault(&key);
            let last = departed(collection, old.as_ref()?, revision);
            return Some(Change::new(old, last, true));
        }
        let opened = cluster.layout.sealing.open(name, &key, &event.item.value).await;
        match cluster.layout.entry(name, &key, revision, opened) {
            Ok(entry) => Some(Change::new(old, entry, false)),
            Err(cause) => {
                let fault = cluster.fault(name, &key, revision, &event.item.value, &cause);
                tracing::error!("{}", fault.error);
                collection.set_fault(key, fault);
                self.next_fault_retry.get_or_insert(Instant::now() + FAULT_RETRY);
                None
            }
        }
    }
}

/// Whether events come in order after `reached` and, if the watch sees every key, skip no revision.
fn follow_on(reached: u64, revisions: impl IntoIterator<Item = u64>, sees_all: bool) -> bool {
    let mut last = reached;
    revisions.into_iter().all(|revision| {
        let before = std::mem::replace(&mut last, revision);
        revision > reached && revision >= before && (!sees_all || revision - before <= 1)
    })
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.cluster.end(if std::thread::panicking() { Error::writer_panicked() } else { Error::Closed });
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_confined_watch_may_skip_a_revision_and_none_may_go_back() {
        let cases: [(&[u64], _); 6] = [
            (&[], [true, true]),
            (&[6, 6, 7], [true, true]),
            (&[7], [false, true]),
            (&[6, 8], [false, true]),
            (&[5, 6], [false, false]),
            (&[6, 7, 6], [false, false]),
        ];
        for (revisions, wanted) in cases {
            let found = [true, false].map(|sees_all| super::follow_on(5, revisions.to_vec(), sees_all));
            assert_eq!(found, wanted, "{revisions:?}");
        }
    }
}
