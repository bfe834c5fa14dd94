//! Properties of the codecs, on seeded random objects of every built-in kind.

use fastrand::Rng;
use keelson_object::schema::StructSchema;
use keelson_object::{Schema, Value, json, normalize, protobuf, value, yaml};

const TEXTS: &[&str] = &[
    "",
    "a",
    "yes",
    "1.0",
    "a: b",
    "two\nlines\n",
    "\"\\<\u{2028}é😀\0",
    "a text too long to be held inline",
];
const QUANTITIES: &[&str] = &["0", "+1", "0.1", "1024Ki", "1000E", "12e6"];
const TIMES: &[&str] =
    &["2020-01-01T02:00:00.123456+02:00", "0001-01-01T00:00:00.000000Z", "1950-12-31T23:59:59.000000Z"];
const BYTES: &[&str] = &["", "YQ==", "YR==", "/+8=", "YWJj\nZGVm"];

/// A value that fits the schema, but is seldom normal.
fn random(schema: &Schema, depth: u32, rng: &mut Rng) -> Value {
    let text = |texts: &[&str], rng: &mut Rng| Value::from(texts[rng.usize(..texts.len())]);
    let count = if depth > 7 { 0 } else { rng.usize(..3) };
    match schema {
        _ if depth > 0 && rng.u8(..12) == 0 => Value::Null,
        Schema::Bool => rng.bool().into(),
        Schema::Int32 => [0, -1, rng.i32(..)][count].into(),
        Schema::Int64 => [0, 300, rng.i64(..)][count].into(),
        Schema::Float => [0.0, -1.5, 1e300][count].into(),
        Schema::String => text(TEXTS, rng),
        Schema::Bytes => text(BYTES, rng),
        Schema::Quantity => text(QUANTITIES, rng),
        Schema::Time | Schema::MicroTime => text(TIMES, rng),
        Schema::IntOrString => random(if rng.bool() { &Schema::Int32 } else { &Schema::String }, depth, rng),
        Schema::Any | Schema::Raw => value!({"a": [1, 2.5, null, {}], "b": (text(TEXTS, rng))}),
        Schema::List(list) => (0..count).map(|_| random(&list.items, depth + 1, rng)).collect(),
        Schema::Map(map) => {
            let entry = |_| (TEXTS[rng.usize(..TEXTS.len())], random(&map.values, depth + 1, rng));
            Value::Map((0..count).map(entry).collect())
        }
        Schema::Struct(schema) => {
            let mut map = keelson_object::Map::new();
            for field in schema.fields.iter() {
                if depth < 10 && rng.usize(..schema.fields.len()) < 4 {
                    map.insert(field.name.clone(), random(&field.schema, depth + 1, rng));
                }
            }
            map.into()
        }
        Schema::Either(shapes) => random(&shapes[rng.usize(..shapes.len())].schema, depth, rng),
    }
}

fn for_each_object(per_kind: u64, check: impl Fn(&Schema, Value, &mut Rng)) {
    let has_protobuf = |schema: &StructSchema| !schema.wire.is_empty();
    let kinds =
        keelson_types::kinds().iter().filter(|kind| kind.schema.as_struct().is_some_and(has_protobuf));
    for (index, kind) in (0..).zip(kinds) {
        for seed in index * per_kind..(index + 1) * per_kind {
            println!("{} with seed {seed}", kind.name);
            let mut rng = Rng::with_seed(seed);
            check(kind.schema, random(kind.schema, 0, &mut rng), &mut rng);
        }
    }
}

fn normalized(mut value: Value, schema: &Schema) -> Value {
    assert!(normalize(&mut value, schema).unwrap().is_empty());
    value
}

fn to_yaml(value: &Value) -> Vec<u8> {
    let mut text = Vec::new();
    yaml::encode(value, &mut text);
    text
}

fn to_protobuf(value: &Value, schema: &Schema) -> Vec<u8> {
    let mut message = Vec::new();
    protobuf::encode(value, schema, &mut message);
    message
}

#[test]
fn json_and_yaml_decode_to_the_normal_form() {
    for_each_object(12, |schema, given, _| {
        let normal = normalized(given.clone(), schema);
        assert!(normalized(normal.clone(), schema).shares(&normal), "{normal}");
        for value in [&given, &normal] {
            assert_eq!(json::decode(&json::to_vec(value), schema).unwrap().value, normal);
            assert_eq!(yaml::decode(&to_yaml(value), schema).unwrap().value, normal);
        }
        let mut indented = Vec::new();
        json::pretty(&json::to_vec(&normal), &mut indented);
        assert_eq!(json::decode(&indented, schema).unwrap().value, normal);
    });
}

/// What holds for any tree that came from protobuf.
fn check_stored(value: &Value, schema: &Schema) {
    assert!(normalized(value.clone(), schema).shares(value), "{value}");
    let message = to_protobuf(value, schema);
    assert_eq!(protobuf::decode(&message, schema).as_ref(), Ok(value));
    assert_eq!(protobuf::decode_stored(&message, schema), Ok(as_served(value.clone())));
    assert_transcodes(&message, schema);
}

/// A StatefulSet's claim templates are served with the `apiVersion` and kind that protobuf leaves out.
fn as_served(mut value: Value) -> Value {
    fn list<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut [Value] {
        let found = path.iter().try_fold(value, |value, name| value.as_map_mut()?.get_mut(name));
        found.and_then(Value::as_list_mut).map_or(&mut [], |items| items.make_mut())
    }
    list(&mut value, &["items"]).iter_mut().for_each(|item| *item = as_served(item.clone()));
    for claim in list(&mut value, &["spec", "volumeClaimTemplates"]) {
        claim.ensure_map().insert("apiVersion", "v1");
        claim.ensure_map().insert("kind", "PersistentVolumeClaim");
    }
    value
}

fn assert_transcodes(message: &[u8], schema: &Schema) {
    let mut transcoded = Vec::new();
    protobuf::to_json(message, schema, None, &mut transcoded).unwrap();
    let encoded = json::to_vec(&as_served(protobuf::decode(message, schema).unwrap()));
    assert_eq!(json::parse(&transcoded), json::parse(&encoded));
    assert_eq!(transcoded.len(), encoded.len());
}

#[test]
fn protobuf_is_stable_after_one_trip_and_transcodes_as_it_decodes() {
    for_each_object(12, |schema, given, _| {
        let message = to_protobuf(&normalized(given, schema), schema);
        assert_transcodes(&message, schema);
        check_stored(&protobuf::decode(&message, schema).unwrap(), schema);
    });
}

#[test]
fn damaged_input_is_refused_or_gives_a_normal_object() {
    fn damaged(mut bytes: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
        for _ in 0..rng.usize(1..4).min(bytes.len()) {
            let (at, from) = (rng.usize(..bytes.len()), rng.usize(..bytes.len()));
            bytes[at] = if rng.bool() { rng.u8(..) } else { bytes[from] };
        }
        bytes
    }
    for_each_object(20, |schema, given, rng| {
        for decoded in [
            json::decode(&damaged(json::to_vec(&given), rng), schema),
            yaml::decode(&damaged(to_yaml(&given), rng), schema),
        ] {
            let Ok(value) = decoded.map(|decoded| decoded.value) else { continue };
            assert!(normalized(value.clone(), schema).shares(&value), "{value}");
        }
        let message = damaged(to_protobuf(&normalized(given, schema), schema), rng);
        if let Ok(value) = protobuf::decode(&message, schema) {
            check_stored(&value, schema);
        }
        let mut out = Vec::new();
        assert_eq!(protobuf::to_json(&message, schema, None, &mut out).is_err(), out.is_empty());
        assert_eq!(protobuf::resource_version(&protobuf::with_resource_version(&message, "5")), "5");
    });
}
