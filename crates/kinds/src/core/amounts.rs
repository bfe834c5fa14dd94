//! The names and amounts of compute resources.

use keelson_object::Quantity;
use keelson_types::view::{Members, Scalar, Slot};

use crate::validation::{Verdict, must, non_negative_amount, qualified_name};

const COUNTED: [&str; 9] = [
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
];

pub(crate) fn round_resources(resources: Slot<'_, Members<Scalar>>) {
    for (_, amount) in resources.map_mut().into_iter().flat_map(|map| map.iter_mut()) {
        let Some(exact) = amount.as_str().and_then(|text| Quantity::parse(text).ok()) else { continue };
        if exact.round_up(Quantity::MILLI) != exact {
            *amount = exact.round_up(Quantity::MILLI).into();
        }
    }
}

pub(crate) fn resource_amount(name: &str, amount: Quantity) -> Verdict {
    non_negative_amount(amount)?;
    must(amount.is_whole() || !(COUNTED.contains(&name) || is_extended(name)), "must be an integer")
}

pub(crate) fn container_resource_name(name: &str) -> Verdict {
    qualified_name(name)?;
    let standard = matches!(name, "cpu" | "memory" | "ephemeral-storage") || name.starts_with("hugepages-");
    must(standard || name.contains("kubernetes.io/") || is_extended(name), "must be a resource of containers")
}

fn is_extended(name: &str) -> bool {
    name.contains('/')
        && !name.contains("kubernetes.io/")
        && !name.starts_with("requests.")
        && qualified_name(&format!("requests.{name}")).is_ok()
}
