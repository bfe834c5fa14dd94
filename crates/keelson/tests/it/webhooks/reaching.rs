//! Where a webhook is dialled, whom the server believes there, and what credentials it shows.

use super::*;

const SERVICES: &str = "/api/v1/namespaces/default/services";
const SERVICE_NAME: &str = "hook.default.svc";

async fn configure_service(site: &Site, port: u16) {
    let client = format!(
        "clientConfig: {{url: ~, service: {{namespace: default, name: hook, port: {port}, path: /at}}}}"
    );
    site.configure(VALIDATING, &[("main", &client)]).await;
}

async fn create_service(site: &Site, spec: &str) {
    site.send("POST", SERVICES, &format!("{{metadata: {{name: hook}}, spec: {{{spec}}}}}")).await.expect(201);
}

#[tokio::test]
async fn the_certificate_must_be_from_the_bundle_and_name_the_host() {
    let (site, mock) = Site::start(&[]).await;
    let stranger = BASE64_STANDARD.encode(Authority::new().certificate.pem());
    for (client, cause) in [
        (format!("caBundle: '{stranger}'"), "certificate"),
        ("caBundle: ~".into(), "certificate"),
        ("caBundle: bm9uZQ==".into(), "caBundle"),
        (format!("url: 'https://localhost:{}'", mock.port), "not valid for name"),
    ] {
        site.configure(VALIDATING, &[("main", &format!("clientConfig: {{{client}}}"))]).await;
        assert_refused(site.try_write().await, 500, &["main.example.com", cause]);
    }
    assert!(mock.is_undisturbed());

    let mut itself = Mock::secure(site.authority.itself(), &site.authority).await;
    site.configure(
        VALIDATING,
        &[("main", &format!("clientConfig: {{url: 'https://localhost:{}'}}", itself.port))],
    )
    .await;
    reviewed(site.try_write(), &mut itself, "").await.0.expect(201);
}

#[tokio::test]
async fn a_certificate_that_is_marked_as_a_ca_is_held_to_the_same_rules() {
    let (site, _) = Site::start(&[]).await;
    // The stranger has the authority's name, but not its key.
    for (issuer, host, is_believed) in [
        (&site.authority, "127.0.0.1", true),
        (&site.authority, "localhost", false),
        (&Authority::new(), "127.0.0.1", false),
    ] {
        let mut mock = Mock::secure(issuer.issue_marked_as_ca(host), issuer).await;
        let client = format!("clientConfig: {{url: 'https://127.0.0.1:{}'}}", mock.port);
        site.configure(VALIDATING, &[("main", &client)]).await;
        if is_believed {
            reviewed(site.try_write(), &mut mock, "").await.0.expect(201);
        } else {
            assert_refused(site.try_write().await, 500, &["certificate"]);
        }
    }
}

#[tokio::test]
async fn a_certificate_in_the_bundle_must_be_meant_for_serving() {
    let (site, _) = Site::start(&[]).await;
    let authority = Authority::limited_to(vec![rcgen::ExtendedKeyUsagePurpose::ClientAuth]);
    let mock = Mock::secure(authority.itself(), &authority).await;
    let bundle = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, authority.certificate.pem());
    let client = format!("clientConfig: {{url: 'https://localhost:{}', caBundle: {bundle}}}", mock.port);
    site.configure(VALIDATING, &[("main", &client)]).await;
    assert_refused(site.try_write().await, 500, &["InvalidPurpose"]);
}

#[tokio::test]
async fn an_external_name_is_dialled_but_the_service_is_verified() {
    let (site, mut mock) = Site::serving(&[], SERVICE_NAME).await;
    configure_service(&site, mock.port).await;
    assert_refused(site.try_write().await, 500, &["main.example.com", "not found"]);
    create_service(&site, "type: ExternalName, externalName: localhost").await;
    reviewed(site.try_write(), &mut mock, "").await.0.expect(201);
}

#[tokio::test]
async fn a_service_needs_the_port_and_a_cluster_ip() {
    let (site, _mock) = Site::serving(&[], SERVICE_NAME).await;
    create_service(&site, "clusterIP: None, ports: [{port: 443}]").await;
    for (port, cause) in [(443, "no cluster IP"), (444, "no service port 444")] {
        configure_service(&site, port).await;
        assert_refused(site.try_write().await, 500, &[cause]);
    }
}

#[tokio::test]
async fn aggregator_routing_dials_a_ready_endpoint() {
    let (site, mut mock) = Site::serving(&["--enable-aggregator-routing"], SERVICE_NAME).await;
    create_service(&site, "clusterIP: None, ports: [{name: https, port: 443}]").await;
    configure_service(&site, 443).await;
    // Only a slice of names can lead to loopback.
    let slices = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
    let slice = |name: &str, is_ready: bool| {
        format!(
            "{{metadata: {{name: {name}, labels: {{kubernetes.io/service-name: hook}}}}, addressType: FQDN,
              ports: [{{name: other, port: 1}}, {{name: https, port: {}}}],
              endpoints: [{{addresses: [127.0.0.1], conditions: {{ready: {is_ready}}}}}]}}",
            site.port
        )
    };
    site.send("POST", slices, &slice("unready", false)).await.expect(201);
    assert_refused(site.try_write().await, 500, &["no endpoints available"]);
    site.send("POST", slices, &slice("ready", true)).await.expect(201);
    reviewed(site.try_write(), &mut mock, "").await.0.expect(201);
}

#[tokio::test]
async fn credentials_are_chosen_by_host() {
    let (directory, authority) = (tempfile::tempdir().unwrap(), Authority::new());
    let mut mock = Mock::secure(authority.itself(), &authority).await;
    let mut other = Mock::secure(authority.itself(), &authority).await;
    let (port, (certificate, key)) = (mock.port, authority.issue("keelson"));
    let write = |name, text: &str| {
        std::fs::write(directory.path().join(name), text).unwrap();
        directory.path().join(name).display().to_string()
    };
    write("cert", &certificate.pem());
    write("key", &key.serialize_pem());
    let own = "token: own, client-certificate: cert, client-key: key";
    let users = write(
        "users",
        &format!(
            "users: [{{name: '*', user: {{token: any}}}}, {{name: 'localhost:{port}', user: {{{own}}}}}]"
        ),
    );
    let settings = format!(
        "{{apiVersion: apiserver.config.k8s.io/v1, kind: AdmissionConfiguration, plugins: [{{name: ValidatingAdmissionWebhook,
          configuration: {{apiVersion: apiserver.config.k8s.io/v1, kind: WebhookAdmissionConfiguration, kubeConfigFile: {users}}}}}]}}"
    );
    let flag =
        format!("--admission-control-config-file={}", write("settings", &json::to_string(&parse(&settings))));
    let site = Site { cluster: Cluster::start(&[&flag]).await, authority, port };

    for (mock, expected) in [(&mut mock, ("Bearer own", true)), (&mut other, ("Bearer any", false))] {
        site.configure(
            VALIDATING,
            &[("main", &format!("clientConfig: {{url: 'https://localhost:{}'}}", mock.port))],
        )
        .await;
        let (answer, ()) = tokio::join!(site.try_write(), async {
            let review = Review::next(mock).await;
            assert_eq!((&*review.call.header("authorization"), review.call.is_certified), expected);
            review.respond("");
        });
        answer.expect(201);
    }
}
