//! Pretend nodes. Most of their behaviour is in the scripts beside this file.

mod script;

use std::io::ErrorKind;
use std::os::unix::net::UnixListener;

use keelson::{Config, LocalCluster, Server, TestServer};
use script::{play, play_file};

use crate::harness::{Cluster, Endpoint, Protocol, text};

async fn check(name: &str, flags: &[&str]) {
    let server = TestServer::builder().nodes(3).flags(flags).start().unwrap();
    let client = Endpoint::from_kubeconfig(server.kubeconfig_path().unwrap()).connect(Protocol::Http2).await;
    play_file(&client, name).await;
}

macro_rules! scripts {
    ($($name:ident),+) => {$(
        #[tokio::test]
        async fn $name() {
            check(stringify!($name), &[]).await;
        }
    )+};
}
scripts!(
    nodes,
    scheduling,
    pods,
    replica_sets,
    deployments,
    stateful_sets,
    daemon_sets,
    jobs,
    services,
    volumes,
    refusals
);

#[tokio::test]
async fn both_ip_families() {
    check("dual_stack", &["--service-cluster-ip-range=127.96.0.0/24,fd00::/112"]).await;
}

#[tokio::test]
async fn an_older_release() {
    check("jobs", &["--emulated-version=1.28"]).await;
}

/// Whatever the server dials would arrive at the egress proxy.
#[tokio::test]
async fn nothing_pretend_is_dialled() {
    let directory = tempfile::tempdir().unwrap();
    let (socket, file) = (directory.path().join("proxy"), directory.path().join("egress.yaml"));
    let proxy = UnixListener::bind(&socket).unwrap();
    let connection = format!("{{proxyProtocol: HTTPConnect, transport: {{uds: {{udsName: {socket:?}}}}}}}");
    let networks =
        ["cluster", "controlplane"].map(|name| format!("{{name: {name}, connection: {connection}}}"));
    let head = "apiVersion: apiserver.k8s.io/v1beta1\nkind: EgressSelectorConfiguration";
    std::fs::write(&file, format!("{head}\negressSelections: [{}]", networks.join(", "))).unwrap();

    check("dialling", &[&format!("--egress-selector-config-file={}", file.display())]).await;
    proxy.set_nonblocking(true).unwrap();
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
async fn a_restart_keeps_the_pods_of_the_nodes_that_remain() {
    let directory = tempfile::tempdir().unwrap();
    for (nodes, script) in [
        (
            "--nodes=3",
            "create deployments/web {spec: {replicas: 3}}
             patch nodes/pretend-1 {metadata: {labels: {disk: fast}}}
             until deployments/web status.readyReplicas = 3",
        ),
        (
            "--nodes=2",
            "until nodes metadata.labels.disk = - fast
             until pods spec.nodeName = pretend-1 pretend-1 pretend-2
             until pods status.podIP = distinct
             until deployments/web status.readyReplicas = 3",
        ),
    ] {
        let config = Config::from_flags(["--secure-port=0", nodes]).unwrap();
        let local = LocalCluster::start(&directory, config).await.unwrap();
        play(&Endpoint::from_kubeconfig(local.kubeconfig()).connect(Protocol::Http2).await, nodes, script)
            .await;
        local.shutdown().await;
    }
}

#[tokio::test]
async fn the_workload_loops_can_be_left_to_a_controller_manager() {
    let cluster = Cluster::start(&["--nodes=1", "--controllers=serviceaccount"]).await;
    let script = "create deployments/web {}
                  create pods/alone {}
                  until pods status.phase = Running
                  until replicasets metadata.name =";
    play(&cluster.admin, "no loops", script).await;
}

#[tokio::test]
async fn they_are_off_unless_asked_for() {
    let cluster = Cluster::start(&["--controllers=*"]).await;
    let script = "create deployments/web {}
                  until nodes metadata.name =
                  until replicasets metadata.name =";
    play(&cluster.admin, "off", script).await;
}

#[tokio::test]
async fn a_real_cluster_takes_no_notice_of_the_label() {
    let directory = tempfile::tempdir().unwrap();
    let tokens = directory.path().join("tokens.csv");
    std::fs::write(&tokens, "secret,admin,1,system:masters\n").unwrap();
    let flags = [
        format!("--cert-dir={}", directory.path().display()),
        format!("--token-auth-file={}", tokens.display()),
        "--bind-address=127.0.0.1".into(),
        "--secure-port=0".into(),
    ];
    let server = Server::start(Config::from_flags(flags).unwrap().in_memory()).await.unwrap();
    let roots = std::fs::read(directory.path().join("apiserver.crt")).unwrap();
    let client = Endpoint::anonymous(server.address(), roots).connect(Protocol::Http2).await;
    let ask = |method, path| client.request(method, path).header("Authorization", "Bearer secret");

    // It has no address, so nothing is dialled.
    let node = r#"{"metadata": {"name": "liar", "labels": {"keelson/pretend-node": "true"}}}"#;
    ask("POST", "/api/v1/nodes").body(node).send().await.expect(201);
    let refusal = ask("GET", "/api/v1/nodes/liar/proxy/metrics").send().await.json();
    assert!(text(&refusal, "message").contains("no preferred addresses"), "{refusal}");
}

#[tokio::test]
async fn mistakes() {
    let config = |flags: &[&str]| Config::from_flags(["--secure-port=0"].iter().chain(flags)).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let on_etcd = config(&["--nodes=1", "--etcd-servers=http://127.0.0.1:1"]);
    for (error, wanted) in [
        (Server::start(config(&["--nodes=1"]).in_memory()).await.err(), "--nodes is only for tests"),
        (LocalCluster::start(&directory, on_etcd).await.err(), "leave out --nodes or --etcd-servers"),
        (TestServer::builder().nodes(5001).start().err(), "give a number from 0 to 5000"),
        (TestServer::builder().flags(["--controllers=job"]).start().err(), "give --nodes"),
    ] {
        let error = error.unwrap().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}
