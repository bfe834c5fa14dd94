//! A CRD as heavy as Gateway API's HTTPRoute, with two versions, prose, defaults, patterns and CEL rules.

use fastrand::Rng;
use keelson_object::{Map, Value, value};

use super::{NAMESPACE, prose, word};

const FILTERS: [&str; 8] =
    ["requestHeaders", "responseHeaders", "mirror", "redirect", "rewrite", "sharing", "login", "extension"];
const DESCRIPTION_BYTES: usize = 445;

pub(crate) fn path(index: usize, version: &str) -> String {
    format!("/apis/{}/{version}/namespaces/{NAMESPACE}/routes", group(index))
}

pub(crate) fn group(index: usize) -> String {
    format!("operator-{index}.example.com")
}

pub(crate) fn definition(index: usize, random: &mut Rng) -> Value {
    let properties = value!({"spec": spec_schema(), "status": status_schema()});
    let mut schema = value!({"type": "object", "required": ["spec"], "properties": properties});
    describe(&mut schema, random);
    let version = |name, storage| {
        value!({
            "name": name, "served": true, "storage": storage, "schema": {"openAPIV3Schema": &schema},
            "subresources": {"status": {}},
            "additionalPrinterColumns": [{"name": "Hosts", "type": "string", "jsonPath": ".spec.hosts"}],
        })
    };
    value!({
        "metadata": {"name": format!("routes.{}", group(index))},
        "spec": {
            "group": group(index), "scope": "Namespaced", "names": {"plural": "routes", "kind": "Route"},
            "versions": [version("v1", true), version("v1beta1", false)],
        },
    })
}

pub(crate) fn route(index: usize, name: &str, random: &mut Rng) -> Value {
    let mut rule = |_| {
        let header = value!({"name": word(random, 8), "value": word(random, 16)});
        let filter = value!({"type": "requestHeaders", "requestHeaders": {"set": [&header]}});
        value!({
            "matches": [{"path": {"value": format!("/{}", word(random, 12))}, "headers": [&header]}],
            "filters": [filter],
            "backends": [{"name": word(random, 10), "port": 8080}, {"name": word(random, 10), "port": 8081}],
        })
    };
    let rules: Value = (0..3).map(&mut rule).collect();
    value!({
        "apiVersion": format!("{}/v1", group(index)), "kind": "Route", "metadata": {"name": name},
        "spec": {"parent": {"name": "edge", "port": 443}, "hosts": [format!("{}.example.com", word(random, 8))], "rules": rules},
    })
}

fn spec_schema() -> Value {
    let lacking =
        ["//", "/./", "/../", "%2f", "%2F", "#"].map(|part| format!("!self.value.contains('{part}')"));
    let others = [
        "self.value.startsWith('/')",
        "!self.value.endsWith('/..')",
        "self.value.matches('^[-A-Za-z0-9/._~%]+$')",
    ];
    let of_path = lacking.into_iter().chain(others.map(String::from));
    let of_path = of_path.map(|rule| format!("self.type in ['Exact', 'Prefix'] ? {rule} : true"));
    let path = value!({
        "type": "object",
        "properties": {
            "type": {"type": "string", "enum": ["Exact", "Prefix"], "default": "Prefix"},
            "value": {"type": "string", "maxLength": 1024, "default": "/"},
        },
        "x-kubernetes-validations": rules(of_path),
    });
    let matches = list(
        64,
        value!({"type": "object", "properties": {"path": path, "headers": headers(), "query": headers()}}),
    );
    let mut backend = reference("Service");
    let properties = backend.ensure_map().entry("properties").ensure_map();
    properties.insert("weight", value!({"type": "integer", "minimum": 0, "default": 1}));
    properties.insert("filters", filters());
    let rule = value!({
        "type": "object",
        "properties": {"matches": matches, "filters": filters(), "backends": list(16, backend)},
        "x-kubernetes-validations": rules(["!has(self.backends) || self.backends.exists(b, b.weight > 0)"]),
    });
    value!({"type": "object", "properties": {"parent": reference("Gateway"), "hosts": list(16, name()), "rules": list(16, rule)}})
}

fn status_schema() -> Value {
    let condition = value!({
        "type": "object", "required": ["type"],
        "properties": {
            "type": name(), "reason": name(), "message": {"type": "string", "maxLength": 32768},
            "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
            "lastTransitionTime": {"type": "string", "format": "date-time"},
        },
    });
    let parent = value!({"type": "object", "properties": {"parent": reference("Gateway"), "conditions": list(8, condition)}});
    value!({"type": "object", "properties": {"parents": list(32, parent)}})
}

fn filters() -> Value {
    let edits = value!({
        "type": "object",
        "properties": {
            "add": headers(), "set": headers(), "remove": list(16, name()),
            "mode": {"type": "string", "enum": ["Merge", "Replace"], "default": "Merge"},
        },
        "x-kubernetes-validations": rules([
            "has(self.add) || has(self.set) || has(self.remove)",
            "self.mode == 'Replace' ? !has(self.add) : true",
            "self.mode == 'Merge' || !has(self.remove)",
        ]),
    });
    let mut properties: Map = FILTERS.into_iter().map(|filter| (filter, &edits)).collect();
    properties.insert("type", value!({"type": "string", "enum": FILTERS.to_vec()}));
    let matching = FILTERS.into_iter().flat_map(|filter| {
        [
            format!("!(has(self.{filter}) && self.type != '{filter}')"),
            format!("!(!has(self.{filter}) && self.type == '{filter}')"),
        ]
    });
    let filter = value!({"type": "object", "required": ["type"], "properties": properties, "x-kubernetes-validations": rules(matching)});
    let mut filters = list(16, filter);
    let once = FILTERS.map(|filter| format!("self.filter(f, f.type == '{filter}').size() <= 1"));
    filters.ensure_map().insert("x-kubernetes-validations", rules(once));
    filters
}

fn reference(kind: &str) -> Value {
    value!({
        "type": "object", "required": ["name"],
        "properties": {
            "kind": {"type": "string", "maxLength": 63, "default": kind},
            "name": name(),
            "namespace": name(),
            "group": name(),
            "section": name(),
            "port": {"type": "integer", "format": "int32", "minimum": 1, "maximum": 65535},
        },
        "x-kubernetes-validations": rules(["self.kind != 'Service' || has(self.port)"]),
    })
}

fn headers() -> Value {
    let value = value!({"type": "string", "minLength": 1, "maxLength": 4096});
    let mut headers = list(
        16,
        value!({"type": "object", "required": ["name", "value"], "properties": {"name": name(), "value": value}}),
    );
    headers.ensure_map().insert("x-kubernetes-list-type", "map");
    headers.ensure_map().insert("x-kubernetes-list-map-keys", vec!["name"]);
    headers
}

fn name() -> Value {
    value!({"type": "string", "minLength": 1, "maxLength": 253, "pattern": "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"})
}

fn list(most: i64, items: Value) -> Value {
    value!({"type": "array", "maxItems": most, "items": items})
}

fn rules(expressions: impl IntoIterator<Item: Into<Value>>) -> Value {
    expressions.into_iter().map(|rule| value!({"rule": rule.into(), "message": "breaks a rule"})).collect()
}

/// Gives every node a paragraph. Prose is most of a real CRD's bytes.
fn describe(schema: &mut Value, random: &mut Rng) {
    let node = schema.ensure_map();
    node.insert("description", prose(random, DESCRIPTION_BYTES));
    if let Some(items) = node.get_mut("items") {
        describe(items, random);
    }
    for (_, property) in node.get_mut("properties").into_iter().flat_map(|all| all.ensure_map().iter_mut()) {
        describe(property, random);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are those of HTTPRoute in Gateway API 1.4.1's experimental channel.
    #[test]
    fn the_definition_is_as_heavy_as_http_route() {
        let text = keelson_object::json::to_string(&definition(0, &mut Rng::with_seed(1)));
        let count = |key| text.matches(&format!("\"{key}\":")).count();
        let weights = [
            (text.len(), 295_000),
            (count("description"), 494),
            (count("rule"), 202),
            (count("pattern"), 136),
        ];
        for (found, real) in weights {
            assert!(found.abs_diff(real) * 8 < real, "{weights:?}");
        }
    }
}
