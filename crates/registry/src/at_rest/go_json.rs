//! JSON with a struct's fields in the order in which Go declares them.
//!
//! Stock compares bytes to tell that an update changes nothing.

use keelson_object::schema::{StructSchema, Wire, WireContent};
use keelson_object::{Map, Schema, Value, json};

/// Fields are declared in the order of their protobuf numbers, except that these come first.
const LEADING: [(&str, &[&str]); 3] = [
    (".OwnerReference", &["apiVersion"]),
    (".WebhookClientConfig", &["url"]),
    (".CustomResourceDefinitionVersion", &["name", "served", "storage", "deprecated", "deprecationWarning"]),
];

pub(super) fn write(value: &Value, schema: &Schema, out: &mut Vec<u8>) {
    match (value, schema) {
        (Value::List(items), Schema::List(list)) => {
            join(*b"[]", items.iter(), out, |item, out| write(item, &list.items, out));
        }
        (Value::Map(members), Schema::Map(map)) => {
            object(members.iter().map(|(key, value)| (key.as_str(), value, &*map.values)), out);
        }
        (Value::Map(members), Schema::Struct(fields)) => object(ordered(members, fields), out),
        (Value::Map(_) | Value::List(_), Schema::Either(shapes)) => {
            let is_list = matches!(value, Value::List(_));
            let fits = |shape: &&Schema| {
                if is_list { matches!(shape, Schema::List(_)) } else { shape.as_struct().is_some() }
            };
            write(value, shapes.iter().map(|shape| &*shape.schema).find(fits).unwrap_or(&Schema::Any), out);
        }
        _ => json::encode(value, out),
    }
}

pub(super) type Member<'a> = (&'a str, &'a Value, &'a Schema);

pub(super) fn object<'a>(members: impl Iterator<Item = Member<'a>>, out: &mut Vec<u8>) {
    join(*b"{}", members, out, |(key, value, schema), out| {
        json::encode(&key.into(), out);
        out.push(b':');
        write(value, schema, out);
    });
}

pub(super) fn ordered<'a>(members: &'a Map, fields: &'a StructSchema) -> impl Iterator<Item = Member<'a>> {
    let mut order: Vec<&str> = Vec::with_capacity(fields.fields.len());
    order.extend(["kind", "apiVersion"].into_iter().filter(|_| fields.field("metadata").is_some()));
    order
        .extend(LEADING.iter().filter(|(name, _)| fields.name.ends_with(name)).flat_map(|(_, first)| *first));
    add_numbered(fields.wire, fields, &mut order);
    let mut members: Vec<_> = members.iter().collect();
    members.sort_by_cached_key(|(key, _)| order.iter().position(|name| key == name).unwrap_or(usize::MAX));
    let schema_of = |key| fields.field(key).map_or(&Schema::Any, |field| &field.schema);
    members.into_iter().map(move |(key, value)| (key.as_str(), value, schema_of(key.as_str())))
}

fn add_numbered<'a>(wire: &[Wire], fields: &'a StructSchema, order: &mut Vec<&'a str>) {
    for Wire { content, .. } in wire {
        match content {
            WireContent::Field(at) => order.extend(fields.fields.get(*at).map(|field| field.name.as_str())),
            WireContent::Embedded(inner) => add_numbered(inner, fields, order),
        }
    }
}

fn join<T>(
    [open, close]: [u8; 2],
    items: impl Iterator<Item = T>,
    out: &mut Vec<u8>,
    each: impl Fn(T, &mut Vec<u8>),
) {
    out.push(open);
    for (at, item) in items.enumerate() {
        out.extend((at > 0).then_some(b','));
        each(item, out);
    }
    out.push(close);
}
