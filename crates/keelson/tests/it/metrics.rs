//! `/metrics`, `/metrics/slis` and their flags.

use std::time::Duration;

use keelson_object::{json, value};

use crate::harness::{CONFIG_MAPS, Cluster, config_map, soon};

async fn scrape(cluster: &Cluster, path: &str) -> String {
    String::from_utf8(cluster.admin.get(path).send().await.expect(200).body.into()).unwrap()
}

/// The sum of the series that `query` selects: a name, and then `label=value` words.
fn sum(text: &str, query: &str) -> f64 {
    let mut words = query.split(' ');
    let name = words.next().unwrap();
    let labels: Vec<_> = words.map(|word| format!(",{}\"", word.replacen('=', "=\"", 1))).collect();
    let lines =
        text.lines().filter_map(|line| line.strip_prefix(name)).filter(|rest| rest.starts_with(['{', ' ']));
    let lines = lines.filter(|rest| labels.iter().all(|label| rest.replacen('{', ",", 1).contains(label)));
    lines.map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

pub(crate) async fn sample(cluster: &Cluster, query: &str) -> f64 {
    sum(&scrape(cluster, "/metrics").await, query)
}

pub(crate) async fn await_sample(cluster: &Cluster, query: &str, expected: f64) {
    soon(async {
        while sample(cluster, query).await != expected {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn requests_have_stocks_labels_and_each_server_its_own_counts() {
    let (cluster, other) = tokio::join!(Cluster::start(&[]), Cluster::start(&[]));
    let admin = &cluster.admin;
    admin.create(CONFIG_MAPS, &config_map("a", "b")).await;
    let applied = r#"{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}"#;
    let apply = admin.request("PATCH", &format!("{CONFIG_MAPS}/a?fieldManager=m&dryRun=All"));
    apply.header("content-type", "application/apply-patch+yaml").body(applied).send().await.expect(200);
    admin.get(&format!("{CONFIG_MAPS}/none")).send().await.expect(404);
    admin.get("/api/v1/namespaces/default/pods/none/log").send().await.expect(404);
    let listed = admin.get("/api/v1/configmaps").send().await.expect(200).body.len();
    admin.get("/api/v1/endpoints").send().await.expect(200);
    admin.get("/readyz").send().await.expect(200);
    let mut watch = admin.get(&format!("{CONFIG_MAPS}?watch=1")).lines().await;
    watch.next().await.unwrap();
    admin
        .request("POST", "/api/v1/namespaces/none/configmaps")
        .body(json::to_vec(&config_map("a", "b")))
        .send()
        .await
        .expect(404);

    let text = scrape(&cluster, "/metrics").await;
    for query in [
        "apiserver_request_total verb=POST code=201 group= version=v1 resource=configmaps scope=resource component=apiserver dry_run=",
        "apiserver_request_total verb=APPLY dry_run=All",
        "apiserver_request_total verb=GET code=404 resource=configmaps",
        "apiserver_request_total verb=CONNECT subresource=log",
        "apiserver_request_total verb=GET subresource=/readyz component= scope=",
        "apiserver_request_duration_seconds_count verb=LIST resource=configmaps scope=cluster",
        "apiserver_request_sli_duration_seconds_bucket verb=LIST resource=configmaps le=60",
        "apiserver_longrunning_requests verb=WATCH scope=namespace",
        "apiserver_watch_events_total resource=configmaps",
        "apiserver_requested_deprecated_apis resource=endpoints",
        "apiserver_admission_controller_admission_duration_seconds_count name=NamespaceLifecycle rejected=true",
        "apiserver_admission_step_admission_duration_seconds_count operation=CREATE rejected=true",
        "kubernetes_build_info major=1 minor=34",
    ] {
        assert_eq!(sum(&text, query), 1.0, "{query}");
    }
    assert_eq!(sum(&text, "apiserver_response_sizes_sum verb=LIST resource=configmaps"), listed as f64);
    assert_eq!(sum(&text, "apiserver_storage_objects resource=namespaces"), 4.0);
    assert_eq!(sum(&text, "apiserver_flowcontrol_nominal_limit_seats priority_level=global-default"), 49.0);
    assert_eq!(sum(&text, "apiserver_client_certificate_expiration_seconds_count"), 8.0);
    assert_eq!(
        sum(&scrape(&cluster, "/metrics/slis").await, "kubernetes_healthcheck name=ping type=readyz"),
        1.0
    );
    assert_eq!(sample(&other, "apiserver_request_total").await, 0.0);

    drop(watch);
    await_sample(&cluster, "apiserver_longrunning_requests", 0.0).await;
}

#[tokio::test]
async fn no_text_of_a_client_becomes_a_label() {
    let cluster = Cluster::start(&[]).await;
    for (method, path) in [
        ("GET", "/apis/chosen/chosen/chosen"),
        ("GET", "/api/v1/namespaces/chosen/pods/chosen/chosen"),
        ("GET", "/api/v1/namespaces/chosen/pods?dryRun=chosen"),
        ("GET", "/readyz/chosen"),
        ("GET", "/readyz?exclude=chosen"),
        ("GET", "/chosen"),
        ("chosen", "/readyz"),
    ] {
        cluster.admin.request(method, path).header("user-agent", "chosen").send().await;
        cluster.admin.request(method, path).header("impersonate-user", "chosen").send().await;
    }
    for path in ["/metrics", "/metrics/slis"] {
        assert!(!scrape(&cluster, path).await.contains("chosen"));
    }
}

#[tokio::test]
async fn flags_hide_merge_and_restore() {
    let directory = tempfile::tempdir().unwrap();
    let manifest = directory.path().join("labels.yaml");
    std::fs::write(&manifest, "\u{feff}\r\n\"apiserver_request_total,resource\": pods,nodes\r\n").unwrap();
    for allowed in [
        "--allow-metric-labels=apiserver_request_total,resource=pods,nodes".to_owned(),
        format!("--allow-metric-labels-manifest={}", manifest.display()),
    ] {
        let flags = [
            &allowed,
            "--disabled-metrics=apiserver_response_sizes",
            "--show-hidden-metrics-for-version=1.33",
        ];
        let cluster = Cluster::start(&flags).await;
        for resource in ["pods", "secrets", "services"] {
            cluster.admin.get(&format!("/api/v1/{resource}")).send().await.expect(200);
        }
        let text = scrape(&cluster, "/metrics").await;
        assert_eq!(sum(&text, "apiserver_request_total resource=pods"), 1.0);
        assert_eq!(sum(&text, "apiserver_request_total resource=unexpected"), 2.0);
        assert_eq!(sum(&text, "apiserver_request_slo_duration_seconds_count"), 3.0);
        assert!(!text.contains("apiserver_response_sizes"));
    }
}

#[tokio::test]
async fn a_policys_warnings_are_counted() {
    const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmission";
    let cluster = Cluster::start(&[]).await;
    let rule = value!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let policy =
        value!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]});
    let binding = value!({"policyName": "it", "validationActions": ["Warn"]});
    for (plural, spec) in [("policies", policy), ("policybindings", binding)] {
        cluster
            .admin
            .create(&format!("{ADMISSION}{plural}"), &value!({"metadata": {"name": "it"}, "spec": spec}))
            .await;
    }
    cluster.admin.create(CONFIG_MAPS, &config_map("a", "b")).await;
    let checks = "apiserver_validating_admission_policy_check_total policy=it enforcement_action=warn";
    assert_eq!(sample(&cluster, checks).await, 1.0);
}
