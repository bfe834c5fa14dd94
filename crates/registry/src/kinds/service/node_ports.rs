//! Node ports. The ones that are taken are a bitmap in one record, as stock keeps them.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use keelson_kinds::{Gate, has_health_check, may_have_node_ports};
use keelson_object::{FieldError, Status, Value};
use keelson_store::Write;
use keelson_types::core::v1::{Service, ServiceMut, ServiceSpec};
use keelson_types::view::{Editor, View};

use super::bitmap::Bitmap;
use super::{candidates, every_service, invalid, reserved};
use crate::Registry;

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
    let mut pool = Pool::read(registry, dry_run);
    if may_have_node_ports(Service::new(service).spec()) {
        // The health check's port is held too, but no other port may take it over.
        let reusable = service_ports_of(old.spec()).collect();
        assign_service_ports(&mut pool, service, &reusable, !old.is_set())?;
        assign_health_check_port(&mut pool, service, old.spec())?;
    }
    let kept: BTreeSet<_> = ports_of(Service::new(service).spec()).collect();
    for offset in held.difference(&kept).filter_map(|port| offset(&pool.range, *port)) {
        pool.taken.set(offset, false);
    }
    Ok(pool.taken.into_write().filter(|_| !dry_run))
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

pub(super) fn ports_of(spec: ServiceSpec<'_>) -> impl Iterator<Item = i64> {
    let health_check = has_health_check(spec).then(|| spec.health_check_node_port().get());
    service_ports_of(spec).chain(health_check.filter(|port| *port != 0))
}

fn service_ports_of(spec: ServiceSpec<'_>) -> impl Iterator<Item = i64> {
    let ports = spec.ports().iter().filter(move |_| may_have_node_ports(spec));
    ports.map(|port| port.node_port().get()).filter(|port| *port != 0)
}

pub(super) struct Pool {
    range: RangeInclusive<i64>,
    pub(super) taken: Bitmap,
    /// How many of the lowest are left for those who ask by number.
    reserved: u128,
    /// A dry run takes nothing: it is not held to the range, and is given made-up ports.
    dry_run: bool,
    /// The ports that this write has taken.
    own: BTreeSet<i64>,
}

impl Pool {
    pub(super) fn read(registry: &Registry, dry_run: bool) -> Self {
        let objects = registry.objects();
        let (first, last) = registry.config().services.node_ports.clone().into_inner();
        let range = first.into()..=last.into();
        let in_use = || {
            let services = every_service(objects);
            let ports = services.iter().flat_map(|service| ports_of(Service::new(service).spec()));
            ports.filter_map(|port| offset(&range, port)).collect()
        };
        let taken = Bitmap::read(objects, RECORD, format!("{first}-{last}"), in_use);
        let reserves = objects.gates().is_on(Gate::ServiceNodePortStaticSubrange);
        let reserved = if reserves { reserved(u128::from(last - first) + 1, 32, 128) } else { 0 };
        Self { range, taken, reserved, dry_run, own: BTreeSet::new() }
    }

    pub(super) fn offset(&self, port: i64) -> Option<usize> {
        offset(&self.range, port)
    }

    fn take(&mut self, port: i64) -> Result<i64, String> {
        let offset = self.offset(port);
        if offset.is_none() && !self.dry_run {
            let range = self.taken.range();
            return Err(format!(
                "provided port is not in the valid range. The range of valid ports is {range}"
            ));
        }
        let was_free = self.own.insert(port) && offset.is_none_or(|offset| self.taken.set(offset, true));
        if was_free { Ok(port) } else { Err("provided port is already allocated".into()) }
    }

    fn take_any(&mut self) -> Result<i64, Status> {
        let port = if self.dry_run {
            Some(self.own.last().unwrap_or(&32768) + 1)
        } else {
            let mut offsets = candidates(0, (self.range.end() - self.range.start()) as u128, self.reserved);
            offsets
                .find(|offset| self.taken.set(*offset as usize, true))
                .map(|offset| self.range.start() + offset as i64)
        };
        let port = port.ok_or_else(|| Status::internal("failed to allocate a nodePort: range is full"))?;
        self.own.insert(port);
        Ok(port)
    }
}

fn offset(range: &RangeInclusive<i64>, port: i64) -> Option<usize> {
    range.contains(&port).then(|| (port - range.start()) as usize)
}
