//! The members of an object, found in place in JSON that this server wrote: compact, with sorted keys.

use std::ops::Range;

use super::scan::{string_end, value_end};
use super::{parse, write};
use crate::{DecodeError, Str, Value};

/// The text of one member's value.
pub fn member<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    members(object).find(|(key, _)| *key == name.as_bytes()).map(|(_, value)| value)
}

/// Each key, without its quotes but not unescaped, and the text of its value.
pub fn members(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    places(object, 0).filter_map(|(key, value)| Some((object.get(key)?, object.get(value)?)))
}

/// A tree of only the values at these paths. Each is a list of keys.
pub fn excerpt(json: &[u8], paths: &[impl AsRef<[Str]>]) -> Result<Value, DecodeError> {
    let steps = paths.iter().map(|path| path.as_ref().split_first());
    // A key is compared as it is written, so one with an escape is left to the parser.
    let steps: Option<Vec<_>> =
        steps.map(|step| step.filter(|(key, _)| write::is_plain(key.as_bytes()))).collect();
    let Some(mut steps) = steps.filter(|_| json.starts_with(b"{")) else { return parse(json) };
    let (mut members, mut found) = (members(json), Vec::new());
    while !steps.is_empty()
        && let Some((written, value)) = members.next()
    {
        let (keys, within): (Vec<_>, Vec<_>) =
            steps.extract_if(.., |(key, _)| key.as_bytes() == written).unzip();
        if let Some(&key) = keys.first() {
            found.push((key.clone(), excerpt(value, &within)?));
        }
    }
    Ok(Value::Map(found.into_iter().collect()))
}

/// Copies an object with another `metadata.resourceVersion`, or with none if `version` is empty.
pub fn with_resource_version(object: &[u8], version: &str) -> Vec<u8> {
    const KEY: &[u8] = b"resourceVersion";
    let Some((_, metadata)) = places(object, 0).find(|(key, _)| object.get(key.clone()) == Some(b"metadata"))
    else {
        return object.to_vec();
    };
    let text = |range: Range<usize>| object.get(range).unwrap_or_default();
    let mut copy = Vec::with_capacity(object.len() + version.len() + br#""resourceVersion":"","#.len());
    copy.extend_from_slice(text(0..metadata.start + 1));
    let mut is_due = !version.is_empty();
    for place in places(object, metadata.start).map(Some).chain([None]) {
        let key = place.as_ref().map(|(key, _)| text(key.clone()));
        if is_due && key.is_none_or(|key| key >= KEY) {
            is_due = false;
            copy.extend([b"\"", KEY, b"\":\"", version.as_bytes(), b"\","].into_iter().flatten());
        }
        if let Some((key, value)) = place.filter(|_| key != Some(KEY)) {
            copy.extend_from_slice(text(key.start - 1..value.end));
            copy.push(b',');
        }
    }
    write::close(b'}', &mut copy);
    copy.extend_from_slice(text(metadata.end..object.len()));
    copy
}

/// Where the keys and values are, of the object that opens at `start`.
fn places(json: &[u8], start: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let mut at = start;
    std::iter::from_fn(move || {
        if !matches!(json.get(at..at + 2)?, b"{\"" | b",\"") {
            return None;
        }
        let colon = string_end(json, at + 1)?;
        let key = at + 2..colon - 1;
        at = value_end(json, colon + 1)?;
        Some((key, colon + 1..at))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::to_vec;

    #[test]
    fn an_excerpt_has_all_that_its_paths_lead_to() {
        let text = br#"{"a":{"\u003c":1,"b":2},"c":{"d":[3],"e":{"f":4},"g":5},"h":6}"#;
        for (paths, wanted) in [
            (&["c.e", "c.d.x", "c.e.f", "z"][..], r#"{"c":{"d":[3],"e":{"f":4}}}"#),
            (&["h", "a.<"], r#"{"a":{"\u003c":1,"b":2},"h":6}"#),
            (&["a.z"], r#"{"a":{}}"#),
        ] {
            let paths =
                Vec::from_iter(paths.iter().map(|path| Vec::from_iter(path.split('.').map(Str::new))));
            assert_eq!(to_vec(&excerpt(text, &paths).unwrap()), wanted.as_bytes());
        }
    }

    #[test]
    fn a_version_is_spliced_where_the_encoder_would_put_it() {
        for metadata in [
            r#"{}"#,
            r#"{"name":"a"}"#,
            r#"{"uid":"u"}"#,
            r#"{"resourceVersion":"1"}"#,
            r#"{"labels":{"resourceVersion":"\\"},"resourceVersion":"1","uid":"\"}"}"#,
        ] {
            let text = format!(r#"{{"data":[{{"metadata":{{}}}},"],"],"metadata":{metadata},"z":1}}"#);
            assert_eq!(member(text.as_bytes(), "metadata"), Some(metadata.as_bytes()));
            for version in ["", "42"] {
                let mut wanted = parse(text.as_bytes()).unwrap();
                let own = wanted.ensure_map().entry("metadata").ensure_map();
                own.assign("resourceVersion", (!version.is_empty()).then(|| version.into()));
                assert_eq!(with_resource_version(text.as_bytes(), version), to_vec(&wanted), "{text}");
            }
        }
    }
}
