//! FieldsV1, the JSON form of a [`FieldSet`].
//!
//! It is stored as written, so these are stock's bytes exactly. A key is `f:NAME`, `k:JSON`, `v:JSON` or
//! `i:INDEX`. A path is in the set if its object is empty or has the key `.`.

use std::borrow::Cow;
use std::fmt::Write;

use super::field_set::{FieldSet, Step};
use crate::json::scan::{string_end, value_end};
use crate::value::Ordered;
use crate::{RawJson, Value, json};

pub(super) fn encode(set: &FieldSet) -> RawJson {
    let mut text = String::with_capacity(2048);
    write_set(&mut text, set, &mut String::new());
    RawJson::from_trusted(&text)
}

fn write_set(out: &mut String, set: &FieldSet, scratch: &mut String) {
    out.push('{');
    let mut separator = if set.member { "\".\":{},\"" } else { "\"" };
    for (step, child) in set.children() {
        out.push_str(std::mem::replace(&mut separator, ",\""));
        scratch.clear();
        let (prefix, rest) = match step {
            Step::Field(name) => ("f:", name.as_str()),
            Step::Key(Ordered(key)) => ("k:", write_value(scratch, key)),
            Step::Item(Ordered(item)) => ("v:", write_value(scratch, item)),
            Step::Index(index) => ("i:", write_value(scratch, &Value::Int(*index))),
        };
        out.push_str(prefix);
        write_escaped(out, rest, |_| false);
        out.push_str("\":");
        write_set(out, child, scratch);
    }
    out.push('}');
}

/// The JSON inside a key, which alone is made safe for HTML.
fn write_value<'a>(out: &'a mut String, value: &Value) -> &'a str {
    let write_string = |out: &mut String, text: &str| {
        out.push('"');
        write_escaped(out, text, |c| matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}'));
        out.push('"');
    };
    match value {
        Value::Str(text) => write_string(out, text),
        Value::Int(number) => out.push_str(itoa::Buffer::new().format(*number)),
        Value::Map(map) => {
            out.push('{');
            for (index, (name, member)) in map.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_string(out, name);
                out.push(':');
                write_value(out, member);
            }
            out.push('}');
        }
        Value::Float(number) => _ = write!(out, "{number}"),
        other => _ = write!(out, "{other}"),
    }
    out
}

fn write_escaped(out: &mut String, mut text: &str, also: impl Fn(char) -> bool) {
    while let Some((at, c)) = text.char_indices().find(|&(_, c)| c < ' ' || c == '"' || c == '\\' || also(c))
    {
        out.push_str(&text[..at]);
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            _ => _ = write!(out, "\\u{:04x}", u32::from(c)),
        }
        text = &text[at + c.len_utf8()..];
    }
    out.push_str(text);
}

/// Reads a set. Given a `guide`, it reads only the branches that the guide has, and all below their ends.
pub(super) fn decode(text: &RawJson, guide: Option<&FieldSet>) -> Option<FieldSet> {
    let mut set = Reader { rest: text.as_str() }.set(guide)?;
    set.member = false;
    Some(set)
}

/// The text is known to be JSON of bounded depth, so this looks only for the marks that it needs.
struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn set(&mut self, guide: Option<&FieldSet>) -> Option<FieldSet> {
        if !self.eat("{") {
            return self.eat("null").then_some(FieldSet::MEMBER);
        }
        let (mut has_dot, mut has_children, mut children) = (false, false, Vec::new());
        while !self.eat("}") {
            self.eat(",");
            let key = self.key()?;
            has_dot |= key == ".";
            let step = parse_step(&key)?;
            has_children |= step.is_some();
            match step.and_then(|step| Some((follow(guide, &step)?, step))) {
                Some((guide, step)) => children.push((step, self.set(guide)?)),
                None => self.skip_value()?,
            }
        }
        Some(FieldSet::new(has_dot || !has_children, children))
    }

    fn eat(&mut self, mark: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn key(&mut self) -> Option<Cow<'a, str>> {
        let text = self.rest.trim_ascii_start();
        let (quoted, rest) = text.split_at_checked(string_end(text.as_bytes(), 0)?)?;
        self.rest = rest;
        self.eat(":").then_some(())?;
        let key = quoted.get(1..quoted.len() - 1)?;
        if key.contains('\\') { serde_json::from_str(quoted).ok().map(Cow::Owned) } else { Some(key.into()) }
    }

    /// Stops at the comma or brace after a member's value.
    fn skip_value(&mut self) -> Option<()> {
        self.rest = self.rest.get(value_end(self.rest.as_bytes(), 0)?..)?;
        Some(())
    }
}

/// The guide for what lies below `step`, or `None` if the guide does not go there.
fn follow<'g>(guide: Option<&'g FieldSet>, step: &Step) -> Option<Option<&'g FieldSet>> {
    let Some(guide) = guide else { return Some(None) };
    guide.get(step).map(|below| Some(below).filter(|below| !below.children().is_empty()))
}

/// `Some(None)` for `.`, and for a kind of step that a later release may define.
fn parse_step(key: &str) -> Option<Option<Step>> {
    if key == "." {
        return Some(None);
    }
    let (kind, rest) = key.split_at_checked(2)?;
    Some(match kind {
        "f:" => Some(Step::Field(rest.into())),
        "k:" => {
            Some(Step::Key(Ordered(json::parse(rest.as_bytes()).ok().filter(|key| key.as_map().is_some())?)))
        }
        "v:" => Some(Step::Item(Ordered(json::parse(rest.as_bytes()).ok()?))),
        "i:" => Some(Step::Index(rest.parse().ok()?)),
        _ if kind.ends_with(':') => None,
        _ => return None,
    })
}
