//! Ownership through the `scale` subresource, whose one field stands for one of its parent's.

use std::collections::BTreeSet;

use super::entry::{self, Entry};
use super::field_set::FieldSet;
use super::fields_v1;
use crate::{Schema, Str, Value};

const SCALE_VERSION: Str = Str::new_static("autoscaling/v1");
const SCALE_PATH: &[&str] = &["spec", "replicas"];

/// Carries the ownership of a replica count between an object and its `Scale`.
pub struct Replicas<'a> {
    /// The object's version.
    pub api_version: &'a str,
    /// Where each version keeps the count. The path is empty in a version that has none.
    pub paths: &'a [(&'a str, &'a [&'a str])],
}

impl Replicas<'_> {
    /// Gives `scale` an entry for each manager of `parent`'s count.
    pub fn to_scale(&self, parent: &Value, scale: &mut Value) {
        let text = fields_v1::encode(&FieldSet::of(SCALE_PATH));
        let mut entries = entry::read(parent).unwrap_or_default();
        entries.retain(|entry| self.count(&entry.api_version).is_some_and(|count| owns(entry, &count)));
        let entries = entries.into_iter().map(|entry| Entry {
            api_version: SCALE_VERSION,
            text: text.clone(),
            ..entry
        });
        entry::write(scale, entries.collect());
    }

    /// Makes the managers of `scale`'s count those of `parent`'s. As on stock, a new entry has no time.
    pub fn to_parent(&self, scale: &Value, parent: &mut Value) {
        let scale_count = FieldSet::of(SCALE_PATH);
        let mut owners = entry::read(scale).unwrap_or_default();
        owners.retain(|owner| owns(owner, &scale_count));
        for owner in &mut owners {
            (owner.api_version, owner.time) = (self.api_version.into(), None);
        }
        let mut newcomers: BTreeSet<_> = owners.iter().map(Entry::identity).collect();

        let stored = entry::read(parent).unwrap_or_default();
        let mut entries = Vec::new();
        for stored in &stored {
            let Some(count) = self.count(&stored.api_version) else { continue };
            let gained = if newcomers.remove(&stored.identity()) { &count } else { &FieldSet::EMPTY };
            let mut entry = stored.clone();
            entry.reassign(&count, gained, &Schema::Any);
            entries.push(entry);
        }
        let text = fields_v1::encode(&self.count(self.api_version).unwrap_or_default());
        let newcomers = owners.iter().filter(|owner| newcomers.contains(&owner.identity()));
        entries.extend(newcomers.map(|owner| Entry { text: text.clone(), ..owner.clone() }));
        entry::write(parent, entries);
    }

    /// The set of the count's path, if the version exists.
    fn count(&self, api_version: &str) -> Option<FieldSet> {
        let (_, path) = self.paths.iter().find(|(version, _)| *version == api_version)?;
        Some(if path.is_empty() { FieldSet::EMPTY } else { FieldSet::of(path) })
    }
}

fn owns(entry: &Entry, count: &FieldSet) -> bool {
    !entry.fields_among(count, &Schema::Any).is_empty()
}
