//! A total order over values, so that list items can be matched by key without a quadratic search.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::iter;

use super::Value;
use crate::json;

/// A value, or a reference to one, in the order that FieldsV1 lists keys in. `1` equals `1.0`, and raw
/// JSON equals its tree.
#[derive(Clone, Copy, Debug)]
pub struct Ordered<V>(pub V);

impl<V: Borrow<Value>> Ord for Ordered<V> {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(self.0.borrow(), other.0.borrow())
    }
}

impl<V: Borrow<Value>> PartialOrd for Ordered<V> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<V: Borrow<Value>> PartialEq for Ordered<V> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<V: Borrow<Value>> Eq for Ordered<V> {}

fn compare(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Str(a), Value::Str(b)) => a.cmp(b),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
        (Value::Int(a), Value::Float(b)) => compare_mixed(*a, *b),
        (Value::Float(a), Value::Int(b)) => compare_mixed(*b, *a).reverse(),
        _ if a.shares(b) => Ordering::Equal,
        (Value::List(a), Value::List(b)) => a.iter().map(Ordered).cmp(b.iter().map(Ordered)),
        (Value::Map(a), Value::Map(b)) => {
            a.iter().map(|(k, v)| (k, Ordered(v))).cmp(b.iter().map(|(k, v)| (k, Ordered(v))))
        }
        (Value::Raw(a), Value::Raw(b)) if a == b => Ordering::Equal,
        (Value::Raw(_), _) | (_, Value::Raw(_)) => compare(&a.unpacked(), &b.unpacked()),
        _ => rank(a).cmp(&rank(b)),
    }
}

/// Exact even past 2^53, where rounding would make the order intransitive.
fn compare_mixed(int: i64, float: f64) -> Ordering {
    let rounded = (int as f64).partial_cmp(&float).unwrap_or(Ordering::Equal);
    rounded.then(i128::from(int).cmp(&(float as i128)))
}

fn rank(value: &Value) -> u8 {
    match value {
        Value::Int(_) | Value::Float(_) => 0,
        Value::Str(_) => 1,
        Value::Bool(_) => 2,
        Value::List(_) => 3,
        Value::Map(_) | Value::Raw(_) => 4,
        Value::Null => 5,
    }
}

impl Value {
    /// This value, as a tree if it is raw JSON.
    pub fn unpacked(&self) -> Value {
        match self {
            Self::Raw(raw) => json::parse(raw.as_str().as_bytes()).unwrap_or_default(),
            tree => tree.clone(),
        }
    }
}

/// Walks two sequences with strictly ascending keys, and gives each key with what either side has for it.
pub(crate) fn join<K: Ord, A, B>(
    left: impl IntoIterator<Item = (K, A)>,
    right: impl IntoIterator<Item = (K, B)>,
) -> impl Iterator<Item = (K, Option<A>, Option<B>)> {
    let (mut left, mut right) = (left.into_iter().peekable(), right.into_iter().peekable());
    iter::from_fn(move || {
        let order = match (left.peek(), right.peek()) {
            (Some(a), Some(b)) => a.0.cmp(&b.0),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        match order {
            Ordering::Less => left.next().map(|(key, a)| (key, Some(a), None)),
            Ordering::Greater => right.next().map(|(key, b)| (key, None, Some(b))),
            Ordering::Equal => {
                left.next().zip(right.next()).map(|((key, a), (_, b))| (key, Some(a), Some(b)))
            }
        }
    })
}
