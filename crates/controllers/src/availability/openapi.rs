//! Takes an API's part out of its server's OpenAPI. After a failure the last good part stands.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use http::header::{ETAG, IF_NONE_MATCH};
use http::{HeaderValue, Request, Response, StatusCode};
use keelson_object::{Map, Str, Value, json, value};
use keelson_registry::{Registry, RemoteApi};
use parking_lot::Mutex;

use super::{TIMEOUT, get};

const DEFINITIONS: &str = "#/definitions/";
const TYPES: [&str; 6] = ["object", "array", "string", "integer", "number", "boolean"];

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
                let extract = move || extract(&parse(&body)?, &prefix).map(|part| json::to_vec(&part).into());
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

/// The paths under `prefix`, with their shared parameters spelled out, and the definitions that they lead to.
fn extract(document: &Value, prefix: &str) -> Result<Value, String> {
    let mut paths = document.get("paths").and_then(Value::as_map).cloned().unwrap_or_default();
    paths.retain(|path, _| path.starts_with(prefix));
    for (_, item) in paths.iter_mut() {
        spell_out_parameters(item, document)?;
        for (_, operation) in item.as_map_mut().into_iter().flat_map(Map::iter_mut) {
            spell_out_parameters(operation, document)?;
        }
    }
    let (paths, mut wanted, mut definitions) =
        (Value::from(paths), Vec::new(), BTreeMap::<Str, Value>::new());
    references(&paths, &mut wanted);
    while let Some(reference) = wanted.pop() {
        let name = reference.strip_prefix(DEFINITIONS).unwrap_or_default();
        let definition = document.at(["definitions", name]).ok_or_else(|| dangling(reference))?;
        if definitions.insert(name.into(), definition.clone()).is_none() {
            if !is_readable(definition) {
                return Err(format!("the definition {name:?} is not a schema that clients can read"));
            }
            references(definition, &mut wanted);
        }
    }
    Ok(value!({"paths": &paths, "definitions": Map::from_sorted(definitions)}))
}

fn spell_out_parameters(holder: &mut Value, document: &Value) -> Result<(), String> {
    let parameters = holder.as_map_mut().and_then(|holder| holder.get_mut("parameters")?.as_list_mut());
    for parameter in parameters.into_iter().flat_map(|parameters| parameters.make_mut()) {
        if let Some(reference) = parameter.get("$ref").and_then(Value::as_str) {
            let name = reference.strip_prefix("#/parameters/").unwrap_or_default();
            *parameter = document.at(["parameters", name]).ok_or_else(|| dangling(reference))?.clone();
        }
    }
    Ok(())
}

fn references<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    found.extend(value.get("$ref").and_then(Value::as_str));
    let members = value.as_map().into_iter().flat_map(|members| members.iter().map(|(_, member)| member));
    members.chain(value.as_list().into_iter().flatten()).for_each(|inner| references(inner, found));
}

/// One schema that Go's clients cannot read makes them give up the whole document.
fn is_readable(schema: &Value) -> bool {
    let kind = schema.get("type").map_or(Some("object"), Value::as_str);
    let properties = schema.get("properties").and_then(Value::as_map).into_iter().flat_map(Map::iter);
    let values = schema.get("additionalProperties").filter(|values| values.as_bool().is_none());
    schema.as_map().is_some()
        && kind.is_some_and(|kind| TYPES.contains(&kind))
        && (kind != Some("array") || schema.get("items").is_some_and(is_readable))
        && properties.map(|(_, property)| property).chain(values).all(is_readable)
}

fn dangling(reference: &str) -> String {
    format!("{reference:?} leads nowhere")
}
