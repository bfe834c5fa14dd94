//! JSON and YAML: the readers and writers, and what works on JSON without a tree.

use keelson_object::{Map, Ordered, Schema, Str, Value, json, normalize, yaml};
use serde_json::Value as Json;

use crate::mutation::Form;
use crate::{Target, protobuf, random};

pub(crate) static TARGET: Target = Target { name: "text", check, seeds, form: Form::Text };

const SAMPLES: &[&str] = &[
    r#"{"a":[1,-0.0,2.50,1e21,9223372036854775808],"a":"\ud800\ud83d\ude00\/\u0000","metadata":{"uid":"\\"}}"#,
    r#"{"kind":"Pod","apiVersion":"v1","spec":{"overhead":{"cpu":1.5}},"spec":{"nodeName":null},"x":[]}"#,
    "%YAML 1.1\n---\na: &x {b: [0x1F, 0o7, 1_0, .5, ~, y]}\nc: *x\nd:\n  <<: [*x]\n? 1.5\n: !!binary YQ==\n...\n---\n- a\n",
    "a: |+\n  one\n\n  two\n\nb: >-2\n   folded\n  text # no comment\nc: 'it''s'\nd: \"\\x41\\N\\\n  b\"\ne: !!float 1\n",
];

fn seeds() -> Vec<Vec<u8>> {
    let written = |(object, _): (Value, _)| [json::to_vec(&object), to_yaml(&object)];
    let objects = random::of_every_kind().enumerate().map(|(at, it)| written(it)[at % 2].clone());
    objects.chain(SAMPLES.iter().map(|sample| sample.as_bytes().into())).collect()
}

fn check(input: &[u8]) {
    let (as_json, as_yaml) = (json::parse(input), yaml::parse(input));
    match (&as_json, serde_json::from_slice::<Json>(input)) {
        (ours, Ok(theirs)) => assert!(agrees(ours.as_ref().unwrap(), &theirs), "serde_json reads {theirs}"),
        // Go repairs bad UTF-8 and half a surrogate pair, and lets values nest deeper.
        (Ok(_), Err(error)) => assert!(
            str::from_utf8(input).map_or(true, |text| text.to_ascii_lowercase().contains("\\ud"))
                || error.to_string().contains("recursion"),
            "serde_json says: {error}"
        ),
        (Err(_), Err(_)) => {}
    }
    if let Some(first) = yaml::parse_all(input).unwrap_or_default().first() {
        assert_eq!(as_yaml.as_ref(), Ok(&first.decoded.value), "the first of all documents");
    }
    let Ok(value) = as_json.or(as_yaml) else { return };
    let (value, text) = check_writers(&value);
    check_members(&value, &text);

    let Some(schema) = schema_of(&value) else { return };
    let (api_version, kind) = json::type_meta(&text).unwrap();
    assert_eq!([value.get("apiVersion"), value.get("kind")], [Some(&api_version.into()), Some(&kind.into())]);
    let mut normal = value.clone();
    let normal = normalize(&mut normal, schema).map(|_| normal).ok();
    assert_eq!(
        json::decode(&text, schema).map(|it| it.value).ok(),
        normal,
        "decoding is parsing and normalizing"
    );
    if let Ok(decoded) = json::decode(input, schema).or_else(|_| yaml::decode(input, schema)) {
        check_normal(&decoded.value, schema);
        protobuf::check_trip(&decoded.value, schema);
    }
    protobuf::check_loading(&value, input);
}

/// Gives the value as it is once written: a large whole float has become an integer.
fn check_writers(value: &Value) -> (Value, Vec<u8>) {
    let text = json::to_vec(value);
    let reread = json::parse(&text).unwrap();
    assert_eq!(json::to_string(&reread), json::to_string(value));
    if let Ok(theirs) = serde_json::from_slice(&text) {
        assert!(agrees(value, &theirs), "serde_json reads {theirs} for {value}");
    }
    let mut indented = Vec::new();
    json::pretty(&text, &mut indented);
    assert_eq!(json::parse(&indented).as_ref(), Ok(&reread));
    let as_yaml = to_yaml(&reread);
    assert_eq!(yaml::parse(&as_yaml).as_ref(), Ok(&reread), "{}", String::from_utf8_lossy(&as_yaml));
    (reread, text)
}

fn check_members(value: &Value, text: &[u8]) {
    let Some(map) = value.as_map() else { return };
    let found: Vec<_> = json::members(text).map(|(_, member)| member).collect();
    assert_eq!(found, map.iter().map(|(_, member)| json::to_vec(member)).collect::<Vec<_>>());

    let path = |(key, member): (&Str, &Value)| -> Vec<Str> {
        [key].into_iter().chain(member.as_map().and_then(|inner| inner.keys().last())).cloned().collect()
    };
    let paths: Vec<_> = map.iter().step_by(2).map(path).collect();
    let excerpt = json::excerpt(text, &paths).unwrap();
    for path in &paths {
        assert_eq!(excerpt.at(path.iter().map(Str::as_str)), value.at(path.iter().map(Str::as_str)));
    }

    let is_plain =
        |metadata: &&Map| metadata.keys().all(|key| key.bytes().all(|it| it.is_ascii_alphabetic()));
    if value.get("metadata").and_then(Value::as_map).filter(is_plain).is_some() {
        let mut stamped = value.clone();
        stamped.ensure_map().entry("metadata").ensure_map().insert("resourceVersion", "7");
        assert_eq!(json::with_resource_version(text, "7"), json::to_vec(&stamped));
    }
}

/// What holds for any object that a decoder gives.
pub(crate) fn check_normal(object: &Value, schema: &Schema) {
    let mut again = object.clone();
    normalize(&mut again, schema).unwrap();
    assert!(again.shares(object), "{object} is normalized to {again}");
    let text = json::to_vec(object);
    let Some(tree) = parse_written(&text) else { return };
    // Neither YAML nor a field of several shapes keeps how raw JSON was spelt.
    let decoded = json::decode(&text, schema).unwrap().value;
    let respell = |object| json::to_vec(&json::parse(&json::to_vec(object)).unwrap());
    assert!(decoded == *object || respell(&decoded) == respell(object), "{object} comes back as {decoded}");
    let respelt = json::decode(&json::to_vec(&tree), schema).unwrap().value;
    let from_yaml = yaml::decode(&to_yaml(object), schema).unwrap().value;
    assert!(Ordered(&from_yaml) == Ordered(&respelt), "{object} comes back from YAML as {from_yaml}");
}

/// `None` if raw JSON has a number that no float holds. Stock keeps that too.
pub(crate) fn parse_written(text: &[u8]) -> Option<Value> {
    let is_well_formed = || serde_json::from_slice::<&serde_json::value::RawValue>(text).is_ok();
    let check = |why: &_| assert!(format!("{why}").contains("out of range") && is_well_formed(), "{why}");
    json::parse(text).inspect_err(check).ok()
}

fn agrees(ours: &Value, theirs: &Json) -> bool {
    match (ours, theirs) {
        (Value::Null, Json::Null) => true,
        (Value::Bool(a), Json::Bool(b)) => a == b,
        (Value::Int(a), Json::Number(b)) => b.as_i64().map_or(b.as_f64() == Some(*a as f64), |b| *a == b),
        (Value::Float(a), Json::Number(b)) => b.as_f64() == Some(*a),
        (Value::Str(a), Json::String(b)) => a == b,
        (Value::List(a), Json::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agrees(a, b)),
        (Value::Map(a), Json::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key.as_str()).is_some_and(|b| agrees(a, b)))
        }
        _ => false,
    }
}

/// Of the built-in kind that the object names.
pub(crate) fn schema_of(object: &Value) -> Option<&'static Schema> {
    keelson_types::schema_of(object.get("apiVersion")?.as_str()?, object.get("kind")?.as_str()?)
}

pub(crate) fn to_yaml(value: &Value) -> Vec<u8> {
    let mut text = Vec::new();
    yaml::encode(value, &mut text);
    text
}
