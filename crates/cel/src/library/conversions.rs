//! The functions that are named for the type that they give.

use keelson_object::{Str, time};

use super::operators::overflow;
use super::{Args, Extension, Got, Moment, Row};
use crate::EvalError;
use crate::cost::Price::{Decode, Encode, Same, Unit};
use crate::error::failure;
use crate::val::{Outcome, Val};

pub(super) const ROWS: &[Row] = &[
    ("dyn(A) dyn", Same, |a| a.get(0).cloned()),
    ("type(A) type(A)", Unit, |a| Ok(Val::Type(a.get(0)?.type_name()))),
    ("bool(T) bool for bool string", Unit, to_bool),
    ("bytes(bytes) bytes", Unit, |a| a.get(0).cloned()),
    ("bytes(string) bytes", Encode, |a| Ok(Val::Bytes(a.str(0)?.as_bytes().into()))),
    ("double(T) double for double int string uint", Unit, to_double),
    ("duration(T) duration for duration int string", Unit, to_duration),
    ("int(T) int for int double duration string timestamp uint", Unit, to_int),
    ("string(T) string for string bool double duration int timestamp uint IP CIDR", Unit, to_string),
    ("string(bytes) string", Decode, to_string),
    ("timestamp(T) timestamp for timestamp int string", Unit, to_timestamp),
    ("uint(T) uint for uint double int string", Unit, to_uint),
];

const TWO_TO_THE_63: f64 = i64::MAX as f64;

fn unconvertible(value: &Val, target: &str) -> EvalError {
    failure!("type conversion error from '{}' to '{target}'", value.type_name())
}

fn to_bool(args: Args<'_>) -> Outcome {
    match args.get(0)? {
        Val::Str(text) if ["1", "t", "T", "true", "True", "TRUE"].contains(&&**text) => Ok(true.into()),
        Val::Str(text) if ["0", "f", "F", "false", "False", "FALSE"].contains(&&**text) => Ok(false.into()),
        value => value.bool().map(Val::Bool).map_err(|_| unconvertible(value, "bool")),
    }
}

fn to_double(args: Args<'_>) -> Outcome {
    let value = args.get(0)?;
    let number = match value {
        // Digits that overflow are an error, though "inf" is not.
        Val::Str(text) => text.parse().ok().filter(|it: &f64| it.is_finite() || text.contains(['n', 'N'])),
        _ => value.as_double(),
    };
    number.map(Val::Double).ok_or_else(|| unconvertible(value, "double"))
}

fn to_duration(args: Args<'_>) -> Outcome {
    let value = args.get(0)?;
    let nanos = match value {
        Val::Duration(nanos) => Some(*nanos),
        Val::Str(text) => time::parse_duration(text).and_then(|it| it.as_nanos().try_into().ok()),
        _ => None,
    };
    nanos.map(Val::Duration).ok_or_else(|| unconvertible(value, "google.protobuf.Duration"))
}

fn to_int(args: Args<'_>) -> Outcome {
    let value = args.get(0)?;
    Ok(Val::Int(match value {
        Val::Int(number) | Val::Duration(number) => *number,
        Val::Uint(number) => (*number).try_into().map_err(|_| overflow())?,
        Val::Double(number) if number.abs() < TWO_TO_THE_63 => *number as i64,
        Val::Double(_) => return Err(overflow()),
        Val::Timestamp(moment) => moment.since_epoch().as_nanos().div_euclid(1_000_000_000) as i64,
        _ => value.as_str()?.parse().map_err(|_| unconvertible(value, "int"))?,
    }))
}

fn to_uint(args: Args<'_>) -> Outcome {
    let value = args.get(0)?;
    Ok(Val::Uint(match value {
        Val::Uint(number) => *number,
        Val::Int(number) => (*number).try_into().map_err(|_| overflow())?,
        Val::Double(number) if (0.0..2.0 * TWO_TO_THE_63).contains(number) => *number as u64,
        Val::Double(_) => return Err(overflow()),
        _ => {
            let unsigned = Some(value.as_str()?).filter(|text| !text.starts_with('+'));
            unsigned.and_then(|text| text.parse().ok()).ok_or_else(|| unconvertible(value, "uint"))?
        }
    }))
}

fn to_timestamp(args: Args<'_>) -> Outcome {
    match args.get(0)? {
        Val::Int(seconds) => Moment::EPOCH.shifted(i128::from(*seconds) * 1_000_000_000),
        Val::Timestamp(moment) => Ok(Val::Timestamp(*moment)),
        value => {
            let moment = Moment::parse(value.as_str()?);
            moment.ok_or_else(|| unconvertible(value, "google.protobuf.Timestamp"))?.shifted(0)
        }
    }
}

fn to_string(args: Args<'_>) -> Outcome {
    text(args.get(0)?).map(Val::Str)
}

/// What `string(value)` gives.
pub(crate) fn text(value: &Val) -> Got<Str> {
    Ok(Str::from(match value {
        Val::Str(text) => return Ok(text.clone()),
        Val::Bytes(bytes) => {
            return str::from_utf8(bytes).map(Str::from).map_err(|_| failure!("invalid UTF-8 in bytes"));
        }
        Val::Type(name) => return Ok(Str::new_static(name)),
        Val::Bool(flag) => flag.to_string(),
        Val::Int(number) => number.to_string(),
        Val::Uint(number) => number.to_string(),
        Val::Double(number) => shortest(*number),
        Val::Duration(nanos) => format!("{}s", time::SignedDuration::from_nanos(*nanos).as_secs_f64()),
        Val::Timestamp(moment) => moment.to_string(),
        Val::Extension(extension) => match &**extension {
            Extension::Ip(address) => address.to_string(),
            Extension::Cidr(range) => range.to_string(),
            _ => return Err(unconvertible(value, "string")),
        },
        _ => return Err(unconvertible(value, "string")),
    }))
}

/// The fewest digits that read back the same, with an exponent outside `0.0001..1000000`.
pub(super) fn shortest(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.into();
    }
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => number.to_string(),
    }
}
