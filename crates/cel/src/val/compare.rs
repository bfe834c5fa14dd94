//! Equality and order. Numbers compare by value, whatever their types.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::{Arc, LazyLock};

use keelson_object::Str;

use super::Val;
use crate::error::failure;
use crate::{EvalError, visits};

/// What identifies a value in a map or a set. Equal values have equal keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    Null,
    Bool(bool),
    Whole(i128),
    Fraction(u64),
    Str(Str),
    Bytes(Arc<[u8]>),
    /// A secretly keyed 128-bit digest. The parts themselves, no longer shared, might not fit in memory.
    Parts([u64; 2]),
    /// A value of another type, with that type's name.
    Other(&'static str, Box<Key>),
}

impl Key {
    pub(crate) fn of(value: &Val) -> Self {
        if visits::count_one(value.bytes()).is_err() {
            // The evaluation's result will be thrown away.
            return Self::Null;
        }
        let inner = match value {
            Val::Null => return Self::Null,
            Val::Bool(flag) => return Self::Bool(*flag),
            Val::Int(number) => return Self::Whole((*number).into()),
            Val::Uint(number) => return Self::Whole((*number).into()),
            Val::Double(number) if number.fract() == 0.0 && number.abs() < 1e20 => {
                return Self::Whole(*number as i128);
            }
            Val::Double(number) => return Self::Fraction(number.to_bits()),
            Val::Str(text) => return Self::Str(text.clone()),
            Val::Bytes(bytes) => return Self::Bytes(bytes.clone()),
            Val::List(list) => {
                return Self::of_parts(list.iter().flatten().map(|item| Self::of(&item)));
            }
            Val::Map(map) => {
                Self::of_parts(map.iter().flatten().flat_map(|(k, v)| [Self::of(&k), Self::of(&v)]))
            }
            Val::Duration(nanos) => Self::Whole((*nanos).into()),
            Val::Timestamp(moment) => Self::Whole(moment.since_epoch().as_nanos()),
            Val::Optional(inner) => Self::of_parts(inner.iter().map(|inner| Self::of(inner))),
            Val::Type(name) => Self::Str(Str::new_static(name)),
            Val::Extension(extension) => Self::Str(format!("{extension:?}").into()),
        };
        Self::Other(value.type_name(), Box::new(inner))
    }

    pub(super) fn of_parts(parts: impl Iterator<Item = Key>) -> Self {
        static SECRETS: LazyLock<[RandomState; 2]> = LazyLock::new(Default::default);
        let mut hashers = SECRETS.each_ref().map(RandomState::build_hasher);
        for part in parts {
            hashers.iter_mut().for_each(|hasher| part.hash(hasher));
        }
        Self::Parts(hashers.map(|hasher| hasher.finish()))
    }
}

impl Val {
    /// Values of different types are unequal. It fails only on data that is not of its declared type.
    pub(crate) fn equals(&self, other: &Val) -> Result<bool, EvalError> {
        // Texts of different lengths are told apart unread.
        visits::count_one(if self.bytes() == other.bytes() { self.bytes() } else { 0 })?;
        Ok(match (self, other) {
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::Null, Self::Null) | (Self::Optional(None), Self::Optional(None)) => true,
            (Self::Optional(Some(a)), Self::Optional(Some(b))) => a.equals(b)?,
            (Self::List(a), Self::List(b)) => a.equals(b)?,
            (Self::Map(a), Self::Map(b)) => a.equals(b)?,
            (Self::Type(a), Self::Type(b)) => a == b,
            (Self::Extension(a), Self::Extension(b)) => a == b,
            _ => self.order(other) == Some(Some(Ordering::Equal)),
        })
    }

    pub(crate) fn compare(&self, other: &Val) -> Result<Ordering, EvalError> {
        let order = self.order(other).ok_or(EvalError::NoSuchOverload)?;
        order.ok_or_else(|| failure!("NaN values cannot be ordered"))
    }

    /// `None` for types that have no order, and `Some(None)` for a NaN.
    fn order(&self, other: &Val) -> Option<Option<Ordering>> {
        Some(match (self, other) {
            (Self::Int(a), Self::Int(b)) | (Self::Duration(a), Self::Duration(b)) => a.partial_cmp(b),
            (Self::Bool(a), Self::Bool(b)) => a.partial_cmp(b),
            (Self::Uint(a), Self::Uint(b)) => a.partial_cmp(b),
            (Self::Int(a), Self::Uint(b)) => i128::from(*a).partial_cmp(&i128::from(*b)),
            (Self::Uint(a), Self::Int(b)) => i128::from(*a).partial_cmp(&i128::from(*b)),
            (Self::Str(a), Self::Str(b)) => a.partial_cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.partial_cmp(b),
            (Self::Timestamp(a), Self::Timestamp(b)) => a.utc.partial_cmp(&b.utc),
            _ => self.as_double()?.partial_cmp(&other.as_double()?),
        })
    }

    pub(crate) fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Uint(number) => Some(number as f64),
            Self::Double(number) => Some(number),
            _ => None,
        }
    }
}
