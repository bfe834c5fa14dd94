//! Aggregated APIs, against a mock server. Every address is on loopback.

mod availability;
mod documents;
mod namespaces;
mod proxy;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson_object::{Value, json, value, yaml};
use tokio::sync::mpsc;

use crate::harness::{Authority, Cluster, Mock, Received, soon, text};

const API_SERVICES: &str = "/apis/apiregistration.k8s.io/v1/apiservices";
const API_SERVICE: &str = "/apis/apiregistration.k8s.io/v1/apiservices/v1.toys.test";
const SERVICES: &str = "/api/v1/namespaces/default/services";
const SERVICE: &str = "/api/v1/namespaces/default/services/toys";
const API: &str = "/apis/toys.test/v1";
const KITES: &str = "/apis/toys.test/v1/namespaces/default/kites";
const JSON: &str = "application/json";
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// By path, the code, type and body of the answer.
type Script = HashMap<String, (u16, &'static str, String)>;

/// A cluster, and a server for the group `toys.test` behind the Service `default/toys`.
struct Site {
    cluster: Cluster,
    authority: Authority,
    port: u16,
    script: Arc<Mutex<Script>>,
    unscripted: mpsc::UnboundedReceiver<Received>,
}

impl Site {
    /// There is no Service or APIService yet.
    async fn bare(flags: &[&str]) -> Self {
        let (directory, authority) = (tempfile::tempdir().unwrap(), Authority::new());
        let (certificate, key) = authority.issue("keelson");
        let own_flags = [("cert", certificate.pem()), ("key", key.serialize_pem())].map(|(part, pem)| {
            let path = directory.path().join(part);
            std::fs::write(&path, pem).unwrap();
            format!("--proxy-client-{part}-file={}", path.display())
        });
        let own_flags =
            own_flags.iter().map(String::as_str).chain(["--service-cluster-ip-range=127.96.0.0/16"]);
        let cluster = Cluster::start(&own_flags.chain(flags.iter().copied()).collect::<Vec<_>>()).await;

        let mut mock = Mock::secure(authority.issue("toys.default.svc"), &authority).await;
        let (script, (others, unscripted)) = (Arc::<Mutex<Script>>::default(), mpsc::unbounded_channel());
        let site = Self { cluster, authority, port: mock.port, script: script.clone(), unscripted };
        for path in ["/apis", "/openapi/v2", "/openapi/v3"] {
            site.answer(path, 404, JSON, "{}");
        }
        site.answer(API, 200, JSON, "{kind: APIResourceList}");
        tokio::spawn(async move {
            loop {
                let received = mock.next().await;
                match script.lock().unwrap().get(received.request.uri().path()) {
                    _ if received.is_abandoned() => {}
                    Some((code, kind, body)) => received.reply(*code, &[("content-type", kind)], body),
                    None => _ = others.send(received),
                }
            }
        });
        site
    }

    async fn available(flags: &[&str]) -> Self {
        let site = Self::bare(flags).await;
        site.connect().await;
        site
    }

    async fn connect(&self) {
        let service = parse("{metadata: {name: toys}, spec: {type: ExternalName, externalName: 127.0.0.1}}");
        self.cluster.admin.create(SERVICES, &service).await;
        self.register("v1", 100, 10).await;
        self.await_reason("Passed").await;
    }

    async fn register(&self, version: &str, group_priority: i64, version_priority: i64) {
        let spec = value!({
            "group": "toys.test",
            "version": version,
            "groupPriorityMinimum": group_priority,
            "versionPriority": version_priority,
            "caBundle": BASE64_STANDARD.encode(self.authority.certificate.pem()),
            "service": {"namespace": "default", "name": "toys", "port": i64::from(self.port)},
        });
        let object = value!({"metadata": {"name": format!("{version}.toys.test")}, "spec": spec});
        self.cluster.admin.create(API_SERVICES, &object).await;
    }

    /// `body` is written in YAML, and sent in JSON.
    fn answer(&self, path: &str, code: u16, content_type: &'static str, body: &str) {
        self.script.lock().unwrap().insert(path.into(), (code, content_type, json::to_string(&parse(body))));
    }

    async fn next(&mut self) -> Received {
        soon(self.unscripted.recv()).await.unwrap()
    }

    async fn merge(&self, path: &str, patch: &str) {
        let call =
            self.cluster.admin.request("PATCH", path).header("content-type", "application/merge-patch+json");
        call.body(json::to_vec(&parse(patch))).send().await.expect(200);
    }

    /// A change to the Service brings a check.
    async fn check_again(&self) {
        let round = text(&self.get(SERVICE, JSON).await, "metadata.resourceVersion").to_owned();
        self.merge(SERVICE, &format!("metadata: {{labels: {{round: r{round}}}}}")).await;
    }

    async fn get(&self, path: &str, accept: &str) -> Value {
        self.cluster.admin.get(path).header("accept", accept).send().await.json()
    }

    async fn until(&self, path: &str, accept: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
        soon(async {
            loop {
                match self.get(path, accept).await {
                    document if is_ready(&document) => return document,
                    _ => tokio::time::sleep(Duration::from_millis(10)).await,
                }
            }
        })
        .await
    }

    /// Gives the Available condition.
    async fn await_reason(&self, reason: &str) -> Value {
        let available = |object: &Value| item(object, "status.conditions", "type", "Available");
        available(&self.until(API_SERVICE, JSON, |object| text(&available(object), "reason") == reason).await)
    }
}

fn parse(text: &str) -> Value {
    yaml::parse(text.as_bytes()).unwrap()
}

fn items<'a>(object: &'a Value, path: &str) -> &'a [Value] {
    object.at(path.split('.')).and_then(Value::as_list).unwrap_or_default()
}

/// The item of a list that has this text in a field, or null.
fn item(object: &Value, path: &str, field: &str, wanted: &str) -> Value {
    items(object, path).iter().find(|item| text(item, field) == wanted).cloned().unwrap_or_default()
}
