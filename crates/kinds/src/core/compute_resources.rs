//! Lists of resources, such as `{cpu: 500m}`: what their names mean, and the rules of their amounts.

use keelson_object::{Quantity, Value};
use keelson_types::view::{Amount, MapOf, Members, Scalar, Slot};

use crate::validation::{Errors, Verdict, Warnings, must, qualified_name};

pub(crate) type ResourceList<'a> = MapOf<'a, Amount<'a>>;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
pub(crate) const STORAGE: &str = "storage";
pub const HUGE_PAGES: &str = "hugepages-";

/// The objects that a quota counts under a name without a domain.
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

/// The default of every list of resources: no amount is finer than a thousandth.
pub(crate) fn round_up(list: Slot<'_, Members<Scalar>>) {
    let rounded = |amount: &Value| {
        let exact = Quantity::parse(amount.as_str()?).ok()?;
        Some(exact.round_up(Quantity::MILLI)).filter(|rounded| *rounded != exact)
    };
    let Some(list) = list.map_mut().filter(|list| list.iter().any(|(_, amount)| rounded(amount).is_some()))
    else {
        return;
    };
    for (_, amount) in list.iter_mut() {
        if let Some(rounded) = rounded(amount) {
            *amount = rounded.into();
        }
    }
}

/// Whether Kubernetes itself defines the resource.
pub(crate) fn is_native(name: &str) -> bool {
    !name.contains('/') || name.contains("kubernetes.io/")
}

/// Whether a device plugin may offer the resource. Its name must still fit once a quota prefixes it.
pub fn is_extended(name: &str) -> bool {
    const QUOTA_PREFIX: &str = "requests.";
    !is_native(name)
        && !name.starts_with(QUOTA_PREFIX)
        && qualified_name(name).is_ok()
        && name.find('/').is_some_and(|domain| QUOTA_PREFIX.len() + domain <= 253)
}

/// Whether a request may be below its limit.
pub(crate) fn can_overcommit(name: &str) -> bool {
    is_native(name) && !name.starts_with(HUGE_PAGES)
}

pub(crate) fn resource_name(name: &str) -> Verdict {
    qualified_name(name)?;
    let is_standard = match name.split_once('.') {
        Some(("limits", bare)) => matches!(bare, CPU | MEMORY | EPHEMERAL_STORAGE),
        Some(("requests", bare)) => is_for_containers(bare) || bare == STORAGE,
        _ => is_for_containers(name) || name == STORAGE || COUNTED.contains(&name),
    };
    must(is_standard || name.contains('/'), "must be a built-in resource, or have a domain as its prefix")
}

pub(crate) fn container_resource_name(name: &str) -> Verdict {
    qualified_name(name)?;
    match name.contains('/') {
        true => must(is_native(name) || is_extended(name), "must be a valid name for an extended resource"),
        false => must(is_for_containers(name), "must be a standard resource for containers"),
    }
}

fn is_for_containers(name: &str) -> bool {
    matches!(name, CPU | MEMORY | EPHEMERAL_STORAGE) || name.starts_with(HUGE_PAGES)
}

/// No amount is negative, and what is counted is whole.
pub(crate) fn validate_amount(name: &str, amount: Amount<'_>, errors: &mut Errors) {
    let quantity = amount.get();
    if quantity.is_negative() {
        errors.invalid(amount, "must be greater than or equal to 0");
    }
    if !quantity.is_whole() && (COUNTED.contains(&name) || is_extended(name)) {
        errors.invalid(amount, "must be an integer");
    }
}

/// Whether the resource is huge pages, in an amount that is not a whole number of them.
pub(crate) fn splits_huge_page(name: &str, amount: Amount<'_>) -> bool {
    name.strip_prefix(HUGE_PAGES).is_some_and(|size| {
        let size = Quantity::parse(size).ok().filter(|size| size.sign() > 0 && size.is_whole());
        size.and_then(|size| amount.get().value().checked_rem(size.value())) != Some(0)
    })
}

impl Warnings {
    /// `400m` of memory is usually meant as `400M`.
    pub(crate) fn fractional_bytes(&mut self, amount: Amount<'_>) {
        if amount.option().is_some_and(|bytes| !bytes.is_whole()) {
            let bytes = amount.text();
            self.at(amount, format_args!("fractional byte value {bytes:?} is invalid, must be an integer"));
        }
    }
}
