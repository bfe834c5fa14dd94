//! Strategic merge patch: a merge patch in which lists merge by key, and directives say the rest.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use super::list_order::{MergeKey, Positions};
use super::{as_object, unprocessable, without_nulls};
use crate::schema::PatchStrategy;
use crate::value::{Ordered, join};
use crate::{Map, Schema, Status, Str, Value};

const PATCH: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder";
const DELETE_FROM: &str = "$deleteFromPrimitiveList";

/// Each merge into an item costs as much as the item is large.
const MAX_REPEATS: usize = 32;

pub fn strategic(object: &mut Value, patch: &Value, schema: &Schema) -> Result<(), Status> {
    *object = merge_map(object.ensure_map(), as_object(patch)?, schema)?.into();
    Ok(())
}

fn merge_map(old: &Map, patch: &Map, schema: &Schema) -> Result<Map, Status> {
    match directive(patch)? {
        Some(Directive::Delete) => return Ok(Map::new()),
        Some(Directive::Replace) => {
            let mut replacement = patch.clone();
            replacement.remove(PATCH);
            return Ok(replacement);
        }
        None => {}
    }
    let retained = retained_keys(patch)?;
    let orders = list_directives(patch, SET_ORDER)?;
    let old = old.iter().filter(|(key, _)| retained.as_ref().is_none_or(|keys| keys.contains(key.as_str())));

    let mut members = Vec::new();
    for (key, old, patch) in join(old, patch.iter().filter(|(key, _)| !is_directive(key))) {
        let member = match (orders.get(key), patch) {
            (Some(order), _) => merge_in_order(old, patch, order, key, schema)?,
            (None, Some(patch)) => merge_member(old, patch, key, schema)?,
            (None, None) => old.cloned(),
        };
        members.extend(member.map(|member| (key.clone(), member)));
    }
    let mut merged = Map::from_sorted(members);

    for (key, unwanted) in list_directives(patch, DELETE_FROM)?.iter() {
        if let (Some(Value::List(items)), Some(unwanted)) = (merged.get_mut(key), unwanted.as_list()) {
            let unwanted = MergeKey(None).positions(unwanted)?;
            *items = items.iter().filter(|item| !unwanted.contains_key(&Ordered(*item))).cloned().collect();
        }
    }
    Ok(merged)
}

/// The new value of `parent`'s member `name`, if it is to have one.
fn merge_member(
    old: Option<&Value>,
    patch: &Value,
    name: &str,
    parent: &Schema,
) -> Result<Option<Value>, Status> {
    Ok(match (old.map(Value::unpacked), patch) {
        (_, Value::Null) => None,
        (Some(Value::Map(old)), Value::Map(members)) => match strategy(parent, name)? {
            (PatchStrategy { replace: true, .. }, _) => Some(patch.clone()),
            (_, schema) => Some(merge_map(&old, members, schema)?.into()),
        },
        (Some(Value::List(old)), Value::List(items)) => match strategy(parent, name)? {
            (PatchStrategy { merge: true, merge_key, .. }, schema) => {
                Some(merge_list(&old, items, MergeKey(merge_key), schema)?)
            }
            _ => Some(patch.clone()),
        },
        _ => without_directives(&without_nulls(patch)),
    })
}

fn merge_list(old: &[Value], patch: &[Value], key: MergeKey, schema: &Schema) -> Result<Value, Status> {
    check_item_types(old, patch)?;
    let edit = ListEdit::new(old, patch, key)?;
    let before = key.positions(edit.kept.iter().copied())?;

    let mut items: Vec<Value> = edit.kept.iter().copied().cloned().collect();
    let (mut positions, mut repeats) = (before.clone(), BTreeMap::new());
    for item in edit.given.iter().copied() {
        let position = *positions.entry(key.of(item)?).or_insert(items.len());
        match (items.get_mut(position), item) {
            (Some(Value::Map(old)), Value::Map(patch)) => {
                if *repeats.entry(position).and_modify(|count| *count += 1).or_insert(1) > MAX_REPEATS {
                    let why = format!("a patch may merge into one list item {MAX_REPEATS} times");
                    return Err(Status::too_large(why));
                }
                *old = merge_map(old, patch, schema)?;
            }
            (Some(_), _) => {}
            (None, _) => items.push(item.clone()),
        }
    }
    if key.0.is_none() {
        items = positions.into_keys().map(|item| item.0.clone()).collect();
    }
    key.arrange(&items, &key.positions(edit.given)?, &before)
}

/// A list's patch, with its `$patch` items carried out.
struct ListEdit<'a> {
    kept: Vec<&'a Value>,
    given: Vec<&'a Value>,
}

impl<'a> ListEdit<'a> {
    fn new(old: &'a [Value], patch: &'a [Value], key: MergeKey) -> Result<Self, Status> {
        let (mut given, mut deleted, mut replaces) = (Vec::new(), BTreeSet::new(), false);
        for item in patch {
            match item.as_map().map(directive).transpose()?.flatten() {
                Some(Directive::Delete) => drop(deleted.insert(key.of(item)?)),
                Some(Directive::Replace) => replaces = true,
                None => given.push(item),
            }
        }
        if replaces {
            return Ok(Self { kept: given, given: Vec::new() });
        }
        let kept = old.iter().filter(|item| !key.of(item).is_ok_and(|key| deleted.contains(&key))).collect();
        Ok(Self { kept, given })
    }
}

/// Merges a list that `$setElementOrder` names.
fn merge_in_order(
    old: Option<&Value>,
    patch: Option<&Value>,
    order: &Value,
    name: &str,
    parent: &Schema,
) -> Result<Option<Value>, Status> {
    let key = MergeKey(strategy(parent, name)?.0.merge_key);
    let old = old.filter(|old| !old.is_null());
    let (old_items, order) = (ordered_items(old, name)?, ordered_items(Some(order), name)?);
    let patch_items = ordered_items(patch, name)?;
    if old_items.is_empty() && patch_items.is_empty() && old.or(patch).is_some() {
        return Err(Status::bad_request(format_args!("{SET_ORDER}/{name} is for a list that is empty")));
    }
    if !order.is_empty() && !follows_order(patch_items, order, key)? {
        let why = format!("the patch's items of {name} are not all in {SET_ORDER}, in the same order");
        return Err(Status::bad_request(why));
    }

    let merged = match (old, patch) {
        (Some(_), Some(patch)) => merge_member(old, patch, name, parent)?,
        (None, Some(patch)) => without_directives(patch),
        (_, None) => old.cloned(),
    };
    let before = positions_before(old_items, &ListEdit::new(old_items, patch_items, key)?, key)?;
    key.arrange(ordered_items(merged.as_ref(), name)?, &key.positions(order)?, &before).map(Some)
}

fn follows_order(patch: &[Value], order: &[Value], key: MergeKey) -> Result<bool, Status> {
    let mut rest = order.iter();
    for item in patch {
        let fits = match item.as_map().map(directive).transpose()?.flatten() {
            Some(Directive::Delete) => true,
            Some(Directive::Replace) => rest.len() > 0,
            None => {
                let wanted = key.of(item)?;
                rest.any(|next| key.of(next).is_ok_and(|next| next == wanted))
            }
        };
        if !fits {
            return Ok(false);
        }
    }
    Ok(true)
}

/// On stock, as many new items as were deleted count as having been at the end of the list already.
fn positions_before<'a>(
    old: &'a [Value],
    edit: &ListEdit<'a>,
    key: MergeKey,
) -> Result<Positions<'a>, Status> {
    let mut positions = key.positions(edit.kept.iter().copied())?;
    let mut freed = edit.kept.len()..old.len();
    for item in &edit.given {
        if let Entry::Vacant(new) = positions.entry(key.of(item)?)
            && let Some(position) = freed.next()
        {
            new.insert(position);
        }
    }
    Ok(positions)
}

fn ordered_items<'a>(list: Option<&'a Value>, name: &str) -> Result<&'a [Value], Status> {
    list.map_or(Some(&[][..]), Value::as_list)
        .ok_or_else(|| Status::bad_request(format_args!("{name} and {SET_ORDER}/{name} must be lists")))
}

fn check_item_types(old: &[Value], patch: &[Value]) -> Result<(), Status> {
    let mut items = old.iter().chain(patch);
    match items.next() {
        Some(Value::List(_)) => Err(unprocessable("lists of lists cannot be merged")),
        Some(first) if items.any(|item| discriminant(item) != discriminant(first)) => {
            Err(Status::bad_request("the items of a merged list must all have one type"))
        }
        _ => Ok(()),
    }
}

/// How to merge `parent`'s member `name`, and the schema of that member or, in a list, of its items.
fn strategy<'s>(parent: &'s Schema, name: &str) -> Result<(PatchStrategy, &'s Schema), Status> {
    match (parent, parent.field(name)) {
        (_, Some(field)) => match &*field.schema {
            Schema::List(list) => Ok((field.patch, &list.items)),
            schema => Ok((field.patch, schema)),
        },
        (Schema::Any, None) => Ok((PatchStrategy::default(), parent)),
        (_, None) => Err(Status::bad_request(format_args!(
            "{name:?} is not a declared field, so a strategic merge patch cannot merge into it"
        ))),
    }
}

enum Directive {
    Delete,
    Replace,
}

fn directive(patch: &Map) -> Result<Option<Directive>, Status> {
    let parse = |directive: &Value| match directive.as_str() {
        Some("delete") => Ok(Directive::Delete),
        Some("replace") => Ok(Directive::Replace),
        _ => Err(Status::bad_request(format_args!(
            "{PATCH} must be \"delete\" or \"replace\", not {directive}"
        ))),
    };
    patch.get(PATCH).map(parse).transpose()
}

fn is_directive(key: &str) -> bool {
    key == RETAIN_KEYS || key.starts_with(SET_ORDER) || key.starts_with(DELETE_FROM)
}

/// The members named `PREFIX/LIST`, by the name of their list.
fn list_directives(patch: &Map, prefix: &str) -> Result<Map, Status> {
    let directives = patch.iter().filter_map(|(key, argument)| Some((key.strip_prefix(prefix)?, argument)));
    let by_list = directives.map(|(rest, argument)| match rest.strip_prefix('/') {
        Some(list) => Ok((Str::from(list), argument)),
        None => {
            Err(Status::bad_request(format_args!("{prefix} must be followed by a slash and a list's name")))
        }
    });
    by_list.collect()
}

fn retained_keys(patch: &Map) -> Result<Option<BTreeSet<&str>>, Status> {
    let Some(keys) = patch.get(RETAIN_KEYS) else { return Ok(None) };
    let keys =
        keys.as_list().ok_or_else(|| Status::bad_request(format_args!("{RETAIN_KEYS} must be a list")))?;
    let keys: BTreeSet<_> = keys.iter().filter_map(Value::as_str).collect();
    match patch
        .iter()
        .find(|(key, value)| !value.is_null() && !is_directive(key) && !keys.contains(key.as_str()))
    {
        Some((key, _)) => {
            Err(Status::bad_request(format_args!("the patch sets {key:?}, which {RETAIN_KEYS} lacks")))
        }
        None => Ok(Some(keys)),
    }
}

/// Where there is nothing to merge with, whatever carries a `$patch` is left out.
fn without_directives(value: &Value) -> Option<Value> {
    match value {
        Value::Map(map) if map.contains_key(PATCH) => None,
        Value::Map(map) => {
            let members =
                map.iter().filter_map(|(key, member)| Some((key.clone(), without_directives(member)?)));
            Some(Map::from_sorted(members).into())
        }
        Value::List(items) => Some(items.iter().filter_map(without_directives).collect()),
        scalar => Some(scalar.clone()),
    }
}
