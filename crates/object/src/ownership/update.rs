//! Ownership after a create, an update or a patch: the writer takes whatever it changed.

use std::collections::BTreeMap;

use super::entry::{self, Entry, Operation};
use super::field_set::FieldSet;
use super::{Ownership, fields_v1};
use crate::{Status, Str, Value};

const MAX_UPDATERS: usize = 10;
const ANCIENT: Str = Str::new_static("ancient-changes");

impl Ownership<'_> {
    /// Records a create (no `live`), an update or a patch in `new`'s managedFields. Both objects are
    /// normalized and defaulted. This never fails a request: what cannot be tracked loses its managedFields.
    pub async fn update(&self, live: Option<&Value>, new: &mut Value) {
        let mut entries = self.starting_entries(live, new);
        // From here on the two agree in managedFields, so the diff passes over them.
        entry::set_managed_fields(new, live.and_then(entry::managed_fields).cloned());
        let recorded = match live {
            // Once an object has no entries, only an apply starts tracking it again.
            Some(_) if entries.is_empty() => Ok(()),
            Some(live) => self.record_update(live, new, self.manager, &mut entries).await,
            None => self.record_update(&self.blank_object(), new, self.manager, &mut entries).await,
        };
        entry::write(new, recorded.map_or(Vec::new(), |()| entries));
    }

    /// A client may replace the entries, or clear them with `[]` or `[{}]`, but not through a subresource.
    fn starting_entries(&self, live: Option<&Value>, new: &Value) -> Vec<Entry> {
        let stored = live.and_then(entry::read).unwrap_or_default();
        let sent = entry::managed_fields(new)
            .filter(|sent| self.subresource.is_empty() && live.and_then(entry::managed_fields) != Some(sent));
        match sent.and_then(Value::as_list) {
            None => stored,
            Some([]) => Vec::new(),
            Some([Value::Map(only)]) if only.is_empty() => Vec::new(),
            Some(_) => entry::read_untrusted(new, &stored).unwrap_or(stored),
        }
    }

    pub(super) async fn record_update(
        &self,
        old: &Value,
        new: &Value,
        manager: &str,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Status> {
        let (own, others) = self.changes(old, new, entries).await?;
        let written = &own.diff.written;
        let writer = (!written.is_empty()).then(|| {
            let mut writer = self.new_entry(manager, Operation::Update);
            match take_entry(entries, &writer) {
                Some(previous) => {
                    writer.text = previous.text;
                    writer.reassign(&own.diff.touched(), written, self.schema);
                }
                None => writer.text = fields_v1::encode(written),
            }
            writer
        });
        others.iter().chain([&own]).for_each(|changes| changes.disown(entries));
        entries.retain(|entry| !entry.owns_nothing());
        entries.extend(writer);
        cap_updaters(entries);
        Ok(())
    }
}

/// Removes the entry that has `like`'s identity.
pub(super) fn take_entry(entries: &mut Vec<Entry>, like: &Entry) -> Option<Entry> {
    let index = entries.iter().position(|entry| entry.identity() == like.identity())?;
    Some(entries.swap_remove(index))
}

/// Folds the oldest updaters into one entry per version, until few enough are left.
fn cap_updaters(entries: &mut Vec<Entry>) {
    let is_updater = |entry: &Entry| entry.operation == Operation::Update;
    let mut excess = entries.iter().filter(|entry| is_updater(entry)).count().saturating_sub(MAX_UPDATERS);
    if excess == 0 {
        return;
    }
    let is_ancient = |entry: &Entry| entry.manager == ANCIENT && entry.subresource.is_empty();
    let mut updaters: Vec<_> = entries.extract_if(.., |entry| is_updater(entry)).collect();
    updaters.sort_by(|a, b| {
        (!is_ancient(a), &a.time, a.identity()).cmp(&(!is_ancient(b), &b.time, b.identity()))
    });

    let mut oldest: BTreeMap<Str, Vec<Entry>> = BTreeMap::new();
    for updater in updaters {
        if excess == 0 {
            entries.push(updater);
            continue;
        }
        let same_version = oldest.entry(updater.api_version.clone()).or_default();
        excess -= usize::from(!same_version.is_empty());
        same_version.push(updater);
    }
    entries.extend(oldest.into_values().filter_map(fold));
}

fn fold(mut updaters: Vec<Entry>) -> Option<Entry> {
    if updaters.len() == 1 {
        return updaters.pop();
    }
    let fields = FieldSet::union(updaters.iter().filter_map(|entry| fields_v1::decode(&entry.text, None)));
    Some(Entry {
        manager: ANCIENT,
        subresource: Str::default(),
        text: fields_v1::encode(&fields),
        ..updaters.pop()?
    })
}
