//! CustomResourceDefinitions in `v1beta1`, which no release serves any more and every release stores.

use keelson_object::{Map, Schema, Value, value};

use super::go_json::{self, Member};

pub(super) const V1BETA1: &str = "apiextensions.k8s.io/v1beta1";

/// A version's fields, and their names in the spec, where they stand once if all versions agree.
const SHAREABLE: [(&str, &str); 4] = [
    ("schema", "validation"),
    ("subresources", "subresources"),
    (COLUMNS, COLUMNS),
    ("selectableFields", "selectableFields"),
];
const COLUMNS: &str = "additionalPrinterColumns";

/// Go's order.
const SPEC: [&str; 11] = [
    "group",
    "version",
    "names",
    "scope",
    "validation",
    "subresources",
    "versions",
    COLUMNS,
    "selectableFields",
    "conversion",
    "preserveUnknownFields",
];

/// Makes it a `v1` definition. What it leaves unset gets the defaults of `v1beta1`, where those differ.
pub(super) fn upgrade(definition: &mut Value) {
    let spec = definition.ensure_map().entry("spec").ensure_map();
    for (field, default) in [("scope", value!("Namespaced")), ("preserveUnknownFields", value!(true))] {
        if spec.get(field).is_none_or(|given| given.is_null() || given.as_str() == Some("")) {
            spec.insert(field, default);
        }
    }
    let only = spec.remove("version").map(|name| value!({"name": name, "served": true, "storage": true}));
    let shared = SHAREABLE.map(|(own, shared)| (own, spec.remove(shared).filter(|it| !it.is_null())));
    let versions = spec.entry("versions").ensure_list();
    if let Some(only) = only.filter(|_| versions.is_empty()) {
        versions.push(only);
    }
    for version in versions.make_mut().iter_mut().map(Value::ensure_map) {
        for (field, shared) in &shared {
            shared.iter().for_each(|shared| version.insert(*field, shared));
        }
        let columns = version.get_mut(COLUMNS).and_then(Value::as_list_mut);
        for column in columns.into_iter().flat_map(|columns| columns.make_mut()).map(Value::ensure_map) {
            let path = column.remove("JSONPath");
            column.assign("jsonPath", path);
        }
    }
    if let Some(conversion) = spec.get_mut("conversion").and_then(Value::as_map_mut) {
        let (client, reviews) =
            (conversion.remove("webhookClientConfig"), conversion.remove("conversionReviewVersions"));
        if conversion.get("strategy").and_then(Value::as_str) == Some("Webhook") {
            let reviews = reviews.unwrap_or_else(|| value!(["v1beta1"]));
            conversion
                .insert("webhook", value!({"clientConfig": client, "conversionReviewVersions": reviews}));
        }
    }
}

/// Writes a `v1` definition, whose schema is `schema`, as `v1beta1`.
pub(super) fn write(definition: &Value, schema: &Schema, out: &mut Vec<u8>) {
    let mut whole = definition.clone();
    let members = whole.ensure_map();
    members.insert("apiVersion", V1BETA1);
    let spec = members.remove("spec").unwrap_or_default();
    members.insert("spec", spec_text(spec, part(schema, "spec")));
    go_json::write(&whole, schema, out);
}

fn spec_text(mut spec: Value, schema: &Schema) -> Value {
    let (spec, version_schema) = (spec.ensure_map(), items(part(schema, "versions")));
    let mut versions = spec.remove("versions").unwrap_or_default();
    let all = versions.ensure_list().make_mut();
    spec.assign("version", all.first().and_then(|first| first.get("name")).cloned());
    for version in all.iter_mut().map(Value::ensure_map) {
        let columns = version.get_mut(COLUMNS).and_then(Value::as_list_mut);
        for column in columns.into_iter().flat_map(|columns| columns.make_mut()) {
            let renamed =
                |(key, value, schema)| (if key == "jsonPath" { "JSONPath" } else { key }, value, schema);
            *column = text(members_of(column, items(part(version_schema, COLUMNS))).map(renamed));
        }
    }
    for (own, shared) in SHAREABLE {
        if all.windows(2).all(|pair| pair[0].get(own) == pair[1].get(own)) {
            spec.assign(
                shared,
                all.iter_mut().map(|version| version.ensure_map().remove(own)).last().flatten(),
            );
        }
    }
    spec.insert("versions", versions);
    if let Some(conversion) = spec.get_mut("conversion") {
        let client_schema = ["conversion", "webhook", "clientConfig"].into_iter().fold(schema, part);
        let members = [
            ("strategy", conversion.get("strategy"), &Schema::Any),
            ("webhookClientConfig", conversion.at(["webhook", "clientConfig"]), client_schema),
            (
                "conversionReviewVersions",
                conversion.at(["webhook", "conversionReviewVersions"]),
                &Schema::Any,
            ),
        ];
        *conversion =
            text(members.into_iter().filter_map(|(key, value, schema)| Some((key, value?, schema))));
    }
    spec.insert(
        "preserveUnknownFields",
        spec.get("preserveUnknownFields").and_then(Value::as_bool) == Some(true),
    );
    let schema_of = |key| match SHAREABLE.iter().find(|(_, shared)| *shared == key) {
        Some((own, _)) => part(version_schema, own),
        None => part(schema, key),
    };
    let spec: &Map = spec;
    text(SPEC.into_iter().filter_map(|key| Some((key, spec.get(key)?, schema_of(key)))))
}

fn members_of<'a>(value: &'a Value, schema: &'a Schema) -> impl Iterator<Item = Member<'a>> {
    value
        .as_map()
        .zip(schema.as_struct())
        .into_iter()
        .flat_map(|(members, fields)| go_json::ordered(members, fields))
}

/// An object that keeps the order of its members.
fn text<'a>(members: impl Iterator<Item = Member<'a>>) -> Value {
    let mut out = Vec::new();
    go_json::object(members, &mut out);
    Value::Raw(keelson_object::RawJson::from_trusted(&String::from_utf8_lossy(&out)))
}

fn part<'a>(schema: &'a Schema, name: &str) -> &'a Schema {
    schema.field(name).map_or(&Schema::Any, |field| &field.schema)
}

fn items(schema: &Schema) -> &Schema {
    if let Schema::List(list) = schema { &list.items } else { &Schema::Any }
}
