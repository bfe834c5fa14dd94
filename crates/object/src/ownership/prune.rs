//! Removing what a manager applied before, no longer asks for, and shares with nobody.

use std::collections::BTreeMap;

use super::Ownership;
use super::entry::Entry;
use super::field_set::{FieldSet, Step};
use super::shape::{Misfit, has_parts, identify, items, members, paths, schema_below};
use crate::{List, Map, Schema, Status, Value};

impl Ownership<'_> {
    pub(super) async fn prune(
        &self,
        merged: Value,
        previous: &Entry,
        asked: &FieldSet,
        others: &[Entry],
    ) -> Result<Value, Status> {
        let Some(version) = self.version(&previous.api_version) else { return Ok(merged) };
        let schema = version.schema;
        let before = previous.fields(schema);
        if previous.api_version == self.api_version && is_subset(&before, asked) {
            return Ok(merged);
        }
        let before = with_enclosing_fields(before, schema);

        // Take away all that the manager had, then give back what is still owned in any version.
        let mut owned = BTreeMap::from([(self.api_version, vec![asked.clone()])]);
        for entry in others {
            if let Some(version) = self.version(&entry.api_version) {
                owned.entry(&entry.api_version).or_default().push(entry.fields(version.schema));
            }
        }
        let whole = self.convert(&merged, &previous.api_version).await?;
        let mut kept = remove(&whole, &before, schema)?;
        let first = owned.remove_entry(previous.api_version.as_str());
        for (api_version, sets) in first.into_iter().chain(owned) {
            let Some(version) = self.version(api_version) else { continue };
            let whole = self.convert(&merged, api_version).await?;
            let mut lost = lost_paths(&whole, &self.convert(&kept, api_version).await?, version.schema)?;
            lost.subtract(&with_enclosing_fields(FieldSet::union(sets), version.schema));
            kept = remove(&whole, &lost, version.schema)?;
        }

        // What nobody owns goes only along with something that the manager had.
        let kept = self.convert(&kept, &previous.api_version).await?;
        let mut lost = lost_paths(&whole, &kept, schema)?;
        lost.intersect(&before);
        self.convert(&remove(&whole, &lost, schema)?, self.api_version).await
    }
}

fn is_subset(set: &FieldSet, of: &FieldSet) -> bool {
    let mut excess = set.clone();
    excess.subtract(of);
    excess.is_empty()
}

fn lost_paths(whole: &Value, kept: &Value, schema: &Schema) -> Result<FieldSet, Misfit> {
    let mut lost = with_enclosing_fields(paths(whole, schema)?, schema);
    lost.subtract(&with_enclosing_fields(paths(kept, schema)?, schema));
    Ok(lost)
}

/// Adds the declared fields that lead to a path, since they exist for its sake.
fn with_enclosing_fields(mut set: FieldSet, schema: &Schema) -> FieldSet {
    set.edit_children(|step, child| {
        *child = with_enclosing_fields(std::mem::take(child), schema_below(schema, step));
        child.member |= matches!(step, Step::Field(name) if schema.field(name).is_some());
    });
    set
}

/// A copy without the set's paths. A list or map that loses all its parts becomes null.
fn remove(value: &Value, set: &FieldSet, schema: &Schema) -> Result<Value, Misfit> {
    if !has_parts(value, schema) {
        return Ok(value.clone());
    }
    let remains = |part: &Value, step: Step| match set.get(&step) {
        None => Ok(Some(part.clone())),
        Some(below) if below.member => Ok(None),
        Some(below) => remove(part, below, schema_below(schema, &step)).map(Some),
    };
    let (mut kept_members, mut kept_items) = (Vec::new(), List::new());
    for (name, member) in members(Some(value), schema) {
        kept_members.extend(remains(member, Step::Field(name.clone()))?.map(|member| (name.clone(), member)));
    }
    for item in items(Some(value), schema) {
        kept_items.extend(remains(item, identify(item, schema)?)?);
    }
    Ok(match (kept_members.is_empty(), kept_items.is_empty()) {
        (false, _) => Map::from_sorted(kept_members).into(),
        (_, false) => kept_items.into(),
        _ => Value::Null,
    })
}
