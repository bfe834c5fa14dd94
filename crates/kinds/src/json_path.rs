//! Kubernetes' dialect of JSONPath, as far as one expression goes:
//! `.status.conditions[?(@.type=="Ready")].status`, `.spec.ports[*].port`, `..name`, `.a['b', 'c'][1:3]`.

use std::cmp::Ordering;

use keelson_object::{Ordered, Str, Value, json};
use smallvec::{SmallVec, smallvec};

/// How many values one search may visit. Unions and `..` multiply them at each step.
const MAX_VISITS: usize = 200_000;

pub(crate) struct JsonPath(Vec<Step>);

enum Step {
    Member(Str),
    /// `.*`
    Children,
    /// `..`: a value and all within it, as far as they have children.
    Descendants,
    Index(i64),
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        stride: i64,
    },
    Union(Vec<JsonPath>),
    /// The items in which the path finds anything or, given a comparison, a value that passes it.
    Filter(JsonPath, Option<(Comparison, JsonPath)>),
    Literal(Value),
}

type Comparison = fn(Ordering) -> bool;
type Found<'v> = SmallVec<[&'v Value; 4]>;

/// A value as a cell or a selectable field shows it.
pub(crate) fn text(value: &Value) -> Str {
    match value {
        Value::Str(text) => text.clone(),
        Value::Null => Str::new_static("<no value>"),
        other => json::to_string(other).into(),
    }
}

impl JsonPath {
    pub(crate) fn parse(mut text: &str) -> Option<Self> {
        let mut steps = Vec::new();
        loop {
            text = text.trim_start_matches([' ', '@', '$']);
            // A path is a template's first action, so a brace ends it.
            if text.is_empty() || text.starts_with('}') {
                return Some(Self(steps));
            }
            text = parse_step(text, &mut steps)?;
        }
    }

    /// The keys that it begins with. It finds nothing outside of where they lead.
    pub(crate) fn leading_keys(&self) -> Vec<Str> {
        let key = |step: &Step| if let Step::Member(key) = step { Some(key.clone()) } else { None };
        self.0.iter().map_while(key).collect()
    }

    /// The first value that the path finds. A step that does not fit what it meets finds nothing at all.
    pub(crate) fn first<'v>(&'v self, object: &'v Value) -> Option<&'v Value> {
        self.first_within(object, &mut { MAX_VISITS })
    }

    /// As [`Self::first`], on an allowance that several searches share.
    pub(crate) fn first_within<'v>(&'v self, object: &'v Value, visits: &mut usize) -> Option<&'v Value> {
        spend(visits, 1)?;
        self.search(smallvec![object], visits)?.first().copied()
    }

    fn search<'v>(&'v self, mut found: Found<'v>, visits: &mut usize) -> Option<Found<'v>> {
        for step in &self.0 {
            let mut next = Found::new();
            if let Step::Union(paths) = step {
                for path in paths {
                    spend(visits, found.len())?;
                    next.extend(path.search(found.clone(), visits)?);
                }
            }
            for value in found {
                let before = next.len();
                step.apply(value, &mut next, visits)?;
                spend(visits, 1 + next.len() - before)?;
            }
            found = next;
        }
        Some(found)
    }
}

impl Step {
    fn apply<'v>(&'v self, value: &'v Value, found: &mut Found<'v>, visits: &mut usize) -> Option<()> {
        match self {
            Self::Member(name) => found.extend(value.get(name)),
            Self::Children => found.extend(children(value)),
            Self::Descendants => descend(value, found, visits)?,
            Self::Literal(literal) => found.push(literal),
            Self::Union(_) => {}
            Self::Index(_) | Self::Slice { .. } if value.is_null() => {}
            Self::Index(index) => {
                let items = value.as_list()?;
                found.push(items.get(position(*index, items)?)?);
            }
            Self::Slice { start, end, stride } => {
                let items = value.as_list()?;
                let end = end.map_or(Some(items.len()), |end| position(end, items))?;
                let items = items.get(position(start.unwrap_or(0), items)?..end)?;
                found.extend(
                    items.iter().step_by(usize::try_from(*stride).ok().filter(|stride| *stride > 0)?),
                );
            }
            Self::Filter(path, comparison) => {
                for item in value.as_list()? {
                    spend(visits, 1)?;
                    let left = path.search(smallvec![item], visits)?;
                    let passes = match comparison {
                        Some((holds, right)) if !left.is_empty() => {
                            match (left.as_slice(), right.search(smallvec![item], visits)?.as_slice()) {
                                ([_], []) => false,
                                ([left], [right]) => holds(compare(left, right)?),
                                _ => return None,
                            }
                        }
                        _ => !left.is_empty(),
                    };
                    found.extend(passes.then_some(item));
                }
            }
        }
        Some(())
    }
}

fn spend(visits: &mut usize, count: usize) -> Option<()> {
    *visits = visits.saturating_sub(count);
    (*visits > 0).then_some(())
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let members = value.as_map().into_iter().flat_map(|members| members.iter().map(|(_, member)| member));
    members.chain(value.as_list().unwrap_or_default())
}

fn descend<'v>(value: &'v Value, found: &mut Found<'v>, visits: &mut usize) -> Option<()> {
    spend(visits, 1)?;
    found.extend(children(value).next().map(|_| value));
    children(value).try_for_each(|child| descend(child, found, visits))
}

/// A negative index counts from the end.
fn position(index: i64, items: &[Value]) -> Option<usize> {
    let distance = usize::try_from(index.unsigned_abs()).ok()?;
    if index < 0 { items.len().checked_sub(distance) } else { Some(distance) }
}

/// Only scalars of one type can be compared.
fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    let is_scalar = matches!(left, Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Str(_));
    (is_scalar && std::mem::discriminant(left) == std::mem::discriminant(right))
        .then(|| Ordered(left).cmp(&Ordered(right)))
}

/// Reads one step, and gives what follows it.
fn parse_step<'t>(text: &'t str, steps: &mut Vec<Step>) -> Option<&'t str> {
    let (step, rest) = if let Some(rest) = text.strip_prefix("..") {
        if matches!(steps.last(), Some(Step::Descendants)) {
            return None;
        }
        steps.push(Step::Descendants);
        if !rest.starts_with(|letter: char| letter.is_alphanumeric() || letter == '_') {
            return Some(rest);
        }
        parse_member(rest)
    } else if let Some(rest) = text.strip_prefix('.') {
        parse_member(rest)
    } else if let Some(rest) = text.strip_prefix("[?(") {
        parse_filter(rest)?
    } else if let Some(rest) = text.strip_prefix('[') {
        let (inside, rest) = rest.split_once(']')?;
        let choices = inside.split(',').map(|choice| parse_subscript(choice.trim_matches(' ')));
        (Step::Union(choices.collect::<Option<_>>()?), rest)
    } else if text.starts_with(['"', '\'']) {
        let (literal, rest) = parse_quoted(text)?;
        (Step::Literal(literal.into()), rest)
    } else if text.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') {
        let (word, rest) = text.split_at(text.find(ends_name).unwrap_or(text.len()));
        // Stock parses any other word, and then finds nothing.
        (word.parse().map_or(Step::Union(Vec::new()), |flag| Step::Literal(Value::Bool(flag))), rest)
    } else {
        let rest = text.strip_prefix(['+', '-']).unwrap_or(text);
        let rest = rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        let number = text.strip_suffix(rest)?;
        let number = number.parse().map(Value::Int).or_else(|_| number.parse().map(Value::Float));
        (Step::Literal(number.ok()?), rest)
    };
    steps.push(step);
    Some(rest)
}

fn ends_name(letter: char) -> bool {
    " \t\r\n.,[]$@{}".contains(letter)
}

fn parse_member(text: &str) -> (Step, &str) {
    let mut is_escaped = false;
    let end = text.find(|letter: char| {
        let ends = !is_escaped && ends_name(letter);
        is_escaped = !is_escaped && letter == '\\';
        ends
    });
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    (if name == "*" { Step::Children } else { Step::Member(name.replace('\\', "").into()) }, rest)
}

/// What stands between brackets. A quoted name is read as a path, so its dots need escapes too.
fn parse_subscript(text: &str) -> Option<JsonPath> {
    if let Some(name) = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        return JsonPath::parse(&format!(".{name}")).filter(|_| !name.contains('\''));
    }
    let number = |part: &str| if part.is_empty() { Some(None) } else { part.parse().ok().map(Some) };
    let parts = if text == "*" { ":" } else { text }.split(':').map(number).collect::<Option<Vec<_>>>()?;
    Some(JsonPath(vec![match parts[..] {
        [index] => Step::Index(index.unwrap_or(0)),
        [start, end] => Step::Slice { start, end, stride: 1 },
        [start, end, stride] => Step::Slice { start, end, stride: stride.unwrap_or(1) },
        _ => return None,
    }]))
}

/// A filter holds no other, which bounds the depth of a path.
fn parse_filter(text: &str) -> Option<(Step, &str)> {
    const OPERATOR: [char; 4] = ['!', '<', '>', '='];
    let (condition, rest) = text.split_once(")]").filter(|(condition, _)| !condition.contains("[?("))?;
    let Some(start) = condition.find(OPERATOR) else {
        return Some((Step::Filter(JsonPath::parse(condition)?, None), rest));
    };
    let (left, operation) = condition.split_at(start);
    let right = operation.trim_start_matches(OPERATOR);
    let holds: Comparison = match operation.strip_suffix(right)? {
        "==" => Ordering::is_eq,
        "!=" => Ordering::is_ne,
        "<" => Ordering::is_lt,
        "<=" => Ordering::is_le,
        ">" => Ordering::is_gt,
        ">=" => Ordering::is_ge,
        _ => |_| false,
    };
    Some((Step::Filter(JsonPath::parse(left)?, Some((holds, JsonPath::parse(right)?))), rest))
}

fn parse_quoted(text: &str) -> Option<(String, &str)> {
    let mut letters = text.chars();
    let quote = letters.next()?;
    let mut literal = String::new();
    loop {
        literal.push(match letters.next()? {
            letter if letter == quote => return Some((literal, letters.as_str())),
            '\\' => match letters.next()? {
                'n' => '\n',
                't' => '\t',
                letter => letter,
            },
            letter => letter,
        });
    }
}

#[cfg(test)]
mod tests {
    use keelson_object::value;

    use super::*;

    #[track_caller]
    fn check(path: &str, expected: Option<&str>) {
        let object = value!({
            "labels": {"a.b/c": "dotted"},
            "ports": [{"name": "web", "port": 80}, {"name": "tls", "port": 443, "secure": true}],
        });
        assert_eq!(JsonPath::parse(path).unwrap().first(&object).map(text).as_deref(), expected, "{path}");
    }

    #[test]
    fn searches() {
        check(".labels", Some(r#"{"a.b/c":"dotted"}"#));
        check(r".labels.a\.b/c", Some("dotted"));
        check(r".labels['a\.b/c']", Some("dotted"));
        check(".labels['a.b/c']", None);
        check(".labels.*", Some("dotted"));
        check(".ports[*].port", Some("80"));
        check(".ports[-1].name", Some("tls"));
        check(".ports[1:].name", Some("tls"));
        check(".ports[1, 0].name", Some("tls"));
        check(".ports[2].name", None);
        check("..secure", Some("true"));
        check(r#".ports[?(@.name=="tls")].port"#, Some("443"));
        check(".ports[?(@.name != 'web')].port", Some("443"));
        check(".ports[?(@.port > 100)].name", Some("tls"));
        check(".ports[?(@.secure)].name", Some("tls"));
        check(".ports[?(@.secure == true)].name", Some("tls"));
        check(".ports[?(@.port == 'web')].name", None);
    }

    #[test]
    fn refusals() {
        for path in [".a[", ".a[x]", ".a[?(@.b", "....a", ".a,b", ".a[1:2:3:4]", ".a 'open"] {
            assert!(JsonPath::parse(path).is_none(), "{path}");
        }
    }

    #[test]
    fn a_search_is_bounded() {
        let nested = (0..40).fold(value!(1), |inner, _| value!([inner]));
        assert!(JsonPath::parse(&"[0,0]".repeat(40)).unwrap().first(&nested).is_none());
    }
}
