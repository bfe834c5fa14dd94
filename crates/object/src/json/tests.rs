use super::*;

#[test]
fn values_are_read_and_written_as_in_go() {
    for (input, expected) in [
        (&br#" {"b": [1, 2.0, -0.5], "a": {}, "b": null} "#[..], r#"{"a":{},"b":null}"#),
        (b"[2.0, 1e20, 1e21, 1e-6, 1.5e-7]", "[2,100000000000000000000,1e+21,0.000001,1.5e-7]"),
        (b"[9223372036854775807, 9223372036854775808]", "[9223372036854775807,9223372036854776000]"),
        (
            br#""<&> \u2028 \u20ac \/ \b\f\n\r\t\u0001\"\\""#,
            r#""\u003c\u0026\u003e \u2028 € / \b\f\n\r\t\u0001\"\\""#,
        ),
        (br#""\ud800 \ud83d\ude00 \udc00\ud800\u0041 \\ud800""#, r#""� 😀 ��A \\ud800""#),
        (b"\"\xff\xe2\x82x\"", r#""���x""#),
    ] {
        assert_eq!(to_string(&parse(input).unwrap()), expected);
    }
}

#[test]
fn a_quantity_may_have_spaces_around_it_but_no_escapes_however_it_arrives() {
    for (text, expected) in [(r#"" 1 ""#, Some("1".into())), (r#""1\t""#, None), (r#""1\u2028""#, None)] {
        let mut tree = parse(text.as_bytes()).unwrap();
        assert_eq!(decode(text.as_bytes(), &Schema::Quantity).ok().map(|it| it.value), expected);
        assert_eq!(crate::normalize(&mut tree, &Schema::Quantity).ok().map(|_| tree), expected);
    }
}

#[test]
fn an_integer_may_be_minus_zero_but_has_no_point() {
    let read = |text: &str| decode(text.as_bytes(), &Schema::Int32).ok().map(|decoded| decoded.value);
    assert_eq!(["-0", "0.0", "2.0"].map(read), [Some(Value::Int(0)), None, None]);
}

#[test]
fn malformed_text_is_refused() {
    for input in ["", "{", "{} x", "[1,]", "\"\t\"", "01", "1e999", "\u{feff}{}", "{1:2}", r#""\ud800"#] {
        assert!(parse(input.as_bytes()).is_err(), "{input}");
    }
}

#[test]
fn a_special_character_is_escaped_wherever_it_is() {
    for before in 0..40 {
        for after in 0..20 {
            let text = |middle| format!("{}{middle}{}", "a".repeat(before), "b".repeat(after));
            assert_eq!(to_string(&text("\n").into()), format!("\"{}\"", text("\\n")));
        }
    }
}

#[test]
fn indenting() {
    let mut out = Vec::new();
    pretty(br#"{"a":[1,{}],"b\\":"{,\":","c":[]}"#, &mut out);
    let expected = "{\n  \"a\": [\n    1,\n    {}\n  ],\n  \"b\\\\\": \"{,\\\":\",\n  \"c\": []\n}";
    assert_eq!(str::from_utf8(&out), Ok(expected));
}

#[test]
fn the_type_is_read_whatever_else_is_there() {
    assert_eq!(
        type_meta(br#"{"data":1,"kind":"Secret","spec":{"kind":2}}"#),
        Ok(("".into(), "Secret".into()))
    );
    assert!(type_meta(br#"{"apiVersion":1}"#).is_err());
}

#[test]
fn a_deep_value_is_not_indented_without_bound() {
    let compact = format!("{}0{}{}", "[".repeat(190), ",0".repeat(100_000), "]".repeat(190));
    let mut out = Vec::new();
    pretty(compact.as_bytes(), &mut out);
    assert!(out.len() < MAX_INDENTATION + 2 * compact.len(), "{}", out.len());
    out.retain(|byte| !byte.is_ascii_whitespace());
    assert!(out == compact.as_bytes());
}
