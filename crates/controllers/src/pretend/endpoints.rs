//! The EndpointSlices and the Endpoints of each Service that has a selector.

use std::collections::BTreeMap;

use keelson_kinds::{has_finished, references};
use keelson_object::selector::LabelSelector;
use keelson_object::{Status, Value, value};
use keelson_registry::{Registry, metadata, metadata_mut};
use keelson_types::core::v1::{Pod, Service, ServicePort};
use keelson_types::meta::v1::OwnerReference;
use keelson_types::view::View;

use super::agent::{Agent, Kind, NODES, PODS, SERVICES};
use super::ownership::{controlled_by, controller_of, reference_to};
use super::status::{holds, is_deleting};
use super::wiring::{Duty, Wiring, versions};
use super::workloads::revisions::hash;
use crate::queue::Loop;

const SLICES: Kind = Kind("discovery.k8s.io", "endpointslices");
const ENDPOINTS: Kind = Kind("", "endpoints");
const SLICE_SIZE: usize = 100;
const SLICE_MANAGER: (&str, &str) =
    ("endpointslice.kubernetes.io/managed-by", "endpointslice-controller.k8s.io");

pub(super) fn slices(registry: &Registry) -> Result<Loop, Status> {
    Ok(wiring(registry, "endpoint_slice", SLICES)?.run(Slices))
}

pub(super) fn legacy(registry: &Registry) -> Result<Loop, Status> {
    Ok(wiring(registry, "endpoint", ENDPOINTS)?.run(Legacy))
}

fn wiring(registry: &Registry, name: &str, written: Kind) -> Result<Wiring, Status> {
    Wiring::new(registry, name, SERVICES)?.owning(written)?.watch(PODS, |agent, change| {
        if versions(change).any(|pod| !pod.field("status.podIP").is_empty()) {
            agent.wake_all(change.namespace());
        }
    })
}

struct Slices;

impl Duty for Slices {
    async fn perform(&self, agent: &Agent, service: &Value) -> Result<(), Status> {
        if is_deleting(service) {
            return Ok(());
        }
        let wanted =
            selected(agent, service).map(|pods| new_slices(agent, service, &pods)).unwrap_or_default();
        for slice in &wanted {
            agent.put(SLICES, slice.clone()).await?;
        }
        let about = metadata(service);
        for slice in agent.lookup(SLICES).in_namespace(about.namespace().get()) {
            if slice.label(SLICE_MANAGER.0) == Some(SLICE_MANAGER.1)
                && controller_of(&slice)
                    .is_some_and(|it| OwnerReference::new(&it).uid().same_as(&about.uid()))
                && !wanted.iter().any(|wanted| metadata(wanted).name() == slice.name())
            {
                agent.delete(&slice.to_value()).await?;
            }
        }
        Ok(())
    }
}

fn new_slices(agent: &Agent, service: &Value, pods: &[Value]) -> Vec<Value> {
    let (about, spec, mut slices) = (metadata(service), Service::new(service).spec(), Vec::new());
    for family in spec.ip_families().strings() {
        let groups = group_by_ports(service, pods, family);
        let mut parts: Vec<_> = groups
            .iter()
            .flat_map(|(ports, members)| members.chunks(SLICE_SIZE).map(move |it| (Some(ports), it)))
            .collect();
        if parts.is_empty() {
            parts.push((None, &[]));
        }
        for (number, (ports, members)) in parts.into_iter().enumerate() {
            let name = format!("{}-{:.5}", about.name(), hash(&format!("{}{family}{number}", about.uid())));
            let endpoints = members.iter().map(|(pod, address)| endpoint(agent, service, pod, address));
            let mut slice = value!({
                "metadata": described(service, &name, SLICE_MANAGER), "addressType": family, "ports": ports,
                "endpoints": ports.map(|_| endpoints.collect::<Value>()),
            });
            metadata_mut(&mut slice).labels().insert("kubernetes.io/service-name", about.name().get());
            slices.push(slice);
        }
    }
    slices
}

fn endpoint(agent: &Agent, service: &Value, pod: &Value, address: &str) -> Value {
    let node = Pod::new(pod).spec().node_name().non_empty();
    let stored = node.and_then(|node| agent.lookup(NODES).get("", node));
    value!({
        "addresses": [address],
        "conditions": {
            "ready": takes_traffic(service, pod), "serving": holds(pod, "Ready"), "terminating": is_deleting(pod),
        },
        "hostname": hostname(service, pod), "nodeName": node, "targetRef": target(pod),
        "zone": stored.as_ref().and_then(|node| node.label("topology.kubernetes.io/zone")),
    })
}

struct Legacy;

impl Duty for Legacy {
    async fn perform(&self, agent: &Agent, service: &Value) -> Result<(), Status> {
        let Some(mut pods) = selected(agent, service).filter(|_| !is_deleting(service)) else {
            return Ok(());
        };
        pods.retain(|pod| !is_deleting(pod) || takes_traffic(service, pod));
        let subset = |(ports, members): (Value, Vec<(&Value, &str)>)| {
            let listed = |is_ready: bool| -> Value {
                let members = members.iter().filter(|(pod, _)| takes_traffic(service, pod) == is_ready);
                let describe = |&(pod, address): &(&Value, &str)| {
                    let node = Pod::new(pod).spec().node_name().non_empty();
                    let host = hostname(service, pod);
                    value!({"ip": address, "hostname": host, "nodeName": node, "targetRef": target(pod)})
                };
                members.map(describe).collect()
            };
            value!({"addresses": listed(true), "notReadyAddresses": listed(false), "ports": ports})
        };
        let family = Service::new(service).spec().ip_families().at(0).get();
        let subsets: Value = group_by_ports(service, &pods, family).into_iter().map(subset).collect();
        let manager = ("endpoints.kubernetes.io/managed-by", "endpoint-controller");
        let about = described(service, metadata(service).name().get(), manager);
        agent.put(ENDPOINTS, value!({"metadata": about, "subsets": subsets})).await
    }
}

/// `None` if the Service's endpoints are someone else's business.
fn selected(agent: &Agent, service: &Value) -> Option<Vec<Value>> {
    let spec = Service::new(service).spec();
    let labels = spec.selector().value().filter(|_| spec.r#type() != "ExternalName")?;
    let selector = LabelSelector::from_value(&value!({"matchLabels": labels})).ok()?;
    let mut pods = agent.select(PODS, metadata(service).namespace().get(), selector);
    pods.retain(|pod| !has_finished(Pod::new(pod)));
    Some(pods)
}

/// The Pods that have an address of this family, by their ports: a named one may differ among them.
fn group_by_ports<'a>(
    service: &Value,
    pods: &'a [Value],
    family: &str,
) -> Vec<(Value, Vec<(&'a Value, &'a str)>)> {
    let (declared, mut groups) = (Service::new(service).spec().ports(), BTreeMap::<_, Vec<_>>::new());
    for pod in pods {
        let mut addresses = Pod::new(pod).status().pod_ips().iter().map(|address| address.ip().get());
        if let Some(address) = addresses.find(|address| address.contains(':') == (family == "IPv6")) {
            let numbers: Vec<_> = declared.iter().map(|port| target_port(port, Pod::new(pod))).collect();
            groups.entry(numbers).or_default().push((pod, address));
        }
    }
    let describe = |(port, number): (ServicePort<'_>, Option<i64>)| {
        let (name, protocol, application) =
            (port.name().get(), port.protocol().get(), port.app_protocol().option());
        Some(value!({"name": name, "port": number?, "protocol": protocol, "appProtocol": application}))
    };
    let ports = |numbers: Vec<Option<i64>>| declared.iter().zip(numbers).filter_map(describe).collect();
    groups.into_iter().map(|(numbers, members)| (ports(numbers), members)).collect()
}

fn target_port(port: ServicePort<'_>, pod: Pod<'_>) -> Option<i64> {
    let Some(name) = port.target_port().as_text() else { return port.target_port().as_int() };
    let mut offered = references::containers(pod.spec()).flat_map(|container| container.ports().iter());
    offered.find(|it| it.name() == name && it.protocol().same_as(&port.protocol()))?.container_port().option()
}

fn takes_traffic(service: &Value, pod: &Value) -> bool {
    Service::new(service).spec().publish_not_ready_addresses().get()
        || (holds(pod, "Ready") && !is_deleting(pod))
}

fn hostname<'a>(service: &Value, pod: &'a Value) -> Option<&'a str> {
    let spec = Pod::new(pod).spec();
    spec.hostname().non_empty().filter(|_| spec.subdomain().same_as(&metadata(service).name()))
}

fn target(pod: &Value) -> Value {
    let mut reference = reference_to(pod);
    reference.ensure_map().remove("apiVersion");
    reference
}

/// The metadata of an object that lists the Service's endpoints.
fn described(service: &Value, name: &str, (label, manager): (&str, &str)) -> Value {
    let about = metadata(service);
    let mut labels = Value::from(about.labels().value());
    labels.ensure_map().insert(label, manager);
    if Service::new(service).spec().cluster_ip() == "None" {
        labels.ensure_map().insert("service.kubernetes.io/headless", "");
    }
    let (namespace, owner) = (about.namespace().get(), controlled_by(service));
    value!({"namespace": namespace, "name": name, "labels": labels, "ownerReferences": [owner]})
}
