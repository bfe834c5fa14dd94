//! Admission webhooks, against mocks whose every answer the test writes. Every address is on loopback.

mod custom;
mod failures;
mod mutating;
mod reaching;
mod reviews;

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson_object::{Value, json, patch, value, yaml};

use crate::harness::{Answer, Authority, CONFIG_MAPS, Cluster, Mock, Received, config_map, text};

const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1";
const MUTATING: &str = "mutatingwebhookconfigurations";
const VALIDATING: &str = "validatingwebhookconfigurations";

struct Site {
    cluster: Cluster,
    authority: Authority,
    port: u16,
}

impl Site {
    async fn start(flags: &[&str]) -> (Self, Mock) {
        Self::serving(flags, "127.0.0.1").await
    }

    /// The mock's certificate names `host`.
    async fn serving(flags: &[&str], host: &str) -> (Self, Mock) {
        let authority = Authority::new();
        let mock = Mock::secure(authority.issue(host), &authority).await;
        (Self { cluster: Cluster::start(flags).await, authority, port: mock.port }, mock)
    }

    /// Makes `hooks` the only webhooks of their kind. Each is a name, which is also its path, and how it
    /// differs from one for every write of a ConfigMap.
    async fn configure(&self, plural: &str, hooks: &[(&str, &str)]) {
        let hook = |(name, changes): &(&str, &str)| {
            let mut hook = parse(&format!(
                "{{name: {name}.example.com, admissionReviewVersions: [v1], sideEffects: None,
                  clientConfig: {{url: 'https://127.0.0.1:{}/{name}', caBundle: '{}'}},
                  rules: [{{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [configmaps]}}]}}",
                self.port,
                BASE64_STANDARD.encode(self.authority.certificate.pem()),
            ));
            patch::merge(&mut hook, &parse(&format!("{{{changes}}}"))).unwrap();
            hook
        };
        let collection = format!("{CONFIGURATIONS}/{plural}");
        self.send("DELETE", &collection, "{}").await.expect(200);
        let configuration =
            value!({"metadata": {"name": "only"}, "webhooks": hooks.iter().map(hook).collect::<Value>()});
        self.cluster.admin.create(&collection, &configuration).await;
    }

    async fn send(&self, method: &str, path: &str, body: &str) -> Answer {
        let call = self.cluster.admin.request(method, path).body(json::to_vec(&parse(body)));
        let media_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        call.header("content-type", media_type).send().await
    }

    /// Creates a ConfigMap in a dry run.
    async fn try_write(&self) -> Answer {
        self.send("POST", &format!("{CONFIG_MAPS}?dryRun=All"), &json::to_string(&config_map("a", "b"))).await
    }
}

/// A review that waits for its answer.
struct Review {
    call: Received,
    sent: Value,
}

impl Review {
    async fn next(mock: &mut Mock) -> Self {
        let mut call = mock.next().await;
        Self { sent: call.json().await, call }
    }

    fn text(&self, path: &str) -> &str {
        text(&self.sent, &format!("request.{path}"))
    }

    /// Allows the request, unless `response` says otherwise. Gives the AdmissionRequest.
    fn respond(self, response: &str) -> Value {
        let mut whole = value!({"uid": self.text("uid"), "allowed": true});
        patch::merge(&mut whole, &parse(&format!("{{{response}}}"))).unwrap();
        let review = value!({"apiVersion": text(&self.sent, "apiVersion"), "kind": "AdmissionReview", "response": whole});
        self.call.reply(200, &[], &json::to_string(&review));
        self.sent.get("request").unwrap().clone()
    }
}

/// Lets the one review that `write` causes have this response. Gives the answer and the AdmissionRequest.
async fn reviewed(write: impl Future<Output = Answer>, mock: &mut Mock, response: &str) -> (Answer, Value) {
    tokio::join!(write, async { Review::next(mock).await.respond(response) })
}

/// The part of a response that carries this patch, which is written in YAML.
fn patching(operations: &str) -> String {
    format!("patchType: JSONPatch, patch: '{}'", BASE64_STANDARD.encode(json::to_vec(&parse(operations))))
}

fn parse(text: &str) -> Value {
    // Under a key, because a document that starts with a brace is read as JSON.
    yaml::parse(format!("it: {text}").as_bytes()).unwrap().get("it").unwrap().clone()
}

#[track_caller]
fn assert_refused(answer: Answer, code: u16, phrases: &[&str]) {
    let status = answer.expect(code).json();
    for phrase in phrases {
        assert!(text(&status, "message").contains(phrase), "{status} lacks {phrase:?}");
    }
}
