//! Schemas as an older release has them: without the fields that came later.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use keelson_object::Schema;
use keelson_object::schema::Shared::Static;
use keelson_object::schema::{Field, ListSchema, ListType, MapSchema, Omit, StructSchema, Wire, WireContent};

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
            differs.then(|| with_fields(whole, &kept, minor))
        }
        _ => None,
    };
    let revised = revised.map_or(schema, |revised| Box::leak(Box::new(revised)));
    made.insert(key, revised);
    revised
}

fn with_items(list: &ListSchema, items: &'static Schema) -> Schema {
    let list_type = match &list.list_type {
        ListType::Atomic => ListType::Atomic,
        ListType::Set => ListType::Set,
        ListType::Map { keys } => ListType::Map { keys: keys.clone() },
    };
    Schema::List(ListSchema { items: Static(items), list_type, ..*list })
}

fn with_fields(whole: &StructSchema, kept: &[(&Field, Option<&'static Schema>)], minor: u8) -> Schema {
    let fields = kept.iter().map(|&(field, new)| Field {
        name: field.name.clone(),
        schema: new.map_or_else(|| field.schema.clone(), Static),
        default: field.default.clone(),
        omit: omit(field, minor),
        ..*field
    });
    let moved = |index: usize| kept.iter().position(|(field, _)| ptr::eq(*field, &whole.fields[index]));
    let (fields, wire) = (Static(&*fields.collect::<Vec<_>>().leak()), renumbered(whole.wire, &moved));
    Schema::Struct(StructSchema { fields, wire, ..*whole })
}

/// Before 1.34 a zero time was written as null, as a template's `creationTimestamp` was.
fn omit(field: &Field, minor: u8) -> Omit {
    if field.omit == Omit::Zero && minor < 34 { Omit::Empty } else { field.omit }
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
