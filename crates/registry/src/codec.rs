//! The two forms of an object's bytes.
//!
//! A built-in one is stored as stock stores it: protobuf in its envelope, with no resourceVersion. It is served
//! as the bare message, defaulted and with its resourceVersion, so that a list can splice it.
//! A custom resource is JSON in both forms, and gains only its resourceVersion.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use keelson_kinds::Resource;
use keelson_object::{Schema, Str, TypeMeta, Value, json, protobuf, value};
use keelson_store::etcd::Format;
use keelson_store::{Attributes, Backend, Codec, Entry, Key, Loaded, Revision};
use keelson_types::core::v1::RANGE_ALLOCATION;
use keelson_types::meta;

use crate::at_rest::{self, Earlier, Form};
use crate::sharing::ADDRESS_LEASES;
use crate::{Catalog, custom, metadata, metadata_mut, repetition, version};

/// Among a custom resource's fields, the edition under which its entry was made. No selector can name it.
const EDITION: &str = "edition";

/// The attribute of an entry that is served with defaults which its last write did not give it. The next
/// write is committed even if it changes nothing, as it is on stock.
const STALE: &str = "stale";

/// The collection of the records in which node ports and addresses are allocated.
pub(crate) const RANGES: &str = "ranges";

pub(crate) struct ObjectCodec {
    by_prefix: HashMap<Str, Arc<Resource>>,
    earlier: Earlier,
    /// How etcd is written to, if that is the back end.
    format: Option<Format>,
    /// Stands for the defaults and the selectable fields of the built-in kinds.
    rules: u64,
}

/// For copying objects into a back end without serving them.
pub fn codec_for(catalog: &Catalog, backend: &Backend) -> Arc<dyn Codec> {
    Arc::new(ObjectCodec::new(catalog, backend))
}

impl ObjectCodec {
    pub(crate) fn new(catalog: &Catalog, backend: &Backend) -> Self {
        let stored = catalog.built_in().iter().filter_map(|it| Some((it.prefix()?.clone(), it.clone())));
        let format = if let Backend::Etcd(settings) = backend { Some(settings.format) } else { None };
        let rules = (env!("CARGO_PKG_VERSION"), catalog.gates());
        let rules = BuildHasherDefault::<DefaultHasher>::new().hash_one(rules);
        Self { by_prefix: stored.collect(), earlier: Earlier::of(catalog), format, rules }
    }

    /// The form in which a write would store an object.
    fn form<'a>(&self, resource: &'a Resource) -> Form<'a> {
        self.format.map_or(Form::held(resource), |format| Form::in_etcd(resource, format))
    }

    /// A custom resource, or a record of the server's own, such as the node ports that are taken.
    fn load_unlisted(&self, collection: &str, stored: &[u8], revision: Revision) -> Result<Loaded, String> {
        let plain = |bytes| Loaded {
            bytes: self.stamp(collection, bytes, revision),
            attributes: Attributes::default(),
        };
        if collection == RANGES {
            let record =
                version::normalized(at_rest::decode(stored, &RANGE_ALLOCATION)?.0, &RANGE_ALLOCATION);
            return Ok(plain(&encode_as(&RANGE_ALLOCATION, &record.map_err(|status| status.to_string())?)));
        }
        if !collection.contains('/') {
            return Ok(plain(stored));
        }
        if !is_json(stored)
            || (self.format.is_some() && serde_json::from_slice::<serde::de::IgnoredAny>(stored).is_err())
        {
            return Err("it is not a JSON object".into());
        }
        // Its definition may not be loaded yet. All that depends on that waits for the first read.
        let labels = json::member(stored, "metadata").and_then(|metadata| json::member(metadata, "labels"));
        let labels = json::parse(labels.unwrap_or(b"{}")).map_err(|error| error.to_string())?;
        let labels = labels.as_map().into_iter().flat_map(|labels| labels.iter());
        let labels = labels.map(|(key, value)| (key, value.as_str().unwrap_or_default()));
        let attributes = Attributes::new(labels, std::iter::empty::<(&str, &str)>());
        Ok(Loaded { attributes, ..plain(stored.trim_ascii_end()) })
    }
}

impl Codec for ObjectCodec {
    fn load(&self, collection: &str, stored: &[u8], revision: Revision) -> Result<Loaded, String> {
        let Some(resource) = self.by_prefix.get(collection) else {
            return self.load_unlisted(collection, stored, revision);
        };
        let form = self.form(resource);
        let envelope = protobuf::Envelope::open(stored).ok();
        let held = envelope.filter(|it| it.api_version == resource.api_version && it.kind == resource.kind);
        let (mut object, undefaulted, is_in_form) = match held {
            Some(envelope) => {
                let (stamped, is_in_form) =
                    (self.stamp(collection, stored, revision), form == Form::held(resource));
                // What etcd holds has no checksum of ours, so all of it must be read.
                if custom::defines(resource)
                    && self.format.is_none()
                    && let Some(outline) = custom::outline::if_defaulted(resource, envelope.message)
                {
                    return Ok(Loaded { bytes: stamped, attributes: attributes(resource, &outline, false) });
                }
                let object = protobuf::decode(envelope.message, &resource.schema)
                    .map_err(|error| error.to_string())?;
                (object, stamped, is_in_form)
            }
            None => {
                let (object, is_in_form) = at_rest::read(resource, &self.earlier, stored, form)?;
                let stamped = self.stamp(collection, &encode(resource, &object), revision);
                (object, stamped, is_in_form)
            }
        };
        resource.rules.default(&mut object);
        metadata_mut(&mut object).resource_version().set(revision.to_string());
        let mut bytes = Vec::with_capacity(undefaulted.len());
        protobuf::encode(&object, &resource.schema, &mut bytes);
        let stale = !is_in_form || bytes != undefaulted;
        Ok(Loaded {
            bytes: bytes.into_boxed_slice().into(),
            attributes: attributes(resource, &object, stale),
        })
    }

    fn stored(&self, collection: &str, served: &Bytes) -> Bytes {
        let (message, mut stored) = (stamped(served, ""), Vec::new());
        let type_meta = match self.by_prefix.get(collection) {
            Some(resource) => type_meta(resource),
            None if collection == RANGES => TypeMeta { api_version: "v1", kind: "RangeAllocation" },
            None => return message,
        };
        protobuf::wrap(type_meta, &message, &mut stored);
        stored.into()
    }

    fn export(&self, collection: &str, bytes: &Bytes) -> Result<Bytes, String> {
        Ok(match self.by_prefix.get(collection) {
            Some(resource) if self.form(resource) != Form::held(resource) => at_rest::write(
                resource,
                &self.earlier,
                decode(resource, message_of(bytes)),
                self.form(resource),
            )?,
            None if is_json(bytes) => [bytes.trim_ascii_end(), b"\n"].concat().into(),
            _ => bytes.clone(),
        })
    }

    fn adopt(&self, collection: &str, stored: Bytes) -> Result<Bytes, String> {
        let Some(resource) = self.by_prefix.get(collection) else {
            return self
                .load_unlisted(collection, &stored, Revision(1))
                .and_then(|_| self.export(collection, &stored));
        };
        match at_rest::read(resource, &self.earlier, &stored, self.form(resource))? {
            (_, true) => Ok(stored),
            (object, false) => self.export(collection, &encode(resource, &object)),
        }
    }

    fn locate<'a>(&self, path: &'a str) -> Option<(&'a str, Key)> {
        let mut cuts = path.match_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..]));
        let (short, long) = (cuts.next()?, cuts.next());
        for (collection, rest) in long.into_iter().chain([short]) {
            if let Some(resource) = self.by_prefix.get(collection) {
                let key = Key::parse(rest).filter(|key| key.namespace().is_empty() != resource.namespaced)?;
                return Some((collection, key));
            }
        }
        // Only the group of a custom resource has a dot.
        let is_record = [RANGES, ADDRESS_LEASES].contains(&short.0);
        let (collection, rest) = if is_record { short } else { long.filter(|_| short.0.contains('.'))? };
        Some((collection, Key::parse(rest)?))
    }

    fn resource_of<'a>(&'a self, collection: &'a str) -> (&'a str, &'a str) {
        match self.by_prefix.get(collection) {
            Some(resource) => (&resource.group, &resource.plural),
            None => collection.split_once('/').unwrap_or(("", collection)),
        }
    }

    fn stamp(&self, _collection: &str, bytes: &[u8], revision: Revision) -> Bytes {
        stamped(bytes, itoa::Buffer::new().format(revision.0))
    }

    fn rules(&self, collection: &str) -> Option<u64> {
        self.by_prefix.contains_key(collection).then_some(self.rules)
    }

    fn repeated(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        if is_json(bytes) { Vec::new() } else { repetition::in_message(bytes) }
    }

    fn indexed_field(&self, collection: &str) -> Option<&'static str> {
        self.by_prefix.get(collection)?.rules.behaviour().indexed_field
    }
}

/// The stored form of an object that has no resourceVersion.
pub(crate) fn encode(resource: &Resource, object: &Value) -> Bytes {
    if resource.custom().is_some() {
        return json::to_vec(object).into();
    }
    encode_as(&resource.schema, object)
}

pub(crate) fn encode_as(schema: &Schema, object: &Value) -> Bytes {
    let (mut message, mut stored) = (Vec::with_capacity(1024), Vec::new());
    protobuf::encode(object, schema, &mut message);
    protobuf::wrap(type_meta_of(object), &message, &mut stored);
    stored.into()
}

/// The served form of either form, with `version` as its resourceVersion, or with none if that is empty.
pub(crate) fn stamped(bytes: &[u8], version: &str) -> Bytes {
    let stamp = if is_json(bytes) { json::with_resource_version } else { protobuf::with_resource_version };
    stamp(message_of(bytes), version).into()
}

/// No message begins with a brace, which would open a group.
fn is_json(bytes: &[u8]) -> bool {
    bytes.starts_with(b"{")
}

/// Whether the entry is as `resource` serves it.
pub(crate) fn is_current(resource: &Resource, entry: &Entry) -> bool {
    resource.custom().is_none_or(|custom| entry.field(EDITION) == itoa::Buffer::new().format(custom.edition))
}

pub(crate) fn is_stale(entry: &Entry) -> bool {
    !entry.field(STALE).is_empty()
}

/// The `ObjectMeta` of a custom resource, or those of its members that are `wanted`.
pub(crate) fn custom_metadata(object: &[u8], wanted: impl Fn(&[u8]) -> bool) -> Value {
    let mut text = b"{".to_vec();
    for (key, value) in json::members(json::member(object, "metadata").unwrap_or_default()) {
        if wanted(key) {
            text.extend((text.len() > 1).then_some(b','));
            [b"\"", key, b"\":", value].iter().for_each(|part| text.extend_from_slice(part));
        }
    }
    text.push(b'}');
    decode_json(&meta::v1::OBJECT_META, &text)
}

/// The protobuf message of a PartialObjectMetadata.
pub(crate) fn partial_message(metadata: Value) -> Vec<u8> {
    let mut message = Vec::new();
    protobuf::encode(&value!({"metadata": metadata}), &meta::v1::PARTIAL_OBJECT_METADATA, &mut message);
    message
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
    if resource.custom().is_some() {
        return decode_json(&resource.schema, message);
    }
    let mut object = decode_as(&resource.schema, message);
    let members = object.ensure_map();
    members.insert("apiVersion", &resource.api_version);
    members.insert("kind", &resource.kind);
    object
}

/// Decodes bytes that this server encoded, and whose checksum it verified, so that nothing can fail.
pub(crate) fn decode_as(schema: &Schema, message: &[u8]) -> Value {
    protobuf::decode_stored(message, schema).unwrap_or_else(undecodable)
}

/// Without a schema, managedFields count towards the depth, which only the parser leaves room for.
pub(crate) fn parse_json(text: &[u8]) -> Value {
    json::parse(text).unwrap_or_else(undecodable)
}

fn decode_json(schema: &Schema, text: &[u8]) -> Value {
    json::decode(text, schema).map_or_else(undecodable, |decoded| decoded.value)
}

fn undecodable(error: keelson_object::DecodeError) -> Value {
    tracing::error!(%error, "an object in memory does not decode");
    Value::Null
}

/// An object of another version than `resource` gets only its labels, and is redone when it is read.
pub(crate) fn attributes(resource: &Resource, object: &Value, stale: bool) -> Attributes {
    let custom = resource.custom();
    let is_own = custom.is_none() || type_meta_of(object).api_version == resource.api_version;
    let fields = if is_own { resource.rules.selectable_fields(object) } else { Vec::new() };
    let mut digits = itoa::Buffer::new();
    let edition = custom.filter(|_| is_own).map(|custom| (EDITION, digits.format(custom.edition)));
    let fields = edition.into_iter().chain(fields.iter().map(|(name, value)| (&**name, value.as_str())));
    Attributes::new(metadata(object).labels().strings(), fields.chain(stale.then_some((STALE, "true"))))
}

#[cfg(test)]
mod tests {
    use keelson_store::etcd::Settings;

    use super::*;

    #[test]
    fn a_definition_from_etcd_is_refused_if_its_schema_is_damaged() {
        let catalog = Catalog::default();
        let definitions = catalog.built_in().iter().find(|it| custom::defines(it)).unwrap();
        let version =
            value!({"name": "v1", "storage": true, "schema": {"openAPIV3Schema": {"default": "sound"}}});
        let mut definition = value!({"metadata": {"name": "a"}, "spec": {"versions": [version]}});
        crate::BodyType::of(definitions, "").label(&mut definition);
        definitions.rules.default(&mut definition);
        let mut stored = encode(definitions, &definition).to_vec();
        let codec = ObjectCodec::new(&catalog, &Backend::Etcd(Settings::new(Vec::new())));
        let loads = |stored: &[u8]| codec.load(definitions.prefix().unwrap(), stored, Revision(1)).is_ok();
        assert!(loads(&stored));
        let at = stored.windows(5).position(|part| part == b"sound").unwrap();
        stored[at] = b'"';
        assert!(!loads(&stored));
    }
}
