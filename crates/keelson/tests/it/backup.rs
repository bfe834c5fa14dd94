//! `keelson backup` and `keelson restore`, run as a user runs them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use keelson_object::value;

use crate::harness::{CONFIG_MAPS, Cluster, Endpoint, Process, Protocol, config_map, text};

/// Runs the program in `directory`, and looks for a phrase in what it says.
#[track_caller]
fn run(directory: &Path, line: &str, succeeds: bool, phrase: &str) {
    let output =
        Command::new(Process::PROGRAM).current_dir(directory).args(line.split(' ')).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() == succeeds && said.contains(phrase), "{line}: {said}");
}

#[tokio::test]
async fn a_restored_cluster_has_the_old_keys_and_objects_and_new_versions() {
    let root = tempfile::tempdir().unwrap();
    let (root, version) =
        (root.path(), |object: &_| text(object, "metadata.resourceVersion").parse::<u64>().unwrap());
    let first = Process::up(&root.join(".keelson"));
    let client = first.endpoint.connect(Protocol::Http2).await;
    let kept = client.create(CONFIG_MAPS, &config_map("kept", "text")).await;
    run(root, "backup copy", true, "keys and certificates");
    assert_eq!(fs::metadata(root.join("copy")).unwrap().permissions().mode() & 0o077, 0);
    let lost = version(&client.create(CONFIG_MAPS, &config_map("lost", "")).await);

    run(root, "restore copy --dir new", true, "Restored");
    let second = Process::up(&root.join("new"));
    let client = Endpoint { address: second.endpoint.address, ..first.endpoint.clone() }
        .connect(Protocol::Http2)
        .await;
    let restored = client.get(&format!("{CONFIG_MAPS}/kept")).send().await.expect(200).json();
    assert_eq!(
        (text(&restored, "metadata.uid"), text(&restored, "data.text")),
        (text(&kept, "metadata.uid"), "text")
    );
    assert!(version(&restored) > lost);
    client.get(&format!("{CONFIG_MAPS}/lost")).send().await.expect(404);
    for old in [version(&kept), lost] {
        let mut watch = client.get(&format!("{CONFIG_MAPS}?watch=1&resourceVersion={old}")).lines().await;
        assert_eq!(text(&watch.next().await.unwrap(), "object.reason"), "Expired");
    }
}

#[test]
fn nothing_is_overwritten_and_a_failure_leaves_no_file() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    let server = Process::up(&root.join("up"));
    drop(Process::up(&root.join("other")));
    run(root, "backup --dir up whole", true, "keys");
    run(root, "backup --kubeconfig up/kubeconfig bare", true, "Saved");
    fs::write(root.join("short"), &fs::read(root.join("whole")).unwrap()[..5000]).unwrap();
    for (line, phrase) in [
        ("backup --dir up whole", "exists already"),
        ("backup --dir up", "give a FILE"),
        ("backup --dir missing failed", "give the --dir of `keelson up`"),
        ("backup --data-dir up/data failed", "in use by another process"),
        ("backup --data-dir missing failed", "holds no store"),
        ("restore short --dir failed", "ends too soon"),
        ("restore up/kubeconfig --dir failed", "does not begin as a keelson backup"),
        ("restore whole --dir up", "in use by another process"),
        ("restore whole --dir other", "is not the backup's"),
        ("restore bare --data-dir other/data", "is not empty"),
    ] {
        run(root, line, false, phrase);
    }
    drop(server);
    run(root, "backup --dir up failed", false, "DIR/data, beside --dir=DIR");
    run(root, "backup --dir up missing/failed", false, "cannot write");
    run(root, "backup --dir up --data-dir up/data stopped", true, "keys");
    run(root, "restore stopped --data-dir data", true, "were left out");
    let mut names: Vec<_> = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["bare", "data", "other", "short", "stopped", "up", "whole"]);
}

#[tokio::test]
async fn a_backup_is_for_those_who_may_do_everything() {
    let cluster = Cluster::start(&[]).await;
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    let rules = value!([
        {"nonResourceURLs": ["*"], "verbs": ["*"]},
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}
    ]);
    cluster
        .admin
        .create(&format!("{rbac}/clusterroles"), &value!({"metadata": {"name": "reader"}, "rules": rules}))
        .await;
    for (role, code) in [("view", 403), ("reader", 403), ("cluster-admin", 200)] {
        let binding = value!({
            "metadata": {"generateName": "b"},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "User", "name": role}]
        });
        cluster.admin.create(&format!("{rbac}/clusterrolebindings"), &binding).await;
        cluster.admin.get("/keelson/backup").header("impersonate-user", role).send().await.expect(code);
    }
}
