//! What no stock server can be recorded for: 1.28, and one store under several releases.

use std::path::Path;

use keelson::{Config, LocalCluster};
use keelson_object::{Value, value};

use crate::harness::{Client, Cluster, Endpoint, Protocol, text};

const SERVICES: &str = "/api/v1/namespaces/default/services";
const FLOW_CONTROL: &str = "/apis/flowcontrol.apiserver.k8s.io";

fn each<'a>(object: &'a Value, list: &str, path: &str) -> Vec<&'a str> {
    object
        .get(list)
        .and_then(Value::as_list)
        .unwrap_or_default()
        .iter()
        .map(|item| text(item, path))
        .collect()
}

async fn start(directory: &Path, minor: u8) -> Result<(LocalCluster, Client), String> {
    let release = format!("--emulated-version=1.{minor}");
    let flags = ["--secure-port=0", "--controllers=", "--service-cluster-ip-range=10.0.0.0/28", &release];
    let local = LocalCluster::start(directory, Config::from_flags(flags).unwrap()).await;
    let local = local.map_err(|error| error.to_string())?;
    let admin = Endpoint::from_kubeconfig(local.kubeconfig()).connect(Protocol::Http2).await;
    Ok((local, admin))
}

fn service(name: &str, address: &str) -> Value {
    value!({"metadata": {"name": name}, "spec": {"type": "NodePort", "clusterIP": address, "ports": [{"port": 80}]}})
}

async fn assert_taken(admin: &Client, address: &str) {
    let answer = admin.request("POST", SERVICES).body(service("rival", address).to_string()).send().await;
    assert!(text(&answer.expect(422).json(), "message").contains("already allocated"));
}

#[tokio::test]
async fn the_oldest_release_serves_what_its_logs_show() {
    let cluster = Cluster::start(&["--emulated-version=1.28"]).await;
    let get = async |path: &str| cluster.admin.get(path).send().await.expect(200).json();
    assert!(text(&get("/version").await, "gitVersion").starts_with("v1.28.13+"));

    let groups = get("/apis").await;
    let groups = groups.get("groups").unwrap().as_list().unwrap();
    let mut served: Vec<_> =
        groups.iter().flat_map(|group| each(group, "versions", "groupVersion")).collect();
    served.sort_unstable();
    assert_eq!(
        served.join(" "),
        "admissionregistration.k8s.io/v1 apiextensions.k8s.io/v1 apiregistration.k8s.io/v1 apps/v1 \
         authentication.k8s.io/v1 authorization.k8s.io/v1 autoscaling/v1 autoscaling/v2 batch/v1 \
         certificates.k8s.io/v1 coordination.k8s.io/v1 discovery.k8s.io/v1 events.k8s.io/v1 \
         flowcontrol.apiserver.k8s.io/v1beta2 flowcontrol.apiserver.k8s.io/v1beta3 networking.k8s.io/v1 \
         node.k8s.io/v1 policy/v1 rbac.authorization.k8s.io/v1 scheduling.k8s.io/v1 storage.k8s.io/v1"
    );
    cluster.admin.get(&format!("{FLOW_CONTROL}/v1/flowschemas")).send().await.expect(404);

    let level =
        cluster.admin.get(&format!("{FLOW_CONTROL}/v1beta2/prioritylevelconfigurations/system")).send().await;
    assert!(level.header("warning").contains("deprecated in v1.26+, unavailable in v1.29+"));
    assert_eq!(level.json().at(["spec", "limited", "assuredConcurrencyShares"]), Some(&30.into()));

    // A field that came later is unknown, in an applied configuration too.
    let pod =
        value!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"resources": {}}});
    let apply = cluster.admin.request("PATCH", "/api/v1/namespaces/default/pods/a?fieldManager=m");
    let refusal =
        apply.header("content-type", "application/apply-patch+yaml").body(pod.to_string()).send().await;
    assert!(text(&refusal.expect(400).json(), "message").contains("resources"));

    let definitions = get("/openapi/v2").await;
    let has = |name, field| definitions.at(["definitions", name, "properties", field]).is_some();
    assert!(
        has("io.k8s.api.core.v1.LifecycleHandler", "exec")
            && !has("io.k8s.api.core.v1.LifecycleHandler", "sleep")
    );
    assert!(
        has("io.k8s.api.flowcontrol.v1beta2.FlowSchema", "spec")
            && !has("io.k8s.api.flowcontrol.v1.FlowSchema", "spec")
    );
}

#[test]
fn the_oldest_release_loads_the_plugins_that_its_logs_show() {
    let config =
        keelson_admission::AdmissionConfig { enable: vec!["NodeRestriction".into()], ..Default::default() };
    assert_eq!(
        config.plugins(keelson_kinds::Release::OLDEST).map(|names| names.join(",")),
        [
            "NamespaceLifecycle,LimitRanger,ServiceAccount,NodeRestriction,TaintNodesByCondition,Priority,\
             DefaultTolerationSeconds,DefaultStorageClass,StorageObjectInUseProtection,RuntimeClass,\
             DefaultIngressClass,MutatingAdmissionWebhook",
            "LimitRanger,ServiceAccount,PodSecurity,Priority,PersistentVolumeClaimResize,RuntimeClass,\
             CertificateApproval,CertificateSigning,ClusterTrustBundleAttest,CertificateSubjectRestriction,\
             ValidatingAdmissionPolicy,ValidatingAdmissionWebhook,ResourceQuota",
        ]
    );
}

#[tokio::test]
async fn a_store_steps_from_the_oldest_release_to_the_newest() {
    let directory = tempfile::tempdir().unwrap();
    let mut services: Vec<Value> = Vec::new();
    let slices = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
    let endpoints = value!([{"addresses": ["192.0.2.7"], "conditions": {}, "nodeName": "n", "zone": "z"}]);
    for minor in 28..=34 {
        let (local, admin) = start(directory.path(), minor).await.unwrap();
        for service in &services {
            let path = format!("{SERVICES}/{}", text(service, "metadata.name"));
            assert_eq!(admin.get(&path).send().await.json().get("spec"), service.get("spec"));
            let address = text(service, "spec.clusterIP");
            assert_taken(&admin, address).await;
            let record = admin.get(&format!("/apis/networking.k8s.io/v1/ipaddresses/{address}")).send().await;
            record.expect(if minor >= 33 { 200 } else { 404 });
        }
        services.push(admin.create(SERVICES, &service(&format!("since-{minor}"), "")).await);
        if minor == 28 {
            let slice = value!({"metadata": {"name": "a"}, "addressType": "IPv4", "endpoints": &endpoints});
            admin.create(slices, &slice).await;
        }
        assert_eq!(admin.get(&format!("{slices}/a")).send().await.json().get("endpoints"), Some(&endpoints));

        let list = async |path: &str| admin.get(path).send().await.expect(200).json();
        let apis = list("/apis/apiregistration.k8s.io/v1/apiservices").await;
        let has_api = |version: &str| each(&apis, "items", "spec.version").contains(&version);
        assert_eq!((has_api("v1beta2"), has_api("v1beta3")), (minor == 28, minor <= 31));
        let schemas =
            list(&format!("{FLOW_CONTROL}/{}/flowschemas", if minor == 28 { "v1beta3" } else { "v1" })).await;
        assert_eq!(each(&schemas, "items", "metadata.name").contains(&"endpoint-controller"), minor < 34);
        let role =
            list("/apis/rbac.authorization.k8s.io/v1/clusterroles/system:controller:cronjob-controller")
                .await;
        let added = value!({"apiGroups": [""], "resources": ["pods"], "verbs": ["watch"]});
        assert_eq!(role.get("rules").unwrap().as_list().unwrap().last() == Some(&added), minor >= 32);
        let revision = text(&schemas, "metadata.resourceVersion").to_owned();
        local.shutdown().await;

        if minor + 2 <= 34 {
            let refusal = start(directory.path(), minor + 2).await.err().unwrap();
            assert!(refusal.contains(&format!("give --emulated-version=1.{minor} ")), "{refusal}");
            let (local, admin) = start(directory.path(), minor).await.unwrap();
            let written = admin.get("/apis/rbac.authorization.k8s.io/v1/clusterroles").send().await.json();
            let newest = each(&written, "items", "metadata.resourceVersion")
                .iter()
                .flat_map(|it| it.parse::<u64>())
                .max();
            assert!(newest <= revision.parse().ok());
            local.shutdown().await;
        }
    }
}

#[tokio::test]
async fn a_step_back_keeps_the_addresses_that_are_taken() {
    let directory = tempfile::tempdir().unwrap();
    for (minor, address) in [(33, "10.0.0.5"), (34, "10.0.0.6")] {
        let (local, admin) = start(directory.path(), minor).await.unwrap();
        admin.create(SERVICES, &service(&format!("since-{minor}"), address)).await;
        local.shutdown().await;
    }
    let (_local, admin) = start(directory.path(), 32).await.unwrap();
    assert_taken(&admin, "10.0.0.5").await;
    assert_taken(&admin, "10.0.0.6").await;
}

#[tokio::test]
async fn a_stored_expression_outlasts_a_step_back() {
    const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    const RANGES: &str = "/apis/example.com/v1/ranges";
    let spec = |rules: &[&str]| {
        let rules: Value = rules.iter().map(|rule| value!({"rule": *rule})).collect();
        let range = value!({"type": "string", "maxLength": 50, "x-kubernetes-validations": rules});
        let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"range": range}}});
        value!({
            "group": "example.com", "scope": "Cluster", "names": {"plural": "ranges", "kind": "Range"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        })
    };
    let directory = tempfile::tempdir().unwrap();
    let (local, admin) = start(directory.path(), 31).await.unwrap();
    let definition = value!({"metadata": {"name": "ranges.example.com"}, "spec": spec(&["isCIDR(self)"])});
    admin.create(DEFINITIONS, &definition).await;
    local.shutdown().await;

    let (_local, admin) = start(directory.path(), 30).await.unwrap();
    for (range, code) in [("10.0.0.0", 422), ("10.0.0.0/8", 201)] {
        let object = value!({"apiVersion": "example.com/v1", "kind": "Range", "metadata": {"name": "a"}, "range": range});
        admin.request("POST", RANGES).body(object.to_string()).send().await.expect(code);
    }
    for (added, code) in [("!isIP(self)", 422), ("self != ''", 200)] {
        let patch = value!({"spec": spec(&[added, "isCIDR(self)"])}).to_string();
        let request = admin.request("PATCH", &format!("{DEFINITIONS}/ranges.example.com"));
        request.header("content-type", "application/merge-patch+json").body(patch).send().await.expect(code);
    }
}

#[tokio::test]
async fn forward_compatibility_serves_later_versions() {
    let (beta, stable) =
        ("/apis/networking.k8s.io/v1beta1/servicecidrs", "/apis/networking.k8s.io/v1/servicecidrs");
    for (flags, codes) in [
        ("--runtime-config=api/beta=true", [200, 404]),
        ("--runtime-config=api/beta=true --emulation-forward-compatible", [200, 200]),
        ("--emulation-forward-compatible", [404, 404]),
        (
            "--runtime-config=networking.k8s.io/v1/servicecidrs --runtime-config-emulation-forward-compatible",
            [404, 200],
        ),
    ] {
        let cluster =
            Cluster::start(&flags.split(' ').chain(["--emulated-version=kube=1.31"]).collect::<Vec<_>>())
                .await;
        for (path, code) in [beta, stable].into_iter().zip(codes) {
            assert_eq!(cluster.admin.get(path).send().await.code, code, "{flags}: {path}");
        }
    }
}

#[tokio::test]
async fn a_mistake_stops_the_start() {
    for (flags, expected) in [
        ("--emulated-version=1.27", "from 1.28 to 1.34"),
        ("--emulated-version=1.31.2", "without a patch number"),
        ("--emulated-version=wardle=1.31", "the only component is kube"),
        ("--emulation-forward-compatible", "give an older --emulated-version"),
        ("--feature-gates=WatchList", "NAME=true or NAME=false"),
        ("--feature-gates=kube:Teleport=true", "unrecognized feature gate: Teleport"),
        ("--feature-gates=MutatingAdmissionPolicy=true", "lacks these features"),
        ("--runtime-config=api/all=true", "api/alpha must be false"),
        ("--runtime-config=resource.k8s.io/v1alpha3", "no alpha API"),
        ("--runtime-config=apps/v9=false", "not a group and version"),
        ("--runtime-config=apps/v1/Deployments=false", "in lower case"),
        ("--emulated-version=1.31 --runtime-config=resource.k8s.io/v1beta1=true", "came with 1.32"),
        ("--emulated-version=1.31 --service-cluster-ip-range=10.0.0.0/8", "at most a /12"),
        ("--emulated-version=1.31 --enable-admission-plugins=PodTopologyLabels", "not a plugin of 1.31"),
        ("--emulated-version=1.28 --cloud-provider=gce", "no in-tree cloud provider"),
        ("--cloud-provider=external", "removed after 1.32"),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let error = match Config::from_flags(flags.split(' ').chain(["--secure-port=0"])) {
            Ok(config) => LocalCluster::start(&directory, config.in_memory()).await.err().expect(flags),
            Err(error) => error,
        };
        assert!(error.to_string().contains(expected), "{flags}: {error}");
    }
}
