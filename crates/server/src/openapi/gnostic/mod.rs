//! Encodes an OpenAPI document as the protobuf messages of the gnostic library, which Go clients ask for.

mod v2;
mod v3;

use keelson_object::{Status, Value, json};
use keelson_types::openapi::Dialect;
use prost::encoding::{self, WireType};

/// How a JSON value becomes a protobuf field.
enum Shape {
    /// A string, a boolean or an integer, as itself.
    Plain,
    Double,
    /// Any JSON, as text in a message. The field is for YAML, of which JSON is a part.
    Yaml,
    /// A repeated field. A value that is not a list is its only item.
    Each(&'static Shape),
    /// A message that has the value as its one field.
    Within(u32, &'static Shape),
    /// A message with a field for each known member, and the number of the field for `x-` members.
    Object(&'static [Member], u32),
    /// A message in which this field repeats a name and a value.
    Named(u32, &'static Shape),
    /// A message with no fields.
    Blank,
    Choice(fn(&Value) -> &'static Shape),
}

type Member = (&'static str, u32, &'static Shape);

pub(super) fn encode(document: &Value, dialect: Dialect) -> Result<Vec<u8>, Status> {
    message(document, shape_of(dialect))
}

fn shape_of(dialect: Dialect) -> &'static Shape {
    match dialect {
        Dialect::V2 => &v2::DOCUMENT,
        Dialect::V3 => &v3::DOCUMENT,
    }
}

/// The members of the version 2 document to which every resource adds.
pub(super) const V2_SHARED: [&str; 2] = ["definitions", "paths"];

/// The content of each of [`V2_SHARED`]. Such contents can be joined.
pub(super) fn v2_shared([definitions, paths]: &[Value; 2]) -> Result<[Vec<u8>; 2], Status> {
    Ok([message(definitions, &v2::DEFINITIONS)?, message(paths, &v2::PATHS)?])
}

/// What comes before each content of that length.
pub(super) fn v2_shared_heads([definitions, paths]: [u64; 2]) -> [Vec<u8>; 2] {
    [(v2::DEFINITIONS_FIELD, definitions), (v2::PATHS_FIELD, paths)].map(|(number, length)| {
        let mut head = Vec::new();
        encoding::encode_key(number, WireType::LengthDelimited, &mut head);
        encoding::encode_varint(length, &mut head);
        head
    })
}

/// Drops whatever could not be encoded from a document that someone else wrote.
pub(super) fn make_encodable(document: &mut Value, dialect: Dialect) {
    trim(document, shape_of(dialect));
}

/// Whether anything of `value` can stay.
fn trim(value: &mut Value, shape: &Shape) -> bool {
    match (shape, value) {
        (Shape::Choice(choose), value) => {
            let chosen = choose(value);
            return trim(value, chosen);
        }
        (Shape::Each(item_shape), Value::List(items)) => items.retain(|item| trim(item, item_shape)),
        (Shape::Each(inner) | Shape::Within(_, inner), value) => return trim(value, inner),
        (Shape::Named(_, inner), Value::Map(members)) => members.retain(|_, member| trim(member, inner)),
        (Shape::Object(known, extensions), Value::Map(members)) => {
            members.retain(|name, member| match known.iter().find(|(known_name, ..)| known_name == name) {
                Some((.., inner)) => trim(member, inner),
                None => name.starts_with("x-") && *extensions != 0,
            })
        }
        (Shape::Plain, Value::Str(_) | Value::Bool(_) | Value::Int(_))
        | (Shape::Double, Value::Int(_) | Value::Float(_))
        | (Shape::Yaml | Shape::Blank, _) => {}
        _ => return false,
    }
    true
}

fn field(number: u32, value: &Value, shape: &Shape, out: &mut Vec<u8>) -> Result<(), Status> {
    match (shape, value) {
        (_, Value::Raw(raw)) => field(number, &json::parse(raw.as_str().as_bytes())?, shape, out)?,
        (Shape::Choice(choose), _) => field(number, value, choose(value), out)?,
        (Shape::Each(item_shape), Value::List(items)) => {
            items.iter().try_for_each(|item| field(number, item, item_shape, out))?;
        }
        (Shape::Each(item_shape), _) => field(number, value, item_shape, out)?,
        (Shape::Plain, Value::Str(text)) => delimited(number, text.as_bytes(), out),
        (Shape::Plain, Value::Bool(flag)) => encoding::bool::encode(number, flag, out),
        (Shape::Plain, Value::Int(integer)) => encoding::int64::encode(number, integer, out),
        (Shape::Double, Value::Int(integer)) => encoding::double::encode(number, &(*integer as f64), out),
        (Shape::Double, Value::Float(float)) => encoding::double::encode(number, float, out),
        _ => delimited(number, &message(value, shape)?, out),
    }
    Ok(())
}

fn message(value: &Value, shape: &Shape) -> Result<Vec<u8>, Status> {
    let unexpected =
        |what: &str| Status::internal(format_args!("OpenAPI in protobuf has no place for {what}"));
    let mut out = Vec::new();
    match (shape, value) {
        (Shape::Blank, _) => {}
        (Shape::Yaml, _) => delimited(2, &json::to_vec(value), &mut out),
        (Shape::Within(number, inner), _) => field(*number, value, inner, &mut out)?,
        (Shape::Named(number, inner), Value::Map(members)) => {
            members.iter().try_for_each(|(name, member)| pair(*number, name, member, inner, &mut out))?;
        }
        (Shape::Object(known, extensions), Value::Map(members)) => {
            for (name, member) in members.iter() {
                match known.iter().find(|(known_name, ..)| known_name == name) {
                    Some((_, number, inner)) => field(*number, member, inner, &mut out)?,
                    None if name.starts_with("x-") => {
                        pair(*extensions, name, member, &Shape::Yaml, &mut out)?
                    }
                    None => return Err(unexpected(name)),
                }
            }
        }
        _ => return Err(unexpected(value.type_name())),
    }
    Ok(out)
}

fn pair(number: u32, name: &str, value: &Value, shape: &Shape, out: &mut Vec<u8>) -> Result<(), Status> {
    let mut pair = Vec::new();
    delimited(1, name.as_bytes(), &mut pair);
    field(2, value, shape, &mut pair)?;
    delimited(number, &pair, out);
    Ok(())
}

fn delimited(number: u32, content: &[u8], out: &mut Vec<u8>) {
    encoding::encode_key(number, WireType::LengthDelimited, out);
    encoding::encode_varint(content.len() as u64, out);
    out.extend_from_slice(content);
}
