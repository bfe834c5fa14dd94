//! Building a tree from a YAML parser's events.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Display;
use std::mem::take;

use granit_parser::{Event, Options, Parser, ScalarStyle, StrInput, Tag};

use super::{Document, scalar};
use crate::decoding::{DecodeError, Decoded, MAX_DOCUMENT_DEPTH, Place, too_deep};
use crate::normal::{Builder, rules};
use crate::{Value, json};

/// How much aliases may add to a document: a byte for each value, and the length of each string.
const MAX_ALIASED_BYTES: usize = 3 << 20;

pub(super) fn document(yaml: &[u8]) -> Result<Decoded, DecodeError> {
    let text = to_text(yaml)?;
    let mut reader = Reader::new(&text);
    let value = loop {
        match reader.next()? {
            Event::StreamStart { .. } | Event::DocumentStart { .. } => {}
            Event::StreamEnd { .. } => break Value::Null,
            event => break reader.node(event, &Place::ROOT)?,
        }
    };
    Ok(Decoded { value, findings: reader.builder.findings })
}

pub(super) fn stream(yaml: &[u8]) -> Result<Vec<Document>, (usize, DecodeError)> {
    let text = to_text(yaml).map_err(|error| (1, error))?;
    let (mut reader, mut documents) = (Reader::new(&text), Vec::new());
    loop {
        match reader.next().map_err(|error| (reader.line, error))? {
            Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. } => {}
            Event::StreamEnd { .. } => return Ok(documents),
            event => {
                let line = reader.line;
                (reader.total, reader.aliased) = Default::default();
                let value = reader.node(event, &Place::ROOT).map_err(|error| (reader.line, error))?;
                let decoded = Decoded { value, findings: take(&mut reader.builder.findings) };
                documents.push(Document { decoded, line, item_lines: take(&mut reader.item_lines) });
            }
        }
    }
}

/// UTF-8, or UTF-16 after a byte-order mark, as Windows tools save it.
fn to_text(yaml: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect(),
        _ => None,
    };
    let text = match yaml {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes).map(Cow::Owned),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes).map(Cow::Owned),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => str::from_utf8(rest).ok().map(Cow::Borrowed),
    };
    let text = text.ok_or_else(|| malformed("the text is neither UTF-8 nor UTF-16"))?;
    if text.contains(|c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}')) {
        return Err(malformed("control characters are not allowed"));
    }
    Ok(text)
}

/// Stock refuses these two escapes in YAML, even in a body that is all JSON.
pub(super) fn has_json_only_escape(text: &[u8]) -> bool {
    let mut escaped = usize::MAX;
    memchr::memchr_iter(b'\\', text).any(|at| {
        if at == escaped {
            return false;
        }
        escaped = at + 1;
        matches!(text[escaped..], [b'/', ..] | [b'u', b'd' | b'D', b'8'..=b'f', ..])
    })
}

fn malformed(problem: impl Display) -> DecodeError {
    DecodeError::new(format_args!("invalid YAML: {problem}"))
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    builder: Builder,
    anchors: HashMap<usize, Anchored>,
    /// What has been read so far, with aliases expanded.
    total: Size,
    aliased: Size,
    /// The greatest depth reached inside the node being read.
    deepest: usize,
    /// Where the latest event, or the error, is.
    line: usize,
    is_in_items: bool,
    item_lines: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
}

impl Size {
    fn add(&mut self, other: Self) {
        self.values += other.values;
        self.bytes += other.bytes;
    }
}

/// An alias shares this value, but whoever walks the tree pays for every use of it.
struct Anchored {
    value: Value,
    size: Size,
    height: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        let mut options = Options::default();
        options.block_scalar_eof_without_line_feed = true;
        Self {
            text,
            parser: Parser::new_from_str_with_options(text, options),
            builder: Builder::roomy(),
            anchors: HashMap::new(),
            total: Size::default(),
            aliased: Size::default(),
            deepest: 0,
            line: 1,
            is_in_items: false,
            item_lines: Vec::new(),
        }
    }

    fn next(&mut self) -> Result<Event<'a>, DecodeError> {
        let next = self.parser.next().ok_or_else(|| malformed("the text ends early"))?;
        self.line = next.as_ref().map_or_else(|error| error.marker().line(), |(_, span)| span.start.line());
        let (event, span) = next.map_err(malformed)?;
        if let Event::Scalar { style: ScalarStyle::DoubleQuoted { .. }, .. } = event
            && span.slice(self.text).is_some_and(|source| has_json_only_escape(source.as_bytes()))
        {
            return Err(malformed(format_args!(
                "line {}: YAML 1.1 has no escape \\/ and no surrogate pairs; write the character itself",
                span.start.line()
            )));
        }
        Ok(event)
    }

    fn node(&mut self, event: Event<'a>, place: &Place<'_>) -> Result<Value, DecodeError> {
        let before = self.total;
        let deepest_outside = std::mem::replace(&mut self.deepest, place.depth);
        self.total.add(Size { values: 1, bytes: 1 });
        let (anchor, value) = match event {
            Event::Scalar { value: text, style, anchor_id: anchor, tag, .. } => {
                self.total.bytes += text.len();
                (anchor, read_scalar(&text, style, tag.as_deref(), place)?)
            }
            Event::SequenceStart { anchor_id: anchor, .. } => (anchor, self.sequence(place)?),
            Event::MappingStart { anchor_id: anchor, .. } => (anchor, self.mapping(place)?),
            Event::Alias { anchor_id: anchor, .. } => (0, self.alias(anchor, place)?),
            _ => return Err(malformed("expected a value")),
        };
        if anchor != 0 {
            let size =
                Size { values: self.total.values - before.values, bytes: self.total.bytes - before.bytes };
            self.anchors
                .insert(anchor, Anchored { value: value.clone(), size, height: self.deepest - place.depth });
        }
        self.deepest = self.deepest.max(deepest_outside);
        Ok(value)
    }

    fn alias(&mut self, anchor: usize, place: &Place<'_>) -> Result<Value, DecodeError> {
        let anchored = self.anchors.get(&anchor).ok_or_else(|| malformed("an anchor contains itself"))?;
        self.total.add(anchored.size);
        self.aliased.add(anchored.size);
        self.deepest = place.depth + anchored.height;
        if self.deepest > MAX_DOCUMENT_DEPTH {
            return Err(too_deep());
        }
        let is_nearly_all_aliases =
            self.total.values > 1000 && self.aliased.values * 100 > self.total.values * 99;
        if is_nearly_all_aliases || self.aliased.bytes > MAX_ALIASED_BYTES {
            return Err(malformed("the document contains excessive aliasing"));
        }
        Ok(anchored.value.clone())
    }

    fn sequence(&mut self, place: &Place<'_>) -> Result<Value, DecodeError> {
        place.may_nest(MAX_DOCUMENT_DEPTH)?;
        self.deepest += 1;
        let first = self.builder.items.len();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return self.builder.close_list(first),
                event => {
                    if self.is_in_items && place.depth == 1 {
                        self.item_lines.push(self.line);
                    }
                    let item = self.node(event, &place.index(self.builder.items.len() - first))?;
                    self.builder.items.push(item);
                }
            }
        }
    }

    fn mapping(&mut self, place: &Place<'_>) -> Result<Value, DecodeError> {
        place.may_nest(MAX_DOCUMENT_DEPTH)?;
        self.deepest += 1;
        let first = self.builder.entries.len();
        loop {
            let event = self.next()?;
            if let Event::MappingEnd { .. } = event {
                return self.builder.close_map(first, place);
            }
            let is_merge = matches!(&event, Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag: None, .. } if value == "<<");
            let key = scalar::key(self.node(event, &place.key("?"))?)
                .ok_or_else(|| place.error("a key must be a string, a number or a boolean"))?;
            if place.depth == 0 {
                self.is_in_items = key == "items";
            }
            let event = self.next()?;
            let value = self.node(event, &place.key(&key))?;
            if is_merge {
                self.merge(&value, place)?;
            } else {
                self.builder.entries.push((key, value));
            }
        }
    }

    /// Of several maps, the first wins. As in stock, they also win over the keys written before `<<`.
    fn merge(&mut self, maps: &Value, place: &Place<'_>) -> Result<(), DecodeError> {
        for map in maps.as_list().unwrap_or(std::slice::from_ref(maps)).iter().rev() {
            let map = map.as_map().ok_or_else(|| place.error("<< takes a map or a list of maps"))?;
            self.builder.entries.extend_from_slice(map.entries());
        }
        Ok(())
    }
}

fn read_scalar(
    text: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
    place: &Place<'_>,
) -> Result<Value, DecodeError> {
    let name = tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or(Cow::Borrowed("str")));
    let value = match name.as_deref() {
        None if matches!(style, ScalarStyle::Plain { .. }) => scalar::resolve(text),
        Some("binary") => {
            let bytes = rules::decode_base64(text).map_err(|_| place.error("!!binary takes base64"))?;
            Some(json::to_text(&bytes).as_ref().into())
        }
        Some(name @ ("null" | "bool" | "int" | "float")) => match (name, scalar::resolve(text)) {
            ("null", value @ Some(Value::Null))
            | ("bool", value @ Some(Value::Bool(_)))
            | ("int" | "float", value @ Some(Value::Int(_)))
            | ("float", value @ Some(Value::Float(_))) => value,
            _ => return Err(place.error(format_args!("the value is not a !!{name}"))),
        },
        _ => None,
    };
    match value {
        Some(Value::Float(number)) if !number.is_finite() => {
            Err(place.error("JSON has no infinity and no NaN"))
        }
        value => Ok(value.unwrap_or_else(|| text.into())),
    }
}
