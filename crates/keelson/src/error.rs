//! Why a server did not start, or refused a manifest.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// One line that gives the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn new(cause: impl Display, remedy: impl Display) -> Self {
        Self(format!("{cause}; {remedy}"))
    }

    /// For an error that names its own remedy, or has none.
    pub(crate) fn verbatim(error: impl Display) -> Self {
        Self(error.to_string())
    }

    pub(crate) fn file(action: &str, path: &Path, error: &io::Error) -> Self {
        let remedy = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some disk space",
            _ => "check the path and its permissions",
        };
        Self::new(format_args!("cannot {action} {path:?}: {error}"), remedy)
    }

    pub(crate) fn cannot_run(error: io::Error) -> Self {
        Self::new(format_args!("cannot start: {error}"), "check the limits on threads and open files")
    }

    pub(crate) fn cannot_print(error: io::Error) -> Self {
        Self::new(format_args!("cannot print: {error}"), "check where the output goes")
    }

    pub(crate) fn of_flag(self, flag: &str) -> Self {
        Self(format!("--{flag}: {self}"))
    }
}

impl From<keelson_server::InvalidFault> for Error {
    fn from(error: keelson_server::InvalidFault) -> Self {
        Self::verbatim(error)
    }
}

impl From<keelson_config::ConfigError> for Error {
    fn from(error: keelson_config::ConfigError) -> Self {
        Self::verbatim(error)
    }
}
