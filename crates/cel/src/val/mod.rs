//! Values at run time. Lists and maps of an object are shared with it, and read through their declared types.

mod collections;
mod compare;

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use keelson_object::{Quantity, Str, Value, json};

use crate::error::failure;
use crate::library::{Extension, Moment, conversions, names};
use crate::types::Kind;
use crate::{EvalError, Type, formats};
pub(crate) use collections::{Bulk, List, Map};
pub(crate) use compare::Key;

pub(crate) type Outcome = Result<Val, EvalError>;

#[derive(Clone, Debug)]
pub(crate) enum Val {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Str(Str),
    Bytes(Arc<[u8]>),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(Moment),
    List(List),
    Map(Map),
    Optional(Option<Arc<Val>>),
    /// A type, by its name.
    Type(&'static str),
    Extension(Arc<Extension>),
}

impl Val {
    /// Reads part of an object as its declared type.
    pub(crate) fn read(value: &Value, declared: &Kind) -> Outcome {
        let invalid =
            || failure!("invalid data, expected {} but found {}", declared.name(), value.type_name());
        let parsed = |text: &str, it: Option<Val>| {
            it.ok_or_else(|| failure!("{text:?} is not a valid {}", declared.name()))
        };
        Ok(match (value, declared) {
            (_, Kind::Optional(inner)) => Self::optional(Some(Self::read(value, &inner.kind)?)),
            (_, Kind::Any) => Self::read(value, &Kind::Dyn)?,
            (Value::Null, _) => Self::Null,
            (Value::Bool(flag), Kind::Bool | Kind::Dyn) => Self::Bool(*flag),
            (Value::Int(number), Kind::Int | Kind::Dyn) => Self::Int(*number),
            (Value::Int(number), Kind::Double) => Self::Double(*number as f64),
            (Value::Float(number), Kind::Double | Kind::Dyn) => Self::Double(*number),
            (Value::Str(text), Kind::String | Kind::Dyn) => Self::Str(text.clone()),
            (Value::Str(text), Kind::Bytes) => {
                parsed(text, formats::bytes(text).map(|it| Self::Bytes(it.into())))?
            }
            (Value::Str(text), Kind::Duration) => parsed(
                text,
                formats::duration(text).and_then(|it| it.as_nanos().try_into().ok()).map(Self::Duration),
            )?,
            (Value::Str(text), Kind::Timestamp) => {
                parsed(text, Moment::from_field(text).map(Self::Timestamp))?
            }
            (Value::Str(text), Kind::Library(names::QUANTITY)) => parsed(
                text,
                Quantity::parse(text).ok().map(|it| Extension::Quantity(it, it.is_whole()).into()),
            )?,
            (Value::List(items), Kind::Dyn) => Self::List(List::stored(items, None)),
            (Value::List(items), Kind::List(list)) => Self::List(List::stored(items, Some(list))),
            (Value::Map(map), Kind::Dyn | Kind::Map(_) | Kind::Object(_)) => {
                Self::Map(Map::stored(map, declared))
            }
            (Value::Raw(raw), _) => {
                Self::read(&json::parse(raw.as_str().as_bytes()).map_err(|_| invalid())?, declared)?
            }
            _ => return Err(invalid()),
        })
    }

    pub(crate) fn to_value(&self) -> Result<Value, EvalError> {
        self.copy_out(&mut 0)
    }

    /// What was shared with the object is copied wherever it occurs, so it counts only now.
    fn copy_out(&self, copied: &mut usize) -> Result<Value, EvalError> {
        *copied += size_of::<Value>() + self.bytes();
        Bulk::allow(*copied)?;
        Ok(match self {
            Self::Null | Self::Optional(None) => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(number) => Value::Int(*number),
            Self::Uint(number) => i64::try_from(*number).map_or(Value::Float(*number as f64), Value::Int),
            Self::Double(number) if number.is_finite() => Value::Float(*number),
            Self::Bytes(bytes) => base64::prelude::BASE64_STANDARD.encode(bytes).into(),
            Self::Optional(Some(inner)) => inner.copy_out(copied)?,
            Self::List(list) => list.iter().map(|item| item?.copy_out(copied)).collect::<Result<_, _>>()?,
            Self::Map(map) => {
                let mut member =
                    |(key, value): (Val, Val)| Ok((conversions::text(&key)?, value.copy_out(copied)?));
                Value::Map(map.iter().map(|entry| member(entry?)).collect::<Result<_, EvalError>>()?)
            }
            _ => conversions::text(self)?.into(),
        })
    }

    pub(crate) fn list(items: Vec<Val>) -> Self {
        Self::List(List::built(items, None))
    }

    /// Of entries with the same key, the last wins.
    pub(crate) fn map(entries: Vec<(Val, Val)>) -> Self {
        Self::Map(Map::built(entries))
    }

    pub(crate) fn optional(inner: Option<Val>) -> Self {
        Self::Optional(inner.map(Arc::new))
    }

    pub(crate) fn strings<S: Into<Str>>(items: impl IntoIterator<Item = S>) -> Self {
        Self::list(items.into_iter().map(|item| Self::Str(item.into())).collect())
    }

    /// Its type, with `dyn` for any parameters.
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Null => Kind::Null,
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Int,
            Self::Uint(_) => Kind::Uint,
            Self::Double(_) => Kind::Double,
            Self::Str(_) => Kind::String,
            Self::Bytes(_) => Kind::Bytes,
            Self::Duration(_) => Kind::Duration,
            Self::Timestamp(_) => Kind::Timestamp,
            Self::List(_) => Type::list_of(Type::DYN).kind,
            Self::Map(_) => Type::map_of(Type::DYN, Type::DYN).kind,
            Self::Optional(_) => Type::optional(Type::DYN).kind,
            Self::Type(_) => Type::meta(Type::DYN).kind,
            Self::Extension(extension) => Kind::Library(extension.type_name()),
        }
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            // Without the allocation that their kinds need.
            Self::List(_) => "list",
            Self::Map(_) => "map",
            _ => self.kind().name(),
        }
    }

    /// The length of a string's or of bytes' content. Other values have none.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Str(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            _ => 0,
        }
    }

    /// The size that cost is counted in.
    pub(crate) fn size(&self) -> u64 {
        (match self {
            Self::Str(text) => text.chars().count(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Optional(Some(inner)) => return inner.size(),
            Self::Extension(extension) => extension.size(),
            _ => self.length().unwrap_or(1),
        }) as u64
    }

    /// The number of a list's items or a map's entries.
    pub(crate) fn length(&self) -> Result<usize, EvalError> {
        if let Self::List(list) = self { Ok(list.len()) } else { self.as_map().map(Map::len) }
    }

    /// A field of a map, or of a map in an optional. Other values have none.
    pub(crate) fn field(&self, name: &Str) -> Result<Option<Val>, EvalError> {
        match self {
            Self::Map(map) => map.field(name),
            Self::Optional(Some(inner)) => inner.field(name),
            Self::List(_) => Err(failure!("a list has no field '{name}'")),
            _ => Ok(None),
        }
    }

    pub(crate) fn bool(&self) -> Result<bool, EvalError> {
        if let Self::Bool(flag) = self { Ok(*flag) } else { Err(EvalError::NoSuchOverload) }
    }

    pub(crate) fn as_str(&self) -> Result<&Str, EvalError> {
        if let Self::Str(text) = self { Ok(text) } else { Err(EvalError::NoSuchOverload) }
    }

    pub(crate) fn as_map(&self) -> Result<&Map, EvalError> {
        if let Self::Map(map) = self { Ok(map) } else { Err(EvalError::NoSuchOverload) }
    }

    pub(crate) fn as_optional(&self) -> Result<Option<&Val>, EvalError> {
        if let Self::Optional(inner) = self { Ok(inner.as_deref()) } else { Err(EvalError::NoSuchOverload) }
    }
}

/// For error messages: the start of a scalar's text, and otherwise the name of its type.
impl fmt::Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.256}", conversions::text(self).as_deref().unwrap_or(self.type_name()))
    }
}

impl From<bool> for Val {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<&str> for Val {
    fn from(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl From<String> for Val {
    fn from(text: String) -> Self {
        Self::Str(text.into())
    }
}

impl From<Extension> for Val {
    fn from(extension: Extension) -> Self {
        Self::Extension(Arc::new(extension))
    }
}
