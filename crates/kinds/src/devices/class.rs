//! DeviceClass.

use keelson_types::resource::v1::{DeviceClass, DeviceClassMut};

use super::parts::{MAX_DATA_BYTES, MAX_ITEMS, validate_configuration};
use super::selector::validate_selectors;
use crate::core::compute_resources::is_extended;
use crate::kind::Kind;
use crate::table::{Printed, columns};
use crate::validation::{Errors, must};
use crate::{Context, Gate};

pub(crate) struct Classes;

impl Kind for Classes {
    type Object = DeviceClassMut;

    const COUNTS_GENERATIONS: bool = true;
    const COLUMNS: &[Printed<Self>] = columns![NAME, AGE];

    fn prepare(class: &mut DeviceClassMut, old: Option<DeviceClass<'_>>, context: &Context<'_>) {
        if context.drops(
            Gate::DRAExtendedResource,
            old.is_some_and(|old| old.spec().extended_resource_name().is_set()),
        ) {
            class.spec().ensure().extended_resource_name().clear();
        }
    }

    fn validate(
        class: DeviceClass<'_>,
        old: Option<DeviceClass<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = class.spec();
        validate_selectors(spec.selectors(), context, errors);
        errors.max_items(spec.config(), MAX_ITEMS);
        // The limit came later than the field.
        let is_as_stored = old.is_some_and(|old| old.spec().config().same_as(&spec.config()));
        let max_bytes = if is_as_stored { usize::MAX } else { MAX_DATA_BYTES };
        spec.config().iter().for_each(|config| validate_configuration(config.opaque(), max_bytes, errors));
        errors.check_if_set(spec.extended_resource_name(), |name| {
            must(is_extended(name), "must be a valid extended resource name")
        });
    }
}
