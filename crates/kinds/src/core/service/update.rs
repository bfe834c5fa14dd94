//! How a Service may change. A client need not repeat what the server filled in, nor clear it when
//! it changes the type.

use std::collections::HashMap;

use keelson_object::{Value, value};
use keelson_types::core::v1::{ServiceMut, ServiceSpec, ServiceSpecMut};
use keelson_types::view::{Editor, ListOf, Text};

use super::{
    NODE_PORT, has_cluster_ip, has_health_check, is_headless, is_load_balancer, is_reachable_from_outside,
    may_have_node_ports, spec_of,
};
use crate::validation::{Errors, Seen};

const SET_ONCE: &str = "may not change once set";

/// Runs before allocation: keeps the allocated values that an update leaves out, and brings
/// `clusterIPs` in line with `clusterIP` for the clients that know only the latter.
pub fn carry_over_service_allocations(service: &mut Value, old: Option<&Value>) {
    let spec = ServiceMut::new(service).spec().ensure();
    let Some(old) = old.map(spec_of) else {
        if spec.view().cluster_ips().is_empty() {
            follow_cluster_ip(spec);
        }
        return;
    };

    if has_cluster_ip(old) && has_cluster_ip(spec.view()) && !spec.cluster_ip().is_set() {
        spec.cluster_ip().copy_from(old.cluster_ip());
    }
    let same_address = spec.view().cluster_ip().same_as(&old.cluster_ip());
    if spec.view().cluster_ips().is_empty()
        && (same_address || has_cluster_ip(old) && has_cluster_ip(spec.view()))
    {
        spec.cluster_ips().copy_from(old.cluster_ips());
    }
    if !same_address && spec.view().cluster_ips().same_as(&old.cluster_ips()) {
        follow_cluster_ip(spec);
    }

    if allocates_node_ports(old) && allocates_node_ports(spec.view()) {
        keep_node_ports(spec, old);
    }
    if has_health_check(old) && has_health_check(spec.view()) && !spec.health_check_node_port().is_set() {
        spec.health_check_node_port().copy_from(old.health_check_node_port());
    }
}

fn follow_cluster_ip(spec: &mut ServiceSpecMut) {
    match spec.view().cluster_ip().value().cloned() {
        Some(address) => spec.cluster_ips().set(vec![address]),
        None => spec.cluster_ips().clear(),
    }
}

fn allocates_node_ports(spec: ServiceSpec<'_>) -> bool {
    spec.r#type() == NODE_PORT || is_load_balancer(spec) && spec.allocate_load_balancer_node_ports().get()
}

fn node_ports(spec: ServiceSpec<'_>) -> impl Iterator<Item = i64> {
    spec.ports().iter().filter_map(|port| port.node_port().option())
}

/// A port keeps the node port that went with its name, unless another port now asks for it.
fn keep_node_ports(spec: &mut ServiceSpecMut, old: ServiceSpec<'_>) {
    let asked_for: Seen<_> = node_ports(spec.view()).collect();
    let by_name: HashMap<_, _> =
        old.ports().iter().map(|port| (port.name().get(), port.node_port().option())).collect();
    for port in spec.ports().each() {
        let before = by_name.get(port.view().name().get()).copied().flatten();
        if let Some(number) = before.filter(|number| !asked_for.contains(number)) {
            port.node_port().or_default(number);
        }
    }
}

/// Drops each field that only the old type has, unless the update changed it, which is then an error.
pub(super) fn drop_what_the_type_no_longer_has(service: &mut ServiceMut, old: ServiceSpec<'_>) {
    let spec = service.spec().ensure();
    macro_rules! drop_unchanged {
        ($needs:ident: $($($field:ident)&+),+) => {
            if $needs(old) && !$needs(spec.view()) {$(
                if $(spec.view().$field().same_as(&old.$field()))&&+ {
                    $(spec.$field().clear();)+
                }
            )+}
        };
    }
    drop_unchanged!(has_cluster_ip: cluster_ip & cluster_ips, ip_families, ip_family_policy);
    drop_unchanged!(has_health_check: health_check_node_port);
    drop_unchanged!(is_load_balancer: allocate_load_balancer_node_ports, load_balancer_class);
    drop_unchanged!(is_reachable_from_outside: external_traffic_policy);

    if may_have_node_ports(old) && !may_have_node_ports(spec.view()) {
        let held: Seen<_> = node_ports(old).collect();
        if node_ports(spec.view()).all(|number| held.contains(&number)) {
            spec.ports().each().for_each(|port| port.node_port().clear());
        }
    }
    if !is_load_balancer(spec.view()) {
        service.status().ensure().load_balancer().set(value!({}));
    }
}

pub(super) fn validate(spec: ServiceSpec<'_>, old: ServiceSpec<'_>, errors: &mut Errors) {
    if has_cluster_ip(spec) && has_cluster_ip(old) {
        validate_addresses(spec, old, errors);
    }
    let class = spec.load_balancer_class();
    if is_load_balancer(spec) && is_load_balancer(old) && !class.same_as(&old.load_balancer_class()) {
        errors.invalid(class, SET_ONCE);
    }
    let health_check = spec.health_check_node_port();
    if has_health_check(spec) && has_health_check(old) && !health_check.same_as(&old.health_check_node_port())
    {
        errors.forbidden(health_check, "field is immutable");
    }
}

/// A second address and family may be added or released. The first stay, unless there is no address.
fn validate_addresses(spec: ServiceSpec<'_>, old: ServiceSpec<'_>, errors: &mut Errors) {
    let addresses = spec.cluster_ips();
    for index in changed_items(addresses, old.cluster_ips()) {
        errors.invalid(addresses.at(index), SET_ONCE);
    }
    if addresses.is_empty() && !old.cluster_ips().is_empty() {
        errors.invalid(addresses.at(0), "primary clusterIP can not be unset");
    }
    let mut released = addresses.len() == 1 && old.cluster_ips().len() > 1;

    if !is_headless(spec) && !is_headless(old) {
        let families = spec.ip_families();
        if changed_items(families, old.ip_families()).next().is_some() {
            errors.invalid(families.at(0), SET_ONCE);
        }
        released |= families.len() == 1 && old.ip_families().len() > 1;
    }
    if released && spec.ip_family_policy() != "SingleStack" {
        errors.invalid(spec.ip_family_policy(), "must be 'SingleStack' to give up the second address");
    }
}

fn changed_items<'a>(list: ListOf<'a, Text<'a>>, old: ListOf<'a, Text<'a>>) -> impl Iterator<Item = usize> {
    let compared = if list.len() == old.len() { list.len() } else { 1 };
    let pairs = list.strings().zip(old.strings()).take(compared).enumerate();
    pairs.filter(|(_, (item, old))| item != old).map(|(index, _)| index)
}
