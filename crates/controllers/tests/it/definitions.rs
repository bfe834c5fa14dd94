//! Custom resources while their definition changes under them.

use keelson_object::{MAX_DEPTH, value};
use keelson_registry::{Request, WriteOptions};

use crate::cluster::Cluster;

const DEFINITION: &str = "customresourcedefinitions/widgets.example.com";

async fn define(cluster: &Cluster, scope: &str) {
    let schema = value!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let spec = value!({
        "group": "example.com", "scope": scope, "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
    });
    cluster.create(DEFINITION, &value!({"spec": spec}).to_string()).await;
}

#[tokio::test]
async fn a_slow_creation_does_not_reach_the_next_definition() {
    let cluster = Cluster::running("").await;
    define(&cluster, "Cluster").await;
    let routed = Request { name: "".into(), ..cluster.request("widgets/late") };
    cluster.delete(DEFINITION).await;
    cluster.loses(DEFINITION).await;
    define(&cluster, "Namespaced").await;

    let body = value!({"metadata": {"name": "late"}});
    let outcome = cluster.registry.create(&routed, body, &WriteOptions::default()).await;
    assert_eq!(outcome.err().map(|status| status.code), Some(404));
    cluster.create("widgets/default/timely", "{}").await;
}

#[tokio::test]
async fn the_deepest_object_is_readable_after_a_change_of_its_definition() {
    let cluster = Cluster::running("").await;
    define(&cluster, "Cluster").await;
    let deepest = (0..MAX_DEPTH).fold(value!(1), |inner, _| value!({"a": inner}));
    cluster.create("widgets/deep", &deepest.to_string()).await;
    cluster.merge(DEFINITION, "{spec: {names: {shortNames: [w]}}}").await;
    assert_eq!(cluster.field("widgets/deep", "metadata name"), "deep");
}
