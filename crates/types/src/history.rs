//! Schemas as an older release has them: without the fields that came later.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use keelson_object::Schema;
use keelson_object::schema::Shared::Static;
use keelson_object::schema::{Field, MapSchema, Omit};

use crate::reshape::{with_fields, with_items};

/// By release and address. What is made lives for as long as the process, like the schemas that it shares.
type Made = BTreeMap<(u8, usize), &'static Schema>;

static MADE: Mutex<Made> = Mutex::new(BTreeMap::new());

/// The schema in Kubernetes 1.`minor`. Decoders, patches and field ownership then take a later field for
/// an unknown one, with no question of their own. Where a type holds itself, its inner levels keep theirs.
pub fn in_release(schema: &'static Schema, minor: u8) -> &'static Schema {
    revise(schema, minor, &mut MADE.lock().unwrap_or_else(PoisonError::into_inner))
}

fn revise(schema: &'static Schema, minor: u8, made: &mut Made) -> &'static Schema {
    let key = (minor, ptr::from_ref(schema).addr());
    if let Some(known) = made.get(&key) {
        return known;
    }
    made.insert(key, schema);
    let mut changed =
        |part: &'static Schema| Some(revise(part, minor, made)).filter(|new| !ptr::eq(*new, part));
    let revised = match schema {
        Schema::List(list) => changed(&list.items).map(|items| with_items(list, items)),
        Schema::Map(map) => changed(&map.values)
            .map(|values| Schema::Map(MapSchema { values: Static(values), atomic: map.atomic })),
        Schema::Struct(whole) => {
            let kept = whole.fields.iter().filter(|field| field.releases.contains(minor));
            let kept: Vec<_> = kept.map(|field| (field, changed(&field.schema))).collect();
            let differs = kept.len() < whole.fields.len()
                || kept.iter().any(|(field, new)| new.is_some() || omit(field, minor) != field.omit);
            differs.then(|| with_fields(whole, &kept, |field| omit(field, minor)))
        }
        _ => None,
    };
    let revised = revised.map_or(schema, |revised| Box::leak(Box::new(revised)));
    made.insert(key, revised);
    revised
}

/// Before 1.34 a zero time was written as null, as a template's `creationTimestamp` was.
fn omit(field: &Field, minor: u8) -> Omit {
    if field.omit == Omit::Zero && minor < 34 { Omit::Empty } else { field.omit }
}
