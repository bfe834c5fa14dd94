//! Garbage collection, over graphs of ConfigMaps.
//!
//! `b>a` says that `b` is owned by `a`, `b>a!` that it also blocks `a`, and `b#` that a finalizer
//! holds `b`. In an outcome, `b~` is being deleted.

use keelson_registry::Propagation::{self, Background, Foreground, Orphan};
use keelson_registry::{Filter, metadata};

use crate::cluster::Cluster;

fn path(name: &str) -> String {
    format!("configmaps/n/{name}")
}

async fn build(cluster: &Cluster, graph: &str) {
    let nodes: Vec<Vec<_>> = graph.split(' ').map(|node| node.split('>').collect()).collect();
    for node in &nodes {
        let body = if node[0].ends_with('#') { "{metadata: {finalizers: [example.com/hold]}}" } else { "{}" };
        cluster.create(&path(&node[0][..1]), body).await;
    }
    for node in &nodes {
        let references = node[1..].iter().map(|owner| {
            let (name, blocks) = (&owner[..1], owner.ends_with('!'));
            let uid = cluster.field(&path(name), "metadata uid");
            format!("{{apiVersion: v1, kind: ConfigMap, name: {name}, uid: '{uid}', blockOwnerDeletion: {blocks}}}")
        });
        let references = references.collect::<Vec<_>>().join(",");
        cluster
            .merge(&path(&node[0][..1]), &format!("{{metadata: {{ownerReferences: [{references}]}}}}"))
            .await;
    }
}

fn outcome(cluster: &Cluster) -> String {
    let objects = cluster.registry.objects();
    let nodes = objects.list(objects.catalog().require("", "configmaps").unwrap(), Filter::in_namespace("n"));
    let nodes = nodes.map(|stored| {
        let object = stored.to_value();
        let owners =
            metadata(&object).owner_references().iter().map(|owner| format!(">{}", owner.name().get()));
        let mark = if metadata(&object).deletion_timestamp().is_set() { "~" } else { "" };
        format!("{}{mark}{}", stored.name(), owners.collect::<String>())
    });
    nodes.collect::<Vec<_>>().join(" ")
}

/// The graph, the objects to delete, how, and what is left.
const CASES: [(&str, &str, Propagation, &str); 14] = [
    ("a b>a c>b! d", "a", Background, "d"),
    ("a b c>a>b", "a", Background, "b c>b"),
    ("a# b>a", "a", Background, "a~ b>a"),
    ("a>b b>a", "a", Background, ""),
    ("a b>x c>x>a", "", Background, "a c>a"),
    ("a b>a! c>b d>a>b", "a", Orphan, "b c>b d>b"),
    ("a b>a! c>b! d>a", "a", Foreground, ""),
    ("a b>a! c#>b!", "a", Foreground, "a~ b~>a c~>b"),
    ("a b#>a", "a", Foreground, "b~>a"),
    ("a b c>a!>b", "a", Foreground, "b c>b"),
    ("a>a!", "a", Foreground, ""),
    ("a>c! b>a! c>b!", "a", Foreground, ""),
    ("a#>b! b#>a!", "ab", Foreground, "a~>b b~>a"),
    ("a>b! b>a! c#>a!", "a", Foreground, "a~>b c~>a"),
];

#[tokio::test]
async fn graphs() {
    let check = async |(graph, deleted, propagation, wanted): (&str, &str, _, &str), starts_late: bool| {
        let mut cluster = Cluster::new("garbagecollector");
        if !starts_late {
            cluster.start().await;
        }
        build(&cluster, graph).await;
        for name in deleted.chars() {
            cluster.delete_with(&path(&name.to_string()), Some(propagation)).await;
        }
        if starts_late {
            cluster.start().await;
        }
        cluster.settles(|| format!("{graph}: {}", outcome(&cluster)), format!("{graph}: {wanted}")).await;
    };
    for case in CASES {
        check(case, false).await;
        check(case, true).await;
    }
}

#[tokio::test]
async fn an_owner_goes_when_its_dependent_goes_or_stops_blocking() {
    for change in ["{metadata: {finalizers: null}}", "{metadata: {ownerReferences: null}}"] {
        let cluster = Cluster::running("garbagecollector").await;
        build(&cluster, "a b#>a!").await;
        cluster.delete_with(&path("a"), Some(Foreground)).await;
        cluster.settles(|| outcome(&cluster), "a~ b~>a").await;
        cluster.merge(&path("b"), change).await;
        cluster.loses(&path("a")).await;
    }
}

#[tokio::test]
async fn an_owner_goes_after_a_blocker_that_knew_only_its_uid() {
    let cluster = Cluster::running("garbagecollector").await;
    build(&cluster, "a").await;
    let uid = cluster.field(&path("a"), "metadata uid");
    let reference =
        format!("{{apiVersion: v1, kind: Widget, name: a, uid: '{uid}', blockOwnerDeletion: true}}");
    cluster.create(&path("b"), &format!("{{metadata: {{ownerReferences: [{reference}]}}}}")).await;
    cluster.delete_with(&path("a"), Some(Foreground)).await;
    cluster.settles(|| outcome(&cluster), "a~ b>a").await;
    cluster.delete(&path("b")).await;
    cluster.loses(&path("a")).await;
}

#[tokio::test]
async fn an_owner_is_looked_for_only_where_it_can_be() {
    let cluster = Cluster::running("garbagecollector").await;
    cluster.create("configmaps/n/owner", "{}").await;
    cluster.create("nodes/owner", "{}").await;
    let [map, node] = ["configmaps/n/owner", "nodes/owner"].map(|path| cluster.field(path, "metadata uid"));
    let cases = [
        ("secrets/n/of-node", "Node", &*node, true),
        ("secrets/n/of-unknown-kind", "Widget", "x", true),
        ("nodes/of-namespaced", "ConfigMap", "x", true),
        ("secrets/n/of-namesake", "ConfigMap", "x", false),
        ("secrets/other/of-foreign", "ConfigMap", &map, false),
    ];
    for (path, kind, uid, _) in cases {
        let reference = format!("{{apiVersion: v1, kind: {kind}, name: owner, uid: {uid}}}");
        cluster.create(path, &format!("{{metadata: {{ownerReferences: [{reference}]}}}}")).await;
    }
    cluster.settles(|| cases.map(|case| cluster.get(case.0).is_some()), cases.map(|case| case.3)).await;
}
