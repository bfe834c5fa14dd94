//! The deletion of a namespace in which an aggregated server holds objects.

use super::*;

const NAMESPACE: &str = "/api/v1/namespaces/attic";

async fn delete_namespace(site: &Site) {
    site.cluster.admin.create("/api/v1/namespaces", &parse("metadata: {name: attic}")).await;
    site.cluster.admin.request("DELETE", NAMESPACE).send().await.expect(200);
}

/// Waits for a condition with this reason, and gives its message.
async fn complaint(site: &Site, reason: &str) -> String {
    let condition = |namespace: &Value| item(namespace, "status.conditions", "reason", reason);
    text(&condition(&site.until(NAMESPACE, JSON, |it| !condition(it).is_null()).await), "message").into()
}

async fn await_removal(site: &Site) {
    site.until(NAMESPACE, JSON, |answer| text(answer, "reason") == "NotFound").await;
}

#[tokio::test]
async fn an_api_that_cannot_be_asked_holds_the_namespace() {
    let site = Site::bare(&["--controllers=namespace-controller"]).await;
    site.register("v1", 100, 10).await;
    delete_namespace(&site).await;
    assert!(complaint(&site, "DiscoveryFailed").await.ends_with("toys.test/v1"));
    site.cluster.admin.request("DELETE", API_SERVICE).send().await.expect(200);
    await_removal(&site).await;
}

#[tokio::test]
async fn remote_objects_go_before_their_namespace() {
    const INSIDE: &str = "/apis/toys.test/v1/namespaces/attic";
    let mut site = Site::bare(&["--controllers=namespace-controller"]).await;
    let listed = "resources:
        - {name: kites, namespaced: true, verbs: [list, delete]}
        - {name: tops, namespaced: true, verbs: [list, delete, deletecollection]}
        - {name: gauges, namespaced: true, verbs: [list]}
        - {name: shops, verbs: [list, delete]}";
    site.answer(API, 200, JSON, listed);
    let kites = format!("{INSIDE}/kites");
    site.answer(&kites, 200, JSON, "items: [{metadata: {name: k, finalizers: [toys.test/string]}}]");
    site.connect().await;
    delete_namespace(&site).await;

    let mut lines = Vec::new();
    for _ in 0..2 {
        let received = site.next().await;
        lines.push(received.line().replace(INSIDE, ""));
        site.answer(received.request.uri().path(), 200, JSON, "items: []");
        received.reply(200, &[], r#"{"items":[]}"#);
    }
    lines.sort();
    assert_eq!(lines, ["DELETE /kites/k", "DELETE /tops"]);
    assert!(complaint(&site, "SomeResourcesRemain").await.contains("kites.toys.test has 1"));
    assert!(complaint(&site, "SomeFinalizersRemain").await.contains("toys.test/string"));

    site.answer(&kites, 200, JSON, "nonsense");
    assert!(complaint(&site, "ContentDeletionFailed").await.contains("v1.toys.test"));
    site.answer(&kites, 200, JSON, "kind: KiteList");
    await_removal(&site).await;
    assert!(site.unscripted.is_empty());
}
