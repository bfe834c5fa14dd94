//! Writes objects in the encoding and shape that a client asks for.

use http::StatusCode;
use keelson_object::{Schema, Status, TypeMeta, Value, json, protobuf, yaml};

use crate::media::{Format, Wanted};
use crate::response::{self, Response};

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

pub(crate) fn json(code: StatusCode, object: &Value) -> Response {
    response::bytes(code, Format::Json.media_type(), json::to_string(object) + "\n")
}

fn enveloped(code: StatusCode, type_meta: TypeMeta<'_>, message: &[u8]) -> Response {
    let mut body = Vec::with_capacity(message.len() + ENVELOPE_ROOM);
    protobuf::wrap(type_meta, message, &mut body);
    response::bytes(code, Format::Protobuf.media_type(), body)
}

const ENVELOPE_ROOM: usize = 128;

/// Compact JSON, as the text that is wanted.
fn text(code: StatusCode, mut compact: Vec<u8>, wanted: Wanted) -> Result<Response, Status> {
    let mut body = Vec::new();
    if wanted.format == Format::Yaml {
        yaml::encode(&json::parse(&compact).map_err(Status::internal)?, &mut body);
    } else if wanted.pretty {
        json::pretty(&compact, &mut body);
        body.push(b'\n');
    } else {
        compact.push(b'\n');
        body = compact;
    }
    Ok(response::bytes(code, wanted.format.media_type(), body))
}
