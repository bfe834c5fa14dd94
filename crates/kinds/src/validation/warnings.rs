//! Collecting what is allowed, but probably not meant.

use std::fmt::Display;

use super::Place;
use crate::Release;

#[derive(Default)]
pub(crate) struct Warnings {
    messages: Vec<String>,
    /// No warning recommends a field that this lacks.
    pub(crate) release: Release,
}

impl Warnings {
    pub(crate) fn of(release: Release) -> Self {
        Self { release, ..Self::default() }
    }

    /// Adds `path: message`.
    pub(crate) fn at(&mut self, field: impl Place, message: impl Display) {
        self.messages.push(format!("{}: {message}", field.locate().path));
    }

    pub(crate) fn add(&mut self, message: impl Into<String>) {
        self.messages.push(message.into());
    }
}

impl From<Warnings> for Vec<String> {
    fn from(warnings: Warnings) -> Self {
        warnings.messages
    }
}
