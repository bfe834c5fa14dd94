//! Which step of admission changed which fields.

use keelson_object::{Str, Value, diff};
use parking_lot::Mutex;

/// A mark names no more paths than this, and none that is longer.
const MAX_MARKED_PATHS: usize = 100;
const MAX_PATH_BYTES: usize = 1024;

/// The fields that one step of admission changed. It has no values.
pub struct Mark {
    /// A plugin or a webhook.
    pub name: Str,
    /// A webhook's. A plugin has none.
    pub configuration: Str,
    pub paths: Vec<String>,
}

/// Those of one try of one write.
#[derive(Default)]
pub struct Marks(Mutex<Vec<Mark>>);

impl Marks {
    pub fn note(&self, name: &str, configuration: &str, before: &Value, after: &Value) {
        if before.shares(after) {
            return;
        }
        // Admission works on trees that are not in normal form.
        let is_void = |side: Option<&Value>| side.is_none_or(|it| it.is_null() || it.as_list() == Some(&[]));
        let mut paths = Vec::new();
        diff::visit(before, after, &mut |diff::Difference { path, before, after }| {
            let is_noise =
                (is_void(before) && is_void(after)) || diff::is_within(path, "metadata.managedFields");
            if !is_noise && paths.len() < MAX_MARKED_PATHS && path.len() <= MAX_PATH_BYTES {
                paths.push(path.to_owned());
            }
        });
        if !paths.is_empty() {
            self.0.lock().push(Mark { name: name.into(), configuration: configuration.into(), paths });
        }
    }

    pub(crate) fn into_list(self) -> Vec<Mark> {
        self.0.into_inner()
    }
}
