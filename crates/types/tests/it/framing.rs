//! Work on encoded objects as bytes gives what encoding a tree would.

use keelson_object::protobuf::{self, Envelope, ListMeta};
use keelson_object::{Schema, TypeMeta, Value, value};
use keelson_types::core::v1::{CONFIG_MAP, CONFIG_MAP_LIST};
use keelson_types::meta::v1::{OBJECT_META, PARTIAL_OBJECT_METADATA};

const TYPE_META: TypeMeta<'_> = TypeMeta { api_version: "v1", kind: "ConfigMap" };

fn encoded(value: &Value, schema: &Schema) -> Vec<u8> {
    let mut message = Vec::new();
    protobuf::encode(value, schema, &mut message);
    message
}

fn config_map(name: &str, version: &str) -> Value {
    value!({"metadata": {"name": name, "resourceVersion": version, "labels": {"a": "b"}}, "data": {"c": "d"}})
}

#[test]
fn the_resource_version_is_replaced() {
    // Some of these take the metadata's length from one byte to two.
    for name in (90..130).map(|length| "n".repeat(length)) {
        let stored = encoded(&config_map(&name, "7"), &CONFIG_MAP);
        for version in ["", "1234567890"] {
            let changed = protobuf::with_resource_version(&stored, version);
            assert_eq!(changed, encoded(&config_map(&name, version), &CONFIG_MAP));
            assert_eq!(changed.capacity(), changed.len());
            assert_eq!(protobuf::resource_version(&changed), version);
        }
    }
}

#[test]
fn metadata_is_sliced_out() {
    let object = config_map("a", "1");
    let stored = encoded(&object, &CONFIG_MAP);
    assert_eq!(protobuf::metadata(&stored), encoded(object.get("metadata").unwrap(), &OBJECT_META));
    assert_eq!(protobuf::partial_metadata(&stored), encoded(&object, &PARTIAL_OBJECT_METADATA));
}

#[test]
fn a_list_is_spliced() {
    let items = vec![config_map("a", "1"), config_map(&"b".repeat(200), "2")];
    let mut list = Vec::new();
    ListMeta { resource_version: "2", continue_token: "t", remaining_item_count: Some(3) }.encode(&mut list);
    for message in items.iter().map(|item| encoded(item, &CONFIG_MAP)) {
        let end = list.len() + protobuf::item_len(message.len());
        protobuf::item_head(message.len(), &mut list);
        list.extend(message);
        assert_eq!(list.len(), end);
    }
    let metadata = value!({"resourceVersion": "2", "continue": "t", "remainingItemCount": 3});
    assert_eq!(list, encoded(&value!({"metadata": metadata, "items": items}), &CONFIG_MAP_LIST));
}

#[test]
fn a_watch_event_holds_an_envelope() {
    let mut frame = Vec::new();
    protobuf::watch_event("ADDED", TYPE_META, b"\x0a\x00", &mut frame);
    let (head, object) = frame.split_at(15);
    assert_eq!(head, b"\0\0\0\x28\x0a\x05ADDED\x12\x1f\x0a\x1d");
    assert_eq!(object, b"k8s\0\x0a\x0f\x0a\x02v1\x12\x09ConfigMap\x12\x02\x0a\x00\x1a\x00\x22\x00");
    assert_eq!(
        Envelope::open(object),
        Ok(Envelope { api_version: "v1", kind: "ConfigMap", message: b"\x0a\x00" })
    );
    assert!([&b""[..], b"k8s\0", b"{}", &object[..20]].iter().all(|bytes| Envelope::open(bytes).is_err()));
}
