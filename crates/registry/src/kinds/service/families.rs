//! Which IP families a Service gets: what it asks for, within what the cluster has.

use std::net::IpAddr;

use ipnet::IpNet;
use keelson_object::{FieldError, Status, Value};
use keelson_types::core::v1::{Service, ServiceMut, ServiceSpec};
use keelson_types::view::{Editor, View};

use super::invalid;

const SINGLE: &str = "SingleStack";
const PREFER_DUAL: &str = "PreferDualStack";
const REQUIRE_DUAL: &str = "RequireDualStack";

pub(super) fn family_of(address: IpAddr) -> &'static str {
    if address.is_ipv4() { "IPv4" } else { "IPv6" }
}

/// Sets `ipFamilyPolicy` and `ipFamilies`. `old` is unset in a create.
pub(super) fn choose(service: &mut Value, old: Service<'_>, ranges: &[IpNet]) -> Result<(), Status> {
    let (spec, old) = (Service::new(service).spec(), old.spec());
    if spec.r#type() == "ExternalName" || keeps_its_preference(spec, old) {
        return Ok(());
    }
    // Such a Service's endpoints are written by hand, and may be of any family.
    let unbound = spec.cluster_ip() == "None" && spec.selector().is_empty();
    let policy = old.ip_family_policy().option().unwrap_or(if unbound { REQUIRE_DUAL } else { SINGLE });
    ServiceMut::new(service).spec().ensure().ip_family_policy().or_default(policy);
    refuse(service, keelson_kinds::validate_service_addresses(service))?;
    drop_second_family(service, old);

    let configured: Vec<_> = ranges.iter().map(|range| family_of(range.addr())).collect();
    let spec = Service::new(service).spec();
    let mut families = asked_families(spec, old, &configured).map_err(|errors| invalid(service, &errors))?;
    if !unbound {
        refuse(service, unconfigured(spec, &configured))?;
    }
    if families.is_empty() {
        families.extend(configured.first());
    }
    if let [only] = families[..]
        && spec.ip_family_policy() != SINGLE
        && (unbound || configured.len() == 2)
    {
        families.push(if only == "IPv4" { "IPv6" } else { "IPv4" });
    }
    let families = Value::from(families);
    ServiceMut::new(service).spec().ensure().ip_families().set(families);
    Ok(())
}

/// A Service that only prefers two families is not changed when the cluster gains or loses one.
fn keeps_its_preference(spec: ServiceSpec<'_>, old: ServiceSpec<'_>) -> bool {
    spec.ip_family_policy() == PREFER_DUAL
        && old.ip_family_policy() == PREFER_DUAL
        && spec.r#type().same_as(&old.r#type())
        && spec.cluster_ips().same_as(&old.cluster_ips())
        && spec.ip_families().same_as(&old.ip_families())
}

/// Changing the policy alone is enough to go back to one family.
fn drop_second_family(service: &mut Value, old: ServiceSpec<'_>) {
    let spec = Service::new(service).spec();
    if spec.ip_family_policy() != SINGLE {
        return;
    }
    let first_if_untouched =
        |new: &[Value], old: &[Value]| (new == old && new.len() > 1).then(|| new[..1].to_vec());
    let addresses = first_if_untouched(spec.cluster_ips().items(), old.cluster_ips().items());
    let families = first_if_untouched(spec.ip_families().items(), old.ip_families().items());
    let spec = ServiceMut::new(service).spec().ensure();
    if let Some(addresses) = addresses {
        spec.cluster_ips().set(addresses);
    }
    if let Some(families) = families {
        spec.ip_families().set(families);
    }
}

/// The families that are named, then those that the addresses imply.
fn asked_families<'a>(
    spec: ServiceSpec<'a>,
    old: ServiceSpec<'_>,
    configured: &[&str],
) -> Result<Vec<&'a str>, Vec<FieldError>> {
    let policy = spec.ip_family_policy();
    let mut errors = Vec::new();
    let lists = [
        (spec.cluster_ips(), old.cluster_ips(), "cluster IP"),
        (spec.ip_families(), old.ip_families(), "IP family"),
    ];
    for (new, old, what) in lists {
        let why = match (policy == SINGLE, new.len()) {
            (true, 2) => format!("must be RequireDualStack or PreferDualStack to have a second {what}"),
            (false, 1) if old.len() == 2 => format!("must be SingleStack to release the second {what}"),
            _ => continue,
        };
        errors.push(FieldError::invalid(policy.path(), policy.get(), why));
    }
    let mut families: Vec<_> = spec.ip_families().strings().collect();
    for address in spec.cluster_ips().iter().skip(families.len()) {
        match address.get().parse().map(family_of) {
            Ok(family) if configured.contains(&family) => families.push(family),
            Ok(family) => {
                errors.push(FieldError::invalid(
                    address.path(),
                    address.get(),
                    format!("{family} is not configured on this cluster"),
                ));
            }
            Err(_) => break,
        }
    }
    if errors.is_empty() { Ok(families) } else { Err(errors) }
}

fn unconfigured(spec: ServiceSpec<'_>, configured: &[&str]) -> Vec<FieldError> {
    let policy = spec.ip_family_policy();
    let single = (policy == REQUIRE_DUAL && configured.len() < 2).then(|| {
        FieldError::invalid(
            policy.path(),
            policy.get(),
            "this cluster is not configured for dual-stack services",
        )
    });
    let missing = spec.ip_families().iter().filter(|family| !configured.contains(&family.get()));
    let missing = missing
        .map(|family| FieldError::invalid(family.path(), family.get(), "not configured on this cluster"));
    single.into_iter().chain(missing).collect()
}

fn refuse(service: &Value, errors: Vec<FieldError>) -> Result<(), Status> {
    if errors.is_empty() { Ok(()) } else { Err(invalid(service, &errors)) }
}
