//! Filling in defaults. A null that the schema does not allow counts as absent.

use keelson_object::{List, Map, Str, Value};

use super::{Keyword, Node};

impl Node {
    /// The value with its defaults, or `None` if it has them all. What does not change stays shared.
    pub(crate) fn with_defaults(&self, value: &Value) -> Option<Value> {
        match value {
            Value::Map(members) => self.members_with_defaults(members).map(Value::Map),
            Value::List(items) => self.items.as_ref()?.items_with_defaults(items).map(Value::List),
            Value::Null if !self.has(Keyword::Nullable) => self.full_default(),
            _ => None,
        }
    }

    fn full_default(&self) -> Option<Value> {
        let default = self.default.as_ref().filter(|default| !default.is_null())?;
        Some(self.with_defaults(default).unwrap_or_else(|| default.clone()))
    }

    fn items_with_defaults(&self, items: &List) -> Option<List> {
        let mut copy = None;
        for (index, item) in items.iter().enumerate() {
            if let Some(filled) = self.with_defaults(item)
                && let Some(slot) = copy.get_or_insert_with(|| items.clone()).make_mut().get_mut(index)
            {
                *slot = filled;
            }
        }
        copy
    }

    fn members_with_defaults(&self, members: &Map) -> Option<Map> {
        let is_stray_null = |name: &str, value: &Value| {
            value.is_null() && self.member(name).is_some_and(|schema| !schema.has(Keyword::Nullable))
        };
        let mut has_stray_null = false;
        let mut changes: Vec<(Str, Value)> = Vec::new();
        for (name, value) in members.iter() {
            if matches!(value, Value::Map(_) | Value::List(_) | Value::Null) {
                has_stray_null |= is_stray_null(name, value);
                changes
                    .extend(self.member(name).and_then(|it| Some((name.clone(), it.with_defaults(value)?))));
            }
        }
        for (name, property) in self.defaulted.iter().filter_map(|at| self.properties.get(*at)) {
            if !members.contains_key(name) {
                changes.extend(property.full_default().map(|default| (name.clone(), default)));
            }
        }
        let kept = members.entries().iter().filter(|(name, value)| !is_stray_null(name, value));
        (has_stray_null || !changes.is_empty()).then(|| kept.cloned().chain(changes).collect())
    }
}
