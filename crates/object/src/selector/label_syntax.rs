//! The grammar of a label selector's text.

use super::{LabelRequirement, LabelSelector, Operator, SelectorError};
use crate::Str;

const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];
const PUNCTUATION: [char; 7] = ['=', '!', '(', ')', ',', '>', '<'];

/// A symbol comes before any other that it begins with.
const SYMBOLS: [(&str, Operator); 5] = [
    ("==", Operator::DoubleEquals),
    ("=", Operator::Equals),
    ("!=", Operator::NotEquals),
    (">", Operator::GreaterThan),
    ("<", Operator::LessThan),
];

pub(super) fn parse(text: &str) -> Result<LabelSelector, SelectorError> {
    let mut rest = Rest(text.trim_start_matches(BLANKS));
    let mut requirements = Vec::new();
    while !rest.0.is_empty() {
        if !requirements.is_empty() && !rest.take(",") {
            return Err(rest.expected("',' or the end"));
        }
        requirements.push(rest.requirement()?);
    }
    Ok(requirements.into_iter().collect())
}

/// The text that is still unread. It never begins with a blank.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn requirement(&mut self) -> Result<LabelRequirement, SelectorError> {
        let negated = self.take("!");
        let key = self.word();
        if key.is_empty() {
            return Err(self.expected("a label key"));
        }
        let (operator, values) = if negated {
            (Operator::DoesNotExist, Vec::new())
        } else if self.0.is_empty() || self.0.starts_with(',') {
            (Operator::Exists, Vec::new())
        } else if let Some((_, operator)) = SYMBOLS.into_iter().find(|(symbol, _)| self.take(symbol)) {
            (operator, vec![self.word().into()])
        } else {
            let before = Rest(self.0);
            match self.word() {
                "in" => (Operator::In, self.set()?),
                "notin" => (Operator::NotIn, self.set()?),
                _ => return Err(before.expected("one of =, ==, !=, >, <, in and notin")),
            }
        };
        LabelRequirement::new(key, operator, values)
    }

    /// `(a,b)`. Where a value is left out, it is the empty one.
    fn set(&mut self) -> Result<Vec<Str>, SelectorError> {
        if !self.take("(") {
            return Err(self.expected("'('"));
        }
        let mut values = vec![Str::from(self.word())];
        while self.take(",") {
            values.push(self.word().into());
        }
        // Kubernetes reads commas in pairs, and wants a value after a pair.
        let last_commas = values.iter().skip(1).rev().take_while(|value| value.is_empty()).count();
        if last_commas > 0 && last_commas % 2 == 0 {
            return Err(self.expected("a value"));
        }
        if !self.take(")") {
            return Err(self.expected("',' or ')'"));
        }
        values.sort_unstable();
        values.dedup();
        Ok(values)
    }

    fn take(&mut self, symbol: &str) -> bool {
        self.0.strip_prefix(symbol).map(|rest| self.0 = rest.trim_start_matches(BLANKS)).is_some()
    }

    fn word(&mut self) -> &'a str {
        let word =
            self.0.split(|c| BLANKS.contains(&c) || PUNCTUATION.contains(&c)).next().unwrap_or_default();
        self.take(word);
        word
    }

    fn expected(&self, wanted: &str) -> SelectorError {
        let found: String = self.0.chars().take(32).collect();
        SelectorError(format!("unable to parse requirement: found '{found}', expected: {wanted}"))
    }
}
