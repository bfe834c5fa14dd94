//! Copies of a prepared test server.

use std::sync::LazyLock;

use keelson::{Snapshot, TestServer};
use keelson_object::value;

use super::{SHOP_WIDGETS, WIDGETS, call, endpoint, get, names, until};
use crate::harness::text;

const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: NAME},
    spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}";

/// Its server, and the runtime of the test that made it, are gone when others use it.
static PREPARED: LazyLock<Snapshot> = LazyLock::new(|| {
    let builder = TestServer::builder().emulated_version("1.33");
    builder.apply_yaml(WIDGETS).apply_yaml(SERVICE.replace("NAME", "web")).start().unwrap().snapshot()
});

async fn assert_is_whole(copy: &TestServer) {
    let selected = format!("{SHOP_WIDGETS}?labelSelector=rank=one&fieldSelector=spec.colour=red");
    assert_eq!(names(copy, &selected).await, ["first"]);
    let widget = value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": 11}});
    call(copy, "POST", SHOP_WIDGETS, Some(&widget)).await.expect(422);
    let error = copy.apply_yaml(SERVICE.replace("NAME", "rival")).await.unwrap_err().to_string();
    assert!(error.contains("already allocated"), "{error}");
}

#[tokio::test]
async fn copies_begin_alike_and_go_their_own_ways() {
    let [one, other] = [(); 2].map(|()| PREPARED.start().unwrap());
    let first = format!("{SHOP_WIDGETS}/first");
    assert_eq!(get(&one, &first).await, get(&other, &first).await);
    assert_eq!(text(&get(&one, "/version").await, "minor"), "33");
    assert_ne!(endpoint(&one).roots, endpoint(&other).roots);

    call(&one, "DELETE", "/api/v1/namespaces/shop", None).await.expect(200);
    until(async || names(&one, SHOP_WIDGETS).await.is_empty()).await;
    assert_is_whole(&other).await;
    assert_is_whole(&PREPARED.start().unwrap()).await;
    assert!(names(&one.snapshot().start().unwrap(), SHOP_WIDGETS).await.is_empty());
}

#[tokio::test]
async fn a_copy_publishes_its_own_authority() {
    let (original, path) =
        (TestServer::start().unwrap(), "/api/v1/namespaces/default/configmaps/kube-root-ca.crt");
    until(async || call(&original, "GET", path, None).await.code == 200).await;
    let copy = original.snapshot().start().unwrap();
    let roots = String::from_utf8(endpoint(&copy).roots).unwrap();
    until(async || get(&copy, path).await.at(["data", "ca.crt"]).unwrap().as_str() == Some(&roots)).await;
}

#[tokio::test]
async fn a_copy_can_be_the_next_release() {
    let copy = PREPARED.builder().emulated_version("1.34").start().unwrap();
    assert_eq!(text(&get(&copy, "/version").await, "minor"), "34");
    assert_is_whole(&copy).await;
}

#[tokio::test]
async fn a_saved_snapshot_and_a_backup_start_servers_and_damage_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("prepared");
    let from_file = || TestServer::builder().emulated_version("1.33").snapshot_file(&file).start();
    PREPARED.save(&file).unwrap();
    let (copy, original) = (from_file().unwrap(), PREPARED.start().unwrap());
    for path in [&format!("{SHOP_WIDGETS}/first"), "/api/v1/namespaces/default/services/web"] {
        assert_eq!(get(&copy, path).await, get(&original, path).await);
    }
    assert_is_whole(&copy).await;

    let backup = call(&copy, "GET", "/keelson/backup", None).await.expect(200).body;
    std::fs::write(&file, &backup).unwrap();
    assert_is_whole(&from_file().unwrap()).await;
    std::fs::write(&file, &backup[..backup.len() / 2]).unwrap();
    assert_eq!(
        from_file().unwrap_err().to_string(),
        format!("{file:?}: the backup is damaged: it ends too soon; use another copy")
    );
}
