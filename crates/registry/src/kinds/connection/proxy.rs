//! The address behind a node, Pod or Service, and whether the proxy may go there.
//!
//! Whoever can write a status or an Endpoints chooses that address. The checks keep them from this
//! machine's own ports, and from link-local ones such as a cloud's metadata service.

use std::net::SocketAddr;

use keelson_cel::is_global_unicast;
use keelson_client::{Origin, Scheme};
use keelson_kinds::parse_ip;
use keelson_object::{Qualified, Reason, Status, Value};
use keelson_types::core::v1::{EndpointAddress, Endpoints, Pod, PodProxyOptions, Service};
use keelson_types::view::View;

use super::kubelet::Kubelet;
use super::{Destination, Party};
use crate::{Registry, Request};

/// The three kinds' options have the same fields.
pub(super) async fn locate(
    registry: &Registry,
    request: &Request,
    options: PodProxyOptions<'_>,
) -> Result<Destination, Status> {
    let refuse = || {
        Status::bad_request(format_args!("invalid {} request {:?}", request.resource.singular, request.name))
    };
    let asked = Asked::parse(&request.name).ok_or_else(refuse)?;
    let (origin, party) = match request.resource.plural.as_str() {
        "nodes" => node(registry, asked)?,
        "pods" => (pod(registry, &request.namespace, asked)?, Party::Workload),
        _ => (service(registry, &request.namespace, asked)?, Party::Workload),
    };

    // A name could resolve to something else a moment later, so what was checked is what is dialled.
    let addresses = origin.resolve().await.map_err(Status::bad_request)?;
    let to_loopback = registry.config().connections.proxies_to_loopback;
    let are_allowed = addresses.iter().all(|ip| is_global_unicast(*ip) || (to_loopback && ip.is_loopback()));
    let address = addresses.first().filter(|_| are_allowed).ok_or_else(not_allowed)?;
    let path = without_dots(options.path().get());
    let origin = registry.unless_pretend(origin.pinned_to(*address))?;
    Ok(Destination { origin, party, path, parameters: Vec::new() })
}

/// `NAME`, `NAME:PORT` or `SCHEME:NAME:PORT`. The port may be empty.
#[derive(Clone, Copy)]
struct Asked<'a> {
    text: &'a str,
    scheme: Scheme,
    name: &'a str,
    port: &'a str,
}

impl<'a> Asked<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (scheme, name, port) = match *text.splitn(4, ':').collect::<Vec<_>>() {
            [name] => (Scheme::Http, name, ""),
            [name, port] | ["" | "http", name, port] => (Scheme::Http, name, port),
            ["https", name, port] => (Scheme::Https, name, port),
            _ => return None,
        };
        (!name.is_empty()).then_some(Self { text, scheme, name, port })
    }

    fn port_number(self) -> Result<Option<u16>, Status> {
        let refuse = |_| Status::bad_request(format_args!("the port must be a number, not {:?}", self.port));
        (!self.port.is_empty()).then(|| self.port.parse().map_err(refuse)).transpose()
    }
}

/// Only the kubelet's own port is shown the kubelet client certificate.
fn node(registry: &Registry, asked: Asked<'_>) -> Result<(Origin, Party), Status> {
    let kubelet = Kubelet::of(registry, asked.name)?;
    Ok(match asked.port_number()? {
        Some(port) if port != kubelet.port => (kubelet.origin(asked.scheme, port)?, Party::Workload),
        _ => (kubelet.origin(Scheme::Https, kubelet.port)?, Party::Kubelet),
    })
}

fn pod(registry: &Registry, namespace: &str, asked: Asked<'_>) -> Result<Origin, Status> {
    let pod = registry.core_object("pods", namespace, asked.name)?;
    let pod = Pod::new(&pod);
    let address = parse_ip(pod.status().pod_ips().at(0).ip().get()).ok_or_else(not_allowed)?;
    let mut declared = pod.spec().containers().iter().flat_map(|container| container.ports().iter());
    let first = declared.next().and_then(|port| port.container_port().get().try_into().ok());
    let usual = if asked.scheme == Scheme::Https { 443 } else { 80 };
    Ok(Origin::at(asked.scheme, (address, asked.port_number()?.or(first).unwrap_or(usual)).into()))
}

fn service(registry: &Registry, namespace: &str, asked: Asked<'_>) -> Result<Origin, Status> {
    let name = asked.name;
    let unavailable = |what: &str, whom: &str| {
        Status::new(Reason::ServiceUnavailable, format_args!("{what} for service {whom:?}"))
    };
    let service;
    // Endpoints know a Service's ports only by name.
    let port = match asked.port.parse::<i64>() {
        Err(_) => asked.port,
        Ok(number) => {
            service = registry.core_object("services", namespace, name)?;
            let port = Service::new(&service).spec().ports().iter().find(|port| port.port().get() == number);
            port.ok_or_else(|| unavailable(&format!("no service port {number} found"), name))?.name().get()
        }
    };
    // As on stock, a 404 names the resource of the request, whichever object is missing.
    let not_found = |_| Status::not_found(Qualified::new("", "services"), name);
    let endpoints = registry.core_object("endpoints", namespace, name).map_err(not_found)?;
    let find_pod = |name: &str| registry.core_object("pods", namespace, name).ok();
    let address = choose(Endpoints::new(&endpoints), port, find_pod);
    Ok(Origin::at(asked.scheme, address.ok_or_else(|| unavailable("no endpoints available", asked.text))?))
}

/// A random ready endpoint, among those that are truly the address of a Pod in the same namespace.
fn choose(
    endpoints: Endpoints<'_>,
    port: &str,
    find_pod: impl Fn(&str) -> Option<Value>,
) -> Option<SocketAddr> {
    let is_a_pods = |address: EndpointAddress<'_>| {
        let (target, ip) = (address.target_ref(), address.ip().get());
        let has_ip = |pod: Value| Pod::new(&pod).status().pod_ips().iter().any(|own| own.ip().get() == ip);
        target.namespace().get() == endpoints.metadata().namespace().get()
            && find_pod(target.name().get()).is_some_and(has_ip)
    };
    let mut candidates = Vec::new();
    for subset in endpoints.subsets().iter() {
        if let Some(port) = subset.ports().iter().find(|known| known.name().get() == port) {
            candidates.extend(subset.addresses().iter().map(|address| (address, port.port().get())));
        }
    }
    fastrand::shuffle(&mut candidates);
    let (address, port) = candidates.into_iter().find(|(address, _)| is_a_pods(*address))?;
    Some(SocketAddr::new(parse_ip(address.ip().get())?, port.try_into().ok()?))
}

fn not_allowed() -> Status {
    Status::bad_request("address not allowed")
}

/// Resolves `.`, `..` and doubled slashes. A slash at the end stays.
fn without_dots(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    if path.ends_with('/') || (segments.is_empty() && !path.is_empty()) {
        segments.push("");
    }
    segments.into_iter().flat_map(|segment| ["/", segment]).collect()
}

#[cfg(test)]
mod tests {
    use keelson_object::value;

    use super::*;

    #[test]
    fn only_global_unicast_addresses_are_allowed() {
        let refused = "0.0.0.0 127.9.9.9 169.254.1.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 ff02::1 \
                       ::ffff:127.0.0.1 ::ffff:169.254.1.1";
        for (list, expected) in [(refused, false), ("10.0.0.1 192.0.2.1 fd00::1 2001:db8::1", true)] {
            for address in list.split_whitespace() {
                assert_eq!(is_global_unicast(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn an_endpoint_must_be_a_pod_of_the_same_namespace() {
        let check = |port, address: Value, expected: Option<&str>| {
            let (addresses, ports) = (vec![address], vec![value!({"name": "web", "port": 8080})]);
            let subsets = vec![value!({"addresses": addresses, "ports": ports})];
            let endpoints = value!({"metadata": {"namespace": "here"}, "subsets": subsets});
            let pod = value!({"status": {"podIPs": vec![value!({"ip": "192.0.2.7"})]}});
            let chosen = choose(Endpoints::new(&endpoints), port, |name| (name == "p").then(|| pod.clone()));
            assert_eq!(chosen, expected.map(|address| address.parse().unwrap()));
        };
        let of =
            |ip, namespace, name| value!({"ip": ip, "targetRef": {"namespace": namespace, "name": name}});
        check("web", of("192.0.2.7", "here", "p"), Some("192.0.2.7:8080"));
        check("", of("192.0.2.7", "here", "p"), None);
        check("web", of("192.0.2.8", "here", "p"), None);
        check("web", of("192.0.2.7", "there", "p"), None);
        check("web", of("192.0.2.7", "here", "gone"), None);
        check("web", value!({"ip": "192.0.2.7"}), None);
    }

    #[test]
    fn paths_are_cleaned() {
        for (path, clean) in [("", ""), ("/", "/"), ("/..", "/"), ("//a/./b/../c/", "/a/c/"), ("/../a", "/a")]
        {
            assert_eq!(without_dots(path), clean);
        }
    }
}
