//! An object on its way to a client.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use jiff::Timestamp;
use keelson_kinds::{Excerpt, Resource, Row, Storage};
use keelson_object::schema::Shared;
use keelson_object::{DecodeError, Details, Schema, Status, Str, TypeMeta, Value, json, protobuf, value};
use keelson_store::{Body, Entry};
use keelson_types::meta;

use crate::{codec, metadata_mut, version};

/// It is the stored bytes wherever it can be, so that answering builds no tree.
#[derive(Clone)]
pub struct Served(Form);

#[derive(Clone)]
enum Form {
    Message {
        resource: Arc<Resource>,
        message: Message,
    },
    /// A custom resource.
    Json {
        resource: Arc<Resource>,
        text: Bytes,
    },
    Tree {
        object: Value,
        schema: Shared<Schema>,
    },
}

/// An entry's bytes, which are put in one piece when they are first read.
#[derive(Clone)]
struct Message {
    entry: Arc<Entry>,
    joined: OnceLock<Vec<u8>>,
}

impl Deref for Message {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.entry.bytes.whole_in(&self.joined)
    }
}

impl Served {
    /// A stored object, in the version of `resource`.
    pub(crate) fn from_entry(resource: &Arc<Resource>, entry: Arc<Entry>) -> Result<Self, Status> {
        if resource.custom().is_some() {
            return Ok(Self(Form::Json { resource: resource.clone(), text: entry.bytes.to_bytes() }));
        }
        let message = Message { entry, joined: OnceLock::new() };
        let Storage::Converted(conversion) = &resource.storage else {
            return Ok(Self(Form::Message { resource: resource.clone(), message }));
        };
        let object = version::from_stored(resource, codec::decode(&conversion.stored, &message))?;
        Ok(Self(Form::Tree { object, schema: resource.schema.clone() }))
    }

    /// An object of `resource` that is not stored as such. It need not be normalized.
    pub(crate) fn of(resource: &Arc<Resource>, object: Value) -> Result<Self, Status> {
        match resource.custom() {
            Some(_) => {
                Ok(Self(Form::Json { resource: resource.clone(), text: json::to_vec(&object).into() }))
            }
            None => Self::from_tree(object, &resource.schema),
        }
    }

    /// An object that was computed. It has its `apiVersion` and `kind`, and need not be normalized.
    pub fn from_tree(object: Value, schema: &Shared<Schema>) -> Result<Self, Status> {
        Ok(Self(Form::Tree { object: version::normalized(object, schema)?, schema: schema.clone() }))
    }

    /// The `Status` that answers a request which has no object to return.
    pub(crate) fn success(code: Option<u16>, details: Option<Details>) -> Result<Self, Status> {
        let details = details.as_ref().map(Details::to_value);
        let status = value!({"apiVersion": "v1", "kind": "Status", "status": "Success", "code": code, "details": details});
        Self::from_tree(status, &Shared::Static(&meta::v1::STATUS))
    }

    pub fn type_meta(&self) -> TypeMeta<'_> {
        match &self.0 {
            Form::Message { resource, .. } | Form::Json { resource, .. } => codec::type_meta(resource),
            Form::Tree { object, .. } => codec::type_meta_of(object),
        }
    }

    pub(crate) fn name(&self) -> Str {
        let partial = codec::decode_as(&meta::v1::PARTIAL_OBJECT_METADATA, &self.partial_message());
        crate::metadata(&partial).name().get().into()
    }

    pub fn to_value(&self) -> Value {
        match &self.0 {
            Form::Message { resource, message } => codec::decode(resource, message),
            Form::Json { resource, text } => codec::decode(resource, text),
            Form::Tree { object, .. } => object.clone(),
        }
    }

    /// The protobuf message, with no envelope. A custom resource has one for its metadata alone.
    pub fn message(&self) -> Cow<'_, [u8]> {
        match &self.0 {
            Form::Message { message, .. } => Cow::Borrowed(message),
            Form::Json { text, .. } => codec::partial_message(codec::custom_metadata(text, |_| true)).into(),
            Form::Tree { object, schema } => {
                let mut message = Vec::new();
                protobuf::encode(object, schema, &mut message);
                Cow::Owned(message)
            }
        }
    }

    /// [`Self::message`] as it is held, if it is: it can be measured and copied with no step between.
    pub fn held_message(&self) -> Option<&Body> {
        if let Form::Message { message, .. } = &self.0 { Some(&message.entry.bytes) } else { None }
    }

    /// The protobuf message of the object's PartialObjectMetadata.
    pub fn partial_message(&self) -> Cow<'_, [u8]> {
        let Form::Message { resource, message } = &self.0 else {
            return protobuf::partial_metadata(&self.message()).to_vec().into();
        };
        let message = protobuf::partial_metadata(message);
        let Some(annotation) = resource.rules.behaviour().spec_annotation else { return message.into() };
        let (schema, mut shown) = (&meta::v1::PARTIAL_OBJECT_METADATA, Vec::new());
        let mut partial = codec::decode_as(schema, message);
        metadata_mut(&mut partial).annotations().remove(annotation);
        protobuf::encode(&partial, schema, &mut shown);
        shown.into()
    }

    /// The JSON of its PartialObjectMetadata, which is of this type.
    pub fn write_partial_json(&self, type_meta: TypeMeta<'_>, out: &mut Vec<u8>) -> Result<(), Status> {
        if let Form::Json { text, .. } = &self.0
            && let Some(metadata) = json::member(text, "metadata")
        {
            let TypeMeta { api_version, kind } = type_meta;
            let head = [r#"{"kind":""#, kind, r#"","apiVersion":""#, api_version, r#"","metadata":"#];
            head.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
            out.extend_from_slice(metadata);
            out.push(b'}');
            return Ok(());
        }
        let schema = &meta::v1::PARTIAL_OBJECT_METADATA;
        protobuf::to_json(&self.partial_message(), schema, Some(type_meta), out).map_err(Status::internal)
    }

    pub fn write_json(&self, out: &mut Vec<u8>) -> Result<(), Status> {
        match &self.0 {
            Form::Message { resource, message } => {
                protobuf::to_json(message, &resource.schema, Some(self.type_meta()), out)
                    .map_err(Status::internal)?;
            }
            Form::Json { text, .. } => out.extend_from_slice(text),
            Form::Tree { object, .. } => json::encode(object, out),
        }
        Ok(())
    }

    /// As an item of a list, where only a custom resource repeats the `apiVersion` and `kind`.
    pub fn write_json_item(&self, out: &mut Vec<u8>) -> Result<(), Status> {
        if let Form::Json { .. } = self.0 {
            return self.write_json(out);
        }
        protobuf::to_json(&self.message(), self.schema(), None, out).map_err(Status::internal)
    }

    pub fn schema(&self) -> &Schema {
        match &self.0 {
            Form::Message { resource, .. } | Form::Json { resource, .. } => &resource.schema,
            Form::Tree { schema, .. } => schema,
        }
    }

    /// The object's row in a table, which is made in the storage version of `resource`.
    pub fn row(&self, resource: &Arc<Resource>, now: Timestamp) -> Result<Row, Status> {
        let rules = &resource.stored().rules;
        let row_of =
            |part: Result<_, DecodeError>| part.map(|part| rules.row(&part, now)).map_err(Status::internal);
        let of_whole = || version::to_stored(resource, self.to_value()).map(|whole| rules.row(&whole, now));
        match (rules.excerpt(), &self.0) {
            (Some(Excerpt::Json(paths)), Form::Json { text, .. }) => row_of(json::excerpt(text, paths)),
            (Some(Excerpt::Message(schema)), _) if Arc::ptr_eq(resource, resource.stored()) => {
                let row = row_of(protobuf::decode_stored(&self.message(), schema))?;
                debug_assert!(of_whole().is_ok_and(|whole| whole == row), "a column reads more than PRINTED");
                Ok(row)
            }
            _ => of_whole(),
        }
    }
}
