//! What one write changed, as seen from each version that a manager wrote in.

use std::sync::LazyLock;

use super::diff::Diff;
use super::entry::Entry;
use super::field_set::FieldSet;
use super::{Ownership, Version};
use crate::{Schema, Status, Str, Value};

/// What identifies an object or is the server's to write. Nobody owns these.
pub(super) static UNTRACKED: LazyLock<FieldSet> = LazyLock::new(|| {
    let top = ["apiVersion", "kind", "metadata"].map(|name| FieldSet::of(&[name]));
    let metadata = [
        "name",
        "namespace",
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "selfLink",
        "managedFields",
    ];
    FieldSet::union(top.into_iter().chain(metadata.map(|name| FieldSet::of(&["metadata", name]))))
});

/// The changes in one version.
pub(super) struct Changes<'a> {
    pub(super) api_version: Str,
    pub(super) schema: &'a Schema,
    pub(super) diff: Diff,
}

impl<'a> Changes<'a> {
    fn new(old: &Value, new: &Value, api_version: &str, version: Version<'a>) -> Result<Self, Status> {
        let mut diff = Diff::between(Some(old), Some(new), version.schema)?;
        for set in [&mut diff.written, &mut diff.removed] {
            set.member = false;
            set.subtract(&UNTRACKED);
            version.unowned.iter().for_each(|path| set.cut(path));
        }
        Ok(Self { api_version: api_version.into(), schema: version.schema, diff })
    }

    /// Takes what was written or removed from the entries that are in this version.
    pub(super) fn disown(&self, entries: &mut [Entry]) {
        let mut entries = entries.iter_mut().filter(|entry| entry.api_version == self.api_version).peekable();
        if entries.peek().is_some() {
            let touched = self.diff.touched();
            entries.for_each(|entry| entry.reassign(&touched, &FieldSet::EMPTY, self.schema));
        }
    }
}

impl<'a> Ownership<'a> {
    /// The changes in the request's version, and in the others of `entries`. Entries of a version that no
    /// longer exists are dropped.
    pub(super) async fn changes(
        &self,
        old: &Value,
        new: &Value,
        entries: &mut Vec<Entry>,
    ) -> Result<(Changes<'a>, Vec<Changes<'a>>), Status> {
        entries.retain(|entry| self.version(&entry.api_version).is_some());
        let own = Changes::new(old, new, self.api_version, self.own_version())?;
        let mut others: Vec<Changes<'a>> = Vec::new();
        for Entry { api_version, .. } in entries.iter().filter(|_| !own.diff.is_empty()) {
            if others.iter().chain([&own]).all(|changes| changes.api_version != *api_version)
                && let Some(version) = self.version(api_version)
            {
                let (old, new) =
                    (self.convert(old, api_version).await?, self.convert(new, api_version).await?);
                others.push(Changes::new(&old, &new, api_version, version)?);
            }
        }
        Ok((own, others))
    }
}
