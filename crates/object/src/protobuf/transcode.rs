//! Turning a stored message into JSON in one pass, without a tree.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::TypeMeta;
use super::decode::stored_value;
use super::wire::{self, Fields, IntOrString, Malformed, Payload};
use crate::decoding::{DecodeError, MAX_DEPTH};
use crate::json::write;
use crate::normal::rules;
use crate::schema::{Field, Wire, WireContent};
use crate::time::Precision;
use crate::{Schema, json};

/// Appends the JSON of a message that [`super::encode`] wrote, with `type_meta` first.
///
/// It is what decoding and encoding would give, but for the order of keys. Strings and raw JSON
/// are not checked again. On an error, `out` is left as it was.
pub fn to_json(
    message: &[u8],
    schema: &Schema,
    type_meta: Option<TypeMeta<'_>>,
    out: &mut Vec<u8>,
) -> Result<(), DecodeError> {
    let schema = schema.as_struct().ok_or(Malformed)?;
    let start = out.len();
    out.reserve(message.len() * 2);
    out.push(b'{');
    if let Some(TypeMeta { api_version, kind }) = type_meta {
        for (name, value) in [("kind", kind), ("apiVersion", api_version)] {
            key(name, out);
            write::string(value.as_bytes(), out);
            out.push(b',');
        }
    }
    members(message, schema.wire, &schema.fields, 0, out).inspect_err(|_| out.truncate(start))?;
    write::close(b'}', out);
    Ok(())
}

/// Walks the message and its layout together, since both ascend. A comma follows every member.
fn members(
    message: &[u8],
    layout: &[Wire],
    declared: &[Field],
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    if depth > MAX_DEPTH {
        return Err(Malformed);
    }
    let mut rest = Fields(message);
    let mut next = rest.next()?;
    for wire in layout {
        let payload = next.filter(|(number, _)| *number == wire.number).map(|(_, payload)| payload);
        match (&wire.content, payload) {
            (&WireContent::Field(index), Some(payload)) => {
                member(&declared[index], wire.number, payload, &mut rest, depth + 1, out)?;
            }
            (&WireContent::Field(index), None) => unset(&declared[index], out),
            (WireContent::Embedded(layout), _) => {
                members(wire::bytes_or_empty(payload)?, layout, declared, depth, out)?
            }
        }
        if payload.is_some() {
            next = rest.next()?;
        }
    }
    if next.is_some() { Err(Malformed) } else { Ok(()) }
}

#[inline(always)]
fn unset(field: &Field, out: &mut Vec<u8>) {
    if rules::is_always_written(field) {
        write_unset(field, out);
    }
}

#[inline(never)]
fn write_unset(field: &Field, out: &mut Vec<u8>) {
    key(&field.name, out);
    json::encode(&rules::unset(field), out);
    out.push(b',');
}

#[inline]
fn member<'m>(
    field: &Field,
    number: u32,
    first: Payload<'m>,
    rest: &mut Fields<'m>,
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let schema = &*field.schema;
    let is_empty = matches!(first, Payload::Varint(0) | Payload::Bytes([]));
    // Most fields are strings, and a test for that is predicted better than a jump.
    if let Schema::String = schema {
        if !(is_empty && rules::omits_zero(field)) {
            key(&field.name, out);
            write::string(first.bytes()?, out);
            out.push(b',');
        }
        return Ok(());
    }
    match schema {
        Schema::Bool | Schema::Int32 | Schema::Int64 | Schema::Bytes => {
            if is_empty && rules::omits_zero(field) {
                return Ok(());
            }
            key(&field.name, out);
            value(first, schema, depth, out)?;
        }
        Schema::List(list) if !list.wrapped => {
            key(&field.name, out);
            out.push(b'[');
            each(number, first, rest, out, |item, out| match list.item_type {
                None => value(item, &list.items, depth + 1, out),
                item_type => to_json(item.bytes()?, &list.items, item_type, out).map_err(|_| Malformed),
            })?;
            write::close(b']', out);
        }
        Schema::Map(map) => {
            key(&field.name, out);
            out.push(b'{');
            each(number, first, rest, out, |entry, out| {
                let [key, member] = wire::first_fields(entry.bytes()?)?;
                write::string(wire::bytes_or_empty(key)?, out);
                out.push(b':');
                value(member.unwrap_or(Payload::Bytes(&[])), &map.values, depth + 1, out)
            })?;
            write::close(b'}', out);
        }
        Schema::Time | Schema::MicroTime | Schema::Raw if is_empty => {
            unset(field, out);
            return Ok(());
        }
        Schema::Time | Schema::MicroTime | Schema::Raw => {
            key(&field.name, out);
            value(first, schema, depth, out)?;
        }
        Schema::Struct(_) | Schema::Quantity | Schema::IntOrString if !rules::omits_zero(field) => {
            key(&field.name, out);
            value(first, schema, depth, out)?;
        }
        _ => return rare_member(field, first, out),
    }
    out.push(b',');
    Ok(())
}

/// Goes through a tree, for the few types that only a CRD's schema or a discovery document has.
#[cold]
fn rare_member(field: &Field, payload: Payload<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let value = stored_value(payload, &field.schema).map_err(|_| Malformed)?;
    if value.is_null() {
        unset(field, out);
    } else if !rules::omits(field, &value) {
        key(&field.name, out);
        json::encode(&value, out);
        out.push(b',');
    }
    Ok(())
}

/// Writes each of the consecutive fields with one number.
#[inline]
fn each<'m>(
    number: u32,
    first: Payload<'m>,
    rest: &mut Fields<'m>,
    out: &mut Vec<u8>,
    write: impl Fn(Payload<'m>, &mut Vec<u8>) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    let mut next = Some(first);
    while let Some(payload) = next {
        write(payload, out)?;
        out.push(b',');
        next = rest.next_numbered(number)?;
    }
    Ok(())
}

fn value(payload: Payload<'_>, schema: &Schema, depth: usize, out: &mut Vec<u8>) -> Result<(), Malformed> {
    match schema {
        Schema::String => write::string(payload.bytes()?, out),
        Schema::Bool => write::boolean(payload.varint()? != 0, out),
        Schema::Int32 | Schema::Int64 => write::integer(payload.varint()? as i64, out),
        Schema::Struct(schema) => {
            out.push(b'{');
            members(payload.bytes()?, schema.wire, &schema.fields, depth, out)?;
            write::close(b'}', out);
        }
        Schema::Time => time(payload.bytes()?, Precision::Second, out)?,
        Schema::MicroTime => time(payload.bytes()?, Precision::Microsecond, out)?,
        Schema::Quantity => write::string(wire::wrapped_text(payload.bytes()?)?.unwrap_or(b"0"), out),
        Schema::Raw => out.extend_from_slice(wire::wrapped_text(payload.bytes()?)?.unwrap_or(b"null")),
        Schema::IntOrString => match wire::int_or_string(payload.bytes()?)? {
            IntOrString::Int(number) => write::integer(number.into(), out),
            IntOrString::String(text) => write::string(text, out),
        },
        Schema::Bytes => base64(payload.bytes()?, out)?,
        _ => json::encode(&stored_value(payload, schema).map_err(|_| Malformed)?, out),
    }
    Ok(())
}

/// The names of built-in fields need no escapes.
#[inline]
fn key(name: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"\":");
}

fn time(message: &[u8], precision: Precision, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let time = wire::time(message, precision)?.ok_or(Malformed)?;
    if time.is_unset(precision) {
        out.extend_from_slice(b"null");
    } else {
        out.push(b'"');
        out.extend_from_slice(time.spell(precision).as_bytes());
        out.push(b'"');
    }
    Ok(())
}

fn base64(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
    out.push(b'"');
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    STANDARD.encode_slice(bytes, &mut out[start..]).map_err(|_| Malformed)?;
    out.push(b'"');
    Ok(())
}
