//! JSON patch (RFC 6902), as lenient as stock is: a negative index counts from the end, `replace` may add
//! a member, and a missing member or `value` reads as null.

use super::unprocessable;
use crate::value::Ordered;
use crate::{MAX_DEPTH, Status, Str, Value};

const MAX_OPERATIONS: usize = 10_000;
const MAX_COPIED_BYTES: usize = 3 << 20;
/// Entries shifted and values measured. This keeps thousands of edits to a huge list from taking minutes.
const MAX_WORK: usize = 200_000_000;

#[derive(Debug)]
pub struct JsonPatch(Vec<Operation>);

#[derive(Debug)]
struct Operation {
    path: Str,
    action: Action,
}

#[derive(Debug)]
enum Action {
    Add(Value),
    Remove,
    Replace(Value),
    Move { from: Str },
    Copy { from: Str },
    Test(Value),
}

impl JsonPatch {
    pub fn parse(patch: &Value) -> Result<Self, Status> {
        let operations = match patch {
            Value::List(operations) => operations.as_slice(),
            Value::Null => &[],
            _ => return Err(Status::bad_request("a JSON patch must be an array of operations")),
        };
        if operations.len() > MAX_OPERATIONS {
            return Err(Status::too_large(format_args!(
                "a JSON patch may have {MAX_OPERATIONS} operations, and this one has {}",
                operations.len()
            )));
        }
        operations.iter().enumerate().map(Operation::parse).collect::<Result<_, _>>().map(Self)
    }

    /// After an error the object is partly patched.
    pub fn apply(&self, object: &mut Value) -> Result<(), Status> {
        let mut editor = Editor { object, copied_bytes: 0, work: 0 };
        for (index, operation) in self.0.iter().enumerate() {
            editor.perform(operation).map_err(|why| {
                unprocessable(format_args!("JSON patch operation {index}, on {:?}: {why}", operation.path))
            })?;
            if editor.work > MAX_WORK {
                return Err(Status::too_large("the JSON patch makes too many edits to large lists or maps"));
            }
        }
        Ok(())
    }
}

impl Operation {
    fn parse((index, operation): (usize, &Value)) -> Result<Self, Status> {
        let about = |why: &str| format!("JSON patch operation {index} {why}");
        if !matches!(operation, Value::Map(_) | Value::Null) {
            return Err(Status::bad_request(about("must be an object")));
        }
        let text = |name: &str| match operation.get(name) {
            Some(Value::Str(text)) => Ok(text.clone()),
            None | Some(Value::Null) => Err(unprocessable(about(&format!("has no {name:?}")))),
            Some(_) => Err(Status::bad_request(about(&format!("must have a string as its {name:?}")))),
        };
        let value = || operation.get("value").cloned().unwrap_or_default();
        let action = match text("op")?.as_str() {
            "add" => Action::Add(value()),
            "remove" => Action::Remove,
            "replace" => Action::Replace(value()),
            "move" => Action::Move { from: text("from")? },
            "copy" => Action::Copy { from: text("from")? },
            "test" => Action::Test(value()),
            other => return Err(unprocessable(about(&format!("has the unknown \"op\" {other:?}")))),
        };
        Ok(Self { path: text("path")?, action })
    }
}

type Outcome<T = ()> = Result<T, &'static str>;

const MISSING: &str = "the object is missing that path";

struct Editor<'a> {
    object: &'a mut Value,
    copied_bytes: usize,
    work: usize,
}

impl Editor<'_> {
    fn perform(&mut self, Operation { path, action }: &Operation) -> Outcome {
        match action {
            Action::Add(value) => self.add(path, value.clone()).map(drop),
            Action::Remove => self.remove(path).map(drop),
            Action::Replace(value) => self.replace(path, value),
            Action::Move { from } => {
                let value = self.remove(from)?;
                self.add(path, value).map(drop)
            }
            Action::Copy { from } => {
                let value = self.read(from)?;
                self.copied_bytes += self.add(path, value)?;
                let fits = self.copied_bytes <= MAX_COPIED_BYTES;
                fits.then_some(()).ok_or("the patch copies more than 3 MiB")
            }
            Action::Test(expected) => {
                let found = if path.is_empty() { self.object.clone() } else { self.read(path)? };
                self.measure(&found, 0)?;
                (Ordered(&found) == Ordered(expected)).then_some(()).ok_or("the test failed")
            }
        }
    }

    fn read(&mut self, path: &str) -> Outcome<Value> {
        match parent(self.object, path)? {
            (Value::List(items), key) => items.get(index(&key, items.len())?).cloned().ok_or(MISSING),
            (map, key) => Ok(map.get(&key).cloned().unwrap_or_default()),
        }
    }

    /// Returns about how many bytes of JSON were added.
    fn add(&mut self, path: &str, value: Value) -> Outcome<usize> {
        let bytes = self.measure(&value, path.matches('/').count())?;
        match parent(self.object, path)? {
            (Value::List(items), key) => {
                let at = if key == "-" { items.len() } else { index(&key, items.len() + 1)? };
                self.work += items.len() - at;
                items.insert(at, value);
            }
            (map, key) => {
                let map = map.ensure_map();
                self.work += map.len();
                map.insert(key, value);
            }
        }
        Ok(bytes)
    }

    fn remove(&mut self, path: &str) -> Outcome<Value> {
        match parent(self.object, path)? {
            (Value::List(items), key) => {
                let at = index(&key, items.len())?;
                self.work += items.len() - at;
                Ok(items.remove(at))
            }
            (map, key) => {
                let map = map.ensure_map();
                self.work += map.len();
                map.remove(&key).ok_or(MISSING)
            }
        }
    }

    fn replace(&mut self, path: &str, value: &Value) -> Outcome {
        if path.is_empty() {
            *self.object = value.clone();
            return Ok(());
        }
        self.measure(value, path.matches('/').count())?;
        match parent(self.object, path)? {
            (Value::List(items), key) => {
                let at = index(&key, items.len())?;
                *items.make_mut().get_mut(at).ok_or(MISSING)? = value.clone();
                Ok(())
            }
            _ => self.add(path, value.clone()).map(drop),
        }
    }

    /// About how long the value's JSON is. Fails if it would nest too deeply when placed at `depth`.
    fn measure(&mut self, value: &Value, depth: usize) -> Outcome<usize> {
        self.work += 4;
        match value {
            Value::List(_) | Value::Map(_) if depth >= MAX_DEPTH => Err("the result is nested too deeply"),
            Value::List(items) => {
                items.iter().try_fold(1, |sum, item| Ok(sum + 1 + self.measure(item, depth + 1)?))
            }
            Value::Map(map) => map.iter().try_fold(1, |sum, (key, member)| {
                Ok(sum + key.len() + 4 + self.measure(member, depth + 1)?)
            }),
            Value::Raw(raw) => {
                self.work += 4 * raw.as_str().len();
                self.measure(&value.unpacked(), depth)
            }
            Value::Str(text) => Ok(text.len() + 2),
            Value::Int(number) => Ok(itoa::Buffer::new().format(*number).len()),
            Value::Null | Value::Bool(_) | Value::Float(_) => Ok(4),
        }
    }
}

/// The list or map that `path` ends in, and the path's last segment.
fn parent<'v>(mut node: &'v mut Value, path: &str) -> Outcome<(&'v mut Value, Str)> {
    let (ancestors, last) = path.rsplit_once('/').ok_or("a path starts with a slash")?;
    for segment in ancestors.split('/').skip(1) {
        node = match container(node)? {
            Value::List(items) => index(segment, items.len()).map(|at| items.make_mut().get_mut(at))?,
            map => map.ensure_map().get_mut(&unescape(segment)),
        }
        .ok_or(MISSING)?;
    }
    Ok((container(node)?, unescape(last)))
}

fn container(node: &mut Value) -> Outcome<&mut Value> {
    if let Value::Raw(_) = node {
        *node = node.unpacked();
    }
    matches!(node, Value::List(_) | Value::Map(_)).then_some(node).ok_or(MISSING)
}

fn unescape(segment: &str) -> Str {
    if segment.contains('~') { segment.replace("~1", "/").replace("~0", "~").into() } else { segment.into() }
}

/// One of `count` positions.
fn index(segment: &str, count: usize) -> Outcome<usize> {
    let index: isize = segment.parse().map_err(|_| "a list's index must be a number")?;
    let at = usize::try_from(index).ok().or_else(|| count.checked_add_signed(index));
    at.filter(|at| *at < count).ok_or("the index is out of range")
}
