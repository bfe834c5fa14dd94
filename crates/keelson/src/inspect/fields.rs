//! Reads a server's JSON by dotted paths. What is missing reads as empty.

use keelson_object::Value;

pub(super) fn text<'a>(value: &'a Value, path: &str) -> &'a str {
    value.at(path.split('.')).and_then(Value::as_str).unwrap_or_default()
}

pub(super) fn items<'a>(value: &'a Value, path: &str) -> &'a [Value] {
    value.at(path.split('.')).and_then(Value::as_list).unwrap_or_default()
}

pub(super) fn texts<'a>(value: &'a Value, path: &str) -> Vec<&'a str> {
    items(value, path).iter().filter_map(Value::as_str).collect()
}

pub(super) fn flag(value: &Value, path: &str) -> bool {
    value.at(path.split('.')).and_then(Value::as_bool).unwrap_or_default()
}

pub(super) fn number(value: &Value, path: &str) -> f64 {
    match value.at(path.split('.')) {
        Some(Value::Int(whole)) => *whole as f64,
        Some(Value::Float(number)) => *number,
        _ => 0.0,
    }
}
