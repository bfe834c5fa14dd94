//! Discovery: the groups, versions and resources that are served, one by one or aggregated.

mod documents;
pub(crate) mod groups;
mod remote;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, Method, StatusCode};
use keelson_kinds::{Gate, Gates, Lazy, Resource, lazy};
use keelson_object::{Schema, Status, Value, json, normalize};
use keelson_registry::Aggregator;
use keelson_types::apidiscovery::v2::API_GROUP_DISCOVERY_LIST;
use keelson_types::meta::v1 as meta;

use crate::etag::Etag;
use crate::exchange::{Exchange, wrong_method};
use crate::media::{Format, Wanted};
use crate::overlay::Overlay;
use crate::render;
use crate::response::{self, Response};
use groups::{Derived, Group};

/// The parameters with which `Accept` asks for a version of the aggregated form.
fn aggregated_parameters(version: &str) -> [(&str, &str); 3] {
    [("g", "apidiscovery.k8s.io"), ("v", version), ("as", "APIGroupDiscoveryList")]
}

pub(crate) struct Discovery {
    /// The advertised host and port.
    server_address: String,
    gates: Gates,
    documents: Derived<ByPath>,
    merged: Overlay<ByPath>,
}

/// Each is written when it is first asked for: among many definitions, few are.
type ByPath = BTreeMap<String, Arc<Lazy<Result<Document, Status>>>>;

struct Document {
    value: Value,
    schema: &'static Schema,
    /// What `/api` and `/apis` answer to a client that asks for everything under them.
    aggregated: Option<Aggregated>,
}

struct Aggregated {
    value: Value,
    /// As nearly every client asks for it, and each kubectl at its start.
    json: Bytes,
    etag: Etag,
}

impl Discovery {
    pub(crate) fn new(server_address: String, gates: Gates, aggregator: &Aggregator) -> Self {
        Self { server_address, gates, documents: Derived::default(), merged: Overlay::new(aggregator) }
    }

    /// `None` if the path names no group or version of `resources`.
    pub(crate) fn respond(
        &self,
        resources: &[Arc<Resource>],
        exchange: &Exchange<'_>,
    ) -> Option<Result<Response, Status>> {
        if !exchange.path.starts_with("/api") {
            return None;
        }
        let documents = self.documents(resources);
        let document = match &***documents.get(exchange.path.strip_suffix('/').unwrap_or(exchange.path))? {
            Ok(document) => document,
            Err(status) => return Some(Err(status.clone())),
        };
        Some(match (&document.aggregated, self.aggregated_form(exchange)) {
            _ if exchange.method != Method::GET => Err(wrong_method()),
            (Some(aggregated), Some(form)) => respond_aggregated(aggregated, form, exchange),
            _ => exchange.object(StatusCode::OK, &document.value, document.schema),
        })
    }

    /// The paths that `/` lists.
    pub(crate) fn paths(&self, resources: &[Arc<Resource>]) -> Vec<String> {
        self.documents(resources).keys().cloned().chain(["/apis/".to_owned()]).collect()
    }

    /// As on stock, the aggregated form wins wherever `Accept` names it.
    fn aggregated_form(&self, exchange: &Exchange<'_>) -> Option<(Format, &'static str)> {
        let gates = &self.gates;
        let versions =
            [("v2", gates.is_since(30)), ("v2beta1", !gates.is_on(Gate::AggregatedDiscoveryRemoveBetaType))];
        let offered = versions
            .into_iter()
            .filter(|(_, is_offered)| *is_offered && gates.is_on(Gate::AggregatedDiscoveryEndpoint));
        exchange.accept().iter().find_map(|clause| {
            let is_asked = |version| {
                aggregated_parameters(version).iter().all(|(key, value)| clause.param(key) == Some(value))
            };
            let (version, _) = offered.clone().find(|(version, _)| is_asked(version))?;
            Some((Format::ALL.iter().copied().find(|format| clause.matches(format.media_type()))?, version))
        })
    }

    fn documents(&self, resources: &[Arc<Resource>]) -> Arc<ByPath> {
        self.merged.get(self.documents.get(resources, |groups, _| self.plan(groups)), remote::merge)
    }

    fn plan(&self, groups: &[Group]) -> ByPath {
        let groups: Vec<_> = groups.iter().cloned().map(Arc::new).collect();
        let (mut all, with_hashes) = (ByPath::new(), self.gates.is_on(Gate::StorageVersionHash));
        for group in &groups {
            for version in &group.versions {
                let (path, group, version) = (group.path_of(version), group.clone(), version.clone());
                let write = move || {
                    Document::new(
                        documents::resource_list(&group, &version, with_hashes),
                        &meta::API_RESOURCE_LIST,
                    )
                };
                all.insert(path, later(write));
            }
            let (path, group) = (group.path(), group.clone());
            all.insert(path, later(move || Document::new(documents::group(&group), &meta::API_GROUP)));
        }
        let (core, named): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.name.is_empty());
        let address = self.server_address.clone();
        let api = move || {
            let core: Vec<_> = core.iter().map(Arc::as_ref).collect();
            Document::new(documents::core_versions(&core, &address), &meta::API_VERSIONS)?.over(&core)
        };
        let apis = move || {
            let named: Vec<_> = named.iter().map(Arc::as_ref).collect();
            Document::new(documents::group_list(&named), &meta::API_GROUP_LIST)?.over(&named)
        };
        all.extend([("/api".into(), later(api)), ("/apis".into(), later(apis))]);
        all
    }
}

fn later<T>(make: impl FnOnce() -> T + Send + 'static) -> Arc<Lazy<T>> {
    Arc::new(lazy(make))
}

impl Document {
    fn new(mut value: Value, schema: &'static Schema) -> Result<Self, Status> {
        normalize(&mut value, schema).map_err(Status::internal)?;
        Ok(Self { value, schema, aggregated: None })
    }

    fn over(self, groups: &[&Group]) -> Result<Self, Status> {
        self.with_aggregated(documents::aggregated(groups))
    }

    fn with_aggregated(self, value: Value) -> Result<Self, Status> {
        let Self { value, .. } = Self::new(value, &API_GROUP_DISCOVERY_LIST)?;
        let json = Bytes::from([json::to_vec(&value).as_slice(), b"\n"].concat());
        Ok(Self { aggregated: Some(Aggregated { value, etag: Etag::of(&json), json }), ..self })
    }
}

fn respond_aggregated(
    Aggregated { value, json, etag }: &Aggregated,
    (format, version): (Format, &str),
    exchange: &Exchange<'_>,
) -> Result<Response, Status> {
    let wanted = Wanted { format, pretty: exchange.is_for_a_person(), ..Wanted::JSON };
    let mut response = match etag.not_modified(exchange) {
        Some(response) => response,
        None if (format, version, wanted.pretty) == (Format::Json, "v2", false) => {
            response::bytes(StatusCode::OK, format.media_type(), json.clone())
        }
        None => {
            // The versions have the same fields.
            let mut value = value.clone();
            value.ensure_map().insert("apiVersion", format!("apidiscovery.k8s.io/{version}"));
            render::tree(StatusCode::OK, &value, &API_GROUP_DISCOVERY_LIST, wanted)?
        }
    };
    etag.label(&mut response);
    // Clients learn from these parameters which form they were given.
    let parameters = aggregated_parameters(version).map(|(key, value)| format!(";{key}={value}")).concat();
    let content_type =
        HeaderValue::try_from(format.media_type().to_owned() + &parameters).map_err(Status::internal)?;
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public"));
    Ok(response)
}
