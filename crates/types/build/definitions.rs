//! Writes each type's OpenAPI definition, in the form that `src/openapi.rs` reads.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use keelson_descriptions::Description;
use serde_json::{Map, Value, json};

use crate::Result;
use crate::table::{Item, Line, Package, Shape, Table, Type};

const QUANTITY: &str = "io.k8s.apimachinery.pkg.api.resource.Quantity";
const INT_OR_STRING: &str = "io.k8s.apimachinery.pkg.util.intstr.IntOrString";
const TIME: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.Time";
const MICRO_TIME: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.MicroTime";
const RAW_EXTENSION: &str = "io.k8s.apimachinery.pkg.runtime.RawExtension";
const VERSION_INFO: &str = "io.k8s.apimachinery.pkg.version.Info";

/// Stock's documents show these as plain strings.
const UNPUBLISHED_ENUMS: &[&str] = &["ReinvocationPolicyType", "ScopeType"];

/// The words of a field that OpenAPI repeats as they are.
const EXTENSIONS: &[(&str, &str)] = &[
    ("list", "x-kubernetes-list-type"),
    ("map", "x-kubernetes-map-type"),
    ("patch", "x-kubernetes-patch-strategy"),
    ("patchKey", "x-kubernetes-patch-merge-key"),
];

/// Every definition is made in version 3, and version 2 is derived from that.
pub(crate) fn compressed(table: &Table, api_versions: &str) -> Result<Vec<u8>> {
    let mut definitions = outside_the_table();
    for package in &table.packages {
        for item in &package.types {
            let Some(mut definition) = definition(table, item)? else { continue };
            let kinds = kinds(package, item, api_versions);
            if !kinds.is_empty() {
                definition["x-kubernetes-group-version-kind"] = kinds.into();
            }
            definitions.push((&item.openapi_name, definition));
        }
    }

    let mut descriptions = keelson_descriptions::read()?;
    let mut out = DeflateEncoder::new(Vec::new(), Compression::default());
    for (name, mut definition) in definitions {
        let description = own_description(name, &definition).or_else(|| descriptions.remove(name));
        describe(&mut definition, description.unwrap_or_default());
        out.write_all(format!("{name}\t{}\t{definition}\n", version_2(&definition)).as_bytes())?;
    }
    Ok(out.finish()?)
}

fn outside_the_table() -> Vec<(&'static str, Value)> {
    let always =
        "buildDate compiler gitCommit gitTreeState gitVersion goVersion major minor platform".split(' ');
    let optional = "emulationMajor emulationMinor minCompatibilityMajor minCompatibilityMinor".split(' ');
    let properties: Map<_, _> =
        (always.clone().map(|name| (name.into(), json!({"type": "string", "default": ""}))))
            .chain(optional.map(|name| (name.into(), json!({"type": "string"}))))
            .collect();
    vec![
        (QUANTITY, json!({"oneOf": [{"type": "string"}, {"type": "number"}]})),
        (
            INT_OR_STRING,
            json!({"oneOf": [{"type": "integer"}, {"type": "string"}], "format": "int-or-string"}),
        ),
        (TIME, json!({"type": "string", "format": "date-time"})),
        (MICRO_TIME, json!({"type": "string", "format": "date-time"})),
        (RAW_EXTENSION, json!({"type": "object"})),
        (
            VERSION_INFO,
            json!({"type": "object", "required": always.collect::<Vec<_>>(), "properties": properties}),
        ),
    ]
}

/// `None` for a type that is written out wherever it is used.
fn definition<'a>(table: &Table<'a>, item: &Item<'a>) -> Result<Option<Value>> {
    let mut definition = match item.shape {
        Shape::Enum(_) | Shape::Wrapper(_) => return Ok(None),
        Shape::Raw if item.id.name == "FieldsV1" => return Ok(Some(json!({"type": "object"}))),
        Shape::Raw | Shape::Either => return Ok(Some(json!({}))),
        Shape::Struct { .. } => json!({"type": "object"}),
    };
    let fields = table.fields(item)?;
    for field in &fields {
        definition["properties"][field.name] = property(table, field)?;
    }
    let required: Vec<_> =
        fields.iter().filter(|field| field.words.has("required")).map(|field| field.name).collect();
    if !required.is_empty() {
        definition["required"] = required.into();
    }
    if let Some(map_type) = item.words.get("map") {
        definition["x-kubernetes-map-type"] = map_type.into();
    }
    if let Some(discriminator) = fields.iter().find(|field| field.words.has("discriminator")) {
        let members = fields.iter().filter(|field| field.name != discriminator.name);
        let members: Map<_, _> =
            members.map(|field| (field.name.into(), capitalized(field.name).into())).collect();
        definition["x-kubernetes-unions"] =
            json!([{"discriminator": discriminator.name, "fields-to-discriminateBy": members}]);
    }
    Ok(Some(definition))
}

fn property<'a>(table: &Table<'a>, field: &Line<'a>) -> Result<Value> {
    let mut property = schema(table, &field.content, field.nullable)?;
    if let Some(default) = table.default(field)? {
        property["default"] = serde_json::from_str(default)?;
    }
    for (word, extension) in EXTENSIONS {
        if let Some(value) = field.words.get(word) {
            property[extension] = value.into();
        }
    }
    if let Some(keys) = field.words.get("keys") {
        property["x-kubernetes-list-map-keys"] = keys.split(',').collect();
    }
    Ok(property)
}

fn schema(table: &Table, content: &Type, nullable: bool) -> Result<Value> {
    let element = |content: &Type| -> Result<Value> {
        let mut element = schema(table, content, false)?;
        if let Some(zero) = table.zero(content)? {
            element["default"] = serde_json::from_str(zero)?;
        }
        Ok(element)
    };
    Ok(match content {
        Type::Primitive(primitive) => match primitive.word {
            "string" => json!({"type": "string"}),
            "bool" => json!({"type": "boolean"}),
            format @ ("int32" | "int64") => json!({"type": "integer", "format": format}),
            "float" => json!({"type": "number", "format": "double"}),
            "bytes" => json!({"type": "string", "format": "byte"}),
            "quantity" => reference(QUANTITY),
            "intOrString" => reference(INT_OR_STRING),
            "time" => reference(TIME),
            "microTime" => reference(MICRO_TIME),
            "raw" => reference(RAW_EXTENSION),
            _ => json!({"type": "object"}),
        },
        Type::List(items) => json!({"type": "array", "items": element(items)?}),
        Type::Map(values) => json!({"type": "object", "additionalProperties": element(values)?}),
        Type::Named(id) => {
            let item = table.item(*id)?;
            let mut named = reference(&item.openapi_name);
            match &item.shape {
                Shape::Enum(_) if UNPUBLISHED_ENUMS.contains(&id.name) => named = json!({"type": "string"}),
                Shape::Enum(values) => named = json!({"type": "string", "enum": values}),
                Shape::Wrapper(list) => named = schema(table, list, false)?,
                Shape::Struct { .. } if !nullable => named["default"] = json!({}),
                _ => {}
            }
            isolated(named)
        }
    })
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

/// Version 3 ignores whatever stands beside a reference, so one that has company moves into `allOf`.
fn isolated(mut schema: Value) -> Value {
    if let Some(keywords) = schema.as_object_mut().filter(|keywords| keywords.len() > 1)
        && let Some(target) = keywords.remove("$ref")
    {
        schema["allOf"] = json!([{"$ref": target}]);
    }
    schema
}

/// The groups, versions and kinds under which a type travels.
fn kinds(package: &Package, item: &Item, api_versions: &str) -> Vec<Value> {
    let api_versions = match (package.directory, item.id.name) {
        ("meta", "DeleteOptions" | "WatchEvent") => api_versions,
        _ if !item.is_kind() => "",
        ("meta", _) => "v1",
        _ => package.api_version,
    };
    let kind = |api_version: &str| {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        json!({"group": group, "version": version, "kind": item.id.name})
    };
    api_versions.lines().map(kind).collect()
}

fn describe(definition: &mut Value, mut description: Description) {
    if let Some(text) = description.text {
        definition["description"] = text.into();
    }
    for (name, property) in
        definition.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        if let Some(text) = description.fields.remove(name) {
            property["description"] = text.into();
        }
        *property = isolated(property.take());
    }
}

/// Our words for the types that `k8s-openapi` makes generic, and so does not describe.
fn own_description(name: &str, definition: &Value) -> Option<Description> {
    let (text, fields): (_, &[_]) = match name.rsplit('.').next()? {
        "WatchEvent" => (
            "One change to a watched object.".to_owned(),
            &[(
                "object",
                "The object after the change, as it last was if deleted, or a Status for an error.",
            )],
        ),
        list if definition["properties"].get("items").is_some() => (
            format!("A list of {} objects.", list.strip_suffix("List")?),
            &[
                ("apiVersion", "The group and version of the items."),
                ("items", "The objects."),
                ("kind", "The kind of the items, followed by List."),
                ("metadata", "The list's resourceVersion, and how to ask for its next page."),
            ],
        ),
        _ => return None,
    };
    let fields = fields.iter().map(|&(name, text)| (name.into(), text.into())).collect();
    Some(Description { text: Some(text), fields })
}

fn version_2(schema: &Value) -> Value {
    let mut out = json!({});
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let target =
            |reference: &Value| reference.as_str().map(|to| to.replace("components/schemas", "definitions"));
        match keyword.as_str() {
            "default" => {}
            "oneOf" => out["type"] = "string".into(),
            "$ref" => out["$ref"] = target(value).into(),
            "allOf" => out["$ref"] = target(&value[0]["$ref"]).into(),
            "items" | "additionalProperties" => out[keyword] = version_2(value),
            "properties" => {
                let properties = value.as_object().into_iter().flatten();
                out[keyword] =
                    properties.map(|(name, property)| (name.clone(), version_2(property))).collect();
            }
            _ => out[keyword] = value.clone(),
        }
    }
    out
}

fn capitalized(name: &str) -> String {
    let (first, rest) = name.split_at(1);
    first.to_uppercase() + rest
}
