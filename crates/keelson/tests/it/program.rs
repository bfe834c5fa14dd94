//! The program: `up` and its directory, stopping, and refusing to start.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use keelson::{Config, Server};
use keelson_object::yaml;
use rcgen::{CertificateParams, KeyPair, date_time_ymd};

use crate::harness::{CONFIG_MAPS, Cluster, Endpoint, Process, Protocol, config_map, text};

#[tokio::test]
async fn up_resumes_after_a_kill_with_the_same_data_and_credentials() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("it's $a (dir)");
    let first = Process::up(&directory);
    assert_eq!(first.kubeconfig, directory.join("kubeconfig"));
    assert!(first.endpoint.address.ip().is_loopback());
    assert_eq!(fs::read_to_string(directory.join(".gitignore")).unwrap(), "*\n");
    for private in ["", "kubeconfig", "data", "pki", "pki/ca.key"] {
        assert_eq!(
            fs::metadata(directory.join(private)).unwrap().permissions().mode() & 0o077,
            0,
            "{private}"
        );
    }
    let created =
        first.endpoint.connect(Protocol::Http2).await.create(CONFIG_MAPS, &config_map("a", "kept")).await;
    let old_credentials = first.endpoint.clone();
    drop(first);

    let second = Process::up(&directory);
    let client =
        Endpoint { address: second.endpoint.address, ..old_credentials }.connect(Protocol::Http2).await;
    assert_eq!(client.get(&format!("{CONFIG_MAPS}/a")).send().await.json(), created);
}

#[tokio::test]
async fn the_first_request_after_a_restart_meets_the_stored_roles() {
    let directory = tempfile::tempdir().unwrap();
    let first = Process::up(directory.path());
    let binding = keelson_object::value!({
        "metadata": {"name": "ann"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": "ann"}]
    });
    let client = first.endpoint.connect(Protocol::Http2).await;
    client.create("/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings", &binding).await;
    drop(first);

    let second = Process::up(directory.path());
    let client = second.endpoint.connect(Protocol::Http2).await;
    for (user, code) in [("ann", 200), ("bob", 403)] {
        client.get(CONFIG_MAPS).header("impersonate-user", user).send().await.expect(code);
    }
}

#[tokio::test]
async fn up_renews_expired_and_damaged_certificates_for_the_same_keys() {
    let directory = tempfile::tempdir().unwrap();
    let old_credentials = Process::up(directory.path()).endpoint.clone();
    let pki = directory.path().join("pki");
    for name in ["ca", "admin"] {
        let key = KeyPair::from_pem(&fs::read_to_string(pki.join(format!("{name}.key"))).unwrap()).unwrap();
        assert_eq!(key.algorithm(), &rcgen::PKCS_ECDSA_P256_SHA256);
        let mut expired = CertificateParams::default();
        expired.not_after = date_time_ymd(2020, 1, 1);
        fs::write(pki.join(format!("{name}.crt")), expired.self_signed(&key).unwrap().pem()).unwrap();
    }
    fs::write(pki.join("apiserver.crt"), "").unwrap();

    let server = Process::up(directory.path());
    for endpoint in
        [server.endpoint.clone(), Endpoint { address: server.endpoint.address, ..old_credentials }]
    {
        endpoint.connect(Protocol::Http2).await.get(CONFIG_MAPS).send().await.expect(200);
    }
}

#[test]
fn up_does_not_hide_the_other_files_of_a_directory() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("notes"), "").unwrap();
    drop(Process::up(directory.path()));
    let ignored = fs::read_to_string(directory.path().join(".gitignore")).unwrap();
    for entry in fs::read_dir(&directory).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert_eq!(ignored.lines().any(|line| line == "*" || line == format!("/{name}")), name != "notes");
    }
}

#[test]
fn up_adds_to_the_files_that_a_directory_has() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name| directory.path().join(name);
    fs::write(path(".gitignore"), "/target\r\n/data\r\n*.o").unwrap();
    fs::write(path("lock"), "mine").unwrap();
    for _ in 0..2 {
        drop(Process::up(directory.path()));
        let ignored = fs::read_to_string(path(".gitignore")).unwrap();
        assert_eq!(ignored, "/target\r\n/data\r\n*.o\n/history\n/kubeconfig\n/lock\n/pki\n");
    }
    assert_eq!(fs::read_to_string(path("lock")).unwrap(), "mine");
}

#[tokio::test]
async fn up_keeps_what_a_user_put_in_the_kubeconfig() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("kubeconfig");
    let edited = "
        current-context: alice
        clusters: [{name: keelson, cluster: {server: 'https://127.0.0.1:1'}}]
        contexts:
        - {name: keelson, context: {cluster: keelson, user: keelson-admin, namespace: work}}
        - {name: alice, context: {cluster: keelson, user: alice}}
        users: [{name: keelson-admin}, {name: alice, user: {token: t}}]";
    fs::write(&path, edited).unwrap();

    let server = Process::up(directory.path());
    server.endpoint.connect(Protocol::Http2).await.get(CONFIG_MAPS).send().await.expect(200);
    let [before, after] = [edited.into(), fs::read(&path).unwrap()].map(|text| yaml::parse(&text).unwrap());
    for key in ["current-context", "contexts"] {
        assert_eq!(after.get(key), before.get(key));
    }
    let [before, after] = [&before, &after].map(|config| config.get("users").unwrap().as_list().unwrap());
    assert_eq!(after[1..], before[1..]);

    drop(server);
    fs::write(&path, "my notes").unwrap();
    check_refusal(directory.path(), "up --secure-port=0 --dir=.", "is not a kubeconfig");
    assert_eq!(fs::read_to_string(&path).unwrap(), "my notes");
}

#[tokio::test]
async fn up_allows_privileged_containers_unless_told_not_to() {
    let pod = r#"{"metadata": {"name": "p"}, "spec": {"containers": [
        {"name": "c", "image": "i", "securityContext": {"privileged": true}}]}}"#;
    for (flag, code) in [("", 201), ("--allow-privileged=false", 422)] {
        let cluster = Cluster::start(&["--disable-admission-plugins=ServiceAccount", flag]).await;
        let call = cluster.admin.request("POST", "/api/v1/namespaces/default/pods");
        let answer = call.body(pod).send().await.expect(code).json();
        assert_eq!(text(&answer, "message").contains("--allow-privileged"), code == 422);
    }
}

#[tokio::test]
async fn a_signal_ends_watches_cleanly() {
    let directory = tempfile::tempdir().unwrap();
    for (signal, protocol) in [("TERM", Protocol::Http2), ("INT", Protocol::Http1)] {
        let server = Process::up(directory.path());
        let client = server.endpoint.connect(protocol).await;
        let mut events = client.get("/api/v1/nodes?watch=1").lines().await;
        server.signal(signal);
        assert_eq!(events.next().await, None);
        assert!(server.exit().await.success());
    }
}

#[tokio::test]
async fn without_a_certificate_the_server_signs_its_own() {
    let directory = tempfile::tempdir().unwrap();
    let cert_dir = format!("--cert-dir={}", directory.path().display());
    let config =
        Config::from_flags([&cert_dir, "--secure-port=0", "--bind-address=127.0.0.1"]).unwrap().in_memory();
    let mut certificates = Vec::new();
    for _ in 0..2 {
        let server = Server::start(config.clone()).await.unwrap();
        let roots = fs::read(directory.path().join("apiserver.crt")).unwrap();
        let client = Endpoint::anonymous(server.address(), roots.clone()).connect(Protocol::Http2).await;
        let version = client.get("/version").send().await.expect(200).json();
        assert_eq!(text(&version, "gitVersion"), concat!("v1.34.3+keelson.", env!("CARGO_PKG_VERSION")));
        client.get(CONFIG_MAPS).send().await.expect(403);
        server.shutdown().await;
        certificates.push(roots);
    }
    assert_eq!(certificates[0], certificates[1]);
}

#[track_caller]
fn check_refusal(directory: &Path, arguments: &str, expected: &str) {
    let mut command = Command::new(Process::PROGRAM);
    let output =
        command.current_dir(directory).args(arguments.split(' ')).arg("--bind-address=127.0.0.1").output();
    let output = output.unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(
        (output.status.code(), error.lines().count(), output.stdout.len()),
        (Some(1), 1, 0),
        "{error}"
    );
    assert!(error.contains(expected) && error.contains("; "), "{error}");
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why_in_one_line() {
    let directory = tempfile::tempdir().unwrap();
    let here = directory.path();
    let running = Process::up(&here.join("busy"));
    let kubeconfig = fs::read(&running.kubeconfig).unwrap();
    let serve = |more| format!("--secure-port=0 --tls-cert-file=busy/pki/apiserver.crt {more}");
    let key = "--tls-private-key-file=busy/pki/apiserver.key";

    for (arguments, expected) in [
        (String::new(), "give --data-dir"),
        ("--peer-ca-file=ca.crt".into(), "--peer-ca-file is refused"),
        (format!("up --secure-port={}", running.endpoint.address.port()), "another --secure-port"),
        ("up --secure-port=0 --dir=busy".into(), "in use by another keelson"),
        ("up --secure-port=0 --dir=busy/kubeconfig/below".into(), "cannot create"),
        ("up --secure-port=0 --advertise-address=2001:db8::1".into(), "IP family"),
        ("--data-dir=d --tls-san=a.example".into(), "--tls-san is only for"),
        ("up --logging-format=json --vmodule=a=1".into(), "--vmodule works only"),
        ("up --secure-port=0 --controllers=nothing".into(), "--controllers"),
        ("up --secure-port=0 --enable-admission-plugins=Nothing".into(), "Nothing"),
        ("up --secure-port=0 --token-auth-file=missing".into(), "--token-auth-file"),
        ("up --secure-port=0 --proxy-client-cert-file=busy/pki/ca.crt".into(), "--proxy-client-key-file"),
        (serve(format!("{key} --data-dir=busy/data")), "in use by another process"),
        (serve("--data-dir=d --tls-private-key-file=missing".into()), "cannot read"),
        (serve("--data-dir=d --tls-private-key-file=busy/pki/ca.crt".into()), "holds no usable key"),
        (serve("--data-dir=d --tls-private-key-file=busy/pki/ca.key".into()), "is not the key of"),
    ] {
        check_refusal(here, &arguments, expected);
    }
    assert_eq!(fs::read(&running.kubeconfig).unwrap(), kubeconfig);

    drop(running);
    for file in fs::read_dir(here.join("busy/data")).unwrap() {
        fs::write(file.unwrap().path(), "garbage".repeat(1000)).unwrap();
    }
    check_refusal(here, "up --secure-port=0 --dir=busy", "damaged");
    fs::write(here.join("busy/pki/ca.key"), "garbage").unwrap();
    check_refusal(here, "up --secure-port=0 --dir=busy", "holds no usable key");
}

#[tokio::test]
async fn shutdown_frees_the_port() {
    let cluster = Cluster::start(&[]).await;
    cluster.local.shutdown().await;
    assert!(cluster.admin.get("/livez").try_send().await.is_err());
    std::net::TcpListener::bind(cluster.endpoint.address).unwrap();
}
