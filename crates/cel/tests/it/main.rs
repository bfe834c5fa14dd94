//! Expressions as data: what they give, why they are refused, and what they cost.
#![cfg(test)]

mod bindings;
mod cost;
mod history;
mod language;
mod libraries;
mod limits;
mod schemas;

use keelson_cel::{Bindings, Budget, Environment, ListType, Type};
use keelson_object::{Value, value};

/// The type of `self` in every case.
fn declared() -> Type {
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

fn object() -> Value {
    value!({
        "text": "héllo", "null": null, "count": 3, "ratio": 2, "port": "5%", "key": "aGk=", "timeout": "2 days",
        "day": "2024-02-29", "time": "2024-02-29T10:00:00.5+02:00", "words": ["b", "a"], "numbers": [1, 2, 3],
        "unbounded": [1], "set": [1, 2], "labels": {"k": "v", "a-b": "w"},
        "routes": [{"name": "a", "tags": ["x"], "hosts": ["y"]}, {"name": "b", "tags": [], "hosts": []}],
        "here": {"x": "x", "unknown": 1}, "there": {"x": "x", "unknown": 2}, "mistyped": "one",
        "free": {"list": [1, 2.5, null], "nothing": null}, "namespace": "n", "a-b.c/d__e": 1,
    })
}

/// Each line is an expression that is true, or `EXPRESSION => OUTCOME`. An outcome is JSON, or `refused:` or
/// `error:` and part of the message.
fn check(cases: &str) {
    let (environment, object) = (Environment::for_rule(&declared(), false), object());
    let mut failures = Vec::new();
    for case in cases.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (source, expected) = case.rsplit_once(" => ").unwrap_or((case, "true"));
        let actual = outcome(&environment, source, &Bindings::new().value("self", &object));
        let is_right =
            match expected.split_once(": ").filter(|(stage, _)| ["refused", "error"].contains(stage)) {
                Some((stage, part)) => actual.starts_with(stage) && actual.contains(part),
                None => actual == expected,
            };
        if !is_right {
            failures.push(format!("{case}\n    gave {actual}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn outcome(environment: &Environment, source: &str, bindings: &Bindings<'_>) -> String {
    match environment.compile(source).map(|program| program.evaluate(bindings, &mut Budget::for_request())) {
        Ok(Ok(value)) => value.to_string(),
        Ok(Err(error)) => format!("error: {error}"),
        // Without the quoted line, in which any part of the source would be found.
        Err(error) => format!("refused: {}", error.to_string().lines().next().unwrap()),
    }
}
