//! Reading a message into normal form.

use serde::de::IgnoredAny;

use super::wire::{self, Fields, IntOrString, Malformed, Payload};
use crate::decoding::{DecodeError, MAX_DEPTH, Place};
use crate::normal::{Builder, Slots, rules};
use crate::schema::{Field, StructSchema, Wire, WireContent};
use crate::time::Precision;
use crate::{RawJson, Schema, Str, Value, json};

/// Reads a message from anyone. Unknown fields are skipped. The result has no apiVersion and no kind.
pub fn decode(message: &[u8], schema: &Schema) -> Result<Value, DecodeError> {
    Decoder::new(false).value(Payload::Bytes(message), schema, &Place::ROOT)
}

/// As [`decode`], for a message that [`super::encode`] wrote, whose raw JSON needs no second check.
pub fn decode_stored(message: &[u8], schema: &Schema) -> Result<Value, DecodeError> {
    stored_value(Payload::Bytes(message), schema)
}

pub(super) fn stored_value(payload: Payload<'_>, schema: &Schema) -> Result<Value, DecodeError> {
    Decoder::new(true).value(payload, schema, &Place::ROOT)
}

struct Decoder {
    builder: Builder,
    is_ours: bool,
}

type Outcome = Result<Value, DecodeError>;

impl Decoder {
    fn new(is_ours: bool) -> Self {
        Self { builder: Builder::roomy(), is_ours }
    }

    /// Reads what one field on the wire holds.
    #[inline]
    fn value(&mut self, payload: Payload<'_>, schema: &Schema, place: &Place<'_>) -> Outcome {
        Ok(match (schema, payload) {
            (Schema::String, Payload::Bytes(bytes)) => Value::Str(string(bytes)),
            (Schema::Bool, Payload::Varint(number)) => Value::Bool(number != 0),
            (Schema::Int32, Payload::Varint(number)) => Value::Int((number as i32).into()),
            (Schema::Int64, Payload::Varint(number)) => Value::Int(number as i64),
            (Schema::Struct(schema), Payload::Bytes(message)) => {
                return self.message(message, schema, None, place);
            }
            (_, Payload::Bytes(message)) => return self.special(message, schema, place),
            (Schema::Float, Payload::Fixed64(bits)) => {
                let number = Value::Float(f64::from_bits(bits));
                rules::scalar(&number, schema, place)?.unwrap_or(number)
            }
            _ => return Err(wrong_wire_type(place)),
        })
    }

    /// Reads the types that are one thing in JSON and another here.
    fn special(&mut self, message: &[u8], schema: &Schema, place: &Place<'_>) -> Outcome {
        let time = |precision| match wire::time(message, precision)? {
            Some(time) => Ok(rules::time(time, precision)),
            None => Err(place.error("the year must be between 0 and 9999")),
        };
        match schema {
            Schema::Bytes => Ok(rules::bytes(message)),
            Schema::Time => time(Precision::Second),
            Schema::MicroTime => time(Precision::Microsecond),
            Schema::Quantity => {
                rules::quantity(&json::to_text(wire::wrapped_text(message)?.unwrap_or(b"0")), place)
            }
            Schema::IntOrString => Ok(match wire::int_or_string(message)? {
                IntOrString::Int(number) => number.into(),
                IntOrString::String(text) => Value::Str(string(text)),
            }),
            Schema::Raw | Schema::Any => {
                self.raw(wire::wrapped_text(message)?.unwrap_or_default(), schema, place)
            }
            Schema::List(list) if list.wrapped => Ok(self
                .numbered(1, message, schema, place)?
                .unwrap_or_else(|| Value::List(Default::default()))),
            Schema::Either(shapes) => self.either(message, shapes, place),
            _ => Err(wrong_wire_type(place)),
        }
    }

    fn message(
        &mut self,
        message: &[u8],
        schema: &StructSchema,
        earlier: Option<Value>,
        place: &Place<'_>,
    ) -> Outcome {
        place.may_nest(MAX_DEPTH)?;
        let slots = self.builder.open_struct(schema);
        if let Some(earlier) = earlier {
            self.builder.inherit(slots, schema, &earlier);
        }
        self.fields(message, schema.wire, &schema.fields, slots, place)?;
        self.builder.close_struct(slots, schema)
    }

    fn fields(
        &mut self,
        message: &[u8],
        layout: &[Wire],
        declared: &[Field],
        slots: Slots,
        place: &Place<'_>,
    ) -> Result<(), DecodeError> {
        let mut rest = Fields(message);
        while let Some((number, payload)) = rest.next()? {
            match content_of(number, layout) {
                Some(&WireContent::Field(index)) => {
                    let field = &declared[index];
                    let slot = self.builder.slot(slots, index);
                    if is_omitted(payload, field) {
                        *slot = None;
                        continue;
                    }
                    let earlier = slot.take();
                    let run = Run { number, first: payload, rest: &mut rest };
                    let value = self.field(run, &field.schema, earlier, &place.key(&field.name))?;
                    *self.builder.slot(slots, index) = Some(value);
                }
                Some(WireContent::Embedded(layout)) => {
                    self.fields(payload.bytes()?, layout, declared, slots, place)?
                }
                None => {}
            }
        }
        Ok(())
    }

    /// A field may come again: a list then grows, a map or struct is merged, and anything else is replaced.
    #[inline]
    fn field(
        &mut self,
        run: Run<'_, '_>,
        schema: &Schema,
        earlier: Option<Value>,
        place: &Place<'_>,
    ) -> Outcome {
        match schema {
            Schema::List(list) if !list.wrapped => {
                let mut items = self.list(run, &list.items, earlier, place)?;
                // Defaulting does this for a client's message.
                if let Some(item_type) = list.item_type.filter(|_| self.is_ours) {
                    for item in items.ensure_list().make_mut() {
                        item.ensure_map().insert("apiVersion", item_type.api_version);
                        item.ensure_map().insert("kind", item_type.kind);
                    }
                }
                Ok(items)
            }
            Schema::Map(map) => self.map(run, &map.values, earlier, place),
            Schema::Struct(schema) => self.message(run.first.bytes()?, schema, earlier, place),
            _ => self.value(run.first, schema, place),
        }
    }

    fn list(
        &mut self,
        run: Run<'_, '_>,
        schema: &Schema,
        earlier: Option<Value>,
        place: &Place<'_>,
    ) -> Outcome {
        place.may_nest(MAX_DEPTH)?;
        let first = self.builder.items.len();
        run.each(|payload| {
            let place = place.index(self.builder.items.len() - first);
            if let (Schema::Int32 | Schema::Int64 | Schema::Bool, Payload::Bytes(packed)) = (schema, payload)
            {
                let mut packed = Fields(packed);
                while !packed.0.is_empty() {
                    let item = self.value(Payload::Varint(packed.varint()?), schema, &place)?;
                    self.builder.items.push(item);
                }
            } else {
                let item = self.value(payload, schema, &place)?;
                self.builder.items.push(item);
            }
            Ok(())
        })?;
        match (earlier, self.builder.close_list(first)?) {
            (Some(Value::List(mut earlier)), Value::List(later)) => {
                // A list that is still shared with an earlier occurrence of its struct is copied.
                let copied = if earlier.is_unique() { 0 } else { earlier.len() };
                self.builder.count(copied)?;
                earlier.extend(later);
                Ok(Value::List(earlier))
            }
            (_, Value::List(packed)) if packed.is_empty() => Ok(Value::Null),
            (_, list) => Ok(list),
        }
    }

    fn map(
        &mut self,
        run: Run<'_, '_>,
        schema: &Schema,
        earlier: Option<Value>,
        place: &Place<'_>,
    ) -> Outcome {
        place.may_nest(MAX_DEPTH)?;
        let first = self.builder.entries.len();
        run.each(|entry| {
            let [key, value] = wire::first_fields(entry.bytes()?)?;
            let key = string(wire::bytes_or_empty(key)?);
            let value = match (value, schema) {
                (None, Schema::Bool | Schema::Int32 | Schema::Int64 | Schema::Float) => rules::zero(schema),
                (_, Schema::Struct(values)) if values.fields.is_empty() => rules::zero(schema),
                _ => self.value(value.unwrap_or(Payload::Bytes(&[])), schema, &place.key(&key))?,
            };
            self.builder.entries.push((key, value));
            Ok(())
        })?;
        let map = self.builder.close_map(first, place)?;
        if earlier.is_some() { self.builder.overlay(earlier, map) } else { Ok(map) }
    }

    /// Reads the one field of `message` that has this number. A list is its repetitions.
    fn numbered(
        &mut self,
        number: u32,
        message: &[u8],
        schema: &Schema,
        place: &Place<'_>,
    ) -> Result<Option<Value>, DecodeError> {
        let (mut rest, mut value) = (Fields(message), None);
        while let Some((found, first)) = rest.next()? {
            let run = Run { number, first, rest: &mut rest };
            value = match schema {
                _ if found != number => continue,
                Schema::List(list) => Some(self.list(run, &list.items, value, place)?),
                _ => Some(self.field(run, schema, value, place)?),
            };
        }
        Ok(value)
    }

    /// Both shapes may be there. JSON then shows a list before a struct, and a struct before a boolean.
    fn either(&mut self, message: &[u8], shapes: &[Field], place: &Place<'_>) -> Outcome {
        let mut shown = Value::Null;
        for (number, shape) in (1..).zip(shapes) {
            let value = self.numbered(number, message, &shape.schema, place)?;
            shown = match (&*shape.schema, value, shown) {
                (Schema::Bool, value, Value::Null) => value.unwrap_or(Value::Bool(false)),
                (_, Some(list @ Value::List(_)), _) | (_, _, list @ Value::List(_)) => list,
                (_, Some(map @ Value::Map(_)), _) => map,
                (_, _, shown) => shown,
            };
        }
        Ok(shown)
    }

    fn raw(&mut self, text: &[u8], schema: &Schema, place: &Place<'_>) -> Outcome {
        if text.is_empty() {
            return Ok(Value::Null);
        }
        if let Schema::Any = schema {
            return self.builder.normal_owned(json::parse(text)?, schema, place);
        }
        let text = json::to_text(text);
        if self.is_ours {
            return Ok(RawJson::from_trusted(&text).into());
        }
        serde_json::from_str::<IgnoredAny>(&text)
            .map_err(|why| place.error(format_args!("invalid JSON: {why}")))?;
        json::raw(&text, place)
    }
}

/// Consecutive fields with one number.
struct Run<'a, 'm> {
    number: u32,
    first: Payload<'m>,
    rest: &'a mut Fields<'m>,
}

impl<'m> Run<'_, 'm> {
    #[inline]
    fn each(self, mut read: impl FnMut(Payload<'m>) -> Result<(), DecodeError>) -> Result<(), DecodeError> {
        let mut next = Some(self.first);
        while let Some(payload) = next {
            read(payload)?;
            next = self.rest.next_numbered(self.number)?;
        }
        Ok(())
    }
}

/// Go writes every zero, so most of a message's fields end here.
#[inline]
fn is_omitted(payload: Payload<'_>, field: &Field) -> bool {
    let is_zero = matches!(
        (payload, &*field.schema),
        (Payload::Bytes([]), Schema::String)
            | (Payload::Varint(0), Schema::Bool | Schema::Int32 | Schema::Int64)
    );
    is_zero && rules::omits_zero(field)
}

/// Numbers ascend from 1 with few gaps, so a field is at or just before the place that its number gives.
#[inline]
fn content_of(number: u32, layout: &[Wire]) -> Option<&WireContent> {
    let candidates = layout.get(..number as usize).unwrap_or(layout);
    let wire = candidates.iter().rfind(|wire| wire.number <= number)?;
    (wire.number == number).then_some(&wire.content)
}

#[inline]
fn string(bytes: &[u8]) -> Str {
    if bytes.is_empty() { Str::default() } else { Str::new(json::to_text(bytes)) }
}

#[cold]
fn wrong_wire_type(place: &Place<'_>) -> DecodeError {
    place.error(DecodeError::from(Malformed))
}
