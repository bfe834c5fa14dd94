//! Cluster IPs. An address is taken for as long as the IPAddress of that name exists or, in a release that
//! keeps a bitmap, its bit is set.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;

use ipnet::IpNet;
use keelson_kinds::Gate;
use keelson_object::{FieldError, Status, Value, value};
use keelson_store::{Filter, Undo, Write};
use keelson_types::core::v1::{Service, ServiceMut};
use keelson_types::networking::v1::{IPAddress, ServiceCIDR};
use keelson_types::view::{Editor, View};

use super::address_map::AddressMap;
use super::families::family_of;
use super::{candidates, invalid, reserved};
use crate::{Registry, Stored, metadata};

pub(super) const NETWORKING: &str = "networking.k8s.io";

/// The label of an IPAddress that an API server made for a Service.
pub(super) const MANAGED_BY: (&str, &str) = ("ipaddress.kubernetes.io/managed-by", "ipallocator.k8s.io");

/// The records that the release keeps, as one write changes them.
struct Ledger<'a> {
    registry: &'a Registry,
    has_records: bool,
    maps: Vec<AddressMap>,
    writes: Vec<Write>,
}

/// Gives the Service an address in each family in which it had none, and frees those that it gives up.
pub(super) fn reassign(
    registry: &Registry,
    service: &mut Value,
    old: Service<'_>,
    dry_run: bool,
) -> Result<Vec<Write>, Status> {
    let spec = Service::new(service).spec();
    let headless = [spec, old.spec()].iter().any(|spec| spec.cluster_ips().at(0) == "None");
    let held = addresses_of(old).count();
    let needs_more = !headless && spec.r#type() != "ExternalName" && spec.ip_families().len() > held;
    let is_kept = |address: &IpAddr| addresses_of(Service::new(service)).any(|kept| kept == *address);
    let freed: Vec<_> = addresses_of(old).filter(|address| !is_kept(address)).collect();
    if !needs_more && freed.is_empty() {
        return Ok(Vec::new());
    }

    let has_records = registry.objects().gates().is_on(Gate::MultiCIDRServiceAllocator);
    let mut ledger =
        Ledger { registry, has_records, maps: AddressMap::read_all(registry), writes: Vec::new() };
    if needs_more {
        ledger.claim(service, held, dry_run)?;
    }
    freed.into_iter().try_for_each(|address| ledger.release(old, address))?;
    ledger.writes.extend(ledger.maps.into_iter().filter_map(|map| map.bits.into_write()));
    Ok(ledger.writes)
}

/// The writes that make the IPAddress of an address which a Service has, if it is missing or another's.
pub(super) fn reclaim(registry: &Registry, service: &Value, address: IpAddr) -> Result<Vec<Write>, Status> {
    let Some(stored) = record_of(registry, address) else {
        return registry.own_writes(record(service, address));
    };
    if belongs_to(&stored, Service::new(service)) || stored.label(MANAGED_BY.0) != Some(MANAGED_BY.1) {
        return Ok(Vec::new());
    }
    let mut revised = stored.to_value();
    revised.ensure_map().assign("spec", record(service, address).get("spec").cloned());
    Ok(vec![registry.revision_of(&stored, revised)?])
}

impl Ledger<'_> {
    fn claim(&mut self, service: &mut Value, held: usize, dry_run: bool) -> Result<(), Status> {
        let spec = Service::new(service).spec();
        let mut addresses = spec.cluster_ips().items().to_vec();
        for (index, family) in spec.ip_families().strings().enumerate().skip(held) {
            let ranges = self.ranges(family)?;
            let address = match spec.cluster_ips().at(index).non_empty() {
                Some(asked) => self.check_available(asked, &ranges, dry_run).map_err(|why| {
                    let (field, why) = (spec.cluster_ips(), format!("failed to allocate IP {asked}: {why}"));
                    invalid(service, &[FieldError::invalid(field.path(), field.value(), why)])
                })?,
                None => {
                    // A dry run shows the network's own address, which no Service can have.
                    let found =
                        if dry_run { ranges.first().map(IpNet::network) } else { self.find_free(&ranges) };
                    let address = found
                        .ok_or_else(|| Status::internal("failed to allocate a serviceIP: range is full"))?;
                    addresses.push(address.to_string().into());
                    address
                }
            };
            self.maps.iter_mut().for_each(|map| map.set(address, true));
            if self.has_records && !dry_run {
                let writes = self.registry.own_writes(record(service, address))?;
                self.writes.extend(writes.into_iter().map(|write| write.ahead(Undo::Delete)));
            }
        }
        let spec = ServiceMut::new(service).spec().ensure();
        spec.cluster_ip().set(addresses.first());
        spec.cluster_ips().set(addresses);
        Ok(())
    }

    /// An IPAddress from before a step back to an older release goes too.
    fn release(&mut self, old: Service<'_>, address: IpAddr) -> Result<(), Status> {
        self.maps.iter_mut().for_each(|map| map.set(address, false));
        if let Some(record) = record_of(self.registry, address).filter(|record| belongs_to(record, old)) {
            self.writes.extend(self.registry.deletion_of(&record)?);
        }
        Ok(())
    }

    fn ranges(&self, family: &str) -> Result<Vec<IpNet>, Status> {
        let mut ranges = if self.has_records {
            open_ranges(self.registry)?
        } else {
            self.maps.iter().map(|map| map.range).collect()
        };
        ranges.retain(|range| family_of(range.addr()) == family);
        Ok(ranges)
    }

    fn is_taken(&self, address: IpAddr) -> bool {
        self.maps.iter().any(|map| map.has(address))
            || self.has_records && record_of(self.registry, address).is_some()
    }

    fn check_available(&self, asked: &str, ranges: &[IpNet], dry_run: bool) -> Result<IpAddr, String> {
        let address: IpAddr = asked.parse().map_err(|_| "it is not an IP address")?;
        if !ranges.iter().any(|range| range.contains(&address) && usable(range).contains(&number(address))) {
            // Installers learn the range from this message.
            return Err(
                match self.maps.iter().find(|map| !self.has_records && ranges.contains(&map.range)) {
                    Some(map) => format!(
                        "the provided IP ({address}) is not in the valid range. The range of valid IPs is {}",
                        map.bits.range()
                    ),
                    None => "the provided network does not match the current range".into(),
                },
            );
        }
        if !dry_run && self.is_taken(address) {
            return Err("provided IP is already allocated".into());
        }
        Ok(address)
    }

    fn find_free(&self, ranges: &[IpNet]) -> Option<IpAddr> {
        ranges.iter().filter(|range| !usable(range).is_empty()).find_map(|range| {
            let (first, last) = usable(range).into_inner();
            let size = last - number(range.network()) + u128::from(range.addr().is_ipv4()) + 1;
            let mut addresses = candidates(first, last, reserved(size, 16, 256)).map(|number| match range {
                IpNet::V4(_) => Ipv4Addr::from_bits(number as u32).into(),
                IpNet::V6(_) => IpAddr::from(Ipv6Addr::from_bits(number)),
            });
            addresses.find(|address| !self.is_taken(*address))
        })
    }
}

fn belongs_to(record: &Stored, service: Service<'_>) -> bool {
    let record = record.to_value();
    let (parent, service) = (IPAddress::new(&record).spec().parent_ref(), service.metadata());
    parent.name().same_as(&service.name()) && parent.namespace().same_as(&service.namespace())
}

pub(super) fn addresses_of(service: Service<'_>) -> impl Iterator<Item = IpAddr> {
    let addresses = service.spec().cluster_ips().strings();
    addresses
        .filter(move |_| service.spec().r#type() != "ExternalName")
        .filter_map(|address| address.parse().ok())
}

/// All but the network's own address and, in IPv4, the broadcast address.
fn usable(range: &IpNet) -> RangeInclusive<u128> {
    let last = number(range.broadcast()).saturating_sub(range.addr().is_ipv4().into());
    number(range.network()).saturating_add(1)..=last.min(u128::MAX - 1)
}

pub(super) fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// The ranges of the ServiceCIDRs that take new addresses or, before there is one, those of the flag.
fn open_ranges(registry: &Registry) -> Result<Vec<IpNet>, Status> {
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
                (MANAGED_BY.0): MANAGED_BY.1,
            },
        },
        "spec": {
            "parentRef": {"resource": "services", "namespace": service.namespace().get(), "name": service.name().get()},
        },
    })
}
