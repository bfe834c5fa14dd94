//! The rules that tie a Service's `clusterIP`, `clusterIPs` and `ipFamilies` together.

use keelson_object::{FieldError, Value};
use keelson_types::core::v1::ServiceSpec;

use super::{HEADLESS, has_cluster_ip, spec_of};
use crate::validation::Errors;
use crate::validation::network::{ip, is_dual_stack, parse_ip};

/// What must hold of a Service's addresses and their families before any is allocated.
pub fn validate_service_addresses(service: &Value) -> Vec<FieldError> {
    let spec = spec_of(service);
    if has_cluster_ip(spec) { Errors::of(|errors| validate(spec, errors)) } else { Vec::new() }
}

pub(super) fn validate(spec: ServiceSpec<'_>, errors: &mut Errors) {
    let (addresses, families) = (spec.cluster_ips(), spec.ip_families());
    match (spec.cluster_ip().non_empty(), addresses.strings().next()) {
        (Some(_), None) => errors.required(addresses, ""),
        (Some(single), Some(first)) if single != first => {
            errors.invalid(addresses, "first value must match `clusterIP`")
        }
        (None, Some(_)) => errors.invalid(addresses, "must be empty when `clusterIP` is not specified"),
        _ => {}
    }
    for family in families.iter() {
        errors.one_of(family, &["IPv4", "IPv6"]);
    }
    errors.distinct(families.iter());
    errors.one_of_if_set(spec.ip_family_policy(), &["PreferDualStack", "RequireDualStack", "SingleStack"]);

    let headless = addresses.at(0) == HEADLESS;
    if headless && addresses.len() > 1 {
        errors.invalid(addresses, "'None' must stand alone");
    }
    let malformed =
        addresses.iter().skip(headless.into()).filter(|address| !errors.check(*address, ip)).count();
    if addresses.len() > 2 {
        errors.invalid(addresses, "may only hold up to 2 values");
    }
    if headless || malformed > 0 {
        return;
    }

    let parsed = addresses.strings().filter_map(parse_ip);
    if addresses.len() > 1 && !is_dual_stack(parsed.clone()) {
        errors.invalid(addresses, "must be one address, or one of each IP family");
    }
    for ((field, address), family) in addresses.iter().zip(parsed).zip(families.strings()) {
        if family == if address.is_ipv4() { "IPv6" } else { "IPv4" } {
            errors.invalid(field, format!("expected an {family} value as indicated by `ipFamilies`"));
        }
    }
}
