//! No expression may exhaust the stack or the memory, or panic.

use keelson_cel::{Bindings, Environment, Pattern, Type};
use keelson_object::Value;

use crate::bindings::define;
use crate::{check, declared, object, outcome};

/// What goes before and after an expression to nest it, the innermost one, and how many levels that adds.
const NESTINGS: [(&str, &str, &str, usize); 11] = [
    ("(", ")", "1", 1),
    ("[", "]", "1", 1),
    ("{1: ", "}", "1", 1),
    ("dyn(", ")", "self.count", 1),
    ("", " + 1", "1", 1),
    ("", ".?a", "self.free", 1),
    ("false ? 1 : ", "", "1", 1),
    ("false || true && 1 < 1 + 1 * (", " ? 1 : 2)", "true", 6),
    ("[1].all(x, ", ")", "true", 1),
    ("optional.of(1).optFlatMap(x, ", ")", "optional.of(1)", 1),
    ("[0][", "]", "0", 1),
];

#[test]
fn nesting_works_up_to_the_limit_and_is_refused_beyond_it() {
    let (environment, object) = (Environment::for_rule(&declared(), false), object());
    for (before, after, innermost, levels) in NESTINGS {
        let run = |times: usize| {
            let source = [&before.repeat(times), innermost, &after.repeat(times)].concat();
            outcome(&environment, &source, &Bindings::new().value("self", &object))
        };
        let within = run(246 / levels);
        assert!(!within.starts_with("refused") && !within.starts_with("error"), "{before}{after}: {within}");
        assert!(run(2000).contains("levels deep"), "{before}{after}");
    }
}

#[test]
fn length_alone_is_no_depth() {
    check(&format!("{}true", "true && ".repeat(10_000)));
    check(&format!("{}true", "!".repeat(50_000)));
    check(&format!("{}1 => refused: longer than 100000", " 1+".repeat(40_000)));
}

#[test]
fn types_and_values_that_double_at_each_step_are_stopped() {
    check(&format!("[1]{} => refused: too large to check", ".map(x, {x: x})".repeat(40)));
    check(&format!("[[1]]{} => error: more than 64 MiB", ".map(x, dyn([x, x]))".repeat(40)));
    check(&format!("['abc']{} => error: more than 64 MiB", ".map(x, x.replace('', x))".repeat(8)));
    check(&format!("[1]{} => error: levels deep", ".map(x, dyn([[[[x]]]]))".repeat(100)));
    check(r"''.matches('\\pL{1000}\\pL{1000}') => refused: too large");
}

#[test]
fn many_references_to_a_large_value_are_not_walked_without_end() {
    let object = keelson_object::value!({"free": ["a".repeat(1 << 20)]});
    let environment = Environment::for_rule(&declared(), false);
    let many = format!("[[self.free]]{}", ".map(x, x + x)".repeat(14));
    for (rest, expected) in [
        (".all(x, x == x)", "out of cost budget"),
        (".all(x, x == x || true)", "out of cost budget"),
        (".all(x, sets.contains([x], [x]))", "out of cost budget"),
        ("", "more than 64 MiB"),
    ] {
        let found = outcome(&environment, &format!("{many}{rest}"), &Bindings::new().value("self", &object));
        assert!(found.contains(expected), "{rest}: {found:.200}");
    }
}

#[test]
fn a_pattern_has_only_so_many_wide_classes() {
    assert!(Pattern::new(&r"\p{Greek}".repeat(1000)).is_ok());
    for class in [r"\p{Greek}", r"[\x00-\x{10FFFF}]"] {
        assert!(Pattern::new(&class.repeat(1001)).unwrap_err().contains("too large"));
    }
}

#[test]
fn a_search_that_rereads_its_text_for_each_match_is_dear() {
    let text = Value::from("a".repeat(3000));
    let environment = Environment::for_rule(&Type::STRING, false);
    let run = || outcome(&environment, "size(self.findAll('.*b|a'))", &Bindings::new().value("self", &text));
    assert_eq!(keelson_cel::if_cheap(run), None);
    assert_eq!(run(), "3000");
}

#[test]
fn only_a_search_that_may_reread_its_text_runs_out() {
    let text = Value::from("a".repeat(10_000) + &"-".repeat(1 << 20));
    let environment = Environment::for_rule(&Type::STRING, false);
    let run = |source| outcome(&environment, source, &Bindings::new().value("self", &text));
    assert!(run("size(self.findAll('b+|a'))").contains("out of cost budget"));
    assert_eq!(run("size(self.findAll('b{9}|a'))"), "10000");
}

#[test]
fn a_search_that_could_take_minutes_is_not_begun() {
    let text = Value::from("a".repeat(1 << 20));
    let environment = Environment::for_rule(&Type::STRING, false);
    let run = |source| outcome(&environment, source, &Bindings::new().value("self", &text));
    assert!(run("!self.matches('(....){1000}b')").contains("out of cost budget"));
    assert_eq!(run("self.matches('^(aaaa){1000}$')"), "false");
}

#[test]
fn a_long_chain_of_definitions_is_an_error() {
    let link = |n: usize| (format!("v{n}"), format!("[1].map(x, variables.v{})[0]", n - 1));
    let definitions = define([("v0".into(), "1".into())].into_iter().chain((1..400).map(link)));
    let run = |source| {
        outcome(
            &Environment::new().definitions(&definitions),
            source,
            &Bindings::new().definitions(&definitions),
        )
    };
    assert_eq!(run("variables.v50"), "1");
    assert!(run("variables.v399").contains("levels deep"));
}

#[test]
fn random_calls_on_awkward_values_do_not_panic() {
    const VALUES: &str = "0 -1 2 9223372036854775807 -9223372036854775808 18446744073709551615u 0.0/0.0 1e308 '' 'é' \
        'éaé' '%' '%.9' '-99:99' '1e-2147483648' '9Ei' 'a://[é' '0000-01-01T00:00:00+23:59' b'\\xff' null [] [[]] {} \
        duration('-2562047h') timestamp('0001-01-01T00:00:00Z') timestamp('9999-12-31T23:59:59Z') quantity('9e99')";
    const CALLS: &str = "A+B A-B A*B A/B A%B -A A<B A==B A[B] A[?B] A.charAt(B) A.indexOf(B,C) A.lastIndexOf(B,C) \
        A.substring(B,C) A.split(B,C) A.replace(A,B,C) A.findAll(B,C) A.format([B]) '%s%e'.format([A,B]) A.getHours(B) \
        int(A) uint(A) string(A) timestamp(A) duration(A) url(A) quantity(A).isInteger() A.add(B).asInteger() \
        semver(A,true) cidr(A) [A,B].sum() [A,B].max() {A:B}[C] format.dns1123LabelPrefix().validate(A)";
    let values: Vec<_> = VALUES.split(' ').collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut evaluated = 0;
    for call in CALLS.split(' ').cycle().take(10_000) {
        let pick = |source: String, name| {
            source.replace(name, &format!("dyn({})", values[random.usize(..values.len())]))
        };
        let source = ['A', 'B', 'C'].into_iter().fold(call.to_owned(), pick);
        evaluated +=
            usize::from(!outcome(&Environment::new(), &source, &Bindings::new()).starts_with("refused"));
    }
    assert!(evaluated > 8000, "{evaluated}");
}

#[test]
fn random_text_is_refused_or_accepted_without_a_panic() {
    const PIECES: &str =
        r#"( ) [ ] { } ? : , . - ! ' " \ \x \p \Q [: :] ^ * | 1 0x e u r b é self all( x && in //"#;
    let pieces: Vec<_> = PIECES.split(' ').collect();
    let (environment, one) = (Environment::for_rule(&Type::DYN, false), Value::Int(1));
    let mut random = fastrand::Rng::with_seed(2);
    let (mut expressions, mut patterns) = (0, 0);
    for _ in 0..10_000 {
        let text: String = (0..random.usize(1..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        expressions += usize::from(
            !outcome(&environment, &text, &Bindings::new().value("self", &one)).starts_with("refused"),
        );
        patterns += usize::from(Pattern::new(&text).is_ok());
    }
    assert!(expressions > 50 && patterns > 1000, "{expressions} {patterns}");
}

#[test]
fn a_trial_stops_what_is_dear_whatever_it_is_said_to_cost() {
    let numbers: Value = (0..10_000).map(Value::Int).collect();
    let object = keelson_object::value!({"free": [numbers], "text": "a".repeat(1 << 20)});
    let environment = Environment::for_rule(&declared(), false);
    let ten_times = |test: &str| format!("[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(x, {test})");
    for (source, is_cheap) in [
        (ten_times("'abc'.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')"), true),
        (ten_times("self.free[0].all(y, y >= 0)"), false),
        (ten_times("self.free == self.free"), false),
        (ten_times("size(self.free[0] + self.free[0]) > 0"), false),
        (ten_times("size(self.text) > 0"), false),
        (r"!''.matches('\\pL{50}')".into(), false),
        ("true && ".repeat(5000) + "true", false),
    ] {
        let run = || outcome(&environment, &source, &Bindings::new().value("self", &object));
        assert_eq!(keelson_cel::if_cheap(run).as_deref(), is_cheap.then_some("true"), "{source}");
        assert_eq!(run(), "true");
    }
}
