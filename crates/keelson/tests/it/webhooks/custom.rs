//! Webhooks on a custom resource whose two versions a webhook converts.

use super::*;

const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets?dryRun=All";
const WIDGET: &str = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, size: 1}";

/// Defines widgets, and a mutating webhook for one version of them.
async fn start(admitted_version: &str) -> (Site, Mock) {
    let (site, mock) = Site::start(&[]).await;
    let schema = "{openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}";
    let definition = format!(
        "{{metadata: {{name: widgets.example.com}},
          spec: {{group: example.com, scope: Namespaced, names: {{plural: widgets, kind: Widget}},
            versions: [{{name: v1, served: true, storage: true, schema: {schema}}}, {{name: v2, served: true, schema: {schema}}}],
            conversion: {{strategy: Webhook, webhook: {{conversionReviewVersions: [v9, v1beta1, v1],
              clientConfig: {{url: 'https://127.0.0.1:{}/convert', caBundle: '{}'}}}}}}}}}}",
        site.port,
        BASE64_STANDARD.encode(site.authority.certificate.pem()),
    );
    site.send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition)
        .await
        .expect(201);
    let rules = format!(
        "rules: [{{apiGroups: [example.com], apiVersions: [{admitted_version}], operations: ['*'], resources: [widgets]}}]"
    );
    site.configure(MUTATING, &[("main", &rules)]).await;
    (site, mock)
}

/// Answers as `v1beta1` may, with neither a type nor the UID.
async fn convert(mock: &mut Mock, size: i64) {
    let review = Review::next(mock).await;
    assert_eq!(text(&review.sent, "apiVersion"), "apiextensions.k8s.io/v1beta1");
    let mut object = review.sent.at(["request", "objects"]).unwrap().as_list().unwrap()[0].clone();
    object.ensure_map().insert("apiVersion", review.text("desiredAPIVersion"));
    object.ensure_map().insert("size", size);
    let answer = value!({"response": {"result": {"status": "Success"}, "convertedObjects": vec![object]}});
    review.call.reply(200, &[], &json::to_string(&answer));
}

#[tokio::test]
async fn an_object_is_converted_for_a_webhook_and_back() {
    let (site, mut mock) = start("v2").await;
    let (answer, request) = tokio::join!(site.send("POST", WIDGETS, WIDGET), async {
        convert(&mut mock, 10).await;
        let request = Review::next(&mut mock).await.respond(&patching("[{op: add, path: /size, value: 20}]"));
        convert(&mut mock, 2).await;
        request
    });
    assert_eq!(["kind.version", "requestKind.version"].map(|path| text(&request, path)), ["v2", "v1"]);
    assert_eq!(request.at(["object", "size"]), Some(&Value::Int(10)));
    assert_eq!(answer.expect(201).json().get("size"), Some(&Value::Int(2)));

    let (answer, ()) =
        tokio::join!(site.send("POST", WIDGETS, WIDGET), async { mock.next().await.reply(500, &[], "") });
    assert_refused(answer, 500, &["Internal error occurred: conversion webhook for Widget.example.com"]);
}

#[tokio::test]
async fn a_null_that_a_webhook_adds_is_judged() {
    let (site, mut mock) = start("v1").await;
    let patch = patching("[{op: add, path: /size, value: null}]");
    assert_refused(reviewed(site.send("POST", WIDGETS, WIDGET), &mut mock, &patch).await.0, 422, &["size"]);
}
