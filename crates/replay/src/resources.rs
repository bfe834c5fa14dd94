//! Turns a target such as `deployments/web/scale` into a path, by the server's discovery.

use std::collections::HashMap;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::Request;
use keelson_object::{Str, Value, json};

use crate::{Connection, Server};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

/// By `NAME`, `NAME.GROUP` and `NAME.VERSION.GROUP`, as kubectl has them.
#[derive(Clone)]
pub(crate) struct Resources(HashMap<String, Resource>);

#[derive(Clone)]
struct Resource {
    group: Str,
    version: Str,
    discovered: Value,
}

#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) path: String,
    pub(crate) query: String,
    /// The `apiVersion` and `kind` of what is sent there. A target given as a path has none.
    pub(crate) type_meta: Option<(String, Str)>,
    pub(crate) name: Option<Str>,
}

impl Resources {
    pub(crate) async fn discover(server: &Server<impl Connection>) -> Result<Self> {
        let mut resources = HashMap::new();
        for root in ["/api", "/apis"] {
            let request = Request::get(root).header("accept", AGGREGATED);
            let request = request.header("authorization", format!("Bearer {}", server.token));
            let groups = json::parse(server.connection.exchange(request.body(Bytes::new())?).await?.body())?;
            for listed in list(&groups, "items") {
                let group = listed.get("metadata").map(|metadata| text(metadata, "name")).unwrap_or_default();
                for listed in list(listed, "versions") {
                    let version = text(listed, "version");
                    for discovered in list(listed, "resources") {
                        let name = text(discovered, "resource");
                        let resource = Resource {
                            group: group.clone(),
                            version: version.clone(),
                            discovered: discovered.clone(),
                        };
                        for key in
                            [name.to_string(), format!("{name}.{group}"), format!("{name}.{version}.{group}")]
                        {
                            resources.entry(key).or_insert_with(|| resource.clone());
                        }
                    }
                }
            }
        }
        Ok(Self(resources))
    }

    pub(crate) fn target(&self, target: &str, namespace: &str) -> Result<Target> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query = query.replace(' ', "%20");
        if path.starts_with('/') {
            return Ok(Target { path: path.into(), query, type_meta: None, name: None });
        }
        let (key, below) = path.split_at(path.find('/').unwrap_or(path.len()));
        let Resource { group, version, discovered } =
            self.0.get(key).with_context(|| format!("the server has no resource {key:?}"))?;
        let root = if group.is_empty() { "api" } else { "apis" };
        let scope = match &*text(discovered, "scope") {
            "Namespaced" => format!("/namespaces/{namespace}"),
            _ => String::new(),
        };
        let path =
            format!("/{root}/{}{scope}/{}{below}", api_version(group, version), text(discovered, "resource"));

        let mut segments = below.split('/').skip(1);
        let (name, subresource) = (segments.next(), segments.next());
        let subresource =
            list(discovered, "subresources").iter().find(|it| Some(&*text(it, "subresource")) == subresource);
        let type_meta = subresource.unwrap_or(discovered).get("responseKind").map(|kind| {
            let api_version = match text(kind, "version") {
                own if own.is_empty() => api_version(group, version),
                other => api_version(&text(kind, "group"), &other),
            };
            (api_version, text(kind, "kind"))
        });
        Ok(Target { path, query, type_meta, name: name.map(Str::from) })
    }
}

impl Target {
    pub(crate) fn below(&self, segment: &str) -> Self {
        Self { path: format!("{}/{segment}", self.path), ..self.clone() }
    }

    pub(crate) fn with_parameter(&self, parameter: &str) -> Self {
        let query =
            if self.query.is_empty() { parameter.into() } else { format!("{}&{parameter}", self.query) };
        Self { query, ..self.clone() }
    }

    pub(crate) fn uri(&self) -> String {
        if self.query.is_empty() { self.path.clone() } else { format!("{}?{}", self.path, self.query) }
    }

    /// Adds the type and the name to an object that leaves them out.
    pub(crate) fn complete(&self, object: &mut Value) {
        let (Some(object), Some((api_version, kind))) = (object.as_map_mut(), &self.type_meta) else {
            return;
        };
        let default = |place: &mut Value, text: &str| {
            if place.is_null() {
                *place = text.into();
            }
        };
        default(object.entry("apiVersion"), api_version);
        default(object.entry("kind"), kind);
        if let Some(name) = &self.name {
            default(object.entry("metadata").ensure_map().entry("name"), name);
        }
    }
}

fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.into() } else { format!("{group}/{version}") }
}

pub(crate) fn list<'a>(object: &'a Value, key: &str) -> &'a [Value] {
    object.get(key).and_then(Value::as_list).unwrap_or_default()
}

pub(crate) fn text(object: &Value, key: &str) -> Str {
    object.get(key).and_then(Value::as_str).unwrap_or_default().into()
}
