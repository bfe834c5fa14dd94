//! The parts of a Pod that break one rule, and how a message lists them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

/// It displays as `pod and containers "a", "b"`.
#[derive(Default)]
pub(super) struct Offenders<'a> {
    /// Whether the Pod's own security context is among them.
    pub(super) pod: bool,
    pub(super) containers: Vec<&'a str>,
    /// What they have that they must not.
    pub(super) values: BTreeSet<Cow<'a, str>>,
}

impl<'a> Offenders<'a> {
    /// Whether there were any.
    pub(super) fn note<V: Into<Cow<'a, str>>>(&mut self, values: impl IntoIterator<Item = V>) -> bool {
        values.into_iter().map(|value| self.values.insert(value.into())).count() > 0
    }

    pub(super) fn if_any(self) -> Option<Self> {
        (self.pod || !self.containers.is_empty()).then_some(self)
    }

    pub(super) fn quoted_values(&self) -> String {
        quoted(&self.values)
    }

    /// As in `containers "a", "b" use hostPort`.
    pub(super) fn using(&self, noun: &str) -> String {
        format!("{self} {} {}", uses(self.containers.len()), plural(noun, self.values.len()))
    }
}

impl fmt::Display for Offenders<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.pod, self.containers.as_slice()) {
            (true, []) => f.write_str("pod"),
            (true, names) => write!(f, "pod and {}", named("container", names)),
            (false, []) => Ok(()),
            (false, names) => f.write_str(&named("container", names)),
        }
    }
}

/// As in `volumes "a", "b"`.
pub(super) fn named(noun: &str, names: &[&str]) -> String {
    format!("{} {}", plural(noun, names.len()), quoted(names))
}

pub(super) fn plural(noun: &str, count: usize) -> String {
    [noun, if count == 1 { "" } else { "s" }].concat()
}

pub(super) fn uses(count: usize) -> &'static str {
    if count == 1 { "uses" } else { "use" }
}

pub(super) fn quoted(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    listed(items.into_iter().map(|item| format!("\"{item}\"")))
}

pub(super) fn listed(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
