//! Field selectors, such as `spec.nodeName=a,status.phase!=Failed`.

use std::fmt::{self, Write};

use super::SelectorError;
use crate::Str;

/// The characters that a value must put a backslash before.
const ESCAPED: [char; 3] = ['\\', ',', '='];

/// Requirements that must all hold. The default has none, and so matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSelector(Vec<FieldRequirement>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldRequirement {
    pub field: Str,
    /// True for `=` and `==`, false for `!=`.
    pub equal: bool,
    pub value: Str,
}

impl FieldSelector {
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        let mut escaping = false;
        let is_separator = |c| {
            let separates = c == ',' && !escaping;
            escaping = c == '\\' && !escaping;
            separates
        };
        // A term with neither a field nor a value asks nothing.
        let asks = |term: &&str| !matches!(*term, "" | "=" | "==" | "!=");
        let mut terms: Vec<&str> = text.split(is_separator).filter(asks).collect();
        terms.sort_unstable();
        terms.into_iter().map(FieldRequirement::parse).collect()
    }

    /// The selector `field=value`.
    pub fn equals(field: impl Into<Str>, value: impl Into<Str>) -> Self {
        Self(vec![FieldRequirement { field: field.into(), equal: true, value: value.into() }])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn requirements(&self) -> &[FieldRequirement] {
        &self.0
    }

    /// The value that `field` has in every object that matches, if the selector fixes one.
    pub fn required_value(&self, field: &str) -> Option<&str> {
        self.0.iter().find(|term| term.equal && term.field == field).map(|term| term.value.as_str())
    }

    /// A field that an object lacks counts as empty.
    pub fn matches<'a>(&self, field: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|term| (field(&term.field).unwrap_or_default() == term.value) == term.equal)
    }
}

impl FromIterator<FieldRequirement> for FieldSelector {
    fn from_iter<I: IntoIterator<Item = FieldRequirement>>(requirements: I) -> Self {
        Self(requirements.into_iter().collect())
    }
}

impl FieldRequirement {
    fn parse(term: &str) -> Result<Self, SelectorError> {
        let invalid = |why| SelectorError(format!("invalid field selector {term:?}: {why}"));
        let (left, right) = term.split_once('=').ok_or_else(|| invalid("it needs one of =, == and !="))?;
        let (field, equal, escaped) = match left.strip_suffix('!') {
            Some(field) => (field, false, right),
            None => (left, true, right.strip_prefix('=').unwrap_or(right)),
        };
        let mut characters = escaped.chars();
        let unescaped = std::iter::from_fn(|| {
            Some(match characters.next()? {
                '\\' => characters.next().filter(|c| ESCAPED.contains(c)),
                other => Some(other).filter(|c| !ESCAPED.contains(c)),
            })
        });
        let value: Option<Str> = unescaped.collect();
        let value = value.ok_or_else(|| {
            invalid(r"in a value, '\', ',' and '=' take a backslash, and nothing else does")
        })?;
        Ok(Self { field: field.into(), equal, value })
    }
}

impl fmt::Display for FieldSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, term) in self.0.iter().enumerate() {
            let separator = if position == 0 { "" } else { "," };
            write!(f, "{separator}{}{}", term.field, if term.equal { "=" } else { "!=" })?;
            for c in term.value.chars() {
                if ESCAPED.contains(&c) {
                    f.write_char('\\')?;
                }
                f.write_char(c)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_matches_and_prints() {
        for (text, printed, required, matches) in [
            (",", "", None, true),
            ("=,==,!=", "", None, true),
            ("b=,a==x", "a=x,b=", Some("x"), false),
            ("a!=x", "a!=x", None, true),
            (r"a=\,\=\\,b!=c", r"a=\,\=\\,b!=c", Some(r",=\"), true),
            ("a = x", "a = x", None, false),
        ] {
            let selector = FieldSelector::parse(text).unwrap();
            assert_eq!(selector.to_string(), printed);
            assert_eq!(selector.required_value("a"), required, "{text}");
            assert_eq!(selector.matches(|field| (field == "a").then_some(r",=\")), matches, "{text}");
        }
    }

    #[test]
    fn refuses_bad_terms() {
        for text in ["a", "a in (b)", "a=b=c", "a===b", "a!==b", r"a=\b", r"a=b\"] {
            assert!(FieldSelector::parse(text).is_err(), "{text}");
        }
    }
}
