//! The paths at which two objects differ.

use std::mem::discriminant;

use super::field_set::{FieldSet, Step};
use super::shape::{Misfit, by_step, has_parts, items, members, schema_below};
use crate::value::{Ordered, join};
use crate::{Schema, Value};

#[derive(Debug, Default)]
pub(super) struct Diff {
    /// Added or modified: what the writer comes to own.
    pub(super) written: FieldSet,
    pub(super) removed: FieldSet,
}

impl Diff {
    pub(super) fn between(old: Option<&Value>, new: Option<&Value>, schema: &Schema) -> Result<Self, Misfit> {
        let mut diff = Self::default();
        diff.removed.member = old.is_some() && new.is_none();
        diff.written.member = new.is_some_and(|new| old.is_none_or(|old| is_replaced(old, new, schema)));

        for (name, old, new) in join(members(old, schema), members(new, schema)) {
            if !old.zip(new).is_some_and(|(old, new)| is_plainly_same(old, new)) {
                let step = Step::Field(name.clone());
                let below = Self::between(old, new, schema_below(schema, &step));
                diff.push(step, below)?;
            }
        }
        let (old, new) = (items(old, schema), items(new, schema));
        if old != new {
            for (step, old, new) in join(by_step(old, schema)?, by_step(new, schema)?) {
                let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
                let below = Self::between_namesakes(&old, &new, schema_below(schema, &step));
                diff.push(step, below)?;
            }
        }
        Ok(diff)
    }

    /// Items that share a key are owned as one, and nothing inside them is.
    fn between_namesakes(old: &[&Value], new: &[&Value], schema: &Schema) -> Result<Self, Misfit> {
        fn only<'v>(namesakes: &[&'v Value]) -> Option<&'v Value> {
            if let [item] = namesakes { Some(item) } else { None }
        }
        if old == new {
            return Ok(Self::default());
        }
        let mut diff = Self::between(only(old), only(new), schema)?;
        diff.written.member |= new.len() > 1;
        diff.removed.member |= old.len() > 1 && new.len() <= 1;
        Ok(diff)
    }

    fn push(&mut self, step: Step, below: Result<Self, Misfit>) -> Result<(), Misfit> {
        let below = below.map_err(|misfit| misfit.below(&step))?;
        if !below.removed.is_empty() {
            self.removed.push(step.clone(), below.removed);
        }
        self.written.push(step, below.written);
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.written.is_empty() && self.removed.is_empty()
    }

    pub(super) fn touched(&self) -> FieldSet {
        FieldSet::union([self.written.clone(), self.removed.clone()])
    }
}

/// Known to be equal without a walk.
fn is_plainly_same(old: &Value, new: &Value) -> bool {
    if let Value::List(_) | Value::Map(_) = old { old.shares(new) } else { old == new }
}

/// Whether the value changed as a whole. Filling or emptying a list or map changes only its parts.
fn is_replaced(old: &Value, new: &Value, schema: &Schema) -> bool {
    if has_parts(old, schema) || has_parts(new, schema) {
        !old.is_null() && !new.is_null() && discriminant(old) != discriminant(new)
    } else {
        Ordered(old) != Ordered(new)
    }
}
