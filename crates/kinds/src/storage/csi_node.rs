//! CSINodes: the storage drivers on one node.

use std::collections::HashMap;

use keelson_types::storage::v1::{CSINode, CSINodeDriver, CSINodeDriverMut, CSINodeMut};

use crate::Context;
use crate::core::storage_source::csi_driver_name;
use crate::equivalence::same;
use crate::kind::Kind;
use crate::table::{Printed, columns, count};
use crate::validation::{Errors, Place, Seen, no_longer_than, non_negative, qualified_name};

pub(crate) struct Nodes;

impl Kind for Nodes {
    type Object = CSINodeMut;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        typed("Drivers", "integer", "The number of drivers.", |node| count(node.spec().drivers().len())),
        AGE
    ];

    fn validate(node: CSINode<'_>, old: Option<CSINode<'_>>, _: &Context<'_>, errors: &mut Errors) {
        let drivers = node.spec().drivers();
        errors.distinct(drivers.iter().map(|driver| driver.name()));
        drivers.iter().for_each(|driver| validate_driver(driver, errors));

        // A driver comes and goes as a whole.
        let before = old.into_iter().flat_map(|old| old.spec().drivers().iter());
        let before: HashMap<_, _> = before.map(|driver| (driver.name().get(), driver)).collect();
        let mut pairs = drivers.iter().filter_map(|driver| Some((driver, *before.get(driver.name().get())?)));
        if !pairs.all(|(driver, before)| same::<CSINodeDriverMut>(driver, before)) {
            errors.changed(drivers);
        }
    }
}

fn validate_driver(driver: CSINodeDriver<'_>, errors: &mut Errors) {
    csi_driver_name(driver.name(), errors);
    errors.require(driver.node_id(), no_longer_than(256));
    errors.check(driver.allocatable().count(), non_negative);

    // A bad key is reported against the driver.
    let mut seen = Seen::default();
    for key in driver.topology_keys().strings() {
        if key.is_empty() {
            errors.required(driver, "a topology key may not be empty");
        }
        if !seen.insert(key) {
            errors.duplicate(driver.showing(key));
        }
        errors.check_within(driver, key, qualified_name);
    }
}
