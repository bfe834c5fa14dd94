//! The encodings in which objects and lists are asked for.

use std::collections::HashMap;

use anyhow::{Context, Result};
use keelson_object::protobuf::{self, Envelope};
use keelson_object::{Schema, Value, json, yaml};
use prost::encoding::{decode_key, decode_varint};
use serde_json::value::RawValue;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Json,
    Protobuf,
    Yaml,
    Table,
    /// Lists of metadata in protobuf, as the garbage collector asks for.
    Metadata,
}

impl Format {
    pub(super) fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Protobuf => "application/vnd.kubernetes.protobuf",
            Self::Yaml => "application/yaml",
            Self::Table => "application/json;as=Table;v=v1;g=meta.k8s.io",
            Self::Metadata => {
                "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
            }
        }
    }

    pub(super) fn encode(self, object: &Value) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match self {
            Self::Json | Self::Table => bytes = json::to_vec(object),
            Self::Yaml => yaml::encode(object, &mut bytes),
            Self::Protobuf | Self::Metadata => {
                let name = |key| object.get(key).and_then(Value::as_str).context("the object has no kind");
                let (api_version, kind, mut message) = (name("apiVersion")?, name("kind")?, Vec::new());
                protobuf::encode(object, schema(api_version, kind)?, &mut message);
                protobuf::wrap(protobuf::TypeMeta { api_version, kind }, &message, &mut bytes);
            }
        }
        Ok(bytes)
    }

    pub(super) fn decode(self, body: &[u8]) -> Result<Value> {
        Ok(match self {
            Self::Json | Self::Table => json::parse(body)?,
            Self::Yaml => yaml::parse(body)?,
            Self::Protobuf | Self::Metadata => {
                let Envelope { api_version, kind, message } = Envelope::open(body)?;
                let mut object = protobuf::decode(message, schema(api_version, kind)?)?;
                object.ensure_map().insert("apiVersion", api_version);
                object.ensure_map().insert("kind", kind);
                object
            }
        })
    }

    /// Items are decoded one by one, as a list is too large for one tree.
    pub(super) fn each_item(self, list: &[u8], mut visit: impl FnMut(Value) -> Result<()>) -> Result<()> {
        match self {
            Self::Json | Self::Table => {
                let members: HashMap<&str, &RawValue> = serde_json::from_slice(list)?;
                let items = members.get(if self == Self::Table { "rows" } else { "items" });
                let items: Vec<&RawValue> =
                    serde_json::from_str(items.context("the list has no items")?.get())?;
                items.into_iter().try_for_each(|item| visit(json::parse(item.get().as_bytes())?))
            }
            Self::Yaml => {
                let list = yaml::parse(list)?;
                let items = list.get("items").and_then(Value::as_list).context("the list has no items")?;
                items.iter().cloned().try_for_each(visit)
            }
            Self::Protobuf | Self::Metadata => {
                let Envelope { api_version, kind, message } = Envelope::open(list)?;
                let schema = schema(api_version, kind.strip_suffix("List").context("this is no list")?)?;
                fields(message, 2)?.into_iter().try_for_each(|item| visit(protobuf::decode(item, schema)?))
            }
        }
    }
}

/// The strings or messages with this number in a protobuf message.
pub(super) fn fields(mut message: &[u8], wanted: u32) -> Result<Vec<&[u8]>> {
    let mut found = Vec::new();
    while !message.is_empty() {
        let (number, wire_type) = decode_key(&mut message)?;
        let length = usize::try_from(decode_varint(&mut message)?)?;
        if wire_type != prost::encoding::WireType::Varint {
            let payload = message.split_off(..length).context("a message is cut short")?;
            found.extend((number == wanted).then_some(payload));
        }
    }
    Ok(found)
}

pub(super) fn field(message: &[u8], number: u32) -> Result<&[u8]> {
    Ok(fields(message, number)?.pop().unwrap_or_default())
}

fn schema(api_version: &str, kind: &str) -> Result<&'static Schema> {
    Ok(keelson_types::kind_of(api_version, kind)
        .with_context(|| format!("{api_version} has no {kind}"))?
        .schema)
}
