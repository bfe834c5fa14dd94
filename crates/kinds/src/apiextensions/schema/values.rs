//! Checking a value against a schema's OpenAPI keywords.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt::Display;

use keelson_cel::Pattern;
use keelson_object::{FieldError, FieldErrorKind as Reason, FieldPath, List, Map, Ordered, Value};

use super::correlation::FormerItems;
use super::{Additional, Bounds, JsonType, Keyword, Keywords, Limits, MAX_ERRORS, Node};
use crate::apiextensions::location::{Location, clipped};
use crate::table::join;

/// How much of a pattern or a list of choices a message quotes.
const MAX_QUOTED_BYTES: usize = 4096;

/// Branches multiply the work: each is tried on each item. A step is a value or a name that is looked at,
/// 64 bytes of text, or one of a pattern's own steps. This many take seconds.
const MAX_STEPS: usize = if cfg!(test) { 1_000_000 } else { 100_000_000 };
/// Up to here, a check need not leave the runtime's workers.
const CHEAP_STEPS: usize = 200_000;
const STEPS_PER_ERROR: usize = 32;

/// The keywords under which an object can keep members that have no schema.
const OPEN: Keywords = Keywords::of(&[Keyword::PreserveUnknownFields, Keyword::EmbeddedResource]);

impl Node {
    /// What `value` breaks. A part that is as it was in `old` may stay invalid.
    pub(crate) fn validate_value(
        &self,
        value: &Value,
        old: Option<&Value>,
        at: Location<'_>,
    ) -> Vec<FieldError> {
        let steps = &Cell::new(0);
        let mut check = Check { errors: Vec::new(), passed: 0, top: at, steps };
        check.ratcheted(self, value, old, at);
        if !check.may_go_on() {
            let why = format!("checking it against the schema takes more than {MAX_STEPS} steps");
            return vec![FieldError::new(Reason::Forbidden, at.path(), why)];
        }
        if let (Value::List(_), false) = (value, check.errors.is_empty()) {
            // Clients know an item of the outermost value as `default.[0]`.
            let (actual, known_as) = (format!("{}[", at.path()), format!("{}.[", at.path()));
            for error in &mut check.errors {
                error.path = FieldPath::new(error.path.as_str().replacen(&actual, &known_as, 1));
            }
        }
        // Several branches may say the same.
        let mut seen = HashSet::new();
        check.errors.retain(|error| seen.insert((error.path.clone(), error.detail.clone())));
        check.errors
    }
}

struct Check<'a> {
    errors: Vec<FieldError>,
    /// How many steps have been made. Of the branches that fail, the one that got furthest is reported.
    passed: usize,
    /// Where the check began, which is the field that a failed `allOf`, `anyOf`, `oneOf` or `not` names.
    top: Location<'a>,
    /// The work so far, in all branches.
    steps: &'a Cell<usize>,
}

impl Check<'_> {
    fn spend(&self, steps: usize) {
        self.steps.set(self.steps.get() + steps);
    }

    /// Once it is false, what the check has found means nothing.
    fn may_go_on(&self) -> bool {
        self.steps.get() <= CHEAP_STEPS || (self.steps.get() <= MAX_STEPS && keelson_cel::may_be_dear())
    }

    fn matches(&self, pattern: &Pattern, text: &str) -> bool {
        self.spend(pattern.steps(text).min(MAX_STEPS as u64) as usize);
        self.may_go_on() && pattern.is_match(text)
    }

    fn ratcheted(&mut self, node: &Node, value: &Value, old: Option<&Value>, at: Location<'_>) {
        if old.is_some_and(|old| old.shares(value)) && !node.keywords_within.meets(OPEN) {
            return;
        }
        let earlier = self.errors.len();
        if earlier >= MAX_ERRORS {
            return;
        }
        self.value(node, value, old, at);
        if self.errors.len() > earlier && old.is_some_and(|old| node.is_unchanged(value, old)) {
            self.errors.truncate(earlier);
        }
    }

    fn value(&mut self, node: &Node, value: &Value, old: Option<&Value>, at: Location<'_>) {
        if !self.may_go_on() {
            return;
        }
        self.spend(match value {
            Value::Str(text) => 1 + text.len() / 64,
            Value::List(items) => 1 + items.len(),
            Value::Map(members) => 1 + members.len() + node.required.len(),
            _ => 1,
        });
        self.json_type(node, value, at);
        if node.junctors.is_some() && !value.is_null() {
            self.junctors(node, value, at);
        }
        if let Some(limits) = node.limits() {
            self.limits(node, limits, value, at);
        }
        self.passed += match value {
            Value::Null => 1,
            Value::Bool(_) => 4,
            Value::Str(_) | Value::Map(_) | Value::Raw(_) => 5,
            Value::Int(_) | Value::Float(_) | Value::List(_) => 6,
        };
        match value {
            Value::List(items) => self.items(node, items, old, at),
            Value::Map(members) => self.members(node, members, old, at),
            _ => {}
        }
    }

    fn json_type(&mut self, node: &Node, value: &Value, at: Location<'_>) {
        let (is_either, found) = (node.has(Keyword::IntOrString), JsonType::of(value));
        let format = node.limits().and_then(|limits| limits.format);
        let fits = match (node.json_type, found) {
            (_, JsonType::Null) if node.has(Keyword::Nullable) => true,
            _ if is_either => matches!(found, JsonType::Integer | JsonType::String),
            (JsonType::Unset, JsonType::Null) | (JsonType::Number, JsonType::Integer) => true,
            (JsonType::Unset, _) => format.is_none() || matches!(found, JsonType::String | JsonType::Array),
            (expected, found) => expected == found,
        };
        self.passed += usize::from(format.is_some()) * (1 + 2 * usize::from(fits));
        if !fits {
            let expected = match (node.json_type, format) {
                _ if is_either => "integer,string",
                (JsonType::Unset, Some(format)) => format.name,
                (expected, _) => expected.as_str(),
            };
            let found = found.as_str();
            self.broken(
                Reason::TypeInvalid,
                at,
                &found.into(),
                format_args!("must be of type {expected}: {found:?}"),
            );
        }
    }

    fn items(&mut self, node: &Node, items: &List, old: Option<&Value>, at: Location<'_>) {
        let Some(schema) = &node.items else { return };
        let former = FormerItems::of(node, old);
        for (index, item) in items.iter().enumerate() {
            self.ratcheted(schema, item, former.get(item), at.index(index));
        }
    }

    fn members(&mut self, node: &Node, members: &Map, old: Option<&Value>, at: Location<'_>) {
        for (name, member) in members.iter() {
            if let Some(schema) = node.member(name) {
                self.ratcheted(schema, member, old.and_then(|old| old.get(name)), at.name(name));
            } else if matches!(node.additional, Additional::Forbidden) {
                self.broken(
                    Reason::Invalid,
                    at,
                    &name.into(),
                    format_args!("has the forbidden property {name}"),
                );
            }
        }
        for name in node.required.iter().filter(|name| !members.contains_key(name)) {
            self.add(|| FieldError::new(Reason::Required, at.name(name).path(), ""));
        }
    }

    fn limits(&mut self, node: &Node, limits: &Limits, value: &Value, at: Location<'_>) {
        match value {
            Value::Str(text) => self.text(limits, text, value, at),
            Value::Int(_) | Value::Float(_) => self.number(node, limits, value, at),
            Value::List(items) => self.count(limits.items, items.len(), "items", at),
            Value::Map(members) => self.count(limits.properties, members.len(), "properties", at),
            _ => {}
        }
        let is_chosen = || limits.choices.binary_search_by(|it| Ordered(&it.0).cmp(&Ordered(value))).is_ok();
        if !limits.choices.is_empty() && (value.is_null() || !is_chosen()) {
            self.add(|| {
                let choices = join(limits.choices.iter().take(MAX_QUOTED_BYTES / 4).map(|it| &it.0), ", ");
                let detail = format!("supported values: {}", clipped(&choices, MAX_QUOTED_BYTES));
                FieldError::new(Reason::NotSupported, at.path(), detail).with_value(value)
            });
        }
    }

    fn text(&mut self, limits: &Limits, text: &str, value: &Value, at: Location<'_>) {
        let length = || i64::try_from(text.chars().count()).unwrap_or(i64::MAX);
        if let Some(max) = limits.length.max.filter(|max| length() > *max) {
            self.add(|| {
                FieldError::new(Reason::TooLong, at.path(), format!("may not be more than {max} bytes"))
            });
        } else if let Some(min) = limits.length.min.filter(|min| length() < *min) {
            self.broken(Reason::Invalid, at, value, format_args!("should be at least {min} chars long"));
        } else if let Some((source, pattern)) = &limits.pattern
            && !pattern.as_ref().as_ref().is_ok_and(|pattern| self.matches(pattern, text))
        {
            self.broken(
                Reason::Invalid,
                at,
                value,
                format_args!("should match '{}'", clipped(source, MAX_QUOTED_BYTES)),
            );
        }
        if let Some(format) = limits.format.filter(|format| !(format.accepts)(text)) {
            self.broken(Reason::TypeInvalid, at, value, format_args!("must be of type {}", format.name));
        }
    }

    fn number(&mut self, node: &Node, limits: &Limits, value: &Value, at: Location<'_>) {
        // As in stock, an integer is held to the whole part of a bound.
        let compare = |bound: f64| match value {
            Value::Int(number) => number.cmp(&(bound as i64)),
            number => Ordered(number).cmp(&Ordered(&Value::Float(bound))),
        };
        if let Some(factor) = limits.multiple_of.filter(|factor| !is_multiple(value, *factor)) {
            self.broken(Reason::Invalid, at, value, format_args!("should be a multiple of {factor}"));
        }
        let bounds = [
            (limits.minimum, Keyword::ExclusiveMinimum, std::cmp::Ordering::Greater, "greater"),
            (limits.maximum, Keyword::ExclusiveMaximum, std::cmp::Ordering::Less, "less"),
        ];
        for (bound, exclusive, side, word) in bounds {
            let Some((bound, order)) = bound.map(|bound| (bound, compare(bound))) else { continue };
            if order != side && (order.is_ne() || node.has(exclusive)) {
                let or_equal = if node.has(exclusive) { "" } else { " or equal to" };
                self.broken(
                    Reason::Invalid,
                    at,
                    value,
                    format_args!("should be {word} than{or_equal} {bound}"),
                );
            }
        }
    }

    fn count(&mut self, bounds: Bounds, count: usize, what: &str, at: Location<'_>) {
        let count = i64::try_from(count).unwrap_or(i64::MAX);
        if let Some(min) = bounds.min.filter(|min| count < *min) {
            self.broken(
                Reason::Invalid,
                at,
                &count.into(),
                format_args!("should have at least {min} {what}"),
            );
        }
        if let Some(max) = bounds.max.filter(|max| count > *max) {
            let detail = || format!("must have at most {max} item{}", if max == 1 { "" } else { "s" });
            self.add(|| FieldError::new(Reason::TooMany, at.path(), detail()).with_value(count));
        }
    }

    fn junctors(&mut self, node: &Node, value: &Value, at: Location<'_>) {
        let (top, steps) = (self.top, self.steps);
        let attempts = |junctor| {
            node.branches(junctor).iter().map(move |branch| {
                let mut check = Check { errors: Vec::new(), passed: 0, top, steps };
                check.value(branch, value, None, at);
                check
            })
        };
        for (junctor, enough, rule) in [
            (Keyword::AnyOf, 1, "must validate at least one schema (anyOf)"),
            (Keyword::OneOf, 2, "must validate one and only one schema (oneOf)"),
        ] {
            let (mut valid, mut best) = (0, None::<Check<'_>>);
            let mut attempts = attempts(junctor);
            while let Some(attempt) = (valid < enough).then(|| attempts.next()).flatten() {
                valid += usize::from(attempt.errors.is_empty());
                let is_better = best.as_ref().is_none_or(|best| valid == 0 && attempt.passed > best.passed);
                if is_better || attempt.errors.is_empty() {
                    best = Some(attempt);
                }
            }
            if let Some(best) = best {
                if valid != 1 {
                    self.junctor_failed(at, rule);
                }
                self.adopt(best);
            }
        }
        let mut is_valid = true;
        for attempt in attempts(Keyword::AllOf) {
            is_valid &= attempt.errors.is_empty();
            self.adopt(attempt);
        }
        if !is_valid {
            self.junctor_failed(at, "must validate all the schemas (allOf)");
        }
        if attempts(Keyword::Not).any(|attempt| attempt.errors.is_empty()) {
            self.junctor_failed(at, "must not validate the schema (not)");
        }
    }

    fn junctor_failed(&mut self, at: Location<'_>, rule: &str) {
        let top = self.top;
        self.add(|| FieldError::invalid(top.path(), "", format!("{:?} {rule}", at.path().as_str())));
    }

    fn adopt(&mut self, branch: Check<'_>) {
        self.passed += branch.passed;
        branch.errors.into_iter().for_each(|error| self.add(|| error));
    }

    #[cold]
    fn broken(&mut self, reason: Reason, at: Location<'_>, shown: &Value, rule: impl Display) {
        self.add(|| {
            FieldError::new(reason, at.path(), format!("{} in body {rule}", at.path())).with_value(shown)
        });
    }

    fn add(&mut self, error: impl FnOnce() -> FieldError) {
        if self.errors.len() < MAX_ERRORS {
            let error = error();
            self.spend(STEPS_PER_ERROR + error.detail.len() / 8);
            self.errors.push(error);
        }
    }
}

fn is_multiple(number: &Value, factor: f64) -> bool {
    const TOLERANCE: f64 = 1e-9;
    let quotient = match *number {
        _ if factor <= 0.0 => return false,
        Value::Int(number) if factor.fract() == 0.0 => return number.checked_rem(factor as i64) == Some(0),
        Value::Int(number) => number as f64 / factor,
        Value::Float(number) => number / factor,
        _ => return true,
    };
    (quotient - quotient.round()).abs() <= TOLERANCE * quotient.abs()
}
