//! Reading the signatures in the tables.

use super::{Overload, Row, names};
use crate::types::Kind;
use crate::{Addition, Type};

pub(super) fn expand(&(text, price, run): &Row) -> Option<Vec<Overload>> {
    let (text, variants) = text.split_once(" for ").unwrap_or((text, ""));
    let (name, rest) = text.split_once('(')?;
    let (is_method, name) = (name.starts_with('.'), name.trim_start_matches('.'));
    let (parameters, result) = rest.rsplit_once(") ")?;
    let overload = |variant| {
        let signature = [types(parameters, variant)?, types(result, variant)?].concat();
        Some(Overload {
            name,
            is_method,
            addition: Addition::of_overload(name, &signature),
            signature,
            is_generic: rest.split(|c: char| !c.is_alphabetic()).any(|word| word == "A"),
            price,
            run,
        })
    };
    variants.split(' ').map(overload).collect()
}

/// Types with commas between them, with `variant` in place of `T`.
pub(super) fn types(text: &str, variant: &str) -> Option<Vec<Type>> {
    let mut words = text.split(['(', ')', ',', ' ']).filter(|word| !word.is_empty());
    let mut words = words.by_ref().map(|word| if word == "T" { variant } else { word }).peekable();
    let mut types = Vec::new();
    while words.peek().is_some() {
        types.push(next_type(&mut words)?);
    }
    Some(types)
}

fn next_type(words: &mut dyn Iterator<Item = &str>) -> Option<Type> {
    Some(Type::of(match words.next()? {
        "list" => return Some(Type::list_of(next_type(words)?)),
        "map" => return Some(Type::map_of(next_type(words)?, next_type(words)?)),
        "optional" => return Some(Type::optional(next_type(words)?)),
        "type" => return Some(Type::meta(next_type(words)?)),
        "A" => Kind::Unknown(0),
        "B" => Kind::Unknown(1),
        "dyn" => Kind::Dyn,
        "null" => Kind::Null,
        "bool" => Kind::Bool,
        "int" => Kind::Int,
        "uint" => Kind::Uint,
        "double" => Kind::Double,
        "string" => Kind::String,
        "bytes" => Kind::Bytes,
        "duration" => Kind::Duration,
        "timestamp" => Kind::Timestamp,
        short => Kind::Library(names::TYPES.into_iter().find(|name| name.rsplit('.').next() == Some(short))?),
    }))
}
