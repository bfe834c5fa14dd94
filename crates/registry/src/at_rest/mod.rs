//! The forms in which stock keeps built-in objects in etcd, where they differ from what is held here.

mod definition;
mod earlier;
mod go_json;
mod ingress;

use bytes::Bytes;
pub(crate) use earlier::Earlier;
use keelson_kinds::{Resource, Storage};
use keelson_object::{Schema, Value, json, normalize, protobuf, yaml};
use keelson_store::etcd::Format;

use crate::{codec, custom, version};

/// How an object is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Form<'a> {
    pub(crate) format: Format,
    pub(crate) api_version: &'a str,
}

impl<'a> Form<'a> {
    /// What a write hands to the store.
    pub(crate) fn held(resource: &'a Resource) -> Self {
        Self { format: Format::Protobuf, api_version: &resource.api_version }
    }

    /// What stock writes, when its `--storage-media-type` is `format`.
    pub(crate) fn in_etcd(resource: &'a Resource, format: Format) -> Self {
        match resource.plural.as_str() {
            _ if custom::defines(resource) => Self { format: Format::Json, api_version: definition::V1BETA1 },
            "apiservices" => Self { format: Format::Json, ..Self::held(resource) },
            _ => match &resource.storage {
                Storage::Collection { at_rest, .. } => Self { format, api_version: at_rest },
                _ => Self { format, ..Self::held(resource) },
            },
        }
    }
}

/// Gives the object in the version of `resource`, and tells whether it was in the form `expected`.
pub(crate) fn read(
    resource: &Resource,
    earlier: &Earlier,
    stored: &[u8],
    expected: Form<'_>,
) -> Result<(Value, bool), String> {
    let enveloped =
        protobuf::Envelope::open(stored).ok().and_then(|it| earlier.find(resource, it.api_version));
    let (mut object, format) = decode(stored, &enveloped.unwrap_or(resource).schema)?;
    let found = codec::type_meta_of(&object);
    let is_expected = Form { format, api_version: found.api_version } == expected;
    match found.api_version {
        _ if found.kind != resource.kind => {
            return Err(format!("it is a {:?}, not a {}", found.kind, resource.kind));
        }
        definition::V1BETA1 if format != Format::Protobuf => definition::upgrade(&mut object),
        version if ingress::is_early(version, found.kind) => ingress::upgrade(&mut object, stored)?,
        version if version == resource.api_version => {}
        name => {
            let found = earlier.find(resource, name);
            let found = found.ok_or_else(|| format!("it is stored as {name:?}, which is not known"))?;
            normalize(&mut object, &found.schema).map_err(|error| error.to_string())?;
            earlier::keep_meaning(&mut object);
            found.rules.default(&mut object);
            object = version::to_stored(found, object).map_err(|status| status.to_string())?;
        }
    }
    object.ensure_map().insert("apiVersion", &resource.api_version);
    normalize(&mut object, &resource.schema).map_err(|error| error.to_string())?;
    Ok((object, is_expected))
}

/// `object` is in the version of `resource`.
pub(crate) fn write(
    resource: &Resource,
    earlier: &Earlier,
    object: Value,
    form: Form<'_>,
) -> Result<Bytes, String> {
    let written = earlier.find(resource, form.api_version).unwrap_or(resource);
    Ok(encode(written, &version::from_stored(written, object).map_err(|status| status.to_string())?, form))
}

fn encode(resource: &Resource, object: &Value, form: Form<'_>) -> Bytes {
    let mut text = Vec::new();
    match form.format {
        Format::Protobuf => return codec::encode_as(&resource.schema, object),
        Format::Yaml => yaml::encode(object, &mut text),
        Format::Json if form.api_version == definition::V1BETA1 => {
            definition::write(object, &resource.schema, &mut text)
        }
        Format::Json => go_json::write(object, &resource.schema, &mut text),
    }
    text.extend((form.format == Format::Json).then_some(b'\n'));
    text.into()
}

/// The tree has its `apiVersion` and `kind`. One that was text is not normalized.
pub(crate) fn decode(stored: &[u8], schema: &Schema) -> Result<(Value, Format), String> {
    let decoded = match stored {
        [b'{', ..] => json::parse(stored).map(|object| (object, Format::Json)),
        _ if stored.starts_with(protobuf::MAGIC) => protobuf::Envelope::open(stored).and_then(|envelope| {
            let mut object = protobuf::decode(envelope.message, schema)?;
            object.ensure_map().insert("apiVersion", envelope.api_version);
            object.ensure_map().insert("kind", envelope.kind);
            Ok((object, Format::Protobuf))
        }),
        // The parser's message could quote the value, which may be a Secret.
        _ => {
            let object = yaml::parse(stored).ok().filter(|object| object.get("kind").is_some());
            return Ok((object.ok_or("it is not protobuf, JSON or YAML")?, Format::Yaml));
        }
    };
    decoded.map_err(|error| error.to_string())
}
