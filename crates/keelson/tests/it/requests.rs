//! Routing, negotiation, headers and health.

use keelson_object::protobuf::{self, Envelope};
use keelson_object::{Map, TypeMeta, Value, value, yaml};
use keelson_types::core::v1::CONFIG_MAP;
use keelson_types::meta::v1::{DELETE_OPTIONS, STATUS};

use crate::harness::{CONFIG_MAPS, Cluster, PROTOBUF, Protocol, config_map, text};

#[tokio::test]
async fn paths_and_methods() {
    let cluster = Cluster::start(&[]).await;
    for (request, code) in [
        ("GET /api/v1/namespaces/default/services/kubernete%73/", 200),
        ("GET /api/v1/namespaces/default/status", 200),
        ("GET /api/v1/services", 200),
        ("GET /api/v1/services/kubernetes", 404),
        ("GET /api/v1/namespaces/default/nodes", 404),
        ("GET /api/v1/namespaces/default/namespaces/kube-system", 404),
        ("GET /api/v1/namespaces/default/services/kubernetes/status/more", 404),
        ("GET /api/v1/namespaces/default%2Fkubernetes/services/", 404),
        ("GET /api/v1/namespaces/default/services/%2e%2e", 400),
        ("GET /api/v1/namespaces/default/services/a%25b", 400),
        ("GET /api/v1/namespaces?timeout=soon", 400),
        ("GET /api/v1/namespaces/default/pods/p/log", 404),
        ("GET /apis/apps/v9/deployments", 404),
        ("GET /nothing", 404),
        ("GET //api/v1/namespaces", 404),
        ("GET /%2Fapi/v1/namespaces", 404),
        ("GET /api/v1/namespaces/default/services/a/proxy/100%", 400),
        ("GET /apis/apps%2/v1/deployments", 400),
        ("GET /apis/apps/v1/proxy/namespaces/default/deployments/a", 400),
        ("GET /api/v1/watch", 400),
        // The token's start is `../a/b`.
        (
            "GET /api/v1/services?continue=eyJ2IjoibWV0YS5rOHMuaW8vdjEiLCJydiI6LTEsInN0YXJ0IjoiLi4vYS9iXHUwMDAwIn0",
            400,
        ),
        ("POST /version", 405),
        ("POST /api/v1/configmaps", 405),
        ("POST /api/v1/namespaces/default/configmaps/a", 405),
        ("POST /api/v1/watch/namespaces", 405),
        ("PUT /api/v1/namespaces/default/configmaps", 405),
        ("DELETE /api/v1/configmaps", 405),
        ("DELETE /api/v1/namespaces", 405),
        ("OPTIONS /api/v1/namespaces", 405),
        ("PATCH /api/v1/namespaces/default", 415),
    ] {
        let (method, path) = request.split_once(' ').unwrap();
        let answer = cluster.admin.request(method, path).send().await;
        assert_eq!(answer.code, code, "{request}");
        assert_eq!(text(&answer.json(), "kind") == "Status", code != 200, "{request}");
    }
}

#[tokio::test]
async fn head_gets_the_headers_alone() {
    let cluster = Cluster::start(&[]).await;
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let client = cluster.endpoint.connect(protocol).await;
        for (path, code) in [("/healthz", 200), ("/nothing", 404)] {
            let length = client.get(path).send().await.body.len().to_string();
            let head = client.request("HEAD", path).send().await.expect(code);
            assert_eq!((head.header("content-length"), head.body.len()), (length.as_str(), 0), "{path}");
        }
    }
}

#[tokio::test]
async fn a_refusal_lists_a_bounded_number_of_causes() {
    let cluster = Cluster::start(&[]).await;
    for (faults, causes, end) in [(1000, 1000, "]"), (1002, 1000, ", and more]")] {
        let data = Map::from_sorted((0..faults).map(|key| (format!("/{key:04}").into(), "".into())));
        let body = value!({"metadata": {"name": "a"}, "data": data}).to_string();
        let status = cluster.admin.request("POST", CONFIG_MAPS).body(body).send().await.expect(422).json();
        assert_eq!(status.at(["details", "causes"]).unwrap().as_list().unwrap().len(), causes);
        assert!(text(&status, "message").ends_with(end));
    }
}

#[tokio::test]
async fn a_rule_for_one_name_covers_a_list_that_selects_it() {
    let cluster = Cluster::start(&[]).await;
    let rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/default";
    let verbs = vec!["list", "deletecollection"];
    let rule = value!({"apiGroups": vec![""], "resources": vec!["configmaps"], "resourceNames": vec!["a"], "verbs": verbs});
    cluster
        .admin
        .create(&format!("{rbac}/roles"), &value!({"metadata": {"name": "r"}, "rules": vec![rule]}))
        .await;
    let subjects = vec![value!({"kind": "User", "name": "reader"})];
    let binding =
        value!({"metadata": {"name": "r"}, "roleRef": {"kind": "Role", "name": "r"}, "subjects": subjects});
    cluster.admin.create(&format!("{rbac}/rolebindings"), &binding).await;

    for (method, query, code) in [
        ("GET", "fieldSelector=metadata.name%3Da", 200),
        ("GET", "fieldSelector=metadata.name!%3Db", 403),
        ("GET", "fieldSelector=&fieldSelector=metadata.name%3Da", 403),
        ("DELETE", "fieldSelector=metadata.name%3Da", 403),
    ] {
        let call = cluster.admin.request(method, &format!("{CONFIG_MAPS}?{query}"));
        assert_eq!(call.header("impersonate-user", "reader").send().await.code, code, "{method} {query}");
    }
}

fn enveloped(kind: &str, object: &Value, schema: &keelson_object::Schema) -> Vec<u8> {
    let (mut message, mut body) = (Vec::new(), Vec::new());
    protobuf::encode(object, schema, &mut message);
    protobuf::wrap(TypeMeta { api_version: "v1", kind }, &message, &mut body);
    body
}

#[tokio::test]
async fn protobuf_and_yaml_go_both_ways() {
    let cluster = Cluster::start(&[]).await;
    let call = |method, path: &str, media_type| {
        let call = cluster.admin.request(method, &format!("{CONFIG_MAPS}{path}"));
        call.header("content-type", media_type).header("accept", media_type)
    };
    let body = enveloped("ConfigMap", &config_map("a", "one"), &CONFIG_MAP);
    let created = call("POST", "", PROTOBUF).body(body).send().await.expect(201);
    let created = protobuf::decode(Envelope::open(&created.body).unwrap().message, &CONFIG_MAP).unwrap();
    assert_eq!(text(&created, "data.text"), "one");

    let body = "metadata: {name: a}\r\ndata:\r\n  text: 'yes'\r\n";
    let updated = call("PUT", "/a", "application/yaml").body(body).send().await.expect(200);
    assert_eq!(text(&yaml::parse(&updated.body).unwrap(), "data.text"), "yes");

    call("POST", "", PROTOBUF)
        .body(enveloped("Secret", &config_map("b", ""), &CONFIG_MAP))
        .send()
        .await
        .expect(400);
    let options = enveloped("DeleteOptions", &value!({"preconditions": {"uid": "other"}}), &DELETE_OPTIONS);
    let refused = call("DELETE", "/a", PROTOBUF).body(options).send().await.expect(409);
    let status = protobuf::decode(Envelope::open(&refused.body).unwrap().message, &STATUS).unwrap();
    assert_eq!((refused.header("content-type"), text(&status, "reason")), (PROTOBUF, "Conflict"));
}

#[tokio::test]
async fn a_scale_has_a_table_of_its_own() {
    let cluster = Cluster::start(&[]).await;
    let path = "/api/v1/namespaces/default/replicationcontrollers";
    let pod = value!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": vec![value!({"name": "c", "image": "i"})]}});
    cluster
        .admin
        .create(path, &value!({"metadata": {"name": "r"}, "spec": {"replicas": 3, "template": pod}}))
        .await;
    let call = cluster.admin.get(&format!("{path}/r/scale"));
    let table =
        call.header("accept", "application/json;as=Table;g=meta.k8s.io;v=v1").send().await.expect(200).json();
    let cells = table.get("rows").unwrap().as_list().unwrap()[0].get("cells").unwrap().as_list().unwrap();
    assert_eq!(cells[..3], [Value::from("r"), 3.into(), 0.into()]);
}

#[tokio::test]
async fn headers_of_an_answer() {
    let cluster = Cluster::start(&[]).await;
    let body = r#"{"metadata": {"name": "a"}, "data": {"k": "v"}, "od\"d": 1}"#;
    let call = cluster.admin.request("POST", CONFIG_MAPS).header("user-agent", "tool/v1").body(body);
    let created = call.send().await.expect(201);
    assert_eq!(created.header("warning"), r#"299 - "unknown field \"od\\\"d\"""#);
    assert_eq!(created.header("cache-control"), "no-cache, private");
    assert_eq!(created.header("content-length"), created.body.len().to_string());
    assert_eq!(created.header("audit-id").len(), 36);
    let owners = created.json().at(["metadata", "managedFields"]).cloned().unwrap();
    assert_eq!(text(&owners.as_list().unwrap()[0], "manager"), "tool");

    let refused = cluster.admin.get("/nothing").header("audit-id", "mine").send().await.expect(404);
    assert_eq!(refused.header("audit-id"), "mine");
}

#[tokio::test]
async fn always_allow_does_not_extend_to_strangers() {
    let mut cluster = Cluster::start(&["--authorization-mode=AlwaysAllow"]).await;
    cluster.endpoint.identity = None;
    cluster.endpoint.connect(Protocol::Http2).await.get(CONFIG_MAPS).send().await.expect(401);
}
