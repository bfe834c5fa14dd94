//! Faults that a test asks for.

use std::time::Duration;

use keelson::{Config, Fault, TestServer};
use keelson_object::{Value, json, value};

use crate::harness::{Answer, CONFIG_MAPS, Client, Endpoint, Lines, Protocol, config_map, soon, text};

const FOR_EVER: Duration = Duration::from_secs(1 << 20);

async fn connect(server: &TestServer) -> Client {
    Endpoint::from_kubeconfig(server.kubeconfig_path().unwrap()).connect(Protocol::Http2).await
}

async fn start() -> (TestServer, Client) {
    let server = TestServer::start().unwrap();
    let client = connect(&server).await;
    (server, client)
}

async fn put(client: &Client, object: &Value) -> Answer {
    let path = format!("{CONFIG_MAPS}/{}", text(object, "metadata.name"));
    client.request("PUT", &path).body(json::to_vec(object)).send().await
}

async fn expect_expiry(mut watch: Lines) {
    let event = watch.next().await.unwrap();
    assert_eq!((text(&event, "type"), text(&event, "object.reason")), ("ERROR", "Expired"));
    assert!(text(&event, "object.message").starts_with("too old resource version: "));
    assert_eq!(event.at(["object", "code"]), Some(&value!(410)));
    assert!(watch.next().await.is_none());
}

#[tokio::test]
async fn a_conflict_is_the_real_one_and_writes_nothing() {
    let (server, client) = start().await;
    let stale = client.create(CONFIG_MAPS, &config_map("a", "first")).await;
    let current = put(&client, &config_map("a", "second")).await.expect(200).json();
    let real = put(&client, &stale).await.expect(409);

    let fault = server.faults().add(Fault::conflict().resource("configmaps").times(2)).unwrap();
    put(&client, &config_map("missing", "")).await.expect(404);
    for _ in 0..2 {
        assert_eq!(put(&client, &config_map("a", "third")).await.expect(409).body, real.body);
    }
    assert_eq!(client.get(&format!("{CONFIG_MAPS}/a")).send().await.json(), current);
    put(&client, &config_map("a", "third")).await.expect(200);
    assert_eq!(fault.strikes(), 2);
}

#[tokio::test]
async fn only_the_chosen_clients_are_throttled_until_that_is_cleared() {
    let (server, client) = start().await;
    let as_agent = |agent| client.get(CONFIG_MAPS).header("user-agent", agent).send();
    let as_user = |user| {
        client
            .get(CONFIG_MAPS)
            .header("impersonate-user", user)
            .header("impersonate-group", "system:masters")
            .send()
    };
    let by_agent = server.faults().add(Fault::throttle(7).user_agent("operator/")).unwrap();
    server.faults().add(Fault::throttle(0).user("ann")).unwrap();

    let answer = as_agent("operator/v1").await.expect(429);
    assert_eq!(answer.header("retry-after"), "7");
    assert_ne!(answer.header("x-kubernetes-pf-flowschema-uid"), "");
    assert_eq!(as_user("ann").await.expect(429).header("retry-after"), "0");
    as_agent("kubectl/v1").await.expect(200);
    as_user("bob").await.expect(200);
    client.get("/api/v1").header("user-agent", "operator/v1").send().await.expect(200);

    by_agent.clear();
    as_agent("operator/v1").await.expect(200);
    assert_eq!(server.faults().list().len(), 1);
    server.faults().clear();
    as_user("ann").await.expect(200);
    assert_eq!(by_agent.strikes(), 1);
}

#[tokio::test]
async fn a_delay_lasts_until_it_is_over_or_cleared_or_the_request_times_out() {
    let (server, client) = start().await;
    let (pause, began) = (Duration::from_millis(30), std::time::Instant::now());
    server.faults().add(Fault::delay(pause).times(1)).unwrap();
    client.get(CONFIG_MAPS).send().await.expect(200);
    assert!(began.elapsed() >= pause);

    let hold = server.faults().add(Fault::delay(FOR_EVER).verb("create")).unwrap();
    let (object, path) = (config_map("a", ""), format!("{CONFIG_MAPS}/a"));
    let hurried = client.request("POST", &format!("{CONFIG_MAPS}?timeout=10ms")).body(json::to_vec(&object));
    assert_eq!(text(&hurried.send().await.expect(504).json(), "reason"), "Timeout");
    let meanwhile = async {
        soon(hold.struck(2)).await;
        client.get(&path).send().await.expect(404);
        hold.clear();
    };
    tokio::join!(client.create(CONFIG_MAPS, &object), meanwhile);

    // Nor does one keep the server from stopping.
    let hold = server.faults().add(Fault::delay(FOR_EVER)).unwrap();
    let stop = async {
        soon(hold.struck(1)).await;
        soon(tokio::task::spawn_blocking(|| drop(server))).await.unwrap();
    };
    _ = tokio::join!(client.get(&path).try_send(), stop);
}

#[tokio::test]
async fn watches_expire_whether_open_or_new() {
    let (server, client) = start().await;
    let created = client.create(CONFIG_MAPS, &config_map("a", "")).await;
    let from_list = format!("{CONFIG_MAPS}?watch=1&fieldSelector=metadata.name=a");
    let from_revision = format!("{from_list}&resourceVersion={}", text(&created, "metadata.resourceVersion"));
    let open = client.get(&from_revision).lines().await;
    let mut other = client.get(&from_list.replace("=a", "=b")).lines().await;

    let fault = server.faults().add(Fault::expire(Duration::ZERO).name("a").times(3)).unwrap();
    expect_expiry(open).await;
    put(&client, &config_map("a", "unseen")).await.expect(200);
    expect_expiry(client.get(&from_revision).lines().await).await;
    let mut listing = client.get(&from_list).lines().await;
    assert_eq!(text(&listing.next().await.unwrap(), "type"), "ADDED");
    expect_expiry(listing).await;
    assert_eq!(fault.strikes(), 3);

    let late = server.faults().add(Fault::expire(FOR_EVER)).unwrap();
    let mut spared = client.get(&from_revision).lines().await;
    assert_eq!(text(&spared.next().await.unwrap(), "type"), "MODIFIED");
    client.create(CONFIG_MAPS, &config_map("b", "")).await;
    assert_eq!(text(&other.next().await.unwrap(), "type"), "ADDED");
    server.faults().add(Fault::expire(Duration::from_millis(10))).unwrap();
    expect_expiry(spared).await;
    assert_eq!(late.strikes(), 0);
}

#[tokio::test]
async fn a_seed_repeats_a_run() {
    let prepared = TestServer::builder().fault(Fault::throttle(0).rate(0.5)).start().unwrap().snapshot();
    let run = async |seed, others| {
        let server = prepared.builder().fault_seed(seed).start().unwrap();
        let (client, mut codes) = (connect(&server).await, Vec::new());
        for _ in 0..24 {
            codes.push(client.get("/api/v1/namespaces/default").send().await.code);
            for _ in 0..others {
                client.get("/api/v1/namespaces/kube-system").send().await;
            }
        }
        codes
    };
    let first = run(1, 0).await;
    assert!(first.contains(&200) && first.contains(&429));
    assert_eq!(run(1, 2).await, first);
    assert_ne!(run(2, 0).await, first);
}

#[tokio::test]
async fn manifests_and_housekeeping_are_spared() {
    let shop = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";
    let builder = TestServer::builder().fault(Fault::conflict()).apply_yaml(shop).apply_yaml(shop);
    let server = builder.fault(Fault::throttle(1).verb("create").verb("patch").verb("list")).start().unwrap();
    let client = connect(&server).await;
    let mut watch = client.get("/api/v1/namespaces?watch=1&fieldSelector=metadata.name=shop").lines().await;
    client.request("DELETE", "/api/v1/namespaces/shop").send().await.expect(200);
    while text(&watch.next().await.unwrap(), "type") != "DELETED" {}
    assert_eq!(server.faults().list().iter().map(|fault| fault.strikes()).collect::<Vec<_>>(), [0, 0]);
}

#[test]
fn mistakes_and_other_modes_are_refused() {
    let error = TestServer::builder().fault(Fault::conflict().verb("get")).start().unwrap_err().to_string();
    assert!(error.starts_with("the fault conflict,verb=get: "), "{error}");
    for flag in ["--fault=conflict", "--fault-seed=1"] {
        assert!(Config::from_flags([flag]).unwrap_err().to_string().contains("unknown flag"));
    }
}
