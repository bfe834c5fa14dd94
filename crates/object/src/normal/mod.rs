//! Bringing a tree into normal form: the JSON that Go would write after decoding it.
//!
//! Objects that mean the same are equal in normal form, whichever encoding they came in.

mod builder;
mod pruning;
pub(crate) mod rules;

use std::cmp::Ordering;

pub(crate) use builder::{Builder, Slots};

use crate::decoding::{DecodeError, Finding, Findings, MAX_DEPTH, Place};
use crate::schema::{Field, StructSchema};
use crate::{List, Map, Schema, Str, Value, json};

/// Checks types, prunes and reports unknown fields, drops or adds zero values, and respells scalars.
/// A custom resource is only pruned, but for its metadata.
///
/// What is normal already stays shared with its other owners. On an error, `value` is unchanged.
pub fn normalize(value: &mut Value, schema: &Schema) -> Result<Findings, DecodeError> {
    let mut builder = Builder::default();
    if let Some(normal) = builder.normal(value, schema, &Place::ROOT)? {
        *value = normal;
    }
    Ok(builder.findings)
}

/// A replacement, or `None` for a value that is normal as it is.
type Outcome = Result<Option<Value>, DecodeError>;

/// The members to replace, add or (given `None`) remove, in the order of their keys.
type Changes = Vec<(Str, Option<Value>)>;

impl Builder {
    pub(crate) fn normal(&mut self, value: &Value, schema: &Schema, place: &Place<'_>) -> Outcome {
        match (schema, value) {
            (_, Value::Null) => Ok(Some(self.zero(schema)?).filter(|zero| !zero.is_null())),
            (Schema::Struct(schema), Value::Map(map)) if schema.is_custom() => {
                self.pruned_struct(map, schema, place)
            }
            (Schema::Struct(schema), Value::Map(map)) => self.normal_struct(map, schema, place),
            (Schema::Map(schema), Value::Map(map)) => self.normal_map(map, &schema.values, place),
            (Schema::List(schema), Value::List(items)) => self.normal_list(items, &schema.items, place),
            (Schema::Any, Value::Map(map)) => self.normal_map(map, schema, place),
            (Schema::Any, Value::List(items)) => self.normal_list(items, schema, place),
            (Schema::Raw | Schema::Any, Value::Raw(_)) => Ok(None),
            (Schema::Raw, _) => json::raw(&json::to_string(value), place).map(Some),
            (_, Value::Raw(raw)) => {
                self.normal_owned(json::parse(raw.as_str().as_bytes())?, schema, place).map(Some)
            }
            (Schema::Either(shapes), _) => self.normal_either(value, schema, shapes, place),
            _ => rules::scalar(value, schema, place),
        }
    }

    pub(crate) fn normal_owned(
        &mut self,
        value: Value,
        schema: &Schema,
        place: &Place<'_>,
    ) -> Result<Value, DecodeError> {
        Ok(self.normal(&value, schema, place)?.unwrap_or(value))
    }

    fn normal_struct(&mut self, map: &Map, schema: &StructSchema, place: &Place<'_>) -> Outcome {
        place.may_nest(MAX_DEPTH)?;
        let mut changes = Changes::new();
        let mut rest = map.entries();
        for field in schema.fields.iter() {
            let mut given = None;
            while let Some(((key, value), later)) = rest.split_first() {
                match compare_keys(key, &field.name) {
                    Ordering::Less => self.undeclared(key, value, schema, place, &mut changes)?,
                    Ordering::Equal => given = Some(value),
                    Ordering::Greater => break,
                }
                rest = later;
                if given.is_some() {
                    break;
                }
            }
            match given {
                Some(value) => self.declared(field, value, place, &mut changes)?,
                None if rules::is_always_written(field) => {
                    changes.push((field.name.clone(), Some(self.unset(field)?)))
                }
                None => {}
            }
        }
        for (key, value) in rest {
            self.undeclared(key, value, schema, place, &mut changes)?;
        }
        Ok(changed(map, changes))
    }

    #[inline]
    fn declared(
        &mut self,
        field: &Field,
        given: &Value,
        place: &Place<'_>,
        changes: &mut Changes,
    ) -> Result<(), DecodeError> {
        let normal =
            if given.is_null() { None } else { self.normal(given, &field.schema, &place.key(&field.name))? };
        let change = match normal.as_ref().unwrap_or(given) {
            Value::Null if rules::is_always_written(field) => match self.unset(field)? {
                unset if unset == *given => return Ok(()),
                unset => Some(unset),
            },
            Value::Null => None,
            value if rules::omits(field, value) => {
                self.findings.note_if_empty(field, value, &place.key(&field.name));
                None
            }
            _ if normal.is_none() => return Ok(()),
            _ => normal,
        };
        changes.push((field.name.clone(), change));
        Ok(())
    }

    fn undeclared(
        &mut self,
        key: &Str,
        value: &Value,
        schema: &StructSchema,
        place: &Place<'_>,
        changes: &mut Changes,
    ) -> Result<(), DecodeError> {
        let place = place.key(key);
        if !schema.preserves_unknown_fields {
            self.findings.report(Finding::Unknown, &place);
            changes.push((key.clone(), None));
        } else if let Some(normal) = self.normal(value, &Schema::Any, &place)? {
            changes.push((key.clone(), Some(normal)));
        }
        Ok(())
    }

    fn normal_map(&mut self, map: &Map, values: &Schema, place: &Place<'_>) -> Outcome {
        self.each_member(map, place, |builder, value, place| builder.normal(value, values, place))
    }

    fn normal_list(&mut self, items: &List, schema: &Schema, place: &Place<'_>) -> Outcome {
        self.each_item(items, place, |builder, item, place| builder.normal(item, schema, place))
    }

    fn each_member(
        &mut self,
        map: &Map,
        place: &Place<'_>,
        rewrite: impl Fn(&mut Self, &Value, &Place<'_>) -> Outcome,
    ) -> Outcome {
        place.may_nest(MAX_DEPTH)?;
        let mut changes = Changes::new();
        for (key, value) in map.iter() {
            if let Some(normal) = rewrite(self, value, &place.key(key))? {
                changes.push((key.clone(), Some(normal)));
            }
        }
        Ok(changed(map, changes))
    }

    fn each_item(
        &mut self,
        items: &List,
        place: &Place<'_>,
        rewrite: impl Fn(&mut Self, &Value, &Place<'_>) -> Outcome,
    ) -> Outcome {
        place.may_nest(MAX_DEPTH)?;
        let mut copy = None;
        for (index, item) in items.iter().enumerate() {
            if let Some(normal) = rewrite(self, item, &place.index(index))? {
                copy.get_or_insert_with(|| items.clone()).make_mut()[index] = normal;
            }
        }
        Ok(copy.map(Value::List))
    }

    fn normal_either(
        &mut self,
        value: &Value,
        schema: &Schema,
        shapes: &[Field],
        place: &Place<'_>,
    ) -> Outcome {
        match shapes.iter().find(|shape| rules::has_shape(value, &shape.schema)) {
            // Stock reports nothing below such a field, and published CRDs pass strict validation only for that.
            Some(shape) => {
                let findings = std::mem::take(&mut self.findings);
                let outcome = self.normal(value, &shape.schema, place);
                self.findings = findings;
                outcome
            }
            None if shapes.iter().any(|shape| matches!(*shape.schema, Schema::Bool)) => {
                Err(rules::mismatch(value, schema, place))
            }
            None => {
                self.findings.note_empty(place);
                Ok(Some(Value::Null))
            }
        }
    }
}

/// As `str::cmp`, but most keys are the schema's own static name, or differ from it at once.
#[inline]
fn compare_keys(key: &str, name: &str) -> Ordering {
    if std::ptr::eq(key, name) {
        return Ordering::Equal;
    }
    key.as_bytes().first().cmp(&name.as_bytes().first()).then_with(|| key.cmp(name))
}

fn changed(map: &Map, changes: Changes) -> Option<Value> {
    if changes.is_empty() {
        return None;
    }
    let mut entries = Vec::with_capacity(map.len() + changes.len());
    let mut old = map.entries().iter().peekable();
    for (key, change) in changes {
        entries.extend(std::iter::from_fn(|| old.next_if(|entry| entry.0 < key)).cloned());
        old.next_if(|entry| entry.0 == key);
        entries.extend(change.map(|value| (key, value)));
    }
    entries.extend(old.cloned());
    Some(Value::Map(Map::from_sorted(entries)))
}
