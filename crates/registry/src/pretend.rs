//! How pretend nodes and their addresses are told from real ones, so that none is ever dialled.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{Ipv4Net, Ipv6Net};
use keelson_client::Origin;
use keelson_object::Status;

use crate::{Lookup, Registry, Stored};

/// With the value `true`, it makes a Node a pretend one.
pub const LABEL: &str = "keelson/pretend-node";

/// Every pretend address is in one of these, which are reserved for testing networks.
pub const IPV4: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(198, 18, 0, 0), 15);
pub const IPV6: Ipv6Net = Ipv6Net::new_assert(Ipv6Addr::new(0x2001, 2, 0, 0, 0, 0, 0, 0), 48);

fn is_node(node: &Stored) -> bool {
    node.label(LABEL) == Some("true")
}

pub fn is_in_range(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => IPV4.contains(&address),
        IpAddr::V6(address) => IPV6.contains(&address),
    }
}

impl Registry {
    pub(crate) fn is_pretend_node(&self, name: &str) -> bool {
        self.config().connections.may_have_pretend_nodes
            && Lookup::new(self.objects(), "", "nodes").get("", name).is_some_and(|node| is_node(&node))
    }

    /// A real kubelet may use the same ranges. Pretend Nodes outlast the run that registered them.
    pub(crate) fn is_pretend_address(&self, address: IpAddr) -> bool {
        let policy = &self.config().connections;
        policy.may_have_pretend_nodes
            && is_in_range(address)
            && (policy.has_pretend_nodes
                || Lookup::new(self.objects(), "", "nodes").all().any(|node| is_node(&node)))
    }

    pub(crate) fn unless_pretend(&self, origin: Origin) -> Result<Origin, Status> {
        match origin.address().filter(|address| self.is_pretend_address(*address)) {
            Some(address) => Err(Status::bad_request(format_args!(
                "{address} is the address of a pretend Pod or node, where nothing listens"
            ))),
            None => Ok(origin),
        }
    }
}
