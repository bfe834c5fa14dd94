//! Plays a script, a step on each line, in the namespace `default`.
//!
//! | Step | Does |
//! |---|---|
//! | `create PLURAL/NAME YAML` | Creates the least valid object of its kind, with the YAML merged in |
//! | `refuse PLURAL/NAME YAML = PHRASE` | The same, but the server must refuse it |
//! | `patch OBJECTS YAML`, `status OBJECTS YAML` | Sends a merge patch, to the objects or to their status |
//! | `delete OBJECTS`, `orphan OBJECTS` | Deletes them, with or without their dependents |
//! | `until OBJECTS FIELD... = VALUES` | Waits for these values, sorted and with `-` for none, and for writes to stop |
//! | `METHOD PATH [YAML] = CODE PHRASE` | Sends any request |
//!
//! OBJECTS is `PLURAL`, `PLURAL/NAME` or `PLURAL?LABELS`. A step of a FIELD is a key, an index, or the `type` of
//! an item. The values of one object are joined by commas. VALUES may also be `distinct`, or `~ PHRASE`.

use std::time::{Duration, Instant};

use keelson_object::{Value, json, patch, yaml};

use crate::harness::{Answer, Client, text};

const WORKLOAD: &str = "{spec: {selector: {matchLabels: {app: NAME}}, template: {metadata: {labels: {app: NAME}}, \
                        spec: {containers: [{name: main, image: v1}]}}}}";

/// Each kind's collection, and the least that is valid.
const KINDS: &[(&str, &str)] = &[
    ("/api/v1/namespaces", "{}"),
    ("/api/v1/nodes", "{}"),
    ("/api/v1/persistentvolumes", "{spec: {accessModes: [ReadWriteOnce], hostPath: {path: /NAME}}}"),
    ("/api/v1/IN/configmaps", "{}"),
    ("/api/v1/IN/endpoints", "{}"),
    ("/api/v1/IN/events", "{}"),
    (
        "/api/v1/IN/persistentvolumeclaims",
        "{spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
    ),
    ("/api/v1/IN/pods", "{metadata: {labels: {app: NAME}}, spec: {containers: [{name: main, image: v1}]}}"),
    ("/api/v1/IN/resourcequotas", "{}"),
    ("/api/v1/IN/serviceaccounts", "{}"),
    ("/api/v1/IN/services", "{spec: {selector: {app: NAME}, ports: [{port: 443}]}}"),
    ("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", "{}"),
    ("/apis/apiregistration.k8s.io/v1/apiservices", "{}"),
    ("/apis/apps/v1/IN/controllerrevisions", "{}"),
    ("/apis/apps/v1/IN/daemonsets", WORKLOAD),
    ("/apis/apps/v1/IN/deployments", WORKLOAD),
    ("/apis/apps/v1/IN/replicasets", WORKLOAD),
    ("/apis/apps/v1/IN/statefulsets", WORKLOAD),
    (
        "/apis/batch/v1/IN/jobs",
        "{spec: {template: {metadata: {labels: {app: NAME}}, \
         spec: {restartPolicy: Never, containers: [{name: main, image: v1}]}}}}",
    ),
    ("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", "{}"),
    ("/apis/discovery.k8s.io/v1/IN/endpointslices", "{}"),
    ("/apis/policy/v1/IN/poddisruptionbudgets", "{spec: {selector: {matchLabels: {app: NAME}}}}"),
];

pub(super) async fn play_file(client: &Client, name: &str) {
    let path = format!("{}/tests/it/pretend/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    play(client, name, &std::fs::read_to_string(path).unwrap()).await;
}

pub(super) async fn play(client: &Client, name: &str, script: &str) {
    for (line, number) in script.lines().map(str::trim).zip(1..) {
        if !line.is_empty()
            && !line.starts_with('#')
            && let Err(found) = step(client, line).await
        {
            panic!("{name}, line {number}: {line}\nfound: {found}");
        }
    }
}

async fn step(client: &Client, line: &str) -> Result<(), String> {
    let (line, wanted) = line.split_once(" =").map_or((line, ""), |(line, wanted)| (line, wanted.trim()));
    let (verb, line) = line.split_once(' ').unwrap();
    let (subject, rest) = line.split_once(' ').unwrap_or((line, ""));
    let send = async |method, path: &str, body: &Value| {
        let media = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let call = client.request(method, path).header("content-type", media);
        if body.is_null() { call } else { call.body(json::to_vec(body)) }.send().await
    };
    match verb {
        "until" => until(client, subject, rest, wanted).await,
        "create" | "refuse" => {
            let ((collection, least), name) = (kind(subject), subject.split_once('/').unwrap().1);
            let mut object = parse(&least.replace("NAME", name));
            for more in [&format!("{{metadata: {{name: {name}}}}}"), rest] {
                patch::merge(&mut object, &parse(more)).unwrap();
            }
            let answer = send("POST", &collection, &object).await;
            judge(&answer, (answer.code == 201) == (verb == "create"), wanted)
        }
        "patch" | "status" | "delete" | "orphan" => {
            let (method, tail) = match verb {
                "patch" => ("PATCH", ""),
                "status" => ("PATCH", "/status"),
                "orphan" => ("DELETE", "?propagationPolicy=Orphan"),
                _ => ("DELETE", "?propagationPolicy=Background"),
            };
            let (_, objects) = list(client, subject).await;
            for object in &objects {
                let path = format!("{}/{}{tail}", kind(subject).0, text(object, "metadata.name"));
                let answer = send(method, &path, &parse(rest)).await;
                judge(&answer, answer.code < 300, "")?;
            }
            if objects.is_empty() { Err("no object".into()) } else { Ok(()) }
        }
        method => {
            let (code, phrase) = wanted.split_once(' ').unwrap_or((wanted, ""));
            let answer = send(method, subject, &parse(rest)).await;
            judge(&answer, answer.code.to_string() == code, phrase)
        }
    }
}

async fn until(client: &Client, objects: &str, fields: &str, wanted: &str) -> Result<(), String> {
    let (deadline, mut last_revision) = (Instant::now() + Duration::from_secs(60), String::new());
    loop {
        let (revision, objects) = list(client, objects).await;
        let row = |object| fields.split(' ').map(|path| field(object, path)).collect::<Vec<_>>().join(",");
        let mut found: Vec<_> = objects.iter().map(row).collect();
        found.sort();
        let is_right = match wanted.strip_prefix("~ ") {
            Some(phrase) => !found.is_empty() && found.iter().all(|value| value.contains(phrase)),
            None if wanted == "distinct" => {
                found.len() > 1 && found.windows(2).all(|two| two[0] != two[1] && two[0] != "-")
            }
            None => found.join(" ") == wanted,
        };
        if is_right && revision == last_revision {
            return Ok(());
        }
        if Instant::now() > deadline {
            return Err(format!("{} at revision {revision}, after {last_revision}", found.join(" ")));
        }
        last_revision = revision;
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

fn judge(answer: &Answer, has_right_code: bool, phrase: &str) -> Result<(), String> {
    let body = String::from_utf8_lossy(&answer.body);
    if has_right_code && body.contains(phrase) { Ok(()) } else { Err(format!("{} {body}", answer.code)) }
}

/// The server's revision, and the objects.
async fn list(client: &Client, objects: &str) -> (String, Vec<Value>) {
    let query = match (objects.split_once('?'), objects.split_once('/')) {
        (Some((_, labels)), _) => format!("labelSelector={labels}"),
        (_, Some((_, name))) => format!("fieldSelector=metadata.name={name}"),
        _ => String::new(),
    };
    let list = client.get(&format!("{}?{query}", kind(objects).0)).send().await.expect(200).json();
    let items = list.get("items").and_then(Value::as_list).unwrap_or_default();
    (text(&list, "metadata.resourceVersion").into(), items.into())
}

fn kind(objects: &str) -> (String, &'static str) {
    let plural = objects.split(['/', '?']).next();
    let (collection, least) = KINDS.iter().find(|(path, _)| path.rsplit('/').next() == plural).unwrap();
    (collection.replace("IN", "namespaces/default"), least)
}

/// A key may itself hold dots.
fn field(value: &Value, path: &str) -> String {
    if path.is_empty() {
        return value.as_str().map_or_else(|| value.to_string(), String::from);
    }
    let ends = path.match_indices('.').map(|(end, _)| end).chain([path.len()]);
    let mut steps = ends.map(|end| (&path[..end], path.get(end + 1..).unwrap_or_default()));
    let below = steps.find_map(|(step, rest)| {
        let child = match (value.as_list(), step.parse::<usize>()) {
            (Some(items), Ok(index)) => items.get(index),
            (Some(items), _) => items.iter().find(|item| text(item, "type") == step),
            _ => value.get(step),
        };
        Some(field(child?, rest))
    });
    below.unwrap_or_else(|| "-".into())
}

fn parse(text: &str) -> Value {
    if text.is_empty() { Value::Null } else { yaml::parse(text.as_bytes()).unwrap() }
}
