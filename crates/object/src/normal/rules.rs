//! The rules of the normal form: what Go's JSON encoder would write for a field or a scalar.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};

use crate::decoding::{DecodeError, Place};
use crate::schema::{Field, Omit};
use crate::time::{Precision, UnixTime};
use crate::{Map, Quantity, Schema, Str, Value, json};

/// What null stands for, where it cannot mean unset.
pub(crate) fn zero(schema: &Schema) -> Value {
    match schema {
        Schema::Bool => Value::Bool(false),
        Schema::Int32 | Schema::Int64 | Schema::IntOrString => Value::Int(0),
        Schema::Float => Value::Float(0.0),
        Schema::String => Value::Str(Str::default()),
        Schema::Quantity => Value::Str(Str::new_static("0")),
        Schema::Struct(schema) => {
            let written = schema.fields.iter().filter(|field| is_always_written(field));
            Value::Map(Map::from_sorted(written.map(|field| (field.name.clone(), unset(field)))))
        }
        _ => Value::Null,
    }
}

/// Whether the field is there even when nothing was given for it.
#[inline]
pub(crate) fn is_always_written(field: &Field) -> bool {
    match field.omit {
        Omit::Never => true,
        Omit::Empty => !field.nullable && !can_be_empty(&field.schema),
        Omit::Zero => false,
    }
}

/// The value of a field that [`is_always_written`], when nothing or null was given.
pub(crate) fn unset(field: &Field) -> Value {
    if field.nullable { Value::Null } else { zero(&field.schema) }
}

/// Whether the field is left out when its value is zero or has no members.
#[inline]
pub(crate) fn omits_zero(field: &Field) -> bool {
    !field.nullable && !is_always_written(field)
}

/// Whether the field is left out when it has this value, which is normal and not null.
#[inline]
pub(crate) fn omits(field: &Field, value: &Value) -> bool {
    omits_zero(field) && is_zero(value, &field.schema)
}

#[inline]
fn is_zero(value: &Value, schema: &Schema) -> bool {
    match (schema, value) {
        (Schema::Any, _) | (_, Value::Null | Value::Raw(_)) => false,
        (Schema::Struct(_) | Schema::Quantity | Schema::IntOrString, _) => equals_zero(value, schema),
        (_, Value::Bool(flag)) => !flag,
        (_, Value::Int(number)) => *number == 0,
        (_, Value::Float(number)) => *number == 0.0,
        (_, Value::Str(text)) => text.is_empty(),
        (_, Value::List(items)) => items.is_empty(),
        (_, Value::Map(map)) => map.is_empty(),
    }
}

#[cold]
fn equals_zero(value: &Value, schema: &Schema) -> bool {
    *value == zero(schema)
}

/// The others are structs in Go, which `omitempty` never leaves out.
#[inline]
fn can_be_empty(schema: &Schema) -> bool {
    use Schema::*;
    matches!(schema, Any | Bool | Int32 | Int64 | Float | String | Bytes | List(_) | Map(_))
}

/// The normal form of a value whose schema is a scalar's, or `None` if it is normal already.
#[inline]
pub(crate) fn scalar(
    value: &Value,
    schema: &Schema,
    place: &Place<'_>,
) -> Result<Option<Value>, DecodeError> {
    match (schema, value) {
        (Schema::String | Schema::IntOrString, Value::Str(_))
        | (Schema::Bool, Value::Bool(_))
        | (Schema::Int64, Value::Int(_))
        | (Schema::Any, _) => Ok(None),
        (Schema::Int32 | Schema::IntOrString, Value::Int(number)) if i32::try_from(*number).is_ok() => {
            Ok(None)
        }
        _ => respelled(value, schema, place),
    }
}

fn respelled(value: &Value, schema: &Schema, place: &Place<'_>) -> Result<Option<Value>, DecodeError> {
    let normal = match (schema, value) {
        (Schema::Float, Value::Float(number)) if number.is_finite() => None,
        (Schema::Float, Value::Int(number)) => Some(Value::Float(*number as f64)),
        (Schema::Int32 | Schema::Int64 | Schema::IntOrString, Value::Float(float)) => match number(*float) {
            whole @ Value::Int(_) => scalar(&whole, schema, place)?.or(Some(whole)),
            _ => return Err(mismatch(value, schema, place)),
        },
        (Schema::Quantity, Value::Str(text)) => Some(quantity(text, place)?).filter(|normal| normal != value),
        (Schema::Quantity, Value::Int(_) | Value::Float(_)) => {
            Some(quantity(&json::to_string(value), place)?)
        }
        (Schema::Time, Value::Str(text)) => time_text(text, Precision::Second, place)?,
        (Schema::MicroTime, Value::Str(text)) => time_text(text, Precision::Microsecond, place)?,
        (Schema::Bytes, Value::Str(text)) if is_canonical_base64(text) => None,
        (Schema::Bytes, Value::Str(text)) => {
            let decoded =
                decode_base64(text).map_err(|why| place.error(format_args!("illegal base64 data: {why}")));
            Some(bytes(&decoded?))
        }
        (Schema::Bytes, Value::List(items)) => {
            let byte =
                |item: &Value| if item.is_null() { Some(0) } else { u8::try_from(item.as_int()?).ok() };
            let decoded: Option<Vec<u8>> = items.iter().map(byte).collect();
            Some(bytes(&decoded.ok_or_else(|| mismatch(value, schema, place))?))
        }
        _ => return Err(mismatch(value, schema, place)),
    };
    Ok(normal)
}

/// A whole number is an integer however it was written, as it would be once stored and read again.
pub(crate) fn number(float: f64) -> Value {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    if float.fract() == 0.0 && float.abs() <= EXACT { Value::Int(float as i64) } else { Value::Float(float) }
}

pub(crate) fn quantity(text: &str, place: &Place<'_>) -> Result<Value, DecodeError> {
    // Stock trims the JSON text, in which the other blanks are escapes.
    let is_bare_blank =
        |it: char| it.is_whitespace() && !it.is_control() && !matches!(it, '\u{2028}' | '\u{2029}');
    let text = text.trim_matches(is_bare_blank);
    let normal = Quantity::normal_spelling(text).map_err(|why| place.error(why))?;
    Ok(Value::Str(normal.unwrap_or_else(|| text.into())))
}

pub(crate) fn time(time: UnixTime, precision: Precision) -> Value {
    if time.is_unset(precision) { Value::Null } else { Value::Str(time.spell(precision).to_str()) }
}

fn time_text(text: &str, precision: Precision, place: &Place<'_>) -> Result<Option<Value>, DecodeError> {
    let Some(parsed) = UnixTime::parse(text, precision) else {
        let example = UnixTime { seconds: 1_136_214_245, nanos: 0 }.spell(precision).to_str();
        return Err(place.error(format_args!("expected an RFC 3339 time such as {example}")));
    };
    let is_normal = !parsed.is_unset(precision) && parsed.spell(precision).as_bytes() == text.as_bytes();
    Ok((!is_normal).then(|| time(parsed, precision)))
}

pub(crate) fn bytes(bytes: &[u8]) -> Value {
    STANDARD.encode(bytes).into()
}

/// Go skips line breaks and ignores the spare bits of the last character.
pub(crate) fn decode_base64(text: &str) -> Result<Vec<u8>, base64::DecodeError> {
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    let has_breaks = memchr::memchr2(b'\r', b'\n', text.as_bytes()).is_some();
    let text = if has_breaks { Cow::Owned(text.replace(['\r', '\n'], "")) } else { Cow::Borrowed(text) };
    LENIENT.decode(&*text)
}

fn is_canonical_base64(text: &str) -> bool {
    let (body, last_group) = text.as_bytes().split_at(text.len().saturating_sub(4));
    // No early exit, so that this compiles to vector instructions.
    let in_alphabet =
        body.iter().fold(true, |all, c| all & (c.is_ascii_alphanumeric() | (*c == b'+') | (*c == b'/')));
    in_alphabet && body.len() % 4 == 0 && STANDARD.decode_slice(last_group, &mut [0; 3]).is_ok()
}

/// Names the type that was found. What stands where text belongs may be a secret, so only a wrong number is quoted.
#[cold]
pub(crate) fn mismatch(found: &Value, schema: &Schema, place: &Place<'_>) -> DecodeError {
    let expected = match schema {
        Schema::Bool => "true or false",
        Schema::Int32 => "a 32-bit integer",
        Schema::Int64 => "a 64-bit integer",
        Schema::Float => "a finite number",
        Schema::String => "a string",
        Schema::Bytes => "a string of base64",
        Schema::Quantity => "a quantity",
        Schema::IntOrString => "a 32-bit integer or a string",
        Schema::Time | Schema::MicroTime => "an RFC 3339 time",
        Schema::List(_) => "an array",
        Schema::Map(_) | Schema::Struct(_) => "an object",
        Schema::Either(_) => "an object, or true or false",
        Schema::Any | Schema::Raw => "JSON",
    };
    match found {
        Value::Int(_) | Value::Float(_)
            if !matches!(schema, Schema::Int32 | Schema::Int64 | Schema::IntOrString) =>
        {
            place.error(format_args!("expected {expected}, found a number"))
        }
        Value::Int(number) => place.error(format_args!("expected {expected}, found the number {number}")),
        Value::Float(number) => place.error(format_args!("expected {expected}, found the number {number:?}")),
        Value::List(_) | Value::Map(_) | Value::Raw(_) => {
            place.error(format_args!("expected {expected}, found an {}", found.type_name()))
        }
        _ => place.error(format_args!("expected {expected}, found a {}", found.type_name())),
    }
}

/// Which shape of a [`Schema::Either`] a value has.
pub(crate) fn has_shape(value: &Value, schema: &Schema) -> bool {
    match (schema, value) {
        (Schema::List(_), Value::List(items)) => !items.is_empty(),
        (Schema::Bool, Value::Bool(_)) | (Schema::Struct(_), Value::Map(_)) => true,
        _ => false,
    }
}
