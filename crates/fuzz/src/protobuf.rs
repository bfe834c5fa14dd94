//! Protobuf: the decoder, the transcoder to JSON, what is read in place, and values that come from etcd.

use std::sync::{Arc, LazyLock};

use keelson_kinds::{Resource, equivalent};
use keelson_object::protobuf::{self, Envelope, Lifecycle};
use keelson_object::schema::WireContent;
use keelson_object::{Schema, TypeMeta, Value, json, normalize};
use keelson_registry::{Catalog, codec_for, metadata};
use keelson_store::etcd::{Format, Settings};
use keelson_store::{Backend, Codec, Revision};

use crate::mutation::{Form, member_schema};
use crate::{Target, random, text};

pub(crate) static TARGET: Target = Target { name: "protobuf", check, seeds, form: Form::Protobuf };

static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::default);

/// The codec of each media type in which etcd may be written.
static CODECS: LazyLock<[Arc<dyn Codec>; 3]> = LazyLock::new(|| {
    let on_etcd = |format| Backend::Etcd(Settings { format, ..Settings::new(Vec::new()) });
    [Format::Protobuf, Format::Json, Format::Yaml].map(|format| codec_for(&CATALOG, &on_etcd(format)))
});

fn seeds() -> Vec<Vec<u8>> {
    let written = |(mut object, schema)| normalize(&mut object, schema).map(|_| enveloped(&object, schema));
    random::of_every_kind().filter(|(_, schema)| has_wire(schema)).map(|it| written(it).unwrap()).collect()
}

fn check(input: &[u8]) {
    let Ok(envelope) = Envelope::open(input) else { return };
    let (message, mut out) = (envelope.message, Vec::new());
    assert_eq!(protobuf::resource_version(&protobuf::with_resource_version(message, "5")), "5");
    let Some(schema) = keelson_types::schema_of(envelope.api_version, envelope.kind) else { return };
    assert_eq!(protobuf::to_json(message, schema, None, &mut out).is_err(), out.is_empty());
    let named = keelson_object::value!({"apiVersion": envelope.api_version, "kind": envelope.kind});
    check_loading(&named, input);
    if let Some(object) = protobuf::decode(message, schema).ok().filter(|_| has_wire(schema)) {
        text::check_normal(&object, schema);
        check_decoded(&object, schema);
    }
}

/// An object that came as text means the same in protobuf.
pub(crate) fn check_trip(object: &Value, schema: &Schema) {
    if has_wire(schema) {
        let message = to_message(object, schema);
        check_transcoding(&message, schema);
        let back = protobuf::decode(&message, schema).unwrap();
        let [sent, kept] = [object, &back].map(|it| expressible(it, schema));
        assert!(equivalent(schema, Some(&sent), Some(&kept)), "{object} becomes {back}");
        check_decoded(&back, schema);
    }
}

fn check_decoded(object: &Value, schema: &Schema) {
    let message = to_message(object, schema);
    assert_eq!(protobuf::decode(&message, schema).as_ref(), Ok(object));
    assert_eq!(protobuf::decode_stored(&message, schema), Ok(as_served(object.clone())));
    check_transcoding(&message, schema);
    if schema.field("metadata").is_some_and(|field| field.schema.field("uid").is_some()) {
        check_metadata_in_place(object, &message, schema);
    }
}

fn check_transcoding(message: &[u8], schema: &Schema) {
    let mut transcoded = Vec::new();
    protobuf::to_json(message, schema, None, &mut transcoded).unwrap();
    let encoded = json::to_vec(&as_served(protobuf::decode(message, schema).unwrap()));
    assert_eq!(text::parse_written(&transcoded), text::parse_written(&encoded));
    assert_eq!(transcoded.len(), encoded.len());
}

fn check_metadata_in_place(object: &Value, message: &[u8], schema: &Schema) {
    let (tree, in_place) = (metadata(object), Lifecycle::of(message));
    assert_eq!(protobuf::resource_version(message), tree.resource_version().get());
    assert_eq!(in_place.uid(), tree.uid().get());
    assert_eq!(in_place.is_deleting(), tree.deletion_timestamp().is_set());
    assert_eq!(in_place.owner_references().count(), tree.owner_references().len());
    assert!(in_place.finalizers().eq(tree.finalizers().strings()));
    let mut stamped = object.clone();
    keelson_registry::metadata_mut(&mut stamped).resource_version().set("7");
    assert_eq!(protobuf::with_resource_version(message, "7"), to_message(&stamped, schema));
}

/// Whatever etcd holds under the key of an object of this type is refused, or can be served and stored again.
pub(crate) fn check_loading(named: &Value, stored: &[u8]) {
    let is_it = |it: &&Arc<Resource>| named.get("kind") == Some(&(&it.kind).into()) && it.prefix().is_some();
    let Some(resource) = CATALOG.built_in().iter().find(is_it) else { return };
    let collection = resource.prefix().unwrap();
    if let Ok(loaded) = CODECS[0].load(collection, stored, Revision(7)) {
        protobuf::decode_stored(&loaded.bytes, &resource.schema).unwrap();
        let mut served = Vec::new();
        protobuf::to_json(&loaded.bytes, &resource.schema, None, &mut served).unwrap();
        assert!(text::parse_written(&served).is_none_or(|it| metadata(&it).resource_version().get() == "7"));
    }
}

/// A valid object comes back the same from etcd, in each media type.
pub(crate) fn check_at_rest(object: &Value, resource: &Resource) {
    let Some(collection) = resource.prefix() else { return };
    let held = enveloped(object, &resource.schema).into();
    let load = |codec: &dyn Codec, stored: &[u8]| {
        let loaded = codec.load(collection, stored, Revision(7)).unwrap();
        protobuf::decode(&loaded.bytes, &resource.schema).unwrap()
    };
    for codec in CODECS.iter() {
        let exported = codec.export(collection, &held).unwrap();
        let [before, after] = [&held, &exported].map(|stored| load(&**codec, stored));
        let as_text = |object| json::to_string(&json::parse(&json::to_vec(object)).unwrap());
        assert!(
            equivalent(&resource.schema, Some(&before), Some(&after)) || as_text(&before) == as_text(&after),
            "{before} comes back as {after}"
        );
    }
}

/// A StatefulSet's claim templates are served with the `apiVersion` and kind that protobuf leaves out.
fn as_served(mut object: Value) -> Value {
    fn list<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut [Value] {
        let found = path.iter().try_fold(value, |value, name| value.as_map_mut()?.get_mut(name));
        found.and_then(Value::as_list_mut).map_or(&mut [], |items| items.make_mut())
    }
    list(&mut object, &["items"]).iter_mut().for_each(|item| *item = as_served(item.clone()));
    for claim in list(&mut object, &["spec", "volumeClaimTemplates"]) {
        claim.ensure_map().insert("apiVersion", "v1");
        claim.ensure_map().insert("kind", "PersistentVolumeClaim");
    }
    object
}

/// Without what protobuf cannot say: an object's own type, and whether empty bytes are null.
fn expressible(value: &Value, schema: &Schema) -> Value {
    match (value, schema) {
        (Value::Map(map), _) => {
            let is_numbered = |key: &str| {
                let Some(whole) = schema.as_struct() else { return true };
                whole.wire.iter().any(|wire| match wire.content {
                    WireContent::Field(at) => whole.fields[at].name == key,
                    WireContent::Embedded(_) => false,
                })
            };
            let kept =
                map.iter().filter(|(key, _)| !matches!(&***key, "apiVersion" | "kind") || is_numbered(key));
            Value::Map(
                kept.map(|(key, it)| (key.clone(), expressible(it, member_schema(schema, key)))).collect(),
            )
        }
        (Value::List(items), Schema::List(list)) => {
            items.iter().map(|item| expressible(item, &list.items)).collect()
        }
        (Value::Null, Schema::Bytes) => "".into(),
        _ => value.clone(),
    }
}

fn has_wire(schema: &Schema) -> bool {
    schema.as_struct().is_some_and(|fields| !fields.wire.is_empty())
}

pub(crate) fn to_message(object: &Value, schema: &Schema) -> Vec<u8> {
    let mut message = Vec::new();
    protobuf::encode(object, schema, &mut message);
    message
}

pub(crate) fn enveloped(object: &Value, schema: &Schema) -> Vec<u8> {
    let text = |name| object.get(name).and_then(Value::as_str).unwrap_or_default();
    let (named, mut out) = (TypeMeta { api_version: text("apiVersion"), kind: text("kind") }, Vec::new());
    protobuf::wrap(named, &to_message(object, schema), &mut out);
    out
}

pub(crate) fn opened(input: &[u8]) -> Option<Value> {
    let Envelope { api_version, kind, message } = Envelope::open(input).ok()?;
    let mut object = protobuf::decode(message, keelson_types::schema_of(api_version, kind)?).ok()?;
    object.ensure_map().insert("apiVersion", api_version);
    object.ensure_map().insert("kind", kind);
    Some(object)
}
