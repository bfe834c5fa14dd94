//! Which items of a list are the same item: within one list, and from one revision to the next.

use std::collections::BTreeMap;

use keelson_object::{Map, Ordered, Str, Value};
use smallvec::SmallVec;

use super::{Keyword, ListType, MAX_ERRORS, Node};
use crate::apiextensions::location::Location;
use crate::validation::{Errors, Place};

type Identity<'v> = SmallVec<[Option<Ordered<&'v Value>>; 2]>;

/// The items that a list had before an update. Only those of a map list can be told apart.
pub(super) struct FormerItems<'a> {
    keys: &'a [Str],
    by_identity: BTreeMap<Identity<'a>, &'a Value>,
}

impl<'a> FormerItems<'a> {
    pub(super) fn of(list: &'a Node, old: Option<&'a Value>) -> Self {
        let old = old.and_then(Value::as_list).filter(|_| list.list_type == Some(ListType::Map));
        // Of items that share a key, the first counts.
        let items = old.unwrap_or_default().iter().rev().filter(|item| item.as_map().is_some());
        let by_identity = items.map(|item| (identity(&list.list_keys, item), item)).collect();
        Self { keys: &list.list_keys, by_identity }
    }

    pub(super) fn get(&self, item: &'a Value) -> Option<&'a Value> {
        item.as_map().filter(|_| !self.by_identity.is_empty())?;
        self.by_identity.get(&identity(self.keys, item)).copied()
    }
}

fn identity<'v>(keys: &[Str], item: &'v Value) -> Identity<'v> {
    keys.iter().map(|key| item.get(key).map(Ordered)).collect()
}

impl Node {
    /// Whether an update left the value alone, so that it may stay invalid. The order of a map list does
    /// not count. A value with a member that the schema does not describe always counts as changed.
    pub(super) fn is_unchanged(&self, value: &Value, old: &Value) -> bool {
        match (value, old, &self.items) {
            (Value::Map(members), Value::Map(before), _) => {
                members.len() == before.len()
                    && members.iter().zip(before.iter()).all(|((name, member), (old_name, old))| {
                        name == old_name && self.member(name).is_some_and(|it| it.is_unchanged(member, old))
                    })
            }
            (Value::List(items), Value::List(before), Some(schema))
                if self.list_type == Some(ListType::Map) =>
            {
                let former = FormerItems::of(self, Some(old));
                items.len() == before.len()
                    && items
                        .iter()
                        .all(|item| former.get(item).is_some_and(|old| schema.is_unchanged(item, old)))
            }
            _ => value == old,
        }
    }

    /// No set may hold a value twice, nor a map list a key.
    pub(crate) fn validate_uniqueness(&self, value: &Value, at: Location<'_>, errors: &mut Errors) {
        if !self.keywords_within.contains(Keyword::ListType) || errors.len() >= MAX_ERRORS {
            return;
        }
        match value {
            Value::List(items) => self.validate_identities(items, at, errors),
            Value::Map(_) => {}
            _ => return,
        }
        self.for_each_part(value, at, |schema, part, at| schema.validate_uniqueness(part, at, errors));
    }

    fn validate_identities(&self, items: &[Value], at: Location<'_>, errors: &mut Errors) {
        let is_set = match self.list_type {
            Some(ListType::Set) => true,
            Some(ListType::Map) => false,
            _ => return,
        };
        let is_keyless = |item: &Value| !is_set && !matches!(item, Value::Map(_) | Value::Null);
        if let Some(index) = items.iter().position(is_keyless) {
            return errors.invalid(at.index(index), "must be an object for an array of list-type map");
        }
        if items.len() < 2 {
            return;
        }
        let mut times_seen: BTreeMap<Identity<'_>, usize> = BTreeMap::new();
        for (index, item) in items.iter().enumerate() {
            let identity = if is_set {
                [Some(Ordered(item))].into_iter().collect()
            } else {
                identity(&self.list_keys, item)
            };
            let times = times_seen.entry(identity).or_default();
            *times += 1;
            if *times == 2 && errors.len() < MAX_ERRORS {
                let key = self.list_keys.iter().filter_map(|key| Some((key.clone(), item.get(key)?)));
                errors.duplicate(at.index(index).showing(if is_set {
                    item.clone()
                } else {
                    key.collect::<Map>().into()
                }));
            }
        }
    }

    /// Visits the items or members of a value that have a schema.
    pub(super) fn for_each_part(
        &self,
        value: &Value,
        at: Location<'_>,
        mut visit: impl FnMut(&Node, &Value, Location<'_>),
    ) {
        match (value, &self.items) {
            (Value::List(items), Some(schema)) => {
                items.iter().enumerate().for_each(|(index, item)| visit(schema, item, at.index(index)));
            }
            (Value::Map(members), _) => {
                for (name, member) in members.iter() {
                    if let Some((schema, at)) = self.locate_member(name, &at) {
                        visit(schema, member, at);
                    }
                }
            }
            _ => {}
        }
    }

    /// A member's schema, and its place: `.name` for a property and `[name]` for a map's value.
    pub(super) fn locate_member<'a>(
        &self,
        name: &'a str,
        at: &'a Location<'a>,
    ) -> Option<(&Node, Location<'a>)> {
        let property = self.property(name).map(|property| (property, at.name(name)));
        property.or_else(|| Some((self.values()?, at.key(name))))
    }
}
