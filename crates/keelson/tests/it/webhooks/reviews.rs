//! Which requests a webhook is sent, and what it is told of them.

use super::*;

fn rule(group: &str, version: &str, resource: &str) -> String {
    format!(
        "rules: [{{apiGroups: ['{group}'], apiVersions: ['{version}'], operations: ['*'], resources: ['{resource}']}}]"
    )
}

#[tokio::test]
async fn a_review_describes_each_verb() {
    let (site, mut mock) = Site::start(&[]).await;
    site.configure(VALIDATING, &[("main", "")]).await;
    let (a, create) = (format!("{CONFIG_MAPS}/a"), format!("{CONFIG_MAPS}?fieldManager=me"));
    let (dry_patch, dry_delete) =
        (format!("{a}?dryRun=All"), "{dryRun: [All], preconditions: {}, gracePeriodSeconds: 3}");
    for (method, path, body, expected) in [
        (
            "POST",
            &*create,
            "{metadata: {name: a}}",
            "[CREATE, a, a, '', {kind: CreateOptions, fieldManager: me}]",
        ),
        ("PATCH", &dry_patch, "{data: {k: v}}", "[UPDATE, a, a, a, {kind: UpdateOptions, dryRun: [All]}]"),
        (
            "DELETE",
            &a,
            dry_delete,
            "[DELETE, a, '', a, {kind: DeleteOptions, dryRun: [All], gracePeriodSeconds: 3}]",
        ),
        ("DELETE", CONFIG_MAPS, "{}", "[DELETE, '', '', a, {kind: DeleteOptions}]"),
    ] {
        let (answer, request) =
            reviewed(site.send(method, path, body), &mut mock, "warnings: [careful]").await;
        assert_eq!((answer.code / 100, answer.header("warning")), (2, r#"299 - "careful""#));
        let mut options = request.get("options").unwrap().clone();
        assert_eq!(options.ensure_map().remove("apiVersion"), Some("meta.k8s.io/v1".into()));
        let seen = ["operation", "name", "object.metadata.name", "oldObject.metadata.name"];
        let seen = seen.map(|path| Value::from(text(&request, path))).into_iter().chain([options]);
        assert_eq!(seen.collect::<Value>(), parse(expected));
    }
}

#[tokio::test]
async fn a_connection_is_reviewed_by_its_options() {
    let (site, mut mock) = Site::start(&[]).await;
    site.configure(VALIDATING, &[("main", &rule("", "v1", "pods/*"))]).await;
    let exec = site.send("POST", "/api/v1/namespaces/default/pods/p/exec?command=ls&stdout=1", "{}");
    let (answer, request) =
        reviewed(exec, &mut mock, "allowed: false, status: {code: 403, reason: Mine}").await;
    assert_eq!(text(&answer.json(), "reason"), "Mine");
    assert_refused(answer, 403, &[r#"admission webhook "main.example.com" denied the request: Mine"#]);
    let seen = ["operation", "subResource", "kind.kind", "object.kind"].map(|path| text(&request, path));
    assert_eq!(seen, ["CONNECT", "exec", "PodExecOptions", "PodExecOptions"]);
}

#[tokio::test]
async fn validating_webhooks_are_called_at_once_on_kept_connections() {
    let (site, mut mock) = Site::start(&[]).await;
    site.configure(VALIDATING, &[("first", ""), ("second", "admissionReviewVersions: [v9, v1beta1, v1]")])
        .await;
    let mut connections = std::collections::BTreeSet::new();
    for _ in 0..10 {
        let (answer, ()) = tokio::join!(site.try_write(), async {
            let mut both = [Review::next(&mut mock).await, Review::next(&mut mock).await];
            both.sort_by_key(|review| review.call.line());
            connections.extend(both.iter().map(|review| review.call.from_port));
            let [first, second] = both;
            assert_eq!(first.call.line(), "POST /first?timeout=10s");
            assert_eq!(text(&second.sent, "apiVersion"), "admission.k8s.io/v1beta1");
            second.respond("uid: ~, allowed: false, status: {message: later}");
            first.respond("allowed: false, status: {message: earlier}");
        });
        assert_refused(answer, 400, &["earlier"]);
    }
    assert!(connections.len() < 10, "{connections:?}");
}

#[tokio::test]
async fn a_webhook_gets_only_what_it_asks_for() {
    let (site, mut mock) = Site::start(&[]).await;
    let scoped = |scope| rule("*", "*", "*/*").replace("}]", &format!(", scope: {scope}}}]"));
    for (changes, is_called) in [
        (&*scoped("Namespaced"), true),
        (&scoped("Cluster"), false),
        (&rule("", "v1", "*/status"), false),
        (&rule("", "v2", "configmaps"), false),
        (&rule("apps", "*", "*"), false),
        ("objectSelector: {matchLabels: {a: b}}", false),
        ("objectSelector: {matchExpressions: [{key: a, operator: DoesNotExist}]}", true),
        ("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}", false),
        ("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}", true),
    ] {
        // The webhook before would be asked about this, were configurations not exempt.
        site.configure(VALIDATING, &[("main", changes)]).await;
        let answer = if is_called {
            reviewed(site.try_write(), &mut mock, "").await.0
        } else {
            site.try_write().await
        };
        assert_eq!((answer.code, mock.is_undisturbed()), (201, true), "{changes}");
    }
}

#[tokio::test]
async fn a_webhook_reads_and_patches_its_own_version() {
    let (site, mut mock) = Site::start(&[]).await;
    let (path, old) = (
        "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers?dryRun=All",
        rule("autoscaling", "v1", "*"),
    );
    let body = "{metadata: {name: a}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}";
    site.configure(MUTATING, &[("main", &format!("{old}, matchPolicy: Exact"))]).await;
    site.send("POST", path, body).await.expect(201);

    site.configure(MUTATING, &[("main", &old)]).await;
    let patch = patching("[{op: replace, path: /spec/targetCPUUtilizationPercentage, value: 7}]");
    let (answer, request) = reviewed(site.send("POST", path, body), &mut mock, &patch).await;
    let seen =
        ["resource.version", "requestResource.version", "object.apiVersion"].map(|path| text(&request, path));
    assert_eq!(seen, ["v1", "v2", "autoscaling/v1"]);
    let metrics =
        "[{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 7}}}]";
    assert_eq!(answer.expect(201).json().at(["spec", "metrics"]), Some(&parse(metrics)));
}
