//! Server-side apply and managedFields, where they depend on how objects are decoded and stored.

use keelson_object::{Value, json, value};

use crate::harness::{CONFIG_MAPS, Client, Cluster, config_map, text};

const APPLY: &str = "application/apply-patch+yaml";

async fn send(client: &Client, method: &str, path: &str, media_type: &str, body: &Value) -> Value {
    let call =
        client.request(method, &format!("{path}?fieldManager=test")).header("content-type", media_type);
    let object = call.body(json::to_vec(body)).send().await.json();
    assert_ne!(text(&object, "kind"), "Status", "{object}");
    object
}

#[tokio::test]
async fn applying_again_commits_nothing() {
    let labels = value!({"app": "a"});
    let claim = value!({
        "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}},
    });
    let stateful_set = value!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "x"}, "spec": {
        "selector": {"matchLabels": &labels},
        "template": {"metadata": {"labels": &labels}, "spec": {"containers": [{"name": "c", "image": "i"}]}},
        "volumeClaimTemplates": [claim],
    }});
    let role = value!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "x"}, "rules": []});

    let cluster = Cluster::start(&[]).await;
    for (resource, config) in [("statefulsets", stateful_set), ("roles", role)] {
        let path = format!("/apis/{}/namespaces/default/{resource}/x", text(&config, "apiVersion"));
        let created = send(&cluster.admin, "PATCH", &path, APPLY, &config).await;
        for claim in created.at(["spec", "volumeClaimTemplates"]).and_then(Value::as_list).unwrap_or_default()
        {
            assert_eq!((text(claim, "apiVersion"), text(claim, "kind")), ("v1", "PersistentVolumeClaim"));
        }
        // An old time on the entry shows a needless write without waiting for the clock.
        let age = value!([{"op": "add", "path": "/metadata/managedFields/0/time", "value": "2020-01-01T00:00:00Z"}]);
        let aged = send(&cluster.admin, "PATCH", &path, "application/json-patch+json", &age).await;
        assert_eq!(send(&cluster.admin, "PATCH", &path, APPLY, &config).await, aged);
    }
}

#[tokio::test]
async fn an_empty_list_clears_managed_fields() {
    let cluster = Cluster::start(&[]).await;
    for (name, method, media_type) in
        [("a", "PUT", "application/json"), ("b", "PATCH", "application/merge-patch+json")]
    {
        let created = cluster.admin.create(CONFIG_MAPS, &config_map(name, "text")).await;
        assert!(created.at(["metadata", "managedFields"]).is_some());
        let reset = value!({"metadata": {"name": name, "managedFields": []}});
        let after = send(&cluster.admin, method, &format!("{CONFIG_MAPS}/{name}"), media_type, &reset).await;
        assert_eq!(after.at(["metadata", "managedFields"]), None);
    }
}
