//! Takes a backup of a store, and makes a new store from one. Everything here blocks.

use std::io::{Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::archive::{self, Item, Writer};
use super::{Image, TransferError};
use crate::disk::Disk;
use crate::embedded::{Export, Import, Stopped};
use crate::{Revision, Store};

/// How far a restore moves the revision on at least, in case the clock is wrong.
const LEAST_LEAP: u64 = 1 << 32;

/// Where a backup comes from.
pub struct Backup(Source);

enum Source {
    Running(Arc<Export>, Store),
    Stopped(Box<Stopped>),
    Image(Image),
    /// One that was made elsewhere. It is verified as it is copied.
    Stream(Box<dyn Read + Send>),
}

/// A file that travels with the objects.
#[derive(Clone, PartialEq)]
pub struct Attachment {
    pub name: String,
    pub contents: Vec<u8>,
}

pub struct Contents {
    pub objects: u64,
    pub revision: Revision,
}

impl Backup {
    /// `None` if the store is on etcd.
    pub fn of_store(store: &Store) -> Option<Self> {
        match store.export.clone() {
            Some(export) => Some(Self(Source::Running(export, store.clone()))),
            None if store.is_shared() => None,
            None => Some(Self::of_image(Image::of(store))),
        }
    }

    pub fn of_image(image: Image) -> Self {
        Self(Source::Image(image))
    }

    /// Fails if a server has the directory open.
    pub fn of_directory(path: &Path) -> Result<Self, TransferError> {
        Ok(Self(Source::Stopped(Stopped::open(path)?.into())))
    }

    pub fn of_stream(stream: impl Read + Send + 'static) -> Self {
        Self(Source::Stream(Box::new(stream)))
    }

    /// A running store's log grows for as long as this takes, so `out` must not stall for ever.
    pub fn write(self, attachments: &[Attachment], out: &mut dyn Write) -> Result<Contents, TransferError> {
        let (mut writer, mut objects) = (Writer::begin(out)?, 0);
        for Attachment { name, contents } in attachments {
            writer.add(&Item::File { name, contents })?;
        }
        let mut add = |item: Item<'_>| {
            objects += u64::from(matches!(item, Item::Object(_)));
            writer.add(&item)
        };
        let revision = match self.0 {
            Source::Running(export, store) => {
                export.visit(|| store.revision(), &mut |it| add(Item::Object(it)))
            }
            Source::Stopped(stopped) => stopped.visit(&mut |it| add(Item::Object(it))),
            Source::Image(image) => image.visit(&mut |it| add(Item::Object(it))),
            Source::Stream(mut stream) => archive::read(&mut stream, &mut add),
        }?;
        writer.finish(revision).map(|()| Contents { objects, revision })
    }
}

/// A backup that has been read once, and found whole.
pub struct Restoration<Input> {
    input: Input,
    pub contents: Contents,
    pub attachments: Vec<Attachment>,
}

impl<Input: Read + Seek> Restoration<Input> {
    pub fn verify(mut input: Input) -> Result<Self, TransferError> {
        let (mut objects, mut attachments) = (0, Vec::new());
        let revision = archive::read(&mut input, &mut |item| {
            match item {
                Item::Object(_) => objects += 1,
                Item::File { name, contents } => {
                    attachments.push(Attachment { name: name.into(), contents: contents.into() });
                }
            }
            Ok(())
        })?;
        Ok(Self { input, contents: Contents { objects, revision }, attachments })
    }

    /// Makes a store in a directory that is missing or empty, and returns its revision. `prepare` runs
    /// last, before a server can start there.
    pub fn restore<E: From<TransferError>>(
        &mut self,
        directory: &Path,
        prepare: impl FnOnce() -> Result<(), E>,
    ) -> Result<Revision, E> {
        self.restore_on(Import::vacancy(directory)?, prepare)
    }

    /// The same on any disk, which must be empty.
    pub fn restore_on<E: From<TransferError>>(
        &mut self,
        disk: Arc<dyn Disk>,
        prepare: impl FnOnce() -> Result<(), E>,
    ) -> Result<Revision, E> {
        let mut import = Import::begin(disk, past_all_successors(self.contents.revision))?;
        self.input.rewind().map_err(TransferError::Read)?;
        archive::read(&mut self.input, &mut |item| match item {
            Item::Object(record) => import.add(record),
            Item::File { .. } => Ok(()),
        })?;
        prepare()?;
        Ok(import.commit()?)
    }
}

/// The store went on after the backup, and so may have other restores of it, by amounts that nobody knows.
/// But no store makes a revision every microsecond, so none has overtaken the clock.
fn past_all_successors(backup: Revision) -> Revision {
    let clock = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
    Revision(clock.max(backup.0.saturating_add(LEAST_LEAP)))
}
