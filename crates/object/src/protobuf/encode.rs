//! Writing a message byte for byte as Go does: every field that is not nullable, in order.

use smallvec::{SmallVec, smallvec};

use super::wire::{put_bytes, put_float, put_int, put_nested};
use crate::normal::rules;
use crate::schema::{Field, ListSchema, StructSchema, Wire, WireContent};
use crate::time::{Precision, UnixTime};
use crate::{Schema, Value, json};

/// Appends the message for a struct in normal form. A member of the wrong type is written as zero.
pub fn encode(value: &Value, schema: &Schema, out: &mut Vec<u8>) {
    if let Schema::Struct(schema) = schema {
        message(value, schema, out);
    }
}

fn message(value: &Value, schema: &StructSchema, out: &mut Vec<u8>) {
    let declared = &*schema.fields;
    let mut values: SmallVec<[&Value; 64]> = smallvec![&Value::Null; declared.len()];
    // Members and fields are both in order of name.
    let mut next = 0;
    for (key, value) in value.as_map().into_iter().flat_map(|map| map.iter()) {
        if let Some(skipped) = declared[next..].iter().position(|field| field.is_named(key)) {
            values[next + skipped] = value;
            next += skipped + 1;
        }
    }
    fields(schema.wire, declared, &values, out);
}

fn fields(layout: &[Wire], declared: &[Field], values: &[&Value], out: &mut Vec<u8>) {
    for wire in layout {
        match wire.content {
            WireContent::Field(index) => match (&declared[index], values[index]) {
                (Field { nullable: true, .. }, Value::Null) => {}
                (declared, value) => field(wire.number, value, &declared.schema, out),
            },
            WireContent::Embedded(layout) => {
                put_nested(wire.number, out, |out| fields(layout, declared, values, out))
            }
        }
    }
}

#[inline]
fn field(number: u32, value: &Value, schema: &Schema, out: &mut Vec<u8>) {
    match (schema, value) {
        (Schema::List(_) | Schema::Map(_) | Schema::Bytes, Value::Null) => {}
        (Schema::List(list), _) if !list.wrapped => items(number, value, list, out),
        _ => single(number, value, schema, out),
    }
}

fn items(number: u32, value: &Value, list: &ListSchema, out: &mut Vec<u8>) {
    for item in value.as_list().unwrap_or_default() {
        single(number, item, &list.items, out);
    }
}

#[inline]
fn single(number: u32, value: &Value, schema: &Schema, out: &mut Vec<u8>) {
    match schema {
        Schema::String => put_bytes(number, text(value), out),
        Schema::Bool => put_int(number, value.as_bool().unwrap_or_default().into(), out),
        Schema::Int32 | Schema::Int64 => put_int(number, value.as_int().unwrap_or_default(), out),
        _ => compound(number, value, schema, out),
    }
}

fn compound(number: u32, value: &Value, schema: &Schema, out: &mut Vec<u8>) {
    match (schema, value) {
        (Schema::Float, Value::Float(float)) => put_float(number, *float, out),
        (Schema::Float, _) => put_float(number, value.as_int().unwrap_or_default() as f64, out),
        (Schema::Bytes, _) => {
            put_bytes(
                number,
                &rules::decode_base64(value.as_str().unwrap_or_default()).unwrap_or_default(),
                out,
            );
        }
        (Schema::Map(schema), _) => {
            for (key, value) in value.as_map().into_iter().flat_map(|map| map.iter()) {
                put_nested(number, out, |out| {
                    put_bytes(1, key.as_bytes(), out);
                    if !matches!((&*schema.values, value), (Schema::Bytes, Value::Null)) {
                        single(2, value, &schema.values, out);
                    }
                });
            }
        }
        _ => put_nested(number, out, |out| content(value, schema, out)),
    }
}

/// The fields of a type that is a message on the wire.
fn content(value: &Value, schema: &Schema, out: &mut Vec<u8>) {
    match (schema, value) {
        (Schema::Struct(schema), _) => message(value, schema, out),
        (Schema::Quantity, _) => put_bytes(1, value.as_str().unwrap_or("0").as_bytes(), out),
        (Schema::IntOrString, _) => {
            put_int(1, value.as_str().is_some().into(), out);
            put_int(2, value.as_int().unwrap_or_default(), out);
            put_bytes(3, text(value), out);
        }
        (Schema::Time, Value::Str(text)) => time(text, Precision::Second, out),
        (Schema::MicroTime, Value::Str(text)) => time(text, Precision::Microsecond, out),
        (Schema::Raw | Schema::Any, Value::Null) => {}
        (Schema::Raw, Value::Raw(raw)) => put_bytes(1, raw.as_str().as_bytes(), out),
        (Schema::Raw | Schema::Any, _) => put_nested(1, out, |out| json::encode(value, out)),
        (Schema::List(list), _) => items(1, value, list, out),
        (Schema::Either(shapes), _) => {
            for (number, shape) in (1..).zip(shapes.iter()) {
                if rules::has_shape(value, &shape.schema) {
                    field(number, value, &shape.schema, out);
                } else if let Schema::Bool = *shape.schema {
                    put_int(number, (!value.is_null()).into(), out);
                }
            }
        }
        _ => {}
    }
}

fn time(text: &str, precision: Precision, out: &mut Vec<u8>) {
    if let Some(time) = UnixTime::parse(text, precision).filter(|time| !time.is_unset(precision)) {
        put_int(1, time.seconds, out);
        put_int(2, if precision == Precision::Second { 0 } else { time.nanos.into() }, out);
    }
}

#[inline]
fn text(value: &Value) -> &[u8] {
    value.as_str().unwrap_or_default().as_bytes()
}
