//! Reading JSON straight into normal form, with serde_json driven by a schema.

use std::borrow::Cow;
use std::fmt;

use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::value::RawValue;

use super::text;
use crate::decoding::{DecodeError, Decoded, Finding, Place};
use crate::normal::{Builder, rules};
use crate::schema::{Field, StructSchema};
use crate::{Schema, Str, Value};

pub(super) fn document(json: &[u8], schema: &Schema, max_depth: usize) -> Result<Decoded, DecodeError> {
    let read = |json: &str| {
        let mut reader = Reader { builder: Builder::roomy(), max_depth, failure: None };
        let mut source = serde_json::Deserializer::from_str(json);
        source.disable_recursion_limit();
        let root = Node { reader: &mut reader, schema, place: &Place::ROOT, earlier: None };
        match root.item(&mut source).and_then(|value| source.end().map(|()| value)) {
            Ok(value) => Ok(Decoded { value, findings: reader.builder.findings }),
            Err(error) => Err(reader.failure.unwrap_or_else(|| malformed(error))),
        }
    };
    let json = text::to_text(json);
    read(&json).or_else(|error| read(&text::without_lone_surrogates(&json).ok_or(error)?))
}

/// Reads only an object's apiVersion and kind, in that order. One that is missing is empty.
pub fn type_meta(json: &[u8]) -> Result<(Str, Str), DecodeError> {
    struct TypeMeta;

    impl<'de> Visitor<'de> for TypeMeta {
        type Value = (Str, Str);

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_unit<E>(self) -> Result<(Str, Str), E> {
            Ok(Default::default())
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(Str, Str), A::Error> {
            let (mut api_version, mut kind) = (None, None);
            while let Some(Text(key)) = members.next_key()? {
                match &*key {
                    "apiVersion" => api_version = members.next_value()?,
                    "kind" => kind = members.next_value()?,
                    _ => drop(members.next_value::<IgnoredAny>()?),
                }
            }
            let or_empty = |text: Option<Text<'_>>| text.map_or_else(Str::default, |text| text.0.into());
            Ok((or_empty(api_version), or_empty(kind)))
        }
    }

    serde_json::Deserializer::from_str(&text::to_text(json)).deserialize_any(TypeMeta).map_err(malformed)
}

fn malformed(error: serde_json::Error) -> DecodeError {
    DecodeError::new(format_args!("invalid JSON: {error}"))
}

struct Reader {
    builder: Builder,
    max_depth: usize,
    /// The cause of the error that serde is passing up, when it is not the syntax.
    failure: Option<DecodeError>,
}

impl Reader {
    #[inline]
    fn check<T, E: de::Error>(&mut self, result: Result<T, DecodeError>) -> Result<T, E> {
        result.map_err(|error| {
            self.failure = Some(error);
            E::custom("")
        })
    }

    /// Checks the result of a step of the builder.
    #[inline]
    fn build<E: de::Error>(
        &mut self,
        step: impl FnOnce(&mut Builder) -> Result<Value, DecodeError>,
    ) -> Result<Value, E> {
        let result = step(&mut self.builder);
        self.check(result)
    }
}

/// The value about to be read. Null is read as null, since its meaning depends on what holds it.
struct Node<'a> {
    reader: &'a mut Reader,
    schema: &'a Schema,
    place: &'a Place<'a>,
    /// What a duplicate key gave before. Go decodes into it, so that structs and maps are merged.
    earlier: Option<Value>,
}

/// An item of a list or a value of a map, for which null means zero.
struct Item<'a>(Node<'a>);

impl<'de> DeserializeSeed<'de> for Item<'_> {
    type Value = Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        self.0.item(source)
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        match self.schema {
            Schema::Raw => self.reader.check(text::raw(<&RawValue>::deserialize(source)?.get(), self.place)),
            // A quantity given as a number keeps every digit.
            Schema::Quantity => match <&RawValue>::deserialize(source)?.get() {
                "null" => Ok(Value::Null),
                text => self.reader.check(rules::quantity(text.trim_matches('"'), self.place)),
            },
            _ => source.deserialize_any(self),
        }
    }
}

impl<'a> Node<'a> {
    #[inline]
    fn item<'de, D: Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        let Self { reader, schema, place, earlier } = self;
        match (Node { reader, schema, place, earlier }).deserialize(source) {
            Ok(Value::Null) => reader.build(|builder| builder.zero(schema)),
            result => result,
        }
    }

    #[inline]
    fn child<'b>(&'b mut self, schema: &'b Schema, place: &'b Place<'b>) -> Node<'b> {
        Node { reader: self.reader, schema, place, earlier: None }
    }

    #[inline]
    fn scalar<E: de::Error>(self, value: Value) -> Result<Value, E> {
        match self.schema {
            Schema::Either(_) => self.normalized(value),
            schema => Ok(self.reader.check(rules::scalar(&value, schema, self.place))?.unwrap_or(value)),
        }
    }

    /// The way for custom resources, rare shapes and wrong ones, once they have been read without a schema.
    fn normalized<E: de::Error>(self, value: Value) -> Result<Value, E> {
        self.reader.build(|builder| builder.normal_owned(value, self.schema, self.place))
    }

    fn list<'de, A: SeqAccess<'de>>(&mut self, mut items: A, schema: &Schema) -> Result<Value, A::Error> {
        let (first, place) = (self.reader.builder.items.len(), self.place);
        let mut index = 0;
        while let Some(item) = items.next_element_seed(Item(self.child(schema, &place.index(index))))? {
            self.reader.builder.items.push(item);
            index += 1;
        }
        self.reader.build(|builder| builder.close_list(first))
    }

    fn map<'de, A: MapAccess<'de>>(&mut self, mut members: A, schema: &Schema) -> Result<Value, A::Error> {
        let (first, place) = (self.reader.builder.entries.len(), self.place);
        while let Some(Text(key)) = members.next_key()? {
            let value = members.next_value_seed(Item(self.child(schema, &place.key(&key))))?;
            self.reader.builder.entries.push((Str::new(key), value));
        }
        let earlier = self.earlier.take();
        self.reader.build(|builder| match builder.close_map(first, place)? {
            map if earlier.is_some() => builder.overlay(earlier, map),
            map => Ok(map),
        })
    }

    /// Only the metadata is read by its schema, so that its managed fields never become a tree.
    fn custom_resource<'de, A: MapAccess<'de>>(
        &mut self,
        mut members: A,
        schema: &StructSchema,
    ) -> Result<Value, A::Error> {
        let (first, place) = (self.reader.builder.entries.len(), self.place);
        while let Some(Text(key)) = members.next_key()? {
            let built_in = schema.field(&key).filter(|field| field.is_built_in());
            let schema = built_in.map_or(&Schema::Any, |field| &field.schema);
            let value = members.next_value_seed(self.child(schema, &place.key(&key)))?;
            self.reader.builder.entries.push((Str::new(key), value));
        }
        self.reader.build(|builder| builder.close_map(first, place))
    }

    fn fields<'de, A: MapAccess<'de>>(
        &mut self,
        mut members: A,
        schema: &StructSchema,
    ) -> Result<Value, A::Error> {
        let (first, place) = (self.reader.builder.entries.len(), self.place);
        let slots = self.reader.builder.open_struct(schema);
        while let Some(Text(key)) = members.next_key()? {
            let place = place.key(&key);
            let Some((index, field)) = schema.find(&key) else {
                self.undeclared(&mut members, &key, schema, &place)?;
                continue;
            };
            let given = self.reader.builder.slot(slots, index).take();
            let value = if given.is_none() && self.earlier.is_none() {
                members.next_value_seed(self.child(&field.schema, &place))?
            } else {
                self.repeated(&mut members, field, given, &place)?
            };
            self.reader.builder.findings.note_if_empty(field, &value, &place);
            *self.reader.builder.slot(slots, index) = Some(value);
        }
        if let Some(earlier) = &self.earlier {
            self.reader.builder.inherit(slots, schema, earlier);
        }
        self.reader.build(|builder| match builder.close_struct(slots, schema)? {
            Value::Map(declared) if builder.entries.len() > first => {
                builder.entries.extend(declared);
                builder.close_map(first, place)
            }
            declared => Ok(declared),
        })
    }

    fn undeclared<'de, A: MapAccess<'de>>(
        &mut self,
        members: &mut A,
        key: &str,
        schema: &StructSchema,
        place: &Place<'_>,
    ) -> Result<(), A::Error> {
        if schema.preserves_unknown_fields {
            let value = members.next_value_seed(self.child(&Schema::Any, place))?;
            self.reader.builder.entries.push((key.into(), value));
            return Ok(());
        }
        self.reader.builder.findings.report(Finding::Unknown, place);
        self.reader.check(text::check_depth(members.next_value::<&RawValue>()?.get().as_bytes(), place))
    }

    /// Reads a field that may have a value already, from this object or from an earlier duplicate of it.
    #[cold]
    fn repeated<'de, A: MapAccess<'de>>(
        &mut self,
        members: &mut A,
        field: &Field,
        given: Option<Value>,
        place: &Place<'_>,
    ) -> Result<Value, A::Error> {
        if given.is_some() {
            self.reader.builder.findings.report(Finding::Duplicate, place);
        }
        let earlier = given.or_else(|| self.earlier.as_ref()?.get(&field.name).cloned());
        let merged = earlier.clone().filter(|_| matches!(*field.schema, Schema::Struct(_) | Schema::Map(_)));
        let value = members.next_value_seed(Node { earlier: merged, ..self.child(&field.schema, place) })?;
        let null_is_ignored = value.is_null() && !rules::unset(field).is_null();
        Ok(earlier.filter(|_| null_is_ignored).unwrap_or(value))
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Value, E> {
        self.scalar(Value::Bool(flag))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Value, E> {
        self.scalar(Value::Int(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        self.scalar(i64::try_from(number).map_or(Value::Float(number as f64), Value::Int))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        match self.schema {
            // Go refuses even 2.0 for an integer. It takes `-0`, which serde_json gives as a float.
            Schema::Int32 | Schema::Int64 | Schema::IntOrString if number.total_cmp(&-0.0).is_ne() => {
                self.reader.check(Err(rules::mismatch(&Value::Float(number), self.schema, self.place)))
            }
            _ => self.scalar(rules::number(number)),
        }
    }

    #[inline]
    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        match self.schema {
            Schema::String | Schema::Any => Ok(Value::Str(Str::new(text))),
            _ => self.scalar(Value::Str(Str::new(text))),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, items: A) -> Result<Value, A::Error> {
        self.reader.check(self.place.may_nest(self.reader.max_depth))?;
        match self.schema {
            Schema::List(list) => self.list(items, &list.items),
            Schema::Any => self.list(items, &Schema::Any),
            _ => self.list(items, &Schema::Any).and_then(|list| self.normalized(list)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(mut self, members: A) -> Result<Value, A::Error> {
        self.reader.check(self.place.may_nest(self.reader.max_depth))?;
        match self.schema {
            Schema::Struct(fields) if fields.is_custom() => {
                self.custom_resource(members, fields).and_then(|sent| self.normalized(sent))
            }
            Schema::Struct(fields) => self.fields(members, fields),
            Schema::Map(map) => self.map(members, &map.values),
            Schema::Any => self.map(members, &Schema::Any),
            _ => self.map(members, &Schema::Any).and_then(|map| self.normalized(map)),
        }
    }
}

/// A string that is borrowed unless it has escapes.
struct Text<'de>(Cow<'de, str>);

impl<'de> Deserialize<'de> for Text<'de> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_str(Text(Cow::Borrowed("")))
    }
}

impl<'de> Visitor<'de> for Text<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self, E> {
        Ok(Self(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(text.to_owned().into()))
    }
}
