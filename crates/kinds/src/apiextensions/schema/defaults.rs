//! Filling in defaults. They also take the place of a stray null, which is one that the schema does not allow.

use keelson_object::{List, Map, Str, Value};

use super::{Keyword, Node};

/// What becomes of a stray null that has no default.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StrayNulls {
    Dropped,
    Kept,
}

impl Node {
    /// The value with its defaults, or `None` if it has them all. What does not change stays shared.
    pub(crate) fn with_defaults(&self, value: &Value, nulls: StrayNulls) -> Option<Value> {
        match value {
            Value::Map(members) => self.members_with_defaults(members, nulls).map(Value::Map),
            Value::List(items) => self.items.as_ref()?.items_with_defaults(items, nulls).map(Value::List),
            Value::Null if !self.has(Keyword::Nullable) => self.full_default(),
            _ => None,
        }
    }

    /// Whether [`StrayNulls`] makes a difference to the value.
    pub(crate) fn has_stray_null(&self, value: &Value) -> bool {
        match value {
            Value::Map(members) => members
                .iter()
                .any(|(name, member)| self.member(name).is_some_and(|it| it.has_stray_null(member))),
            Value::List(items) => {
                self.items.as_ref().is_some_and(|schema| items.iter().any(|item| schema.has_stray_null(item)))
            }
            Value::Null => !self.has(Keyword::Nullable) && self.default.is_none(),
            _ => false,
        }
    }

    /// Drops them as [`StrayNulls::Dropped`] does, but fills in nothing.
    pub(crate) fn drop_stray_nulls(&self, value: &mut Value) {
        match (value, &self.items) {
            (Value::Map(members), _) => members.retain(|name, member| match self.member(name) {
                Some(schema) if member.is_null() => !schema.has_stray_null(member),
                Some(schema) => {
                    schema.drop_stray_nulls(member);
                    true
                }
                None => true,
            }),
            (Value::List(items), Some(schema)) => {
                items.make_mut().iter_mut().for_each(|item| schema.drop_stray_nulls(item))
            }
            _ => {}
        }
    }

    fn full_default(&self) -> Option<Value> {
        let default = self.default.as_ref().filter(|default| !default.is_null())?;
        Some(self.with_defaults(default, StrayNulls::Dropped).unwrap_or_else(|| default.clone()))
    }

    fn items_with_defaults(&self, items: &List, nulls: StrayNulls) -> Option<List> {
        let mut copy = None;
        for (index, item) in items.iter().enumerate() {
            if let Some(filled) = self.with_defaults(item, nulls)
                && let Some(slot) = copy.get_or_insert_with(|| items.clone()).make_mut().get_mut(index)
            {
                *slot = filled;
            }
        }
        copy
    }

    fn members_with_defaults(&self, members: &Map, nulls: StrayNulls) -> Option<Map> {
        let is_dropped = |name: &str, value: &Value| {
            nulls == StrayNulls::Dropped
                && value.is_null()
                && self.member(name).is_some_and(|schema| !schema.has(Keyword::Nullable))
        };
        let mut drops_any = false;
        let mut changes: Vec<(Str, Value)> = Vec::new();
        for (name, value) in members.iter() {
            if matches!(value, Value::Map(_) | Value::List(_) | Value::Null) {
                drops_any |= is_dropped(name, value);
                changes.extend(
                    self.member(name).and_then(|it| Some((name.clone(), it.with_defaults(value, nulls)?))),
                );
            }
        }
        for (name, property) in self.defaulted.iter().filter_map(|at| self.properties.get(*at)) {
            if !members.contains_key(name) {
                changes.extend(property.full_default().map(|default| (name.clone(), default)));
            }
        }
        let kept = members.entries().iter().filter(|(name, value)| !is_dropped(name, value));
        (drops_any || !changes.is_empty()).then(|| kept.cloned().chain(changes).collect())
    }
}
