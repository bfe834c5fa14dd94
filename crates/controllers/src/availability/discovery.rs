//! Asks a remote server for an API's resources, in the aggregated form or else the older one.

use http::StatusCode;
use http::header::CONTENT_TYPE;
use keelson_object::Value;
use keelson_registry::{Registry, RemoteApi};

use super::{TIMEOUT, get, resource_list};

/// The two have the same fields.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

/// A normalized list of `APIResourceDiscovery`.
pub(super) async fn resources(registry: &Registry, api: &RemoteApi) -> Result<Value, String> {
    let all = api.server.fetch(registry, get("/apis", AGGREGATED)?, TIMEOUT).await?;
    let content_type = all.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    if all.status() == StatusCode::OK
        && content_type.is_some_and(|text| text.contains("as=APIGroupDiscoveryList"))
        && let Some(resources) = resource_list::from_aggregated(all.body(), &api.group, &api.version)?
    {
        return Ok(resources);
    }
    let own = api.server.fetch(registry, get(&api.path(), "application/json")?, TIMEOUT).await?;
    if own.status() != StatusCode::OK {
        return Err(format!("it answered {}", own.status()));
    }
    resource_list::from_legacy(own.body())
}
