//! Writing compact JSON, with Go's escapes and number formats.
//!
//! Controllers compare some embedded JSON byte for byte, so the spelling matters.

use std::io::Write;

use crate::Value;

/// Appends `value`, with its keys in order.
pub fn encode(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(flag) => boolean(*flag, out),
        Value::Int(number) => integer(*number, out),
        Value::Float(number) => float(*number, out),
        Value::Str(text) => string(text.as_bytes(), out),
        Value::Raw(raw) => out.extend_from_slice(raw.as_str().as_bytes()),
        Value::List(items) => {
            out.push(b'[');
            for item in items {
                encode(item, out);
                out.push(b',');
            }
            close(b']', out);
        }
        Value::Map(map) => {
            out.push(b'{');
            for (key, value) in map.iter() {
                string(key.as_bytes(), out);
                out.push(b':');
                encode(value, out);
                out.push(b',');
            }
            close(b'}', out);
        }
    }
}

/// Ends a list or map in which a comma follows every member.
#[inline]
pub(crate) fn close(bracket: u8, out: &mut Vec<u8>) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}

#[inline]
pub(crate) fn boolean(flag: bool, out: &mut Vec<u8>) {
    if flag { out.extend_from_slice(b"true") } else { out.extend_from_slice(b"false") }
}

pub(crate) fn integer(number: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn float(number: f64, out: &mut Vec<u8>) {
    // Writing to a vector cannot fail.
    let _ = match number.abs() {
        size if !size.is_finite() => write!(out, "null"),
        1e21.. => write!(out, "{}", format!("{number:e}").replace('e', "e+")),
        0.0 | 1e-6.. => write!(out, "{number}"),
        _ => write!(out, "{number:e}"),
    };
}

/// Appends UTF-8 text as a string.
#[inline(always)]
pub(crate) fn string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    if is_plain(text) {
        out.extend_from_slice(text);
    } else {
        escaped(text, out);
    }
    out.push(b'"');
}

/// 0xE2 begins the line and paragraph separators, which JavaScript once forbade in strings.
#[inline]
const fn may_need_escape(byte: u8) -> bool {
    (byte < 0x20)
        | (byte == b'"')
        | (byte == b'\\')
        | (byte == b'<')
        | (byte == b'>')
        | (byte == b'&')
        | (byte == 0xE2)
}

/// Looks at blocks of a fixed size, overlapping if need be, which compiles to vector instructions.
#[inline]
pub(super) fn is_plain(text: &[u8]) -> bool {
    fn block<const N: usize>(block: &[u8; N]) -> bool {
        !block.iter().fold(false, |any, byte| any | may_need_escape(*byte))
    }
    if let Some(last) = text.last_chunk::<16>() {
        text.as_chunks::<16>().0.iter().all(block) && block(last)
    } else {
        !text.iter().any(|byte| MAY_NEED_ESCAPE[usize::from(*byte)])
    }
}

static MAY_NEED_ESCAPE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte] = may_need_escape(byte as u8);
        byte += 1;
    }
    table
};

fn escaped(mut text: &[u8], out: &mut Vec<u8>) {
    let hex = |digit: u8| b"0123456789abcdef"[usize::from(digit & 0xF)];
    while let Some(at) = text.iter().position(|byte| MAY_NEED_ESCAPE[usize::from(*byte)]) {
        let (plain, special) = text.split_at(at);
        out.extend_from_slice(plain);
        let (escape, rest): (&[u8], _) = match special {
            [b'"', rest @ ..] => (b"\\\"", rest),
            [b'\\', rest @ ..] => (b"\\\\", rest),
            [b'\n', rest @ ..] => (b"\\n", rest),
            [b'\r', rest @ ..] => (b"\\r", rest),
            [b'\t', rest @ ..] => (b"\\t", rest),
            [0x08, rest @ ..] => (b"\\b", rest),
            [0x0C, rest @ ..] => (b"\\f", rest),
            [0xE2, 0x80, 0xA8, rest @ ..] => (b"\\u2028", rest),
            [0xE2, 0x80, 0xA9, rest @ ..] => (b"\\u2029", rest),
            [0xE2, rest @ ..] => (&[0xE2], rest),
            [byte, rest @ ..] => (&[b'\\', b'u', b'0', b'0', hex(byte >> 4), hex(*byte)], rest),
            [] => return,
        };
        out.extend_from_slice(escape);
        text = rest;
    }
    out.extend_from_slice(text);
}
