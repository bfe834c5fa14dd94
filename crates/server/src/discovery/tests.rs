//! Discovery over the built-in resources. The expected values are stock's.

use std::sync::LazyLock;

use http::HeaderMap;
use http::header::ETAG;
use keelson_object::value;

use super::*;
use crate::query::Query;
use crate::response::Body;

pub(crate) static RESOURCES: LazyLock<Vec<Arc<Resource>>> = LazyLock::new(keelson_kinds::resources);

const AGGREGATED_JSON: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

pub(crate) fn get<'a>(url: &'a str, headers: &[(&'static str, &str)]) -> Exchange<'a> {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let headers: HeaderMap =
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    Exchange { method: &Method::GET, path, query: Query::parse(query), headers, audit: None }
}

pub(crate) fn body(response: &Response) -> &[u8] {
    let Body::Whole(bytes) = response.body() else { panic!("the body is a stream") };
    bytes
}

/// Follows names through maps, and through lists to the item that has a member of that value.
pub(crate) fn pick<'a>(document: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(document, |value, step| match value.as_list() {
        Some(items) => items
            .iter()
            .find(|item| item.as_map().unwrap().iter().any(|(_, member)| member.as_str() == Some(step))),
        None => value.get(step),
    })
}

fn discovery() -> Discovery {
    Discovery::new("10.0.0.1:6443".to_owned(), Default::default(), &Aggregator::default())
}

#[track_caller]
fn check(url: &str, accept: &str, path: &[&str], expected: impl Into<Value>) {
    let response = discovery().respond(&RESOURCES, &get(url, &[("accept", accept)])).unwrap().unwrap();
    let document = json::parse(body(&response)).unwrap();
    assert_eq!(pick(&document, path).cloned().unwrap_or_default(), expected.into());
}

#[test]
fn plain_documents() {
    check("/api", "", &["serverAddressByClientCIDRs", "0.0.0.0/0", "serverAddress"], "10.0.0.1:6443");
    check("/apis/", "", &["groups", "autoscaling", "preferredVersion", "version"], "v2");
    check("/apis/apps", "", &["versions"], value!([{"groupVersion": "apps/v1", "version": "v1"}]));
    check("/api/v1", "", &["apiVersion"], Value::Null);
    check(
        "/api/v1",
        "",
        &["resources", "pods/eviction"],
        value!({"name": "pods/eviction", "singularName": "", "namespaced": true, "group": "policy", "version": "v1",
                "kind": "Eviction", "verbs": ["create"]}),
    );
}

#[test]
fn storage_version_hashes() {
    let check =
        |url, plural, hash: Option<&str>| check(url, "", &["resources", plural, "storageVersionHash"], hash);
    check("/api/v1", "configmaps", Some("qFsyl6wFWjQ="));
    check("/api/v1", "bindings", None);
    check("/apis/events.k8s.io/v1", "events", Some("r2yiGXH7wu8="));
    check("/apis/apiextensions.k8s.io/v1", "customresourcedefinitions", Some("jfWCUB31mvA="));
}

#[test]
fn the_aggregated_form_is_given_only_in_a_known_version() {
    check("/api", AGGREGATED_JSON, &["kind"], "APIGroupDiscoveryList");
    check("/apis", &format!("application/json,{AGGREGATED_JSON}"), &["kind"], "APIGroupDiscoveryList");
    check(
        "/apis",
        &format!("{},application/json", AGGREGATED_JSON.replace("v2", "v9")),
        &["kind"],
        "APIGroupList",
    );
}

#[test]
fn a_tag_holds_until_the_resources_change() {
    let discovery = discovery();
    let ask = |resources, tag: &str| {
        let exchange = get("/apis", &[("accept", AGGREGATED_JSON), ("if-none-match", tag)]);
        discovery.respond(resources, &exchange).unwrap().unwrap()
    };
    let first = ask(&RESOURCES, "\"other\"");
    let tag = first.headers()[ETAG].to_str().unwrap();
    assert_eq!(first.headers()[CONTENT_TYPE], AGGREGATED_JSON);
    assert_eq!(ask(&RESOURCES, tag).status(), StatusCode::NOT_MODIFIED);
    assert_eq!(ask(&RESOURCES[..RESOURCES.len() - 1], tag).status(), StatusCode::OK);
}

#[test]
fn other_paths_and_methods_are_not_answered() {
    for path in ["/api/v2", "/apis/apps/v9", "/api/v1/pods", "/apis//"] {
        assert!(discovery().respond(&RESOURCES, &get(path, &[])).is_none(), "{path}");
    }
    let delete = Exchange { method: &Method::DELETE, ..get("/api/v1", &[]) };
    assert_eq!(discovery().respond(&RESOURCES, &delete).unwrap().err().unwrap().code, 405);
}
