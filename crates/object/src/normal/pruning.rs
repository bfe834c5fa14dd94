//! The normal form of a custom resource: what its schema does not declare is dropped, and the rest stays
//! as it was sent. A value of the wrong type is left for validation to report.

use super::{Builder, Changes, Outcome, changed, rules};
use crate::decoding::{Finding, MAX_DEPTH, Place};
use crate::schema::StructSchema;
use crate::{Map, Schema, Value};

/// Declares no members, as any scalar's schema does.
static BARE: Schema = Schema::Bool;

impl Builder {
    pub(super) fn pruned(&mut self, value: &Value, schema: &Schema, place: &Place<'_>) -> Outcome {
        match (value, schema) {
            (_, Schema::Struct(fields)) if !fields.is_custom() => self.normal(value, schema, place),
            (Value::Map(map), Schema::Struct(fields)) => self.pruned_struct(map, fields, place),
            (Value::Map(map), Schema::Map(members)) => {
                self.each_member(map, place, |builder, value, place| {
                    builder.pruned(value, &members.values, place)
                })
            }
            (Value::List(items), Schema::List(list)) => {
                self.each_item(items, place, |builder, item, place| builder.pruned(item, &list.items, place))
            }
            (_, Schema::Any | Schema::Struct(StructSchema { preserves_unknown_fields: true, .. })) => {
                self.normal(value, &Schema::Any, place)
            }
            (Value::List(items), _) => {
                self.each_item(items, place, |builder, item, place| builder.pruned(item, &BARE, place))
            }
            (Value::Map(map), _) => {
                map.keys().for_each(|key| self.findings.report(Finding::Unknown, &place.key(key)));
                Ok((!map.is_empty()).then(|| Map::new().into()))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn pruned_struct(&mut self, map: &Map, schema: &StructSchema, place: &Place<'_>) -> Outcome {
        place.may_nest(MAX_DEPTH)?;
        let mut changes = Changes::new();
        for (key, value) in map.iter() {
            let Some(field) = schema.field(key) else {
                self.undeclared(key, value, schema, place, &mut changes)?;
                continue;
            };
            let place = place.key(key);
            if matches!(key.as_str(), "apiVersion" | "kind")
                && !matches!(value, Value::Str(_) | Value::Null)
                && schema.field("metadata").is_some_and(|metadata| metadata.is_built_in())
            {
                return Err(rules::mismatch(value, &Schema::String, &place));
            }
            if let Some(pruned) = self.pruned(value, &field.schema, &place)? {
                changes.push((key.clone(), Some(pruned)));
            }
        }
        Ok(changed(map, changes))
    }
}
