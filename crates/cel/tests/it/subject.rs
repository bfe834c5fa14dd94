//! The type and the value of `self` in every case.

use keelson_cel::{ListType, Type};
use keelson_object::{Value, value};

pub(crate) fn declared() -> Type {
    let text = |length| Type::string(Some(length));
    let list = |item, most| Type::list(item, ListType::Atomic, Some(most));
    let object =
        |fields: Vec<(&str, Type)>| Type::object(fields.into_iter().map(|(name, it)| (name, it, false)));
    let point = || object(vec![("x", text(20)), ("y", Type::INT)]);
    let route = object(vec![("name", text(9)), ("tags", list(text(5), 3)), ("hosts", list(text(30), 11))]);
    object(vec![
        ("text", text(20)),
        ("absent", text(20)),
        ("null", text(20)),
        ("count", Type::INT),
        ("ratio", Type::DOUBLE),
        ("port", Type::int_or_string(Some(8))),
        ("key", Type::bytes(Some(12))),
        ("timeout", Type::DURATION),
        ("day", Type::DATE),
        ("time", Type::DATE_TIME),
        ("words", list(text(20), 7)),
        ("numbers", list(Type::INT, 7)),
        ("unbounded", Type::list(Type::INT, ListType::Atomic, None)),
        ("set", Type::list(Type::INT, ListType::Set, Some(7))),
        ("routes", Type::list(route, ListType::Map(vec!["name".into()]), Some(7))),
        ("labels", Type::map(text(20), Some(5))),
        ("here", point()),
        ("there", point()),
        ("mistyped", Type::INT),
        ("free", Type::DYN),
        ("namespace", text(20)),
        ("a-b.c/d__e", Type::INT),
    ])
}

pub(crate) fn object() -> Value {
    value!({
        "text": "héllo", "null": null, "count": 3, "ratio": 2, "port": "5%", "key": "aGk=", "timeout": "2 days",
        "day": "2024-02-29", "time": "2024-02-29T10:00:00.5+02:00", "words": ["b", "a"], "numbers": [1, 2, 3],
        "unbounded": [1], "set": [1, 2], "labels": {"k": "v", "a-b": "w"},
        "routes": [{"name": "a", "tags": ["x"], "hosts": ["y"]}, {"name": "b", "tags": [], "hosts": []}],
        "here": {"x": "x", "unknown": 1}, "there": {"x": "x", "unknown": 2}, "mistyped": "one",
        "free": {"list": [1, 2.5, null], "nothing": null}, "namespace": "n", "a-b.c/d__e": 1,
    })
}
