//! A remote server's discovery and OpenAPI, as part of ours.

use super::*;

const PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf";

fn version(all: &Value, name: &str) -> Value {
    item(&item(all, "items", "metadata.name", "toys.test"), "versions", "version", name)
}

#[tokio::test]
async fn resources_come_from_either_form_or_are_stale() {
    let site = Site::bare(&[]).await;
    let listed = "resources:
        - {name: kites/scale, namespaced: true, group: autoscaling, version: v1, kind: Scale, verbs: [get]}
        - {name: kites, singularName: kite, namespaced: true, kind: Kite, verbs: [list], shortNames: [ki]}";
    site.answer(API, 200, JSON, listed);
    site.connect().await;
    let expected = "
        version: v1
        freshness: Current
        resources:
        - resource: kites
          singularResource: kite
          scope: Namespaced
          responseKind: {group: '', version: '', kind: Kite}
          verbs: [list]
          shortNames: [ki]
          subresources:
          - {subresource: scale, responseKind: {group: autoscaling, version: v1, kind: Scale}, verbs: [get]}";
    assert_eq!(version(&site.get("/apis", AGGREGATED).await, "v1"), parse(expected));

    let all = "items:
        - {metadata: {name: toys.test}, versions: [{version: v1, resources: [{resource: tops}]}, {version: v2}]}
        - {metadata: {name: apps}, versions: [{version: v1}]}";
    site.answer("/apis", 200, AGGREGATED, all);
    site.check_again().await;
    let tops = |all: &Value| item(&version(all, "v1"), "resources", "resource", "tops");
    let all = site.until("/apis", AGGREGATED, |all| !tops(all).is_null()).await;
    assert!(tops(&all).get("responseKind").is_some());
    assert!(version(&all, "v2").is_null());
    assert!(
        !items(&items(&item(&all, "items", "metadata.name", "apps"), "versions")[0], "resources").is_empty()
    );

    site.answer("/apis", 200, AGGREGATED, "items: 5");
    site.check_again().await;
    site.until("/apis", AGGREGATED, |all| version(all, "v1") == parse("{version: v1, freshness: Stale}"))
        .await;

    site.cluster.admin.request("DELETE", API_SERVICE).send().await.expect(200);
    assert!(version(&site.get("/apis", AGGREGATED).await, "v1").is_null());
    site.cluster.admin.get("/apis/toys.test").send().await.expect(404);
}

#[tokio::test]
async fn priorities_order_groups_and_versions() {
    let site = Site::bare(&[]).await;
    let order = async || {
        let (old, new) = (site.get("/apis", JSON).await, site.get("/apis", AGGREGATED).await);
        let names = |list: &[Value], field| Vec::from_iter(list.iter().map(|it| text(it, field).to_owned()));
        [names(items(&old, "groups"), "name"), names(items(&new, "items"), "metadata.name")]
    };
    let mut expected = order().await;
    for (version, group_priority, version_priority) in
        [("v1beta1", 1, 5), ("v1", 17790, 5), ("v1alpha1", 1, 6)]
    {
        site.register(version, group_priority, version_priority).await;
    }
    for names in &mut expected {
        names.insert(2, "toys.test".into());
    }
    assert_eq!(order().await, expected);
    let group = site.get("/apis/toys.test", JSON).await;
    let versions: Vec<_> = items(&group, "versions").iter().map(|it| text(it, "version")).collect();
    assert_eq!(versions, ["v1alpha1", "v1", "v1beta1"]);
    assert_eq!(text(&group, "preferredVersion.groupVersion"), "toys.test/v1alpha1");
}

#[tokio::test]
async fn a_silent_server_holds_up_no_document() {
    let mut site = Site::available(&[]).await;
    site.script.lock().unwrap().clear();
    site.check_again().await;
    let unanswered = site.next().await;
    for path in ["/apis", "/apis/toys.test", "/openapi/v3"] {
        site.cluster.admin.get(path).send().await.expect(200);
    }
    assert!(!unanswered.is_abandoned());
}

#[tokio::test]
async fn openapi_gains_the_apis_own_part() {
    const DEFINITION: &str = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1.JSON";
    const META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";
    let mut site = Site::bare(&[]).await;
    let v2 = "
        parameters: {p: {name: p, in: header, type: string}}
        paths:
          /apis/toys.test/v1/kites:
            parameters: [{$ref: '#/parameters/p'}]
            get: {unheardOf: 1, responses: {'200': {schema: {$ref: '#/definitions/Kite'}}}}
          /apis/apps/v1/: {get: {responses: {'200': {schema: {$ref: '#/definitions/Other'}}}}}
        definitions:
          Other: {}
          Kite: {properties: {metadata: {$ref: '#/definitions/META'}, tail: {$ref: '#/definitions/TAKEN'}}}
          META: {type: object}
          TAKEN: {type: string}";
    site.answer("/openapi/v2", 200, JSON, &v2.replace("META", META).replace("TAKEN", DEFINITION));
    let v3 =
        "paths: {apis/toys.test/v1: {serverRelativeURL: '/x?hash=1'}, apis/apps/v1: {serverRelativeURL: /y}}";
    site.answer("/openapi/v3", 200, JSON, v3);
    let (own_v2, mut index) = (site.get("/openapi/v2", JSON).await, site.get("/openapi/v3", JSON).await);
    site.connect().await;

    let link = "/openapi/v3/apis/toys.test/v1?hash=1";
    index
        .ensure_map()
        .entry("paths")
        .ensure_map()
        .insert("apis/toys.test/v1", value!({"serverRelativeURL": link}));
    site.until("/openapi/v3", JSON, |served| *served == index).await;
    let client = site.cluster.endpoint.connect(crate::harness::Protocol::Http2).await;
    let (answer, ()) = tokio::join!(client.get(link).send(), async {
        let received = site.next().await;
        assert_eq!(received.line(), "GET /openapi/v3/apis/toys.test/v1");
        received.reply(200, &[], "theirs");
    });
    assert_eq!(answer.body, "theirs");

    let merged = site.until("/openapi/v2", JSON, |served| *served != own_v2).await;
    for path in [
        ["paths", "/apis/apps/v1/"],
        ["definitions", META],
        ["definitions", DEFINITION],
        ["definitions", "Other"],
    ] {
        assert_eq!(merged.at(path), own_v2.at(path));
    }
    assert_eq!(
        text(&merged, "definitions.Kite.properties.tail.$ref"),
        format!("#/definitions/{DEFINITION}_v2")
    );
    assert_eq!(merged.at(["definitions", &format!("{DEFINITION}_v2")]), Some(&parse("type: string")));
    assert_eq!(
        text(&items(merged.at(["paths", "/apis/toys.test/v1/kites"]).unwrap(), "parameters")[0], "name"),
        "p"
    );
    let encoded = client.get("/openapi/v2").header("accept", PROTOBUF).send().await.expect(200);
    assert!(String::from_utf8_lossy(&encoded.body).contains("#/definitions/Kite"));

    // A document that leads nowhere is not taken. Only its failure brings the second request.
    site.script.lock().unwrap().remove("/openapi/v2");
    site.check_again().await;
    for _ in 0..2 {
        site.next().await.reply(200, &[], &json::to_string(&parse(&v2.replace("Kite:", "Lost:"))));
    }
    assert_eq!(site.get("/openapi/v2", JSON).await, merged);
}

#[tokio::test]
async fn version_3_is_written_for_a_server_that_has_none() {
    let site = Site::bare(&[]).await;
    let v2 = "
        paths: {/apis/toys.test/v1/kites: {get: {odd: 1, responses: {'200': {schema: {$ref: '#/definitions/Kite'}}}}}}
        definitions: {Kite: {type: object}}";
    site.answer("/openapi/v2", 200, JSON, v2);
    site.connect().await;
    let entry = ["paths", "apis/toys.test/v1", "serverRelativeURL"];
    let index = site.until("/openapi/v3", JSON, |index| index.at(entry).is_some()).await;
    let link = index.at(entry).and_then(Value::as_str).unwrap();
    assert_eq!(text(&site.get(link, JSON).await, "components.schemas.Kite.type"), "object");
    site.cluster.admin.get(link).header("accept", &PROTOBUF.replace("v2", "v3")).send().await.expect(200);
}
