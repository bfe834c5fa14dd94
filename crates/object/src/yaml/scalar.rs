//! What an unquoted YAML 1.1 scalar means.

use crate::normal::rules;
use crate::{Str, Value};

/// The null, boolean or number that `text` spells, or `None` for a string. Dates are strings.
pub(super) fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Value::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Value::Bool(false)
        }
        ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Value::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Value::Float(f64::NEG_INFINITY),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            return number(&text.replace('_', ""));
        }
        _ => return None,
    })
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    match u64::from_str_radix(digits, radix) {
        Ok(size) if !digits.starts_with('+') => {
            let number = if text.starts_with('-') { -i128::from(size) } else { size.into() };
            Some(i64::try_from(number).map_or(Value::Float(number as f64), Value::Int))
        }
        _ => text.parse().ok().filter(|float: &f64| float.is_finite()).map(rules::number),
    }
}

/// The string that a scalar becomes as a key. Stock gives a fraction single precision.
pub(super) fn key(value: Value) -> Option<Str> {
    match value {
        Value::Str(text) => Some(text),
        Value::Bool(_) | Value::Int(_) => Some(crate::json::to_string(&value).into()),
        Value::Float(number) => Some((number as f32).to_string().into()),
        _ => None,
    }
}
