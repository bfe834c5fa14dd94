//! What is wrong with a flag, or with the file that it names.

use std::fmt::Display;
use std::path::Path;

/// One line that names a flag, what is wrong with it, and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl ConfigError {
    pub fn new(flag: &str, cause: impl Display, remedy: &str) -> Self {
        Self(format!("--{flag}: {cause}; {remedy}").replace(char::is_control, " "))
    }

    /// `why` names the field and the cause, as [`crate::Setting::error`] does.
    pub fn in_file(flag: &str, file: &Path, why: impl Display) -> Self {
        Self::new(flag, format_args!("{file:?}: {why}"), "correct the file")
    }
}
