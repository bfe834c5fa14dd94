//! Endpoints.

use keelson_types::core::v1::{EndpointAddress, EndpointSubset, Endpoints, EndpointsMut};

use super::service::validate_port;
use crate::Context;
use crate::kind::Kind;
use crate::table::{NONE, Printed, columns, first_few};
use crate::validation::network::routable_ip;
use crate::validation::{Errors, Warnings, dns_label, dns_subdomain};

pub(crate) struct EndpointLists;

impl Kind for EndpointLists {
    type Object = EndpointsMut;

    const PRINTED: &[&str] = &["subsets.addresses.ip", "subsets.ports"];

    const COLUMNS: &[Printed<Self>] =
        columns![NAME, text("Endpoints", "The addresses that are ready.", ready), AGE];

    fn default(endpoints: &mut EndpointsMut) {
        for subset in endpoints.subsets().each() {
            subset.ports().each().for_each(|port| port.protocol().or_default("TCP"));
        }
    }

    fn validate(endpoints: Endpoints<'_>, old: Option<Endpoints<'_>>, _: &Context<'_>, errors: &mut Errors) {
        if old.is_some_and(|old| old.subsets().same_as(&endpoints.subsets())) {
            return;
        }
        for subset in endpoints.subsets().iter() {
            if addresses(subset).next().is_none() {
                errors.required(subset, "must specify `addresses` or `notReadyAddresses`");
            }
            for address in addresses(subset) {
                errors.check(address.ip(), routable_ip);
                errors.check_unless_blank(address.hostname(), dns_label);
                errors.check_if_set(address.node_name(), dns_subdomain);
            }
            for port in subset.ports().iter() {
                let fields = [port.name(), port.protocol(), port.app_protocol()];
                validate_port(port.port(), fields, subset.ports().len(), errors);
            }
        }
    }

    fn warn(endpoints: Endpoints<'_>, _: Option<Endpoints<'_>>, warnings: &mut Warnings) {
        // The controller only copies addresses, and nobody reads its warnings.
        if endpoints.metadata().labels().get("endpoints.kubernetes.io/managed-by")
            != Some("endpoint-controller")
        {
            endpoints.subsets().iter().flat_map(addresses).for_each(|address| warnings.ip(address.ip()));
        }
    }
}

fn addresses(subset: EndpointSubset<'_>) -> impl Iterator<Item = EndpointAddress<'_>> {
    subset.addresses().iter().chain(subset.not_ready_addresses().iter())
}

/// Each address with each of its subset's ports.
fn ready(endpoints: Endpoints<'_>) -> String {
    if endpoints.subsets().is_empty() {
        return NONE.to_owned();
    }
    let subsets = endpoints.subsets().iter();
    let total = subsets.clone().map(|subset| subset.addresses().len() * subset.ports().len().max(1)).sum();
    let targets = subsets.flat_map(|subset| {
        let ports =
            (0..subset.ports().len().max(1)).map(move |index| subset.ports().at(index).port().option());
        ports.flat_map(move |port| subset.addresses().iter().map(move |address| (address.ip().get(), port)))
    });
    let spelt = targets.map(|(ip, port)| match port {
        Some(port) if ip.contains(':') => format!("[{ip}]:{port}"),
        Some(port) => format!("{ip}:{port}"),
        None => ip.to_owned(),
    });
    first_few(spelt, total)
}
