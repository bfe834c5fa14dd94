//! The limits on objects, as a client meets them. Each is tried at its value and just past it.

use keelson_object::{Map, Value, patch, value};

use crate::guards::{DEFINITIONS, definition, widget};
use crate::harness::{CONFIG_MAPS, Cluster, config_map, text};

async fn try_create(cluster: &Cluster, path: &str, object: &Value) -> (u16, String) {
    let answer =
        cluster.admin.request("POST", &format!("{path}?dryRun=All")).body(object.to_string()).send().await;
    (answer.code, text(&answer.json(), "message").into())
}

fn set(object: &mut Value, path: &str, value: Value) {
    patch::JsonPatch::parse(&value!([{"op": "add", "path": path, "value": value}]))
        .unwrap()
        .apply(object)
        .unwrap();
}

#[tokio::test]
async fn objects_in_the_lists_of_a_built_in_kind() {
    let cluster = Cluster::start(&[]).await;
    let policies = "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies";
    let policy = |count| {
        let rules = vec![value!({}); count];
        value!({"metadata": {"name": "a"}, "spec": {"ingress": rules, "egress": (vec![value!({}); 25_000])}})
    };
    assert_eq!(try_create(&cluster, policies, &policy(25_000)).await.0, 201);
    let (code, message) = try_create(&cluster, policies, &policy(25_001)).await;
    assert!(code == 413 && message.contains("the limit is 50000"), "{message}");
}

#[tokio::test]
async fn versions_and_list_keys_of_a_definition() {
    let cluster = Cluster::start(&[]).await;
    let with_versions = |count: usize| {
        let schema = value!({"openAPIV3Schema": {"type": "object"}});
        let version = |n| value!({"name": format!("v{n}"), "storage": n == 1, "schema": schema.clone()});
        let mut definition = definition("Cluster", &value!({}));
        set(&mut definition, "/spec/versions", (1..=count).map(version).collect());
        definition
    };
    let with_keys = |count: usize| {
        let keys: Vec<_> = (0..count).map(|n| format!("k{n}")).collect();
        let properties: Map = keys.iter().map(|key| (key.as_str(), value!({"type": "string"}))).collect();
        let items = value!({"type": "object", "properties": properties, "required": keys.clone()});
        let list = value!({"type": "array", "items": items, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys});
        definition("Cluster", &list)
    };
    for (make, limit) in [(&with_versions as &dyn Fn(usize) -> Value, 100), (&with_keys, 64)] {
        assert_eq!(try_create(&cluster, DEFINITIONS, &make(limit)).await, (201, String::new()));
        let (code, message) = try_create(&cluster, DEFINITIONS, &make(limit + 1)).await;
        assert!(code == 422 && message.contains(&format!("at most {limit}")), "{message}");
    }
}

#[tokio::test]
async fn the_cells_of_a_row() {
    let cluster = Cluster::start(&[]).await;
    let mut definition = definition("Cluster", &value!({"type": "string"}));
    let column = value!({"name": "Spec", "type": "string", "jsonPath": ".spec"});
    set(&mut definition, "/spec/versions/0/additionalPrinterColumns", vec![column; 1000].into());
    cluster.admin.create(DEFINITIONS, &definition).await;
    cluster.admin.create("/apis/example.com/v1/widgets", &widget("a", "x".repeat(500_000))).await;
    let call = cluster.admin.get("/apis/example.com/v1/widgets");
    let table = call.header("accept", "application/json;as=Table;g=meta.k8s.io;v=v1").send().await.json();
    let cells = table.get("rows").unwrap().as_list().unwrap()[0].get("cells").unwrap().as_list().unwrap();
    assert_eq!((cells.len(), cells.iter().filter(|cell| !cell.is_null()).count()), (1001, 5));
}

#[tokio::test]
async fn operations_and_copies_of_a_json_patch() {
    let cluster = Cluster::start(&[]).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("a", &"x".repeat(100_000))).await;
    let test = value!({"op": "test", "path": "/metadata/name", "value": "a"});
    let copy = value!({"op": "copy", "from": "/data/text", "path": "/data/copy"});
    for (operation, limit, code) in [(test, 10_000, 413), (copy, 31, 422)] {
        for (count, code) in [(limit, 200), (limit + 1, code)] {
            let call = cluster.admin.request("PATCH", &format!("{CONFIG_MAPS}/a"));
            let patch = Value::from(vec![operation.clone(); count]).to_string();
            call.header("content-type", "application/json-patch+json").body(patch).send().await.expect(code);
        }
    }
}
