//! A group of writes as one transaction, and how the feed knows it when it comes back.
//!
//! A transaction that was given up may still arrive, from the network or from a member that was paused. An
//! update or a deletion can then do no harm, since a revision never returns. But a creation's condition
//! holds again once its object is deleted. So it also requires that the fence has not been written since it
//! was sent, and a server that gives one up writes the fence.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use keelson_client::grpc::Code;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::client::PATIENCE;
use super::cluster::{Cluster, failure};
use super::wire::{Compare, Event, Operation, Outcome, Txn};
use crate::change::{Change, departed};
use crate::write::{Action, Committed};
use crate::{Entry, Error, Expected, Revision, Source, Write};

/// A write that has been sent. The feed takes its entry from here, and so need not decode it.
struct Flight {
    write: Write,
    path: Bytes,
    /// `None` for a deletion.
    value: Option<Bytes>,
    /// What it replaces.
    old: Option<Arc<Entry>>,
    landed: OnceLock<Arc<Entry>>,
}

#[derive(Default)]
pub(super) struct Flights(Mutex<HashMap<Bytes, Vec<Arc<Flight>>>>);

/// Keeps flights listed.
struct Listed<'a>(&'a Flights, &'a [Arc<Flight>]);

impl Flights {
    fn list<'a>(&'a self, flights: &'a [Arc<Flight>]) -> Listed<'a> {
        let mut all = self.0.lock();
        flights.iter().for_each(|flight| all.entry(flight.path.clone()).or_default().push(flight.clone()));
        Listed(self, flights)
    }

    /// The change, if a flight makes this very change to `old`. Where several do, any may have.
    pub(super) fn land(&self, event: &Event, old: Option<&Arc<Entry>>) -> Option<(Arc<Change>, Source)> {
        let value = (!event.is_deletion).then_some(&event.item.value);
        let makes_it = |flight: &&Arc<Flight>| {
            flight.write.expected == Expected::of(old) && flight.value.as_ref() == value
        };
        let alike: Vec<_> = self.0.lock().get(&event.item.key)?.iter().filter(makes_it).cloned().collect();
        let first = alike.first()?;
        let change =
            Change::new(old.cloned(), first.entry_at(Revision(event.item.mod_revision))?, event.is_deletion);
        alike.iter().for_each(|flight| drop(flight.landed.set(change.entry.clone())));
        Some((change, if alike.len() == 1 { Source::Own(first.write.note.clone()) } else { Source::Unknown }))
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        let mut all = self.0.0.lock();
        for flight in self.1 {
            if let Some(rivals) = all.get_mut(&flight.path) {
                rivals.retain(|rival| !Arc::ptr_eq(rival, flight));
                if rivals.is_empty() {
                    all.remove(&flight.path);
                }
            }
        }
    }
}

impl Flight {
    fn operation(&self) -> &'static str {
        match (&self.old, &self.value) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "update",
        }
    }

    fn entry_at(&self, revision: Revision) -> Option<Entry> {
        let Write { collection, key, action, .. } = &self.write;
        match action {
            Action::Delete => Some(departed(collection, self.old.as_ref()?, revision)),
            Action::Put { bytes, attributes } => Some(
                collection.entry(key.clone(), revision, bytes, attributes.clone()).under(self.write.seal()),
            ),
        }
    }
}

fn creates(flights: &[Arc<Flight>]) -> bool {
    flights.iter().any(|flight| flight.old.is_none())
}

impl Cluster {
    pub(super) async fn commit(&self, writes: Vec<Write>) -> Committed {
        self.linked().await?;
        let flights = self.prepare(writes)?;
        let _listed = self.flights.list(&flights);
        let (reloads, mut was_lost) = (self.index.shared.reloads(), false);
        // The others are what the last one claims.
        let Some(last) = flights.last() else { return Ok(Vec::new()) };
        let sending = self.send(&flights, reloads, &mut was_lost);
        let outcome = self.measured(last.operation(), last.write.collection.name(), sending).await;
        let in_doubt = |error: Error| if was_lost { Error::InDoubt(error.to_string().into()) } else { error };
        if let Some(Outcome { succeeded, header, .. }) = outcome.map_err(in_doubt)? {
            let revision = Revision(header.revision);
            let reached = self.reach(revision).await;
            if succeeded {
                // If the feed is merely late the write still stands, and a consistent read will wait for it.
                if let Err(failed @ Error::Failed(_)) = reached {
                    return Err(failed);
                }
                let entry = |flight: &Arc<Flight>| {
                    let landed = flight.landed.get().filter(|entry| entry.revision == revision).cloned();
                    landed.or_else(|| flight.entry_at(revision).map(Arc::new))
                };
                return Ok(flights.iter().filter_map(entry).collect());
            }
            reached.map_err(in_doubt)?;
        }

        // What is in the way may be the try whose answer was lost.
        if was_lost {
            let landed: Option<Vec<_>> = flights.iter().map(|flight| flight.landed.get().cloned()).collect();
            // Only a creation, with its own UID, proves anything: someone else may have made the same change.
            let is_telling = creates(&flights);
            match landed {
                Some(entries) if is_telling => return Ok(entries),
                None if self.index.shared.reloads() == reloads => {}
                _ => return Err(Error::InDoubt("etcd's answer was lost".into())),
            }
        }
        for (position, Flight { write, .. }) in flights.iter().map(|flight| &**flight).enumerate() {
            write.collection.check_readable(&write.key)?;
            let current = write.collection.get(&write.key);
            if Expected::of(current.as_ref()) != write.expected {
                return Err(Error::Conflict { position, current });
            }
        }
        // A guard failed, or what was in the way has gone again.
        Err(Error::Conflict { position: 0, current: None })
    }

    fn prepare(&self, writes: Vec<Write>) -> Result<Vec<Arc<Flight>>, Error> {
        let (mut paths, is_group) = (HashSet::new(), writes.len() > 1);
        let prepare = |(position, mut write): (usize, Write)| {
            let (collection, key) = (&write.collection, &write.key);
            collection.check_readable(key)?;
            let (path, current) = (self.layout.path(collection.name(), key), collection.get(key));
            // A revision comes from the index, so one that is not there is past. Only etcd knows of absence.
            let old = current.clone().filter(|_| write.expected != Expected::Absent);
            if Expected::of(old.as_ref()) != write.expected || (is_group && !paths.insert(path.clone())) {
                return Err(Error::Conflict { position, current });
            }
            let value = self.value_of(&mut write)?;
            Ok(Arc::new(Flight { write, path, value, old, landed: OnceLock::new() }))
        };
        writes.into_iter().enumerate().map(prepare).collect()
    }

    /// What etcd is to hold: stock's form of the object, sealed.
    fn value_of(&self, write: &mut Write) -> Result<Option<Bytes>, Error> {
        let Action::Put { bytes, .. } = &write.action else { return Ok(None) };
        let name = write.collection.name();
        let plain = self.layout.codec.export(name, bytes).map_err(|cause| Error::Refused(cause.into()))?;
        let sealed = self.layout.sealing.seal(name, &write.key, &plain);
        let Some((value, seal)) = sealed.map_err(|cause| Error::Unsealed(cause.into()))? else {
            return Ok(Some(plain));
        };
        write.sealed = Some((Vec::new(), seal));
        Ok(Some(value.into()))
    }

    /// `None` if an answer was lost, and the transaction must not be sent again.
    async fn send(
        &self,
        flights: &[Arc<Flight>],
        reloads: u64,
        was_lost: &mut bool,
    ) -> Result<Option<Outcome>, Error> {
        let (deadline, mut has_new_leases) = (Instant::now() + PATIENCE, false);
        let is_settled = |was_lost: bool| {
            was_lost
                && (flights.iter().any(|flight| flight.landed.get().is_some())
                    || self.index.shared.reloads() != reloads)
        };
        loop {
            let (mut is_lost, known) = (false, self.index.shared.revision());
            let status = match self.client.txn_once(&self.txn(flights, known).await?, &mut is_lost).await {
                Ok(outcome) if outcome.found().is_none_or(|fence| fence.mod_revision <= known.0) => {
                    return Ok(Some(outcome));
                }
                Ok(_) if Instant::now() >= deadline => {
                    return Err(Error::Unavailable("servers keep losing its answers".into()));
                }
                // The fence was meant for another creation.
                Ok(outcome) => {
                    self.reach(Revision(outcome.header.revision)).await?;
                    if is_settled(*was_lost) {
                        return Ok(None);
                    }
                    continue;
                }
                Err(status) => status,
            };
            *was_lost |= is_lost;
            if status.code == Code::NOT_FOUND && !std::mem::replace(&mut has_new_leases, true) {
                // A lease was revoked, or lost in a restore.
                self.leases.forget().await;
            } else if is_lost && Instant::now() < deadline {
                if creates(flights) {
                    self.raise_fence().await?
                } else {
                    self.barrier("").await?
                }
                if is_settled(true) {
                    return Ok(None);
                }
            } else {
                return Err(failure(status));
            }
        }
    }

    /// Afterwards the feed has brought every creation that was on its way, or it will never be made.
    async fn raise_fence(&self) -> Result<(), Error> {
        let txn = Txn { then: vec![Operation::put(self.layout.fence(), Bytes::new(), 0)], ..Txn::default() };
        self.reach(Revision(self.client.txn(&txn).await.map_err(failure)?.header.revision)).await
    }

    /// `known` is a revision that the index has reached.
    async fn txn(&self, flights: &[Arc<Flight>], known: Revision) -> Result<Txn, Error> {
        let mut txn = Txn::default();
        if creates(flights) {
            txn.conditions.push(Compare::not_written_after(self.layout.fence(), known.0));
            txn.otherwise.push(Operation::get(self.layout.fence()));
        }
        for Flight { write, path, value, old, .. } in flights.iter().map(|flight| &**flight) {
            txn.conditions
                .push(Compare::at_revision(path.clone(), old.as_ref().map_or(0, |old| old.revision.0)));
            if let Some((collection, entry)) = &write.guard
                && self.layout.holds(collection.name())
            {
                let path = self.layout.path(collection.name(), &entry.key);
                txn.conditions.push(Compare::at_revision(path, entry.revision.0));
            }
            let lease = match write.deadline {
                Some(deadline) => {
                    self.leases.lasting(deadline.remaining(), &self.client).await.map_err(failure)?
                }
                None => 0,
            };
            txn.then.push(match value {
                Some(value) => Operation::put(path.clone(), value.clone(), lease),
                None => Operation::delete(path.clone()),
            });
        }
        Ok(txn)
    }
}
