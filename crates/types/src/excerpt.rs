//! Schemas with a few of a kind's fields. A decoder that is given one passes over the rest.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use keelson_object::Schema;
use keelson_object::schema::Shared::Static;
use keelson_object::schema::{MapSchema, StructSchema};

use crate::reshape::{with_fields, with_items};

/// By the address of the whole, and the paths.
type Made = BTreeMap<(usize, Vec<&'static str>), &'static Schema>;

static UNREAD: Schema = Schema::Struct(StructSchema {
    name: "unread",
    fields: Static(&[]),
    wire: &[],
    atomic: false,
    preserves_unknown_fields: false,
});

static MADE: Mutex<Made> = Mutex::new(BTreeMap::new());

/// Only the fields at these paths, such as `spec.containers.name`, with all that is in them.
/// Of a map, `data.keys` leaves the values unread.
pub fn excerpt(schema: &'static Schema, paths: Vec<&'static str>) -> &'static Schema {
    let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    made.entry((ptr::from_ref(schema).addr(), paths)).or_insert_with_key(|(_, paths)| cut(schema, paths))
}

fn cut(schema: &'static Schema, paths: &[&str]) -> &'static Schema {
    Box::leak(Box::new(match schema {
        _ if paths.contains(&"") => return schema,
        Schema::List(list) => with_items(list, cut(&list.items, paths)),
        Schema::Map(map) if paths == ["keys"] => Schema::Map(MapSchema { values: Static(&UNREAD), ..*map }),
        Schema::Struct(whole) => {
            let kept = whole.fields.iter().filter_map(|field| {
                let steps = paths.iter().map(|path| path.split_once('.').unwrap_or((path, "")));
                let within: Vec<_> =
                    steps.filter(|(name, _)| field.name == *name).map(|(_, rest)| rest).collect();
                (!within.is_empty()).then(|| (field, Some(cut(&field.schema, &within))))
            });
            with_fields(whole, &kept.collect::<Vec<_>>(), |field| field.omit)
        }
        _ => return schema,
    }))
}
