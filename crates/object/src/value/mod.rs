//! The tree that every object is while it is in flight.

mod convert;
mod map;
mod order;

use std::sync::Arc;

pub use map::Map;
pub(crate) use map::is_same_key;
pub use order::Ordered;
pub(crate) use order::join;

/// Short strings are inline, known field names are static, and the rest are shared.
pub type Str = smol_str::SmolStr;

/// A copy-on-write list.
pub type List = ecow::EcoVec<Value>;

/// A JSON value. Cloning is cheap, and a change copies only the path that leads to it.
///
/// Times, quantities and bytes are the strings that JSON has for them.
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Str),
    List(List),
    Map(Map),
    /// JSON that is carried without being parsed, such as FieldsV1.
    Raw(RawJson),
}

/// The text of one well-formed JSON value. Encoders splice it in unchecked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawJson(Arc<str>);

impl RawJson {
    /// Wraps text that an encoder wrote, or that a parser has accepted.
    pub fn from_trusted(text: &str) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub fn as_list_mut(&mut self) -> Option<&mut List> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// This value as a map. Anything else is first replaced by an empty one.
    pub fn ensure_map(&mut self) -> &mut Map {
        match self {
            Self::Map(map) => map,
            other => {
                *other = Self::Map(Map::new());
                other.ensure_map()
            }
        }
    }

    /// This value as a list. Anything else is first replaced by an empty one.
    pub fn ensure_list(&mut self) -> &mut List {
        match self {
            Self::List(items) => items,
            other => {
                *other = Self::List(List::new());
                other.ensure_list()
            }
        }
    }

    /// The member `key`, if this is a map that has it.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// The value under a path of map keys.
    pub fn at<'k>(&self, path: impl IntoIterator<Item = &'k str>) -> Option<&Value> {
        path.into_iter().try_fold(self, Value::get)
    }

    /// Whether both are one shared list or map, which proves them equal without a walk.
    pub fn shares(&self, other: &Value) -> bool {
        match (self, other) {
            (Self::List(a), Self::List(b)) => std::ptr::eq(a.as_slice(), b.as_slice()),
            (Self::Map(a), Self::Map(b)) => a.shares(b),
            _ => false,
        }
    }

    /// JSON's name for this value's type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::Float(_) => "number",
            Self::Str(_) => "string",
            Self::List(_) => "array",
            Self::Map(_) | Self::Raw(_) => "object",
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::List(a), Self::List(b)) => self.shares(other) || a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            (Self::Raw(a), Self::Raw(b)) => a == b,
            _ => false,
        }
    }
}
