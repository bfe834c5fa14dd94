//! Cluster IPs. An address is taken for as long as the IPAddress of that name exists.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;

use ipnet::IpNet;
use keelson_object::{FieldError, Status, Value, value};
use keelson_store::{Filter, Write};
use keelson_types::core::v1::{Service, ServiceMut};
use keelson_types::networking::v1::{IPAddress, ServiceCIDR};
use keelson_types::view::{Editor, View};

use super::families::family_of;
use super::{candidates, invalid, reserved};
use crate::{Registry, Stored, metadata};

const NETWORKING: &str = "networking.k8s.io";

/// Gives the Service an address in each family in which it did not have one.
pub(super) fn claim(
    registry: &Registry,
    service: &mut Value,
    old: Service<'_>,
    dry_run: bool,
) -> Result<Vec<Write>, Status> {
    let spec = Service::new(service).spec();
    let headless = [spec, old.spec()].iter().any(|spec| spec.cluster_ips().at(0) == "None");
    let held = addresses_of(old).count();
    if headless || spec.r#type() == "ExternalName" || spec.ip_families().len() <= held {
        return Ok(Vec::new());
    }
    let mut addresses = spec.cluster_ips().items().to_vec();
    let mut writes = Vec::new();
    for (index, family) in spec.ip_families().strings().enumerate().skip(held) {
        let ranges = ranges(registry, family)?;
        let address = match spec.cluster_ips().at(index).non_empty() {
            Some(asked) => check_available(registry, asked, &ranges, dry_run).map_err(|why| {
                let (field, why) = (spec.cluster_ips(), format!("failed to allocate IP {asked}: {why}"));
                invalid(service, &[FieldError::invalid(field.path(), field.value(), why)])
            })?,
            None => {
                // A dry run shows the network's own address, which no Service can have.
                let found =
                    if dry_run { ranges.first().map(IpNet::network) } else { find_free(registry, &ranges) };
                let address =
                    found.ok_or_else(|| Status::internal("failed to allocate a serviceIP: range is full"))?;
                addresses.push(address.to_string().into());
                address
            }
        };
        if !dry_run {
            writes.extend(registry.own_writes(record(service, address))?);
        }
    }
    let spec = ServiceMut::new(service).spec().ensure();
    spec.cluster_ip().set(addresses.first());
    spec.cluster_ips().set(addresses);
    Ok(writes)
}

/// Frees the addresses that `old` has and `new` does not.
pub(super) fn release(registry: &Registry, old: Service<'_>, new: Service<'_>) -> Result<Vec<Write>, Status> {
    let belongs_to_service = |record: &Stored| {
        let record = record.to_value();
        let parent = IPAddress::new(&record).spec().parent_ref();
        parent.name().same_as(&old.metadata().name())
            && parent.namespace().same_as(&old.metadata().namespace())
    };
    let freed = addresses_of(old).filter(|address| !addresses_of(new).any(|kept| kept == *address));
    let records = freed.filter_map(|address| record_of(registry, address)).filter(belongs_to_service);
    records.filter_map(|record| registry.deletion_of(&record).transpose()).collect()
}

fn addresses_of(service: Service<'_>) -> impl Iterator<Item = IpAddr> {
    let addresses = service.spec().cluster_ips().strings();
    addresses
        .filter(move |_| service.spec().r#type() != "ExternalName")
        .filter_map(|address| address.parse().ok())
}

fn check_available(
    registry: &Registry,
    asked: &str,
    ranges: &[IpNet],
    dry_run: bool,
) -> Result<IpAddr, &'static str> {
    let address: IpAddr = asked.parse().map_err(|_| "it is not an IP address")?;
    if !ranges.iter().any(|range| range.contains(&address) && usable(range).contains(&number(address))) {
        return Err("the provided network does not match the current range");
    }
    if !dry_run && record_of(registry, address).is_some() {
        return Err("provided IP is already allocated");
    }
    Ok(address)
}

fn find_free(registry: &Registry, ranges: &[IpNet]) -> Option<IpAddr> {
    ranges.iter().filter(|range| !usable(range).is_empty()).find_map(|range| {
        let (first, last) = usable(range).into_inner();
        let size = last - number(range.network()) + u128::from(range.addr().is_ipv4()) + 1;
        let addresses = candidates(first, last, reserved(size, 16, 256)).map(|number| match range {
            IpNet::V4(_) => Ipv4Addr::from_bits(number as u32).into(),
            IpNet::V6(_) => IpAddr::from(Ipv6Addr::from_bits(number)),
        });
        addresses.into_iter().find(|address| record_of(registry, *address).is_none())
    })
}

/// All but the network's own address and, in IPv4, the broadcast address.
fn usable(range: &IpNet) -> RangeInclusive<u128> {
    let last = number(range.broadcast()).saturating_sub(range.addr().is_ipv4().into());
    number(range.network()).saturating_add(1)..=last.min(u128::MAX - 1)
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// The ranges of the ServiceCIDRs that take new addresses or, before there is one, those of the flag.
fn ranges(registry: &Registry, family: &str) -> Result<Vec<IpNet>, Status> {
    let objects = registry.objects();
    let all = objects.list(objects.catalog().require(NETWORKING, "servicecidrs")?, Filter::default());
    let all: Vec<_> = all.map(|stored| stored.to_value()).collect();
    let open = all.iter().map(ServiceCIDR::new).filter(|cidr| {
        let ready = cidr.status().conditions().iter().find(|condition| condition.r#type() == "Ready");
        !cidr.metadata().deletion_timestamp().is_set() && ready.is_none_or(|ready| ready.status() == "True")
    });
    let mut ranges: Vec<IpNet> =
        open.flat_map(|cidr| cidr.spec().cidrs().strings()).flat_map(str::parse).collect();
    if all.is_empty() {
        ranges.clone_from(&registry.config().services.cluster_ips);
    }
    ranges.retain(|range| family_of(range.addr()) == family);
    Ok(ranges)
}

fn record_of(registry: &Registry, address: IpAddr) -> Option<Stored> {
    let objects = registry.objects();
    objects.get(objects.catalog().resource(NETWORKING, "ipaddresses")?, "", &address.to_string())
}

fn record(service: &Value, address: IpAddr) -> Value {
    let service = metadata(service);
    value!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "IPAddress",
        "metadata": {
            "name": address.to_string(),
            "labels": {
                "ipaddress.kubernetes.io/ip-family": family_of(address),
                "ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io",
            },
        },
        "spec": {
            "parentRef": {"resource": "services", "namespace": service.namespace().get(), "name": service.name().get()},
        },
    })
}
