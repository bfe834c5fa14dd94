//! Estimates, charges and budgets.

use keelson_cel::{Bindings, Budget, Environment, EvalError, Type};
use keelson_object::Value;

use crate::{declared, object};

/// An expression, its estimate, and what it costs on the common object.
const COSTS: &[(&str, u64, u64)] = &[
    ("self.count == 3", 2, 3),
    ("has(self.here.x)", 2, 2),
    ("self.text == self.here.x", 13, 6),
    ("self.text in ['a', 'b']", 14, 2),
    ("self.text in self.words", 11, 6),
    ("self.text.matches('^[a-z]+(-[a-z]+)*$')", 47, 7),
    ("self.text.replace('l', 'LLL').contains(self.text)", 212, 6),
    ("self.text.split('l', 2).all(part, part != '')", 27, 12),
    ("self.words.join(', ').startsWith('b')", 61, 4),
    ("self.words.isSorted()", 65, 2),
    ("self.words.exists(word, word == 'b')", 45, 12),
    ("self.words.exists_one(word, word < 'b')", 32, 10),
    ("self.words.filter(word, word != '').map(word, word + word).size() > 0", 222, 64),
    ("self.labels.all(key, self.labels[key].contains(key))", 43, 13),
    ("self.labels.transformMap(key, value, value).size() > 0", 55, 13),
    ("self.routes.all(route, route.tags.all(tag, tag != route.name))", 2061, 22),
    ("self.routes.all(route, route.tags.all(tag, route.hosts.size() > 0))", 584, 22),
    ("self.unbounded.exists(number, number > 0)", 9_437_181, 9),
    ("['a', 'bcd'].all(part, self.text.contains(part))", 23, 10),
    ("(self.count > 0 ? self.text : self.here.x).endsWith('o')", 7, 5),
    ("self.?absent.optMap(text, text.size()).orValue(0) == 0", 21, 4),
    ("self.?text.optMap(text, text.size()).orValue(0) == 5", 21, 10),
    ("type(self.port) == string", 4, 4),
    ("sets.equivalent(self.numbers, self.set)", 103, 17),
    ("isIP(self.text) || cidr('10.0.0.0/8').containsIP('10.0.0.1')", 16, 6),
    ("format.dns1123Label().validate(self.text).hasValue()", 260, 12),
];

#[test]
fn expressions_cost_what_they_do_in_kubernetes() {
    let (environment, object) = (Environment::for_rule(&declared(), false), object());
    for &(source, estimate, charge) in COSTS {
        let (program, mut budget) = (environment.compile(source).unwrap(), Budget::for_request());
        program.evaluate(&Bindings::new().value("self", &object), &mut budget).unwrap();
        let spent = Budget::for_request().remaining() - budget.remaining();
        assert_eq!((program.max_cost(), spent), (estimate, charge), "{source}");
    }
}

#[test]
fn one_call_has_a_limit_and_all_calls_share_a_budget() {
    let program = Environment::for_rule(&Type::STRING, false).compile("self.contains(self) || true").unwrap();
    let run = |length: usize, budget: &mut Budget| {
        program.test(&Bindings::new().value("self", &Value::from("a".repeat(length))), budget)
    };
    assert_eq!(run(10_000, &mut Budget::for_request()), Err(EvalError::CallLimit));

    let mut budget = Budget::for_request();
    for _ in 0..10 {
        assert_eq!(run(9_990, &mut budget), Ok(true));
    }
    assert_eq!(run(9_990, &mut budget), Err(EvalError::OutOfBudget));
}
