//! Asks a remote server for an API's OpenAPI. After a failure the last good part stands.

use std::collections::HashMap;

use bytes::Bytes;
use http::header::{ETAG, IF_NONE_MATCH};
use http::{HeaderValue, Request, Response, StatusCode};
use keelson_object::{Value, json};
use keelson_registry::{Registry, RemoteApi};
use parking_lot::Mutex;

use super::{TIMEOUT, get, openapi_part};

/// By APIService, the tag of the version 2 document that its part was taken from.
#[derive(Default)]
pub(super) struct Sources(Mutex<HashMap<String, HeaderValue>>);

impl Sources {
    pub(super) async fn learn_v2(&self, registry: &Registry, api: &RemoteApi) -> Result<(), String> {
        let mut request = get("/openapi/v2", "application/json")?;
        if api.advertised.openapi_v2.is_some() {
            request
                .headers_mut()
                .extend(self.0.lock().get(&api.name()).map(|tag| (IF_NONE_MATCH, tag.clone())));
        }
        let answer = fetch(registry, api, request).await?;
        let part = match answer.status() {
            StatusCode::NOT_MODIFIED => return Ok(()),
            StatusCode::OK => {
                let (body, prefix) = (answer.body().clone(), api.path() + "/");
                let extract = move || openapi_part::extract(&parse(&body)?, &prefix).map(Bytes::from);
                Some(tokio::task::spawn_blocking(extract).await.map_err(|error| error.to_string())??)
            }
            _ => None,
        };
        registry.aggregator().learn(api, |advertised| advertised.openapi_v2 = part);
        self.forget(&api.name());
        self.0.lock().extend(answer.headers().get(ETAG).map(|tag| (api.name(), tag.clone())));
        Ok(())
    }

    pub(super) fn forget(&self, name: &str) {
        self.0.lock().remove(name);
    }
}

pub(super) async fn learn_v3(registry: &Registry, api: &RemoteApi) -> Result<(), String> {
    let answer = fetch(registry, api, get("/openapi/v3", "application/json")?).await?;
    let index = if answer.status() == StatusCode::OK { parse(answer.body())? } else { Value::default() };
    let link = index.at(["paths", api.path().trim_start_matches('/'), "serverRelativeURL"]);
    // Only its query is kept: clients must not be sent to any other path.
    let link = link.and_then(Value::as_str).map(|link| {
        let query = link.find('?').and_then(|start| link.get(start..)).unwrap_or_default();
        format!("/openapi/v3{}{query}", api.path()).into()
    });
    registry.aggregator().learn(api, |advertised| advertised.openapi_v3 = link);
    Ok(())
}

/// A server need not have OpenAPI.
async fn fetch(
    registry: &Registry,
    api: &RemoteApi,
    request: Request<Bytes>,
) -> Result<Response<Bytes>, String> {
    // A server writes the document when it is first asked for.
    let answer = api.server.fetch(registry, request, TIMEOUT * 3).await?;
    match answer.status() {
        StatusCode::OK | StatusCode::NOT_MODIFIED | StatusCode::NOT_FOUND => Ok(answer),
        code => Err(format!("it answered {code}")),
    }
}

fn parse(body: &[u8]) -> Result<Value, String> {
    json::parse(body).map_err(|error| error.to_string())
}
