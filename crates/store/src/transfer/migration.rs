//! Copies every object between etcd and a data directory, while no server runs on either.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;

use super::site::Site;
use super::{Contents, Tally, TransferError};
use crate::embedded::{Import, Stopped};
use crate::etcd::Settings;
use crate::journal::{Deadline, Record};
use crate::{Codec, Key, OpenError, Options, Place, Revision, Sealing};

/// Entries that expire within the same stretch of this many seconds share a lease.
const LEASE_STEP: u64 = 60;

/// Its methods block, while other threads drive the runtime.
pub struct Migration<'a> {
    pub etcd: &'a Settings,
    pub directory: &'a Path,
    /// That of the target.
    pub codec: Arc<dyn Codec>,
    /// With etcd's prefix.
    pub sealing: Sealing,
    pub runtime: Handle,
    /// Is told a stage's name, how much of it is done, and how much there is.
    pub progress: &'a dyn Fn(&str, u64, u64),
}

pub struct Migrated {
    pub contents: Contents,
    /// Keys under etcd's prefix that hold no object, by their first segment.
    pub left: Vec<(String, u64)>,
}

impl Migration<'_> {
    pub fn copy_to_embedded(&self) -> Result<Migrated, TransferError> {
        let sites = self.sites();
        let mut latest = Revision::FIRST;
        let mut surveys = Vec::new();
        for site in &sites {
            site.await_departure(self.progress)?;
            let survey = site.survey()?;
            latest = latest.max(survey.revision);
            surveys.push(survey);
        }
        let total = surveys.iter().map(|survey| survey.keys).sum();
        let mut import = Import::begin(Import::vacancy(self.directory)?, latest)?;
        let target = self.sealing.embedded();
        let (mut seen, mut objects, mut left) = (0, 0, HashMap::<String, u64>::new());
        let mut lasting = Vec::new();
        for (site, survey) in sites.iter().zip(&surveys) {
            let mut deadlines = HashMap::new();
            lasting.push(site.visit(survey.revision, &mut |item| {
                seen += 1;
                (self.progress)("Copying", seen, total);
                let Some((collection, key)) = site.layout.locate(&item.key) else {
                    if item.key == site.layout.migration_marker() {
                        return Err(OpenError::HalfCopied.into());
                    }
                    if item.key != site.layout.fence() {
                        *left.entry(site.first_segment(&item.key)).or_default() += 1;
                    }
                    return Ok(());
                };
                if item.lease != 0 && !deadlines.contains_key(&item.lease) {
                    deadlines.insert(item.lease, Deadline::after(site.time_left(item.lease)?));
                }
                let value = self.carry(collection, &key, &item.value, [&self.sealing, &target])?;
                let (namespace, name, deadline) =
                    (key.namespace(), key.name(), deadlines.get(&item.lease).copied());
                objects += 1;
                import.add(Record {
                    collection,
                    namespace,
                    name,
                    revision: latest,
                    deadline,
                    bytes: Some(&value),
                    summary: None,
                })
            })?);
        }
        if objects == 0 {
            return Err(TransferError::NoObjects(self.sealing.prefix().into()));
        }
        (self.progress)("Verifying", 0, objects);
        for ((site, survey), lasting) in sites.iter().zip(&surveys).zip(lasting) {
            site.ensure_unchanged(survey.revision, lasting)?;
        }
        let revision = import.commit()?;
        (self.progress)("Verifying", objects, objects);
        let mut left = Vec::from_iter(left);
        left.sort();
        Ok(Migrated { contents: Contents { objects, revision }, left })
    }

    pub fn copy_to_etcd(&self) -> Result<Migrated, TransferError> {
        let (source, mut sites) = (Stopped::open(self.directory)?, self.sites());
        let origin = self.sealing.embedded();
        let carry = |record: &Record<'_>| {
            let (key, stored) = (Key::new(record.namespace, record.name), record.bytes.unwrap_or_default());
            self.carry(record.collection, &key, stored, [&origin, &self.sealing]).map(|value| (key, value))
        };
        sites.iter().try_for_each(|site| site.ensure_fit(source.revision))?;
        // What can be foreseen fails before etcd is touched.
        let mut total = 0;
        source.visit(&mut |record| carry(&record).map(|_| total += 1))?;
        sites.iter_mut().try_for_each(|site| site.advance_past(source.revision, self.progress))?;

        let (mut objects, mut lasting, mut written) = (0, 0, HashSet::new());
        source.visit(&mut |record| {
            let (key, value) = carry(&record)?;
            let Some(site) = sites.iter_mut().find(|site| site.layout.holds(record.collection)) else {
                return Ok(());
            };
            let path = site.layout.path(record.collection, &key);
            written.insert(Tally::digest(&path, &value));
            (objects, lasting) = (objects + 1, lasting + u64::from(record.deadline.is_none()));
            (self.progress)("Copying", objects, total);
            let life = record.deadline.map(|it| (it.remaining().as_secs() + 1).next_multiple_of(LEASE_STEP));
            site.create(path, value.into(), life.map(Duration::from_secs))
        })?;

        let (mut found, mut found_lasting) = (0, 0);
        for site in &mut sites {
            site.settle(0)?;
            let marker = site.layout.migration_marker();
            site.visit(site.survey()?.revision, &mut |item| {
                if item.key == marker {
                    return Ok(());
                }
                (found, found_lasting) = (found + 1, found_lasting + u64::from(item.lease == 0));
                (self.progress)("Verifying", found, objects);
                let is_ours = written.contains(&Tally::digest(&item.key, &item.value));
                if is_ours { Ok(()) } else { Err(TransferError::InUse) }
            })?;
        }
        // An entry with a lease may have expired since.
        if found_lasting != lasting {
            return Err(TransferError::Mismatch { expected: lasting, found: found_lasting });
        }
        // The main cluster was marked first, and stays so until the rest is done.
        let revision = sites.iter().rev().try_fold(Revision::FIRST, |_, site| site.finish())?;
        Ok(Migrated { contents: Contents { objects, revision }, left: Vec::new() })
    }

    /// Proves that a value can be served, and gives it as its new place is to hold it.
    fn carry(
        &self,
        collection: &str,
        key: &Key,
        stored: &[u8],
        [from, to]: [&Sealing; 2],
    ) -> Result<Vec<u8>, TransferError> {
        // As `etcdctl` wants it.
        let place = Place { prefix: from.prefix(), collection, key };
        let unfit = |cause: String| TransferError::Unfit { key: place.to_string(), cause };
        let opened = from.open_blocking(collection, key, stored).map_err(|cause| unfit(cause.to_string()))?;
        let plain = self.codec.adopt(collection, opened.plain.into_owned().into());
        let plain =
            plain.map_err(|cause| unfit(format!("{cause}; delete it, or restore it from a backup")))?;
        Ok(to
            .seal(collection, key, &plain)
            .map_err(unfit)?
            .map_or_else(|| plain.into(), |(sealed, _)| sealed))
    }

    /// The main cluster comes first.
    fn sites(&self) -> Vec<Site> {
        let options = Options { sealing: self.sealing.clone(), ..Options::default() };
        let homes = std::iter::once(None).chain((0..self.etcd.overrides.len()).map(Some));
        homes
            .map(|home| Site::new(self.etcd, home, self.codec.clone(), &options, self.runtime.clone()))
            .collect()
    }
}
