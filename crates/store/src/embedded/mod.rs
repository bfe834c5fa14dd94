//! The back end on a local disk: two logs that take turns, and a checkpoint that absorbs the one
//! that is resting. `docs/storage.md` describes the files.

mod checkpoint;
mod directory;
mod export;
mod import;
mod load;
mod log;
mod pages;
pub(crate) mod row;
mod trouble;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use checkpoint::Checkpoint;
use directory::Directory;
pub(crate) use export::{Export, Stopped};
pub(crate) use import::Import;
use log::Log;
use parking_lot::Mutex;
use row::Rows;

use crate::disk::Disk;
use crate::journal::{Journal, Record};
use crate::{Error, OpenError, Revision};

const LOGS: [&str; 2] = ["log.0", "log.1"];
const CHECKPOINT: &str = "objects.redb";

type Visit<'a> = dyn Fn(Record<'_>) -> Result<(), OpenError> + Sync + 'a;

pub(crate) struct Embedded {
    active: Log,
    /// The log before it, until its header says that it is continued. No write may come before that.
    predecessor: Option<Log>,
    absorption: Absorption,
    log_bytes: u64,
    /// The length of the active log at which to try the next step towards a switch.
    next_attempt: u64,
    /// Held by an [`Export`], and for a switch or an absorption.
    stillness: Arc<Mutex<()>>,
    directory: Directory,
}

/// How far the resting log has got into the checkpoint.
enum Absorption {
    Due,
    Running(JoinHandle<Result<(), OpenError>>),
    Done,
}

impl Embedded {
    /// Shows `visit` the latest record of every key, in no order, and returns the latest revision.
    pub(crate) fn open(
        disk: Arc<dyn Disk>,
        log_bytes: u64,
        visit: &Visit<'_>,
    ) -> Result<(Self, Revision), OpenError> {
        let directory = Directory::new(disk);
        let path = directory.path();
        let mut logs = Vec::new();
        for name in LOGS {
            logs.extend(Log::open(&directory, name)?);
        }
        logs.sort_by_key(Log::base);
        let checkpoint = Checkpoint::open(&directory)?;
        let mut active = match logs.pop() {
            Some(log) if !log.is_superseded() => log,
            None if checkpoint.is_none() => {
                directory.anchor()?;
                Log::create(&directory, LOGS[0], Some(Revision::FIRST))?
            }
            _ => {
                let cause =
                    "its latest log file is missing, or a restore or a migration into it was interrupted";
                return Err(OpenError::damaged(path, cause));
            }
        };
        let mut resting = logs.pop();

        let absorbed = checkpoint.as_ref().map_or(Revision::FIRST, Checkpoint::revision);
        let earlier = resting.as_mut().filter(|log| log.base() == absorbed).map(Log::recover).transpose()?;
        if earlier.as_ref().map_or(absorbed, |contents| contents.revision) != active.base() {
            return Err(OpenError::damaged(path, "its checkpoint and its log files do not fit together"));
        }
        let latest = active.recover()?;
        let logged: Rows<'_> = earlier.iter().chain([&latest]).flat_map(log::Contents::rows).collect();

        let checkpointed = checkpoint.as_ref().map(Checkpoint::rows).transpose()?.into_iter().flatten();
        let rows = checkpointed
            .filter(|row| !row.as_ref().is_ok_and(|(key, _)| logged.contains_key(key.as_slice())))
            .chain(logged.iter().map(|(key, value)| Ok((key.to_vec(), value.to_vec()))));
        load::visit_all(path, rows, visit)?;

        active.confirm(&latest).map_err(OpenError::io(active.path()))?;
        // A crash may have come in the middle of a switch, or between a rename and its sync.
        let predecessor = resting.filter(|log| !log.is_superseded());
        if predecessor.is_some() {
            active.confirm_header().map_err(OpenError::io(active.path()))?;
        }
        directory.sync()?;
        let absorption = if earlier.is_some() { Absorption::Due } else { Absorption::Done };
        let stillness = Arc::default();
        Ok((
            Self { active, predecessor, absorption, log_bytes, next_attempt: 0, stillness, directory },
            latest.revision,
        ))
    }

    pub(crate) fn export(&self) -> Export {
        Export { directory: self.directory.clone(), stillness: self.stillness.clone() }
    }

    /// Switches logs if the active one is full and the other is free. Until then the active one grows.
    fn make_room(&mut self) -> Result<(), Error> {
        if self.active.len() < self.next_attempt {
            return Ok(());
        }
        self.absorption = match std::mem::replace(&mut self.absorption, Absorption::Due) {
            Absorption::Running(thread) if thread.is_finished() => match thread.join() {
                Ok(Ok(())) => Absorption::Done,
                Ok(Err(error)) => return self.try_later(error),
                Err(_) => return Err(Error::Failed("a checkpoint panicked".into())),
            },
            other => other,
        };
        if matches!(self.absorption, Absorption::Done) && self.active.len() >= self.log_bytes {
            let stillness = self.stillness.clone();
            let Some(_switching) = stillness.try_lock() else { return Ok(()) };
            if let Err(error) = self.switch() {
                return self.try_later(error);
            }
        }
        if let Some(log) = &mut self.predecessor {
            log.supersede().map_err(refusal(log.path()))?;
            self.predecessor = None;
        }
        if let Absorption::Due = self.absorption {
            match self.absorb() {
                Ok(thread) => self.absorption = Absorption::Running(thread),
                Err(error) => return self.try_later(OpenError::Thread(error)),
            }
        }
        Ok(())
    }

    /// Either log may be the active one: a directory opens without a log that its checkpoint has absorbed.
    fn resting_name(&self) -> &'static str {
        let [first, second] = LOGS;
        if self.active.path().ends_with(first) { second } else { first }
    }

    /// The resting log is opened anew, since it may have been removed.
    fn switch(&mut self) -> Result<(), OpenError> {
        let (directory, name) = (&self.directory, self.resting_name());
        let mut spare = Log::open(directory, name)?.map_or_else(|| Log::create(directory, name, None), Ok)?;
        spare.restart(self.active.revision(), self.log_bytes).map_err(OpenError::io(spare.path()))?;
        self.predecessor = Some(std::mem::replace(&mut self.active, spare));
        (self.absorption, self.next_attempt) = (Absorption::Due, 0);
        Ok(())
    }

    fn absorb(&self) -> io::Result<JoinHandle<Result<(), OpenError>>> {
        let (directory, stillness, name) =
            (self.directory.clone(), self.stillness.clone(), self.resting_name());
        let revision = self.active.base();
        thread::Builder::new().name("store-checkpoint".into()).spawn(move || {
            let _absorbing = stillness.lock();
            let mut log = Log::open(&directory, name)?
                .ok_or_else(|| OpenError::damaged(&directory.path_of(name), "it is missing"))?;
            let contents = log.recover()?;
            if contents.revision != revision {
                return Err(OpenError::damaged(log.path(), "it lacks some of its writes"));
            }
            checkpoint::write(&directory, &contents.rows().collect(), contents.revision)
        })
    }

    /// A lack of space, descriptors or threads passes. Damage, a device's error or a failed sync does not.
    fn try_later(&mut self, error: OpenError) -> Result<(), Error> {
        match &error {
            OpenError::Io { path, source } if trouble::is_lasting(source) => Err(failed(path, source)),
            OpenError::Damaged { path, cause } => Err(failed(path, cause)),
            _ => {
                tracing::warn!("a checkpoint is put off: {error}");
                self.next_attempt = self.active.len() + self.log_bytes / 4;
                Ok(())
            }
        }
    }
}

impl Journal for Embedded {
    fn append(&mut self, records: &[Record<'_>]) -> Result<(), Error> {
        self.make_room()?;
        self.active.append(records).map_err(refusal(self.active.path()))
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        if let Absorption::Running(thread) = std::mem::replace(&mut self.absorption, Absorption::Due) {
            // The log is kept until the checkpoint has it, so a failure here loses nothing.
            drop(thread.join());
        }
        if let Err(error) = self.active.seal() {
            tracing::warn!("cannot mark {} as cleanly closed: {error}", self.active.path().display());
        }
        self.directory.disk.release();
    }
}

fn refusal(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| if trouble::is_full(&error) { Error::Full } else { failed(path, &error) }
}

fn failed(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::Failed(format!("{}: {cause}", path.display()).into())
}
