//! What a label selector means, and how it is printed.

use std::fmt;

use super::{SelectorError, label_syntax};
use crate::{Map, Str, Value, names};

/// Requirements that must all hold. The default has none, and so matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelSelector {
    requirements: Vec<LabelRequirement>,
    matches_nothing: bool,
}

/// A valid test of one label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelRequirement {
    key: Str,
    operator: Operator,
    values: Vec<Str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Equals,
    /// Means the same as `Equals`, but is printed as it was written.
    DoubleEquals,
    NotEquals,
    In,
    NotIn,
    Exists,
    DoesNotExist,
    GreaterThan,
    LessThan,
}

impl LabelSelector {
    /// Reads the text form, such as `tier in (web,db),!canary`.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        label_syntax::parse(text)
    }

    /// Reads the API form, with `matchLabels` and `matchExpressions`. Null matches nothing.
    pub fn from_value(selector: &Value) -> Result<Self, SelectorError> {
        if selector.is_null() {
            return Ok(Self::nothing());
        }
        let labels = selector.get("matchLabels").and_then(Value::as_map).into_iter().flat_map(Map::iter);
        let labels =
            labels.map(|(key, value)| LabelRequirement::new(key, Operator::Equals, vec![text_of(value)]));
        let expressions = list_at(selector, "matchExpressions").iter().map(LabelRequirement::from_value);
        labels.chain(expressions).collect()
    }

    /// The selector that no object matches.
    pub fn nothing() -> Self {
        Self { requirements: Vec::new(), matches_nothing: true }
    }

    /// Whether it matches every object.
    pub fn is_empty(&self) -> bool {
        self.requirements.is_empty() && !self.matches_nothing
    }

    /// In the order of their keys.
    pub fn requirements(&self) -> &[LabelRequirement] {
        &self.requirements
    }

    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        !self.matches_nothing
            && self.requirements.iter().all(|requirement| requirement.accepts(label(&requirement.key)))
    }

    /// Tests labels that come in the order of their keys, in one pass however many requirements there are.
    pub fn matches_sorted<'a>(&self, labels: impl Iterator<Item = (&'a str, &'a str)>) -> bool {
        let mut labels = labels.peekable();
        !self.matches_nothing
            && self.requirements.iter().all(|requirement| {
                while labels.next_if(|(key, _)| *key < requirement.key()).is_some() {}
                let label = labels.peek().filter(|(key, _)| *key == requirement.key());
                requirement.accepts(label.map(|(_, value)| *value))
            })
    }

    /// Tests a map of labels, such as `metadata.labels`, which may be absent.
    pub fn matches_value(&self, labels: Option<&Value>) -> bool {
        self.matches(|key| labels?.get(key)?.as_str())
    }
}

impl FromIterator<LabelRequirement> for LabelSelector {
    fn from_iter<I: IntoIterator<Item = LabelRequirement>>(requirements: I) -> Self {
        let mut requirements: Vec<_> = requirements.into_iter().collect();
        requirements.sort_by(|a, b| a.key.cmp(&b.key));
        Self { requirements, matches_nothing: false }
    }
}

impl LabelRequirement {
    pub fn new(key: &str, operator: Operator, mut values: Vec<Str>) -> Result<Self, SelectorError> {
        names::qualified_name(key)
            .map_err(|rule| SelectorError(format!("invalid label key {key:?}: {rule}")))?;
        let (fits, wanted) = match operator {
            Operator::In | Operator::NotIn => (!values.is_empty(), "at least one value"),
            Operator::Exists | Operator::DoesNotExist => (values.is_empty(), "no values"),
            Operator::Equals | Operator::DoubleEquals | Operator::NotEquals => {
                (values.len() == 1, "one value")
            }
            Operator::GreaterThan | Operator::LessThan => {
                (matches!(&values[..], [bound] if bound.parse::<i64>().is_ok()), "one integer")
            }
        };
        if !fits {
            return Err(SelectorError(format!("the operator {operator:?} on {key:?} takes {wanted}")));
        }
        for value in &values {
            names::label_value(value).map_err(|rule| {
                SelectorError(format!("invalid value {value:?} for label {key:?}: {rule}"))
            })?;
        }
        values.sort_unstable();
        Ok(Self { key: key.into(), operator, values })
    }

    /// Reads one of `matchExpressions`.
    pub fn from_value(expression: &Value) -> Result<Self, SelectorError> {
        let member = |name| expression.get(name).and_then(Value::as_str).unwrap_or_default();
        let operator = match member("operator") {
            "In" => Operator::In,
            "NotIn" => Operator::NotIn,
            "Exists" => Operator::Exists,
            "DoesNotExist" => Operator::DoesNotExist,
            other => return Err(SelectorError(format!("{other:?} is not a valid label selector operator"))),
        };
        Self::new(member("key"), operator, list_at(expression, "values").iter().map(text_of).collect())
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn operator(&self) -> Operator {
        self.operator
    }

    /// In ascending order.
    pub fn values(&self) -> &[Str] {
        &self.values
    }

    fn accepts(&self, label: Option<&str>) -> bool {
        let listed =
            || label.is_some_and(|label| self.values.binary_search_by(|v| v.as_str().cmp(label)).is_ok());
        let order = || Some(label?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        match self.operator {
            Operator::Equals | Operator::DoubleEquals | Operator::In => listed(),
            Operator::NotEquals | Operator::NotIn => !listed(),
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
            Operator::GreaterThan => order().is_some_and(|order| order.is_gt()),
            Operator::LessThan => order().is_some_and(|order| order.is_lt()),
        }
    }
}

fn list_at<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value.get(key).and_then(Value::as_list).unwrap_or_default()
}

fn text_of(value: &Value) -> Str {
    value.as_str().unwrap_or_default().into()
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, requirement) in self.requirements.iter().enumerate() {
            write!(f, "{}{requirement}", if position == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}

impl fmt::Display for LabelRequirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (&self.key, self.values.join(","));
        match self.operator {
            Operator::Equals => write!(f, "{key}={values}"),
            Operator::DoubleEquals => write!(f, "{key}=={values}"),
            Operator::NotEquals => write!(f, "{key}!={values}"),
            Operator::In => write!(f, "{key} in ({values})"),
            Operator::NotIn => write!(f, "{key} notin ({values})"),
            Operator::Exists => write!(f, "{key}"),
            Operator::DoesNotExist => write!(f, "!{key}"),
            Operator::GreaterThan => write!(f, "{key}>{values}"),
            Operator::LessThan => write!(f, "{key}<{values}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map<const N: usize>(members: [(&str, Value); N]) -> Value {
        Value::Map(members.into_iter().collect())
    }

    /// Checks how the selector prints, and which of three objects it picks.
    #[track_caller]
    fn check(selector: Result<LabelSelector, SelectorError>, printed: &str, picks: &str) {
        let objects = [
            ("a", map([("tier", "web".into()), ("size", "1".into())])),
            ("b", map([("tier", "".into()), ("size", "5".into()), ("in", "notin".into())])),
            ("c", Value::Null),
        ];
        let selector = selector.unwrap();
        let picked = objects.iter().filter(|(_, labels)| selector.matches_value(Some(labels)));
        assert_eq!(picked.map(|(name, _)| *name).collect::<String>(), picks, "{printed}");
        assert_eq!(selector.to_string(), printed);
        for (name, labels) in &objects {
            let sorted = labels.as_map().into_iter().flat_map(Map::iter);
            let sorted = sorted.map(|(key, value)| (key.as_str(), value.as_str().unwrap()));
            assert_eq!(selector.matches_sorted(sorted), picks.contains(name), "{printed} on {name}");
        }
    }

    #[test]
    fn text_form() {
        for (text, printed, picks) in [
            (" ", "", "abc"),
            (" tier =\tweb ", "tier=web", "a"),
            ("tier==web", "tier==web", "a"),
            ("tier!=web", "tier!=web", "bc"),
            ("tier=,size", "size,tier=", "b"),
            ("! tier", "!tier", "c"),
            ("tier in(web, db,web)", "tier in (db,web)", "a"),
            ("tier in ()", "tier in ()", "b"),
            ("tier in (x,,y)", "tier in (,x,y)", "b"),
            ("tier notin (web,)", "tier notin (,web)", "c"),
            ("in in (notin)", "in in (notin)", "b"),
            ("size>1", "size>1", "b"),
            ("size<5,tier", "size<5,tier", "a"),
            ("tier>0", "tier>0", ""),
            ("size<5,size,!a,!t,!z,tier", "!a,size<5,size,!t,tier,!z", "a"),
        ] {
            check(LabelSelector::parse(text), printed, picks);
        }
    }

    #[test]
    fn bad_text() {
        let cases = "a in (b|a in b|a in (b c)|a in (b,,)|a~b|-a=b|a=b c|a>b|a>-1|a>|a=b,|,a|!a=b|!|a===b|a=(b)|a b|é";
        for text in cases.split('|') {
            assert!(LabelSelector::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn api_form() {
        let with = |operator: &str, values: &[&str]| {
            let values = Value::List(values.iter().map(|value| Value::from(*value)).collect());
            let expression = map([("key", "size".into()), ("operator", operator.into()), ("values", values)]);
            let labels = map([("tier", "web".into())]);
            let expressions = Value::List([expression].into());
            LabelSelector::from_value(&map([("matchLabels", labels), ("matchExpressions", expressions)]))
        };
        check(LabelSelector::from_value(&Value::Null), "", "");
        check(LabelSelector::from_value(&map([])), "", "abc");
        check(with("In", &["5", "1"]), "size in (1,5),tier=web", "a");
        check(with("DoesNotExist", &[]), "!size,tier=web", "");
        for refused in [with("In", &[]), with("Exists", &["1"]), with("Gt", &["1"]), with("NotIn", &["a b"])]
        {
            assert!(refused.is_err());
        }
    }
}
