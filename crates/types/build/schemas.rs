//! Writes the static schemas.

use std::fmt::Write;

use crate::table::{Id, Item, Line, Shape, Table, Type, Words};
use crate::{Result, names};

/// Every kind, sorted by `apiVersion` and name.
pub(crate) fn write_index(out: &mut String, table: &Table) -> Result {
    let mut kinds = Vec::new();
    for package in &table.packages {
        for item in package.types.iter().filter(|item| item.is_kind()) {
            kinds.push((package.api_version, item.id.name, path(item.id), releases(&item.words)));
        }
    }
    kinds.sort();
    writeln!(out, "static KINDS: &[Kind] = &[")?;
    for (api_version, name, schema, releases) in kinds {
        writeln!(
            out,
            "Kind {{ api_version: {api_version:?}, name: {name:?}, schema: &{schema}, releases: {releases} }},"
        )?;
    }
    Ok(writeln!(out, "];")?)
}

pub(crate) fn write<'a>(out: &mut String, table: &Table<'a>, item: &Item<'a>) -> Result {
    let name = names::constant(item.id.name);
    let (fields, schema) = match &item.shape {
        Shape::Struct { .. } => (table.fields(item)?, structure(table, item, item.words.get("map"))?),
        Shape::Either => (item.lines.clone(), format!("Schema::Either(Static(&{name}_FIELDS))")),
        Shape::Raw | Shape::Wrapper(_) | Shape::Enum(_) => return Ok(()),
    };
    writeln!(out, "pub static {name}: Schema = {schema};")?;
    writeln!(out, "pub(crate) static {name}_FIELDS: [Field; {}] = [", fields.len())?;
    for line in &fields {
        writeln!(out, "    {},", field(table, line)?)?;
    }
    Ok(writeln!(out, "];")?)
}

fn structure<'a>(table: &Table<'a>, item: &Item<'a>, map_type: Option<&str>) -> Result<String> {
    Ok(format!(
        "Schema::Struct(StructSchema {{ name: {:?}, fields: Static(&{}_FIELDS), wire: {}, atomic: {}, \
         preserves_unknown_fields: false }})",
        item.openapi_name,
        path(item.id),
        wire(table, item, &table.fields(item)?)?,
        map_type == Some("atomic"),
    ))
}

fn wire(table: &Table, item: &Item, fields: &[Line]) -> Result<String> {
    let mut lines: Vec<_> = item.lines.iter().filter_map(|line| Some((line.number?, line))).collect();
    lines.sort_by_key(|&(number, _)| number);
    let mut out = String::new();
    for (number, line) in lines {
        let content = match line.embedded() {
            Some(id) => format!("Embedded({})", wire(table, table.item(id)?, fields)?),
            None => format!("Field({})", fields.partition_point(|field| field.name < line.name)),
        };
        write!(out, "Wire {{ number: {number}, content: WireContent::{content} }}, ")?;
    }
    Ok(format!("&[{out}]"))
}

fn field<'a>(table: &Table<'a>, line: &Line<'a>) -> Result<String> {
    let words = &line.words;
    let default = match table.default(line)? {
        None => "None".to_owned(),
        Some(flag @ ("true" | "false")) => format!("Some(Value::Bool({flag}))"),
        Some(text) if text.starts_with('"') => format!("Some(Value::Str(Str::new_static({text})))"),
        Some(number) => format!("Some(Value::Int({number}))"),
    };
    Ok(format!(
        "Field {{ name: Str::new_static({:?}), schema: Static(&{}), nullable: {}, omit: Omit::{}, required: {}, \
         default: {default}, patch: PatchStrategy {{ merge: {}, merge_key: {:?}, retain_keys: {}, replace: {} }}, \
         releases: {} }}",
        line.name,
        schema(table, &line.content, words)?,
        line.nullable,
        line.omit(),
        words.has("required"),
        patches_by(words, "merge"),
        words.get("patchKey"),
        patches_by(words, "retainKeys"),
        patches_by(words, "replace"),
        releases(words),
    ))
}

/// The schema of a type, given what its field says about it.
fn schema(table: &Table, content: &Type, words: &Words) -> Result<String> {
    Ok(match content {
        Type::Primitive(primitive) => format!("primitive::{}", names::constant(primitive.schema)),
        Type::List(items) => list(table, items, words, false)?,
        Type::Map(values) => format!(
            "Schema::Map(MapSchema {{ values: Static(&{}), atomic: {} }})",
            schema(table, values, &Words::default())?,
            words.get("map") == Some("atomic"),
        ),
        Type::Named(id) => {
            let item = table.item(*id)?;
            match (&item.shape, words.get("map")) {
                (Shape::Enum(_), _) => "primitive::STRING".to_owned(),
                (Shape::Raw, _) => "primitive::RAW".to_owned(),
                (Shape::Wrapper(Type::List(items)), _) => list(table, items, words, true)?,
                (Shape::Struct { .. }, overridden @ Some(_)) => structure(table, item, overridden)?,
                _ => path(*id),
            }
        }
    })
}

fn list(table: &Table, items: &Type, words: &Words, wrapped: bool) -> Result<String> {
    // Without a declared type, field ownership follows the strategic merge patch.
    let keys = match (words.get("list"), patches_by(words, "merge")) {
        (Some("map"), _) => Some(words.get("keys")),
        (Some("set"), _) => Some(None),
        (None, true) => Some(words.get("patchKey")),
        _ => None,
    };
    let list_type = match keys {
        None => "Atomic".to_owned(),
        Some(None) => "Set".to_owned(),
        Some(Some(keys)) => {
            let keys: Vec<_> = keys.split(',').map(|key| format!("Str::new_static({key:?})")).collect();
            format!("Map {{ keys: Static(&[{}]) }}", keys.join(", "))
        }
    };
    // A StatefulSet's claim templates are the only whole objects that an object holds, and say what they are.
    let item_type = match items {
        Type::Named(id) if id.name == "PersistentVolumeClaim" && words.has("omitempty") => {
            format!("Some(keelson_object::TypeMeta {{ api_version: \"v1\", kind: {:?} }})", id.name)
        }
        _ => "None".to_owned(),
    };
    let items = schema(table, items, &Words::default())?;
    Ok(format!(
        "Schema::List(ListSchema {{ items: Static(&{items}), list_type: ListType::{list_type}, wrapped: {wrapped}, \
         item_type: {item_type} }})"
    ))
}

fn patches_by(words: &Words, strategy: &str) -> bool {
    words.get("patch").is_some_and(|strategies| strategies.split(',').any(|named| named == strategy))
}

fn releases(words: &Words) -> String {
    match words.get("since") {
        Some(first) => format!("Releases {{ first: {first}, last: u8::MAX }}"),
        None => "Releases::ALL".to_owned(),
    }
}

fn path(id: Id) -> String {
    names::beside(id, &names::constant(id.name))
}
