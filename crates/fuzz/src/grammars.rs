//! The small languages: selectors, quantities, times, durations, names, patterns and JSONPath.

#[path = "../../kinds/src/json_path.rs"]
#[allow(dead_code)]
mod json_path;

use std::sync::LazyLock;

use keelson_cel::{Pattern, formats, if_cheap};
use keelson_object::selector::{FieldSelector, LabelSelector};
use keelson_object::time::{self, SignedDuration, Timestamp};
use keelson_object::{Quantity, Value, json, names, value};

use crate::mutation::Form;
use crate::{Part, Target};

pub(crate) static TARGET: Target = Target {
    name: "grammars",
    check: |input| Part::check(PARTS, input),
    seeds: || Part::seeds(PARTS),
    form: Form::Bytes,
};

macro_rules! of_text {
    ($check:ident) => {
        |input| _ = str::from_utf8(input).map($check)
    };
}

const PARTS: &[Part] = &[
    Part(of_text!(label_selector), &[b"a in (x, ,y),!b.c/d, n>1", b"a==x,b!=,n<9,c notin (z)"]),
    Part(of_text!(field_selector), &[br"a=x,b.c!=\,\=\\,d=="]),
    Part(
        of_text!(quantities),
        &[b"1.5Gi 100m", b"-12e6 +0.000000001", b"9223372036854775807 7Ei", b"1E 1e-3", b"10e999999"],
    ),
    Part(of_text!(times), &[b"2020-02-29T1:02:03,987654-00:30", b"9999-12-31T23:59:59.5Z", b"0001-01-01"]),
    Part(of_text!(durations), &[b"-1h30m1.5s", b"2562047h47m16.854775807s", b"1ms2us3ns", b"2 days 1w"]),
    Part(of_text!(name), &[b"a-1.b/C_d.e", b"a0"]),
    Part(
        of_text!(pattern),
        &[br"^(?i:a|[^b-d\w[:alpha:]]){1,3}?\pL+$", br"(?P<n>\x{41}\Q.\E\012)*\b\p{^Greek}{,"],
    ),
    Part(
        of_text!(path),
        &[br#".a[?(@.n=="x")].b[-1:]"#, br"..b[0,'n'][*]", br".m['k\.l'].*", b".a[?(@.b[0]>=1.5)]"],
    ),
];

fn label_selector(text: &str) {
    let Ok(selector) = LabelSelector::parse(text) else { return };
    // Go prints some sets in a way that it does not read.
    let printed = selector.to_string();
    assert!(printed.contains(",,") || LabelSelector::parse(&printed).as_ref() == Ok(&selector), "{printed}");
    let requirements = selector.requirements();
    let labels =
        requirements.iter().step_by(2).map(|it| (it.key(), it.values().last().map_or("", |value| value)));
    let labels = Value::Map(labels.collect());
    let sorted = labels.as_map().unwrap().iter().map(|(key, value)| (key.as_str(), value.as_str().unwrap()));
    let each =
        requirements.iter().all(|it| LabelSelector::from_iter([it.clone()]).matches_value(Some(&labels)));
    assert_eq!((selector.matches_sorted(sorted), selector.matches_value(Some(&labels))), (each, each));
}

fn field_selector(text: &str) {
    let Ok(selector) = FieldSelector::parse(text) else { return };
    let reread = FieldSelector::parse(&selector.to_string()).unwrap();
    assert_eq!(reread.requirements().len(), selector.requirements().len());
    for term in selector.requirements() {
        assert!(reread.requirements().contains(term), "{term:?} is not in {reread}");
        // Authorization relies on this.
        if let Some(required) = selector.required_value(&term.field) {
            let other = format!("{required}x");
            assert!(!selector.matches(|field| if field == term.field { Some(&other) } else { None }));
        }
    }
}

fn quantities(text: &str) {
    let (a, b) = text.split_once(' ').unwrap_or((text, "1"));
    let (Some(a), Some(b)) = (quantity(a), quantity(b)) else { return };
    assert_eq!(a + b, b + a);
    assert_eq!(a.cmp(&b).reverse(), b.cmp(&a));
    assert_eq!(a.cmp(&b).is_eq(), a == b);
    if [a, b].iter().all(|it| it.to_f64().abs() < 1e24) {
        assert_eq!((a + b - b, (a - b).sign().cmp(&0)), (a, a.cmp(&b)));
    }
    assert!(a > b || (a.value() <= b.value() && a.milli_value() <= b.milli_value()));
}

fn quantity(text: &str) -> Option<Quantity> {
    let (parsed, stored) = (Quantity::parse(text), Quantity::normal_spelling(text));
    assert_eq!(parsed.is_ok(), stored.is_ok(), "it can be stored but not read, or the reverse");
    let (parsed, stored) = (parsed.ok()?, stored.ok()?.unwrap_or_else(|| text.into()));
    assert_eq!((Quantity::parse(&stored), Quantity::parse(&parsed.to_string())), (Ok(parsed), Ok(parsed)));
    assert_eq!(Quantity::normal_spelling(&stored), Ok(None), "{stored} is respelt again");
    if let Some(float) = text.parse::<f64>().ok().filter(|float| float.abs() < 1e300) {
        assert!(
            (parsed.to_f64() - float).abs() <= 1e-9 + 1e-12 * float.abs().max(1.0),
            "{parsed} for {float}"
        );
    }
    Some(parsed)
}

fn times(text: &str) {
    let ours = time::parse(text);
    if let Some(time) = ours {
        assert_eq!(
            time::parse(&time::format_micro(time)).map(time::format_micro),
            Some(time::format_micro(time))
        );
    }
    // jiff reads a leap second, and more forms of zone.
    if let Some(theirs) = text.parse::<Timestamp>().ok().filter(|_| !text.contains(":60")) {
        assert!(
            [ours, formats::date_time(text)].into_iter().flatten().all(|time| time == theirs),
            "{theirs}"
        );
    }
    assert!(formats::date(text).is_none_or(|day| Some(day) == time::parse(&format!("{text}T00:00:00Z"))));
}

fn durations(text: &str) {
    let lenient = formats::duration(text);
    let Some(ours) = time::parse_duration(text) else { return };
    assert_eq!(time::parse_duration(&format!("{}ns", ours.as_nanos())), Some(ours));
    assert_eq!(lenient, Some(ours));
    if let Ok(theirs) = text.parse::<SignedDuration>() {
        assert_eq!(ours, theirs);
    }
}

/// Each check agrees with the expression that the API's documents give for it.
fn name(text: &str) {
    const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
    const VALUE: &str = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]";
    static PATTERNS: LazyLock<[Pattern; 3]> = LazyLock::new(|| {
        [LABEL, &format!(r"{LABEL}(\.{LABEL})*"), VALUE].map(|it| Pattern::new(&format!("^({it})$")).unwrap())
    });
    let fits =
        |which: usize, text: &str| text.len() <= [63, 253, 63][which] && PATTERNS[which].is_match(text);
    assert_eq!(names::dns1123_label(text).is_ok(), fits(0, text));
    assert_eq!(names::dns1035_label(text).is_ok(), fits(0, text) && !text.starts_with(char::is_numeric));
    assert_eq!(names::dns1123_subdomain(text).is_ok(), fits(1, text));
    assert_eq!(names::label_value(text).is_ok(), text.is_empty() || fits(2, text));
    let qualified =
        text.split_once('/').map_or(fits(2, text), |(prefix, name)| fits(1, prefix) && fits(2, name));
    assert_eq!(names::qualified_name(text).is_ok(), qualified);
}

fn pattern(text: &str) {
    let matches = |pattern: String| Pattern::new(&pattern).ok().and_then(|it| if_cheap(|| it.is_match(text)));
    if Pattern::new(text).is_err() {
        assert!(
            text.contains(r"\E") || matches(format!(r"^\Q{text}\E$")) != Some(false),
            "quoted, it is itself"
        );
    } else if !text.contains(r"\Q") {
        // A pattern that is accepted and then does not compile would match nothing.
        assert_ne!(matches(format!("{text}|")), Some(false));
    }
}

fn path(text: &str) {
    static OBJECT: LazyLock<Value> = LazyLock::new(
        || value!({"a": [{"n": "x", "b": [1, 2.5]}, {"n": true, "b": [2.5, null]}, []], "m": {"k.l": {"<": 1}, "": {}}}),
    );
    let Some(path) = json_path::JsonPath::parse(text) else { return };
    let excerpt = json::excerpt(&json::to_vec(&OBJECT), &[path.leading_keys()]).unwrap();
    assert_eq!(path.first(&excerpt), path.first(&OBJECT), "in the excerpt {excerpt}");
}
