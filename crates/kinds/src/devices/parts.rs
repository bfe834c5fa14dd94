//! What the kinds share: the names of pools and attributes, and drivers' own data.

use keelson_object::{Value, json};
use keelson_types::resource::v1::OpaqueDeviceConfiguration;
use keelson_types::view::{Json, Text, View};

use crate::core::storage_source::csi_driver_name;
use crate::validation::{Errors, Place, c_identifier, dns_subdomain};

/// The longest list of selectors, requests, constraints, configurations or results.
pub(super) const MAX_ITEMS: usize = 32;
pub(super) const MAX_DATA_BYTES: usize = 10 * 1024;
pub(super) const MAX_DOMAIN_BYTES: usize = 63;
pub(super) const MAX_IDENTIFIER_BYTES: usize = 32;

/// Subdomains, joined by slashes.
pub(super) fn validate_pool_name(name: Text<'_>, errors: &mut Errors) {
    errors.max_bytes(name, 253);
    errors.require(name, |name| name.split('/').try_for_each(dns_subdomain));
}

/// An identifier, perhaps after a driver's name and a slash. Stock does not look into a name with more slashes.
pub(super) fn validate_attribute_name(name: &str, place: impl Place + Clone, errors: &mut Errors) {
    let (domain, identifier) =
        name.split_once('/').map_or((None, name), |(domain, rest)| (Some(domain), rest));
    if identifier.contains('/') {
        return;
    }
    let mut check = |what: &str, part: &str, limit: usize, verdict| {
        if part.is_empty() {
            return errors.required(place.clone(), format!("the {what} must not be empty"));
        }
        if part.len() > limit {
            errors.too_long(place.clone(), limit);
        }
        errors.check_within(place.clone(), part, |_| verdict);
    };
    if let Some(domain) = domain {
        check("domain", domain, MAX_DOMAIN_BYTES, dns_subdomain(&domain.to_lowercase()));
    }
    check("name", identifier, MAX_IDENTIFIER_BYTES, c_identifier(identifier));
}

pub(super) fn validate_configuration(
    opaque: OpaqueDeviceConfiguration<'_>,
    max_bytes: usize,
    errors: &mut Errors,
) {
    if errors.set(opaque) {
        csi_driver_name(opaque.driver(), errors);
        if errors.set(opaque.parameters()) {
            validate_data(opaque.parameters(), max_bytes, errors);
        }
    }
}

/// Any JSON object that is not too large.
pub(super) fn validate_data(data: Json<'_>, max_bytes: usize, errors: &mut Errors) {
    let text = json::to_vec(data.value().unwrap_or(&Value::Null));
    if text.len() > max_bytes {
        errors.too_long(data, max_bytes);
    } else if data.if_set().is_some() && !text.trim_ascii_start().starts_with(b"{") {
        errors.invalid(data.redacted(), "must be a valid JSON object");
    }
}
