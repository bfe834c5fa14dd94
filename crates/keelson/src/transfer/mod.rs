//! The commands that copy a whole store: `backup`, `restore` and `migrate`.

mod backup;
mod migrate;
mod restore;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(crate) use self::migrate::Target;
use crate::{Config, Error};

/// The folder of `up`'s directory whose files travel in a backup.
const KEYS: &str = "pki";

/// What their command lines say.
#[derive(Debug, Default)]
pub(crate) struct Transfer {
    pub(crate) file: Option<PathBuf>,
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) data_dir: Option<PathBuf>,
    pub(crate) target: Option<Target>,
}

impl Transfer {
    pub(crate) fn names_no_store(&self) -> bool {
        self.kubeconfig.is_none() && self.data_dir.is_none()
    }

    pub(crate) fn backup(&self, dir: Option<&Path>) -> Result<(), Error> {
        backup::run(self.file()?, dir, self.kubeconfig.as_deref(), self.data_dir.as_deref())
    }

    pub(crate) fn restore(&self, dir: Option<&Path>) -> Result<(), Error> {
        restore::run(self.file()?, dir, self.data_dir.as_deref())
    }

    pub(crate) fn migrate(&self, config: Config) -> Result<(), Error> {
        migrate::run(self.target, config)
    }

    fn file(&self) -> Result<&Path, Error> {
        self.file.as_deref().ok_or_else(|| Error::new("the backup has no name", "give a FILE"))
    }
}

impl From<keelson_store::TransferError> for Error {
    fn from(error: keelson_store::TransferError) -> Self {
        Self::verbatim(error)
    }
}

fn report(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}
