//! What single flags change about serving.

use std::process::Command;

use keelson::{Config, LocalCluster};
use keelson_object::json;

use crate::harness::{CONFIG_MAPS, Cluster, Endpoint, Mock, Process, Protocol, config_map, text};

#[tokio::test]
async fn browsers_get_cors_and_hsts_headers() {
    let cluster = Cluster::start(&[
        r"--cors-allowed-origins=//app\.example(:|$)",
        "--strict-transport-security-directives=max-age=60,preload",
    ])
    .await;
    let stranger = Endpoint { identity: None, ..cluster.endpoint.clone() }.connect(Protocol::Http2).await;
    for (method, origin, code, is_allowed) in [
        ("OPTIONS", "https://app.example:8443", 204, true),
        ("GET", "https://app.example", 403, true),
        ("OPTIONS", "https://app.example.other.example", 403, false),
    ] {
        let answer = stranger.request(method, CONFIG_MAPS).header("origin", origin).send().await.expect(code);
        assert_eq!(answer.header("access-control-allow-origin"), if is_allowed { origin } else { "" });
        assert_eq!(answer.header("access-control-allow-headers").contains("Authorization"), is_allowed);
        assert_eq!(answer.header("strict-transport-security"), "max-age=60; preload");
    }
}

#[tokio::test]
async fn a_goaway_spares_the_open_requests() {
    let cluster = Cluster::start(&["--goaway-chance=0.02"]).await;
    let client = cluster.endpoint.connect(Protocol::Http2).await;
    let mut events = client.get(&format!("{CONFIG_MAPS}?watch=1")).lines().await;
    // The chance that so many all pass is below 1e-17.
    let mut answered = 0;
    while client.get("/livez").try_send().await.is_ok() {
        answered += 1;
        assert!(answered < 2000, "no GOAWAY came");
    }
    cluster.endpoint.connect(Protocol::Http1).await.create(CONFIG_MAPS, &config_map("a", "")).await;
    assert_eq!(text(&events.next().await.unwrap(), "object.metadata.name"), "a");
}

#[tokio::test]
async fn documents_name_the_external_host_and_the_given_version() {
    let cluster = Cluster::start(&["--external-hostname=api.example:443", "--version=v1.34.3-ours.1"]).await;
    for (path, expected) in [
        ("/api", r#""api.example:443""#),
        ("/.well-known/openid-configuration", "https://api.example:443/openid/v1/jwks"),
        ("/version", r#""v1.34.3-ours.1""#),
    ] {
        let body = cluster.admin.get(path).send().await.expect(200).body;
        assert!(str::from_utf8(&body).unwrap().contains(expected), "{body:?}");
    }
    cluster.admin.get("/logs/").send().await.expect(404);
}

#[tokio::test]
async fn two_servers_can_share_a_port() {
    let first = Cluster::start(&["--permit-port-sharing"]).await;
    let port = format!("--secure-port={}", first.endpoint.address.port());
    for (flag, starts) in [("", false), ("--permit-port-sharing", true)] {
        let directory = tempfile::tempdir().unwrap();
        let config = Config::from_flags([&port, flag]).unwrap().in_memory();
        assert_eq!(LocalCluster::start(&directory, config).await.is_ok(), starts);
    }
}

#[tokio::test]
async fn without_the_garbage_collector_a_deletion_leaves_no_finalizer() {
    let path = format!("{CONFIG_MAPS}/a");
    for (flag, code) in [("", 200), ("--enable-garbage-collector=false", 404)] {
        let cluster = Cluster::start(&[flag]).await;
        cluster.admin.create(CONFIG_MAPS, &config_map("a", "")).await;
        cluster.admin.request("DELETE", &format!("{path}?propagationPolicy=Orphan")).send().await.expect(200);
        cluster.admin.get(&path).send().await.expect(code);
    }
}

#[tokio::test]
async fn admission_control_replaces_the_default_plugins() {
    let cluster = Cluster::start(&["--admission-control=AlwaysPullImages"]).await;
    // NamespaceLifecycle and ServiceAccount would each refuse it.
    let pod = r#"{"metadata": {"name": "p"}, "spec": {"containers": [{"name": "c", "image": "i:1"}]}}"#;
    let call = cluster.admin.request("POST", "/api/v1/namespaces/missing/pods").body(pod);
    let created = call.send().await.expect(201).json();
    let container = &created.at(["spec", "containers"]).unwrap().as_list().unwrap()[0];
    assert_eq!(text(container, "imagePullPolicy"), "Always");
}

#[tokio::test]
async fn an_issuer_is_reached_through_the_proxy_of_the_environment() {
    let (mut proxy, directory) = (Mock::plain().await, tempfile::tempdir().unwrap());
    let setup =
        format!("unset no_proxy NO_PROXY && export HTTPS_PROXY=http://ann:s3cret@127.0.0.1:{}", proxy.port);
    let flags = "--oidc-issuer-url=https://issuer.invalid --oidc-client-id=c";
    let _server = Process::up_with(&setup, flags, directory.path());
    let connect = proxy.next().await;
    assert_eq!(connect.line(), "CONNECT issuer.invalid:443");
    assert_eq!(connect.header("proxy-authorization"), "Basic YW5uOnMzY3JldA==");
}

#[test]
fn a_log_in_json_says_in_json_why_the_start_failed() {
    let output = Command::new(Process::PROGRAM).arg("--logging-format=json").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let lines = str::from_utf8(&output.stderr).unwrap().lines();
    let lines = Vec::from_iter(lines.map(|line| json::parse(line.as_bytes()).unwrap()));
    assert!(text(lines.last().unwrap(), "err").contains("--data-dir"), "{lines:?}");
}
