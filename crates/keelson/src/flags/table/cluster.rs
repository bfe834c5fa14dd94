//! The flags for Services and the housekeeping.

use keelson_controllers::MAX_NODES;

use crate::flags::row::{Flag, flags};
use crate::flags::values::{address, list, path, port, port_range, service_ranges};

pub(super) const FLAGS: &[Flag] = flags! {
    "advertise-address" "IP",
        "The endpoint of the `kubernetes` Service. If unset, --bind-address, or else the default route's address.",
        |o, text| o.config.advertise_address = address(text)?;
    "service-cluster-ip-range" "CIDR[,CIDR]" = "10.0.0.0/24", "Where Services get their addresses: one range, or one of each family.",
        |o, text| o.config.service_ranges = service_ranges(text)?;
    "service-node-port-range" "RANGE" = "30000-32767", "Where Services get their node ports.",
        |o, text| o.config.node_ports = port_range(text)?;
    "kubernetes-service-node-port" "PORT" = "0", "A node port for the `kubernetes` Service. 0 means none.",
        |o, text| o.config.kubernetes_node_port = Some(port(text)?).filter(|port| *port != 0);
    "root-ca-file" "FILE",
        "The CAs that the housekeeping publishes in kube-root-ca.crt. If unset, --client-ca-file, or else the serving certificate.",
        |o, text| o.config.root_ca_file = path(text);
    "controllers" "LIST",
        "The housekeeping to run: NAME, -NAME to leave one out, * for all. If unset, all with `up` or `run`, else none.",
        |o, text| o.config.controllers.get_or_insert_default().extend(list(text)?);
    "nodes" "COUNT" = "0", "For tests, with `run` or `up`: pretend nodes, on which Pods and workloads become ready on paper.",
        |o, text| o.config.nodes = node_count(text)?;
    "coordinated-leadership-lease-duration" "DURATION" = "15s",
        "It belongs to the feature CoordinatedLeaderElection, which is off by default.", refused;
    "coordinated-leadership-renew-deadline" "DURATION" = "10s",
        "It belongs to the feature CoordinatedLeaderElection, which is off by default.", refused;
    "coordinated-leadership-retry-period" "DURATION" = "2s",
        "It belongs to the feature CoordinatedLeaderElection, which is off by default.", refused;
};

fn node_count(text: &str) -> Result<u16, String> {
    let count = text.parse().ok().filter(|count| *count <= MAX_NODES);
    count.ok_or_else(|| format!("give a number from 0 to {MAX_NODES}"))
}
