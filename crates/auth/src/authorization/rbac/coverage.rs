//! Finds the permissions that some rules grant and others do not hold.
//!
//! A rule grants every combination of its lists, and several held rules may cover them between them.
//! The combinations are never written out: each list in turn narrows the held rules that still apply.

use keelson_object::{Str, Value, value};

use super::Rule;

/// The search stops at this many findings, which are enough to act on.
const MAX_MISSING: usize = 20;
/// A rule of a few kilobytes can have a trillion combinations.
const MAX_COMPARISONS: usize = 50_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Axis {
    Group,
    Resource,
    Name,
    Path,
    Verb,
}

/// A value on an axis. A rule that lists no names is about every name, which is `None`.
type Choice<'a> = (Axis, Option<&'a str>);

/// Describes what `held` lacks. The list is empty if nothing, and may be cut short.
pub(super) fn missing(held: &[&Rule], granted: &[Rule]) -> Vec<String> {
    let mut search = Search { chosen: Vec::new(), missing: Vec::new(), comparisons_left: MAX_COMPARISONS };
    // Once the search stops, it has recorded why.
    _ = granted.iter().try_for_each(|rule| {
        if !rule.groups.is_empty() && !rule.resources.is_empty() && !rule.verbs.is_empty() {
            search.narrow(rule, &[Axis::Group, Axis::Resource, Axis::Name, Axis::Verb], held)?;
        }
        if !rule.paths.is_empty() && !rule.verbs.is_empty() {
            search.narrow(rule, &[Axis::Path, Axis::Verb], held)?;
        }
        Some(())
    });
    search.missing
}

/// What the role `wanted` grants and `live` does not, as a rule for each permission.
pub fn uncovered_rules(live: &Value, wanted: &Value) -> Vec<Value> {
    if live.get("rules") == wanted.get("rules") {
        return Vec::new();
    }
    let (held, mut singles) = (Rule::of_role(live), Vec::new());
    for rule in Rule::of_role(wanted).iter() {
        for (group, resource) in
            rule.groups.iter().flat_map(|it| rule.resources.iter().map(move |resource| (it, resource)))
        {
            for verb in &rule.verbs {
                let single = value!({"apiGroups": [group], "resources": [resource], "verbs": [verb]});
                singles.extend(rule.names.iter().map(|name| {
                    let mut named = single.clone();
                    named.ensure_map().insert("resourceNames", value!([name]));
                    named
                }));
                singles.extend(rule.names.is_empty().then_some(single));
            }
        }
        for path in &rule.paths {
            singles
                .extend(rule.verbs.iter().map(|verb| value!({"nonResourceURLs": [path], "verbs": [verb]})));
        }
    }
    let held: Vec<_> = held.iter().collect();
    singles.retain(|single| !missing(&held, &Rule::of_role(&value!({"rules": [single]}))).is_empty());
    singles
}

struct Search<'a> {
    chosen: Vec<Choice<'a>>,
    missing: Vec<String>,
    comparisons_left: usize,
}

impl<'a> Search<'a> {
    /// `None` ends the search.
    fn narrow(&mut self, granted: &'a Rule, axes: &[Axis], held: &[&Rule]) -> Option<()> {
        let Some((&axis, later)) = axes.split_first() else {
            if held.is_empty() {
                self.missing.push(self.describe());
            }
            return (self.missing.len() < MAX_MISSING).then_some(());
        };
        let cost = held.iter().map(|rule| axis.of(rule).len() + 1).sum();
        let every_name = (axis == Axis::Name && granted.names.is_empty()).then_some(None);
        for value in axis.of(granted).iter().map(|value| Some(value.as_str())).chain(every_name) {
            let Some(left) = self.comparisons_left.checked_sub(cost) else {
                self.missing.push("the rules have too many combinations to check; split them".into());
                return None;
            };
            self.comparisons_left = left;
            let remaining: Vec<_> = held.iter().copied().filter(|rule| axis.covers(rule, value)).collect();
            self.chosen.push((axis, value));
            self.narrow(granted, later, &remaining)?;
            self.chosen.pop();
        }
        Some(())
    }

    fn describe(&self) -> String {
        let field = |&(axis, value): &Choice<'_>| Some(format!("{}:[{:?}]", axis.label(), value?));
        format!("{{{}}}", self.chosen.iter().filter_map(field).collect::<Vec<_>>().join(", "))
    }
}

impl Axis {
    fn of(self, rule: &Rule) -> &[Str] {
        match self {
            Self::Group => &rule.groups,
            Self::Resource => &rule.resources,
            Self::Name => &rule.names,
            Self::Path => &rule.paths,
            Self::Verb => &rule.verbs,
        }
    }

    fn covers(self, rule: &Rule, value: Option<&str>) -> bool {
        let Some(value) = value else { return rule.names.is_empty() };
        match self {
            Self::Group => rule.has_group(value),
            Self::Resource => {
                let parts = value.split_once('/').filter(|(_, subresource)| !subresource.is_empty());
                let (resource, subresource) = parts.unwrap_or((value, ""));
                rule.has_resource(resource, subresource)
            }
            Self::Name => rule.has_name(value),
            Self::Path => rule.has_path(value),
            Self::Verb => rule.has_verb(value),
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Group => "APIGroups",
            Self::Resource => "Resources",
            Self::Name => "ResourceNames",
            Self::Path => "NonResourceURLs",
            Self::Verb => "Verbs",
        }
    }
}
