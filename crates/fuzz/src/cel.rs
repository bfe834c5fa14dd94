//! CEL: parsing, checking, pricing and evaluating. An input is an expression.

#[path = "../../cel/tests/it/subject.rs"]
mod subject;

use std::sync::LazyLock;

use keelson_cel::{Bindings, Budget, Environment, EvalError, if_cheap};
use keelson_object::Value;

use crate::Target;
use crate::mutation::Form;

pub(crate) static TARGET: Target = Target { name: "cel", check, seeds, form: Form::Bytes };

static ENVIRONMENT: LazyLock<Environment> =
    LazyLock::new(|| Environment::for_rule(&subject::declared(), true).bind_macro());
static OBJECT: LazyLock<Value> = LazyLock::new(subject::object);

/// The expressions in the tests' tables.
fn seeds() -> Vec<Vec<u8>> {
    let tables =
        [include_str!("../../cel/tests/it/language.rs"), include_str!("../../cel/tests/it/libraries.rs")];
    let lines = tables.into_iter().flat_map(str::lines).filter_map(|line| line.strip_prefix("        "));
    lines.map(|line| line.rsplit_once(" => ").map_or(line, |(source, _)| source).into()).collect()
}

fn check(input: &[u8]) {
    let Ok(source) = str::from_utf8(input) else { return };
    let program = match ENVIRONMENT.compile(source) {
        Ok(program) => program,
        Err(error) => return assert_eq!(error.to_string().get(..7), Some("ERROR: ")),
    };
    let bindings = Bindings::new().value("self", &OBJECT);
    let run = |program: &keelson_cel::Program| {
        let mut budget = Budget::for_request();
        let before = budget.remaining();
        (program.evaluate(&bindings, &mut budget), before - budget.remaining())
    };
    let (outcome, cost) = run(&program);
    if let Ok(value) = &outcome {
        assert!(cost <= Budget::PER_CALL, "it ran on to a cost of {cost}");
        // As in Kubernetes, a dynamic value can make a liar of the checker.
        if !["dyn", "free", "port", "null", "mistyped"].iter().any(|word| source.contains(word)) {
            let checked = program.result_type().to_string();
            assert!(fits(value, &checked), "{value} is no {checked}");
        }
    }
    let Some(trial) = if_cheap(|| run(&program)) else { return };
    // Through text, in which NaN equals itself.
    let shown = |outcome: &Result<Value, EvalError>| outcome.as_ref().ok().map(|value| format!("{value:?}"));
    assert_eq!((shown(&trial.0), trial.1), (shown(&outcome), cost), "a second evaluation");

    let is_bool = program.result_type().is_bool() && matches!(outcome, Ok(Value::Bool(_)));
    let forms = [
        "(@)",
        "[@][0]",
        "dyn(true) ? dyn(@) : 0",
        "cel.bind(it, @, it)",
        "[0].map(it, @)[0]",
        "!(@) == false",
    ];
    // One form for each input, since compiling is most of the work.
    let form = forms[input.len() % (forms.len() - usize::from(!is_bool))];
    match ENVIRONMENT.compile(&form.replace('@', &format!("{source}\n"))) {
        Ok(same) => assert_eq!(shown(&run(&same).0), shown(&outcome), "as {form}"),
        // A limit on nesting.
        Err(error) => assert!(source.len() > 200, "as {form}: {error}"),
    }
}

/// Whether JSON holds a value of the type that is written `name` in this way.
fn fits(value: &Value, name: &str) -> bool {
    let (head, parameters) = name.strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or((name, ""));
    match (head, value) {
        ("null" | "optional_type", Value::Null)
        | ("bool", Value::Bool(_))
        | ("int", Value::Int(_))
        | ("uint", Value::Int(0..) | Value::Float(_))
        | ("double", Value::Float(_))
        | ("string" | "bytes" | "duration" | "timestamp" | "type", Value::Str(_))
        | ("object", Value::Map(_))
        | ("dyn", _) => true,
        ("double", Value::Str(text)) => text.parse::<f64>().is_ok_and(|number| !number.is_finite()),
        ("optional_type", _) => fits(value, parameters),
        ("list", Value::List(items)) => items.iter().all(|item| fits(item, parameters)),
        ("map", Value::Map(members)) => {
            // A key that has parameters has no text, so its map is empty here.
            let values = parameters.split_once(", ").map_or("", |(_, values)| values);
            members.iter().all(|(_, member)| fits(member, values))
        }
        // A library's type.
        _ => head.contains('.') && value.as_str().is_some(),
    }
}
