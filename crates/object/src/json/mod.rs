//! JSON, read and written as Go does.

mod members;
mod read;
pub(crate) mod scan;
#[cfg(test)]
mod tests;
mod text;
pub(crate) mod write;

pub use members::{excerpt, member, members, with_resource_version};
pub use read::type_meta;
pub use text::pretty;
pub(crate) use text::{MAX_INDENTATION, raw, to_text};
pub use write::encode;

use crate::decoding::{DecodeError, Decoded, MAX_DEPTH, MAX_DOCUMENT_DEPTH};
use crate::{Schema, Value};

/// Reads any JSON value as it stands. Of duplicate keys, the last wins.
pub fn parse(json: &[u8]) -> Result<Value, DecodeError> {
    parse_with_findings(json).map(|decoded| decoded.value)
}

/// As [`parse`], and reports duplicate keys.
pub fn parse_with_findings(json: &[u8]) -> Result<Decoded, DecodeError> {
    read::document(json, &Schema::Any, MAX_DOCUMENT_DEPTH)
}

/// Reads an object into normal form, and reports unknown and duplicate fields.
pub fn decode(json: &[u8], schema: &Schema) -> Result<Decoded, DecodeError> {
    read::document(json, schema, MAX_DEPTH)
}

pub fn to_vec(value: &Value) -> Vec<u8> {
    let mut json = Vec::with_capacity(128);
    encode(value, &mut json);
    json
}

pub fn to_string(value: &Value) -> String {
    // Every string in a tree is UTF-8, and the encoder splits none.
    String::from_utf8(to_vec(value)).unwrap_or_default()
}
