//! The back end that several servers share.
//!
//! One watch per etcd cluster feeds the index (`feed`), with this server's own writes as with anyone's.
//! A write is a transaction, acknowledged once the feed has brought it back (`commit`). A consistent
//! read asks for etcd's revision, and waits for the feed to reach it (`cluster`).

mod client;
mod cluster;
mod commit;
mod compaction;
mod feed;
mod layout;
mod leases;
mod load;
mod meters;
mod wire;
mod witness;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use client::Client;
use cluster::Cluster;
use feed::Feed;
use keelson_client::grpc::Channel;
pub(crate) use layout::Layout;
use parking_lot::{Condvar, Mutex};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
pub use wire::{Compare, Header, KeyValue, MemberStatus, Operation, Outcome, Page, Range, Txn};

use crate::index::Index;
use crate::write::Committed;
use crate::{Codec, Collection, Error, Expected, OpenError, Options, Undo, Write};

/// The prefix of the keys is that of [`Options::sealing`].
#[derive(Clone)]
pub struct Settings {
    pub members: Vec<Channel>,
    pub overrides: Vec<Override>,
    /// Zero leaves compaction to others.
    pub compaction_interval: Duration,
    /// The most by which an entry outlives its time, so that it can share a lease.
    pub lease_reuse: Duration,
    /// How long to wait for etcd at start.
    pub start_timeout: Duration,
    /// Zero leaves the size of the database unmeasured.
    pub size_poll_interval: Duration,
    pub format: Format,
}

/// What the codec is to write, where it has the choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Protobuf,
    Json,
    Yaml,
}

/// Another cluster, which holds some resources in place of the main one. It has revisions of its own.
#[derive(Clone)]
pub struct Override {
    /// Each is a group and a plural.
    pub resources: Vec<(String, String)>,
    pub members: Vec<Channel>,
}

impl Settings {
    /// With stock's defaults.
    pub fn new(members: Vec<Channel>) -> Self {
        let minute = Duration::from_secs(60);
        Self {
            members,
            overrides: Vec::new(),
            compaction_interval: 5 * minute,
            lease_reuse: minute,
            start_timeout: minute,
            size_poll_interval: minute / 2,
            format: Format::Protobuf,
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.members.iter().map(Channel::to_string)).finish()
    }
}

pub(crate) struct Etcd {
    main: Arc<Cluster>,
    others: Vec<Arc<Cluster>>,
    tasks: Mutex<JoinSet<()>>,
    commits: Arc<Commits>,
}

/// Those under way, which a close waits for.
#[derive(Default)]
struct Commits {
    count: Mutex<usize>,
    ended: Condvar,
}

struct Underway(Arc<Commits>);

impl Drop for Underway {
    fn drop(&mut self) {
        *self.0.count.lock() -= 1;
        self.0.ended.notify_all();
    }
}

impl Etcd {
    /// Blocks until everything is loaded, while another thread drives the current runtime.
    pub(crate) fn open(
        settings: Settings,
        codec: Arc<dyn Codec>,
        options: &Options,
    ) -> Result<Self, OpenError> {
        let runtime = Handle::try_current().map_err(|error| OpenError::Etcd(error.to_string()))?;
        let mut tasks = JoinSet::new();
        let mut start = |members: &[Channel], home: Option<usize>| {
            let layout = Layout::new(&settings, home, codec.clone(), options);
            let cluster =
                Arc::new(Cluster::new(members, layout, settings.lease_reuse, options, runtime.clone()));
            let (report, loaded) = std::sync::mpsc::channel();
            let (feed, patience) = (Feed::new(cluster.clone(), options), settings.start_timeout);
            let crew = cluster.crew.clone();
            tasks.spawn_on(async move { crew.host(feed.run(patience, report)).await }, &runtime);
            loaded.recv().unwrap_or(Err(Error::Closed)).map_err(|error| match error {
                Error::HalfCopied => OpenError::HalfCopied,
                _ => OpenError::Etcd(error.to_string()),
            })?;
            if !settings.compaction_interval.is_zero() {
                tasks.spawn_on(compaction::run(cluster.clone(), settings.compaction_interval), &runtime);
            }
            if !settings.size_poll_interval.is_zero() {
                let number = home.map_or(0, |at| at + 1);
                tasks.spawn_on(
                    meters::poll_size(cluster.clone(), number, settings.size_poll_interval),
                    &runtime,
                );
            }
            Ok::<_, OpenError>(cluster)
        };
        let main = start(&settings.members, None)?;
        let others = settings.overrides.iter().enumerate().map(|(at, other)| start(&other.members, Some(at)));
        let others = others.collect::<Result<_, OpenError>>()?;
        Ok(Self { main, others, tasks: Mutex::new(tasks), commits: Arc::default() })
    }

    pub(crate) fn main_index(&self) -> &Arc<Index> {
        &self.main.index
    }

    pub(crate) fn index_of(&self, collection: &str) -> &Index {
        &self.cluster_of(collection).index
    }

    pub(crate) fn indexes(&self) -> impl Iterator<Item = &Arc<Index>> {
        self.clusters().map(|cluster| &cluster.index)
    }

    pub(crate) fn submit(&self, mut writes: Vec<Write>) -> Result<oneshot::Receiver<Committed>, Error> {
        *self.commits.count.lock() += 1;
        let underway = Underway(self.commits.clone());
        self.main.ensure_open()?;
        let mut runs: Vec<(Arc<Cluster>, Vec<Write>)> = Vec::new();
        // A group that is bound to fail stays whole, and so claims nothing.
        let fits = |write: &Write| Expected::of(write.collection.get(&write.key).as_ref()) == write.expected;
        let is_split = writes.iter().any(|write| write.ahead.is_some()) && writes.iter().all(fits);
        if is_split {
            writes.sort_by_key(|write| write.ahead.is_none());
        }
        for mut write in writes {
            write.ahead.take_if(|_| !is_split);
            let cluster = self.cluster_of(write.collection.name());
            match runs.last_mut() {
                Some((last, run))
                    if Arc::ptr_eq(last, cluster) && run.iter().all(|it| it.ahead.is_none()) =>
                {
                    run.push(write)
                }
                _ => runs.push((cluster.clone(), vec![write])),
            }
        }
        let (reply, outcome) = oneshot::channel();
        let crew = runs.first().map_or(&self.main, |(cluster, _)| cluster).crew.clone();
        crew.spawn(async move {
            drop(reply.send(commit_in_turn(runs).await));
            drop(underway);
        });
        Ok(outcome)
    }

    pub(crate) async fn barrier(&self, of: Option<&Collection>) -> Result<(), Error> {
        if let Some(collection) = of {
            return self.cluster_of(collection.name()).barrier(collection.name()).await;
        }
        for cluster in self.clusters() {
            cluster.barrier("").await?;
        }
        Ok(())
    }

    pub(crate) async fn main_barrier(&self, beside: Option<&Collection>) -> Result<(), Error> {
        self.main.barrier("").await?;
        match beside.filter(|collection| !self.main.layout.holds(collection.name())) {
            Some(collection) => self.barrier(Some(collection)).await,
            None => Ok(()),
        }
    }

    pub(crate) fn foreign_changes(&self) -> u64 {
        self.clusters().map(|cluster| cluster.foreign_changes()).sum()
    }

    pub(crate) fn health(&self) -> Result<(), Error> {
        self.clusters().try_for_each(|cluster| cluster.health())
    }

    pub(crate) fn stop(&self) {
        self.main.refuse_writes();
        self.commits.ended.wait_while(&mut self.commits.count.lock(), |count| *count > 0);
        self.tasks.lock().abort_all();
        self.clusters().for_each(|cluster| cluster.end(Error::Closed));
    }

    fn clusters(&self) -> impl Iterator<Item = &Arc<Cluster>> {
        std::iter::once(&self.main).chain(&self.others)
    }

    fn cluster_of(&self, collection: &str) -> &Arc<Cluster> {
        self.others.iter().find(|other| other.layout.holds(collection)).unwrap_or(&self.main)
    }
}

/// Each run is a transaction: a write that goes ahead, or writes to one cluster.
async fn commit_in_turn(runs: Vec<(Arc<Cluster>, Vec<Write>)>) -> Committed {
    let (mut entries, mut undos) = (Vec::new(), Vec::new());
    for (cluster, mut run) in runs {
        let undo = run.first_mut().and_then(|write| Some((write.ahead.take()?, write.collection.clone())));
        let error = match cluster.commit(run).await {
            Ok(committed) => {
                let undo = undo.zip(committed.first()).map(|(undo, entry)| match undo {
                    (Undo::Delete, collection) => {
                        Write::delete(&collection, entry.key.clone(), entry.revision)
                    }
                    (Undo::Put(write), _) => Write { expected: Expected::At(entry.revision), ..*write },
                });
                undos.extend(undo.map(|undo| (cluster, undo)));
                entries.extend(committed);
                continue;
            }
            Err(Error::Conflict { position, current }) => {
                Error::Conflict { position: entries.len() + position, current }
            }
            // The object may have been written, and then it needs its claims.
            Err(error @ (Error::InDoubt(_) | Error::Failed(_) | Error::Refused(_))) => return Err(error),
            Err(error) => error,
        };
        for (cluster, undo) in undos {
            // If this fails too, the claim stays until the next repair or recount, as stock's would.
            drop(cluster.commit(vec![undo]).await);
        }
        return Err(error);
    }
    Ok(entries)
}
