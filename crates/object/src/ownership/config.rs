//! An applied configuration: checking it against the schema, and merging it into an object.

use std::collections::BTreeMap;

use super::field_set::Step;
use super::shape::{Misfit, by_step, has_parts, identify, items, members, schema_below};
use crate::value::join;
use crate::{List, Map, Schema, Value};

/// Refuses undeclared fields, wrong types, and list items without a key of their own. Null fits anywhere.
pub(super) fn check(value: &Value, schema: &Schema) -> Result<(), Misfit> {
    check_part(value, schema, false)
}

/// Anywhere below a struct that preserves unknown fields, an undeclared one is left for pruning.
fn check_part(value: &Value, schema: &Schema, is_open: bool) -> Result<(), Misfit> {
    let expected = match (schema, value) {
        (Schema::Any | Schema::Raw | Schema::Either(_), _)
        | (_, Value::Null)
        | (Schema::Bool, Value::Bool(_))
        | (Schema::Int32 | Schema::Int64 | Schema::Float, Value::Int(_) | Value::Float(_))
        | (Schema::String | Schema::Bytes | Schema::Time | Schema::MicroTime, Value::Str(_))
        | (Schema::Quantity | Schema::IntOrString, Value::Int(_) | Value::Float(_) | Value::Str(_)) => {
            return Ok(());
        }
        (Schema::Struct(_) | Schema::Map(_), Value::Map(map)) => return check_members(map, schema, is_open),
        (Schema::List(list), Value::List(all)) => {
            if let Some((step, _)) =
                by_step(items(Some(value), schema), schema)?.iter().find(|(_, same)| same.len() > 1)
            {
                return Err(Misfit::new(format_args!("duplicate entries for key {step}")));
            }
            return (0..).zip(all).try_for_each(|(index, item)| {
                check_part(item, &list.items, is_open).map_err(|misfit| misfit.below(&Step::Index(index)))
            });
        }
        (Schema::Bool, _) => "a boolean",
        (Schema::Int32 | Schema::Int64 | Schema::Float, _) => "a number",
        (Schema::String | Schema::Bytes | Schema::Time | Schema::MicroTime, _) => "a string",
        (Schema::Quantity | Schema::IntOrString, _) => "a number or a string",
        (Schema::Struct(_) | Schema::Map(_), _) => "an object",
        (Schema::List(_), _) => "an array",
    };
    Err(Misfit::new(format_args!("expected {expected}, got {}", value.type_name())))
}

fn check_members(map: &Map, schema: &Schema, is_open: bool) -> Result<(), Misfit> {
    let is_open =
        schema.as_struct().map_or(is_open, |it| it.preserves_unknown_fields || is_open && it.is_custom());
    let closed = schema.as_struct().filter(|fields| !is_open && !fields.fields.is_empty());
    map.iter().try_for_each(|(name, member)| {
        let step = Step::Field(name.clone());
        if closed.is_some_and(|fields| fields.field(name).is_none()) {
            return Err(Misfit::new("field not declared in schema").below(&step));
        }
        check_part(member, schema_below(schema, &step), is_open).map_err(|misfit| misfit.below(&step))
    })
}

/// Lays a checked configuration over `live`. This removes no part: not even null does, only pruning.
pub(super) fn merge(live: Option<&Value>, config: &Value, schema: &Schema) -> Result<Value, Misfit> {
    let Some(live) = live.filter(|live| has_parts(live, schema)) else { return Ok(config.clone()) };
    match (live, config) {
        (_, Value::Null) => Ok(live.clone()),
        (Value::List(live), Value::List(config)) => merge_items(live, config, schema).map(Value::List),
        (Value::Map(_), Value::Map(config)) => {
            let mut merged = Vec::new();
            for (name, live, config) in join(members(Some(live), schema), config.iter()) {
                let member =
                    config.map(|config| merge_below(live, config, schema, &Step::Field(name.clone())));
                merged.extend(
                    member.transpose()?.or_else(|| live.cloned()).map(|member| (name.clone(), member)),
                );
            }
            Ok(Map::from_sorted(merged).into())
        }
        _ => Ok(config.clone()),
    }
}

fn merge_below(live: Option<&Value>, config: &Value, schema: &Schema, step: &Step) -> Result<Value, Misfit> {
    merge(live, config, schema_below(schema, step)).map_err(|misfit| misfit.below(step))
}

/// The configuration's items keep its order. Each other item stays behind those of them that it followed,
/// as far as that order allows.
fn merge_items(live: &[Value], config: &[Value], schema: &Schema) -> Result<List, Misfit> {
    let live_by_step: BTreeMap<_, _> = by_step(live, schema)?.into_iter().collect();
    let (mut configured, mut positions, mut anchors) = (Vec::new(), BTreeMap::new(), Vec::new());
    for (position, item) in config.iter().enumerate() {
        let step = identify(item, schema)?;
        let namesakes = live_by_step.get(&step);
        anchors.extend(namesakes.map(|_| position));
        // Live items that share a key are replaced, not merged with.
        let only = namesakes.filter(|same| same.len() == 1).and_then(|same| same.first().copied());
        configured.push(merge_below(only, item, schema, &step)?);
        positions.insert(step, position);
    }

    let mut merged = List::with_capacity(live.len().max(config.len()));
    let mut configured = configured.into_iter().enumerate().peekable();
    let mut anchors = anchors.into_iter().peekable();
    for item in live {
        match positions.get(&identify(item, schema)?) {
            None => merged.push(item.clone()),
            Some(position) if anchors.next_if_eq(position).is_some() => {
                while let Some((_, item)) = configured.next_if(|(next, _)| next <= position) {
                    merged.push(item);
                }
            }
            Some(_) => {}
        }
    }
    merged.extend(configured.map(|(_, item)| item));
    Ok(merged)
}
