//! A small kind that has one field of every shape that patches and ownership tell apart.

use std::sync::{Arc, LazyLock};

use keelson_object::schema::{
    Field, ListSchema, ListType, MapSchema, Omit, PatchStrategy, Releases, Shared, StructSchema,
};
use keelson_object::{Schema, Str, Value};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

pub(crate) static WIDGET: LazyLock<Schema> = LazyLock::new(|| {
    let merged = |merge_key| PatchStrategy { merge: true, merge_key, ..PatchStrategy::default() };
    let keys = |names: &[&str]| ListType::Map { keys: Shared::Counted(names.iter().map(Str::new).collect()) };
    let strings = |atomic| Schema::Map(MapSchema { values: shared(Schema::String), atomic });
    let part =
        record([field("name", Schema::String), field("size", Schema::Int32), field("tags", strings(false))]);
    let port = record([
        field("name", Schema::String),
        field("port", Schema::Int32),
        Field { default: Some("TCP".into()), ..field("protocol", Schema::String) },
    ]);
    let entry = record([field("fieldsV1", Schema::Raw)]);
    let metadata = record([
        field("annotations", strings(false)),
        field("managedFields", list(entry, ListType::Atomic)),
        field("name", Schema::String),
    ]);
    let spec = record([
        field("args", list(Schema::String, ListType::Atomic)),
        field("free", Schema::Any),
        field("labels", strings(false)),
        Field { patch: merged(Some("name")), ..field("parts", list(part, keys(&["name"]))) },
        Field { patch: merged(Some("port")), ..field("ports", list(port, keys(&["protocol", "port"]))) },
        field("raw", Schema::Raw),
        field("replicas", Schema::Int32),
        field("selector", strings(true)),
        Field { patch: merged(None), ..field("set", list(Schema::String, ListType::Set)) },
        field("source", record([field("disk", Schema::String), field("url", Schema::String)])),
    ]);
    record([
        field("apiVersion", Schema::String),
        field("kind", Schema::String),
        field("metadata", metadata),
        Field { nullable: false, ..field("spec", spec) },
        field("status", record([field("phase", Schema::String)])),
    ])
});

fn shared(schema: Schema) -> Shared<Schema> {
    Shared::Counted(Arc::new(schema))
}

fn list(items: Schema, list_type: ListType) -> Schema {
    Schema::List(ListSchema { items: shared(items), list_type, wrapped: false, item_type: None })
}

fn record<const N: usize>(fields: [Field; N]) -> Schema {
    let fields = Shared::Counted(Arc::from(fields));
    Schema::Struct(StructSchema {
        name: "Widget",
        fields,
        wire: &[],
        atomic: false,
        preserves_unknown_fields: false,
    })
}

fn field(name: &str, schema: Schema) -> Field {
    Field {
        name: name.into(),
        schema: shared(schema),
        nullable: true,
        omit: Omit::Empty,
        required: false,
        default: None,
        patch: PatchStrategy::default(),
        releases: Releases::ALL,
    }
}

/// Reads a test's data, which is YAML so that it needs few quotes.
pub(crate) fn data(text: &str) -> Value {
    keelson_object::yaml::parse(text.as_bytes()).unwrap()
}

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Specs over so few names that two of them often overlap. No list or map in them is empty.
pub(crate) fn specs() -> impl Strategy<Value = Value> {
    let labels =
        || btree_map("[abc\"<]", "[xy]", 1..3).prop_map(|labels| Value::Map(labels.into_iter().collect()));
    let names = || {
        btree_map("[a-d]", Just(()), 1..4).prop_map(|names| Vec::from_iter(names.into_keys())).prop_shuffle()
    };
    let parts = (names(), vec(proptest::option::of(labels()), 4)).prop_map(|(names, tags)| {
        let part = |(name, tags)| some_of([("name", Some(Value::from(name))), ("tags", tags)]);
        names.into_iter().zip(tags).map(part).collect::<Value>()
    });
    let maybe = |value: BoxedStrategy<Value>| proptest::option::of(value);
    let fields = [
        maybe(labels().boxed()),
        maybe(labels().boxed()),
        maybe(labels().boxed()),
        maybe(names().prop_map(Value::from).boxed()),
        maybe(names().prop_map(Value::from).boxed()),
        maybe(parts.boxed()),
    ];
    (1..3_i64, fields).prop_map(|(replicas, values)| {
        let fields = ["labels", "selector", "free", "set", "args", "parts"].into_iter().zip(values);
        some_of(fields.chain([("replicas", Some(Value::Int(replicas)))]))
    })
}

fn some_of(members: impl IntoIterator<Item = (&'static str, Option<Value>)>) -> Value {
    Value::Map(members.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}
