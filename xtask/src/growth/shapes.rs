//! The inputs whose cost could grow faster than they do. Each is near the limit on a body or an object.

use std::time::Duration;

use http::Method;
use keelson_object::{Map, Value, json, value};

use crate::cluster::Call;

pub(super) struct Shape {
    pub(super) name: &'static str,
    pub(super) size: usize,
    /// That of the last call, at both sizes. The others must succeed.
    pub(super) code: u16,
    pub(super) calls: fn(usize) -> Vec<Call>,
    /// The last call is also made on as many connections as the size, which then stay open.
    pub(super) is_per_connection: bool,
    pub(super) most: Caps,
}

/// Those on CPU hold for the last call, and again for those before it.
pub(super) struct Caps {
    /// From a tenth of the size to all of it.
    pub(super) growth: f64,
    pub(super) cpu: Duration,
    pub(super) mebibytes: u64,
}

/// Linear work grows 10 times, sorting and caches a little more, and quadratic work nearly 100.
const USUAL: Caps = Caps { growth: 25.0, cpu: Duration::from_secs(1), mebibytes: 160 };

const fn shape(name: &'static str, size: usize, code: u16, calls: fn(usize) -> Vec<Call>) -> Shape {
    Shape { name, size, code, calls, is_per_connection: false, most: USUAL }
}

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const TEMPLATES: &str = "/api/v1/namespaces/default/podtemplates";
const WIDGETS: &str = "/apis/example.com/v1/widgets";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

pub(super) const SHAPES: &[Shape] = &[
    shape("A list under strategic merge, reversed", 20_000, 200, |n| {
        let order: Value = names(n).rev().map(|name| value!({"name": name})).collect();
        let container = value!({"name": "c", "env": (variables(n, "w").rev().collect::<Value>()), "$setElementOrder/env": order});
        let patch = value!({"template": {"spec": {"containers": [container]}}});
        vec![Call::post(TEMPLATES, &with_variables(variables(n, "v"))), Call::patch(one(TEMPLATES), &patch)]
    }),
    shape("A list under apply, then half of it reversed", 15_000, 200, |n| {
        let half = with_variables(variables(n, "v").rev().step_by(2));
        vec![apply(TEMPLATES, &with_variables(variables(n, "v"))), apply(TEMPLATES, &half)]
    }),
    shape("Managers, all in conflict with an apply", 10_000, 409, |n| {
        let entry = |name: String| {
            let fields = value!({"f:data": {(format!("f:{name}")): {}}});
            value!({"manager": name, "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields})
        };
        let entries = value!({"metadata": {"managedFields": (names(n).map(entry).collect::<Value>())}});
        vec![
            Call::post(MAPS, &map(keyed(n, "v"))),
            Call::patch(one(MAPS), &entries),
            apply(MAPS, &map(keyed(n, "w"))),
        ]
    }),
    shape("Labels, and a selector of a fifth of them", 40_000, 200, |n| {
        let selector = names(n / 5).collect::<Vec<_>>().join(",");
        let labelled = value!({"metadata": {"name": "a", "labels": (keyed(n, "v"))}});
        vec![Call::post(MAPS, &labelled), Call::get(format!("{MAPS}?labelSelector={selector}"))]
    }),
    shape("Operations of a JSON patch", 10_000, 200, |n| {
        let add = |name| value!({"op": "add", "path": format!("/data/{name}-new"), "value": "v"});
        let patch = json::to_vec(&names(n).map(add).collect());
        vec![
            Call::post(MAPS, &map(keyed(n, "v"))),
            Call::new(Method::PATCH, one(MAPS)).body("application/json-patch+json", patch),
        ]
    }),
    shape("YAML anchors", 50_000, 201, |n| {
        let lines: String =
            names(n).map(|name| format!("  {name}: &{name} v\n  x{name}: *{name}\n")).collect();
        vec![
            Call::new(Method::POST, MAPS)
                .body("application/yaml", format!("metadata: {{name: a}}\ndata:\n{lines}")),
        ]
    }),
    shape("Volumes and their mounts", 15_000, 201, |n| {
        let mounts: Value =
            names(n).map(|name| value!({"mountPath": format!("/{name}"), "name": name})).collect();
        let volumes: Value = names(n).map(|name| value!({"name": name})).collect();
        let spec =
            value!({"volumes": volumes, "containers": [{"name": "c", "image": "i", "volumeMounts": mounts}]});
        vec![Call::post(TEMPLATES, &template(spec))]
    }),
    shape("Empty containers", 50_000, 422, empty_containers),
    shape("Empty containers, past the limit", 660_000, 413, empty_containers),
    shape("Groups in a review, bound to as many rules", 15_000, 201, |n| {
        let rules: Value =
            names(n).map(|name| value!({"verbs": ["get"], "apiGroups": [""], "resources": [name]})).collect();
        let subjects: Value = names(n).map(|name| value!({"kind": "Group", "name": name})).collect();
        let binding = value!({"metadata": {"name": "a"}, "roleRef": {"kind": "ClusterRole", "name": "a"}, "subjects": subjects});
        let review = value!({"spec": {"groups": (names(n).collect::<Vec<_>>()), "resourceAttributes": {"verb": "get"}}});
        vec![
            Call::post(format!("{RBAC}/clusterroles"), &value!({"metadata": {"name": "a"}, "rules": rules})),
            Call::post(format!("{RBAC}/clusterrolebindings"), &binding),
            Call::post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review),
        ]
    }),
    shape("Properties of a schema, all required", 15_000, 201, |n| {
        let properties = keyed(n, value!({"type": "string"}));
        let schema =
            value!({"type": "object", "properties": properties, "required": (names(n).collect::<Vec<_>>())});
        vec![define(schema), apply(WIDGETS, &widget(keyed(n, "v")))]
    }),
    shape("Levels of a schema, with 200 properties and a rule each", 90, 201, |n| {
        let (mut schema, mut spec) = (value!({"type": "string"}), value!("v"));
        for _ in 0..n {
            let (mut properties, mut members) = (keyed(200, value!({"type": "string"})), keyed(200, "v"));
            properties.insert("a", schema);
            members.insert("a", spec);
            schema = value!({"type": "object", "properties": properties, "x-kubernetes-validations": [{"rule": "has(self.a)"}]});
            spec = members.into();
        }
        vec![define(schema), apply(WIDGETS, &widget(spec))]
    }),
    shape("Items and `allOf` branches", 1_000, 201, items_and_branches),
    Shape {
        // Both sizes are past it, so the work must stop at the same point.
        most: Caps { growth: 2.0, cpu: Duration::from_secs(4), ..USUAL },
        ..shape("Items and `allOf` branches, past the limit", 100_000, 422, items_and_branches)
    },
    shape("Numbers 190 levels down, indented", 600_000, 200, |n| {
        let deep = (0..190).fold(Value::from(vec![0; n]), |inner, _| value!([inner]));
        let open = define(value!({"x-kubernetes-preserve-unknown-fields": true}));
        vec![open, Call::post(WIDGETS, &widget(deep)), Call::get(format!("{WIDGETS}?pretty=true"))]
    }),
    Shape {
        is_per_connection: true,
        most: Caps { cpu: Duration::from_secs(15), mebibytes: 400, ..USUAL },
        ..shape("Idle HTTP/2 connections", 10_000, 200, |_| vec![Call::get("/livez")])
    },
];

fn names(count: usize) -> impl DoubleEndedIterator<Item = String> {
    (0..count).map(|number| format!("k{number}"))
}

fn keyed(count: usize, value: impl Into<Value> + Clone) -> Map {
    names(count).map(|name| (name, value.clone())).collect()
}

fn variables(count: usize, text: &str) -> impl DoubleEndedIterator<Item = Value> {
    names(count).map(move |name| value!({"name": name, "value": text}))
}

fn one(collection: &str) -> String {
    format!("{collection}/a")
}

fn apply(collection: &str, configuration: &Value) -> Call {
    Call::apply(&one(collection), json::to_vec(configuration))
}

fn map(data: Map) -> Value {
    value!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data})
}

fn template(spec: Value) -> Value {
    value!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "a"}, "template": {"spec": spec}})
}

fn with_variables(variables: impl Iterator<Item = Value>) -> Value {
    template(value!({"containers": [{"name": "c", "image": "i", "env": (variables.collect::<Value>())}]}))
}

fn empty_containers(count: usize) -> Vec<Call> {
    vec![Call::post(TEMPLATES, &template(value!({"containers": (vec![value!({}); count])})))]
}

fn items_and_branches(count: usize) -> Vec<Call> {
    let items = value!({"type": "integer", "allOf": (vec![value!({"minimum": 0}); 20_000])});
    vec![define(value!({"type": "array", "items": items})), Call::post(WIDGETS, &widget(vec![1; count]))]
}

fn define(spec: Value) -> Call {
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let spec = value!({
        "group": "example.com", "scope": "Cluster", "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let definition = value!({"metadata": {"name": "widgets.example.com"}, "spec": spec});
    Call::post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition)
}

fn widget(spec: impl Into<Value>) -> Value {
    value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": (spec.into())})
}
