//! Custom resources over their definition's life: its creation, changes, deletion, and restarts.

use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson::{Config, LocalCluster};
use keelson_object::{Value, json, value};

use crate::harness::{
    Authority, CONFIG_MAPS, Client, Cluster, Endpoint, Lines, Mock, PROTOBUF, Protocol, soon, text,
};

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const DEFINITION: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
const API_SERVICE: &str = "/apis/apiregistration.k8s.io/v1/apiservices/v1.example.com";
const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";
const WIDGETS_V2: &str = "/apis/example.com/v2/namespaces/default/widgets";

/// `v1` is the storage version. Both can be selected by `spec.color`.
fn versions(properties: &Value) -> Value {
    let version = |name: &str| {
        let spec = value!({"type": "object", "properties": properties.clone()});
        value!({
            "name": name, "served": true, "storage": name == "v1",
            "selectableFields": [{"jsonPath": ".spec.color"}],
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
        })
    };
    ["v1", "v2"].into_iter().map(version).collect()
}

fn definition(plural: &str) -> Value {
    let properties = value!({"color": {"type": "string"}, "size": {"type": "integer", "minimum": 1}});
    value!({
        "metadata": {"name": format!("{plural}.example.com")},
        "spec": {
            "group": "example.com", "scope": "Namespaced", "versions": versions(&properties),
            "names": {"plural": plural, "kind": "Widget"},
        },
    })
}

fn widget(name: &str, spec: Value) -> Value {
    value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec})
}

async fn merge(client: &Client, path: &str, patch: Value) -> Value {
    let call = client.request("PATCH", path).header("content-type", "application/merge-patch+json");
    call.body(json::to_vec(&patch)).send().await.expect(200).json()
}

async fn read(client: &Client, path: &str) -> Value {
    client.get(path).send().await.expect(200).json()
}

async fn names(client: &Client, path: &str) -> Vec<String> {
    let list = read(client, path).await;
    let items = list.get("items").unwrap().as_list().unwrap();
    items.iter().map(|item| text(item, "metadata.name").to_owned()).collect()
}

/// Waits for a loop to bring about this status code.
async fn await_code(client: &Client, path: &str, code: u16) {
    soon(async {
        while client.get(path).send().await.code != code {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

async fn next(events: &mut Lines) -> Option<String> {
    let event = events.next().await?;
    Some(["type", "object.apiVersion", "object.spec.color"].map(|path| text(&event, path)).join(" "))
}

async fn start_on_disk(directory: &Path) -> (LocalCluster, Client) {
    let local =
        LocalCluster::start(directory, Config::from_flags(["--secure-port=0"]).unwrap()).await.unwrap();
    let admin = Endpoint::from_kubeconfig(local.kubeconfig()).connect(Protocol::Http2).await;
    (local, admin)
}

#[tokio::test]
async fn a_definition_is_served_and_described_once_its_create_returns() {
    let Cluster { admin, .. } = &Cluster::start(&[]).await;
    read(admin, "/openapi/v2").await;
    let created = admin.create(DEFINITIONS, &definition("widgets")).await;
    assert!(created.at(["status", "conditions"]).is_none_or(Value::is_null));
    admin.create(WIDGETS, &widget("a", value!({}))).await;
    assert_eq!(text(&read(admin, "/apis/example.com").await, "preferredVersion.version"), "v2");

    let size = ["com.example.v1.Widget", "properties", "spec", "properties", "size", "minimum"];
    for (path, section, version) in [
        ("/openapi/v2", &["definitions"][..], 2),
        ("/openapi/v3/apis/example.com/v1", &["components", "schemas"], 3),
    ] {
        let document = read(admin, path).await;
        assert_eq!(document.at(section.iter().copied().chain(size)), Some(&Value::Int(1)), "{path}");
        let accept = format!("application/com.github.proto-openapi.spec.v{version}@v1.0+protobuf");
        let message = admin.get(path).header("accept", &accept).send().await.expect(200).body;
        assert!(String::from_utf8_lossy(&message).contains("com.example.v1.WidgetList"));
    }
    admin.get(WIDGETS).header("accept", PROTOBUF).send().await.expect(406);
    admin.get("/apis/example.com/v1/widgets/a").send().await.expect(404);
    admin.request("POST", "/apis/example.com/v1/widgets").send().await.expect(404);
}

#[tokio::test]
async fn a_new_schema_applies_to_what_is_stored_and_ends_watches() {
    let Cluster { admin, .. } = &Cluster::start(&[]).await;
    admin.create(DEFINITIONS, &definition("widgets")).await;
    let created = admin.create(WIDGETS, &widget("a", value!({"size": 1}))).await;
    let mut events = admin.get(&format!("{WIDGETS}?watch=1")).lines().await;
    assert_eq!(next(&mut events).await.unwrap(), "ADDED example.com/v1 ");

    merge(admin, DEFINITION, value!({"metadata": {"labels": {"a": "b"}}})).await;
    admin.create(WIDGETS, &widget("b", value!({"color": "blue"}))).await;
    assert_eq!(next(&mut events).await.unwrap(), "ADDED example.com/v1 blue");

    let properties = value!({"color": {"type": "string", "default": "red"}});
    merge(admin, DEFINITION, value!({"spec": {"versions": versions(&properties)}})).await;
    assert_eq!(next(&mut events).await, None);
    let path = format!("{WIDGETS}/a");
    let redone = read(admin, &path).await;
    assert_eq!(redone.get("spec"), Some(&value!({"color": "red"})));
    assert_eq!(redone.get("metadata"), created.get("metadata"));
    assert_eq!(names(admin, &format!("{WIDGETS_V2}?fieldSelector=spec.color=red")).await, ["a"]);

    // A write that changes nothing stores a stale object anew, once.
    let rewritten = merge(admin, &path, value!({})).await;
    assert_ne!(text(&rewritten, "metadata.resourceVersion"), text(&created, "metadata.resourceVersion"));
    assert_eq!(merge(admin, &path, value!({})).await, rewritten);
}

#[tokio::test]
async fn own_fields_select_pages_and_events_in_any_version() {
    let Cluster { admin, .. } = &Cluster::start(&[]).await;
    admin.create(DEFINITIONS, &definition("widgets")).await;
    for (name, color) in [("a", "blue"), ("b", "red"), ("c", "blue"), ("d", "red")] {
        admin.create(WIDGETS, &widget(name, value!({"color": color}))).await;
    }
    let red = format!("{WIDGETS_V2}?fieldSelector=spec.color=red");
    let first = read(admin, &format!("{red}&limit=1")).await;
    assert_eq!(names(admin, &format!("{red}&continue={}", text(&first, "metadata.continue"))).await, ["d"]);

    let version = text(&first, "metadata.resourceVersion");
    let mut events = admin.get(&format!("{red}&watch=1&resourceVersion={version}")).lines().await;
    for spec in
        [value!({"size": 1}), value!({"color": "red"}), value!({"size": 2}), value!({"color": "blue"})]
    {
        merge(admin, &format!("{WIDGETS}/a"), value!({"spec": spec})).await;
    }
    for kind in ["ADDED", "MODIFIED", "DELETED"] {
        assert_eq!(next(&mut events).await.unwrap(), format!("{kind} example.com/v2 red"));
    }
}

#[tokio::test]
async fn deletion_removes_the_instances_first_and_goes_on_after_a_restart() {
    let directory = tempfile::tempdir().unwrap();
    let (local, admin) = start_on_disk(directory.path()).await;
    admin.create(DEFINITIONS, &definition("widgets")).await;
    admin.create(WIDGETS, &widget("free", value!({}))).await;
    let owner = admin.create(WIDGETS, &widget("held", value!({"color": "red"}))).await;
    let held = format!("{WIDGETS}/held");
    merge(&admin, &held, value!({"metadata": {"finalizers": ["example.com/a"], "labels": {"a": "b"}}})).await;
    let reference = value!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "held", "uid": text(&owner, "metadata.uid")});
    admin.create(CONFIG_MAPS, &value!({"metadata": {"name": "owned", "ownerReferences": [reference]}})).await;
    await_code(&admin, API_SERVICE, 200).await;

    admin.request("DELETE", DEFINITION).send().await.expect(200);
    let late = json::to_vec(&widget("late", value!({})));
    admin.request("POST", WIDGETS).body(late.clone()).send().await.expect(403);
    await_code(&admin, &format!("{WIDGETS}/free"), 404).await;
    drop(admin);
    local.shutdown().await;

    let (_local, admin) = start_on_disk(directory.path()).await;
    admin.request("POST", WIDGETS).body(late).send().await.expect(403);
    assert_eq!(
        names(&admin, &format!("{WIDGETS}?labelSelector=a=b&fieldSelector=spec.color=red")).await,
        ["held"]
    );
    let mut events = admin.get(&format!("{WIDGETS_V2}?watch=1")).lines().await;
    merge(&admin, &held, value!({"metadata": {"finalizers": Value::Null}})).await;
    let mut last = None;
    while let Some(event) = next(&mut events).await {
        last = Some(event);
    }
    for path in [DEFINITION, WIDGETS, "/apis/example.com", API_SERVICE, &format!("{CONFIG_MAPS}/owned")] {
        await_code(&admin, path, 404).await;
    }
    assert_eq!(last.unwrap(), "DELETED example.com/v2 red");
    admin.create(DEFINITIONS, &definition("widgets")).await;
    assert!(names(&admin, WIDGETS).await.is_empty());
}

#[tokio::test]
async fn a_name_passes_to_the_definition_that_waits_for_it() {
    let Cluster { admin, .. } = &Cluster::start(&[]).await;
    admin.create(DEFINITIONS, &definition("widgets")).await;
    admin.create(DEFINITIONS, &definition("gadgets")).await;
    admin.get("/apis/example.com/v1/gadgets").send().await.expect(404);
    admin.request("DELETE", DEFINITION).send().await.expect(200);
    await_code(admin, "/apis/example.com/v1/gadgets", 200).await;
}

#[tokio::test]
async fn housekeeping_follows_the_catalog() {
    let Cluster { admin, .. } = &Cluster::start(&["--controllers=*"]).await;
    admin.create(DEFINITIONS, &definition("widgets")).await;
    admin.create("/api/v1/namespaces", &value!({"metadata": {"name": "doomed"}})).await;
    admin.create(&WIDGETS.replace("default", "doomed"), &widget("a", value!({}))).await;
    let owner = admin.create(WIDGETS, &widget("owner", value!({}))).await;
    admin.create(WIDGETS, &widget("owned", value!({}))).await;
    let reference = value!({
        "apiVersion": "example.com/v2", "kind": "Widget", "name": "owner", "uid": text(&owner, "metadata.uid"),
        "blockOwnerDeletion": true,
    });
    merge(admin, &format!("{WIDGETS}/owned"), value!({"metadata": {"ownerReferences": [reference]}})).await;
    merge(admin, DEFINITION, value!({"spec": {"names": {"shortNames": ["w"]}}})).await;

    admin.request("DELETE", "/api/v1/namespaces/doomed").send().await.expect(200);
    admin
        .request("DELETE", &format!("{WIDGETS}/owner?propagationPolicy=Foreground"))
        .send()
        .await
        .expect(200);
    await_code(admin, "/api/v1/namespaces/doomed", 404).await;
    await_code(admin, &format!("{WIDGETS}/owner"), 404).await;
    assert!(names(admin, "/apis/example.com/v1/widgets").await.is_empty());
}

#[tokio::test]
async fn a_list_takes_one_conversion_and_a_failed_one_spares_the_storage_version() {
    let Cluster { admin, .. } = &Cluster::start(&[]).await;
    let authority = Authority::new();
    let mut webhook = Mock::secure(authority.issue("localhost"), &authority).await;
    let config = value!({
        "url": format!("https://localhost:{}/convert", webhook.port),
        "caBundle": BASE64_STANDARD.encode(authority.certificate.pem()),
    });
    let conversion = value!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": config}});
    admin.create(DEFINITIONS, &definition("widgets")).await;
    merge(admin, DEFINITION, value!({"spec": {"conversion": conversion}})).await;
    for name in ["a", "b"] {
        admin.create(WIDGETS, &widget(name, value!({}))).await;
    }

    let (refused, ()) =
        tokio::join!(admin.get(WIDGETS_V2).send(), async { webhook.next().await.reply(503, &[], "") });
    assert!(
        text(&refused.expect(500).json(), "message").contains("conversion webhook for Widget.example.com")
    );
    assert_eq!(names(admin, WIDGETS).await, ["a", "b"]);

    let convert = async {
        let mut call = webhook.next().await;
        let review = call.json().await;
        let mut objects = review.at(["request", "objects"]).unwrap().as_list().unwrap().to_vec();
        for object in &mut objects {
            object.ensure_map().insert("apiVersion", "example.com/v2");
            object.ensure_map().insert("spec", value!({"color": "green", "unknown": 1}));
        }
        let response = value!({"uid": text(&review, "request.uid"), "result": {"status": "Success"}, "convertedObjects": objects});
        let answer = value!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response});
        call.reply(200, &[("content-type", "application/json")], &json::to_string(&answer));
    };
    let green = format!("{WIDGETS_V2}?fieldSelector=spec.color=green");
    assert_eq!(tokio::join!(names(admin, &green), convert).0, ["a", "b"]);
    assert_eq!(read(admin, &format!("{WIDGETS_V2}/a")).await.get("spec"), Some(&value!({"color": "green"})));
    assert!(webhook.is_undisturbed());
}

#[tokio::test]
async fn an_apply_may_empty_a_map() {
    let Cluster { admin, .. } = &Cluster::start(&[]).await;
    admin.create(DEFINITIONS, &definition("widgets")).await;
    for (spec, code) in [(value!({"size": 1}), 201), (value!({}), 200)] {
        let call = admin.request("PATCH", &format!("{WIDGETS}/a?fieldManager=me"));
        let call = call.header("content-type", "application/apply-patch+yaml");
        call.body(json::to_vec(&widget("a", spec))).send().await.expect(code);
    }
    assert_eq!(read(admin, &format!("{WIDGETS}/a")).await.get("spec"), None);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn dear_rules_give_the_same_verdicts_as_cheap_ones() {
    let Cluster { admin, .. } = &Cluster::start(&[]).await;
    admin.create(DEFINITIONS, &definition("widgets")).await;
    let padded = "true && ".repeat(4000) + "self.size() > 0";
    let rules = value!([{"rule": padded.as_str()}, {"rule": "self.all(a, self.all(b, a + b >= 0))", "message": "negative"}]);
    let numbers = value!({"type": "array", "maxItems": 300, "items": {"type": "integer"}, "x-kubernetes-validations": rules});
    let properties = value!({"color": {"type": "string"}, "numbers": numbers});
    merge(admin, DEFINITION, value!({"spec": {"versions": versions(&properties)}})).await;

    for (last, code) in [(-1, 422), (1, 201)] {
        let numbers: Value = (1..200).chain([last]).map(Value::Int).collect();
        let body = widget("a", value!({"numbers": numbers})).to_string();
        let answer = admin.request("POST", WIDGETS).body(body).send().await.expect(code).json();
        assert!(code == 201 || text(&answer, "message").ends_with(": negative"), "{answer}");
    }
}

#[tokio::test]
async fn defaults_may_not_multiply_without_bound() {
    let Cluster { admin, .. } = &Cluster::start(&[]).await;
    let refuses = async |path: &str, body: Value| {
        let answer = admin.request("POST", path).body(body.to_string()).send().await.expect(422).json();
        assert!(text(&answer, "message").contains("more than 3 MiB"), "{answer}");
    };
    let list =
        |part: Value| value!({"type": "array", "items": {"type": "object", "properties": {"a": part}}});
    let with = |parts: Value| value!({"color": {"type": "string"}, "parts": parts});

    let nested = (0..20).fold(value!({"type": "string"}), |inner, _| {
        let mut outer = list(inner);
        outer.ensure_map().insert("default", vec![value!({}); 10]);
        outer
    });
    let mut exploding = definition("widgets");
    exploding.ensure_map().entry("spec").ensure_map().insert("versions", versions(&with(nested)));
    refuses(DEFINITIONS, exploding).await;

    let many = |name| widget(name, value!({"parts": vec![value!({}); 5000]}));
    admin.create(DEFINITIONS, &definition("widgets")).await;
    let redefine = async |part: Value| {
        merge(admin, DEFINITION, value!({"spec": {"versions": versions(&with(list(part)))}})).await
    };
    redefine(value!({"type": "string"})).await;
    let stored = admin.create(WIDGETS, &many("a")).await;
    redefine(value!({"type": "string", "default": "a".repeat(1000)})).await;
    refuses(WIDGETS, many("b")).await;
    let path = format!("{WIDGETS}/a");
    assert_eq!(read(admin, &path).await, stored);
    admin.request("DELETE", &path).send().await.expect(200);
}
