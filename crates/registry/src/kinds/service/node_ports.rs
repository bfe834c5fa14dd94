//! Node ports. The ones that are taken are a bitmap in one record, as stock keeps them.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use base64::prelude::{BASE64_STANDARD, Engine};
use keelson_kinds::{has_health_check, may_have_node_ports};
use keelson_object::{FieldError, Status, Value, value};
use keelson_store::{Attributes, Collection, Expected, Filter, Key, Write};
use keelson_types::core::v1::{RANGE_ALLOCATION, RangeAllocation, Service, ServiceMut, ServiceSpec};
use keelson_types::view::{Editor, View};

use super::{candidates, invalid, reserved};
use crate::{Registry, codec};

const COLLECTION: &str = "ranges";
const RECORD: &str = "servicenodeports";

/// Gives the Service the ports that it needs, and frees those of `old` that it no longer has.
pub(super) fn reassign(
    registry: &Registry,
    service: &mut Value,
    old: Service<'_>,
    dry_run: bool,
) -> Result<Option<Write>, Status> {
    let held: BTreeSet<_> = ports_of(old.spec()).collect();
    if held.is_empty() && !may_have_node_ports(Service::new(service).spec()) {
        return Ok(None);
    }
    let mut pool = Pool::read(registry, dry_run)?;
    let before = pool.taken.clone();
    if may_have_node_ports(Service::new(service).spec()) {
        // The health check's port is held too, but no other port may take it over.
        let reusable = service_ports_of(old.spec()).collect();
        assign_service_ports(&mut pool, service, &reusable, !old.is_set())?;
        assign_health_check_port(&mut pool, service, old.spec())?;
    }
    let kept: BTreeSet<_> = ports_of(Service::new(service).spec()).collect();
    pool.taken.retain(|port| kept.contains(port) || !held.contains(port));
    Ok((pool.taken != before && !dry_run).then(|| pool.to_write()))
}

fn assign_service_ports(
    pool: &mut Pool,
    service: &mut Value,
    held: &BTreeSet<i64>,
    creating: bool,
) -> Result<(), Status> {
    let spec = Service::new(service).spec();
    let automatic = spec.r#type() == "NodePort" || spec.allocate_load_balancer_node_ports().get();
    // In a new Service, the protocols of one port share a node port unless they name their own.
    let mut shared = HashMap::new();
    for port in spec.ports().iter().filter(|port| creating && port.node_port().get() != 0) {
        shared.entry(port.port().get()).or_insert(port.node_port().get());
    }
    let mut claimed = BTreeSet::new();
    let mut assigned = Vec::new();
    for port in spec.ports().iter() {
        let number = port.port().get();
        let asked = Some(port.node_port().get()).filter(|asked| *asked != 0);
        let node_port = match asked.or(shared.get(&number).copied().filter(|_| automatic)) {
            None if automatic => pool.take_any()?,
            None => 0,
            Some(asked)
                if held.contains(&asked) || claimed.contains(&(asked, creating.then_some(number))) =>
            {
                asked
            }
            Some(asked) => {
                let refuse =
                    |why| invalid(service, &[FieldError::invalid(port.node_port().path(), asked, why)]);
                pool.take(asked).map_err(refuse)?
            }
        };
        if creating && node_port != 0 {
            shared.entry(number).or_insert(node_port);
        }
        claimed.insert((node_port, creating.then_some(number)));
        assigned.push(node_port);
    }
    let ports = ServiceMut::new(service).spec().ensure().ports().each();
    ports.zip(assigned).for_each(|(port, node_port)| port.node_port().set(node_port));
    Ok(())
}

fn assign_health_check_port(
    pool: &mut Pool,
    service: &mut Value,
    old: ServiceSpec<'_>,
) -> Result<(), Status> {
    let spec = Service::new(service).spec();
    if !has_health_check(spec) || has_health_check(old) {
        return Ok(());
    }
    let port = match spec.health_check_node_port().get() {
        0 => pool.take_any()?,
        asked => pool.take(asked).map_err(|why| {
            Status::internal(format_args!("failed to allocate requested HealthCheck NodePort {asked}: {why}"))
        })?,
    };
    ServiceMut::new(service).spec().ensure().health_check_node_port().set(port);
    Ok(())
}

fn ports_of(spec: ServiceSpec<'_>) -> impl Iterator<Item = i64> {
    let health_check = has_health_check(spec).then(|| spec.health_check_node_port().get());
    service_ports_of(spec).chain(health_check.filter(|port| *port != 0))
}

fn service_ports_of(spec: ServiceSpec<'_>) -> impl Iterator<Item = i64> {
    let ports = spec.ports().iter().filter(move |_| may_have_node_ports(spec));
    ports.map(|port| port.node_port().get()).filter(|port| *port != 0)
}

struct Pool {
    range: RangeInclusive<i64>,
    taken: BTreeSet<i64>,
    /// A dry run takes nothing: it is not held to the range, and is given made-up ports.
    dry_run: bool,
    /// The highest port that this write has taken.
    highest: Option<i64>,
    collection: Collection,
    expected: Expected,
}

impl Pool {
    fn read(registry: &Registry, dry_run: bool) -> Result<Self, Status> {
        let objects = registry.objects();
        let (first, last) = registry.config().services.node_ports.clone().into_inner();
        let collection = objects.store().collection(COLLECTION);
        let entry = collection.get(&Key::new("", RECORD));
        let expected = entry.as_ref().map_or(Expected::Absent, |entry| Expected::At(entry.revision));
        let mut pool = Self {
            range: first.into()..=last.into(),
            taken: BTreeSet::new(),
            dry_run,
            highest: None,
            collection,
            expected,
        };

        let record = entry.map(|entry| codec::decode_as(&RANGE_ALLOCATION, &entry.bytes)).unwrap_or_default();
        let record = RangeAllocation::new(&record);
        if record.range() == pool.range_name().as_str() {
            let bitmap = record.data().decode();
            let bits = bitmap.iter().rev().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1));
            pool.taken =
                pool.range.clone().zip(bits).filter_map(|(port, taken)| taken.then_some(port)).collect();
        } else {
            // There is no record yet, or the range has changed: the Services themselves are the truth.
            for service in objects.list(objects.catalog().require("", "services")?, Filter::default()) {
                pool.taken.extend(ports_of(Service::new(&service.to_value()).spec()));
            }
        }
        Ok(pool)
    }

    fn take(&mut self, port: i64) -> Result<i64, String> {
        if !self.dry_run && !self.range.contains(&port) {
            let range = self.range_name();
            return Err(format!(
                "provided port is not in the valid range. The range of valid ports is {range}"
            ));
        }
        self.highest = self.highest.max(Some(port));
        if self.taken.insert(port) { Ok(port) } else { Err("provided port is already allocated".into()) }
    }

    fn take_any(&mut self) -> Result<i64, Status> {
        let (first, last) = (*self.range.start() as u128, *self.range.end() as u128);
        let free = |port: &i64| !self.taken.contains(port);
        let port = if self.dry_run {
            Some(self.highest.unwrap_or(32768) + 1)
        } else {
            candidates(first, last, reserved(last - first + 1, 32, 128)).map(|port| port as i64).find(free)
        };
        let port = port.ok_or_else(|| Status::internal("failed to allocate a nodePort: range is full"))?;
        self.highest = self.highest.max(Some(port));
        self.taken.insert(port);
        Ok(port)
    }

    fn range_name(&self) -> String {
        format!("{}-{}", self.range.start(), self.range.end())
    }

    /// The bitmap is one big-endian number, whose lowest bit is the first port.
    fn to_write(&self) -> Write {
        let mut bitmap = Vec::new();
        for offset in self.taken.range(self.range.clone()).map(|port| (port - self.range.start()) as usize) {
            bitmap.resize(bitmap.len().max(offset / 8 + 1), 0u8);
            bitmap[offset / 8] |= 1 << (offset % 8);
        }
        bitmap.reverse();
        let record = value!({
            "apiVersion": "v1", "kind": "RangeAllocation", "range": self.range_name(), "data": BASE64_STANDARD.encode(bitmap),
        });
        let bytes = codec::encode_as(&RANGE_ALLOCATION, &record);
        Write::put(&self.collection, Key::new("", RECORD), self.expected, bytes, Attributes::default())
    }
}
