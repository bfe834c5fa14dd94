//! The addresses of pretend nodes, Pods and load balancers.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::atomic::{AtomicU32, Ordering};

use ipnet::IpNet;
use keelson_object::Status;
use keelson_registry::Registry;
use keelson_registry::pretend::{IPV4, IPV6};

/// A part of the pretend ranges. It is gone through in a circle, so that an address is not soon reused.
pub(super) struct Pool {
    first: u32,
    size: u32,
    taken: AtomicU32,
    /// Those of the Services, whose IP families everything has.
    ranges: Vec<IpNet>,
}

impl Pool {
    /// 198.18.0.0/17
    pub(super) fn of_nodes(registry: &Registry) -> Self {
        Self::new(registry, 0, 1 << 15)
    }

    /// 198.18.128.0/17
    pub(super) fn of_load_balancers(registry: &Registry) -> Self {
        Self::new(registry, 1 << 15, 1 << 15)
    }

    /// 198.19.0.0/16
    pub(super) fn of_pods(registry: &Registry) -> Self {
        Self::new(registry, 1 << 16, 1 << 16)
    }

    fn new(registry: &Registry, offset: u32, size: u32) -> Self {
        let ranges = registry.config().services.cluster_ips.clone();
        Self { first: offset + 1, size: size - 2, taken: AtomicU32::new(0), ranges }
    }

    /// One address of each IP family, the primary first.
    pub(super) fn take(&self, is_used: impl Fn(&str) -> bool) -> Result<Vec<String>, Status> {
        let next = |_| {
            let offset = self.first + self.taken.fetch_add(1, Ordering::Relaxed) % self.size;
            let address = |range: &IpNet| match range {
                IpNet::V4(_) => Ipv4Addr::from(IPV4.network().to_bits() + offset).to_string(),
                IpNet::V6(_) => Ipv6Addr::from(IPV6.network().to_bits() + u128::from(offset)).to_string(),
            };
            self.ranges.iter().map(address).collect::<Vec<_>>()
        };
        let free = (0..self.size).map(next).find(|addresses| !addresses.iter().any(|it| is_used(it)));
        free.ok_or_else(|| Status::internal("all pretend addresses are in use"))
    }
}
