//! What is installed on a new cluster: some dozens of charts, with their operators' CRDs.
//!
//! The proportions are those of a real OpenStack cluster: 900 objects, among them 105 CRDs with 5 MB
//! and 700 CEL rules, and 2 MB of ConfigMaps.

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use keelson_object::{Map, Value, value};

use super::{binding, deployment, pod_spec, prose, word};

pub(crate) const CHARTS: usize = 26;
pub(crate) const DEFINITIONS: usize = 105;
/// The nodes in the largest schema, and what each has of the one before it.
const LARGEST_SCHEMA: f64 = 2000.0;
const DECAY: f64 = 0.92;
const SMALLEST_SCHEMA: usize = 15;
const DESCRIPTION_BYTES: usize = 120;

pub(crate) struct Chart {
    pub(crate) definitions: Vec<Value>,
    /// Its namespace comes first.
    pub(crate) objects: Vec<Value>,
}

pub(crate) fn chart(index: usize, random: &mut Rng) -> Chart {
    let name = format!("chart-{index}");
    let (mut definitions, mut objects) = (Vec::new(), built_in(index, random));
    for rank in (index..DEFINITIONS).step_by(CHARTS) {
        let nodes = (LARGEST_SCHEMA * DECAY.powi(rank as i32)) as usize + SMALLEST_SCHEMA;
        let (definition, object) = custom(&name, rank, nodes, random);
        definitions.push(definition);
        objects.push(object);
    }
    for (number, object) in objects.iter_mut().enumerate() {
        let is_namespaced = !text(object, "kind").starts_with("Cluster");
        let metadata = object.ensure_map().entry("metadata").ensure_map();
        metadata.insert("name", format!("{name}-{number}"));
        metadata.insert(
            "labels",
            value!({"app.kubernetes.io/name": &name, "app.kubernetes.io/managed-by": "Helm"}),
        );
        metadata.assign("namespace", is_namespaced.then(|| name.as_str().into()));
    }
    let metadata = value!({"name": &name, "labels": {"name": &name}});
    objects.insert(0, value!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    Chart { definitions, objects }
}

/// Such as `api/v1`.
pub(crate) fn group_path(object: &Value) -> String {
    let version = text(object, "apiVersion");
    format!("{}/{version}", if version.contains('/') { "apis" } else { "api" })
}

pub(crate) fn collection_path(object: &Value) -> String {
    let namespace = object.at(["metadata", "namespace"]).and_then(Value::as_str);
    let scope = namespace.map(|name| format!("namespaces/{name}/")).unwrap_or_default();
    format!("/{}/{scope}{}s", group_path(object), text(object, "kind").to_lowercase())
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn built_in(index: usize, random: &mut Rng) -> Vec<Value> {
    let role = |kind, rules, random: &mut Rng| {
        let rule = |_| value!({"apiGroups": [""], "resources": [word(random, 12), word(random, 9)], "verbs": ["get", "list", "watch"]});
        value!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "rules": (0..rules).map(rule).collect::<Value>()})
    };
    let config_map = |bytes, random: &mut Rng| value!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"file": prose(random, bytes)}});
    let mut objects = vec![config_map(700_000 / (index + 1), random), deployment("server", random)];
    for _ in 0..3 {
        objects.extend([role("Role", 3, random), binding("RoleBinding", "", "view", &[&word(random, 10)])]);
    }
    for _ in 0..2 {
        let mut job = pod_spec(random);
        job.ensure_map().insert("restartPolicy", "OnFailure");
        let account = value!({"apiVersion": "v1", "kind": "ServiceAccount"});
        objects.extend([
            account.clone(),
            account,
            role("ClusterRole", 10, random),
            binding("ClusterRoleBinding", "", "view", &[&word(random, 10)]),
            config_map(2000, random),
            value!({"apiVersion": "v1", "kind": "Secret", "data": {"key": BASE64_STANDARD.encode(word(random, 1200))}}),
            value!({"apiVersion": "v1", "kind": "Service", "spec": {"selector": {"app": "server"}, "ports": [{"port": 8080}]}}),
            value!({"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {"spec": job}}}),
        ]);
    }
    objects
}

/// A CRD whose schema has so many nodes, and an object of it that lacks only metadata.
pub(crate) fn custom(operator: &str, number: usize, nodes: usize, random: &mut Rng) -> (Value, Value) {
    let (group, kind, plural) =
        (format!("{operator}.example.com"), format!("Thing{number}"), format!("thing{number}s"));
    let (schema, spec) = schema(nodes, 0, random);
    let definition = value!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": &group, "scope": "Namespaced", "names": {"plural": &plural, "kind": &kind},
            "versions": [{
                "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": schema}}},
            }],
        },
    });
    (definition, value!({"apiVersion": format!("{group}/v1"), "kind": kind, "spec": spec}))
}

/// Gives a value that passes it too.
fn schema(nodes: usize, depth: usize, random: &mut Rng) -> (Value, Value) {
    let (mut node, sample) = match nodes {
        0..=2 => leaf(random),
        4.. if depth % 2 == 1 && random.bool() => {
            let (items, item) = schema(nodes - 1, depth + 1, random);
            (value!({"type": "array", "maxItems": 8, "items": items}), value!([item]))
        }
        _ => structure(nodes, depth, random),
    };
    node.ensure_map().insert("description", prose(random, DESCRIPTION_BYTES));
    (node, sample)
}

fn structure(nodes: usize, depth: usize, random: &mut Rng) -> (Value, Value) {
    let count = random.usize(4..10).min(nodes - 1);
    let names: Vec<_> = (0..count).map(|_| word(random, 11)).collect();
    // The first few share all that lies below, and the rest are leaves.
    let below = nodes - 1 - count;
    let branches = (below / 3).clamp(1, count / 2);
    let (mut properties, mut sample) = (Map::new(), Map::new());
    for (index, name) in names.iter().enumerate() {
        let size = if index < branches { 1 + (below + index) / branches } else { 1 };
        let (property, value) = schema(size, depth + 1, random);
        properties.insert(name.as_str(), property);
        sample.assign(name.as_str(), (index == 0 || random.bool()).then_some(value));
    }
    let mut node = value!({"type": "object", "required": [&names[0]], "properties": properties});
    if random.u8(..7) == 0 {
        let rule = format!("has(self.{}) ? has(self.{}) : true", names[1], names[0]);
        node.ensure_map()
            .insert("x-kubernetes-validations", value!([{"rule": rule, "message": "needs its companion"}]));
    }
    (node, sample.into())
}

fn leaf(random: &mut Rng) -> (Value, Value) {
    match random.u8(..24) {
        0 | 1 => (
            value!({"type": "string", "maxLength": 253, "pattern": "^[a-z]([-a-z0-9]*[a-z0-9])?$"}),
            word(random, 12).into(),
        ),
        2 => (value!({"type": "string", "enum": ["Always", "Never"], "default": "Never"}), "Always".into()),
        3..6 => (value!({"type": "integer", "format": "int32"}), random.u16(..).into()),
        6..8 => (value!({"type": "boolean"}), true.into()),
        _ => (value!({"type": "string"}), word(random, 12).into()),
    }
}

#[cfg(test)]
mod tests {
    use keelson_object::json;

    use super::*;

    #[test]
    fn the_stack_is_as_heavy_as_a_real_one() {
        let charts: Vec<_> =
            (0..CHARTS).map(|index| chart(index, &mut Rng::with_seed(index as u64))).collect();
        let definitions: String =
            charts.iter().flat_map(|chart| &chart.definitions).map(json::to_string).collect();
        let objects: Vec<_> = charts.iter().flat_map(|chart| &chart.objects).map(json::to_string).collect();
        let weights = [
            (definitions.len(), 5_100_000),
            (definitions.matches("\"description\":").count(), 27_000),
            (definitions.matches("\"rule\":").count(), 695),
            (objects.len(), 787),
            (objects.concat().len(), 3_200_000),
        ];
        for (found, real) in weights {
            assert!(found.abs_diff(real) * 8 < real, "{weights:?}");
        }
    }
}
