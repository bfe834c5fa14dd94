//! A Pod's kubelet, and the paths at which it serves the Pod's log and streams.

use keelson_client::{Origin, Scheme};
use keelson_kinds::references;
use keelson_object::{Reason, Status};
use keelson_types::core::v1::{Node, Pod, PodExecOptions, PodPortForwardOptions};
use keelson_types::view::View;

use super::options::LogOptions;
use super::{Destination, Link, Party, Streams};
use crate::{Registry, Request};

pub(super) fn log(registry: &Registry, request: &Request, options: &LogOptions<'_>) -> Result<Link, Status> {
    let pod = registry.core_object("pods", &request.namespace, &request.name)?;
    let pod = Pod::new(&pod);
    let container = container(pod, options.container)?;
    if pod.spec().node_name().is_empty() {
        return Ok(Link::Log(None));
    }
    if registry.is_pretend_node(pod.spec().node_name().get()) {
        return Ok(Link::PretendLog(format!("keelson: {container} is on a pretend node, and has no log\n")));
    }
    let mut destination =
        locate(registry, pod, "containerLogs", Some(container), options.parameters.clone())?;
    if options.skips_verification {
        destination.party = Party::UnverifiedKubelet;
    }
    Ok(Link::Log(Some(destination)))
}

/// An attach's options are an exec's, without the command.
pub(super) fn command(
    registry: &Registry,
    request: &Request,
    options: PodExecOptions<'_>,
) -> Result<Link, Status> {
    let pod = registry.core_object("pods", &request.namespace, &request.name)?;
    let pod = Pod::new(&pod);
    let container = container(pod, options.container().get())?;
    let [stdin, stdout, stderr, tty] =
        [options.stdin(), options.stdout(), options.stderr(), options.tty()].map(|flag| flag.get());
    let switches = [("input", stdin), ("output", stdout), ("error", stderr), ("tty", tty)];
    let switches = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(key, _)| (key, "1".to_owned()));
    let words = options.command().strings().map(|word| ("command", word.to_owned()));
    let destination =
        locate(registry, pod, request.subresource, Some(container), words.chain(switches).collect())?;
    Ok(Link::Command(destination, Streams { stdin, stdout, stderr, tty }))
}

pub(super) fn port_forward(
    registry: &Registry,
    request: &Request,
    options: PodPortForwardOptions<'_>,
) -> Result<Link, Status> {
    let pod = registry.core_object("pods", &request.namespace, &request.name)?;
    let ports: Vec<_> = options.ports().iter().map(|port| port.get().to_string()).collect();
    let parameters = (!ports.is_empty()).then(|| ("port", ports.join(","))).into_iter().collect();
    locate(registry, Pod::new(&pod), "portForward", None, parameters).map(Link::PortForward)
}

fn locate(
    registry: &Registry,
    pod: Pod<'_>,
    service: &str,
    container: Option<&str>,
    parameters: Vec<(&'static str, String)>,
) -> Result<Destination, Status> {
    let (namespace, name) = (pod.metadata().namespace().get(), pod.metadata().name().get());
    let unscheduled = || Status::bad_request(format_args!("pod {name} does not have a host assigned"));
    let kubelet = Kubelet::of(registry, pod.spec().node_name().non_empty().ok_or_else(unscheduled)?)?;
    let path = ["", service, namespace, name].into_iter().chain(container).collect::<Vec<_>>().join("/");
    Ok(Destination {
        origin: registry.unless_pretend(kubelet.origin(Scheme::Https, kubelet.port)?)?,
        party: Party::Kubelet,
        path,
        parameters,
    })
}

/// The container that is asked for. A Pod's only container need not be named.
fn container<'a>(pod: Pod<'a>, wanted: &str) -> Result<&'a str, Status> {
    let (name, regular) = (pod.metadata().name().get(), pod.spec().containers());
    let mut names = references::containers(pod.spec()).map(|container| container.name().get());
    match wanted {
        "" if regular.len() == 1 => Ok(regular.at(0).name().get()),
        "" => Err(Status::bad_request(format_args!(
            "a container name must be specified for pod {name}, choose one of: [{}]",
            names.collect::<Vec<_>>().join(" ")
        ))),
        _ => names.find(|known| *known == wanted).ok_or_else(|| {
            Status::bad_request(format_args!("container {wanted} is not valid for pod {name}"))
        }),
    }
}

/// Where a node says that its kubelet listens.
pub(super) struct Kubelet {
    host: String,
    pub(super) port: u16,
}

impl Kubelet {
    pub(super) fn of(registry: &Registry, name: &str) -> Result<Self, Status> {
        if registry.is_pretend_node(name) {
            let why = format!("{name} is a pretend node: it has no kubelet, and runs no containers");
            return Err(Status::bad_request(why));
        }
        let node = registry.core_object("nodes", "", name)?;
        let status = Node::new(&node).status();
        let types = &registry.config().connections.node_address_types;
        let of_type =
            |wanted: &String| status.addresses().iter().find(|entry| entry.r#type().get() == wanted);
        let entry = types.iter().find_map(of_type).ok_or_else(|| {
            let message = format!("no preferred addresses found: node {name} has no {}", types.join(" or "));
            Status::new(Reason::Unknown, message)
        })?;
        let port = u16::try_from(status.daemon_endpoints().kubelet_endpoint().port().get());
        let port = port.ok().filter(|port| *port != 0).unwrap_or(registry.config().connections.kubelet_port);
        Ok(Self { host: entry.address().get().into(), port })
    }

    pub(super) fn origin(&self, scheme: Scheme, port: u16) -> Result<Origin, Status> {
        Origin::new(scheme, &self.host, port)
            .map_err(|why| Status::bad_request(format_args!("the node's address {why}")))
    }
}
