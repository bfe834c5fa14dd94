//! Authentication, authorization and TLS, with the files that configure them.

mod certificates;
mod mistakes;
mod oidc;
mod own_paths;
mod tls;
mod webhooks;

use std::path::PathBuf;
use std::time::Duration;

use keelson_object::{Value, json};
use tempfile::TempDir;

use crate::harness::{Answer, Client, Cluster, Endpoint, Protocol, soon, text};

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Saves the text as an editor on Windows might, and gives its path.
    fn write(&self, name: &str, text: &str) -> String {
        std::fs::write(self.path("draft"), format!("\u{feff}\n{text}\n\n").replace('\n', "\r\n")).unwrap();
        std::fs::rename(self.path("draft"), self.path(name)).unwrap();
        self.path(name).to_str().unwrap().into()
    }

    /// A flag that names a file with this text.
    fn flag(&self, name: &str, text: &str) -> String {
        format!("--{name}={}", self.write(name, text))
    }
}

fn config_file(kind: &str, fields: &str) -> String {
    format!("apiVersion: apiserver.config.k8s.io/v1\nkind: {kind}Configuration\n{fields}")
}

fn kubeconfig(port: u16) -> String {
    format!("clusters:\n- cluster: {{server: 'http://127.0.0.1:{port}/review'}}")
}

async fn stranger(cluster: &Cluster) -> Client {
    Endpoint { identity: None, ..cluster.endpoint.clone() }.connect(Protocol::Http2).await
}

async fn get_as(client: &Client, token: &str, path: &str) -> Answer {
    client.get(path).header("authorization", &format!("Bearer {token}")).send().await
}

/// The user in one line, or the status code.
async fn who(client: &Client, token: &str) -> String {
    let review = client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews").body("{}");
    let answer = review.header("authorization", &format!("Bearer {token}")).send().await;
    let Some(user) = answer.json().at(["status", "userInfo"]).cloned() else {
        return answer.code.to_string();
    };
    let rest =
        ["uid", "groups", "extra"].map(|field| user.get(field).map(json::to_string)).into_iter().flatten();
    let words: Vec<_> = [text(&user, "username").to_owned()].into_iter().chain(rest).collect();
    words.join(" ").replace('"', "").replace("system:", "")
}

fn parse(yaml: &str) -> Value {
    keelson_object::yaml::parse(yaml.as_bytes()).unwrap()
}

pub(crate) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn token_and_policy_files_are_reloaded() {
    let folder = Folder::new();
    let policy = |user| format!(r#"{{"user": "{user}", "resource": "pods", "readonly": true}}"#);
    let files = |user: &str| {
        [
            folder.flag("token-auth-file", &format!("{user}-token,{user},1")),
            folder.flag("authorization-policy-file", &policy(user.to_owned())),
        ]
    };
    let [tokens, policies] = files("ann");
    let cluster = Cluster::start(&[&tokens, &policies, "--authorization-mode=ABAC"]).await;
    let client = stranger(&cluster).await;
    get_as(&client, "ann-token", "/api/v1/pods").await.expect(200);
    let refusal = get_as(&client, "ann-token", "/api/v1/secrets").await.expect(403).json();
    assert!(text(&refusal, "message").ends_with("No policy matched."));

    files("bob");
    eventually(async || get_as(&client, "bob-token", "/api/v1/pods").await.code == 200).await;
    get_as(&client, "ann-token", "/api/v1/pods").await.expect(401);
}

#[tokio::test]
async fn anonymous_requests_are_limited_to_the_listed_paths() {
    let file = config_file("Authentication", "anonymous: {enabled: true, conditions: [{path: /livez}]}");
    let folder = Folder::new();
    let cluster = Cluster::start(&[&folder.flag("authentication-config", &file)]).await;
    let client = stranger(&cluster).await;
    for (path, code) in [("/livez", 200), ("/livez?verbose", 200), ("/livez/ping", 401), ("/version", 401)] {
        client.get(path).send().await.expect(code);
    }
}
