//! What can be told of an API's availability from its Service alone.

use keelson_registry::{Lookup, Objects, RemoteApi};
use keelson_types::core::v1::Service;
use keelson_types::discovery::v1::EndpointSlice;
use keelson_types::view::View;

use super::Verdict;

pub(super) const SERVICE_LABEL: &str = "kubernetes.io/service-name";

/// Why there is no use in dialling, if so.
pub(super) fn fault(objects: &Objects, api: &RemoteApi) -> Option<Verdict> {
    let (namespace, name, port) = api.server.service();
    let fault =
        |reason, what: &str| Some(Verdict::new(reason, format!("the Service {namespace}/{name} {what}")));
    let Some(service) = Lookup::new(objects, "", "services").value(namespace, name) else {
        return fault("ServiceNotFound", "does not exist");
    };
    let spec = Service::new(&service).spec();
    if spec.r#type() != "ClusterIP" {
        return None;
    }
    let Some(declared) = spec.ports().iter().find(|declared| declared.port().get() == i64::from(port)) else {
        return fault("ServicePortError", &format!("has no port {port}"));
    };
    let slices = Lookup::new(objects, "discovery.k8s.io", "endpointslices").in_namespace(namespace);
    let slices: Vec<_> =
        slices.filter(|slice| slice.label(SERVICE_LABEL) == Some(name)).map(|it| it.to_value()).collect();
    if slices.is_empty() {
        return fault("EndpointsNotFound", "has no EndpointSlice");
    }
    let port_name = declared.name().get();
    let serves = |slice: EndpointSlice<'_>| {
        slice.endpoints().iter().any(|endpoint| endpoint.conditions().ready().option() != Some(false))
            && slice.ports().iter().any(|port| port.name().get() == port_name && port.port().is_set())
    };
    if slices.iter().map(EndpointSlice::new).any(serves) {
        return None;
    }
    fault("MissingEndpoints", &format!("has no ready endpoint with the port name {port_name:?}"))
}
