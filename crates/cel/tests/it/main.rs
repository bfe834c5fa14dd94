//! Expressions as data: what they give, why they are refused, and what they cost.
#![cfg(test)]

mod bindings;
mod cost;
mod history;
mod language;
mod libraries;
mod limits;
mod schemas;
mod subject;

use keelson_cel::{Bindings, Budget, Environment};

use crate::subject::{declared, object};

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
