//! Collecting what is allowed, but probably not meant.

use std::fmt::Display;

use super::Place;

#[derive(Default)]
pub(crate) struct Warnings(Vec<String>);

impl Warnings {
    /// Adds `path: message`.
    pub(crate) fn at(&mut self, field: impl Place, message: impl Display) {
        self.0.push(format!("{}: {message}", field.locate().path));
    }

    pub(crate) fn add(&mut self, message: impl Into<String>) {
        self.0.push(message.into());
    }
}

impl From<Warnings> for Vec<String> {
    fn from(warnings: Warnings) -> Self {
        warnings.0
    }
}
