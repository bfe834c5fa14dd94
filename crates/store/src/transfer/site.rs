//! One etcd cluster, as the source or the target of a migration. Its methods block.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use keelson_client::grpc::{Code, Status};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::TransferError;
use crate::etcd::{Client, Compare, KeyValue, Layout, Operation, Page, Range, Settings, Txn};
use crate::{Codec, Options, Revision};

const KEYS_PER_PAGE: u64 = 500;
/// etcd commits concurrent writes with one sync.
const WRITES_AT_ONCE: usize = 128;

/// etcd's revision rises only by one for each write. Past this many, its own tool is the quicker way.
const MOST_IDLE_WRITES: u64 = 1_000_000;

/// Where each running server keeps its address, for 15 s after it last renewed it.
const SERVERS: &str = "masterleases";
const DEPARTURE_POLL: Duration = Duration::from_millis(500);
const DEPARTURE_POLLS: u64 = 60;

type Progress<'a> = &'a dyn Fn(&str, u64, u64);

pub(super) struct Site {
    pub(super) layout: Layout,
    name: String,
    prefix: String,
    client: Arc<Client>,
    runtime: Handle,
    writes: JoinSet<Result<u64, Status>>,
    leases: HashMap<Duration, i64>,
}

pub(super) struct Survey {
    pub(super) revision: Revision,
    pub(super) keys: u64,
}

impl Site {
    pub(super) fn new(
        settings: &Settings,
        home: Option<usize>,
        codec: Arc<dyn Codec>,
        options: &Options,
        runtime: Handle,
    ) -> Self {
        let members =
            home.and_then(|at| settings.overrides.get(at)).map_or(&settings.members, |it| &it.members);
        let name = members.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let (layout, client) = (Layout::new(settings, home, codec, options), Client::new(members).into());
        let prefix = options.sealing.prefix().into();
        Self { layout, name, prefix, client, runtime, writes: JoinSet::new(), leases: HashMap::new() }
    }

    pub(super) fn survey(&self) -> Result<Survey, TransferError> {
        let page = self.read(&Range { limit: 1, ..self.layout.everything() })?;
        Ok(Survey { revision: Revision(page.header.revision), keys: page.count })
    }

    /// Shows every key under the prefix, and counts those that have no lease.
    pub(super) fn visit(
        &self,
        revision: Revision,
        visit: &mut dyn FnMut(&KeyValue) -> Result<(), TransferError>,
    ) -> Result<u64, TransferError> {
        let mut rest = Some(Range { limit: KEYS_PER_PAGE, revision: revision.0, ..self.layout.everything() });
        let mut lasting = 0;
        while let Some(range) = rest {
            let page = self.read(&range)?;
            page.items.iter().try_for_each(&mut *visit)?;
            lasting += page.items.iter().filter(|item| item.lease == 0).count() as u64;
            rest = range.after(&page);
        }
        Ok(lasting)
    }

    pub(super) fn first_segment(&self, path: &[u8]) -> String {
        let rest = path.get(self.prefix.len() + 1..).unwrap_or_default();
        rest.split(|byte| *byte == b'/').next().unwrap_or_default().escape_ascii().to_string()
    }

    pub(super) fn time_left(&self, lease: i64) -> Result<Duration, TransferError> {
        Ok(Duration::from_secs(self.call(self.client.seconds_left(lease))?.unwrap_or(0)))
    }

    /// A server that was killed leaves its record to expire, and one that runs renews it.
    pub(super) fn await_departure(&self, progress: Progress<'_>) -> Result<(), TransferError> {
        let servers = Range::under(&format!("{}/{SERVERS}", self.prefix));
        let first = self.read(&servers)?;
        for _ in 0..DEPARTURE_POLLS {
            let items = self.read(&servers)?.items;
            if items.iter().any(|item| item.mod_revision > first.header.revision) {
                break;
            }
            if first.count > 0 {
                progress("Waiting for servers to leave", first.count - items.len() as u64, first.count);
            }
            if items.is_empty() {
                return Ok(());
            }
            std::thread::sleep(DEPARTURE_POLL);
        }
        Err(TransferError::InUse)
    }

    /// Entries may have expired since `revision`, when there were `lasting` others.
    pub(super) fn ensure_unchanged(&self, revision: Revision, lasting: u64) -> Result<(), TransferError> {
        let now = self.survey()?.revision;
        let is_old =
            |item: &KeyValue| (item.mod_revision <= revision.0).then_some(()).ok_or(TransferError::InUse);
        if now == revision || self.visit(now, &mut { is_old })? == lasting {
            Ok(())
        } else {
            Err(TransferError::InUse)
        }
    }

    /// Whether it can take the objects of a store that is at `source`.
    pub(super) fn ensure_fit(&self, source: Revision) -> Result<(), TransferError> {
        let Survey { revision, keys } = self.survey()?;
        if keys > 0 {
            return Err(TransferError::NotEmpty(format!("{}/ in the etcd at {}", self.prefix, self.name)));
        }
        match source.0.saturating_sub(revision.0) {
            0..=MOST_IDLE_WRITES => Ok(()),
            gap => Err(TransferError::FarBehind { etcd: self.name.clone(), gap }),
        }
    }

    pub(super) fn advance_past(
        &mut self,
        source: Revision,
        progress: Progress<'_>,
    ) -> Result<(), TransferError> {
        let touch = |site: &Self| Txn {
            then: vec![Operation::put(site.layout.migration_marker(), Bytes::new(), 0)],
            ..Txn::default()
        };
        let start = self.call(self.client.txn(&touch(self)))?.header.revision;
        let gap = source.0.saturating_sub(start);
        for done in 1..=gap {
            self.submit(touch(self))?;
            progress("Advancing etcd's revision", done, gap);
        }
        self.settle(0)
    }

    /// Never overwrites. Whether it took effect shows when the copy is verified.
    pub(super) fn create(
        &mut self,
        path: Bytes,
        value: Bytes,
        life: Option<Duration>,
    ) -> Result<(), TransferError> {
        if let Some(life) = life.filter(|life| !self.leases.contains_key(life)) {
            let lease = self.call(self.client.grant(life.as_secs()))?;
            self.leases.insert(life, lease);
        }
        let lease = life.and_then(|life| self.leases.get(&life).copied()).unwrap_or(0);
        let conditions = vec![Compare::at_revision(path.clone(), 0)];
        self.submit(Txn { conditions, then: vec![Operation::put(path, value, lease)], otherwise: Vec::new() })
    }

    /// Compacts, so that a watch from before the copy is told to list again. Only then may a server start.
    /// Returns the revision.
    pub(super) fn finish(&self) -> Result<Revision, TransferError> {
        match self.runtime.block_on(self.client.compact(self.survey()?.revision.0)) {
            // That code means "compacted already", as by a try whose answer was lost.
            Err(status) if status.code != Code::OUT_OF_RANGE => return Err(self.failure(status)),
            _ => {}
        }
        let unmark = Txn { then: vec![Operation::delete(self.layout.migration_marker())], ..Txn::default() };
        Ok(Revision(self.call(self.client.txn(&unmark))?.header.revision))
    }

    fn submit(&mut self, txn: Txn) -> Result<(), TransferError> {
        let client = self.client.clone();
        self.writes
            .spawn_on(async move { client.txn(&txn).await.map(|it| it.header.revision) }, &self.runtime);
        self.settle(WRITES_AT_ONCE)
    }

    /// Waits until at most so many writes are under way.
    pub(super) fn settle(&mut self, most: usize) -> Result<(), TransferError> {
        while self.writes.len() > most
            && let Some(joined) = self.runtime.block_on(self.writes.join_next())
        {
            joined.map_err(|panic| self.failure(panic))?.map_err(|status| self.failure(status))?;
        }
        Ok(())
    }

    fn read(&self, range: &Range) -> Result<Page, TransferError> {
        self.call(self.client.range(range))
    }

    fn call<T>(&self, call: impl Future<Output = Result<T, Status>>) -> Result<T, TransferError> {
        self.runtime.block_on(call).map_err(|status| self.failure(status))
    }

    fn failure(&self, cause: impl ToString) -> TransferError {
        TransferError::Etcd { etcd: self.name.clone(), cause: cause.to_string() }
    }
}
