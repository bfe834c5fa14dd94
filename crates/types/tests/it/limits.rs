//! Input at a limit works on a test thread's 2 MiB stack, and input past it is refused.

use keelson_object::{
    DecodeError, MAX_DEPTH, MAX_DOCUMENT_DEPTH, Schema, json, normalize, protobuf, value, yaml,
};
use keelson_types::apiextensions::v1::JSON_SCHEMA_PROPS;
use keelson_types::apps::v1::CONTROLLER_REVISION;
use keelson_types::core::v1::{CONFIG_MAP, NODE_LIST};

#[track_caller]
fn assert_refused<T>(result: Result<T, DecodeError>, why: &str) {
    let error = result.err().expect("the input was accepted").to_string();
    assert!(error.contains(why), "{error}");
}

fn nested(key: &str, depth: usize) -> Vec<u8> {
    format!("{}{{}}{}", format!(r#"{{"{key}":"#).repeat(depth - 1), "}".repeat(depth - 1)).into()
}

#[test]
fn nesting() {
    let schema = &JSON_SCHEMA_PROPS;
    for key in ["not", "items"] {
        let deepest = json::decode(&nested(key, MAX_DEPTH), schema).unwrap().value;
        let mut too_deep = value!({key: &deepest});
        for (value, fits) in [(&deepest, true), (&too_deep, false)] {
            let (mut as_yaml, mut message) = (Vec::new(), Vec::new());
            yaml::encode(value, &mut as_yaml);
            protobuf::encode(value, schema, &mut message);
            for result in [
                json::decode(&json::to_vec(value), schema).map(|decoded| decoded.value),
                yaml::decode(&as_yaml, schema).map(|decoded| decoded.value),
                protobuf::decode(&message, schema),
            ] {
                if fits { assert_eq!(result.as_ref(), Ok(value)) } else { assert_refused(result, "depth") }
            }
            assert!(protobuf::to_json(&message, schema, None, &mut Vec::new()).is_ok() || !fits);
        }
        assert_refused(normalize(&mut too_deep, schema), "depth");
    }
}

#[test]
fn nesting_without_a_schema() {
    let lists = |depth| [vec![b'['; depth], vec![b']'; depth]].concat();
    for parse in [json::parse, yaml::parse] {
        assert!(parse(&lists(MAX_DOCUMENT_DEPTH)).is_ok());
        assert_refused(parse(&lists(MAX_DOCUMENT_DEPTH + 1)), "depth");
        assert!(parse(&vec![b'['; 1 << 20]).is_err());
    }
    assert_refused(json::decode(&nested("data", 1000), &CONTROLLER_REVISION), "depth");
    assert_refused(json::decode(&nested("unknown", 1000), &CONFIG_MAP), "depth");
    assert_refused(json::decode(&nested("a", MAX_DEPTH + 1), &Schema::Any), "depth");
}

#[test]
fn small_input_cannot_make_a_huge_tree() {
    assert_refused(protobuf::decode(&b"\x12\x00".repeat(200_000), &NODE_LIST), "values");
    let list = format!(r#"{{"items":[{}null]}}"#, "{},null,".repeat(100_000));
    assert_refused(json::decode(list.as_bytes(), &NODE_LIST), "values");
    assert_refused(yaml::decode(list.as_bytes(), &NODE_LIST), "values");
}

#[test]
fn findings_are_bounded() {
    let members: Vec<_> = (0..500).map(|n| format!(r#""{n}{}":1"#, "x".repeat(2000))).collect();
    let findings =
        json::decode(format!("{{{}}}", members.join(",")).as_bytes(), &CONFIG_MAP).unwrap().findings;
    assert_eq!(findings.len(), 100);
    assert!(findings.to_string().len() < 110_000);
}
