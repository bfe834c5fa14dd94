//! A definition without its schemas, which are nearly all of its bytes and are skipped unread.

use std::sync::{Arc, LazyLock};

use keelson_kinds::Resource;
use keelson_object::schema::{Field, ListSchema, ListType, Shared, StructSchema};
use keelson_object::{Schema, Value};
use keelson_types::apiextensions::v1::CUSTOM_RESOURCE_DEFINITION;

use crate::{Stored, codec};

pub(super) fn of(definition: &Stored) -> Value {
    of_message(&definition.message())
}

/// The outline of a stored definition, unless it lacks defaults. None of those is inside a schema.
pub(crate) fn if_defaulted(definitions: &Resource, message: &[u8]) -> Option<Value> {
    let outline = of_message(message);
    let mut defaulted = outline.clone();
    definitions.rules.default(&mut defaulted);
    (defaulted == outline).then_some(outline)
}

fn of_message(message: &[u8]) -> Value {
    static OUTLINE: LazyLock<Shared<Schema>> = LazyLock::new(|| {
        hollowed(&Shared::Static(&CUSTOM_RESOURCE_DEFINITION), &["spec", "versions", "schema"])
    });
    codec::decode_as(&OUTLINE, message)
}

/// A copy of `schema` in which the struct at `path` has no fields.
fn hollowed(schema: &Shared<Schema>, path: &[&str]) -> Shared<Schema> {
    let copy = match (&**schema, path.split_first()) {
        (Schema::List(list), _) => Schema::List(ListSchema {
            items: hollowed(&list.items, path),
            list_type: ListType::Atomic,
            ..*list
        }),
        (Schema::Struct(members), None) => {
            Schema::Struct(StructSchema { fields: Shared::Static(&[]), wire: &[], ..*members })
        }
        (Schema::Struct(members), Some((next, rest))) => {
            let copy = |field: &Field| Field {
                name: field.name.clone(),
                schema: if field.name == *next {
                    hollowed(&field.schema, rest)
                } else {
                    field.schema.clone()
                },
                default: field.default.clone(),
                ..*field
            };
            let fields = Shared::Counted(members.fields.iter().map(copy).collect());
            Schema::Struct(StructSchema { fields, ..*members })
        }
        _ => return schema.clone(),
    };
    Shared::Counted(Arc::new(copy))
}
