//! Work on JSON text that needs no tree: repairing, compacting and indenting it.

use std::borrow::Cow;

use super::scan::string_end;
use crate::decoding::{DecodeError, MAX_RAW_DEPTH, Place, too_deep};
use crate::{RawJson, Value};

/// The bytes that one document may spend on indenting. Deep down, two bytes of JSON take four hundred.
pub(crate) const MAX_INDENTATION: usize = 16 << 20;

/// Appends well-formed `json`, indented by two spaces. Past 16 MiB of those, the rest is one line.
pub fn pretty(json: &[u8], out: &mut Vec<u8>) {
    let mut spent = 0;
    let mut new_line = |depth: usize, out: &mut Vec<u8>| {
        if spent < MAX_INDENTATION {
            spent += 2 * depth;
            out.push(b'\n');
            out.resize(out.len() + 2 * depth, b' ');
        }
    };
    let mut depth = 0usize;
    let mut just_opened = false;
    for token in tokens(json) {
        let closes = matches!(token, b"}" | b"]");
        depth = depth.saturating_sub(closes.into());
        if closes != just_opened {
            new_line(depth, out);
        }
        out.extend_from_slice(token);
        just_opened = matches!(token, b"{" | b"[");
        depth += usize::from(just_opened);
        match token {
            b"," => new_line(depth, out),
            b":" => out.push(b' '),
            _ => {}
        }
    }
}

/// Holds well-formed `json` unparsed. It is made compact, because a watch event must be one line.
pub(crate) fn raw(json: &str, place: &Place<'_>) -> Result<Value, DecodeError> {
    let bytes = json.as_bytes();
    check_depth(bytes, place)?;
    let has_spaces = bytes.iter().fold(false, |any, byte| any | (*byte <= b' '));
    let compact = if has_spaces {
        Cow::Owned(tokens(bytes).flatten().copied().collect())
    } else {
        Cow::Borrowed(bytes)
    };
    Ok(match (&compact, &*compact) {
        (_, b"null") => Value::Null,
        (Cow::Borrowed(_), _) => RawJson::from_trusted(json).into(),
        (Cow::Owned(compact), _) => RawJson::from_trusted(&to_text(compact)).into(),
    })
}

/// Checks the nesting of well-formed `json`, which is at `place`.
pub(super) fn check_depth(json: &[u8], place: &Place<'_>) -> Result<(), DecodeError> {
    let room = MAX_RAW_DEPTH.saturating_sub(place.depth);
    if branches(json) < room {
        return Ok(());
    }
    let mut depth = 0usize;
    for token in tokens(json) {
        match token {
            b"{" | b"[" if depth == room => return Err(too_deep()),
            b"{" | b"[" => depth += 1,
            b"}" | b"]" => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// At least the number of lists and maps that have members. Most of the maps in FieldsV1 have none.
fn branches(json: &[u8]) -> usize {
    let following = json.get(1..).unwrap_or_default();
    let in_block = |(block, following): (&[u8], &[u8])| {
        let opens =
            block.iter().zip(following).map(|(byte, next)| u8::from((byte | 0x20 == b'{') & (*next != b'}')));
        usize::from(opens.fold(0, u8::wrapping_add))
    };
    json.chunks(224).zip(following.chunks(224)).map(in_block).sum()
}

/// Whole strings, and each other byte that is not white space.
fn tokens(mut json: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        json = json.trim_ascii_start();
        let length = if *json.first()? == b'"' { string_end(json, 0)? } else { 1 };
        json.split_off(..length)
    })
}

/// Replaces each byte that is not part of valid UTF-8, as Go does.
#[inline]
pub(crate) fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    #[cold]
    fn repaired(bytes: &[u8]) -> String {
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
        }
        text
    }
    str::from_utf8(bytes).map_or_else(|_| repaired(bytes).into(), Cow::Borrowed)
}

/// Replaces escapes of half a surrogate pair, as Go does. `None` if there are none.
pub(super) fn without_lone_surrogates(json: &str) -> Option<String> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut repaired = String::new();
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if at < next {
            continue;
        }
        next = match (unit(at), unit(at + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => at + 12,
            (Some(0xD800..0xE000), _) => {
                repaired.extend([json.get(repaired.len()..at)?, "\\ufffd"]);
                at + 6
            }
            _ => at + 2,
        };
    }
    let rest = json.get(repaired.len()..)?;
    (!repaired.is_empty()).then(|| repaired + rest)
}
