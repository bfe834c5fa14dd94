//! Empties a namespace of the objects that aggregated servers hold.

use std::collections::HashSet;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request, StatusCode};
use keelson_object::{Status, Value, json};
use keelson_registry::{Registry, RemoteApi};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const TIMEOUT: Duration = Duration::from_secs(60);
const IN_BACKGROUND: &str = r#"{"apiVersion":"v1","kind":"DeleteOptions","propagationPolicy":"Background"}"#;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// What a pass left with the remote servers.
#[derive(Default)]
pub(super) struct RemoteRemains {
    /// The APIs whose resources are not known, and which may hold anything.
    pub(super) unasked: Vec<String>,
    /// `PLURAL.GROUP`, and the metadata of one object.
    pub(super) objects: Vec<(String, Value)>,
    pub(super) failure: Option<Status>,
}

/// It deletes only while `is_doomed` holds: a namespace of the same name may have taken this one's place.
pub(super) async fn empty(
    registry: &Registry,
    namespace: &str,
    is_doomed: &(dyn Fn() -> bool + Sync),
) -> RemoteRemains {
    let directory = registry.aggregator().directory();
    let (mut remains, mut seen, mut passes) = (RemoteRemains::default(), HashSet::new(), Vec::new());
    for api in directory.remote() {
        let Some(resources) = api.resources().and_then(Value::as_list) else {
            remains.unasked.push(format!("{}/{}", api.group, api.version));
            continue;
        };
        for resource in resources {
            let text = |field| resource.get(field).and_then(Value::as_str).unwrap_or_default();
            let verbs = resource.get("verbs").and_then(Value::as_list).unwrap_or_default();
            let offers = |verb| verbs.iter().any(|offered| offered.as_str() == Some(verb));
            let name = format!("{}.{}", text("resource"), api.group);
            // The versions of a resource show the same objects.
            if text("scope") == "Namespaced" && offers("delete") && seen.insert(name.clone()) {
                let plural = utf8_percent_encode(text("resource"), ESCAPED);
                let path = format!("{}/namespaces/{namespace}/{plural}", api.path());
                let collection = Collection { registry, api, path, is_doomed };
                let at_once = offers("deletecollection");
                passes.push(async move { (name, collection.empty(at_once).await) });
            }
        }
    }
    for (name, outcome) in join_all(passes).await {
        match outcome {
            Ok(objects) => remains.objects.extend(objects.into_iter().map(|object| (name.clone(), object))),
            Err(status) => remains.failure = Some(status),
        }
    }
    remains
}

struct Collection<'a> {
    registry: &'a Registry,
    api: &'a RemoteApi,
    path: String,
    is_doomed: &'a (dyn Fn() -> bool + Sync),
}

impl Collection<'_> {
    /// Gives the metadata of what is left.
    async fn empty(&self, at_once: bool) -> Result<Vec<Value>, Status> {
        if !at_once || self.call(Method::DELETE, &self.path).await?.is_none() {
            for metadata in self.list().await? {
                let name = metadata.get("name").and_then(Value::as_str).unwrap_or_default();
                let path = format!("{}/{}", self.path, utf8_percent_encode(name, ESCAPED));
                self.call(Method::DELETE, &path).await?;
            }
        }
        self.list().await
    }

    async fn list(&self) -> Result<Vec<Value>, Status> {
        let Some(body) = self.call(Method::GET, &self.path).await? else { return Ok(Vec::new()) };
        let list = json::parse(&body).unwrap_or_default();
        let is_list = list.get("kind").and_then(Value::as_str).is_some_and(|kind| kind.ends_with("List"));
        let items = list.get("items").and_then(Value::as_list).or(is_list.then_some(&[]));
        let items = items.ok_or_else(|| self.api.failure(format_args!("GET {} gave no list", self.path)))?;
        Ok(items.iter().map(|item| item.get("metadata").cloned().unwrap_or_default()).collect())
    }

    /// `None` if there is no such object, or no such verb.
    async fn call(&self, method: Method, path: &str) -> Result<Option<Bytes>, Status> {
        let failure = |why: String| self.api.failure(format_args!("{method} {path} failed: {why}"));
        if !(self.is_doomed)() {
            return Err(failure("the namespace has gone".into()));
        }
        let request = Request::builder().method(&method).uri(path).header(ACCEPT, "application/json");
        let request = match method {
            Method::DELETE => request.header(CONTENT_TYPE, "application/json").body(IN_BACKGROUND.into()),
            _ => request.body(Bytes::new()),
        };
        let request = request.map_err(|error| failure(error.to_string()))?;
        let answer = self.api.server.fetch(self.registry, request, TIMEOUT).await.map_err(failure)?;
        match answer.status() {
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => Ok(None),
            code if code.is_success() => Ok(Some(answer.into_body())),
            code => Err(failure(format!("it answered {code}"))),
        }
    }
}
