//! Webhooks that review tokens and access.

use keelson_object::{Value, json};

use super::{Folder, config_file, eventually, get_as, kubeconfig, parse, stranger, who};
use crate::harness::{Cluster, Mock, text};

/// Answers the next review with this status, and gives the review.
async fn answer(mock: &mut Mock, status: &str) -> Value {
    let mut received = mock.next().await;
    let review = received.json().await;
    received.reply(200, &[], &json::to_string(&parse(&format!("status: {status}"))));
    review
}

#[tokio::test]
async fn a_token_is_reviewed_once() {
    let (folder, mut mock) = (Folder::new(), Mock::plain().await);
    let flag = folder.flag("authentication-token-webhook-config-file", &kubeconfig(mock.port));
    let cluster =
        Cluster::start(&[&flag, "--api-audiences=here", "--authentication-token-webhook-cache-ttl=1h"]).await;
    let client = stranger(&cluster).await;
    let ann = "authenticated: true, user: {username: ann, groups: [a], extra: {k: [v]}}";
    for (token, status, expected, is_remembered) in [
        ("good", format!("{{{ann}}}"), "ann [a,authenticated] {k:[v]}", true),
        ("unknown", "{authenticated: false}".into(), "401", true),
        ("misdirected", format!("{{{ann}, audiences: [there]}}"), "401", true),
        ("failing", "{error: away}".into(), "401", false),
        ("failing", "{authenticated: true, user: {username: ann, groups: a}}".into(), "401", false),
    ] {
        let (user, review) = tokio::join!(who(&client, token), answer(&mut mock, &status));
        assert_eq!((&*user, text(&review, "apiVersion")), (expected, "authentication.k8s.io/v1beta1"));
        assert_eq!(review.get("spec"), Some(&parse(&format!("{{token: {token}, audiences: [here]}}"))));
        if is_remembered {
            assert_eq!(who(&client, token).await, expected);
        }
    }
    assert!(mock.is_undisturbed());
}

#[tokio::test]
async fn the_mode_webhook_is_asked_after_the_others() {
    let (folder, mut mock) = (Folder::new(), Mock::plain().await);
    let cluster = Cluster::start(&[
        &folder.flag("token-auth-file", "t,ann,"),
        &folder.flag("authorization-webhook-config-file", &kubeconfig(mock.port)),
        "--authorization-mode=RBAC,Webhook",
        "--authorization-webhook-cache-unauthorized-ttl=0",
    ])
    .await;
    let client = stranger(&cluster).await;
    get_as(&client, "t", "/version").await.expect(200);

    let list =
        || get_as(&client, "t", "/api/v1/pods?labelSelector=a%3Db,c%3E1,d&fieldSelector=spec.nodeName!%3Dm");
    let (refusal, review) = tokio::join!(list(), answer(&mut mock, "{reason: not today}"));
    assert!(text(&refusal.expect(403).json(), "message").ends_with(": not today"));
    let expected = "{user: ann, group: ['system:authenticated'], resourceAttributes: {verb: list, version: v1, resource: pods,
        labelSelector: {requirements: [{key: a, operator: In, values: [b]}, {key: d, operator: Exists}]},
        fieldSelector: {requirements: [{key: spec.nodeName, operator: NotIn, values: [m]}]}}}";
    assert_eq!(review.get("spec"), Some(&parse(expected)));

    tokio::join!(list(), async { mock.next().await.reply(404, &[], "") }).0.expect(500);
    let busy_at_first = async {
        mock.next().await.reply(429, &[], "");
        answer(&mut mock, "{allowed: true}").await
    };
    tokio::join!(list(), busy_at_first).0.expect(200);
    list().await.expect(200);
    assert!(mock.is_undisturbed());
}

#[tokio::test]
async fn a_webhook_in_the_file_can_deny_what_its_conditions_match() {
    let (folder, mut mock) = (Folder::new(), Mock::plain().await);
    let connection = folder.write("kubeconfig", &kubeconfig(mock.port));
    let file = |policy: &str| {
        let authorizers = format!(
            "authorizers:
- type: Webhook
  name: guard
  webhook:
    timeout: 30s
    failurePolicy: {policy}
    cacheUnauthorizedRequests: false
    subjectAccessReviewVersion: v1
    matchConditionSubjectAccessReviewVersion: v1
    connectionInfo: {{type: KubeConfigFile, kubeConfigFile: {connection}}}
    matchConditions:
    - expression: request.resourceAttributes.resource == 'secrets'
    - expression: request.user == 'ann'
- {{type: AlwaysAllow, name: rest}}"
        );
        folder.flag("authorization-config", &config_file("Authorization", &authorizers))
    };
    let cluster = Cluster::start(&[&file("Deny"), &folder.flag("token-auth-file", "t,ann,\nu,bob,")]).await;
    let client = stranger(&cluster).await;
    get_as(&client, "t", "/api/v1/pods").await.expect(200);
    // The first condition fails on a path, which matters only if no other is false.
    get_as(&client, "u", "/version").await.expect(200);
    get_as(&client, "t", "/version").await.expect(500);
    for (status, code) in [("{denied: true}", 403), ("{allowed: true, denied: true}", 500), ("{}", 200)] {
        let (secrets, review) =
            tokio::join!(get_as(&client, "t", "/api/v1/secrets"), answer(&mut mock, status));
        secrets.expect(code);
        assert_eq!(review.at(["spec", "groups"]), Some(&parse("['system:authenticated']")));
    }
    let question = parse("spec: {user: ann, resourceAttributes: {verb: get, resource: secrets}}");
    let reviewed = cluster.admin.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &question);
    let (reviewed, _) = tokio::join!(reviewed, answer(&mut mock, "{denied: true, reason: never}"));
    assert_eq!(reviewed.get("status"), Some(&parse("{allowed: false, denied: true, reason: never}")));

    file("NoOpinion");
    eventually(async || get_as(&client, "t", "/version").await.code == 200).await;
    for series in [
        r#"apiserver_authorization_config_controller_automatic_reloads_total{status="success"} 1"#,
        r#"apiserver_authorization_match_condition_exclusions_total{name="guard",type="Webhook"} 2"#,
    ] {
        let metrics = async || cluster.admin.get("/metrics").send().await.body;
        eventually(async || String::from_utf8_lossy(&metrics().await).contains(series)).await;
    }
}
