//! `TestServer`, as a test uses it. `tests/leaks.rs` shows that a dropped one leaves nothing.

mod manifests;
mod snapshots;

use std::time::Duration;

use bytes::Bytes;
use http::Response;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use keelson::{TestServer, TestService};
use keelson_object::{Value, json, value};
use tower_service::Service;

use crate::harness::{Answer, CONFIG_MAPS, Endpoint, Protocol, config_map, soon, text};

const WIDGETS: &str = include_str!("widgets.yaml");
const SHOP_WIDGETS: &str = "/apis/example.com/v1/namespaces/shop/widgets";

async fn begin(
    mut service: TestService,
    method: &str,
    path: &str,
    body: Option<&Value>,
) -> Result<Response<BoxBody<Bytes, hyper::Error>>, String> {
    let body = Full::new(Bytes::from(body.map(json::to_vec).unwrap_or_default()));
    let request = http::Request::builder().method(method).uri(path).body(body).unwrap();
    soon(service.call(request)).await.map_err(|error| error.to_string())
}

async fn call(server: &TestServer, method: &str, path: &str, body: Option<&Value>) -> Answer {
    let (head, body) = begin(server.service(), method, path, body).await.unwrap().into_parts();
    let body = soon(body.collect()).await.unwrap().to_bytes();
    Answer { code: head.status.as_u16(), headers: head.headers, body }
}

async fn get(server: &TestServer, path: &str) -> Value {
    call(server, "GET", path, None).await.expect(200).json()
}

async fn names(server: &TestServer, path: &str) -> Vec<String> {
    let list = get(server, path).await;
    list.get("items").unwrap().as_list().unwrap().iter().map(|it| text(it, "metadata.name").into()).collect()
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

fn endpoint(server: &TestServer) -> Endpoint {
    Endpoint::from_kubeconfig(server.kubeconfig_path().unwrap())
}

#[tokio::test]
async fn the_socket_and_the_service_reach_one_server_as_one_user() {
    let server = TestServer::start().unwrap();
    assert!(server.url().unwrap().starts_with("https://127.0.0.1:"));
    let client = endpoint(&server).connect(Protocol::Http2).await;
    client.create(CONFIG_MAPS, &config_map("a", "one")).await;
    assert_eq!(text(&get(&server, &format!("{CONFIG_MAPS}/a")).await, "data.text"), "one");

    let (reviews, empty) = ("/apis/authentication.k8s.io/v1/selfsubjectreviews", value!({}));
    let without_socket = call(&server, "POST", reviews, Some(&empty)).await.expect(201).json();
    assert_eq!(text(&without_socket, "status.userInfo.username"), "admin");
    assert_eq!(without_socket.get("status"), client.create(reviews, &empty).await.get("status"));
}

#[tokio::test]
async fn servers_share_neither_objects_nor_credentials_nor_metrics() {
    let [one, other] = [(); 2].map(|()| TestServer::start().unwrap());
    one.apply_yaml(WIDGETS).await.unwrap();
    assert_eq!(names(&one, SHOP_WIDGETS).await, ["first"]);
    call(&other, "GET", "/apis/example.com/v1", None).await.expect(404);
    for (server, has_widgets) in [(&one, true), (&other, false)] {
        let metrics = call(server, "GET", "/metrics", None).await.expect(200).body;
        assert_eq!(String::from_utf8_lossy(&metrics).contains("widgets"), has_widgets);
    }
    let stranger = Endpoint { identity: endpoint(&one).identity, ..endpoint(&other) };
    stranger.connect(Protocol::Http1).await.get(CONFIG_MAPS).send().await.expect(401);
    let misled = Endpoint { roots: endpoint(&one).roots, ..endpoint(&other) };
    assert!(misled.open(Protocol::Http1).await.is_err());
}

#[tokio::test]
async fn housekeeping_is_on_and_tokens_work() {
    let server = TestServer::builder().apply_yaml(WIDGETS).start().unwrap();
    let account = "/api/v1/namespaces/shop/serviceaccounts/default";
    until(async || call(&server, "GET", account, None).await.code == 200).await;
    let issued =
        call(&server, "POST", &format!("{account}/token"), Some(&value!({}))).await.expect(201).json();
    let client = Endpoint { identity: None, ..endpoint(&server) }.connect(Protocol::Http2).await;
    let bearer = format!("Bearer {}", text(&issued, "status.token"));
    client.get("/apis").header("Authorization", &bearer).send().await.expect(200);
    client.get(SHOP_WIDGETS).header("Authorization", &bearer).send().await.expect(403);

    call(&server, "DELETE", "/api/v1/namespaces/shop", None).await.expect(200);
    until(async || call(&server, "GET", "/api/v1/namespaces/shop", None).await.code == 404).await;
    assert!(names(&server, SHOP_WIDGETS).await.is_empty());
}

#[tokio::test]
async fn one_without_a_socket_serves_an_older_release() {
    let server = TestServer::builder().without_socket().emulated_version("1.28").start().unwrap();
    assert_eq!(text(&get(&server, "/version").await, "minor"), "28");
    assert!(server.url().is_err() && server.kubeconfig_path().is_err());
    assert!(server.kubeconfig().unwrap_err().to_string().starts_with("this server has no socket"));
}

#[tokio::test]
async fn a_drop_ends_watches_and_later_calls_say_why_they_fail() {
    let server = TestServer::start().unwrap();
    let service = server.service();
    let watch = begin(server.service(), "GET", "/api/v1/secrets?watch=true", None).await.unwrap();
    drop(server);
    _ = soon(watch.into_body().collect()).await;
    let error = begin(service, "GET", "/version", None).await.unwrap_err();
    assert!(error.starts_with("the TestServer has been dropped"), "{error}");
}

#[test]
fn flags_cannot_make_it_a_real_server() {
    for (flag, wanted) in [
        ("--data-dir=data", "a test server keeps its objects in memory"),
        ("--etcd-servers=http://127.0.0.1:1", "a test server keeps its objects in memory"),
        ("--encryption-provider-config=keys.yaml", "a test server keeps its objects in memory"),
        ("--bind-address=0.0.0.0", "a test server listens only on loopback"),
        ("--shutdown-delay-duration=1s", "a test server stops at once"),
        ("--cert-dir=keys", "a test server keeps its keys in memory"),
        ("--emulated-version=1.2", "--emulated-version"),
        ("--controllers=none", "there is no controller"),
    ] {
        let error = TestServer::builder().flags([flag]).start().unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}
