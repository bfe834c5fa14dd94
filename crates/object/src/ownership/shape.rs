//! Which parts of a value can be owned separately, according to its schema.

use std::fmt;

use super::field_set::{FieldSet, Step};
use crate::schema::{ListSchema, ListType};
use crate::value::Ordered;
use crate::{Map, Schema, Status, Str, Value};

/// Where nothing is declared, maps are owned by member and lists as a whole.
static DEDUCED: Schema = Schema::Any;

/// A value that ownership cannot describe.
#[derive(Debug)]
pub(super) struct Misfit {
    path: String,
    why: String,
}

impl Misfit {
    pub(super) fn new(why: impl fmt::Display) -> Self {
        Self { path: String::new(), why: why.to_string() }
    }

    pub(super) fn below(mut self, step: &Step) -> Self {
        self.path.insert_str(0, &step.to_string());
        self
    }
}

/// Stock answers 500, but the fault is the client's. Deployment tools search for these words.
impl From<Misfit> for Status {
    fn from(Misfit { path, why }: Misfit) -> Self {
        Status::bad_request(format_args!("failed to create typed patch object: {path}: {why}"))
    }
}

/// Whether a value of this schema is owned in parts, if it has any.
fn is_granular(schema: &Schema) -> bool {
    match schema {
        Schema::Any => true,
        Schema::Struct(fields) => !fields.atomic,
        Schema::Map(map) => !map.atomic,
        Schema::List(list) => !matches!(list.list_type, ListType::Atomic),
        _ => false,
    }
}

/// The members of a map that is owned by member. Anything else has none.
pub(super) fn members<'v>(
    value: Option<&'v Value>,
    schema: &Schema,
) -> impl ExactSizeIterator<Item = (&'v Str, &'v Value)> + use<'v> {
    let entries = value.and_then(Value::as_map).filter(|_| is_granular(schema)).map(Map::entries);
    entries.unwrap_or_default().iter().map(|(name, member)| (name, member))
}

/// The items of a list that is owned by item. Anything else has none.
pub(super) fn items<'v>(value: Option<&'v Value>, schema: &Schema) -> &'v [Value] {
    let is_associative = matches!(schema, Schema::List(_)) && is_granular(schema);
    value.and_then(Value::as_list).filter(|_| is_associative).unwrap_or_default()
}

pub(super) fn has_parts(value: &Value, schema: &Schema) -> bool {
    members(Some(value), schema).len() > 0 || !items(Some(value), schema).is_empty()
}

pub(super) fn schema_below<'s>(schema: &'s Schema, step: &Step) -> &'s Schema {
    match (schema, step) {
        (Schema::Struct(fields), Step::Field(name)) => {
            fields.field(name).map_or(&DEDUCED, |field| &field.schema)
        }
        (Schema::Map(map), Step::Field(_)) => &map.values,
        (Schema::List(list), _) => &list.items,
        _ => &DEDUCED,
    }
}

/// The step to an item of a list. A key that the item lacks is taken from its default, if it has one.
pub(super) fn identify(item: &Value, list: &Schema) -> Result<Step, Misfit> {
    let Schema::List(ListSchema { list_type: ListType::Map { keys }, items, .. }) = list else {
        return match item {
            Value::Null | Value::List(_) | Value::Map(_) => {
                Err(Misfit::new(format_args!("an item of a set cannot be {}", item.type_name())))
            }
            scalar => Ok(Step::Item(Ordered(scalar.clone()))),
        };
    };
    let members = item.as_map().ok_or_else(|| Misfit::new("an item of a keyed list must be an object"))?;
    let key = keys.iter().filter_map(|name| {
        let value = members.get(name).or_else(|| items.field(name)?.default.as_ref())?;
        Some((name.clone(), value.clone()))
    });
    let key = if keys.is_sorted_by(|a, b| a < b) { Map::from_sorted(key) } else { key.collect() };
    if key.is_empty() {
        return Err(Misfit::new(format_args!("an item has none of the key fields {:?}", &**keys)));
    }
    Ok(Step::Key(Ordered(key.into())))
}

/// The items that one step leads to. Stored objects may have several, which are then owned as one.
pub(super) type Namesakes<'v> = smallvec::SmallVec<[&'v Value; 1]>;

/// A list's items, in the order of their steps.
pub(super) fn by_step<'v>(items: &'v [Value], list: &Schema) -> Result<Vec<(Step, Namesakes<'v>)>, Misfit> {
    let mut keyed = Vec::with_capacity(items.len());
    for item in items {
        keyed.push((identify(item, list)?, Namesakes::from_buf([item])));
    }
    keyed.sort_by(|a, b| a.0.cmp(&b.0));
    keyed.dedup_by(|later, first| (later.0 == first.0).then(|| first.1.append(&mut later.1)).is_some());
    Ok(keyed)
}

/// Every path that a value sets. A declared field counts only if nothing below it does.
pub(super) fn paths(value: &Value, schema: &Schema) -> Result<FieldSet, Misfit> {
    let mut set = FieldSet::EMPTY;
    let is_associative = matches!((value, schema), (Value::List(_), Schema::List(_))) && is_granular(schema);
    set.member = !is_associative && !has_parts(value, schema);

    for (name, member) in members(Some(value), schema) {
        let step = Step::Field(name.clone());
        let mut below = paths(member, schema_below(schema, &step)).map_err(|misfit| misfit.below(&step))?;
        below.member |= schema.field(name).is_none();
        set.push(step, below);
    }
    for (step, namesakes) in by_step(items(Some(value), schema), schema)? {
        let mut below = match namesakes.as_slice() {
            [item] => paths(item, schema_below(schema, &step)).map_err(|misfit| misfit.below(&step))?,
            _ => FieldSet::EMPTY,
        };
        below.member = true;
        set.push(step, below);
    }
    Ok(set)
}

/// Whoever owned a part of something that has since become atomic now owns the whole.
pub(super) fn fit_to_schema(set: &mut FieldSet, schema: &Schema) {
    match schema {
        Schema::Struct(_) | Schema::Map(_) | Schema::List(_) if !is_granular(schema) => {
            *set = FieldSet::MEMBER
        }
        Schema::Any => {}
        _ => set.edit_children(|step, child| {
            if !child.children().is_empty() {
                fit_to_schema(child, schema_below(schema, step));
            }
        }),
    }
}
