//! Namespaces, aggregated roles and protected volumes.

use crate::cluster::{Cluster, certificate};

const NAMESPACE: &str = "namespaces/n";
const ACCOUNT: &str = "serviceaccounts/n/default";
const ROOT_CA: &str = "configmaps/n/kube-root-ca.crt";
const HELD: &str = "{metadata: {finalizers: [example.com/hold]}}";
const RELEASE: &str = "{metadata: {finalizers: null}}";

fn pod(more: &str) -> String {
    format!("{{spec: {{containers: [{{name: c, image: i}}], {more}}}}}")
}

#[tokio::test]
async fn a_namespace_is_furnished_and_stays_so() {
    let mut cluster = Cluster::running("*").await;
    let (ours, theirs) = (cluster.config.root_ca.clone(), certificate(3000));
    cluster.create(NAMESPACE, "{}").await;
    for _ in 0..2 {
        cluster.settles_on(ACCOUNT, "metadata name", "default").await;
        cluster.settles_on(ROOT_CA, "data ca.crt", &ours).await;
        cluster.delete(ACCOUNT).await;
        cluster.delete(ROOT_CA).await;
    }
    cluster.settles_on(ROOT_CA, "data ca.crt", &ours).await;
    for (written, wanted) in [("", &ours), (&*theirs, &theirs)] {
        cluster.merge(ROOT_CA, &format!("{{data: {{ca.crt: {written:?}}}}}")).await;
        cluster.settles_on(ROOT_CA, "data ca.crt", wanted).await;
    }
    cluster.start().await;
    cluster.settles_on(ROOT_CA, "data ca.crt", &ours).await;
}

#[tokio::test]
async fn a_namespace_loses_its_pods_first_and_says_what_remains() {
    let cluster = Cluster::running("*").await;
    cluster.create(NAMESPACE, "{}").await;
    cluster.create("pods/n/running", &pod("nodeName: x")).await;
    cluster.create("networkpolicies/n/confine", "{}").await;
    cluster.create("secrets/n/held", HELD).await;
    cluster.create("secrets/n-2/neighbour", "{}").await;
    cluster.delete(NAMESPACE).await;
    let remaining = "Some resources are remaining: pods. has 1 resource instances";
    cluster.settles_on(NAMESPACE, "status conditions 3 message", remaining).await;
    assert!(cluster.get("networkpolicies/n/confine").is_some());

    cluster.delete_now("pods/n/running").await;
    let holding = "Some finalizers are remaining: example.com/hold in 1 resource instances";
    cluster.settles_on(NAMESPACE, "status conditions 4 message", holding).await;
    assert!(["networkpolicies/n/confine", ACCOUNT, ROOT_CA].iter().all(|path| cluster.get(path).is_none()));

    cluster.merge("secrets/n/held", RELEASE).await;
    cluster.loses(NAMESPACE).await;
    cluster.create("secrets/n/straggler", "{}").await;
    cluster.loses("secrets/n/straggler").await;

    cluster.create(NAMESPACE, "{}").await;
    cluster.create("secrets/n/new", "{}").await;
    cluster
        .settles(
            || ["secrets/n/new", "secrets/n-2/neighbour"].map(|path| cluster.get(path).is_some()),
            [true; 2],
        )
        .await;
}

#[tokio::test]
async fn a_refused_deletion_is_reported_and_retried_and_other_finalizers_are_kept() {
    let mut cluster = Cluster::new("namespace");
    cluster.create(NAMESPACE, "{spec: {finalizers: [example.com/hold]}}").await;
    cluster.create("secrets/n/a", "{}").await;
    cluster.delete(NAMESPACE).await;
    cluster.refuse_deletions(true);
    cluster.start().await;
    cluster.settles_on(NAMESPACE, "status conditions 2 reason", "ContentDeletionFailed").await;
    cluster.refuse_deletions(false);
    cluster.settles_on(NAMESPACE, "spec finalizers", r#"["example.com/hold"]"#).await;
    assert_eq!(cluster.field(NAMESPACE, "status conditions 2 reason"), "ContentDeleted");
}

#[tokio::test]
async fn roles_aggregate_through_chains_and_cycles() {
    let cluster = Cluster::running("clusterrole-aggregation").await;
    let verbs = |name: &str| {
        let rules = (0..4)
            .map(|index| cluster.field(&format!("clusterroles/{name}"), &format!("rules {index} verbs 0")));
        rules.filter(|verb| verb != "-").collect::<String>()
    };
    let all = || ["x", "y", "z"].map(verbs);
    for (name, part_of) in [("x", "y"), ("y", "z"), ("z", "none")] {
        let rule = format!("aggregationRule: {{clusterRoleSelectors: [{{matchLabels: {{to: '{name}'}}}}]}}");
        cluster
            .create(
                &format!("clusterroles/{name}"),
                &format!("{{metadata: {{labels: {{to: '{part_of}'}}}}, {rule}}}"),
            )
            .await;
    }
    for (name, part_of, verb) in [("b", "x", "B"), ("a", "x", "A"), ("c", "y", "C"), ("d", "z", "A")] {
        let rules = format!("rules: [{{nonResourceURLs: [/x], verbs: [{verb}]}}]");
        cluster
            .create(
                &format!("clusterroles/{name}"),
                &format!("{{metadata: {{labels: {{to: '{part_of}'}}}}, {rules}}}"),
            )
            .await;
    }
    cluster.settles(all, ["AB", "CAB", "ACB"]).await;
    cluster.merge("clusterroles/z", "{metadata: {labels: {to: x}}}").await;
    cluster.delete("clusterroles/b").await;
    cluster.settles(all, ["AC", "CA", "AC"]).await;
    for name in ["a", "c", "d"] {
        cluster.delete(&format!("clusterroles/{name}")).await;
    }
    cluster.settles(all, [""; 3]).await;
}

#[tokio::test]
async fn a_claim_is_kept_while_a_scheduled_pod_uses_it() {
    let cluster = Cluster::running("pvc-protection").await;
    let spec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    let claim = |name: &str| format!("{{name: {name}, persistentVolumeClaim: {{claimName: {name}}}}}");
    let scratch = |name: &str| format!("{{name: {name}, ephemeral: {{volumeClaimTemplate: {{{spec}}}}}}}");
    let volumes = [claim("used"), scratch("own"), scratch("foreign")].join(",");
    cluster.create("pods/n/p", &pod(&format!("nodeName: x, volumes: [{volumes}]"))).await;
    cluster.create("pods/n/pending", &pod(&format!("volumes: [{}]", claim("wanted")))).await;

    let claims =
        ["used", "p-own", "p-foreign", "wanted"].map(|name| format!("persistentvolumeclaims/n/{name}"));
    for path in &claims {
        let uid =
            cluster.field(if path.ends_with("own") { "pods/n/p" } else { "pods/n/pending" }, "metadata uid");
        let owners = format!("ownerReferences: [{{apiVersion: v1, kind: Pod, name: p, uid: {uid}}}]");
        cluster
            .create(
                path,
                &format!("{{metadata: {{finalizers: [kubernetes.io/pvc-protection], {owners}}}, {spec}}}"),
            )
            .await;
        cluster.delete(path).await;
    }
    let present = || claims.each_ref().map(|path| cluster.get(path).is_some());
    cluster.settles(present, [true, true, false, false]).await;
    cluster.delete_now("pods/n/p").await;
    cluster.settles(present, [false; 4]).await;
}

#[tokio::test]
async fn a_volume_is_kept_while_it_is_bound() {
    let (cluster, volume) = (Cluster::running("pv-protection").await, "persistentvolumes/v");
    let spec = "spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /v}}";
    cluster
        .create(volume, &format!("{{metadata: {{finalizers: [kubernetes.io/pv-protection]}}, {spec}}}"))
        .await;
    cluster.merge_part(volume, "status", "{status: {phase: Bound}}").await;
    cluster.delete(volume).await;
    cluster.settles_on(volume, "status phase", "Bound").await;
    cluster.merge_part(volume, "status", "{status: {phase: Released}}").await;
    cluster.loses(volume).await;
}
