//! Working on encoded objects as bytes: envelopes, lists, watch events and the resourceVersion.

use super::wire::{self, Fields, Malformed, Payload, field_len, put_bytes, put_head, put_int, put_nested};
use crate::decoding::DecodeError;

/// What an envelope begins with.
pub const MAGIC: &[u8] = b"k8s\0";

/// What follows the message in an envelope: an empty content encoding and content type.
pub const ENVELOPE_TAIL: &[u8] = b"\x1a\x00\x22\x00";

/// In every object and list.
const METADATA: u32 = 1;
/// In every list.
const ITEMS: u32 = 2;
/// In ObjectMeta.
const RESOURCE_VERSION: u32 = 6;
const MANAGED_FIELDS: u32 = 17;
/// In ManagedFieldsEntry.
const FIELDS_V1: usize = 7;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypeMeta<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
}

impl TypeMeta<'_> {
    fn encoded_len(self) -> usize {
        field_len(self.api_version.len()) + field_len(self.kind.len())
    }

    fn envelope_len(self, message_len: usize) -> usize {
        MAGIC.len() + field_len(self.encoded_len()) + field_len(message_len) + ENVELOPE_TAIL.len()
    }
}

/// A message, and what it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub message: &'a [u8],
}

impl<'a> Envelope<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let body = bytes.strip_prefix(MAGIC).filter(|body| !body.is_empty());
        let body =
            body.ok_or_else(|| DecodeError::new("invalid protobuf: expected k8s\\0 and then an object"))?;
        let [type_meta, message] = wire::first_fields(body)?;
        let [api_version, kind] = wire::first_fields(wire::bytes_or_empty(type_meta)?)?;
        let text = |payload| str::from_utf8(wire::bytes_or_empty(payload)?).map_err(|_| Malformed);
        Ok(Self {
            api_version: text(api_version)?,
            kind: text(kind)?,
            message: wire::bytes_or_empty(message)?,
        })
    }
}

/// Appends `message` in its envelope.
pub fn wrap(type_meta: TypeMeta<'_>, message: &[u8], out: &mut Vec<u8>) {
    out.reserve(type_meta.envelope_len(message.len()));
    envelope_head(type_meta, message.len(), out);
    out.extend_from_slice(message);
    out.extend_from_slice(ENVELOPE_TAIL);
}

/// Begins an envelope. A message of `message_len` bytes and [`ENVELOPE_TAIL`] must follow.
pub fn envelope_head(type_meta: TypeMeta<'_>, message_len: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(MAGIC);
    put_head(1, type_meta.encoded_len(), out);
    put_bytes(1, type_meta.api_version.as_bytes(), out);
    put_bytes(2, type_meta.kind.as_bytes(), out);
    put_head(2, message_len, out);
}

/// The start of a list's message. Each item follows it, after its [`item_head`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ListMeta<'a> {
    pub resource_version: &'a str,
    pub continue_token: &'a str,
    pub remaining_item_count: Option<i64>,
}

impl ListMeta<'_> {
    pub fn encode(self, out: &mut Vec<u8>) {
        put_nested(METADATA, out, |out| {
            for (number, text) in (1..).zip(["", self.resource_version, self.continue_token]) {
                put_bytes(number, text.as_bytes(), out);
            }
            if let Some(count) = self.remaining_item_count {
                put_int(4, count, out);
            }
        });
    }
}

/// Begins an item of a list. A message of `message_len` bytes must follow.
pub fn item_head(message_len: usize, out: &mut Vec<u8>) {
    put_head(ITEMS, message_len, out);
}

/// What an item adds to its list's message, head included.
pub fn item_len(message_len: usize) -> usize {
    field_len(message_len)
}

/// Appends one frame of a watch: its length, then an event such as `ADDED` with its object in an envelope.
pub fn watch_event(event_type: &str, type_meta: TypeMeta<'_>, message: &[u8], out: &mut Vec<u8>) {
    let object_len = type_meta.envelope_len(message.len());
    let event_len = field_len(event_type.len()) + field_len(field_len(object_len));
    out.reserve(4 + event_len);
    out.extend_from_slice(&(event_len as u32).to_be_bytes());
    put_bytes(1, event_type.as_bytes(), out);
    put_head(2, field_len(object_len), out);
    put_head(1, object_len, out);
    wrap(type_meta, message, out);
}

/// The ObjectMeta message of a stored object.
pub fn metadata(message: &[u8]) -> &[u8] {
    split_metadata(message).0
}

/// The start of a stored object, which is the whole message of its PartialObjectMetadata.
pub fn partial_metadata(message: &[u8]) -> &[u8] {
    &message[..message.len() - split_metadata(message).1.len()]
}

/// A stored object's resourceVersion, or `""`.
pub fn resource_version(message: &[u8]) -> &str {
    str::from_utf8(split_resource_version(metadata(message)).1).unwrap_or_default()
}

/// The JSON of each manager's FieldsV1 in a stored object.
pub fn fields_v1(message: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut fields = Fields(metadata(message));
    let all = std::iter::from_fn(move || fields.next().ok().flatten());
    all.filter(|(number, _)| *number == MANAGED_FIELDS).filter_map(|(_, entry)| {
        let [.., wrapped] = wire::first_fields::<FIELDS_V1>(entry.bytes().ok()?).ok()?;
        wire::wrapped_text(wrapped?.bytes().ok()?).ok()?
    })
}

/// A copy of a stored object with another resourceVersion, or with none for `""`. It has no spare capacity.
pub fn with_resource_version(message: &[u8], version: &str) -> Vec<u8> {
    let (metadata, rest) = split_metadata(message);
    let (before, _, after) = split_resource_version(metadata);
    let metadata_len = before.len() + field_len(version.len()) + after.len();
    let mut out = Vec::with_capacity(field_len(metadata_len) + rest.len());
    put_head(METADATA, metadata_len, &mut out);
    out.extend_from_slice(before);
    put_bytes(RESOURCE_VERSION, version.as_bytes(), &mut out);
    out.extend_from_slice(after);
    out.extend_from_slice(rest);
    out
}

/// The metadata, and the fields after it.
fn split_metadata(message: &[u8]) -> (&[u8], &[u8]) {
    let mut fields = Fields(message);
    match fields.next() {
        Ok(Some((METADATA, Payload::Bytes(metadata)))) => (metadata, fields.0),
        _ => (&[], message),
    }
}

/// The fields before the resourceVersion, its text, and the fields after it.
fn split_resource_version(metadata: &[u8]) -> (&[u8], &[u8], &[u8]) {
    let mut fields = Fields(metadata);
    loop {
        let (before, rest) = metadata.split_at(metadata.len() - fields.0.len());
        match fields.next() {
            Ok(Some((..RESOURCE_VERSION, _))) => {}
            Ok(Some((RESOURCE_VERSION, Payload::Bytes(version)))) => return (before, version, fields.0),
            _ => return (before, &[], rest),
        }
    }
}
