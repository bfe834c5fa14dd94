//! What a test server makes of files, folders, text and types, and what it says of bad ones.

use std::fs;

use keelson::TestServer;
use serde_json::json;

use super::{SHOP_WIDGETS, WIDGETS, get, names};
use crate::harness::text;

const SECRETS: &str = "/api/v1/namespaces/default/secrets";

fn secret(name: &str) -> String {
    format!(r#"{{"apiVersion": "v1", "kind": "Secret", "metadata": {{"name": "{name}"}}}}"#)
}

#[tokio::test]
async fn a_folder_gives_every_object_however_it_is_written() {
    let [a, b, c, d, e, f, g, h] = ["a", "b", "c", "d", "e", "f", "g", "h"].map(secret);
    let utf16 =
        format!("\u{feff}---\r\n{g}\r\n---\r\n{h}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let escapes = r#""stringData": {"text": "\/\ud83d\ude00"}, "kind""#;
    let files: [(_, Vec<u8>); _] = [
        (
            "crlf.yaml",
            format!("\u{feff}---\n# One\n\n{WIDGETS}--- # Two\n---\n").replace('\n', "\r\n").into(),
        ),
        ("empty.yml", "# Nothing yet\n".into()),
        ("two.json", format!("\u{feff}{a}\r\n{}", b.replace(r#""kind""#, escapes)).into()),
        (
            "below/list.yaml",
            format!("apiVersion: v1\nkind: List\nitems:\n- {c}\n- {d}\n...\n---\n{e}").into(),
        ),
        ("below/list.JSON", format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{f}]}}"#).into()),
        ("below/utf16.yaml", utf16),
        ("typed.yaml", "{apiVersion: v1, kind: SecretList, items: [{metadata: {name: i}}]}".into()),
        ("none.yaml", "{apiVersion: v1, kind: List, items: null}".into()),
        ("kustomization.yaml", "resources: [crlf.yaml]".into()),
        (".hidden.yaml", "[".into()),
        ("README.md", "[".into()),
    ];
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("below")).unwrap();
    std::os::unix::fs::symlink("..", folder.path().join("below/round")).unwrap();
    for (name, bytes) in files {
        fs::write(folder.path().join(name), bytes).unwrap();
    }

    let server = TestServer::builder().apply(&folder).start().unwrap();
    assert_eq!(names(&server, SECRETS).await, ["a", "b", "c", "d", "e", "f", "g", "h", "i"]);
    assert_eq!(text(&get(&server, &format!("{SECRETS}/b")).await, "data.text"), "L/CfmIA=");
    let widget = get(&server, &format!("{SHOP_WIDGETS}/first")).await;
    server.apply(&folder).await.unwrap();
    assert_eq!(get(&server, &format!("{SHOP_WIDGETS}/first")).await, widget);
}

#[tokio::test]
async fn objects_come_from_types_and_wait_for_definitions_that_are_given_later() {
    let widget = |metadata, colour| json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": {"colour": colour}});
    let generated = widget(json!({"generateName": "made-", "namespace": "shop"}), "blue");
    let server = TestServer::builder().apply_object(&generated).apply_yaml(WIDGETS).start().unwrap();
    server.apply_object(&widget(json!({"name": "first", "namespace": "shop"}), "blue")).await.unwrap();
    let blue = names(&server, &format!("{SHOP_WIDGETS}?fieldSelector=spec.colour=blue")).await;
    assert!(matches!(&blue[..], [first, made] if first == "first" && made.starts_with("made-")), "{blue:?}");

    let error = server.apply_object(&7).await.unwrap_err().to_string();
    assert_eq!(error, "i32: this is no Kubernetes object: it has no apiVersion");
}

#[tokio::test]
async fn a_pod_waits_for_what_it_names_and_the_last_of_a_repeated_key_wins() {
    let manifests = "
apiVersion: v1
kind: Pod
metadata:
  name: p
  namespace: shop
  labels: &shared {tier: first, tier: second, app: a}
  annotations: {<<: *shared, tier: own}
spec: {serviceAccountName: s, priorityClassName: high, runtimeClassName: r, containers: [{name: c, image: i}]}
--- {apiVersion: v1, kind: ServiceAccount, metadata: {name: s, namespace: shop}}
--- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 7}
--- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: r}, handler: r}
--- {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
";
    let server = TestServer::builder().apply_yaml(manifests).start().unwrap();
    let pod = get(&server, "/api/v1/namespaces/shop/pods/p").await;
    for (field, expected) in
        [("labels.tier", "second"), ("annotations.tier", "own"), ("annotations.app", "a")]
    {
        assert_eq!(text(&pod, &format!("metadata.{field}")), expected);
    }
}

#[tokio::test]
async fn what_a_server_prints_can_be_applied_to_another() {
    let server = TestServer::builder().apply_yaml(WIDGETS).start().unwrap();
    let printed = keelson_object::json::to_string(&get(&server, SHOP_WIDGETS).await);
    let definitions = WIDGETS.split_once("---").unwrap().1;
    let other = TestServer::builder().apply_yaml(printed).apply_yaml(definitions).start().unwrap();
    assert_eq!(names(&other, SHOP_WIDGETS).await, ["first"]);
}

#[tokio::test]
async fn a_bad_one_is_reported_with_its_file_its_line_and_the_reason() {
    let server = TestServer::builder().apply_yaml(WIDGETS).start().unwrap();
    let (good, bad) = (secret("good"), secret("Bad"));
    let widget = |rest| format!("apiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: w}}\n{rest}");
    let rival = WIDGETS.split("---\n").nth(1).unwrap().replace("widgets", "gadgets");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("bad.yaml");
    for (manifest, line, reason) in [
        (format!("{good}\n---\n# A comment\n{bad}"), 4, r#"Secret "Bad" is invalid: metadata.name"#),
        (format!("{good}\r\n---\r\n\r\n{bad}\r\n"), 4, "is invalid"),
        (format!("{good}\n\n{bad}"), 3, "is invalid"),
        (format!("apiVersion: v1\nkind: List\nitems:\n- {good}\n- {bad}"), 5, "is invalid"),
        (
            format!("{{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [\n{good},\n{bad}]}}"),
            3,
            "is invalid",
        ),
        (format!("\n{}", widget("spec: {size: 11}")), 2, "it is too large"),
        (widget("spec: {szie: 1}"), 1, "szie"),
        (widget("spec:\n  size: 1\n colour: red"), 6, "invalid YAML"),
        (widget("").replace("name: w", "name: w, namespace: gone"), 1, r#"namespaces "gone" not found"#),
        (widget("").replace("name: w", ""), 1, "name or generateName"),
        (widget("").replace("Widget", "Wodget"), 1, r#"no such kind in "example.com/v1""#),
        (rival, 1, r#""WidgetList" is already in use"#),
        ("---\n- a list".into(), 2, "it has no apiVersion"),
        ("apiVersion: v1".into(), 1, "it has no kind"),
    ] {
        fs::write(&file, &manifest).unwrap();
        let error = server.apply(&file).await.unwrap_err().to_string();
        let place = format!("{}:{line}: ", file.display());
        assert!(error.starts_with(&place) && error.contains(reason), "{error}\n{manifest}");
    }

    fs::remove_file(&file).unwrap();
    for (path, reason) in [(&*file, "cannot read"), (folder.path(), "has no .yaml, .yml or .json file")] {
        let error = TestServer::builder().apply(path).start().unwrap_err().to_string();
        assert!(error.contains(reason) && error.contains(path.to_str().unwrap()), "{error}");
    }
}
