//! The history of changes: what it shows, to whom, and for how long.

mod changes;
mod command;
mod keeping;
mod privacy;

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson::{Config, LocalCluster};
use keelson_object::{Value, json, value};
use tempfile::TempDir;

use super::rights::{ask, items, parse};
use crate::harness::{Authority, CONFIG_MAPS, Client, Cluster, Endpoint, Mock, Protocol, text};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const DEPLOYMENT: &str = "{metadata: {name: web}, spec: {selector: {matchLabels: {a: b}},
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: v0}]}}}}";
const WEB: &str = "history/object?group=apps&resource=deployments&namespace=default&name=web";

/// With its objects and its history in `directory`.
async fn on_disk(directory: TempDir, flags: &[&str]) -> Cluster {
    let config = Config::from_flags(["--secure-port=0", "--controllers="].iter().chain(flags)).unwrap();
    let local = LocalCluster::start(&directory, config).await.unwrap();
    let endpoint = Endpoint::from_kubeconfig(local.kubeconfig());
    Cluster { admin: endpoint.connect(Protocol::Http2).await, endpoint, local, directory }
}

async fn stop(Cluster { admin, local, directory, .. }: Cluster) -> TempDir {
    drop(admin);
    local.shutdown().await;
    directory
}

/// The question for one ConfigMap's history.
fn config_map_named(name: &str) -> String {
    format!("history/object?resource=configmaps&namespace=default&name={name}")
}

async fn merge(client: &Client, path: &str, patch: &str) -> Value {
    let call = client.request("PATCH", path).header("content-type", "application/merge-patch+json");
    call.body(json::to_vec(&parse(patch))).send().await.expect(200).json()
}

async fn set_text(client: &Client, name: &str, text: &str) -> Value {
    merge(client, &format!("{CONFIG_MAPS}/{name}"), &format!("{{data: {{text: '{text}'}}}}")).await
}

async fn delete(client: &Client, path: &str) {
    client.request("DELETE", path).send().await.expect(200);
}

async fn page(cluster: &Cluster, question: &str) -> Value {
    ask(cluster, "", question).await.expect(200).json()
}

/// The oldest first, each as `TYPE NAME` and a `PATH BEFORE>AFTER` for each change of an update.
fn story(page: &Value) -> Vec<String> {
    items(page, "items").iter().rev().map(tell).collect()
}

fn tell(item: &Value) -> String {
    let change = |change: &Value| {
        let side = |side| change.get(side).map(Value::to_string).unwrap_or_default().replace('"', "");
        format!(" {} {}>{}", text(change, "path"), side("before"), side("after"))
    };
    let changes = items(item, "changes").iter().filter(|_| text(item, "type") == "updated").map(change);
    format!("{} {}{}", text(item, "type"), text(item, "name"), changes.collect::<String>()).trim_end().into()
}

/// Text in which nothing repeats is left as it is by compression.
fn files_have(directory: &Path, wanted: &str) -> bool {
    let mut files = fs::read_dir(directory.join("history")).unwrap();
    // A file that is being written anew may be gone.
    files.any(|file| {
        let bytes = fs::read(file.unwrap().path()).unwrap_or_default();
        bytes.windows(wanted.len()).any(|part| part == wanted.as_bytes())
    })
}

/// The mutating webhook `edit.example.com`, for every write of `resource`.
async fn add_webhook(cluster: &Cluster, resource: &str) -> Mock {
    let authority = Authority::new();
    let mock = Mock::secure(authority.issue("127.0.0.1"), &authority).await;
    let configuration = format!(
        "{{metadata: {{name: edits}}, webhooks: [{{name: edit.example.com, admissionReviewVersions: [v1], sideEffects: None,
          clientConfig: {{url: 'https://127.0.0.1:{}/', caBundle: '{}'}},
          rules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [{resource}]}}]}}]}}",
        mock.port,
        BASE64_STANDARD.encode(authority.certificate.pem()),
    );
    let configurations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    cluster.admin.create(configurations, &parse(&configuration)).await;
    mock
}

/// Answers the webhook's next review with these operations.
async fn patch_next(mock: &mut Mock, operations: &str) {
    let mut call = mock.next().await;
    let (sent, patch) = (call.json().await, BASE64_STANDARD.encode(json::to_vec(&parse(operations))));
    let response = value!({"uid": text(&sent, "request.uid"), "allowed": true, "patchType": "JSONPatch", "patch": patch});
    let review =
        value!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    call.reply(200, &[], &json::to_string(&review));
}
