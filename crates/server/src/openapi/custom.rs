//! The definitions of a custom resource, made from its CustomResourceDefinition's schema.

use keelson_kinds::Resource;
use keelson_object::{Map, RawJson, Status, Str, Value, json, value};
use keelson_types::apiextensions::v1::CustomResourceDefinition;
use keelson_types::openapi::Dialect;
use keelson_types::view::View;

pub(super) const OBJECT_META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";
pub(super) const LIST_META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ListMeta";

const PRESERVES: &str = "x-kubernetes-preserve-unknown-fields";
const JUNCTORS: [&str; 4] = ["allOf", "anyOf", "oneOf", "not"];

/// A definition may have these, and they are not published.
const UNPUBLISHED: [&str; 9] = [
    "$ref",
    "$schema",
    "additionalItems",
    "definitions",
    "dependencies",
    "example",
    "externalDocs",
    "id",
    "patternProperties",
];

/// `example.com/v1` `Widget` is `com.example.v1.Widget`.
pub(super) fn name(resource: &Resource, kind: &str) -> Str {
    resource.group.rsplit('.').chain([&resource.version, kind]).collect::<Vec<_>>().join(".").into()
}

/// Those of the kind and of its list, as text, so that only one schema is a tree at a time.
pub(super) fn definitions(resource: &Resource, dialect: Dialect) -> Vec<(Str, Value)> {
    let Some(custom) = resource.custom() else { return Vec::new() };
    let definition = (custom.definition)();
    let view = CustomResourceDefinition::new(&definition);
    let version = view.spec().versions().iter().find(|version| version.name() == resource.version.as_str());
    let version = version.unwrap_or_else(View::unset);
    let is_structural = !(view.status().conditions().iter())
        .any(|condition| condition.r#type() == "NonStructuralSchema" && condition.status() == "True");

    let mut object = value!({"type": "object"});
    // Clients of version 2 refuse what `properties` leaves out, so an open schema is given none.
    if let Some(root) = version.schema().open_api_v3_schema().value()
        && is_structural
        && (dialect == Dialect::V3 || !is_set(root, PRESERVES))
    {
        object = root.clone();
        publish(&mut object, dialect);
        add_standard_properties(&mut object, OBJECT_META, dialect);
    }
    let items = value!({"$ref": [dialect.reference_prefix(), &name(resource, &resource.kind)].concat()});
    let mut list = value!({
        "type": "object",
        "description": format!("A list of {} objects.", resource.kind),
        "required": ["items"],
        "properties": {"items": {"type": "array", "description": "The objects.", "items": items}},
    });
    add_standard_properties(&mut list, LIST_META, dialect);

    let paths =
        version.selectable_fields().iter().map(|field| field.json_path().get().trim_start_matches('.'));
    let selectable: Vec<_> = paths.map(|path| value!({"fieldPath": path})).collect();
    let finish = |(mut schema, kind): (Value, &Str)| {
        let members = schema.ensure_map();
        let identity = value!({"group": &resource.group, "version": &resource.version, "kind": kind});
        members.insert("x-kubernetes-group-version-kind", vec![identity]);
        members.assign(
            "x-kubernetes-selectable-fields",
            (!selectable.is_empty()).then(|| selectable.clone().into()),
        );
        (name(resource, kind), RawJson::from_trusted(&json::to_string(&schema)).into())
    };
    [(object, &resource.kind), (list, &custom.list_kind)].map(finish).into()
}

/// Beside custom resources, stock names `DeleteOptions` only in the groups that client-go has.
pub(super) fn narrow_delete_options(definitions: &mut Map) -> Result<(), Status> {
    const OTHERS: [&str; 4] =
        ["admission.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "imagepolicy.k8s.io"];
    if let Some(options) = definitions.get_mut("io.k8s.apimachinery.pkg.apis.meta.v1.DeleteOptions") {
        *options = json::parse(&json::to_vec(options))?;
        let kinds = options.ensure_map().entry("x-kubernetes-group-version-kind").ensure_list();
        kinds.retain(|kind| !OTHERS.contains(&kind.get("group").and_then(Value::as_str).unwrap_or_default()));
    }
    Ok(())
}

/// Turns a node of a structural schema, and all below it, into what clients are shown.
fn publish(node: &mut Value, dialect: Dialect) {
    let Some(keywords) = node.as_map_mut() else { return };
    keywords.retain(|keyword, value| {
        !UNPUBLISHED.contains(&keyword.as_str()) && (keyword != PRESERVES || value.as_bool() == Some(true))
    });
    match dialect {
        Dialect::V2 => weaken(node),
        Dialect::V3 => spell_out_int_or_string(node),
    }
    for (keyword, value) in node.ensure_map().iter_mut() {
        match (keyword.as_str(), value) {
            ("properties", Value::Map(properties)) => {
                properties.iter_mut().for_each(|(_, property)| publish(property, dialect));
            }
            ("allOf" | "anyOf" | "oneOf", Value::List(branches)) => {
                branches.make_mut().iter_mut().for_each(|branch| publish(branch, dialect));
            }
            ("items" | "additionalProperties" | "not", inner) => publish(inner, dialect),
            _ => {}
        }
    }
    if is_set(node, "x-kubernetes-embedded-resource") && (dialect == Dialect::V3 || !is_set(node, PRESERVES))
    {
        add_standard_properties(node, OBJECT_META, dialect);
        let required = node.ensure_map().entry("required").ensure_list();
        for name in ["kind", "apiVersion"].map(Value::from) {
            if !required.contains(&name) {
                required.push(name);
            }
        }
    }
}

/// Drops what version 2 cannot say, so that a client never refuses what the server would take.
fn weaken(node: &mut Value) {
    let (is_nullable, is_open) = (is_set(node, "nullable"), is_set(node, PRESERVES));
    let is_untyped = match node.get("type").and_then(Value::as_str) {
        Some("array" | "object") => is_nullable || is_open,
        _ => is_nullable,
    };
    let whole = node.clone();
    let may_be_null = |name: &Value| {
        let property = whole.at(["properties", name.as_str().unwrap_or_default()]);
        property.or(whole.get("additionalProperties")).is_some_and(|property| is_set(property, "nullable"))
    };
    node.ensure_map().retain(|keyword, value| match (keyword.as_str(), value) {
        ("default" | "nullable", _) => false,
        ("type", _) => !is_untyped,
        ("items" | "properties", _) => !is_nullable && !is_open,
        ("required", Value::List(names)) if !is_nullable && !is_open => {
            names.retain(|name| !may_be_null(name));
            !names.is_empty()
        }
        (other, _) => !JUNCTORS.contains(&other),
    });
}

fn spell_out_int_or_string(node: &mut Value) {
    if !is_set(node, "x-kubernetes-int-or-string") {
        return;
    }
    let either = value!([{"type": "integer"}, {"type": "string"}]);
    let first = node.get("allOf").and_then(Value::as_list).and_then(<[_]>::first);
    match node.get("anyOf") {
        own if [own, first.and_then(|first| first.get("anyOf"))].contains(&Some(&either)) => {}
        None => node.ensure_map().insert("anyOf", either),
        Some(_) => node.ensure_map().entry("allOf").ensure_list().insert(0, value!({"anyOf": either})),
    }
}

fn add_standard_properties(node: &mut Value, metadata: &str, dialect: Dialect) {
    let reference = value!({"$ref": [dialect.reference_prefix(), metadata].concat()});
    // In version 3, nothing may stand beside a reference.
    let mut metadata = if dialect == Dialect::V3 { value!({"allOf": [reference]}) } else { reference };
    metadata.ensure_map().insert("description", "The standard metadata.");
    let properties: &mut Map = node.ensure_map().entry("properties").ensure_map();
    properties.insert("apiVersion", value!({"type": "string", "description": "The API group and version."}));
    properties
        .insert("kind", value!({"type": "string", "description": "The name of the type, in CamelCase."}));
    properties.insert("metadata", metadata);
}

fn is_set(node: &Value, keyword: &str) -> bool {
    node.get(keyword).and_then(Value::as_bool) == Some(true)
}
