//! What JSON, YAML and `normalize` make of particular inputs. The answers are stock's.

use keelson_object::{DecodeError, Decoded, Schema, json, normalize, protobuf, value, yaml};
use keelson_types::apiextensions::v1::JSON_SCHEMA_PROPS;
use keelson_types::apps::v1::{CONTROLLER_REVISION, DEPLOYMENT_STATUS};
use keelson_types::coordination::v1::LEASE_SPEC;
use keelson_types::core::v1::{CONFIG_MAP, CONTAINER, POD, POD_CONDITION, POD_SPEC, SECRET, SERVICE_PORT};
use keelson_types::meta::v1::OBJECT_META;

/// The value and then its findings, or the error.
fn outcome(result: Result<Decoded, DecodeError>) -> String {
    match result {
        Ok(Decoded { value, findings }) => format!("{} {findings}", json::to_string(&value)).trim().into(),
        Err(error) => format!("refused: {error}"),
    }
}

/// Each line is `input => outcome`.
#[track_caller]
fn check(decode: fn(&[u8], &Schema) -> Result<Decoded, DecodeError>, schema: &Schema, cases: &str) {
    for case in cases.trim().lines() {
        let (input, expected) = case.trim().split_once(" => ").unwrap();
        assert_eq!(outcome(decode(input.as_bytes(), schema)), expected, "{input}");
    }
}

/// YAML is parsed and then normalized, so this compares both ways to the normal form.
#[track_caller]
fn check_both(schema: &Schema, cases: &str) {
    check(json::decode, schema, cases);
    check(yaml::decode, schema, cases);
}

#[test]
fn zero_values_and_nulls() {
    check_both(&POD, r#"null => {"metadata":{},"spec":{"containers":null},"status":{}}"#);
    check_both(
        &POD_SPEC,
        r#"
        {"containers":[],"volumes":[],"nodeSelector":{},"affinity":{}} => {"affinity":{},"containers":[]}
        {"hostPID":false,"hostUsers":false,"priority":0,"nodeName":"","os":null} => {"containers":null,"hostUsers":false,"priority":0}
        {"containers":[null]} => {"containers":[{"name":"","resources":{}}]}
        {"overhead":{"a":null},"nodeSelector":{"a":null}} => {"containers":null,"nodeSelector":{"a":""},"overhead":{"a":"0"}}
    "#,
    );
    check_both(&CONTAINER, r#"{"args":[null],"resources":null} => {"args":[""],"name":"","resources":{}}"#);
    check_both(&OBJECT_META, r#"{"creationTimestamp":null,"labels":null} => {}"#);
    check_both(
        &POD_CONDITION,
        r#"{} => {"lastProbeTime":null,"lastTransitionTime":null,"status":"","type":""}"#,
    );
}

#[test]
fn unknown_and_duplicate_fields() {
    check_both(
        &CONFIG_MAP,
        r#"
        {"Data":{"a":"1"},"metadata":{"x":1}} => {"metadata":{}} unknown field "Data", unknown field "metadata.x"
        {"data":{"b":"1","a":"2","b":"3"}} => {"data":{"a":"2","b":"3"},"metadata":{}} duplicate field "data.b"
    "#,
    );
    check_both(
        &CONTAINER,
        r#"{"env":[{},{"x":1}]} => {"env":[{"name":""},{"name":""}],"name":"","resources":{}} unknown field "env[1].x""#,
    );
    check(
        json::decode,
        &CONFIG_MAP,
        r#"
        {"x":1e999,"x":{"a":1,"a":2}} => {"metadata":{}} unknown field "x"
        {"data":{"a":"1"},"data":{"b":"2"}} => {"data":{"a":"1","b":"2"},"metadata":{}} duplicate field "data"
        {"data":{"a":"1"},"data":null} => {"metadata":{}} duplicate field "data"
        {"kind":"a","kind":null} => {"kind":"a","metadata":{}} duplicate field "kind"
        {"metadata":{"name":"a"},"metadata":{"uid":"b"}} => {"metadata":{"name":"a","uid":"b"}} duplicate field "metadata"
    "#,
    );
}

#[test]
fn wrong_types() {
    check_both(
        &DEPLOYMENT_STATUS,
        r#"
        [] => refused: expected an object, found an array
        {"replicas":"1"} => refused: replicas: expected a 32-bit integer, found a string
        {"replicas":1.5} => refused: replicas: expected a 32-bit integer, found the number 1.5
        {"replicas":2147483648} => refused: replicas: expected a 32-bit integer, found the number 2147483648
        {"conditions":{}} => refused: conditions: expected an array, found an object
        {"conditions":[{"type":true}]} => refused: conditions[0].type: expected a string, found a bool
    "#,
    );
    let whole = r#"{"replicas":2.0}"#;
    check(
        json::decode,
        &DEPLOYMENT_STATUS,
        &format!("{whole} => refused: replicas: expected a 32-bit integer, found the number 2.0"),
    );
    check(yaml::decode, &DEPLOYMENT_STATUS, &format!(r#"{whole} => {{"replicas":2}}"#));
}

#[test]
fn scalars_with_a_spelling() {
    check_both(
        &POD_SPEC,
        r#"
        {"overhead":{"a":1.5,"b":" 1024Ki ","c":100}} => {"containers":null,"overhead":{"a":"1500m","b":"1Mi","c":"100"}}
        {"overhead":{"a":"1GB"}} => refused: overhead.a: a quantity is a number with an optional suffix, such as 100m, 1.5Gi or 2e3
    "#,
    );
    check_both(
        &SERVICE_PORT,
        r#"
        {} => {"port":0,"targetPort":0}
        {"targetPort":""} => {"port":0,"targetPort":""}
        {"targetPort":4294967296} => refused: targetPort: expected a 32-bit integer or a string, found the number 4294967296
    "#,
    );
    check_both(
        &OBJECT_META,
        r#"
        {"creationTimestamp":"2020-01-01T02:00:00.9+02:00"} => {"creationTimestamp":"2020-01-01T00:00:00Z"}
        {"creationTimestamp":"0001-01-01T00:00:00Z"} => {}
        {"creationTimestamp":""} => refused: creationTimestamp: expected an RFC 3339 time such as 2006-01-02T15:04:05Z
    "#,
    );
    check_both(
        &LEASE_SPEC,
        r#"
        {"renewTime":"2020-01-01T01:00:00.000001+01:00"} => {"renewTime":"2020-01-01T00:00:00.000001Z"}
        {"renewTime":"2020-01-01T00:00:00Z"} => refused: renewTime: expected an RFC 3339 time such as 2006-01-02T15:04:05.000000Z
    "#,
    );
    check_both(
        &SECRET,
        r#"
        {"data":{"a":"YWJj\nZGVm","b":"YR==","c":[97,98],"d":""}} => {"data":{"a":"YWJjZGVm","b":"YQ==","c":"YWI=","d":""},"metadata":{}}
        {"data":{"a":"YQ"}} => refused: data.a: illegal base64 data: Invalid padding
    "#,
    );
}

#[test]
fn raw_json_is_only_made_compact() {
    check(
        json::decode,
        &CONTROLLER_REVISION,
        r#"{"data":{ "b": 1.0, "a": " \" " }} => {"data":{"b":1.0,"a":" \" "},"metadata":{},"revision":0}"#,
    );
    check_both(&CONTROLLER_REVISION, r#"{"data":null} => {"data":null,"metadata":{},"revision":0}"#);
}

#[test]
fn fields_with_two_shapes() {
    check_both(
        &JSON_SCHEMA_PROPS,
        r#"
        {"additionalProperties":false,"items":{"type":"a","x":1}} => {"additionalProperties":false,"items":{"type":"a"}}
        {"items":[{}],"maximum":1,"default":{"a":null}} => {"default":{"a":null},"items":[{}],"maximum":1}
        {"additionalProperties":1} => refused: additionalProperties: expected an object, or true or false, found a number
    "#,
    );
}

#[test]
fn normalizing_copies_only_the_path_to_a_change() {
    let mut pod =
        json::decode(br#"{"metadata":{"name":"a"},"spec":{"containers":[{}]}}"#, &POD).unwrap().value;
    pod.ensure_map().insert("status", value!({"phase": ""}));
    let before = pod.clone();
    normalize(&mut pod, &POD).unwrap();
    assert_eq!(pod.get("status"), Some(&value!({})));
    assert!(pod.get("spec").unwrap().shares(before.get("spec").unwrap()));
}

#[test]
fn protobuf_that_go_would_accept_but_not_write() {
    let decoded = |schema, message: &[u8]| {
        outcome(protobuf::decode(message, schema).map(|value| Decoded { value, ..Decoded::default() }))
    };
    for (schema, message, expected) in [
        (
            &OBJECT_META,
            &b"\x2a\x01u\x0a\x01a\xf8\x07\x01\x0a\x02b\xff"[..],
            "{\"name\":\"b\u{fffd}\",\"uid\":\"u\"}",
        ),
        (&OBJECT_META, b"\x72\x01a\x0a\x01n\x72\x01b", r#"{"finalizers":["a","b"],"name":"n"}"#),
        (&CONFIG_MAP, b"\x0a\x03\x0a\x01a\x0a\x03\x2a\x01u", r#"{"metadata":{"name":"a","uid":"u"}}"#),
        (
            &keelson_types::core::v1::POD_SECURITY_CONTEXT,
            b"\x22\x02\x01\x02",
            r#"{"supplementalGroups":[1,2]}"#,
        ),
        (&CONTROLLER_REVISION, b"\x12\x05\x0a\x03[\n]", r#"{"data":[],"metadata":{},"revision":0}"#),
        (
            &CONTROLLER_REVISION,
            b"\x12\x05\x0a\x031,2",
            "refused: data: invalid JSON: trailing characters at line 1 column 2",
        ),
        (
            &OBJECT_META,
            b"\x08\x01",
            "refused: name: invalid protobuf: a field is cut short or has the wrong wire type",
        ),
    ] {
        assert_eq!(decoded(schema, message), expected);
    }
}
