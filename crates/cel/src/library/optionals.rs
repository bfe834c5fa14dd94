//! Making and opening optionals.

use super::{Args, Row};
use crate::cost::Price::{Fallback, Unit};
use crate::error::failure;
use crate::val::{Outcome, Val};

pub(super) const ROWS: &[Row] = &[
    ("optional.none() optional(A)", Unit, |_| Ok(Val::Optional(None))),
    ("optional.of(A) optional(A)", Unit, |a| Ok(Val::optional(Some(a.get(0)?.clone())))),
    ("optional.ofNonZeroValue(A) optional(A)", Unit, |a| {
        Ok(Val::optional(Some(a.get(0)?.clone()).filter(is_not_zero)))
    }),
    (".hasValue(optional(A)) bool", Unit, |a| Ok(a.get(0)?.as_optional()?.is_some().into())),
    (".value(optional(A)) A", Unit, |a| {
        a.get(0)?.as_optional()?.cloned().ok_or_else(|| failure!("optional.none() dereference"))
    }),
    (".or(optional(A), optional(A)) optional(A)", Fallback, |a| {
        a.get(a.get(0)?.as_optional()?.is_none().into()).cloned()
    }),
    (".orValue(optional(A), A) A", Fallback, |a| Ok(a.get(0)?.as_optional()?.unwrap_or(a.get(1)?).clone())),
    (".first(list(A)) optional(A)", Unit, |a| a.list(0)?.iter().next().transpose().map(Val::optional)),
    (".last(list(A)) optional(A)", Unit, |a| a.list(0)?.iter().next_back().transpose().map(Val::optional)),
    ("optional.unwrap(list(optional(A))) list(A)", Unit, present_values),
    (".unwrapOpt(list(optional(A))) list(A)", Unit, present_values),
];

fn is_not_zero(value: &Val) -> bool {
    match value {
        Val::Null | Val::Bool(false) | Val::Duration(0) => false,
        Val::Str(_) | Val::Bytes(_) | Val::List(_) | Val::Map(_) => value.size() > 0,
        Val::Timestamp(moment) => moment.utc != super::Moment::FIRST,
        _ => value.as_double() != Some(0.0),
    }
}

fn present_values(args: Args<'_>) -> Outcome {
    let mut values = Vec::new();
    for item in args.list(0)?.iter() {
        values.extend(item?.as_optional()?.cloned());
    }
    Ok(Val::list(values))
}
