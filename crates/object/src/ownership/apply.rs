//! Server-side apply: the manager owns what its configuration sets, and may not change what others own.

use super::changes::{Changes, UNTRACKED};
use super::entry::{self, Entry, Operation};
use super::field_set::FieldSet;
use super::update::take_entry;
use super::{Ownership, config, fields_v1, last_applied, shape};
use crate::value::Ordered;
use crate::{Cause, Reason, Status, Value};

/// Spelt out, many paths below one long key can be far larger than their object. The rest are left out.
const MAX_CONFLICT_BYTES: usize = 1 << 20;

impl Ownership<'_> {
    /// Merges `config`, as the client sent it, into `live`. The result has its managedFields, and is still
    /// to be normalized and defaulted.
    pub async fn apply(&self, live: Option<&Value>, config: &Value, force: bool) -> Result<Value, Status> {
        self.check_config(config)?;
        let (live, mut entries) = match live {
            Some(live) => (live.clone(), self.entries_before_apply(live).await?),
            None => (self.blank_object(), Vec::new()),
        };
        let mut applier = self.new_entry(self.manager, Operation::Apply);
        let previous = take_entry(&mut entries, &applier);
        let mut asked = shape::paths(config, self.schema)?;
        self.unowned.iter().for_each(|path| asked.cut(path));

        let mut merged = config::merge(Some(&live), config, self.schema)?;
        if let Some(previous) = &previous {
            merged = self.prune(merged, previous, &asked, &entries).await?;
        }

        let (own, mut changes) = self.changes(&live, &merged, &mut entries).await?;
        changes.push(own);
        if !force {
            self.refuse_conflicts(&live, &changes, &entries)?;
        }
        changes.iter().for_each(|changes| changes.disown(&mut entries));

        asked.subtract(&UNTRACKED);
        applier.text = fields_v1::encode(&asked);
        if Ordered(&merged) == Ordered(&live) {
            applier.time = previous.and_then(|previous| previous.time);
        }
        entries.push(applier);
        entry::write(&mut merged, entries);
        if self.manager == last_applied::KUBECTL {
            last_applied::refresh(&mut merged, config);
        }
        Ok(merged)
    }

    fn check_config(&self, config: &Value) -> Result<(), Status> {
        for (name, expected) in [("apiVersion", self.api_version), ("kind", self.kind)] {
            let given = config.get(name).and_then(Value::as_str).unwrap_or_default();
            if given != expected {
                let why = format!("invalid object type: {name} must be {expected:?}, not {given:?}");
                return Err(Status::bad_request(why));
            }
        }
        if entry::managed_fields(config).is_some() {
            return Err(Status::bad_request("metadata.managedFields must be nil"));
        }
        Ok(config::check(config, self.schema)?)
    }

    /// All that an untracked object holds is credited to one stand-in.
    async fn entries_before_apply(&self, live: &Value) -> Result<Vec<Entry>, Status> {
        let mut entries =
            entry::read(live).ok_or_else(|| Status::internal("the stored managedFields are malformed"))?;
        if entries.is_empty() {
            self.record_update(&self.blank_object(), live, "before-first-apply", &mut entries).await?;
        }
        Ok(entries)
    }

    fn refuse_conflicts(
        &self,
        live: &Value,
        changes: &[Changes<'_>],
        entries: &[Entry],
    ) -> Result<(), Status> {
        let mut conflicts: Vec<(&Entry, FieldSet)> = Vec::new();
        for changes in changes {
            let rivals = entries.iter().filter(|entry| entry.api_version == changes.api_version);
            let contested =
                rivals.map(|rival| (rival, rival.fields_among(&changes.diff.written, changes.schema)));
            conflicts.extend(contested.filter(|(_, paths)| !paths.is_empty()));
        }
        if !conflicts.is_empty()
            && self.manager == last_applied::KUBECTL
            && let Some(inherited) = last_applied::intact_paths(live, self.api_version, self.schema)
        {
            conflicts.iter_mut().for_each(|(_, paths)| paths.subtract(&inherited));
            conflicts.retain(|(_, paths)| !paths.is_empty());
        }
        conflicts.sort_by_key(|(rival, _)| rival.identity());
        if conflicts.is_empty() { Ok(()) } else { Err(conflict_status(&conflicts)) }
    }
}

/// Clients parse both the message and the causes.
fn conflict_status(conflicts: &[(&Entry, FieldSet)]) -> Status {
    let (mut causes, mut lines, mut room) = (Vec::new(), Vec::new(), MAX_CONFLICT_BYTES);
    for (rival, paths) in conflicts {
        let mut name = format!("{:?}", rival.manager);
        if !rival.subresource.is_empty() {
            name += &format!(" with subresource {:?}", rival.subresource);
        }
        if rival.operation == Operation::Update {
            name += &format!(" using {}", rival.api_version);
        }
        lines.push(format!("conflicts with {name}:"));
        for field in paths.spell("", &mut room) {
            lines.push(format!("- {field}"));
            causes.push(Cause {
                reason: "FieldManagerConflict".into(),
                message: format!("conflict with {name}"),
                field,
            });
        }
    }
    let message = match causes.as_slice() {
        [only] => format!("Apply failed with 1 conflict: {}: {}", only.message, only.field),
        all => format!("Apply failed with {} conflicts: {}", all.len(), lines.join("\n")),
    };
    Status::new(Reason::Conflict, message).with_causes(causes)
}
