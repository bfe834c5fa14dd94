//! What the history keeps from whom: from a user without the right, from everyone, and from the disk.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson_object::{json, value};

use super::{
    add_webhook, config_map_named, delete, files_have, merge, on_disk, page, patch_next, set_text, stop,
    story, tell,
};
use crate::auth::eventually;
use crate::harness::{CONFIG_MAPS, Cluster, Endpoint, Protocol, config_map, text};
use crate::insight::rights::{allow, ask, assert_lacks, create_namespaces, items, parse, run};

/// Nothing in these repeats, so compression leaves them as they are.
const PLANTED: [&str; 3] = ["Qz7xK2wJ9vB4nM6hT1yR5", "Lp3dG8sF0aH5jC7kE2uW9", "Zb6mN1cV4tX8rY3eU7iO0"];

#[tokio::test]
async fn without_both_rights_an_object_that_exists_looks_like_one_that_does_not() {
    let cluster = Cluster::start(&[]).await;
    create_namespaces(&cluster, &["other"]).await;
    allow(&cluster, "reader", "default/reader", "get,list,watch core configmaps").await;
    allow(&cluster, "historian", "default/historian", "get core configmaps/history").await;
    allow(&cluster, "neighbour", "other/neighbour", "get core configmaps,configmaps/history").await;
    allow(&cluster, "narrow", "default/narrow", "get core configmaps,configmaps/history another").await;
    allow(&cluster, "monitor", "monitor", "get *").await;
    let object = config_map_named("hidden");
    let questions = [
        (object.clone(), 403),
        (format!("{object}&watch=1"), 403),
        (format!("{object}&revision=300"), 403),
        (format!("{object}&limit=0"), 403),
        ("history".into(), 200),
        ("history?limit=1".into(), 200),
        ("history?name=hidden&limit=1".into(), 200),
        ("history?user=admin&namespace=default".into(), 200),
    ];
    let answers = async || {
        let mut answers = Vec::new();
        for user in ["nobody", "reader", "historian", "neighbour", "narrow", "monitor"] {
            for (question, code) in &questions {
                let mut answer = ask(&cluster, user, question).await.expect(*code).json();
                assert!(items(&answer, "items").is_empty(), "{user} {question} {answer}");
                answer.ensure_map().remove("latest");
                answers.push(answer);
            }
        }
        answers
    };
    let never = answers().await;
    cluster.admin.create(CONFIG_MAPS, &config_map("hidden", "one")).await;
    set_text(&cluster.admin, "hidden", "two").await;
    assert_eq!(answers().await, never);
    delete(&cluster.admin, &format!("{CONFIG_MAPS}/hidden")).await;
    assert_eq!(answers().await, never);

    // The cursor is the time of the question, and not that of the last change.
    let last_change = text(&items(&page(&cluster, "history").await, "items")[0], "id").to_owned();
    assert!(*text(&ask(&cluster, "nobody", "history").await.json(), "latest") > *last_change);
    let anonymous = Endpoint { identity: None, ..cluster.endpoint.clone() }.connect(Protocol::Http2).await;
    anonymous.get("/keelson/history").send().await.expect(403);

    allow(&cluster, "reader", "default/more", "get core configmaps/history hidden").await;
    assert_eq!(story(&ask(&cluster, "reader", "history?name=another").await.json()), [""; 0]);
    for question in [&object, "history", "history?namespace=default&name=hidden&user=admin"] {
        assert_eq!(story(&ask(&cluster, "reader", question).await.expect(200).json()).len(), 3);
    }
}

#[tokio::test]
async fn a_stream_shows_only_what_the_caller_may_read_at_the_time() {
    let cluster = Cluster::start(&[]).await;
    for name in ["a", "b"] {
        let rules = format!("get core configmaps,configmaps/history {name}");
        allow(&cluster, "ann", &format!("default/{name}"), &rules).await;
    }
    let mut stream =
        cluster.admin.get("/keelson/history?watch=1").header("impersonate-user", "ann").lines().await;
    for name in ["hidden", "a"] {
        cluster.admin.create(CONFIG_MAPS, &config_map(name, "one")).await;
    }
    assert_eq!(tell(&stream.next().await.unwrap()), "created a");
    delete(&cluster.admin, "/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings/a").await;
    set_text(&cluster.admin, "a", "two").await;
    cluster.admin.create(CONFIG_MAPS, &config_map("b", "one")).await;
    assert_eq!(tell(&stream.next().await.unwrap()), "created b");
}

#[tokio::test]
async fn a_secrets_values_are_in_no_file_and_no_answer() {
    let cluster = on_disk(tempfile::tempdir().unwrap(), &[]).await;
    let (secrets, mut mock) = ("/api/v1/namespaces/default/secrets", add_webhook(&cluster, "secrets").await);
    let ([first, second, injected], encode) = (PLANTED, |text: &str| BASE64_STANDARD.encode(text));
    let applied = json::to_string(&value!({"stringData": {"password": first}}));
    let annotations = value!({"kubectl.kubernetes.io/last-applied-configuration": applied, "copy": first});
    let secret = value!({
        "metadata": {"name": "db", "annotations": annotations, "labels": {"hash": first}},
        "data": {"same": encode(first), "doomed": encode(first)}, "stringData": {"password": first},
    });
    let inject = format!(
        "[{{op: add, path: /data/token, value: '{}'}}, {{op: add, path: /metadata/annotations/note, value: {injected}}}]",
        encode(injected)
    );
    tokio::join!(cluster.admin.create(secrets, &secret), patch_next(&mut mock, "[]"));
    let path = format!("{secrets}/db");
    let change = format!(
        "{{metadata: {{annotations: {{copy: {second}}}}}, data: {{doomed: null}}, stringData: {{password: {second}}}}}"
    );
    let (updated, ()) = tokio::join!(merge(&cluster.admin, &path, &change), patch_next(&mut mock, &inject));
    delete(&cluster.admin, &path).await;

    let object = "history/object?resource=secrets&namespace=default&name=db";
    let history = page(&cluster, object).await;
    let update = "updated db data.doomed (not kept)> data.password (not kept)>(changed) data.token >(not kept) \
        metadata.annotations.copy (not kept)>(changed) metadata.annotations.note >(not kept)";
    assert_eq!(story(&history), ["created db", update, "deleted db"]);
    let marks = parse(
        "[{webhook: edit.example.com, configuration: edits, paths: [data.token, metadata.annotations.note]}]",
    );
    assert_eq!(items(&history, "items")[1].get("admission"), Some(&marks));

    let version = format!("{object}&revision={}", text(&updated, "metadata.resourceVersion"));
    let answers = value!([
        history,
        page(&cluster, "history?limit=1000").await,
        ask(&cluster, "", &version).await.expect(400).json(),
        run(&cluster, "history secret/db").await.1,
    ]);
    // That the search would find a value.
    cluster.admin.create(CONFIG_MAPS, &config_map("control", "Gh4Js8Kd2Lf6Pq0Wm9Ex3")).await;
    let directory = stop(cluster).await;
    assert!(files_have(directory.path(), "Gh4Js8Kd2Lf6Pq0Wm9Ex3"));
    for spelling in PLANTED.into_iter().flat_map(|value| [value.to_owned(), encode(value)]) {
        for part in [&spelling[..8], &spelling[12..20]] {
            assert_lacks(&answers, &[part]);
            assert!(!files_have(directory.path(), part), "{part}");
        }
    }
}

/// Gives ConfigMaps these providers: `identity`, or the name of a key.
fn encrypt(file: &std::path::Path, providers: &[&str]) -> String {
    let provider = |name: &&str| match *name {
        "identity" => value!({"identity": {}}),
        _ => {
            value!({"aesgcm": {"keys": [{"name": *name, "secret": BASE64_STANDARD.encode(format!("{name:32}"))}]}})
        }
    };
    let resources = value!([{"resources": ["configmaps"], "providers": providers.iter().map(provider).collect::<Vec<_>>()}]);
    let configuration = value!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": resources});
    fs::write(file, json::to_vec(&configuration)).unwrap();
    format!("--encryption-provider-config={}", file.display())
}

async fn rewrite_config_maps(cluster: &Cluster) {
    for item in items(&cluster.admin.get("/api/v1/configmaps").send().await.json(), "items") {
        let (namespace, name) = (text(item, "metadata.namespace"), text(item, "metadata.name"));
        merge(&cluster.admin, &format!("/api/v1/namespaces/{namespace}/configmaps/{name}"), "{}").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_history_follows_encryption_when_it_begins_and_when_keys_rotate() {
    let (directory, file) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let (root, [early, late, _]) = (directory.path().to_owned(), PLANTED);
    let cluster = on_disk(directory, &[]).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("early", early)).await;
    delete(&cluster.admin, &format!("{CONFIG_MAPS}/early")).await;
    let directory = stop(cluster).await;
    assert!(files_have(&root, early));

    let reloading = "--encryption-provider-config-automatic-reload";
    let cluster = on_disk(directory, &[&encrypt(file.path(), &["one", "identity"]), reloading]).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("late", late)).await;
    page(&cluster, "history").await;
    assert!(!files_have(&root, late));
    eventually(async || !files_have(&root, early)).await;
    assert!(files_have(&root, "k8s:enc:aesgcm:v1:one:"));

    encrypt(file.path(), &["two", "one", "identity"]);
    eventually(async || {
        rewrite_config_maps(&cluster).await;
        !files_have(&root, ":one:")
    })
    .await;
    rewrite_config_maps(&cluster).await;
    let cluster = on_disk(stop(cluster).await, &[&encrypt(file.path(), &["two"])]).await;
    for (name, value) in [("early", early), ("late", late)] {
        let history = page(&cluster, &config_map_named(name)).await;
        let creation = items(&history, "items").last().unwrap();
        assert_eq!(text(&items(creation, "changes")[0], "after"), value);
        assert!(!files_have(&root, value));
    }

    // Without its key a record still says who and when.
    let directory = stop(cluster).await;
    fs::remove_dir_all(root.join("data")).unwrap();
    let cluster = on_disk(directory, &[&encrypt(file.path(), &["three"])]).await;
    let history = page(&cluster, &config_map_named("early")).await;
    assert_eq!(story(&history), ["created early", "deleted early", "gap"]);
    let creation = items(&history, "items").last().unwrap();
    assert!(text(creation, "unreadable").contains("two") && text(creation, "user") == "admin", "{creation}");
}
