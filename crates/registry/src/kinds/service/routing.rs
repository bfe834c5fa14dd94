//! Where the server dials a webhook or an aggregated server that is named by its Service.

use keelson_client::{Origin, Scheme};
use keelson_object::{Reason, Status, Value};
use keelson_types::core::v1::{Service, ServicePort};
use keelson_types::discovery::v1::EndpointSlice;
use keelson_types::view::View;

use crate::{Lookup, Registry};

const SERVICE_LABEL: &str = "kubernetes.io/service-name";

impl Registry {
    /// Whatever is dialled, its certificate must name `NAME.NAMESPACE.svc`.
    pub fn route_to_service(&self, namespace: &str, name: &str, port: u16) -> Result<Origin, Status> {
        let service = Lookup::new(self.objects(), "", "services").require(namespace, name)?.to_value();
        let service = Service::new(&service);
        let unavailable =
            |what: &str| Status::new(Reason::ServiceUnavailable, format_args!("{what} for service {name:?}"));
        let spec = service.spec();
        let origin = if spec.r#type().get() == "ExternalName" {
            Origin::new(Scheme::Https, spec.external_name().get(), port).ok()
        } else {
            let declared = spec.ports().iter().find(|declared| declared.port().get() == i64::from(port));
            let declared = declared.ok_or_else(|| unavailable(&format!("no service port {port} found")))?;
            match spec.cluster_ip().get() {
                _ if self.config().connections.routes_to_endpoints => self.ready_endpoint(service, declared),
                "None" => return Err(unavailable("there is no cluster IP")),
                address => Origin::new(Scheme::Https, address, port).ok(),
            }
        };
        let origin = origin.ok_or_else(|| unavailable("no endpoints available"))?;
        if origin.address().is_some_and(|address| self.is_pretend_address(address)) {
            return Err(unavailable("only pretend Pods, in which nothing listens, are ready"));
        }
        origin.known_as(&format!("{name}.{namespace}.svc")).map_err(|error| unavailable(&error.to_string()))
    }

    /// A random one: a real one before a pretend one, and of the Service's first IP family if it has any.
    fn ready_endpoint(&self, service: Service<'_>, port: ServicePort<'_>) -> Option<Origin> {
        let slices = Lookup::new(self.objects(), "discovery.k8s.io", "endpointslices");
        let slices: Vec<Value> = slices
            .in_namespace(service.metadata().namespace().get())
            .filter(|slice| slice.label(SERVICE_LABEL) == Some(service.metadata().name().get()))
            .map(|slice| slice.to_value())
            .collect();
        let mut candidates = Vec::new();
        for slice in slices.iter().map(EndpointSlice::new) {
            let target = slice.ports().iter().find(|target| target.name().get() == port.name().get());
            let Some(Ok(target @ 1..)) = target.map(|target| u16::try_from(target.port().get())) else {
                continue;
            };
            let is_secondary = slice.address_type().get() != service.spec().ip_families().at(0).get();
            let ready = slice
                .endpoints()
                .iter()
                .filter(|endpoint| endpoint.conditions().ready().option() != Some(false));
            candidates.extend(ready.map(|endpoint| (is_secondary, endpoint.addresses().at(0).get(), target)));
        }
        let (_, address, port) = candidates.into_iter().min_by_key(|(is_secondary, address, _)| {
            let is_pretend = address.parse().is_ok_and(|address| self.is_pretend_address(address));
            (is_pretend, *is_secondary, fastrand::u32(..))
        })?;
        Origin::new(Scheme::Https, address, port).ok()
    }
}
