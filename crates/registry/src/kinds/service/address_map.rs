//! The bitmaps of cluster IPs, which releases keep up to 1.33: one for each range of the flag.

use std::net::IpAddr;

use ipnet::IpNet;
use keelson_kinds::{Gate, Gates};
use keelson_types::core::v1::Service;
use keelson_types::view::View;

use super::addresses::{addresses_of, number};
use super::bitmap::Bitmap;
use super::every_service;
use crate::Registry;

const RECORDS: [&str; 2] = ["serviceips", "secondaryserviceips"];

pub(super) struct AddressMap {
    /// The part of the flag's range that has bits.
    pub(super) range: IpNet,
    pub(super) bits: Bitmap,
}

/// Whether the bitmaps are kept, instead of the IPAddresses or beside them.
pub fn keeps_address_bitmaps(gates: &Gates) -> bool {
    !(gates.is_on(Gate::MultiCIDRServiceAllocator) && gates.is_on(Gate::DisableAllocatorDualWrite))
}

impl AddressMap {
    pub(super) fn read_all(registry: &Registry) -> Vec<Self> {
        let (objects, ranges) = (registry.objects(), &registry.config().services.cluster_ips);
        let kept = ranges.iter().zip(RECORDS).filter(|_| keeps_address_bitmaps(objects.gates()));
        let read = |(whole, name): (&IpNet, _)| {
            // Of an IPv6 range, stock uses only the first 65,536 addresses.
            let length =
                if whole.addr().is_ipv6() { whole.prefix_len().max(112) } else { whole.prefix_len() };
            let range = IpNet::new(whole.network(), length).unwrap_or(*whole);
            let in_use = || {
                let services = every_service(objects);
                let addresses = services.iter().flat_map(|service| addresses_of(Service::new(service)));
                addresses.filter_map(|address| offset(range, address)).collect()
            };
            Self { range, bits: Bitmap::read(objects, name, whole.trunc().to_string(), in_use) }
        };
        kept.map(read).collect()
    }

    pub(super) fn offset(&self, address: IpAddr) -> Option<usize> {
        offset(self.range, address)
    }

    pub(super) fn has(&self, address: IpAddr) -> bool {
        self.offset(address).is_some_and(|offset| self.bits.is_taken(offset))
    }

    /// An address outside the range has no bit.
    pub(super) fn set(&mut self, address: IpAddr, taken: bool) {
        if let Some(offset) = self.offset(address) {
            self.bits.set(offset, taken);
        }
    }
}

/// The first bit is that of the address after the network's own.
fn offset(range: IpNet, address: IpAddr) -> Option<usize> {
    let distance =
        number(address).checked_sub(number(range.network()) + 1).filter(|_| range.contains(&address));
    distance?.try_into().ok()
}
