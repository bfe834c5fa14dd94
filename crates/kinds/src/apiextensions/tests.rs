//! What recorded cases cannot show: limits, sharing, and definitions from older releases.

use std::sync::Arc;

use keelson_object::schema::Shared;
use keelson_object::{MAX_DEPTH, Schema, Value, json, value};

use super::location::Location;
use super::schema::{MAX_ERRORS, Node};
use super::{custom_version, structural_errors};

fn definition(schemas: &[Value]) -> Value {
    let version =
        |(index, schema)| value!({"name": format!("v{index}"), "schema": {"openAPIV3Schema": schema}});
    value!({"spec": {"versions": schemas.iter().enumerate().map(version).collect::<Value>()}})
}

fn layout(definition: &Value, version: &str) -> (Arc<Schema>, impl Sized + use<>) {
    let version = custom_version(definition, version);
    let Shared::Counted(schema) = version.schema else { panic!("not a custom schema") };
    (schema, version.rules)
}

#[test]
fn schemas_that_differ_only_in_prose_are_compiled_once() {
    let schema = |text: &str, json_type: &str| value!({"type": "object", "properties": {"description": {"type": json_type, "description": text}}});
    let definition = definition(&[schema("a", "string"), schema("b", "string"), schema("a", "integer")]);
    let [first, same, other] = ["v0", "v1", "v2"].map(|version| layout(&definition, version));
    assert!(Arc::ptr_eq(&first.0, &same.0));
    assert!(!Arc::ptr_eq(&first.0, &other.0));

    let released = Arc::downgrade(&other.0);
    drop(other);
    assert!(released.upgrade().is_none());
}

#[test]
fn an_old_definition_may_keep_unknown_fields_and_lack_types() {
    let mut definition = definition(&[value!({"properties": {"spec": {"type": "object"}}})]);
    definition.ensure_map().entry("spec").ensure_map().insert("preserveUnknownFields", true);
    let decoded =
        json::decode(br#"{"spec": {"a": 1}, "b": 2}"#, &custom_version(&definition, "v0").schema).unwrap();
    assert_eq!(decoded.value, value!({"spec": {"a": 1}, "b": 2}));

    let paths: Vec<_> = structural_errors(&definition).iter().map(|error| error.path.to_string()).collect();
    assert_eq!(paths, ["spec.versions[0].schema.openAPIV3Schema.type"]);
}

#[test]
fn errors_are_bounded_in_number_and_length() {
    let list = value!({"type": "array", "items": {"type": "string"}});
    let root = Node::read(&value!({"type": "object", "additionalProperties": list}));
    let object = value!({("k".repeat(100_000)): vec![0; 10 * MAX_ERRORS]});
    let errors = root.validate_value(&object, None, Location::ROOT);
    assert_eq!(errors.len(), MAX_ERRORS);
    assert!(errors.iter().all(|error| error.to_string().len() < 2000));
}

#[test]
fn errors_that_are_forgiven_do_not_crowd_out_new_ones() {
    let list = value!({"type": "array", "items": {"type": "string"}});
    let root = Node::read(&value!({"type": "object", "additionalProperties": list}));
    let object = |last: i64| value!({"a": vec![0; 2 * MAX_ERRORS], "b": [last]});
    let errors = root.validate_value(&object(2), Some(&object(1)), Location::ROOT);
    assert_eq!(errors.iter().map(|error| error.path.as_str()).collect::<Vec<_>>(), ["b[0]"]);
}

#[test]
fn the_deepest_schema_is_walked_within_the_stack() {
    let leaf = value!({"type": "integer", "default": 0, "x-kubernetes-validations": [{"rule": "self > 0"}]});
    let (schema, object) = (10..MAX_DEPTH).fold((leaf, value!(null)), |(items, item), _| {
        (value!({"type": "array", "items": items}), value!([item]))
    });
    let root = Node::read(&schema);
    let object = root.with_defaults(&object, super::schema::StrayNulls::Dropped).unwrap();
    assert_eq!(root.validate_value(&object, None, Location::ROOT), []);

    let mut evaluation = super::schema::expressions::Evaluation::new(true);
    _ = evaluation.run(&root, &object, None, Location::ROOT);
    assert_eq!(evaluation.errors.len(), 1);
}

#[test]
fn defaults_that_multiply_are_measured_without_being_made() {
    let nested = |levels| {
        (0..levels).fold(value!({"type": "string", "default": "a"}), |inner, _| {
            let items = value!({"type": "object", "properties": {"a": inner}});
            value!({"type": "array", "default": vec![value!({}); 10], "items": items})
        })
    };
    assert!(!Node::read(&nested(5)).has_oversized_default());
    assert!(Node::read(&nested(6)).has_oversized_default());

    // A definition that another server stored may have them.
    let schema = value!({"type": "object", "properties": {"a": nested(30)}});
    let mut object = value!({});
    custom_version(&definition(&[schema]), "v0").rules.default(&mut object);
    assert_eq!(object, value!({}));
}

#[test]
fn a_default_counts_for_each_place_that_it_fills() {
    let text = value!({"type": "string", "default": "a".repeat(1 << 20)});
    let list = value!({"type": "array", "items": {"type": "object", "properties": {"a": text}}});
    let root = Node::read(&value!({"type": "object", "additionalProperties": list}));
    assert!(root.has_room_for_defaults(&value!({"k": [{}, {"a": ""}, {"a": ""}], "l": [{}]})));
    assert!(!root.has_room_for_defaults(&value!({"k": [{}, {"a": null}], "l": [{}]})));
}

#[test]
fn a_wide_pattern_is_not_tried_on_a_long_text() {
    let root = Node::read(&value!({"type": "string", "not": {"pattern": "[ab]{1000}c"}}));
    let check = |length| root.validate_value(&"a".repeat(length).into(), None, Location::ROOT);
    assert_eq!(check(100), []);
    assert!(matches!(&check(100_000)[..], [only] if only.detail.contains("steps")));
}

#[test]
fn branches_over_a_long_list_are_dear_and_then_refused() {
    let branches = vec![value!({"not": {"maximum": 0}}); 100];
    let root = Node::read(&value!({"type": "array", "items": {"type": "integer", "allOf": branches}}));
    let check = |items| root.validate_value(&vec![1; items].into(), None, Location::ROOT);
    assert_eq!(keelson_cel::if_cheap(|| check(10)), Some(Vec::new()));
    assert_eq!((keelson_cel::if_cheap(|| check(100)), check(100)), (None, Vec::new()));
    assert!(matches!(&check(100_000)[..], [only] if only.detail.contains("steps")));
}
