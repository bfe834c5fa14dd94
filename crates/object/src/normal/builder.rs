//! Assembling normal structs, maps and lists from members that arrive in any order.

use ecow::EcoVec;

use super::rules;
use crate::decoding::{DecodeError, Finding, Findings, MAX_VALUES, Place};
use crate::schema::{Field, StructSchema};
use crate::{Map, Schema, Str, Value};

/// The state of one decoding. Members wait on stacks that every level shares, so that each list and
/// map is allocated once, at its final size.
#[derive(Default)]
pub(crate) struct Builder {
    pub(crate) findings: Findings,
    /// One slot for each field of each open struct. Those past `slots_in_use` are empty.
    slots: Vec<Option<Value>>,
    slots_in_use: usize,
    pub(crate) entries: Vec<(Str, Value)>,
    pub(crate) items: Vec<Value>,
    values_made: usize,
}

/// An open struct's first slot.
#[derive(Clone, Copy)]
pub(crate) struct Slots(usize);

impl Builder {
    /// A builder whose stacks need not grow for a typical object.
    pub(crate) fn roomy() -> Self {
        Self {
            slots: Vec::with_capacity(128),
            entries: Vec::with_capacity(32),
            items: Vec::with_capacity(32),
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn open_struct(&mut self, schema: &StructSchema) -> Slots {
        let first = self.slots_in_use;
        self.slots_in_use += schema.fields.len();
        if self.slots.len() < self.slots_in_use {
            self.slots.resize_with(self.slots_in_use, || None);
        }
        Slots(first)
    }

    /// The place for the value of the struct's field with this index.
    #[inline]
    pub(crate) fn slot(&mut self, slots: Slots, index: usize) -> &mut Option<Value> {
        &mut self.slots[slots.0 + index]
    }

    /// Gives the fields that are still missing their values from an earlier occurrence of the struct.
    #[cold]
    pub(crate) fn inherit(&mut self, slots: Slots, schema: &StructSchema, earlier: &Value) {
        for (slot, field) in self.slots[slots.0..].iter_mut().zip(schema.fields.iter()) {
            if slot.is_none() {
                *slot = earlier.get(&field.name).cloned();
            }
        }
    }

    /// Makes a map of the fields that the normal form has.
    pub(crate) fn close_struct(&mut self, slots: Slots, schema: &StructSchema) -> Result<Value, DecodeError> {
        let fields = &*schema.fields;
        self.slots_in_use = slots.0;
        let slots = &mut self.slots[slots.0..];
        let mut written = 0;
        for (slot, field) in slots.iter_mut().zip(fields) {
            match slot {
                None | Some(Value::Null) if rules::is_always_written(field) => {
                    self.values_made += descendants(slot.insert(rules::unset(field)));
                    written += 1;
                }
                None => {}
                Some(value) if value.is_null() || rules::omits(field, value) => *slot = None,
                Some(_) => written += 1,
            }
        }
        let mut entries = EcoVec::with_capacity(written);
        for (slot, field) in slots.iter_mut().zip(fields) {
            if slot.is_some() {
                entries.push((field.name.clone(), slot.take().unwrap_or_default()));
            }
        }
        self.count(written)?;
        Ok(Value::Map(Map::from_entries(entries)))
    }

    /// Makes a map of the entries from `first` on. Of those with the same key, the last wins.
    pub(crate) fn close_map(&mut self, first: usize, place: &Place<'_>) -> Result<Value, DecodeError> {
        if !self.entries[first..].is_sorted_by(|a, b| a.0 < b.0) {
            self.entries[first..].sort_by(|a, b| a.0.cmp(&b.0));
            let mut last = first;
            for next in first + 1..self.entries.len() {
                if self.entries[next].0 == self.entries[last].0 {
                    self.findings.report(Finding::Duplicate, &place.key(&self.entries[next].0));
                    self.values_made += 1;
                } else {
                    last += 1;
                }
                self.entries.swap(last, next);
            }
            self.entries.truncate(last + 1);
        }
        self.count(self.entries.len() - first)?;
        Ok(Value::Map(Map::from_sorted(self.entries.drain(first..))))
    }

    /// Lays a map over an earlier occurrence of it, as Go's decoders do.
    #[cold]
    pub(crate) fn overlay(&mut self, earlier: Option<Value>, later: Value) -> Result<Value, DecodeError> {
        match (earlier, later) {
            (Some(Value::Map(earlier)), Value::Map(later)) => {
                self.count(earlier.len())?;
                Ok(Value::Map(earlier.into_iter().chain(later).collect()))
            }
            (_, later) => Ok(later),
        }
    }

    /// Makes a list of the items from `first` on.
    pub(crate) fn close_list(&mut self, first: usize) -> Result<Value, DecodeError> {
        self.count(self.items.len() - first)?;
        Ok(Value::List(self.items.drain(first..).collect()))
    }

    pub(crate) fn zero(&mut self, schema: &Schema) -> Result<Value, DecodeError> {
        let zero = rules::zero(schema);
        self.count(descendants(&zero)).map(|()| zero)
    }

    pub(super) fn unset(&mut self, field: &Field) -> Result<Value, DecodeError> {
        let unset = rules::unset(field);
        self.count(1 + descendants(&unset)).map(|()| unset)
    }

    #[inline]
    pub(crate) fn count(&mut self, values: usize) -> Result<(), DecodeError> {
        self.values_made += values;
        if self.values_made > MAX_VALUES {
            return Err(DecodeError::new(format_args!("the object holds more than {MAX_VALUES} values")));
        }
        Ok(())
    }
}

/// How many values a zero value holds.
fn descendants(zero: &Value) -> usize {
    zero.as_map().map_or(0, |map| map.iter().map(|(_, value)| 1 + descendants(value)).sum())
}
