use super::*;
use crate::value;

fn encoded(value: &Value) -> String {
    let mut out = Vec::new();
    encode(value, &mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn documents() {
    for (input, expected) in [
        ("", "null"),
        (
            "[yes, N, off, ~, '', 'no', 2020-01-01, 1:30, !!str 1, !x 2]",
            r#"[true,false,false,null,"","no","2020-01-01","1:30","1","2"]"#,
        ),
        (
            "[010, 08, 0x1F, -0b11, 1_000, +1, 1e3, .5, 2.0, 1.2.3, -inf]",
            r#"[8,8,31,-3,1000,1,1000,0.5,2,"1.2.3","-inf"]"#,
        ),
        (
            "{1: a, y: b, 1.123456789: c, d: !!binary aGk=}",
            r#"{"1":"a","1.1234568":"c","d":"hi","true":"b"}"#,
        ),
        (
            "a: &a {b: 1}\nc:\n  <<: [*a, {b: 2, d: 3}]\n  e: *a",
            r#"{"a":{"b":1},"c":{"b":1,"d":3,"e":{"b":1}}}"#,
        ),
        ("\u{feff}# note\r\n\r\na: |+\r\n  x\r\n\r\nb: >-\r\n  x\r\n  z\r\n", r#"{"a":"x\n\n","b":"x z"}"#),
        ("a:\n  b: [\n    1,\n  ]\n  c: \"x\n  z\"", r#"{"a":{"b":[1],"c":"x z"}}"#),
        ("a: |\n  no last newline", r#"{"a":"no last newline"}"#),
        (r#"{"a": "\\/ \ud7ff"}"#, "{\"a\":\"\\\\/ \u{d7ff}\"}"),
        ("---\na: 1\n---\n[", r#"{"a":1}"#),
        ("{\"a\": 1} # note", r#"{"a":1}"#),
        ("a:\nb: {c: }", r#"{"a":null,"b":{"c":null}}"#),
    ] {
        assert_eq!(json::to_string(&parse(input.as_bytes()).unwrap()), expected, "{input}");
    }
    assert_eq!(parse(b"\xff\xfea\0:\0 \x001\0"), Ok(value!({"a": 1})));
    assert_eq!(
        parse_with_findings(b"a:\n  b: 1\n  b: 2").unwrap().findings.to_string(),
        r#"duplicate field "a.b""#
    );
}

#[test]
fn refusals() {
    let doubling: String = (1..40).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let deepening: String = (1..30).map(|n| format!("- &a{n} [[[[[[[[[[*a{}]]]]]]]]]]\n", n - 1)).collect();
    for (input, why) in [
        ("a:\n\tb: 1", "invalid YAML"),
        ("a: \u{1}", "control characters"),
        (r#"{"a": "\/"}"#, "no escape"),
        (r#"a: "\ud83d\ude00""#, "no surrogate pairs"),
        ("~: a", "a key must be"),
        ("[1]: a", "a key must be"),
        ("a: .inf", "infinity"),
        ("a: !!int b", "not a !!int"),
        ("<<: 1", "takes a map"),
        ("&a [*a]", "contains itself"),
        (&format!("- &a0 x\n{doubling}"), "excessive aliasing"),
        (&format!("[&a {}{}]", "x".repeat(100_000), ", *a".repeat(40)), "excessive aliasing"),
        (&format!("- &a0 x\n{deepening}"), "depth"),
    ] {
        let error = parse(input.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn layout() {
    let value =
        value!({"a": [{"b": "100m", "c": []}, [1, "1"]], "d": {"e": "two\nlines", "y": "2020-01-01"}});
    let expected = "a:\n- b: 100m\n  c: []\n- - 1\n  - \"1\"\nd:\n  e: |-\n    two\n    lines\n  \"y\": \"2020-01-01\"\n";
    assert_eq!(encoded(&value), expected);
}

#[test]
fn any_string_comes_back() {
    let pieces: Vec<_> =
        " | |\n|\n|\t|\r|a|y|0|1|e|.|-|---|:|#|'|\"|\\|<<|[|&|?|~|_|é|\u{85}|\u{a0}|\u{2028}|\u{feff}|\0"
            .split('|')
            .collect();
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..5000 {
        let length = if round % 100 == 0 { 600 } else { rng.usize(..6) };
        let text: String = (0..length).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let value = value!({(&text): [(&text), {(&text): (&text)}]});
        assert_eq!(parse(encoded(&value).as_bytes()), Ok(value), "{text:?}");
    }
}

#[test]
fn a_deep_value_is_not_indented_without_bound() {
    let odd = value!({("k".repeat(2000)): ["a, b]", "\u{85}", "y", 1.5, {}, []]});
    for bulk in [Value::from(vec![0; 60_000]), "a\n".repeat(60_000).into()] {
        let deep = (0..190).fold(value!([bulk, (odd.clone())]), |inner, _| value!({"a": inner}));
        let text = encoded(&deep);
        assert!(text.len() < 200_000, "{}", text.len());
        assert_eq!(parse(text.as_bytes()), Ok(deep));
    }
}
