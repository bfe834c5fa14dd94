//! CSIStorageCapacities.

use keelson_types::storage::v1::{CSIStorageCapacity, CSIStorageCapacityMut};

use crate::Context;
use crate::core::node_selector::label_deprecation;
use crate::kind::Kind;
use crate::validation::labels::{has_bad_value, validate_selector_tolerating};
use crate::validation::{Below, Errors, Warnings, dns_subdomain, non_negative_amount};

pub(crate) struct Capacities;

impl Kind for Capacities {
    type Object = CSIStorageCapacityMut;

    fn validate(
        capacity: CSIStorageCapacity<'_>,
        old: Option<CSIStorageCapacity<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let tolerant = old.is_some_and(|old| has_bad_value(old.node_topology()));
        validate_selector_tolerating(capacity.node_topology(), tolerant, errors);
        errors.check(capacity.storage_class_name(), dns_subdomain);
        errors.check(capacity.capacity(), non_negative_amount);
        if let Some(old) = old {
            errors.immutable(capacity.node_topology(), old.node_topology());
            errors.immutable(capacity.storage_class_name(), old.storage_class_name());
        }
    }

    fn warn(capacity: CSIStorageCapacity<'_>, _: Option<CSIStorageCapacity<'_>>, warnings: &mut Warnings) {
        let nodes = capacity.node_topology();
        nodes.match_expressions().iter().for_each(|expression| warnings.node_label(expression.key()));
        for label in nodes.match_labels().keys() {
            if let Some(advice) = label_deprecation(label) {
                warnings.at(Below(nodes.match_labels(), label), advice);
            }
        }
    }
}
