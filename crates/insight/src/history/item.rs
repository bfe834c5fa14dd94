//! A record as the API shows it, with its diff.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use keelson_object::diff::{self, Difference};
use keelson_object::{Map, RawJson, Str, Value, json, time, value};
use similar::TextDiff;

use super::manifest;
use super::reader::{Found, Reader};
use super::record::{Body, Head, Kind};
use super::segment::Block;

const MAX_CHANGES: usize = 500;
/// For one side of a change, or for its lines.
const MAX_VALUE_BYTES: usize = 16 << 10;
/// For all the changes of an item.
const MAX_DIFF_BYTES: usize = 256 << 10;
/// For the texts of an item. After that a diff is right, but not the shortest.
const TEXT_DIFF_TIME: Duration = Duration::from_millis(100);
const CONTEXT_LINES: usize = 2;
const NO_NEWLINE: &str = "\\ No newline at end of text";

/// A record's body, decoded.
pub(super) struct Versions {
    marks: Value,
    pub(super) before: Option<Value>,
    pub(super) after: Value,
}

/// Decodes records. Its methods block.
pub(super) struct Decoder<'a> {
    reader: &'a Reader,
    /// Neighbours mostly share their block.
    bodies: Option<(Arc<Block>, Vec<u8>)>,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(reader: &'a Reader) -> Self {
        Self { reader, bodies: None }
    }

    /// Takes records from the front until there is no more `room`, in bytes.
    pub(super) fn items(&mut self, found: &mut VecDeque<Found>, room: &mut usize) -> Vec<(u64, Value)> {
        let mut items = Vec::new();
        while let Some(record) = found.pop_front_if(|_| *room > 0) {
            let text = json::to_string(&self.item(&record));
            *room = room.saturating_sub(text.len());
            items.push((record.head.id, RawJson::from_trusted(&text).into()));
        }
        items
    }

    pub(super) fn versions(&mut self, Found { head, body }: &Found) -> Result<Versions, String> {
        const MALFORMED: &str = "its record is malformed";
        let (block, place) = body.as_ref().ok_or(MALFORMED)?;
        self.bodies.take_if(|(held, _)| !Arc::ptr_eq(held, block));
        let (_, bodies) = self.bodies.get_or_insert_with(|| (block.clone(), block.bodies()));
        let plain = head.open(bodies.get(place.clone()).ok_or(MALFORMED)?, &self.reader.sealing)?;
        let Body { marks, before, after } = Body::parse(&plain).ok_or(MALFORMED)?;
        let decode = |bytes| {
            let object = self.reader.objects.decode_past(&head.api_version, &head.resource, bytes);
            object.map_err(|status| status.to_string())
        };
        Ok(Versions {
            marks: json::parse(marks).unwrap_or_default(),
            before: (head.kind() == Kind::Updated).then(|| decode(before)).transpose()?,
            after: decode(after)?,
        })
    }

    fn item(&mut self, record: &Found) -> Value {
        let mut item = describe(&record.head);
        if record.head.is_change() {
            item.insert("changes", value!([]));
            match self.versions(record) {
                Ok(versions) => add_contents(&mut item, record.head.kind(), versions),
                Err(why) => item.insert("unreadable", why),
            }
        }
        item.retain(|_, value| !value.is_null() && value.as_str() != Some(""));
        item.into()
    }
}

pub(super) fn format_time(micros: u64) -> Option<Str> {
    Timestamp::from_microsecond(micros.try_into().ok()?).ok().map(time::format_micro)
}

fn describe(head: &Head) -> Map {
    let kind = match head.kind() {
        Kind::Created => "created",
        Kind::Updated => "updated",
        Kind::Deleted => "deleted",
        Kind::Gap | Kind::Stop => "gap",
    };
    let number = |number: u64| Value::from((number > 0).then(|| number.to_string()));
    Map::from_iter([
        ("id", number(head.id)),
        ("time", format_time(head.time).into()),
        ("type", kind.into()),
        ("group", (&head.group).into()),
        ("resource", (&head.resource).into()),
        ("namespace", (&head.namespace).into()),
        ("name", (&head.name).into()),
        ("revision", number(head.revision)),
        ("previousRevision", number(head.previous)),
        ("user", (&head.user).into()),
        ("impersonator", (&head.impersonator).into()),
        ("client", (&head.client).into()),
        ("manager", (&head.manager).into()),
        ("subresource", (&head.subresource).into()),
        ("reason", (&head.reason).into()),
    ])
}

fn add_contents(item: &mut Map, kind: Kind, Versions { marks, before, after }: Versions) {
    item.insert("kind", after.get("kind"));
    item.insert("uid", after.at(["metadata", "uid"]));
    let is_deleting =
        |object: &Value| object.at(["metadata", "deletionTimestamp"]).is_some_and(|it| !it.is_null());
    if is_deleting(&after) && before.as_ref().is_some_and(|before| !is_deleting(before)) {
        item.insert("beginsDeletion", true);
    }
    if kind != Kind::Deleted {
        let before = before.map_or_else(|| identity_of(&after), manifest::without_bookkeeping);
        let mut changes = Changes::new(marks.as_list().unwrap_or_default());
        diff::visit(&before, &manifest::without_bookkeeping(after), &mut |difference| {
            changes.add(&difference)
        });
        item.insert("changes", changes.list);
        item.insert("clipped", changes.is_clipped.then_some(true));
    }
    item.insert("admission", marks);
}

/// What a creation is compared with: the fields that the item has already.
fn identity_of(object: &Value) -> Value {
    let mut metadata = object.get("metadata").and_then(Value::as_map).cloned().unwrap_or_default();
    metadata.retain(|key, _| matches!(key.as_str(), "name" | "namespace" | "uid" | "creationTimestamp"));
    value!({"apiVersion": object.get("apiVersion"), "kind": object.get("kind"), "metadata": metadata})
}

struct Changes<'a> {
    marks: &'a [Value],
    list: Vec<Value>,
    room: usize,
    deadline: Instant,
    is_clipped: bool,
}

impl<'a> Changes<'a> {
    fn new(marks: &'a [Value]) -> Self {
        let deadline = Instant::now() + TEXT_DIFF_TIME;
        Self { marks, list: Vec::new(), room: MAX_DIFF_BYTES, deadline, is_clipped: false }
    }

    fn add(&mut self, &Difference { path, before, after }: &Difference<'_>) {
        // Any write moves a custom resource to the version that is stored now.
        if path == "apiVersion" {
            return;
        }
        if self.list.len() == MAX_CHANGES || !self.spend(path.len()) {
            self.is_clipped = true;
            return;
        }
        let mut change = Map::from_iter([("path", path)]);
        match before.and_then(Value::as_str).zip(after.and_then(Value::as_str)) {
            Some((before, after)) if [before, after].iter().any(|text| text.trim_end().contains('\n')) => {
                change.insert("lines", self.lines(before, after));
            }
            _ => {
                change.assign("before", before.map(|value| self.clip(value)));
                change.assign("after", after.map(|value| self.clip(value)));
            }
        }
        let covers = |mark: &&Value| {
            let marked = mark.get("paths").and_then(Value::as_list).unwrap_or_default();
            marked.iter().filter_map(Value::as_str).any(|marked| diff::is_within(path, marked))
        };
        let by =
            self.marks.iter().filter(covers).filter_map(|mark| mark.get("plugin").or(mark.get("webhook")));
        let mut by: Vec<_> = by.collect();
        by.dedup();
        change.assign("by", (!by.is_empty()).then(|| by.into()));
        self.list.push(change.into());
    }

    fn clip(&mut self, value: &Value) -> Value {
        let size = json::to_vec(value).len();
        if size <= MAX_VALUE_BYTES && self.spend(size) {
            return value.clone();
        }
        self.is_clipped = true;
        format!("({size} bytes)").into()
    }

    fn lines(&mut self, before: &str, after: &str) -> Vec<String> {
        let diff = TextDiff::configure().deadline(self.deadline).diff_lines(before, after);
        let (mut lines, mut size) = (Vec::new(), 0);
        let ends_differ = before.ends_with('\n') != after.ends_with('\n');
        for hunk in diff.unified_diff().context_radius(CONTEXT_LINES).iter_hunks() {
            let changes = hunk.iter_changes().flat_map(|it| {
                let line = format!("{}{}", it.tag(), it.value().trim_end_matches('\n'));
                std::iter::once(line).chain((ends_differ && it.missing_newline()).then(|| NO_NEWLINE.into()))
            });
            for line in std::iter::once(hunk.header().to_string()).chain(changes) {
                size += line.len();
                if size > MAX_VALUE_BYTES || !self.spend(line.len()) {
                    self.is_clipped = true;
                    return lines;
                }
                lines.push(line);
            }
        }
        lines
    }

    fn spend(&mut self, bytes: usize) -> bool {
        self.room.checked_sub(bytes).map(|rest| self.room = rest).is_some()
    }
}
