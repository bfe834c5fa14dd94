//! What `kubectl get services` shows.

use std::collections::BTreeSet;

use keelson_types::core::v1::Service;
use keelson_types::view::Text;

use super::{Services, has_cluster_ip, is_load_balancer};
use crate::table::{NONE, Printed, columns, join, label_list, or};

impl Services {
    pub(super) const TABLE: &[Printed<Self>] = columns![
        NAME,
        text("Type", "How it is reached.", |service| service.spec().r#type().to_string()),
        text("Cluster-IP", "Its address in the cluster.", |service| or(
            service.spec().cluster_ips().at(0),
            NONE
        )),
        text("External-IP", "Its addresses outside the cluster.", external_addresses),
        text("Port(s)", "Its ports, each with its node port.", ports),
        AGE,
        text("Selector", "The labels of its Pods.", |service| label_list(service.spec().selector())).wide(),
    ];
}

fn external_addresses(service: Service<'_>) -> String {
    let spec = service.spec();
    if !has_cluster_ip(spec) {
        return spec.external_name().to_string();
    }
    let ingresses = service.status().load_balancer().ingress().iter();
    let balanced = load_balancer_addresses(ingresses.map(|ingress| (ingress.ip(), ingress.hostname())));
    let all = join(balanced.into_iter().chain(spec.external_ips().strings()), ",");
    or(all, if is_load_balancer(spec) { "<pending>" } else { NONE })
}

/// Of each pair of an IP address and a host name, the first that is set.
pub(crate) fn load_balancer_addresses<'a>(
    points: impl Iterator<Item = (Text<'a>, Text<'a>)>,
) -> BTreeSet<&'a str> {
    points.filter_map(|(ip, hostname)| ip.non_empty().or(hostname.non_empty())).collect()
}

fn ports(service: Service<'_>) -> String {
    let ports = service.spec().ports().iter().map(|port| match port.node_port().option() {
        Some(node_port) => format!("{}:{node_port}/{}", port.port().get(), port.protocol()),
        None => format!("{}/{}", port.port().get(), port.protocol()),
    });
    or(join(ports, ","), NONE)
}
