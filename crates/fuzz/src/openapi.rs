//! The parts of `wire` that an aggregated server sends: its OpenAPI and its discovery.
#![allow(dead_code, reason = "only the parsers of the borrowed files are run")]

#[path = "../../server/src/openapi/gnostic/mod.rs"]
mod gnostic;
#[path = "../../controllers/src/availability/openapi_part.rs"]
mod openapi_part;
#[path = "../../server/src/openapi/remote/mod.rs"]
mod remote;
#[path = "../../controllers/src/availability/resource_list.rs"]
mod resource_list;

use keelson_object::{Str, Value, json, value};
use keelson_types::openapi::Dialect;

use crate::Part;
use crate::mutation::members_within;

pub(crate) const DOCUMENT: Part = Part(
    document,
    &[
        br##"{"paths":{"/g/a":{"parameters":[{"$ref":"#/parameters/p"}],"put":{"consumes":["a/b"],"produces":["a/c"],
            "parameters":[{"in":"body","name":"b","required":true,"schema":{"$ref":"#/definitions/Own"}}],"tags":["t"],
            "responses":{"200":{"description":"OK","schema":{"$ref":"#/definitions/B"}}},"x-kubernetes-action":"put"}},"/h":{}},
            "parameters":{"p":{"in":"query","name":"p","type":"string","uniqueItems":true}},
            "definitions":{"Own":{"type":"array","items":{"$ref":"#/definitions/B","description":"d"}},"B":{}}}"##,
        br##"{"paths":{"/g/":{"get":{"responses":{"default":{"schema":{"$ref":"#/definitions/A"}}}}}},"definitions":{
            "A":{"type":"object","required":["a"],"x-kubernetes-group-version-kind":[{"kind":"A"}],"additionalProperties":false,
            "properties":{"a":{"type":"integer","maximum":1.5,"minLength":1,"enum":[1,null],"default":{}},
            "b":{"allOf":[{"$ref":"#/definitions/io.k8s.api.Own"}],"additionalProperties":{"$ref":"#/definitions/A"}}}},
            "io.k8s.api.Own":{"type":"string","format":"date"}}}"##,
    ],
);

pub(crate) const DISCOVERY: Part = Part(
    discovery,
    &[
        br#"{"resources":[{"name":"as/scale","namespaced":true,"group":"x","version":"v","kind":"Scale","verbs":["get"]},
            {"name":"as","singularName":"a","namespaced":true,"kind":"A","verbs":["list"],"shortNames":["s"],"categories":["all"]},
            {"name":"bs/log","namespaced":false,"verbs":null}]}"#,
        br#"{"items":[{"metadata":{"name":"g"},"versions":[{"version":"v","freshness":"Current","resources":[
            {"resource":"as","scope":"Cluster","responseKind":{"group":"g","kind":"A"},"verbs":["get"],
            "subresources":[{"subresource":"s","acceptedTypes":[{"kind":"B"}]},null]},{"resource":"bs"},null]}]}]}"#,
    ],
);

/// A part that is accepted can be served in each version and encoding, and no reference in it leads nowhere.
fn document(input: &[u8]) {
    let Some(part) = json::parse(input).ok().and_then(|whole| openapi_part::extract(&whole, "/g/").ok())
    else {
        return;
    };
    let (part, own) = (json::parse(&part).unwrap(), ["Own", "io.k8s.api.Own"].map(Str::from));
    let merged = |part: &Value| remote::merge(vec![part.clone(), part.clone()], own.iter());
    let [definitions, paths] = merged(&part);
    assert!(paths.as_map().unwrap().keys().all(|path| path.starts_with("/g/")));
    assert!(own.iter().all(|name| definitions.get(name).is_none()), "it replaces a definition of ours");
    for holder in [&definitions, &paths] {
        assert_references(holder, Dialect::V2, |name| {
            definitions.get(name).is_some() || own.iter().any(|it| it.as_str() == name)
        });
    }

    let (mut v3, mut v2) = (remote::to_v3(part.clone()), part);
    assert_references(&v3, Dialect::V3, |name| v3.at(["components", "schemas", name]).is_some());
    gnostic::make_encodable(&mut v2, Dialect::V2);
    gnostic::v2_shared(&merged(&v2)).unwrap();
    gnostic::make_encodable(&mut v3, Dialect::V3);
    gnostic::encode(&v3, Dialect::V3).unwrap();
}

fn assert_references(holder: &Value, dialect: Dialect, exists: impl Fn(&str) -> bool) {
    let references = members_within(holder).into_iter().filter(|(key, _)| key.as_str() == "$ref");
    for reference in references.filter_map(|(_, reference)| reference.as_str()) {
        let name = reference.strip_prefix(dialect.reference_prefix());
        assert!(name.is_some_and(&exists), "{reference:?} leads nowhere");
    }
}

/// In either form, each entry names a kind, and what is served reads back the same.
fn discovery(input: &[u8]) {
    let aggregated = resource_list::from_aggregated(input, "g", "v").ok().flatten();
    for resources in aggregated.into_iter().chain(resource_list::from_legacy(input).ok()) {
        for resource in resources.as_list().unwrap() {
            let parts = resource.get("subresources").and_then(Value::as_list).unwrap_or_default();
            assert!(parts.iter().chain([resource]).all(|entry| entry.get("responseKind").is_some()));
        }
        let version = value!({"version": "v", "resources": (resources.clone())});
        let served = json::to_vec(&value!({"items": [{"metadata": {"name": "g"}, "versions": [version]}]}));
        assert_eq!(resource_list::from_aggregated(&served, "g", "v"), Ok(Some(resources)));
    }
}
