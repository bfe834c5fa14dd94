//! `keelson history`, as a user runs it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use keelson_object::{Value, json, yaml};
use tokio::task::spawn_blocking;

use super::{DEPLOYMENT, DEPLOYMENTS, delete, merge, set_text, story, tell};
use crate::auth::eventually;
use crate::harness::{CONFIG_MAPS, Cluster, Process, config_map, soon, text};
use crate::insight::rights::{create_namespaces, parse, run};

async fn printed(cluster: &Cluster, line: &str) -> String {
    let (code, printed, complaint) = run(cluster, line).await;
    assert_eq!(code, 0, "{complaint}");
    printed
}

async fn told(cluster: &Cluster, line: &str) -> Vec<String> {
    story(&json::parse(printed(cluster, &format!("{line} -o json")).await.as_bytes()).unwrap())
}

#[tokio::test]
async fn it_shows_who_changed_what_and_no_text_can_act() {
    let cluster = Cluster::start(&[]).await;
    let created = cluster.admin.create(DEPLOYMENTS, &parse(DEPLOYMENT)).await;
    let patch = r#"{metadata: {annotations: {note: "\e[2Jone\ntwo"}, labels: {a: b}}, spec: {replicas: 3}}"#;
    let call = cluster.admin.request("PATCH", &format!("{DEPLOYMENTS}/web?fieldManager=hand"));
    let call =
        call.header("content-type", "application/merge-patch+json").header("user-agent", "tool\u{9b}/1");
    let updated = call.body(json::to_vec(&parse(patch))).send().await.expect(200).json();
    delete(&cluster.admin, &format!("{DEPLOYMENTS}/web")).await;

    let shown = printed(&cluster, "history deploy/web").await;
    let update = format!(
        r#"Z  updated deployments.apps default/web, revision {} after {}
  by admin, with tool\u{{9b}}/1, as manager hand
  + metadata.annotations.note:
      +\u{{1b}}[2Jone
      +two
  + metadata.labels.a: "b"
  ~ spec.replicas: 1 -> 3

"#,
        text(&updated, "metadata.resourceVersion"),
        text(&created, "metadata.resourceVersion"),
    );
    let places = ["created deployments.apps", "  + spec:\n", &update, "deleted deployments.apps"]
        .map(|it| shown.find(it));
    assert!(places[0].is_some() && places.is_sorted() && !shown.contains(['\x1b', '\u{9b}']), "{shown}");
}

#[tokio::test]
async fn it_shows_a_namespace_a_type_or_the_cluster() {
    let cluster = Cluster::start(&[]).await;
    create_namespaces(&cluster, &["shop"]).await;
    cluster.admin.create("/api/v1/namespaces/shop/configmaps", &config_map("there", "")).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("here", "")).await;
    cluster.admin.create(DEPLOYMENTS, &parse(DEPLOYMENT)).await;
    for (line, expected) in [
        ("history --by admin", "here web"),
        ("history --limit 1", "web"),
        ("history -n shop", "shop there"),
        ("history cm", "here"),
        ("history cm -A --by admin", "there here"),
        ("history ns shop", "shop"),
        ("history cm/absent", ""),
    ] {
        assert_eq!(told(&cluster, line).await.join(" ").replace("created ", ""), expected, "{line}");
    }
    for (line, expected) in [
        ("history --revision 3", "needs one object"),
        ("history cm/here --revision 3 --follow", "prints one version"),
        ("history cm/here --revision 3", "no revision 3"),
        ("history cm/here -A", "one namespace"),
        ("history -f -o yaml", "give -o json"),
        ("history lease/a", "leaves out Leases"),
        ("history events", "leaves out Leases and Events"),
        ("history cm/here --namespace=", "is in a namespace"),
        ("history gadget/a", "no resource type"),
        ("history cm/here --as nobody", "cannot get resource \"configmaps/history\""),
    ] {
        let (code, printed, complaint) = run(&cluster, line).await;
        assert_eq!((code, printed.as_str(), complaint.lines().count()), (1, "", 1), "{line}");
        assert!(complaint.contains(expected), "{complaint}");
    }
}

#[tokio::test]
async fn it_can_be_brief_and_says_who_asked_for_a_deletion() {
    let (cluster, web) = (Cluster::start(&[]).await, format!("{DEPLOYMENTS}/web"));
    cluster.admin.create(DEPLOYMENTS, &parse(DEPLOYMENT)).await;
    merge(&cluster.admin, &web, "{metadata: {finalizers: [example.com/hold]}}").await;
    delete(&cluster.admin, &web).await;
    for replicas in 1..=5 {
        merge(&cluster.admin, &format!("{web}/status"), &format!("{{status: {{replicas: {replicas}}}}}"))
            .await;
    }
    let shown = printed(&cluster, "history deploy/web --brief --no-status --limit 2").await;
    let [update, deletion] = shown.lines().collect::<Vec<_>>()[..] else { panic!("{shown}") };
    assert!(update.contains("updated deployments.apps default/web"), "{shown}");
    assert!(deletion.contains("began to delete") && deletion.ends_with("by admin"), "{shown}");
    let (_, _, note) = run(&cluster, "history deploy/wbe").await;
    assert!(note.contains("No changes to deployments \"wbe\" in the namespace default"), "{note}");
}

/// Prints a revision and applies it, first over the changed object and then after its deletion.
async fn check_comes_back(
    cluster: &Cluster,
    kind: &str,
    collection: &str,
    object: &str,
    change: &str,
) -> Value {
    let created = cluster.admin.create(collection, &parse(object)).await;
    let (name, revision) = (text(&created, "metadata.name"), text(&created, "metadata.resourceVersion"));
    let path = format!("{collection}/{name}");
    let manifest = printed(cluster, &format!("history {kind}/{name} --revision {revision} -o yaml")).await;
    for word in ["uid", "resourceVersion", "managedFields", "creationTimestamp: \""] {
        assert!(!manifest.contains(word), "{manifest}");
    }
    let apply = async |code| {
        let call = cluster
            .admin
            .request("PATCH", &format!("{path}?fieldManager=undo&force=true&fieldValidation=Strict"));
        let call = call.header("content-type", "application/apply-patch+yaml");
        call.body(manifest.clone()).send().await.expect(code).json()
    };
    assert_ne!(merge(&cluster.admin, &path, change).await.get("spec"), created.get("spec"));
    assert_eq!(apply(200).await.get("spec"), created.get("spec"));
    delete(&cluster.admin, &format!("{path}?propagationPolicy=Background")).await;
    assert_ne!(text(&apply(201).await, "metadata.uid"), text(&created, "metadata.uid"));
    yaml::parse(manifest.as_bytes()).unwrap()
}

#[tokio::test]
async fn a_revision_can_be_applied_again() {
    let cluster = Cluster::start(&[]).await;
    let manifest =
        check_comes_back(&cluster, "deploy", DEPLOYMENTS, DEPLOYMENT, "{spec: {replicas: 9}}").await;
    assert_eq!(manifest.get("status"), None);
    let job = "{metadata: {name: a}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: b}]}}}}";
    check_comes_back(
        &cluster,
        "job",
        "/apis/batch/v1/namespaces/default/jobs",
        job,
        "{spec: {suspend: true}}",
    )
    .await;
    let service = "{metadata: {name: a}, spec: {type: NodePort, selector: {a: b}, ports: [{port: 80}]}}";
    let services = "/api/v1/namespaces/default/services";
    check_comes_back(&cluster, "svc", services, service, "{spec: {selector: {a: c}}}").await;
}

#[tokio::test]
async fn a_custom_resources_history_outlasts_its_definition() {
    let (cluster, definitions) =
        (Cluster::start(&[]).await, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
    let definition = "{metadata: {name: widgets.example.com}, spec: {group: example.com, scope: Namespaced,
        names: {plural: widgets, kind: Widget}, versions: [{name: v1, served: true, storage: true,
        schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}";
    cluster.admin.create(definitions, &parse(definition)).await;
    let widget =
        "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {size: 1}, status: {own: 1}}";
    let widgets = "/apis/example.com/v1/namespaces/default/widgets";
    let manifest = check_comes_back(&cluster, "widget", widgets, widget, "{spec: {size: 2}}").await;
    assert_eq!(manifest.get("status"), Some(&parse("{own: 1}")));

    let path = format!("{definitions}/widgets.example.com");
    delete(&cluster.admin, &path).await;
    eventually(async || cluster.admin.get(&path).send().await.code == 404).await;
    let expected = [
        "created a",
        "updated a spec.size 1>2",
        "updated a spec.size 2>1",
        "deleted a",
        "created a",
        "deleted a",
    ];
    assert_eq!(told(&cluster, "history widgets.example.com/a").await, expected);
}

struct Follower(Child);

impl Drop for Follower {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[tokio::test]
async fn it_follows_a_namespace() {
    let cluster = Cluster::start(&[]).await;
    create_namespaces(&cluster, &["other"]).await;
    cluster.admin.create(CONFIG_MAPS, &config_map("a", "0")).await;
    let mut command = Command::new(Process::PROGRAM);
    command
        .args(["history", "--follow", "-o", "json"])
        .env_clear()
        .env("KUBECONFIG", cluster.local.kubeconfig());
    let mut follower = Follower(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let (notes, output) = (follower.0.stderr.take().unwrap(), follower.0.stdout.take().unwrap());
    let note = soon(spawn_blocking(|| BufReader::new(notes).lines().next())).await.unwrap().unwrap().unwrap();
    assert!(note.starts_with("Following"), "{note}");

    set_text(&cluster.admin, "a", "1").await;
    cluster.admin.create("/api/v1/namespaces/other/configmaps", &config_map("b", "")).await;
    delete(&cluster.admin, &format!("{CONFIG_MAPS}/a")).await;
    let read = || {
        BufReader::new(output).lines().take(2).map(|it| tell(&json::parse(it.unwrap().as_bytes()).unwrap()))
    };
    let lines = soon(spawn_blocking(|| read().collect::<Vec<_>>())).await.unwrap();
    assert_eq!(lines, ["updated a data.text 0>1", "deleted a"]);
}

#[test]
fn it_works_under_run_and_leaves_no_file() {
    let temporary = tempfile::tempdir().unwrap();
    let mut command = Command::new(Process::PROGRAM);
    command
        .args(["run", "--", Process::PROGRAM, "history", "ns/default"])
        .env_clear()
        .env("TMPDIR", temporary.path());
    let shown = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(shown.contains("created namespaces default") && shown.contains("by system:apiserver"), "{shown}");
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}
