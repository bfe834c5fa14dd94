//! The parts of an object that others are likely to have too, so that the store can hold them once.
//!
//! FieldsV1 is half of a Pod's bytes. It names fields and not their values, so it is alike in all Pods of
//! one shape, but for the few list keys that are identities.

use std::ops::Range;
use std::sync::LazyLock;

use keelson_object::protobuf;
use memchr::memmem::Finder;

/// A smaller object has too little to share.
const SMALLEST_OBJECT: usize = 1024;
const LEAST_SHARE: usize = 16;

/// How the key of an owner reference and that of a Pod's address begin.
static IDENTITIES: LazyLock<[Finder<'static>; 2]> =
    LazyLock::new(|| [br#"{\"uid\":"#.as_slice(), br#"{\"ip\":"#].map(Finder::new));

pub(crate) fn in_message(message: &[u8]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    if message.len() < SMALLEST_OBJECT {
        return ranges;
    }
    for fields in protobuf::fields_v1(message) {
        let base = fields.as_ptr().addr() - message.as_ptr().addr();
        let mut keys: Vec<_> = IDENTITIES.iter().flat_map(|identity| identity.find_iter(fields)).collect();
        keys.sort_unstable();
        let mut start = 0;
        for key in keys {
            ranges.push(base + start..base + key);
            start = key + fields.get(key..).and_then(|rest| memchr::memchr(b'}', rest)).unwrap_or_default();
        }
        ranges.push(base + start..base + fields.len());
    }
    // Each read of an object that shares is a copy, which a few fields in a large one are not worth.
    if ranges.iter().map(Range::len).sum::<usize>() < message.len() / LEAST_SHARE {
        ranges.clear();
    }
    ranges
}

#[cfg(test)]
mod tests {
    use keelson_object::json;
    use keelson_types::core::v1::POD;

    use super::*;

    #[test]
    fn pods_that_differ_in_owner_and_address_repeat_the_rest_of_their_fields() {
        let repeated = |owner: &str, address: &str| {
            let pod = r#"{"metadata": {"name": "NAME", "managedFields": [
                {"fieldsV1": {"f:metadata": {"f:ownerReferences": {"k:{\"uid\":\"OWNER\"}": {}}}, "f:spec": {}}},
                {"fieldsV1": {"f:status": {"f:podIPs": {"k:{\"ip\":\"ADDRESS\"}": {}}}}}]}}"#;
            let pod =
                pod.replace("NAME", &"n".repeat(1024)).replace("OWNER", owner).replace("ADDRESS", address);
            let mut message = Vec::new();
            protobuf::encode(&json::decode(pod.as_bytes(), &POD).unwrap().value, &POD, &mut message);
            let text =
                |range| String::from_utf8(message.get::<Range<usize>>(range).unwrap().to_vec()).unwrap();
            in_message(&message).into_iter().map(text).collect::<Vec<_>>()
        };
        let expected = [
            r#"{"f:metadata":{"f:ownerReferences":{"k:"#,
            r#"}":{}}},"f:spec":{}}"#,
            r#"{"f:status":{"f:podIPs":{"k:"#,
            r#"}":{}}}}"#,
        ];
        assert_eq!(repeated("a", "10.0.0.1"), expected);
        assert_eq!(repeated("another", "fd00::1"), expected);
    }
}
