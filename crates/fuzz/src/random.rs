//! Random values that fit a schema, but are seldom normal.

use fastrand::Rng;
use keelson_object::{Map, Schema, Value, value};

const TEXTS: &[&str] = &[
    "",
    "a",
    "yes",
    "1.0",
    "50%",
    "a: b",
    "two\nlines\n",
    "\"\\<\u{2028}é😀\0",
    "a text too long to be held inline",
];
const QUANTITIES: &[&str] = &["0", "+1", "0.1", "-1", "1024Ki", "1000E", "12e6", "9223372036854775807"];
const TIMES: &[&str] = &[
    "2020-01-01T02:00:00.123456+02:00",
    "0001-01-01T00:00:00.000000Z",
    "1950-12-31T23:59:59.000000Z",
    "9999-12-31T23:59:59.999999Z",
];
const BYTES: &[&str] = &["", "YQ==", "YR==", "/+8=", "YWJj\nZGVm"];

pub(crate) fn pick<'a, T>(choices: &'a [T], rng: &mut Rng) -> &'a T {
    &choices[rng.usize(..choices.len())]
}

/// A few objects of every built-in kind, lists included.
pub(crate) fn of_every_kind() -> impl Iterator<Item = (Value, &'static Schema)> {
    let kinds = keelson_types::kinds().iter().flat_map(|kind| [kind; 3]);
    (0..).zip(kinds).map(|(seed, kind)| {
        let mut object = value(kind.schema, 0, &mut Rng::with_seed(seed));
        object.ensure_map().insert("apiVersion", kind.api_version);
        object.ensure_map().insert("kind", kind.name);
        (object, kind.schema)
    })
}

/// The deeper it begins, the smaller it is.
pub(crate) fn value(schema: &Schema, depth: u32, rng: &mut Rng) -> Value {
    let text = |texts: &[&str], rng: &mut Rng| Value::from(*pick(texts, rng));
    let count = if depth > 7 { 0 } else { rng.usize(..3) };
    match schema {
        _ if depth > 0 && rng.u8(..12) == 0 => Value::Null,
        Schema::Bool => rng.bool().into(),
        Schema::Int32 => (*pick(&[0, 1, -1, rng.i32(..100), rng.i32(..), i32::MIN, i32::MAX], rng)).into(),
        Schema::Int64 => (*pick(&[0, 1, -1, 300, rng.i64(..), i64::MIN, i64::MAX], rng)).into(),
        Schema::Float => (*pick(&[0.0, -1.5, 0.1, 1e-300, 1e19, 1e300], rng)).into(),
        Schema::String => text(TEXTS, rng),
        Schema::Bytes => text(BYTES, rng),
        Schema::Quantity => text(QUANTITIES, rng),
        Schema::Time | Schema::MicroTime => text(TIMES, rng),
        Schema::IntOrString => value(pick(&[Schema::Int32, Schema::String], rng), depth, rng),
        Schema::Any | Schema::Raw => match rng.u8(..4) {
            0 => pick(&[value!({}), value!([]), value!({"a": [1, 2.5, null, {}]})], rng).clone(),
            _ => value(pick(&[Schema::Bool, Schema::Int64, Schema::Float, Schema::String], rng), depth, rng),
        },
        Schema::List(list) => (0..count).map(|_| value(&list.items, depth + 1, rng)).collect(),
        Schema::Map(map) => {
            Value::Map((0..count).map(|_| (*pick(TEXTS, rng), value(&map.values, depth + 1, rng))).collect())
        }
        Schema::Struct(schema) => {
            let mut map = Map::new();
            for field in schema.fields.iter() {
                if depth < 10 && rng.usize(..schema.fields.len()) < 4 {
                    map.insert(field.name.clone(), value(&field.schema, depth + 1, rng));
                }
            }
            map.into()
        }
        Schema::Either(shapes) => value(&pick(shapes, rng).schema, depth, rng),
    }
}
