//! The Available condition.

use super::*;

const SLICES: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";

#[tokio::test]
async fn the_reason_follows_the_service_and_its_server() {
    let site = Site::bare(&[]).await;
    let admin = &site.cluster.admin;
    site.register("v1", 100, 10).await;
    let first = site.await_reason("ServiceNotFound").await;
    assert_eq!(text(&first, "status"), "False");
    let refusal = admin.get(KITES).send().await.expect(503).json();
    assert_eq!(
        text(&refusal, "message"),
        r#"the APIService "v1.toys.test", served by default/toys: it is not available (ServiceNotFound)"#
    );

    admin.create(SERVICES, &parse("{metadata: {name: toys}, spec: {ports: [{port: 1}]}}")).await;
    site.await_reason("ServicePortError").await;
    site.merge(SERVICE, &format!("spec: {{ports: [{{port: {}}}]}}", site.port)).await;
    site.await_reason("EndpointsNotFound").await;
    let slice = "{metadata: {name: s, labels: {kubernetes.io/service-name: toys}}, addressType: IPv4, ports: [{port: 1}]}";
    admin.create(SLICES, &parse(slice)).await;
    let later = site.await_reason("MissingEndpoints").await;
    assert_eq!(later.get("lastTransitionTime"), first.get("lastTransitionTime"));

    site.answer(API, 500, JSON, "{}");
    site.merge(SERVICE, "spec: {type: ExternalName, externalName: 127.0.0.1}").await;
    let failed = site.await_reason("FailedDiscoveryCheck").await;
    assert!(text(&failed, "message").contains("500"), "{failed:?}");
    // Nothing announces this recovery.
    site.answer(API, 200, JSON, "{}");
    assert_eq!(text(&site.await_reason("Passed").await, "status"), "True");

    site.merge(API_SERVICE, "spec: {service: null, caBundle: null}").await;
    admin.get(KITES).send().await.expect(404);
    assert_eq!(text(&site.await_reason("Local").await, "status"), "True");
}

#[tokio::test]
async fn the_core_group_stays_here() {
    let site = Site::bare(&[]).await;
    site.merge(&format!("{API_SERVICES}/v1."), "spec: {service: {namespace: default, name: toys}}").await;
    site.cluster.admin.get(SERVICES).send().await.expect(200);
    assert_eq!(item(&site.get("/apis", JSON).await, "groups", "name", ""), Value::default());
}
