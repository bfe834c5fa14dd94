//! The redb file that holds every object as of one revision.
//!
//! It is open only while it is read at start or takes in a log. So it costs an idle server no
//! memory, and each attempt starts afresh, as redb requires after an I/O error.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use redb::{
    Builder, Database, DatabaseError, ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition,
};

use super::load::OwnedRow;
use super::pages::Pages;
use super::row::{self, Rows};
use super::{CHECKPOINT, Directory};
use crate::disk::File;
use crate::{OpenError, Revision};

const OBJECTS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("objects");
const REVISION: TableDefinition<(), u64> = TableDefinition::new("revision");

const CACHE_BYTES: usize = 2 << 20;

pub(super) struct Checkpoint {
    path: PathBuf,
    revision: Revision,
    transaction: ReadTransaction,
    _database: Box<dyn ReadableDatabase>,
}

impl Checkpoint {
    /// Verifies every page. `None` if there is no such file.
    pub(super) fn open(directory: &Directory) -> Result<Option<Self>, OpenError> {
        let Some(file) = directory.open(CHECKPOINT)? else { return Ok(None) };
        let path = directory.path_of(CHECKPOINT);
        Self::verify(&path, Pages::new(file, &directory.checksums)).map(Some).map_err(explain(&path))
    }

    fn verify(path: &Path, pages: Pages) -> Result<Self, redb::Error> {
        let mut builder = builder();
        builder.set_check_integrity_on_open(true);
        let database: Box<dyn ReadableDatabase> = match builder.open_read_only_with_backend(pages.clone()) {
            Ok(database) => Box::new(database),
            // A crash left it open, and only a writer can recover it.
            Err(DatabaseError::RepairAborted) => Box::new(builder.create_with_backend(pages)?),
            Err(error) => return Err(error.into()),
        };
        let transaction = database.begin_read()?;
        let revision = transaction.open_table(REVISION)?.get(())?.map(|revision| Revision(revision.value()));
        let revision = revision.ok_or_else(|| redb::Error::Corrupted("it has no revision".into()))?;
        Ok(Self { path: path.into(), revision, transaction, _database: database })
    }

    pub(super) fn revision(&self) -> Revision {
        self.revision
    }

    pub(super) fn rows(&self) -> Result<impl Iterator<Item = Result<OwnedRow, OpenError>> + Send, OpenError> {
        let path = self.path.as_path();
        let objects = self.transaction.open_table(OBJECTS).map_err(explain(path))?;
        Ok(objects.range_owned(..).map_err(explain(path))?.map(move |row| {
            row.map(|(key, value)| (key.value().to_vec(), value.value().to_vec())).map_err(explain(path))
        }))
    }
}

/// Brings the checkpoint up to `revision`, creating it if need be. Doing so twice is harmless.
pub(super) fn write(directory: &Directory, rows: &Rows<'_>, revision: Revision) -> Result<(), OpenError> {
    let path = directory.path_of(CHECKPOINT);
    let update = |file: Box<dyn File>| {
        let database = builder().create_with_backend(Pages::new(file, &directory.checksums));
        update(database, rows, revision).map_err(explain(&path))
    };
    match directory.open(CHECKPOINT)? {
        Some(file) => update(file),
        // A new one would have only these rows, and pass for the whole.
        None if directory.checksums.are_known() => Err(OpenError::damaged(&path, "it is missing")),
        None => directory.create(CHECKPOINT, update).inspect_err(|_| directory.checksums.forget()),
    }
}

fn update(
    database: Result<Database, DatabaseError>,
    rows: &Rows<'_>,
    revision: Revision,
) -> Result<(), redb::Error> {
    let database = database?;
    let mut transaction = database.begin_write()?;
    // Otherwise, after a failed sync, redb would find the commit whole in the kernel's cache, and keep it.
    transaction.set_two_phase_commit(true);
    {
        let mut objects = transaction.open_table(OBJECTS)?;
        for (key, value) in rows {
            if row::is_deletion(value) {
                objects.remove(key)?
            } else {
                objects.insert(key, value)?
            };
        }
        transaction.open_table(REVISION)?.insert((), revision.0)?;
    }
    transaction.commit()?;
    Ok(database.close()?)
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

fn explain<E: Into<redb::Error>>(path: &Path) -> impl Fn(E) -> OpenError {
    move |error| match error.into() {
        redb::Error::Io(error)
            if !matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) =>
        {
            OpenError::io(path)(error)
        }
        error @ redb::Error::PreviousIo => OpenError::io(path)(std::io::Error::other(error.to_string())),
        error => OpenError::damaged(path, error),
    }
}
