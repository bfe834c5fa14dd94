//! Inputs that have broken API servers, where the answer is not stock's or cannot be recorded from it.

use keelson_object::{Value, value};

use crate::harness::{Answer, Cluster, text};

pub(crate) const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Of `widgets.example.com`, whose `spec` has this schema.
pub(crate) fn definition(scope: &str, spec: &Value) -> Value {
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec.clone()}}});
    value!({
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com", "scope": scope, "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    })
}

pub(crate) fn widget(name: &str, spec: impl Into<Value>) -> Value {
    value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": (spec.into())})
}

/// A PATCH is an apply.
async fn send(cluster: &Cluster, method: &str, path: &str, body: &Value) -> Answer {
    let media_type = if method == "PATCH" { "application/apply-patch+yaml" } else { "application/json" };
    let body = if method == "DELETE" { String::new() } else { body.to_string() };
    let call =
        cluster.admin.request(method, &format!("{path}?fieldManager=m")).header("content-type", media_type);
    call.body(body).send().await
}

#[tokio::test]
async fn a_huge_quantity_keeps_its_value() {
    let cluster = Cluster::start(&[]).await;
    let quotas = "/api/v1/namespaces/default/resourcequotas";
    let quota = value!({"metadata": {"name": "a"}, "spec": {"hard": {"requests.storage": "1000E"}}});
    cluster.admin.create(quotas, &quota).await;
    let stored = cluster.admin.get(&format!("{quotas}/a")).send().await.json();
    assert_eq!(stored.at(["spec", "hard", "requests.storage"]), Some(&"1e21".into()));
}

#[tokio::test]
async fn an_apply_with_a_repeated_port_names_it() {
    let cluster = Cluster::start(&[]).await;
    let ports = value!([{"name": "one", "containerPort": 7000}, {"name": "two", "containerPort": 7000}]);
    let spec = value!({"containers": [{"name": "a", "image": "a", "ports": ports}]});
    let pod = value!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec});
    let status = send(&cluster, "PATCH", "/api/v1/namespaces/default/pods/a", &pod).await.expect(400).json();
    assert!(text(&status, "message").contains("duplicate entries for key [containerPort=7000"), "{status}");
}

#[tokio::test]
async fn a_custom_resource_is_served_only_at_its_scope() {
    let (wide, narrow) = ("/apis/example.com/v1/widgets", "/apis/example.com/v1/namespaces/default/widgets");
    for (scope, own, other) in [("Cluster", wide, narrow), ("Namespaced", narrow, wide)] {
        let cluster = Cluster::start(&[]).await;
        cluster.admin.create(DEFINITIONS, &definition(scope, &value!({"type": "string"}))).await;
        let stored = cluster.admin.create(own, &widget("a", "first")).await;
        let mut requests = vec![("POST", ""), ("DELETE", ""), ("GET", "/a/status"), ("PUT", "/a/status")];
        requests.extend(["GET", "PUT", "PATCH", "DELETE"].map(|method| (method, "/a")));
        // A list across namespaces is the one request that is served at both.
        requests.extend((scope == "Cluster").then_some(("GET", "")));
        for (method, rest) in requests {
            let code = send(&cluster, method, &format!("{other}{rest}"), &widget("a", "second")).await.code;
            assert!(matches!(code, 404 | 405), "{scope}: {method} {rest}: {code}");
        }
        let list = cluster.admin.get(wide).send().await.json();
        assert_eq!(list.get("items"), Some(&vec![stored].into()));
    }
}

#[tokio::test]
async fn no_name_or_namespace_reaches_the_keys_of_another() {
    let cluster = Cluster::start(&[]).await;
    cluster.admin.create(DEFINITIONS, &definition("Namespaced", &value!({"type": "string"}))).await;
    // A Role's name may hold nearly anything.
    let role =
        value!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "a"}});
    for (plural, object) in [("widgets", widget("a", "")), ("roles", role)] {
        let root = format!("/apis/{}", text(&object, "apiVersion"));
        cluster.admin.create(&format!("{root}/namespaces/kube-public/{plural}"), &object).await;
        let everything =
            async || cluster.admin.get(&format!("{root}/{plural}")).send().await.json().get("items").cloned();
        let before = everything().await;
        for (namespace, name) in [
            (".", "a"),
            ("..", "a"),
            ("default/../kube-public", "a"),
            ("kube-public/", "a"),
            ("default", "."),
            ("default", ".."),
            ("default", "../kube-public/a"),
            ("default", "..%2Fkube-public%2Fa"),
        ] {
            let escaped = |part: &str| part.replace('%', "%25").replace('/', "%2F").replace('.', "%2e");
            let collection = format!("{root}/namespaces/{}/{plural}", escaped(namespace));
            let (mut object, one) = (object.clone(), format!("{collection}/{}", escaped(name)));
            object.ensure_map().insert("metadata", value!({"name": name, "namespace": namespace}));
            for (method, path) in
                [("GET", &one), ("PUT", &one), ("PATCH", &one), ("DELETE", &one), ("POST", &collection)]
            {
                let code = send(&cluster, method, path, &object).await.code;
                assert!((400..500).contains(&code), "{method} {path}: {code}");
            }
            let listed = send(&cluster, "GET", &collection, &object).await.json();
            assert!(listed.get("items").and_then(Value::as_list).is_none_or(<[_]>::is_empty), "{collection}");
            send(&cluster, "DELETE", &collection, &object).await;
        }
        assert_eq!(everything().await, before);
    }
}
