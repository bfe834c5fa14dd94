//! Roles and bindings in a line each, and questions asked as another user.

use std::process::Command;

use keelson_object::{Value, json, value, yaml};

use crate::harness::{Answer, Cluster, Process, text};

pub(super) fn parse(text: &str) -> Value {
    // Under a key, because a document that starts with a brace is read as JSON.
    yaml::parse(format!("it: {text}").as_bytes()).unwrap().get("it").unwrap().clone()
}

pub(super) fn items<'a>(value: &'a Value, path: &str) -> &'a [Value] {
    value.at(path.split('.')).and_then(Value::as_list).unwrap_or_default()
}

pub(super) async fn create_namespaces(cluster: &Cluster, names: &[&str]) {
    for name in names {
        cluster.admin.create("/api/v1/namespaces", &value!({"metadata": {"name": *name}})).await;
    }
}

/// Of the four RBAC kinds.
pub(super) fn collection(object: &Value) -> String {
    let plural = text(object, "kind").to_lowercase() + "s";
    match text(object, "metadata.namespace") {
        "" => format!("/apis/rbac.authorization.k8s.io/v1/{plural}"),
        namespace => format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/{plural}"),
    }
}

/// `place` is `NAMESPACE/NAME`, or a name alone for the cluster's own.
async fn create(cluster: &Cluster, kind: &str, place: &str, mut object: Value) {
    let (namespace, name) = place.split_once('/').unwrap_or(("", place));
    let fields = object.ensure_map();
    fields.insert("kind", if namespace.is_empty() { format!("Cluster{kind}") } else { kind.into() });
    fields.insert("metadata", value!({"namespace": namespace, "name": name}));
    cluster.admin.create(&collection(&object), &object).await;
}

/// Each rule is `VERBS GROUPS RESOURCES [NAMES]` or `VERBS PATHS`, with semicolons between them.
pub(super) async fn role(cluster: &Cluster, place: &str, rules: &str) {
    let rule = |rule: &str| {
        let words: Vec<_> = rule.split_whitespace().collect();
        let fields: &[&str] = match words.len() {
            2 => &["verbs", "nonResourceURLs"],
            _ => &["verbs", "apiGroups", "resources", "resourceNames"],
        };
        let list = |word: &&str| word.split(',').map(|it| it.trim_start_matches("core")).collect::<Value>();
        Value::Map(fields.iter().copied().zip(words.iter().map(list)).collect())
    };
    create(cluster, "Role", place, value!({"rules": rules.split(';').map(rule).collect::<Value>()})).await;
}

/// `role` is `KIND NAME`. Each subject is `KIND NAME` or `ServiceAccount NAMESPACE/NAME`, with commas between.
pub(super) async fn bind(cluster: &Cluster, place: &str, role: &str, subjects: &str) {
    let subject = |subject: &str| {
        let (kind, name) = subject.trim().split_once(' ').unwrap();
        let (namespace, name) = name.split_once('/').unwrap_or(("", name));
        value!({"kind": kind, "namespace": namespace, "name": name})
    };
    let ((kind, name), subjects) = (role.split_once(' ').unwrap(), subjects.split(',').map(subject));
    let binding = value!({"roleRef": {"kind": kind, "name": name}, "subjects": subjects.collect::<Value>()});
    create(cluster, "RoleBinding", place, binding).await;
}

/// Binds a role of the same name, with these rules, to one user.
pub(super) async fn allow(cluster: &Cluster, user: &str, place: &str, rules: &str) {
    role(cluster, place, rules).await;
    let role =
        place.split_once('/').map_or(format!("ClusterRole {place}"), |(_, name)| format!("Role {name}"));
    bind(cluster, place, &role, &format!("User {user}")).await;
}

/// As the administrator, if `caller` is empty.
pub(super) async fn ask(cluster: &Cluster, caller: &str, question: &str) -> Answer {
    let call = cluster.admin.get(&format!("/keelson/{question}"));
    if caller.is_empty() { call } else { call.header("impersonate-user", caller) }.send().await
}

/// Runs the program with the administrator's kubeconfig. Gives the exit code, stdout and stderr.
pub(super) async fn run(cluster: &Cluster, line: &str) -> (i32, String, String) {
    let mut command = Command::new(Process::PROGRAM);
    command.args(line.split(' ')).env_clear().env("KUBECONFIG", cluster.local.kubeconfig());
    let output = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[track_caller]
pub(super) fn assert_lacks(answer: &Value, words: &[&str]) {
    let answer = json::to_string(answer);
    words.iter().for_each(|word| assert!(!answer.contains(word), "{word} is in {answer}"));
}
