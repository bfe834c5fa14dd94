//! Cluster IPs and node ports under racing writers.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use keelson_object::{Value, value};

use crate::harness::{Cluster, text};

const SERVICES: &str = "/api/v1/namespaces/default/services";

/// Tries to create `count` NodePort Services at once, and gives those that were created.
async fn race(cluster: &Cluster, count: usize) -> Vec<Value> {
    let create = async |index| {
        let name = format!("racer-{index}");
        let service =
            value!({"metadata": {"name": name}, "spec": {"type": "NodePort", "ports": [{"port": 80}]}});
        cluster.admin.request("POST", SERVICES).body(service.to_string()).send().await
    };
    let answers = join_all((0..count).map(create)).await;
    answers.iter().filter(|answer| answer.code == 201).map(|answer| answer.json()).collect()
}

/// Twice over, exactly `capacity` of many racers are served, each with an address and a port of its own.
async fn check(flags: &[&str], capacity: usize) {
    let cluster = Cluster::start(flags).await;
    for _ in 0..2 {
        let winners = race(&cluster, 40).await;
        let addresses: BTreeSet<_> = winners.iter().map(|service| text(service, "spec.clusterIP")).collect();
        let ports: BTreeSet<_> =
            winners.iter().map(|service| service.at(["spec", "ports"]).unwrap().to_string()).collect();
        assert_eq!((winners.len(), addresses.len(), ports.len()), (capacity, capacity, capacity));

        let records = cluster.admin.get("/apis/networking.k8s.io/v1/ipaddresses").send().await.json();
        let with_the_servers_own = capacity + 1;
        assert_eq!(records.get("items").and_then(Value::as_list).unwrap().len(), with_the_servers_own);
        let racers = format!("{SERVICES}?fieldSelector=metadata.name!%3Dkubernetes");
        cluster.admin.request("DELETE", &racers).send().await.expect(200);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn addresses_run_out_first() {
    check(&["--service-cluster-ip-range=10.96.0.0/28"], 13).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn ports_run_out_first() {
    check(&["--service-node-port-range=30000-30019"], 20).await;
}

#[tokio::test]
async fn a_port_cannot_take_its_own_health_check_port() {
    let cluster = Cluster::start(&[]).await;
    let spec = value!({
        "type": "LoadBalancer", "externalTrafficPolicy": "Local", "healthCheckNodePort": 30077,
        "ports": [{"port": 80, "nodePort": 30078}],
    });
    cluster.admin.create(SERVICES, &value!({"metadata": {"name": "a"}, "spec": spec})).await;
    let patch = value!({"spec": {"ports": [{"port": 80, "nodePort": 30077}]}}).to_string();
    let call = cluster.admin.request("PATCH", &format!("{SERVICES}/a")).body(patch);
    let status = call.header("content-type", "application/merge-patch+json").send().await.expect(422).json();
    assert!(text(&status, "message").contains("already allocated"), "{status}");
}
