//! Makes one built-in schema from another. What is made lives for as long as the process.

use std::ptr;

use keelson_object::Schema;
use keelson_object::schema::Shared::Static;
use keelson_object::schema::{Field, ListSchema, ListType, Omit, StructSchema, Wire, WireContent};

pub(crate) fn with_items(list: &ListSchema, items: &'static Schema) -> Schema {
    let list_type = match &list.list_type {
        ListType::Atomic => ListType::Atomic,
        ListType::Set => ListType::Set,
        ListType::Map { keys } => ListType::Map { keys: keys.clone() },
    };
    Schema::List(ListSchema { items: Static(items), list_type, ..*list })
}

/// Each field that is kept may come with another schema.
pub(crate) fn with_fields(
    whole: &StructSchema,
    kept: &[(&Field, Option<&'static Schema>)],
    omit: impl Fn(&Field) -> Omit,
) -> Schema {
    let fields = kept.iter().map(|&(field, new)| Field {
        name: field.name.clone(),
        schema: new.map_or_else(|| field.schema.clone(), Static),
        default: field.default.clone(),
        omit: omit(field),
        ..*field
    });
    let moved = |index: usize| kept.iter().position(|(field, _)| ptr::eq(*field, &whole.fields[index]));
    let (fields, wire) = (Static(&*fields.collect::<Vec<_>>().leak()), renumbered(whole.wire, &moved));
    Schema::Struct(StructSchema { fields, wire, ..*whole })
}

fn renumbered(wire: &[Wire], moved: &dyn Fn(usize) -> Option<usize>) -> &'static [Wire] {
    let kept = wire.iter().filter_map(|&Wire { number, ref content }| {
        let content = match *content {
            WireContent::Field(index) => WireContent::Field(moved(index)?),
            WireContent::Embedded(inner) => WireContent::Embedded(renumbered(inner, moved)),
        };
        Some(Wire { number, content })
    });
    kept.collect::<Vec<_>>().leak()
}
