//! The two forms of a built-in object's bytes.
//!
//! It is stored as stock stores it: protobuf in its envelope, with no resourceVersion. It is served
//! as the bare message, defaulted and with its resourceVersion, so that a list can splice it.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use keelson_kinds::{Resource, Storage};
use keelson_object::{Schema, Str, TypeMeta, Value, protobuf};
use keelson_store::{Attributes, Codec, Loaded, Revision};

use crate::{Catalog, metadata, metadata_mut};

pub(crate) struct BuiltInCodec {
    by_prefix: HashMap<Str, Arc<Resource>>,
}

impl BuiltInCodec {
    pub(crate) fn new(catalog: &Catalog) -> Self {
        let stored = catalog.resources().iter().filter_map(|resource| match &resource.storage {
            Storage::Collection { prefix } => Some((prefix.clone(), resource.clone())),
            _ => None,
        });
        Self { by_prefix: stored.collect() }
    }
}

impl Codec for BuiltInCodec {
    fn load(&self, collection: &str, stored: &[u8], revision: Revision) -> Result<Loaded, String> {
        let envelope = protobuf::Envelope::open(stored).map_err(|error| error.to_string())?;
        let Some(resource) = self.by_prefix.get(collection) else {
            // A record of the server's own, such as the node ports that are taken.
            return Ok(Loaded {
                bytes: self.stamp(collection, stored, revision),
                attributes: Attributes::default(),
            });
        };
        if envelope.api_version != resource.api_version || envelope.kind != resource.kind {
            return Err(format!("it is a {} of {}", envelope.kind, envelope.api_version));
        }
        let mut object =
            protobuf::decode(envelope.message, &resource.schema).map_err(|error| error.to_string())?;
        resource.rules.default(&mut object);
        metadata_mut(&mut object).resource_version().set(revision.to_string());
        let mut bytes = Vec::with_capacity(stored.len());
        protobuf::encode(&object, &resource.schema, &mut bytes);
        Ok(Loaded { bytes: bytes.into_boxed_slice().into(), attributes: attributes(resource, &object) })
    }

    fn stamp(&self, _collection: &str, bytes: &[u8], revision: Revision) -> Bytes {
        protobuf::with_resource_version(message_of(bytes), itoa::Buffer::new().format(revision.0)).into()
    }

    fn indexed_field(&self, collection: &str) -> Option<&'static str> {
        self.by_prefix.get(collection)?.rules.behaviour().indexed_field
    }
}

/// The stored form of an object that has no resourceVersion.
pub(crate) fn encode(object: &Value, schema: &Schema) -> Bytes {
    let (mut message, mut stored) = (Vec::with_capacity(1024), Vec::new());
    protobuf::encode(object, schema, &mut message);
    protobuf::wrap(type_meta_of(object), &message, &mut stored);
    stored.into()
}

pub(crate) fn type_meta(resource: &Resource) -> TypeMeta<'_> {
    TypeMeta { api_version: &resource.api_version, kind: &resource.kind }
}

pub(crate) fn type_meta_of(object: &Value) -> TypeMeta<'_> {
    let text = |field| object.get(field).and_then(Value::as_str).unwrap_or_default();
    TypeMeta { api_version: text("apiVersion"), kind: text("kind") }
}

/// The bare message in either form. No message begins as an envelope does.
pub(crate) fn message_of(bytes: &[u8]) -> &[u8] {
    let envelope = bytes.starts_with(protobuf::MAGIC).then(|| protobuf::Envelope::open(bytes));
    envelope.and_then(Result::ok).map_or(bytes, |envelope| envelope.message)
}

/// The whole tree of a served message.
pub(crate) fn decode(resource: &Resource, message: &[u8]) -> Value {
    let mut object = decode_as(&resource.schema, message);
    let members = object.ensure_map();
    members.insert("apiVersion", &resource.api_version);
    members.insert("kind", &resource.kind);
    object
}

/// Decodes bytes that this server encoded, and whose checksum it verified, so that nothing can fail.
pub(crate) fn decode_as(schema: &Schema, message: &[u8]) -> Value {
    protobuf::decode_stored(message, schema).unwrap_or_else(|error| {
        tracing::error!(%error, "an object in memory does not decode");
        Value::Null
    })
}

pub(crate) fn attributes(resource: &Resource, object: &Value) -> Attributes {
    let fields = resource.rules.selectable_fields(object);
    Attributes::new(
        metadata(object).labels().strings(),
        fields.iter().map(|(name, value)| (*name, value.as_str())),
    )
}
