//! Writing block-style YAML that readers of version 1.1 and 1.2 both take as it was meant.

use std::io::Write;

use super::scalar;
use crate::{Value, json};

/// YAML limits a key to 1024 characters unless `?` announces it, and an escape takes up to six.
const MAX_SIMPLE_KEY: usize = 128;

/// Appends `value` as a document that ends with a newline. If it would take too much indentation, its
/// members are in flow style, a line each.
pub fn encode(value: &Value, out: &mut Vec<u8>) {
    let style = if indentation(value, 0) > json::MAX_INDENTATION { Style::Flow } else { Style::Block };
    node(value, After::Nothing, 0, style, out);
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Block,
    Flow,
}

/// At least what block style spends on a value whose lines start at `indent`.
fn indentation(value: &Value, indent: usize) -> usize {
    let below = |part| indent + indentation(part, indent + 2);
    match value {
        Value::Map(map) => map.iter().map(|(_, member)| below(member)).sum(),
        Value::List(items) => items.iter().map(below).sum(),
        Value::Raw(_) => indentation(&value.unpacked(), indent),
        Value::Str(text) => indent * memchr::memchr_iter(b'\n', text.as_bytes()).count(),
        _ => 0,
    }
}

fn flow(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Map(map) => {
            out.push(b'{');
            for (name, member) in map.iter() {
                out.extend_from_slice(if name.len() > MAX_SIMPLE_KEY { b"? " } else { b"" });
                quoted(name, out);
                out.extend_from_slice(b": ");
                flow(member, out);
                out.push(b',');
            }
            json::write::close(b'}', out);
        }
        Value::List(items) => {
            out.push(b'[');
            for item in items {
                flow(item, out);
                out.push(b',');
            }
            json::write::close(b']', out);
        }
        Value::Raw(raw) if let Ok(value) = json::parse(raw.as_str().as_bytes()) => flow(&value, out),
        Value::Str(text) => quoted(text, out),
        _ => json::encode(value, out),
    }
}

/// What the current line holds so far.
#[derive(Clone, Copy, PartialEq)]
enum After {
    Nothing,
    Dash,
    Key,
}

/// `indent` is that of the dash or key that the value belongs to.
fn node(value: &Value, after: After, indent: usize, style: Style, out: &mut Vec<u8>) {
    let inner = if after == After::Nothing { 0 } else { indent + 2 };
    let start_member = |index: usize, indent: usize, out: &mut Vec<u8>| match (index, after) {
        (0, After::Nothing) => {}
        (0, After::Dash) => out.push(b' '),
        (0, After::Key) => {
            out.push(b'\n');
            pad(indent, out);
        }
        _ => pad(indent, out),
    };
    match value {
        _ if style == Style::Flow && after != After::Nothing => {
            out.push(b' ');
            flow(value, out);
            out.push(b'\n');
        }
        Value::Map(map) if !map.is_empty() => {
            for (index, (name, value)) in map.iter().enumerate() {
                start_member(index, inner, out);
                key(name, inner, out);
                node(value, After::Key, inner, style, out);
            }
        }
        Value::List(items) if !items.is_empty() => {
            let inner = if after == After::Key { indent } else { inner };
            for (index, item) in items.iter().enumerate() {
                start_member(index, inner, out);
                out.push(b'-');
                node(item, After::Dash, inner, style, out);
            }
        }
        Value::Raw(raw) if let Ok(value) = json::parse(raw.as_str().as_bytes()) => {
            node(&value, after, indent, style, out)
        }
        _ => {
            if after != After::Nothing {
                out.push(b' ');
            }
            match value {
                Value::Str(text) if fits_literal_block(text) => return literal_block(text, indent + 2, out),
                Value::Str(text) => string(text, out),
                _ => json::encode(value, out),
            }
            out.push(b'\n');
        }
    }
}

fn pad(indent: usize, out: &mut Vec<u8>) {
    out.resize(out.len() + indent, b' ');
}

fn key(name: &str, indent: usize, out: &mut Vec<u8>) {
    if name.len() > MAX_SIMPLE_KEY {
        out.extend_from_slice(b"? ");
        string(name, out);
        out.push(b'\n');
        pad(indent, out);
    } else {
        string(name, out);
    }
    out.push(b':');
}

fn string(text: &str, out: &mut Vec<u8>) {
    if can_be_plain(text) { out.extend_from_slice(text.as_bytes()) } else { quoted(text, out) }
}

fn quoted(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    for c in text.chars() {
        // Writing to a vector cannot fail.
        let _ = match c {
            '"' | '\\' => write!(out, "\\{c}"),
            '\n' => write!(out, "\\n"),
            '\t' => write!(out, "\\t"),
            '\r' => write!(out, "\\r"),
            c if is_printable(c) => out.write_all(c.encode_utf8(&mut [0; 4]).as_bytes()),
            c => write!(out, "\\u{:04X}", u32::from(c)),
        };
    }
    out.push(b'"');
}

fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}')
}

fn can_be_plain(text: &str) -> bool {
    let starts_well = match text.as_bytes() {
        [] | [b'-'] | [b'-', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] | b"<<" | b"=" => {
            false
        }
        // Other readers see dates, numbers in base 60, and integers of any size.
        [b'0'..=b'9', _, _, _, b'-', ..] | [b'0', b'x' | b'o' | b'b', ..] => false,
        [b'0'..=b'9' | b'+' | b'-', ..] if text.contains(':') => false,
        [first, ..] => !b" ?:,[]{}#&*!|>'\"%@`".contains(first),
    };
    starts_well
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && text.chars().all(is_printable)
        && scalar::resolve(text).is_none()
}

/// A block's indentation is taken from its first line, so that line must have none of its own.
fn fits_literal_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && text.split('\n').all(|line| !line.ends_with(' ') && line.chars().all(is_printable))
}

fn literal_block(text: &str, indent: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(match text.as_bytes() {
        [.., b'\n', b'\n'] => b"|+\n",
        [.., b'\n'] => b"|\n",
        _ => b"|-\n",
    });
    for line in text.split_terminator('\n') {
        if !line.is_empty() {
            pad(indent, out);
            out.extend_from_slice(line.as_bytes());
        }
        out.push(b'\n');
    }
}
