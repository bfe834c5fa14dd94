//! Writes objects in the encoding and shape that a client asks for.
//!
//! There are two ways out: protobuf, and compact JSON. Indented JSON and YAML are made from the latter.

mod list;
mod table;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use http::StatusCode;
use keelson_kinds::{Resource, Role, Verb};
use keelson_object::{Reason, Schema, Status, TypeMeta, Value, json, protobuf, yaml};
use keelson_registry::{Request, Served};
use keelson_types::meta::v1 as meta;

use self::table::RowObject;
use crate::audit::Trail;
use crate::exchange::Exchange;
use crate::media::{Format, Shape, Wanted};
use crate::response::{self, Response};

const PARTIAL: &str = "PartialObjectMetadata";

/// Shows one resource's objects as one client wants them.
pub(crate) struct Presenter {
    wanted: Wanted,
    resource: Arc<Resource>,
    is_scale: bool,
    row_object: RowObject,
    audit: Option<Arc<Trail>>,
}

impl Presenter {
    pub(crate) fn negotiate(exchange: &Exchange<'_>, request: &Request, verb: Verb) -> Result<Self, Status> {
        let is_scale = request.subresource().is_some_and(|part| part.role == Role::Scale);
        let has_table =
            is_scale || (request.carries_own_kind() && request.resource.verbs.contains(&Verb::Get));
        let wanted = exchange.negotiate(|wanted| {
            (has_table || wanted.shape != Shape::Table)
                && (verb != Verb::Watch || wanted.format != Format::Yaml)
                && (request.has_protobuf()
                    || wanted.format != Format::Protobuf
                    || wanted.shape != Shape::Whole)
        })?;
        let row_object = match wanted.shape {
            Shape::Table => RowObject::from_query(&exchange.query)?,
            _ => RowObject::Metadata,
        };
        let audit = exchange.audit.clone().filter(|_| verb != Verb::Watch);
        Ok(Self { wanted, resource: request.resource.clone(), is_scale, row_object, audit })
    }

    pub(crate) fn format(&self) -> Format {
        self.wanted.format
    }

    /// Presenters with the same key make the same bytes of an object. A table has none: it shows ages.
    pub(crate) fn sharing_key(&self) -> Option<u64> {
        let Wanted { format, shape, meta_version, .. } = self.wanted;
        let mut hasher = DefaultHasher::new();
        let edition = self.resource.custom().map(|custom| custom.edition);
        (format, shape, meta_version, &self.resource.api_version, edition).hash(&mut hasher);
        (shape != Shape::Table).then(|| hasher.finish())
    }

    pub(crate) fn object(&self, code: StatusCode, object: &Served) -> Result<Response, Status> {
        if let Some(trail) = &self.audit {
            if std::ptr::eq(object.schema(), &meta::STATUS) {
                trail.note_status(&object.to_value());
            }
            if trail.keeps_response() {
                let mut compact = Vec::new();
                self.write_json(object, true, &mut compact)?;
                trail.note_response(compact);
            }
        }
        if self.wanted.format == Format::Protobuf {
            return self.with_message(object, |type_meta, message| enveloped(code, type_meta, message));
        }
        let mut compact = Vec::new();
        self.write_json(object, true, &mut compact)?;
        text(code, compact, self.wanted)
    }

    /// One object, in the wanted shape. In a watch, only the first table is `with_columns`.
    pub(crate) fn write_json(
        &self,
        object: &Served,
        with_columns: bool,
        out: &mut Vec<u8>,
    ) -> Result<(), Status> {
        match self.shape_of(object) {
            Shape::Whole => object.write_json(out),
            Shape::Table => self.write_table_of(object, with_columns, out),
            Shape::Metadata => self.write_metadata(object, out),
            Shape::MetadataList => Err(wrong_shape("PartialObjectMetadataList", "one object")),
        }
    }

    /// Shows `consume` the protobuf message of one object, in the wanted shape.
    pub(crate) fn with_message<T>(
        &self,
        object: &Served,
        consume: impl FnOnce(TypeMeta<'_>, &[u8]) -> T,
    ) -> Result<T, Status> {
        match self.shape_of(object) {
            Shape::Whole => Ok(consume(object.type_meta(), &object.message())),
            Shape::Metadata => Ok(consume(self.meta_type(PARTIAL), &object.partial_message())),
            Shape::Table | Shape::MetadataList => Err(wrong_shape("PartialObjectMetadataList", "one object")),
        }
    }

    /// A `Status`, such as the answer to a deletion, is shown whole whatever was asked for.
    fn shape_of(&self, object: &Served) -> Shape {
        if std::ptr::eq(object.schema(), &meta::STATUS) { Shape::Whole } else { self.wanted.shape }
    }

    fn write_metadata(&self, object: &Served, out: &mut Vec<u8>) -> Result<(), Status> {
        object.write_partial_json(self.meta_type(PARTIAL), out)
    }

    fn meta_type(&self, kind: &'static str) -> TypeMeta<'static> {
        TypeMeta { api_version: self.wanted.meta_version, kind }
    }
}

/// An object that has its `apiVersion` and `kind`, as it is.
pub(crate) fn tree(
    code: StatusCode,
    object: &Value,
    schema: &Schema,
    wanted: Wanted,
) -> Result<Response, Status> {
    if wanted.format != Format::Protobuf {
        return text(code, json::to_vec(object), wanted);
    }
    let member = |name| object.get(name).and_then(Value::as_str).unwrap_or_default();
    let mut message = Vec::new();
    protobuf::encode(object, schema, &mut message);
    Ok(enveloped(code, TypeMeta { api_version: member("apiVersion"), kind: member("kind") }, &message))
}

/// For a document that has no other encoding.
pub(crate) fn indented_json(code: StatusCode, document: &Value) -> Response {
    response::bytes(code, Format::Json.media_type(), indented(&json::to_vec(document)))
}

fn enveloped(code: StatusCode, type_meta: TypeMeta<'_>, message: &[u8]) -> Response {
    const ENVELOPE_ROOM: usize = 128;
    let mut body = Vec::with_capacity(message.len() + ENVELOPE_ROOM);
    protobuf::wrap(type_meta, message, &mut body);
    response::bytes(code, Format::Protobuf.media_type(), body)
}

fn text(code: StatusCode, mut compact: Vec<u8>, wanted: Wanted) -> Result<Response, Status> {
    let body = if wanted.format == Format::Yaml {
        let mut body = Vec::new();
        yaml::encode(&json::parse(&compact).map_err(Status::internal)?, &mut body);
        body
    } else if wanted.pretty {
        indented(&compact)
    } else {
        compact.push(b'\n');
        compact
    };
    Ok(response::bytes(code, wanted.format.media_type(), body))
}

fn indented(compact: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(2 * compact.len());
    json::pretty(compact, &mut text);
    text.push(b'\n');
    text
}

fn wrong_shape(asked: &str, found: &str) -> Status {
    Status::new(Reason::NotAcceptable, format_args!("{asked} was asked for, but the answer is {found}"))
}
