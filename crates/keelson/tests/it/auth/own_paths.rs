//! Nothing that a cluster starts with opens a path under `/keelson/`, but `cluster-admin`.

use keelson_object::{Value, value};

use super::stranger;
use crate::harness::{Cluster, text};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
/// The second stands for any that is added later.
const PATHS: [&str; 4] = ["/keelson/backup", "/keelson/later", "/keelson/", "/%6beelson/backup"];

#[tokio::test]
async fn no_default_role_but_cluster_admin_opens_them() {
    let cluster = Cluster::start(&[]).await;
    let roles = cluster.admin.get(&format!("{RBAC}/clusterroles")).send().await.json();
    let roles = roles.get("items").and_then(Value::as_list).unwrap();
    assert!(roles.len() > 50);
    // One user holds them all.
    for role in roles.iter().map(|role| text(role, "metadata.name")).filter(|role| *role != "cluster-admin") {
        let binding = value!({
            "metadata": {"generateName": "b"},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "User", "name": "system:node:a"}]
        });
        cluster.admin.create(&format!("{RBAC}/clusterrolebindings"), &binding).await;
    }
    let ask = |method, path| {
        let call = cluster.admin.request(method, path).header("impersonate-user", "system:node:a");
        call.header("impersonate-group", "system:nodes").send()
    };
    ask("GET", "/metrics").await.expect(200);
    for method in ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] {
        for path in PATHS {
            assert_eq!(ask(method, path).await.code, 403, "{method} {path}");
        }
    }
    // The roles allow all under these, so nothing may tidy a path once it is authorized.
    for path in ["/openapi/../keelson/backup", "/healthz/%2e%2e/keelson/backup"] {
        ask("GET", path).await.expect(404);
    }
}

#[tokio::test]
async fn a_stranger_is_refused() {
    for (flag, code) in [
        ("--anonymous-auth=true", 403),
        ("--anonymous-auth=false", 401),
        ("--authorization-mode=AlwaysAllow", 401),
    ] {
        let cluster = Cluster::start(&[flag]).await;
        for path in PATHS {
            assert_eq!(stranger(&cluster).await.get(path).send().await.code, code, "{flag} {path}");
        }
    }
}
