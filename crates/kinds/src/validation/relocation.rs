//! Errors that clients know by another path than the field's own. No path is spelled until a rule is broken.

use keelson_object::FieldPath;

use super::{At, Errors, Place};

/// A path one name below a place, whether or not there is such a field.
#[derive(Clone, Copy)]
pub(crate) struct Below<'a, P>(pub(crate) P, pub(crate) &'a str);

impl<P: Place> Place for Below<'_, P> {
    fn locate(self) -> At {
        self.0.with_child(self.1)
    }
}

impl Errors {
    /// Runs `rules`, and reports what they find at or under `actual` as if it were under `known_as`.
    pub(crate) fn relocating(
        &mut self,
        actual: impl Place,
        known_as: impl Place,
        rules: impl FnOnce(&mut Self),
    ) {
        let mut found = Self::of(rules);
        if found.is_empty() {
            return;
        }
        let (actual, known_as) = (actual.locate().path, known_as.locate().path);
        for error in &mut found {
            if let Some(rest) = error.path.as_str().strip_prefix(actual.as_str()) {
                error.path = FieldPath::new(format!("{known_as}{rest}"));
            }
        }
        self.extend(found);
    }
}
