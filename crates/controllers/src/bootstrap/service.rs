//! The default ServiceCIDR, and the `kubernetes` Service through which Pods reach this server.

use std::net::IpAddr;

use ipnet::IpNet;
use keelson_kinds::Gate;
use keelson_object::{Status, Value, value};
use keelson_registry::{Condition, DeleteOptions, Registry, metadata};
use keelson_types::core::v1::{Service, ServiceMut};
use keelson_types::networking::v1::ServiceCIDR;
use keelson_types::view::{Editor, View};

use super::{Reconciler, Wanted, add_missing_metadata, copy_fields};
use crate::Config;
use crate::target::Target;

pub(super) const NAME: &str = "kubernetes";
pub(super) const NAMESPACE: &str = "default";
const PORT_NAME: &str = "https";

pub(super) fn objects(registry: &Registry, config: &Config) -> impl Iterator<Item = Wanted> {
    let ranges = &registry.config().services.cluster_ips;
    let first_address =
        ranges.first().and_then(|range| range.hosts().find(|address| *address != range.network()));
    let service = first_address
        .map(|address| Wanted::guarded(service(address, config)).amended_by(restore_port).personal());
    let endpoints = lone_endpoints(registry, config).filter(|_| is_reachable(config.advertise_address));
    let range =
        registry.objects().gates().is_on(Gate::MultiCIDRServiceAllocator).then(|| service_cidr(ranges));
    range
        .map(|range| Wanted::guarded(range).amended_by(add_second_family))
        .into_iter()
        .chain(service)
        .chain(endpoints)
}

/// Deletes the endpoints of an earlier run, if this one has no address to put in their place.
pub(super) async fn withdraw_unusable_endpoints(registry: &Registry, config: &Config) -> Result<(), Status> {
    for Wanted { object, .. } in
        lone_endpoints(registry, config).filter(|_| !is_reachable(config.advertise_address))
    {
        if let Some(target) = Target::of(registry.objects(), &object)
            && let Some(stored) = target.get(registry.objects())
            && metadata(&object).labels().strings().all(|(key, value)| stored.label(key) == Some(value))
        {
            target.delete(registry, &DeleteOptions::default()).await?;
        }
    }
    Ok(())
}

/// Whether an endpoint may have this address.
pub(super) fn is_reachable(address: IpAddr) -> bool {
    let link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    !(link_local || address.is_loopback() || address.is_unspecified())
}

fn service_cidr(ranges: &[IpNet]) -> Value {
    let ready = Condition::new("Ready", true, "", "The default range takes new Services");
    value!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "ServiceCIDR",
        "metadata": {"name": NAME},
        "spec": {"cidrs": ranges.iter().map(|range| range.trunc().to_string()).collect::<Value>()},
        "status": {"conditions": [ready.to_value()]},
    })
}

/// Going from one IP family to two is the only change that a ServiceCIDR allows.
fn add_second_family(live: &mut Value, wanted: &Value) {
    let [found, asked] = [&*live, wanted].map(|object| ServiceCIDR::new(object).spec().cidrs().items());
    if asked.starts_with(found) {
        copy_fields(live, wanted, &["spec"]);
    } else if !metadata(live).deletion_timestamp().is_set() {
        tracing::warn!("the ServiceCIDR {NAME} differs from --service-cluster-ip-range, and is what counts");
    }
}

fn service(address: IpAddr, config: &Config) -> Value {
    value!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {
            "namespace": NAMESPACE,
            "name": NAME,
            "labels": {"component": "apiserver", "provider": "kubernetes"},
        },
        "spec": {
            "type": if config.node_port.is_some() { "NodePort" } else { "ClusterIP" },
            "clusterIP": address.to_string(),
            "clusterIPs": [address.to_string()],
            "ipFamilyPolicy": "SingleStack",
            "ports": [{"name": PORT_NAME, "port": 443, "targetPort": config.secure_port, "nodePort": config.node_port}],
        },
    })
}

/// The Service must lead to this server. Unless a flag says how, its owner may expose it further.
fn restore_port(live: &mut Value, wanted: &Value) {
    let (found, wanted) = (Service::new(live).spec(), Service::new(wanted).spec());
    let port = wanted.ports().at(0);
    let is_intact = found.ports().iter().any(|found| {
        let mut required = port.members();
        required.all(|(field, value)| found.value().and_then(|found| found.get(field)) == value.value())
    });
    let spec = ServiceMut::new(live).spec().ensure();
    spec.selector().clear();
    if !is_intact {
        spec.ports().copy_from(wanted.ports());
        if port.node_port().is_set() {
            spec.r#type().copy_from(wanted.r#type());
        }
    }
}

/// Those of a server that has its store to itself.
fn lone_endpoints(registry: &Registry, config: &Config) -> impl Iterator<Item = Wanted> {
    let is_ours = !registry.objects().store().is_shared() && config.reconciler != Reconciler::None;
    let address = config.advertise_address;
    endpoints(&[address], address.is_ipv4(), config.secure_port).into_iter().filter(move |_| is_ours)
}

/// The Endpoints and the EndpointSlice. The slice has the addresses of one family.
pub(super) fn endpoints(addresses: &[IpAddr], is_ipv4: bool, port: u16) -> [Wanted; 2] {
    let is_ipv4 = if addresses.is_empty() { is_ipv4 } else { addresses.iter().any(IpAddr::is_ipv4) };
    let all: Value = addresses.iter().map(|address| value!({"ip": address.to_string()})).collect();
    let of_family = addresses.iter().filter(|address| address.is_ipv4() == is_ipv4);
    let ready =
        |address: &IpAddr| value!({"addresses": [address.to_string()], "conditions": {"ready": true}});
    let ports = (!addresses.is_empty()).then(|| value!([{"name": PORT_NAME, "port": port}]));
    let labelled =
        |key: &str, value: &str| value!({"namespace": NAMESPACE, "name": NAME, "labels": {key: value}});
    [
        value!({
            "apiVersion": "v1",
            "kind": "Endpoints",
            "metadata": labelled("endpointslice.kubernetes.io/skip-mirror", "true"),
            "subsets": ports.as_ref().map(|ports| value!([{"addresses": all, "ports": ports}])),
        }),
        value!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": labelled("kubernetes.io/service-name", NAME),
            "addressType": if is_ipv4 { "IPv4" } else { "IPv6" },
            "endpoints": of_family.map(ready).collect::<Value>(),
            "ports": ports,
        }),
    ]
    .map(|object| Wanted::guarded(object).amended_by(restore_endpoints))
}

fn restore_endpoints(live: &mut Value, wanted: &Value) {
    add_missing_metadata(live, wanted);
    copy_fields(live, wanted, &["subsets", "addressType", "endpoints", "ports"]);
}
