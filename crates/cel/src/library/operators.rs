//! Arithmetic, comparison, indexing, `in` and `size`.

use super::{Args, Got, Row};
use crate::EvalError;
use crate::cost::Price::{Append, Comparison, Concatenation, Element, Equality, Membership, Unit};
use crate::error::failure;
use crate::val::{Key, Outcome, Val};

pub(super) const ROWS: &[Row] = &[
    ("!_(bool) bool", Unit, |a| Ok((!a.get(0)?.bool()?).into())),
    ("_==_(A, A) bool", Equality, |a| Ok(a.get(0)?.equals(a.get(1)?)?.into())),
    ("_!=_(A, A) bool", Comparison, |a| Ok((!a.get(0)?.equals(a.get(1)?)?).into())),
    ("_+_(T, T) T for bytes string", Concatenation, |a| add(a.get(0)?, a.get(1)?)),
    ("_+_(T, T) T for double duration int uint", Unit, |a| add(a.get(0)?, a.get(1)?)),
    ("_+_(duration, timestamp) timestamp", Unit, |a| add(a.get(1)?, a.get(0)?)),
    ("_+_(timestamp, duration) timestamp", Unit, |a| add(a.get(0)?, a.get(1)?)),
    ("_+_(list(A), list(A)) list(A)", Append, |a| a.list(0)?.concatenate(a.list(1)?)),
    ("_-_(T, T) T for double duration int uint", Unit, subtract),
    ("_-_(timestamp, duration) timestamp", Unit, subtract),
    ("_-_(timestamp, timestamp) duration", Unit, subtract),
    ("_*_(T, T) T for double int uint", Unit, |a| {
        arithmetic(a.get(0)?, a.get(1)?, i128::checked_mul, |x, y| x * y)
    }),
    ("_/_(T, T) T for double int uint", Unit, divide),
    ("_%_(T, T) T for int uint", Unit, remainder),
    ("-_(T) T for double int", Unit, negate),
    ("_<_(T, T) bool for bool duration timestamp", Unit, is_lt),
    ("_<_(int, T) bool for int uint double", Unit, is_lt),
    ("_<_(uint, T) bool for int uint double", Unit, is_lt),
    ("_<_(double, T) bool for int uint double", Unit, is_lt),
    ("_<_(T, T) bool for string bytes", Comparison, is_lt),
    ("_<=_(T, T) bool for bool duration timestamp", Unit, is_le),
    ("_<=_(int, T) bool for int uint double", Unit, is_le),
    ("_<=_(uint, T) bool for int uint double", Unit, is_le),
    ("_<=_(double, T) bool for int uint double", Unit, is_le),
    ("_<=_(T, T) bool for string bytes", Comparison, is_le),
    ("_>_(T, T) bool for bool duration timestamp", Unit, is_gt),
    ("_>_(int, T) bool for int uint double", Unit, is_gt),
    ("_>_(uint, T) bool for int uint double", Unit, is_gt),
    ("_>_(double, T) bool for int uint double", Unit, is_gt),
    ("_>_(T, T) bool for string bytes", Comparison, is_gt),
    ("_>=_(T, T) bool for bool duration timestamp", Unit, is_ge),
    ("_>=_(int, T) bool for int uint double", Unit, is_ge),
    ("_>=_(uint, T) bool for int uint double", Unit, is_ge),
    ("_>=_(double, T) bool for int uint double", Unit, is_ge),
    ("_>=_(T, T) bool for string bytes", Comparison, is_ge),
    ("_[_](list(A), int) A", Element, index),
    ("_[_](map(A, B), A) B", Element, index),
    ("_[_](optional(list(A)), int) optional(A)", Unit, index),
    ("_[_](optional(map(A, B)), A) optional(B)", Unit, index),
    ("_[?_](list(A), int) optional(A)", Unit, optional_index),
    ("_[?_](optional(list(A)), int) optional(A)", Unit, optional_index),
    ("_[?_](map(A, B), A) optional(B)", Unit, optional_index),
    ("_[?_](optional(map(A, B)), A) optional(B)", Unit, optional_index),
    ("@in(A, list(A)) bool", Membership, |a| Ok(a.list(1)?.contains(a.get(0)?)?.into())),
    ("@in(A, map(A, B)) bool", Unit, |a| Ok(a.get(1)?.as_map()?.get(a.get(0)?)?.is_some().into())),
    ("size(T) int for bytes string", Unit, size),
    ("size(list(A)) int", Unit, size),
    ("size(map(A, B)) int", Unit, size),
    (".size(T) int for bytes string", Unit, size),
    (".size(list(A)) int", Unit, size),
    (".size(map(A, B)) int", Unit, size),
];

fn is_lt(args: Args<'_>) -> Outcome {
    Ok(args.get(0)?.compare(args.get(1)?)?.is_lt().into())
}

fn is_le(args: Args<'_>) -> Outcome {
    Ok(args.get(0)?.compare(args.get(1)?)?.is_le().into())
}

fn is_gt(args: Args<'_>) -> Outcome {
    Ok(args.get(0)?.compare(args.get(1)?)?.is_gt().into())
}

fn is_ge(args: Args<'_>) -> Outcome {
    Ok(args.get(0)?.compare(args.get(1)?)?.is_ge().into())
}

pub(super) fn overflow() -> EvalError {
    failure!("integer overflow")
}

/// Both operands must have one type, which the result must fit.
fn arithmetic(a: &Val, b: &Val, whole: fn(i128, i128) -> Option<i128>, real: fn(f64, f64) -> f64) -> Outcome {
    let fitted = |x: i128, y: i128| whole(x, y).and_then(|result| result.try_into().ok());
    match (a, b) {
        (Val::Double(x), Val::Double(y)) => Some(Val::Double(real(*x, *y))),
        (&Val::Int(x), &Val::Int(y)) => fitted(x.into(), y.into()).map(Val::Int),
        (&Val::Uint(x), &Val::Uint(y)) => {
            whole(x.into(), y.into()).and_then(|it| it.try_into().ok()).map(Val::Uint)
        }
        _ => return Err(EvalError::NoSuchOverload),
    }
    .ok_or_else(overflow)
}

pub(super) fn add(a: &Val, b: &Val) -> Outcome {
    match (a, b) {
        (Val::Str(x), Val::Str(y)) => Ok([x.as_str(), y].concat().into()),
        (Val::Bytes(x), Val::Bytes(y)) => Ok(Val::Bytes([&**x, y].concat().into())),
        (Val::Duration(x), Val::Duration(y)) => x.checked_add(*y).map(Val::Duration).ok_or_else(overflow),
        (Val::Timestamp(moment), &Val::Duration(nanos)) => moment.shifted(nanos.into()),
        _ => arithmetic(a, b, i128::checked_add, |x, y| x + y),
    }
}

fn subtract(args: Args<'_>) -> Outcome {
    match (args.get(0)?, args.get(1)?) {
        (Val::Duration(x), Val::Duration(y)) => x.checked_sub(*y).map(Val::Duration).ok_or_else(overflow),
        (Val::Timestamp(moment), &Val::Duration(nanos)) => moment.shifted(-i128::from(nanos)),
        (Val::Timestamp(x), Val::Timestamp(y)) => {
            x.utc.duration_since(y.utc).as_nanos().try_into().map(Val::Duration).map_err(|_| overflow())
        }
        (a, b) => arithmetic(a, b, i128::checked_sub, |x, y| x - y),
    }
}

fn divide(args: Args<'_>) -> Outcome {
    match args.get(1)? {
        Val::Int(0) | Val::Uint(0) => Err(failure!("division by zero")),
        divisor => arithmetic(args.get(0)?, divisor, i128::checked_div, |x, y| x / y),
    }
}

fn remainder(args: Args<'_>) -> Outcome {
    match (args.get(0)?, args.get(1)?) {
        (_, Val::Int(0) | Val::Uint(0)) => Err(failure!("modulus by zero")),
        (Val::Int(x), Val::Int(y)) => x.checked_rem(*y).map(Val::Int).ok_or_else(overflow),
        (Val::Uint(x), Val::Uint(y)) => Ok(Val::Uint(x % y)),
        _ => Err(EvalError::NoSuchOverload),
    }
}

fn negate(args: Args<'_>) -> Outcome {
    match args.get(0)? {
        Val::Double(number) => Ok(Val::Double(-number)),
        _ => args.int(0)?.checked_neg().map(Val::Int).ok_or_else(overflow),
    }
}

fn index(args: Args<'_>) -> Outcome {
    let (holder, key) = (args.get(0)?, args.get(1)?);
    match (holder, element(holder, key)?) {
        (Val::Optional(_), found) => Ok(Val::optional(found)),
        (_, Some(found)) => Ok(found),
        (Val::List(_), None) => Err(failure!("index out of bounds: {key}")),
        (_, None) => Err(failure!("no such key: {key}")),
    }
}

fn optional_index(args: Args<'_>) -> Outcome {
    element(args.get(0)?, args.get(1)?).map(Val::optional)
}

fn element(holder: &Val, key: &Val) -> Got<Option<Val>> {
    match holder {
        Val::Optional(Some(inner)) => element(inner, key),
        Val::Map(map) => map.get(key),
        Val::List(list) => {
            let Key::Whole(place) = Key::of(key) else { return Err(failure!("unsupported index: {key}")) };
            place.try_into().ok().filter(|place| *place < list.len()).map(|place| list.at(place)).transpose()
        }
        _ => Ok(None),
    }
}

fn size(args: Args<'_>) -> Outcome {
    Ok(Val::Int(args.get(0)?.size().cast_signed()))
}
