//! A Service's cluster IPs and node ports.
//!
//! What a Service takes or gives up is committed in one group with the Service itself, as swaps on
//! stock's own records. So nothing is given twice, whatever fails and whoever races.

mod address_map;
mod addresses;
mod bitmap;
mod families;
mod node_ports;
mod repair;
mod routing;

use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

pub use address_map::keeps_address_bitmaps;
use ipnet::{IpNet, Ipv4Net};
use keelson_object::{FieldError, Qualified, Status, Value};
use keelson_store::{Filter, Write};
use keelson_types::core::v1::Service;
use keelson_types::view::View;
pub use repair::Unclaimed;

use crate::{Objects, Registry, metadata};

#[derive(Clone, Debug)]
pub struct ServiceRanges {
    /// One for each IP family. The first is the default.
    pub cluster_ips: Vec<IpNet>,
    pub node_ports: RangeInclusive<u16>,
}

impl Default for ServiceRanges {
    fn default() -> Self {
        let cluster_ips = vec![Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 24).into()];
        Self { cluster_ips, node_ports: 30000..=32767 }
    }
}

pub(super) fn claim(
    registry: &Registry,
    service: &mut Value,
    live: Option<&Value>,
    dry_run: bool,
) -> Result<Vec<Write>, Status> {
    keelson_kinds::carry_over_service_allocations(service, live);
    let old = live.map_or_else(Service::unset, Service::new);
    families::choose(service, old, &registry.config().services.cluster_ips)?;
    let mut writes = addresses::reassign(registry, service, old, dry_run)?;
    writes.extend(node_ports::reassign(registry, service, old, dry_run)?);
    Ok(writes)
}

pub(super) fn release(registry: &Registry, live: &Value) -> Result<Vec<Write>, Status> {
    let old = Service::new(live);
    let mut writes = addresses::reassign(registry, &mut Value::Null, old, false)?;
    writes.extend(node_ports::reassign(registry, &mut Value::Null, old, false)?);

    // No controller removes the Endpoints of a Service that has no selector.
    let objects = registry.objects();
    let (namespace, name) = (old.metadata().namespace().get(), old.metadata().name().get());
    if let Some(endpoints) = objects.get(objects.catalog().require("", "endpoints")?, namespace, name) {
        writes.extend(registry.deletion_of(&endpoints)?);
    }
    Ok(writes)
}

fn every_service(objects: &Objects) -> Vec<Value> {
    let services = objects.catalog().resource("", "services");
    services.into_iter().flat_map(|it| objects.list(it, Filter::default())).map(|it| it.to_value()).collect()
}

fn invalid(service: &Value, errors: &[FieldError]) -> Status {
    Status::invalid(Qualified::new("", "Service"), metadata(service).name().get(), errors)
}

/// The values from `first` to `last`, in the order in which they are tried: from a random place in the
/// upper part, and only then the `reserved` lowest, which are left for those who ask by number.
fn candidates(first: u128, last: u128, reserved: u128) -> impl Iterator<Item = u128> {
    let upper = first.saturating_add(reserved).min(last);
    let start = fastrand::u128(upper..=last);
    (start..=last).chain(upper..start).chain(first..upper)
}

/// How many of `size` values are reserved: one in `share`, from 16 to `most`, or none in a small range.
fn reserved(size: u128, share: u128, most: u128) -> u128 {
    if size <= 16 { 0 } else { (size / share).clamp(16, most) }
}
