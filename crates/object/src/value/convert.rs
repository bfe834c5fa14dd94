//! Building values from Rust's own, and handing them to serde.

use std::fmt;

use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{List, Map, RawJson, Str, Value};

/// Builds a [`Value`] from JSON-like syntax. A leaf is any expression that converts into one.
///
/// ```
/// let name = "web";
/// let pod = keelson_object::value!({"metadata": {"name": name}, "spec": {"containers": [], "os": null}});
/// assert_eq!(pod.at(["metadata", "name"]).unwrap().as_str(), Some("web"));
/// ```
#[macro_export]
macro_rules! value {
    (null) => { $crate::Value::Null };
    ([$($items:tt)*]) => { $crate::value!(@list [] $($items)*) };
    ({$($members:tt)*}) => { $crate::value!(@map [] $($members)*) };

    (@list [$($done:expr,)*]) => { $crate::Value::List($crate::List::from([$($done),*])) };
    (@list [$($done:expr,)*] $item:tt $(, $($rest:tt)*)?) => {
        $crate::value!(@list [$($done,)* $crate::value!($item),] $($($rest)*)?)
    };
    (@list [$($done:expr,)*] $item:expr $(, $($rest:tt)*)?) => {
        $crate::value!(@list [$($done,)* $crate::Value::from($item),] $($($rest)*)?)
    };

    (@map []) => { $crate::Value::Map($crate::Map::new()) };
    (@map [$($done:expr,)+]) => { $crate::Value::Map([$($done),+].into_iter().collect()) };
    (@map [$($done:expr,)*] $key:tt : $member:tt $(, $($rest:tt)*)?) => {
        $crate::value!(@map [$($done,)* ($crate::Str::from($key), $crate::value!($member)),] $($($rest)*)?)
    };
    (@map [$($done:expr,)*] $key:tt : $member:expr $(, $($rest:tt)*)?) => {
        $crate::value!(@map [$($done,)* ($crate::Str::from($key), $crate::Value::from($member)),] $($($rest)*)?)
    };

    ($leaf:expr) => { $crate::Value::from($leaf) };
}

macro_rules! from {
    ($($variant:ident: $($source:ty),+;)+) => {$($(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )+)+};
}

from! {
    Bool: bool;
    Int: i64, i32, u32, u16;
    Float: f64;
    Str: &str, String, &String, Str;
    List: List;
    Map: Map;
    Raw: RawJson;
}

impl From<&Str> for Value {
    fn from(text: &Str) -> Self {
        Self::Str(text.clone())
    }
}

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(number) => serializer.serialize_i64(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::Str(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(map) => serializer.collect_map(map.iter().map(|(key, value)| (key.as_str(), value))),
            Self::Raw(raw) => serde_json::from_str::<&RawValue>(raw.as_str())
                .map_err(S::Error::custom)?
                .serialize(serializer),
        }
    }
}

/// Compact JSON, for messages.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
