//! One etcd cluster: whether the index follows it, and the wait until the index has caught up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use keelson_client::grpc::{Channel, Code, Status};
use keelson_crew::Crew;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::timeout;

use super::client::{Client, PATIENCE, is_transient};
use super::commit::Flights;
use super::layout::Layout;
use super::leases::Leases;
use super::meters::Meters;
use super::wire::Range;
use crate::index::Index;
use crate::{Error, Options, Revision};

/// etcd ignores a request for progress while the watch is catching up.
const PROGRESS_RETRY: Duration = Duration::from_millis(100);

pub(super) struct Cluster {
    /// The feed hosts it: the connection and the commits hand their work to the feed, and to each other.
    pub(super) crew: Crew,
    pub(super) client: Client,
    pub(super) layout: Layout,
    pub(super) index: Arc<Index>,
    pub(super) leases: Leases,
    pub(super) flights: Flights,
    pub(super) meters: Meters,
    pub(super) link: watch::Sender<Link>,
    /// The feed sees only the prefix, so it hears of other revisions only by asking.
    pub(super) is_confined: AtomicBool,
    pub(super) progress_wanted: Notify,
    pub(super) foreign_changes: AtomicU64,
    is_closing: AtomicBool,
    fetches_begun: AtomicU64,
    /// The number of the latest fetch of etcd's revision, and its result. Held during a fetch.
    fetched: Mutex<(u64, Result<Revision, Error>)>,
}

#[derive(Clone)]
pub(super) enum Link {
    Up,
    /// The watch has just broken. Requests wait for the next one.
    Mending,
    /// Requests fail at once.
    Down(Error),
}

impl Cluster {
    pub(super) fn new(
        members: &[Channel],
        layout: Layout,
        lease_reuse: Duration,
        options: &Options,
        runtime: Handle,
    ) -> Self {
        let crew = Crew::new(runtime);
        Self {
            client: Client::new(&Vec::from_iter(
                members.iter().map(|member| member.clone().with_crew(&crew)),
            )),
            crew,
            index: Arc::new(Index::new(layout.codec.clone(), options)),
            layout,
            leases: Leases::new(lease_reuse),
            flights: Flights::default(),
            meters: Meters::new(&options.metrics),
            link: watch::Sender::new(Link::Mending),
            is_confined: AtomicBool::default(),
            progress_wanted: Notify::new(),
            foreign_changes: AtomicU64::default(),
            is_closing: AtomicBool::default(),
            fetches_begun: AtomicU64::default(),
            fetched: Mutex::new((0, Err(Error::Closed))),
        }
    }

    /// Waits until the index holds all that etcd held at the call. `reader` is a collection, for metrics.
    pub(super) async fn barrier(&self, reader: &str) -> Result<(), Error> {
        let revision = self.latest_revision(reader).await?;
        self.reach(revision).await
    }

    /// Readers share a fetch, but only one that began after they came.
    async fn latest_revision(&self, reader: &str) -> Result<Revision, Error> {
        let begun_before = self.fetches_begun.load(Ordering::SeqCst);
        let mut fetched = self.fetched.lock().await;
        if fetched.0 <= begun_before {
            let number = self.fetches_begun.fetch_add(1, Ordering::SeqCst) + 1;
            *fetched =
                (number, self.measured("getCurrentResourceVersion", reader, self.fetch_revision()).await);
        }
        fetched.1.clone()
    }

    async fn fetch_revision(&self) -> Result<Revision, Error> {
        self.linked().await?;
        let (known, turn) = (self.index.shared.revision(), self.client.turn());
        let page = self.client.range(&Range::of(self.layout.everything().key)).await.map_err(failure)?;
        let latest = Revision(page.header.revision);
        if latest < known {
            // Behind a proxy no connection breaks. This has the feed look again.
            self.client.move_on(turn).await;
            return Err(Error::Unavailable("its revision has gone back, as after a restore".into()));
        }
        self.linked().await.map(|()| latest)
    }

    /// Waits for the feed to bring a revision that etcd has.
    pub(super) async fn reach(&self, revision: Revision) -> Result<(), Error> {
        let (shared, turn) = (&self.index.shared, self.client.turn());
        if shared.revision() >= revision {
            return Ok(());
        }
        let wait = async {
            while self.is_confined.load(Ordering::Relaxed) {
                self.progress_wanted.notify_one();
                if let Ok(reached) = timeout(PROGRESS_RETRY, shared.wait_for(revision)).await {
                    return reached;
                }
            }
            shared.wait_for(revision).await
        };
        match timeout(PATIENCE, wait).await {
            Ok(reached) => reached.or_else(|closed| self.health().and(Err(closed))),
            Err(_) => {
                self.client.move_on(turn).await;
                Err(Error::Unavailable(format!("its watch has not brought revision {revision}").into()))
            }
        }
    }

    /// Returns once the index is known to follow the etcd that answers.
    pub(super) async fn linked(&self) -> Result<(), Error> {
        if matches!(*self.link.borrow(), Link::Mending) {
            let mut link = self.link.subscribe();
            let settled = timeout(PATIENCE, link.wait_for(|link| !matches!(link, Link::Mending))).await;
            settled.map(drop).map_err(|_| Error::Unavailable("the server is connecting to it".into()))?;
        }
        self.health()
    }

    pub(super) fn health(&self) -> Result<(), Error> {
        match &*self.link.borrow() {
            Link::Down(error) => Err(error.clone()),
            Link::Up | Link::Mending => Ok(()),
        }
    }

    pub(super) fn foreign_changes(&self) -> u64 {
        self.foreign_changes.load(Ordering::SeqCst)
    }

    pub(super) fn refuse_writes(&self) {
        self.is_closing.store(true, Ordering::SeqCst);
    }

    pub(super) fn ensure_open(&self) -> Result<(), Error> {
        if self.is_closing.load(Ordering::SeqCst) { Err(Error::Closed) } else { Ok(()) }
    }

    pub(super) fn end(&self, why: Error) {
        self.link.send_replace(Link::Down(why));
        self.index.close();
    }
}

/// Of a call that has changed nothing.
pub(super) fn failure(status: Status) -> Error {
    // A compaction can overtake a load, which then starts over.
    if is_transient(&status) || status.code == Code::OUT_OF_RANGE {
        Error::Unavailable(status.message.into())
    } else {
        Error::Refused(status.message.into())
    }
}
