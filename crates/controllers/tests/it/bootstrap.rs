//! The server's own objects: at a first start, at a restart, and under interference.

use keelson_config::Live;
use keelson_controllers::Trust;

use crate::cluster::{Cluster, certificate, parse};

const SERVICE: &str = "services/default/kubernetes";
const ENDPOINTS: &str = "endpoints/default/kubernetes";
const SLICE: &str = "endpointslices/default/kubernetes";
const TRUST: &str = "configmaps/kube-system/extension-apiserver-authentication";

/// An object, one of its fields, and what that must be.
const GUARDED: [(&str, &str, &str); 7] = [
    (SERVICE, "spec ports 0 targetPort", "6443"),
    (ENDPOINTS, "subsets 0 addresses 0 ip", "192.0.2.1"),
    (SLICE, "ports 0 port", "6443"),
    (TRUST, "metadata namespace", "kube-system"),
    ("servicecidrs/kubernetes", "status conditions 0 status", "True"),
    ("flowschemas/probes", "spec matchingPrecedence", "2"),
    ("prioritylevelconfigurations/system", "spec limited lendablePercent", "33"),
];

fn role(name: &str, rest: &str) -> String {
    format!("{{apiVersion: rbac.authorization.k8s.io/v1, metadata: {{name: {name}}}, {rest}}}")
}

#[tokio::test]
async fn everything_exists_when_start_returns_and_a_restart_writes_nothing() {
    let mut cluster = Cluster::new("");
    cluster.config.policy = keelson_auth::bootstrap_policy(&Default::default());
    cluster.config.trust = Live::new(Trust { client_ca: certificate(3000), ..Trust::default() });
    cluster.start().await;
    let once = [
        ("namespaces/kube-node-lease", "status phase", "Active"),
        ("ipaddresses/10.0.0.1", "spec parentRef name", "kubernetes"),
        ("priorityclasses/system-node-critical", "value", "2000001000"),
        ("apiservices/v1.", "status conditions 0 reason", "Local"),
        ("clusterrolebindings/cluster-admin", "subjects 0 name", "system:masters"),
    ];
    for (path, field, wanted) in GUARDED.into_iter().chain(once) {
        assert_eq!(cluster.field(path, field), wanted, "{path}");
    }
    let first = cluster.revision();
    cluster.start().await;
    cluster.settles(|| cluster.revision(), first).await;
}

#[tokio::test]
async fn guarded_objects_are_put_back() {
    let cluster = Cluster::running("").await;
    let all_restored = || {
        cluster
            .settles(|| GUARDED.map(|(path, field, _)| cluster.field(path, field)), GUARDED.map(|row| row.2))
    };
    cluster.merge(SERVICE, "{spec: {ports: [{name: https, port: 443, targetPort: 1}]}}").await;
    cluster.merge(ENDPOINTS, "{subsets: null}").await;
    cluster.merge(SLICE, "{ports: null}").await;
    cluster.merge("flowschemas/probes", "{spec: {matchingPrecedence: 9}}").await;
    all_restored().await;
    for (path, ..) in GUARDED.iter().rev() {
        cluster.delete(path).await;
    }
    all_restored().await;

    cluster.merge(SERVICE, "{spec: {type: NodePort}}").await;
    cluster.settles_on(SERVICE, "spec type", "NodePort").await;
}

#[tokio::test]
async fn a_restart_follows_the_address_and_the_ports() {
    let mut cluster = Cluster::running("").await;
    (cluster.config.advertise_address, cluster.config.node_port) =
        ("2001:db8::1".parse().unwrap(), Some(30443));
    cluster.start().await;
    assert_eq!(cluster.field(SLICE, "addressType"), "IPv6");
    assert_eq!(cluster.field(SERVICE, "spec ports 0 nodePort"), "30443");

    (cluster.config.advertise_address, cluster.config.secure_port) = ([127, 0, 0, 1].into(), 7443);
    cluster.start().await;
    cluster.settles(|| [cluster.get(ENDPOINTS), cluster.get(SLICE)], [None, None]).await;
    assert_eq!(cluster.field(SERVICE, "spec ports 0 targetPort"), "7443");
}

#[tokio::test]
async fn a_service_in_the_way_does_not_prevent_a_start() {
    let mut cluster = Cluster::new("");
    cluster.create("services/default/squatter", "{spec: {clusterIP: 10.0.0.1, ports: [{port: 1}]}}").await;
    cluster.start().await;
    assert!(cluster.get(TRUST).is_some() && cluster.get(SERVICE).is_none());
    cluster.delete("services/default/squatter").await;
    cluster.settles_on(SERVICE, "spec clusterIP", "10.0.0.1").await;
}

#[tokio::test]
async fn trust_accumulates_but_holds_no_key_and_nothing_expired() {
    let (old, new, key) =
        (certificate(3000), certificate(3000), rcgen::KeyPair::generate().unwrap().serialize_pem());
    let mut cluster = Cluster::new("");
    for (bundle, header) in
        [(old.clone() + &key, "A"), (certificate(2001) + &new.replace('\n', "\r\n") + &old, "B")]
    {
        let group_headers = vec![header.into(), "C".into()];
        cluster.config.trust = Live::new(Trust { front_proxy_ca: bundle, group_headers, ..Trust::default() });
        cluster.start().await;
    }
    assert_eq!(cluster.field(TRUST, "data requestheader-client-ca-file"), old + &new);
    assert_eq!(cluster.field(TRUST, "data requestheader-group-headers"), r#"["A","C","B"]"#);
    assert_eq!(cluster.field(TRUST, "data client-ca-file"), "-");
}

#[tokio::test]
async fn a_restart_adds_to_the_default_policy_unless_told_not_to() {
    let rule = |verb: &str| format!("rules: [{{nonResourceURLs: [/x], verbs: [{verb}]}}]");
    let binding = |to: &str| {
        format!(
            "kind: ClusterRoleBinding, roleRef: {{kind: ClusterRole, name: {to}}}, subjects: [{{kind: Group, name: g}}]"
        )
    };
    let mut cluster = Cluster::new("");
    let roles = ["a", "b"].map(|name| role(name, &format!("kind: ClusterRole, {}", rule("get"))));
    let bindings = ["a", "b"].map(|name| role(name, &binding(name)));
    cluster.config.policy = roles.iter().chain(&bindings).map(|text| parse(text)).collect();

    let opted_out = "metadata: {annotations: {rbac.authorization.kubernetes.io/autoupdate: 'false'}}";
    cluster.create("clusterroles/a", &format!("{{{}}}", rule("put"))).await;
    cluster.create("clusterroles/b", &format!("{{{}, {opted_out}}}", rule("put"))).await;
    cluster
        .create(
            "clusterrolebindings/a",
            "{roleRef: {kind: ClusterRole, name: a}, subjects: [{kind: User, name: u}]}",
        )
        .await;
    cluster
        .create(
            "clusterrolebindings/b",
            "{roleRef: {kind: ClusterRole, name: x}, subjects: [{kind: User, name: u}]}",
        )
        .await;
    cluster.start().await;
    for (path, list, field, wanted) in [
        ("clusterroles/a", "rules", "verbs 0", ["put", "get"]),
        ("clusterroles/b", "rules", "verbs 0", ["put", "-"]),
        ("clusterrolebindings/a", "subjects", "name", ["u", "g"]),
        ("clusterrolebindings/b", "subjects", "name", ["g", "-"]),
    ] {
        assert_eq!(
            [0, 1].map(|index| cluster.field(path, &format!("{list} {index} {field}"))),
            wanted,
            "{path}"
        );
    }
}

#[tokio::test]
async fn each_start_holds_the_identity_lease_anew_and_expired_ones_go() {
    const OWN: &str = "leases/kube-system/apiserver-wlv32tlttr4jl3gtroqexyxapa";
    let mut cluster = Cluster::new("");
    cluster.config.host = Some("vm".into());
    cluster.start().await;
    let first = cluster.field(OWN, "spec holderIdentity");
    for (name, component, year) in
        [("dead", "kube-apiserver", 2001), ("alive", "kube-apiserver", 2999), ("other", "x", 2001)]
    {
        let metadata = format!("{{labels: {{apiserver.kubernetes.io/identity: {component}}}}}");
        let spec = format!("{{leaseDurationSeconds: 3600, renewTime: '{year}-01-01T00:00:00.000000Z'}}");
        cluster
            .create(&format!("leases/kube-system/{name}"), &format!("{{metadata: {metadata}, spec: {spec}}}"))
            .await;
    }
    cluster.start().await;
    assert_ne!(cluster.field(OWN, "spec holderIdentity"), first);
    cluster.loses("leases/kube-system/dead").await;
    for kept in [OWN, "leases/kube-system/alive", "leases/kube-system/other"] {
        assert_eq!(cluster.field(kept, "spec leaseDurationSeconds"), "3600");
    }
}

#[tokio::test]
async fn an_ip_address_comes_back_for_as_long_as_its_service_has_it() {
    const RECORD: &str = "ipaddresses/10.0.0.9";
    let cluster = Cluster::running("").await;
    cluster.create("services/default/a", "{spec: {clusterIP: 10.0.0.9, ports: [{port: 80}]}}").await;
    cluster.delete(RECORD).await;
    cluster.settles_on(RECORD, "spec parentRef name", "a").await;
    cluster.delete("services/default/a").await;
    cluster.loses(RECORD).await;
}
