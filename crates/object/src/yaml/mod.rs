//! YAML 1.1, as a way of writing JSON. Of a stream, only [`parse_all`] reads more than the first document.

mod read;
mod scalar;
#[cfg(test)]
mod tests;
mod write;

pub use write::encode;

use crate::decoding::{DecodeError, Decoded};
use crate::{Schema, Value, json, normalize};

/// Reads any YAML value as it stands. Of duplicate keys, the last wins.
pub fn parse(yaml: &[u8]) -> Result<Value, DecodeError> {
    parse_with_findings(yaml).map(|decoded| decoded.value)
}

/// As [`parse`], and reports duplicate keys.
pub fn parse_with_findings(yaml: &[u8]) -> Result<Decoded, DecodeError> {
    // Programs nearly always send JSON, which means the same and is read many times faster.
    if yaml.trim_ascii_start().starts_with(b"{")
        && !read::has_json_only_escape(yaml)
        && let Ok(decoded) = json::parse_with_findings(yaml)
    {
        return Ok(decoded);
    }
    read::document(yaml)
}

/// One document of a stream. Lines count from 1.
pub struct Document {
    pub decoded: Decoded,
    pub line: usize,
    /// The line of each of its `items`, which a `List` has.
    pub item_lines: Vec<usize>,
}

/// Reads every document. An error comes with the line at which reading stopped.
pub fn parse_all(yaml: &[u8]) -> Result<Vec<Document>, (usize, DecodeError)> {
    read::stream(yaml)
}

/// Reads an object into normal form, and reports unknown and duplicate fields.
pub fn decode(yaml: &[u8], schema: &Schema) -> Result<Decoded, DecodeError> {
    let mut decoded = parse_with_findings(yaml)?;
    let mut of_fields = normalize(&mut decoded.value, schema)?;
    decoded.findings.sent_empty = std::mem::take(&mut of_fields.sent_empty);
    decoded.findings.extend(of_fields);
    Ok(decoded)
}
