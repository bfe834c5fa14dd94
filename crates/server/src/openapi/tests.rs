//! OpenAPI over the built-in resources. The expected values are stock's.

use std::collections::HashSet;
use std::sync::LazyLock;

use http::header::ETAG;

use super::*;
use crate::discovery::tests::{RESOURCES, body, get, pick};

static OPENAPI: LazyLock<OpenApi> = LazyLock::new(OpenApi::default);

async fn ask(url: &str, headers: &[(&'static str, &str)]) -> Result<Response, Status> {
    OPENAPI.respond(&RESOURCES, &get(url, headers)).await.unwrap()
}

async fn read(url: &str) -> Value {
    json::parse(body(&ask(url, &[]).await.unwrap())).unwrap()
}

#[track_caller]
fn check(document: &Value, path: &[&str], expected: impl Into<Value>) {
    assert_eq!(pick(document, path).cloned().unwrap_or_default(), expected.into());
}

#[tokio::test]
async fn documents_hold_what_kubectl_looks_for() {
    let deployment = "/apis/apps/v1/namespaces/{namespace}/deployments/{name}";
    let (v2, v3) = (read("/openapi/v2").await, read("/openapi/v3/apis/apps/v1").await);
    for (document, definitions) in [(&v2, v2.get("definitions")), (&v3, v3.at(["components", "schemas"]))] {
        let patch = pick(document, &["paths", deployment, "patch"]).unwrap();
        check(patch, &["operationId"], "patchAppsV1NamespacedDeployment");
        check(patch, &["parameters", "fieldValidation", "in"], "query");
        check(
            patch,
            &["x-kubernetes-group-version-kind"],
            value!({"group": "apps", "version": "v1", "kind": "Deployment"}),
        );

        let volumes =
            pick(definitions.unwrap(), &["io.k8s.api.core.v1.PodSpec", "properties", "volumes"]).unwrap();
        check(volumes, &["x-kubernetes-patch-strategy"], "merge,retainKeys");
        check(volumes, &["x-kubernetes-patch-merge-key"], "name");
        assert!(volumes.get("description").is_some());
    }
    check(&v3, &["components", "schemas", "io.k8s.api.core.v1.Service"], Value::Null);
}

#[tokio::test]
async fn references_resolve_and_operation_ids_are_unique() {
    fn walk<'a>(value: &'a Value, document: &Value, ids: &mut HashSet<&'a str>) {
        value.as_list().unwrap_or_default().iter().for_each(|item| walk(item, document, ids));
        for (key, member) in value.as_map().into_iter().flat_map(|map| map.iter()) {
            match (key.as_str(), member.as_str()) {
                ("$ref", Some(target)) => {
                    assert!(document.at(target.split('/').skip(1)).is_some(), "{target}")
                }
                ("operationId", Some(id)) => assert!(ids.insert(id), "{id}"),
                ("description", Some(text)) => assert!(!text.is_empty(), "{value}"),
                _ => walk(member, document, ids),
            }
        }
    }

    for url in ["/openapi/v2", "/openapi/v3/api/v1", "/openapi/v3/version"] {
        let (document, mut ids) = (read(url).await, HashSet::new());
        walk(&document, &document, &mut ids);
        assert!(!ids.is_empty());
    }
}

#[tokio::test]
async fn every_member_has_a_place_in_protobuf() {
    let documents = [("/openapi/v2", 2, "\n\x032.0"), ("/openapi/v3/api/v1", 3, "\n\x053.0.0")];
    for (url, version, declaration) in documents {
        let accept = format!("application/com.github.proto-openapi.spec.v{version}@v1.0+protobuf");
        let response = ask(url, &[("accept", &accept)]).await.unwrap();
        assert!(String::from_utf8_lossy(body(&response)).contains(declaration));
    }
    assert_eq!(ask("/openapi/v2", &[("accept", "application/yaml")]).await.err().unwrap().code, 406);
}

#[tokio::test]
async fn links_are_cached_and_stale_ones_redirect() {
    let index = read("/openapi/v3").await;
    let link = index.at(["paths", "apis/batch/v1", "serverRelativeURL"]).unwrap().as_str().unwrap();
    let linked = ask(link, &[("accept-encoding", "gzip")]).await.unwrap();
    assert!(linked.headers()[CACHE_CONTROL].to_str().unwrap().contains("immutable"));
    assert_eq!(linked.headers()[CONTENT_ENCODING], "gzip");

    let again = ask(link, &[("if-none-match", linked.headers()[ETAG].to_str().unwrap())]).await.unwrap();
    assert_eq!(again.status(), StatusCode::NOT_MODIFIED);
    assert_eq!(ask("/openapi/v3/apis/batch/v1?hash=0", &[]).await.unwrap().headers()[LOCATION], link);
    assert_eq!(ask("/openapi/v3/apis/batch/v9", &[]).await.err().unwrap().code, 404);
}
