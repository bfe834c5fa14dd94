//! How two trees differ, field by field, for a person to read. It takes linear time, and skips what they share.

use std::cmp::Ordering;
use std::collections::HashMap;

use crate::{Map, Value};

/// The fields by which a list's items are told apart, if each item has its own.
const IDENTITIES: [&str; 2] = ["name", "type"];

/// A field that was added, removed or changed.
pub struct Difference<'a> {
    /// Such as `spec.containers[name=web].args[0]` or `metadata.labels["example.com/tier"]`.
    pub path: &'a str,
    pub before: Option<&'a Value>,
    pub after: Option<&'a Value>,
}

pub fn visit(before: &Value, after: &Value, visit: &mut dyn FnMut(Difference<'_>)) {
    Walk { path: String::with_capacity(64), visit }.values(Some(before), Some(after));
}

/// Whether `path` is `outer`, or leads into it.
pub fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

struct Walk<'a> {
    path: String,
    visit: &'a mut dyn FnMut(Difference<'_>),
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Member(&'a str),
    Index(usize),
    Identity(&'a str, &'a str),
}

impl Walk<'_> {
    fn values(&mut self, before: Option<&Value>, after: Option<&Value>) {
        match (before, after) {
            (Some(Value::Map(before)), Some(Value::Map(after))) => self.maps(before, after),
            (Some(Value::List(before)), Some(Value::List(after))) => self.lists(before, after),
            // The first label reads as any other does.
            (None, Some(Value::Map(after))) if self.is_dictionary(after) => self.maps(&Map::new(), after),
            (Some(Value::Map(before)), None) if self.is_dictionary(before) => self.maps(before, &Map::new()),
            _ if before == after => {}
            _ => (self.visit)(Difference { path: &self.path, before, after }),
        }
    }

    fn maps(&mut self, before: &Map, after: &Map) {
        let (mut before, mut after) = (before.iter().peekable(), after.iter().peekable());
        loop {
            let order = match (before.peek(), after.peek()) {
                (Some((old, _)), Some((new, _))) => old.cmp(new),
                (Some(_), None) => Ordering::Less,
                _ => Ordering::Greater,
            };
            let (old, new) = (before.next_if(|_| order.is_le()), after.next_if(|_| order.is_ge()));
            let Some((key, _)) = old.or(new) else { return };
            self.step(Step::Member(key), old.map(|(_, value)| value), new.map(|(_, value)| value));
        }
    }

    fn lists(&mut self, before: &[Value], after: &[Value]) {
        if IDENTITIES.iter().any(|field| self.by_identity(field, before, after).is_some()) {
            return;
        }
        // So that one item which is put in or taken out does not show as a change to all that follow it.
        let same_start = before.iter().zip(after).take_while(|(old, new)| old == new).count();
        let (before, after) = (&before[same_start..], &after[same_start..]);
        let same_end =
            before.iter().rev().zip(after.iter().rev()).take_while(|(old, new)| old == new).count();
        let (before, after) = (&before[..before.len() - same_end], &after[..after.len() - same_end]);
        for at in 0..before.len().max(after.len()) {
            self.step(Step::Index(same_start + at), before.get(at), after.get(at));
        }
    }

    /// `None` if the field does not tell the items apart, or if their order has changed, which it would hide.
    fn by_identity(&mut self, field: &str, before: &[Value], after: &[Value]) -> Option<()> {
        let (old_places, new_places) = (places(field, before)?, places(field, after)?);
        let identity = |item| identity(field, item);
        if !after.iter().filter_map(|item| old_places.get(identity(item)?)).is_sorted() {
            return None;
        }
        for old in before {
            let name = identity(old)?;
            let new = new_places.get(name).and_then(|at| after.get(*at));
            self.step(Step::Identity(field, name), Some(old), new);
        }
        for new in after {
            if let Some(name) = identity(new).filter(|name| !old_places.contains_key(name)) {
                self.step(Step::Identity(field, name), None, Some(new));
            }
        }
        Some(())
    }

    fn step(&mut self, step: Step<'_>, before: Option<&Value>, after: Option<&Value>) {
        let is_same = match before.zip(after) {
            Some((old @ (Value::Map(_) | Value::List(_)), new)) => old.shares(new),
            _ => before == after,
        };
        if is_same {
            return;
        }
        let length = self.path.len();
        match step {
            Step::Member(key) if is_plain(key) => self.path.extend([if length == 0 { "" } else { "." }, key]),
            Step::Member(key) => self.path.extend(["[", &quoted(key), "]"]),
            Step::Index(at) => self.path.extend(["[", itoa::Buffer::new().format(at), "]"]),
            Step::Identity(field, name) if is_plain(name) => self.path.extend(["[", field, "=", name, "]"]),
            Step::Identity(field, name) => self.path.extend(["[", field, "=", &quoted(name), "]"]),
        }
        self.values(before, after);
        self.path.truncate(length);
    }

    /// As labels, annotations and a ConfigMap's data are. A list's item is shown whole.
    fn is_dictionary(&self, map: &Map) -> bool {
        !self.path.ends_with(']') && !map.is_empty() && map.iter().all(|(_, value)| value.as_str().is_some())
    }
}

fn identity<'a>(field: &str, item: &'a Value) -> Option<&'a str> {
    item.get(field)?.as_str()
}

fn places<'a>(field: &str, items: &'a [Value]) -> Option<HashMap<&'a str, usize>> {
    let places = items.iter().enumerate().map(|(at, item)| Some((identity(field, item)?, at)));
    places.collect::<Option<HashMap<_, _>>>().filter(|places| places.len() == items.len())
}

fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

fn quoted(text: &str) -> String {
    crate::json::to_string(&text.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml;

    #[track_caller]
    fn check(before: &str, after: &str, expected: &[&str]) {
        let [before, after] = [before, after].map(|text| yaml::parse(text.as_bytes()).unwrap());
        let (mut found, shown) =
            (Vec::new(), |side: Option<&Value>| side.map_or("-".into(), Value::to_string));
        visit(&before, &after, &mut |it| {
            found.push(format!("{} {} {}", it.path, shown(it.before), shown(it.after)))
        });
        assert_eq!(found, expected);
    }

    #[test]
    fn members() {
        check("{a: 1, b: {c: 1}}", "{a: 1, b: {c: 1}}", &[]);
        check("{a: 1, b: {c: 1}}", "{b: {c: 2}, d: {}}", &["a 1 -", "b.c 1 2", "d - {}"]);
        check("{}", "{labels: {a.b/c: x, '': z}}", &[r#"labels[""] - "z""#, r#"labels["a.b/c"] - "x""#]);
        check("{a: [1]}", "{a: null}", &["a [1] null"]);
    }

    #[test]
    fn items() {
        check("[1, 2, 3]", "[1, 9, 2, 3]", &["[1] - 9"]);
        check("[1, 1]", "[1]", &["[1] 1 -"]);
        check(
            "[{name: a}, {name: b, v: 1}]",
            "[{name: b, v: 2}]",
            &[r#"[name=a] {"name":"a"} -"#, "[name=b].v 1 2"],
        );
        check("[{type: a.b, v: 1}]", "[{type: a.b}]", &[r#"[type="a.b"].v 1 -"#]);
        check("[{name: a, v: 1}, {name: a}]", "[{name: a, v: 2}, {name: a}]", &["[0].v 1 2"]);
    }

    #[test]
    fn a_new_order_is_a_change() {
        check(
            "[{name: a}, {name: b}]",
            "[{name: b}, {name: a}]",
            &[r#"[0].name "a" "b""#, r#"[1].name "b" "a""#],
        );
    }

    #[test]
    fn a_path_is_within_another_only_by_whole_steps() {
        let within = ["a.b", "a.b.c", "a.b[0]", "a.bc", "a"].map(|path| is_within(path, "a.b"));
        assert_eq!(within, [true, true, true, false, false]);
    }
}
