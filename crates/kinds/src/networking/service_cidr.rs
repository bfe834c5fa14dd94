//! ServiceCIDRs, the ranges from which Services get their addresses.

use keelson_types::networking::v1::{ServiceCIDR, ServiceCIDRMut};
use keelson_types::view::{ListOf, Text};

use crate::Context;
use crate::kind::{Kind, Paths, SPEC_AND_METADATA};
use crate::table::{Printed, columns, join};
use crate::validation::Errors;
use crate::validation::network::{canonical_cidr, parse_cidr};

pub(crate) struct ServiceRanges;

impl Kind for ServiceRanges {
    type Object = ServiceCIDRMut;

    const CREATED_WITH_STATUS: bool = true;
    const UPDATED_WITH_STATUS: bool = true;
    const KEPT_BY_STATUS: Paths = SPEC_AND_METADATA;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("CIDRs", "A range of each IP family.", |ranges| join(ranges.spec().cidrs().strings(), ",")),
        AGE,
    ];

    fn unowned_fields(_: &str) -> Option<Paths> {
        Some(&[])
    }

    /// The only change allowed is to add a range of the other family.
    fn validate(ranges: ServiceCIDR<'_>, old: Option<ServiceCIDR<'_>>, _: &Context<'_>, errors: &mut Errors) {
        let list = ranges.spec().cidrs();
        let Some(old) = old.map(|old| old.spec().cidrs()) else { return validate_list(list, errors) };
        match (old.len(), list.len()) {
            (1, 2) => validate_list(list, errors),
            (before, now) if before != now => return errors.changed(list),
            _ => {}
        }
        for (range, old) in list.iter().zip(old.iter()) {
            errors.immutable(range, old);
        }
    }
}

fn validate_list<'a>(list: ListOf<'a, Text<'a>>, errors: &mut Errors) {
    if list.len() > 2 {
        return errors.invalid(list, "may only hold up to 2 values");
    }
    errors.present(list);
    errors.check_each(list, canonical_cidr);
    let [first, second] =
        [0, 1].map(|index| parse_cidr(list.at(index).get()).map(|range| range.addr().is_ipv4()));
    if first.is_some() && first == second {
        errors.invalid(list, "may specify no more than one range for each IP family");
    }
}
