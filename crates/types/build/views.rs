//! Writes the types that read and edit each struct.

use std::fmt::Write;

use crate::table::{Item, Shape, Table, Type};
use crate::{Result, names};

pub(crate) fn write<'a>(
    out: &mut String,
    table: &Table<'a>,
    item: &Item<'a>,
    field_names: &[&str],
) -> Result {
    let name = item.id.name;
    let (mut readers, mut editors) = (String::new(), String::new());
    for field in table.fields(item)? {
        let method = names::method(field.name);
        let index = field_names.partition_point(|other| *other < field.name);
        let (view, slot) = types(table, &field.content)?;
        writeln!(readers, "    #[inline] pub fn {method}(self) -> {view} {{ self.0.field(Name({index})) }}")?;
        writeln!(
            editors,
            "    #[inline] pub fn {method}(&mut self) -> Slot<'_, {slot}> {{ Slot::new(&mut self.0, Name({index})) }}"
        )?;
    }
    writeln!(out, "view! {{ {name} }}")?;
    if !readers.is_empty() {
        writeln!(out, "impl<'a> {name}<'a> {{\n{readers}}}")?;
    }
    writeln!(out, "editor! {{ {name}Mut, {name}, {} }}", names::constant(name))?;
    Ok(writeln!(out, "impl {name}Mut {{\n{editors}}}")?)
}

pub(crate) fn write_enum(out: &mut String, item: &Item, values: &[&str]) -> Result {
    let name = item.id.name;
    Ok(writeln!(out, "pub enum {name} {{}}\nimpl {name} {{ pub const VALUES: &[&str] = &{values:?}; }}")?)
}

/// The view of a type, and the content of its slot.
fn types(table: &Table, content: &Type) -> Result<(String, String)> {
    let leaf = |view: &str| (format!("v::{view}<'a>"), "v::Scalar".to_owned());
    let collection = |inner: &Type, view: &str, slot: &str| -> Result<_> {
        let (inner_view, inner_slot) = types(table, inner)?;
        Ok((format!("v::{view}<'a, {inner_view}>"), format!("v::{slot}<{inner_slot}>")))
    };
    Ok(match content {
        Type::Primitive(primitive) => leaf(primitive.view),
        Type::List(items) => collection(items, "ListOf", "Items")?,
        Type::Map(values) => collection(values, "MapOf", "Members")?,
        Type::Named(id) => match &table.item(*id)?.shape {
            Shape::Enum(_) => leaf("Text"),
            Shape::Raw | Shape::Either => leaf("Json"),
            Shape::Wrapper(list) => types(table, list)?,
            Shape::Struct { .. } => {
                let path = names::beside(*id, id.name);
                (format!("{path}<'a>"), format!("{path}Mut"))
            }
        },
    })
}
