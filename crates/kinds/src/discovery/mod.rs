//! EndpointSlices.

pub(crate) mod v1beta1;

use keelson_types::discovery::v1::{
    AddressType, Endpoint, EndpointHints, EndpointPort, EndpointSlice, EndpointSliceMut,
};
use keelson_types::view::{Editor, Text};

use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, UNSET, columns, first_few, or};
use crate::validation::network::{canonical_ip, ip, parse_ip, routable_ip};
use crate::validation::{
    Errors, PROTOCOLS, Place, Seen, Warnings, at, dns_label, dns_subdomain, fully_qualified_domain,
    label_value, metadata, qualified_name,
};

const HOSTNAME: &str = "kubernetes.io/hostname";
const CONTROLLERS: [&str; 2] =
    ["endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io"];

pub(crate) struct EndpointSlices;

impl Kind for EndpointSlices {
    type Object = EndpointSliceMut;

    const COUNTS_GENERATIONS: bool = true;

    const PRINTED: &[&str] = &["addressType", "endpoints.addresses", "ports"];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("AddressType", "IPv4, IPv6 or FQDN.", |slice| slice.address_type().to_string()),
        text("Ports", "The ports of every endpoint.", |slice| {
            let number_or_name = |port: EndpointPort<'_>| {
                port.port().option().map_or_else(|| port.name().to_string(), |n| n.to_string())
            };
            or(first_few(slice.ports().iter().map(number_or_name), slice.ports().len()), UNSET)
        }),
        text("Endpoints", "The addresses.", |slice| {
            or(first_few(addresses(slice), addresses(slice).count()), UNSET)
        }),
        AGE,
    ];

    fn default(slice: &mut EndpointSliceMut) {
        for port in slice.ports().each() {
            port.name().or_default("");
            port.protocol().or_default("TCP");
        }
    }

    /// `deprecatedTopology` survives only in endpoints that are left alone. A node named there is
    /// moved to `nodeName`, so that an update does not lose it.
    fn prepare(slice: &mut EndpointSliceMut, old: Option<EndpointSlice<'_>>, _: &Context<'_>) {
        let endpoints = slice.view().endpoints();
        if !endpoints.iter().any(|endpoint| endpoint.deprecated_topology().is_set())
            || old.is_some_and(|old| old.endpoints().same_as(&endpoints))
        {
            return;
        }
        let before = old.into_iter().flat_map(|old| old.endpoints().iter());
        let known: Seen<_> =
            before.filter_map(|endpoint| endpoint.deprecated_topology().get(HOSTNAME)).collect();
        for endpoint in slice.endpoints().each() {
            let node = endpoint.view().deprecated_topology().get(HOSTNAME);
            if let Some(node) = node.filter(|node| known.contains(node) && dns_subdomain(node).is_ok()) {
                let node = node.to_owned();
                endpoint.node_name().or_default(node);
            }
            endpoint.deprecated_topology().clear();
        }
        // What was sent counts as a change, even if nothing is left of it.
        if let Some(old) = old {
            metadata::next_generation(slice.as_mut(), old.metadata());
        }
    }

    fn is_new_generation(slice: EndpointSlice<'_>, old: EndpointSlice<'_>) -> Option<bool> {
        (!slice.metadata().labels().same_as(&old.metadata().labels())).then_some(true)
    }

    fn validate(
        slice: EndpointSlice<'_>,
        old: Option<EndpointSlice<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        errors.require_one_of(slice.address_type(), AddressType::VALUES);
        if errors.max_items(slice.ports(), 20_000) {
            errors.distinct(slice.ports().iter().map(|port| port.name()));
            for port in slice.ports().iter() {
                errors.check_unless_blank(port.name(), dns_label);
                errors.one_of(port.protocol(), PROTOCOLS);
                errors.check_if_set(port.app_protocol(), qualified_name);
            }
        }
        let endpoints = slice.endpoints();
        if old.is_none_or(|old| !old.endpoints().same_as(&endpoints)) && errors.max_items(endpoints, 1000) {
            endpoints
                .iter()
                .for_each(|endpoint| validate_endpoint(endpoint, slice.address_type().get(), errors));
        }
        if let Some(old) = old {
            errors.immutable(slice.address_type(), old.address_type());
        }
    }

    fn warn(slice: EndpointSlice<'_>, old: Option<EndpointSlice<'_>>, warnings: &mut Warnings) {
        if old.is_none() && slice.address_type() == "FQDN" {
            warnings.at(at("spec.addressType"), "FQDN endpoints are deprecated");
        }
        // The controllers only copy addresses, and nobody reads their warnings.
        if !CONTROLLERS
            .contains(&slice.metadata().labels().at("endpointslice.kubernetes.io/managed-by").get())
        {
            addresses(slice).for_each(|address| warnings.ip(address));
        }
    }
}

fn addresses(slice: EndpointSlice<'_>) -> impl Iterator<Item = Text<'_>> {
    slice.endpoints().iter().flat_map(|endpoint| endpoint.addresses().iter())
}

fn validate_endpoint(endpoint: Endpoint<'_>, address_type: &str, errors: &mut Errors) {
    let addresses = endpoint.addresses();
    errors.present(addresses);
    errors.max_items(addresses, 100);
    for address in addresses.iter() {
        let is_ip = match address_type {
            "IPv4" => errors.check(address, ip),
            "IPv6" => errors.check(address, canonical_ip),
            "FQDN" => {
                errors.require(address, fully_qualified_domain);
                false
            }
            _ => false,
        };
        if is_ip {
            errors.check(address, routable_ip);
            if parse_ip(address.get()).is_some_and(|parsed| parsed.is_ipv4() != (address_type == "IPv4")) {
                errors
                    .invalid(addresses.showing(address.get()), format!("must be an {address_type} address"));
            }
        }
    }
    errors.check_if_set(endpoint.node_name(), dns_subdomain);
    errors.check_if_set(endpoint.hostname(), dns_label);
    validate_hints(endpoint.hints(), errors);
}

fn validate_hints(hints: EndpointHints<'_>, errors: &mut Errors) {
    const LIMIT: usize = 8;
    if !errors.max_items(hints.for_zones(), LIMIT) {
        return;
    }
    errors.distinct(hints.for_zones().iter().map(|zone| zone.name()));
    for zone in hints.for_zones().iter() {
        errors.check(zone.name(), label_value);
    }
    if errors.max_items(hints.for_nodes(), LIMIT) {
        errors.distinct(hints.for_nodes().iter().map(|node| node.name()));
        for node in hints.for_nodes().iter() {
            errors.check(node.name(), dns_subdomain);
        }
    }
}
