//! ResourceSlice: some of the devices that a driver offers.

use keelson_types::resource::v1::{
    Device, DeviceAttribute, DeviceMut, ResourceSlice, ResourceSliceMut, ResourceSliceSpec,
    ResourceSliceSpecMut,
};
use keelson_types::view::{Editor, View};

use super::parts::{MAX_DOMAIN_BYTES, MAX_IDENTIFIER_BYTES, validate_attribute_name, validate_pool_name};
use crate::core::node_selector::validate_node_selector;
use crate::core::storage_source::csi_driver_name;
use crate::equivalence::same;
use crate::feature::{Feature, drop_disabled};
use crate::kind::{Kind, Selectable};
use crate::table::{Printed, columns};
use crate::validation::{
    At, Errors, Place, Verdict, dns_label, dns_subdomain, is_made_of, must, non_negative, positive,
};
use crate::{Context, Gate};

const FEATURES: [Feature<ResourceSliceSpecMut>; 4] = [
    Feature {
        gate: Gate::DRADeviceTaints,
        is_used: |spec| any_device_has(spec, &["taints"]),
        drop: |spec| spec.devices().each().for_each(|device| device.taints().clear()),
    },
    Feature {
        gate: Gate::DRAPartitionableDevices,
        is_used: |spec| {
            spec.shared_counters().is_set()
                || spec.per_device_node_selection().is_set()
                || any_device_has(spec, PARTITIONING)
        },
        drop: |spec| {
            spec.shared_counters().clear();
            spec.per_device_node_selection().clear();
            spec.devices().each().for_each(|device| clear(device, PARTITIONING));
        },
    },
    Feature {
        gate: Gate::DRADeviceBindingConditions,
        is_used: |spec| any_device_has(spec, BINDING),
        drop: |spec| spec.devices().each().for_each(|device| clear(device, BINDING)),
    },
    Feature {
        gate: Gate::DRAConsumableCapacity,
        is_used: |spec| {
            let mut capacities = spec.devices().iter().flat_map(|device| device.capacity().iter());
            any_device_has(spec, &["allowMultipleAllocations"])
                || capacities.any(|(_, capacity)| capacity.request_policy().is_set())
        },
        drop: |spec| {
            for device in spec.devices().each() {
                device.allow_multiple_allocations().clear();
                device.capacity().each().for_each(|capacity| capacity.request_policy().clear());
            }
        },
    },
];

const PARTITIONING: &[&str] = &["allNodes", "consumesCounters", "nodeName", "nodeSelector"];
const BINDING: &[&str] = &["bindingConditions", "bindingFailureConditions", "bindsToNode"];

pub(crate) struct Slices;

impl Kind for Slices {
    type Object = ResourceSliceMut;

    const COUNTS_GENERATIONS: bool = true;

    const FIELDS: &[Selectable<Self>] = &[
        ("spec.driver", |slice| slice.spec().driver().get().into()),
        ("spec.nodeName", |slice| slice.spec().node_name().get().into()),
    ];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Node", "The node that has the devices.", |slice| slice.spec().node_name().to_string()),
        text("Driver", "The driver that offers them.", |slice| slice.spec().driver().to_string()),
        text("Pool", "The pool that they belong to.", |slice| slice.spec().pool().name().to_string()),
        AGE,
    ];

    fn prepare(slice: &mut ResourceSliceMut, old: Option<ResourceSlice<'_>>, context: &Context<'_>) {
        // As on stock, even a field that is about to be dropped makes a new generation.
        if let Some(old) = old.filter(|old| !same::<ResourceSliceSpecMut>(slice.view().spec(), old.spec())) {
            slice.metadata().ensure().generation().set(old.metadata().generation().get().saturating_add(1));
        }
        drop_disabled(&FEATURES, slice.spec().ensure(), old.unwrap_or_else(View::unset).spec(), context);
    }

    fn validate(
        slice: ResourceSlice<'_>,
        old: Option<ResourceSlice<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let (spec, pool) = (slice.spec(), slice.spec().pool());
        csi_driver_name(spec.driver(), errors);
        validate_pool_name(pool.name(), errors);
        errors.check(pool.resource_slice_count(), positive);
        errors.check(pool.generation(), non_negative);
        if let Some(old) = old.map(|old| old.spec()) {
            errors.immutable(pool.name(), old.pool().name());
            errors.immutable(spec.driver(), old.driver());
            errors.immutable(spec.node_name(), old.node_name());
        }
        validate_nodes(spec, errors);
        errors.max_items(spec.devices(), 128);
        spec.devices().iter().for_each(|device| validate_device(device, errors));
        errors.distinct(spec.devices().iter().map(|device| device.name()));
    }
}

/// Which nodes can reach the devices is said in exactly one way.
fn validate_nodes(spec: ResourceSliceSpec<'_>, errors: &mut Errors) {
    const EITHER: &str =
        "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required";
    errors.check_if_set(spec.node_name(), dns_subdomain);
    if let Some(selector) = spec.node_selector().if_set() {
        validate_node_selector(selector, false, errors);
        errors.check(selector.node_selector_terms(), |terms| {
            must(terms.len() == 1, "must have exactly one node selector term")
        });
    }
    let (all, each) = (spec.all_nodes(), spec.per_device_node_selection());
    for flag in [all, each].into_iter().filter(|flag| flag.option() == Some(false)) {
        errors.invalid(flag, "must be either unset or set to true");
    }
    let ways = [!spec.node_name().is_empty(), spec.node_selector().is_set(), all.get(), each.get()];
    match ways.into_iter().filter(|is_used| *is_used).count() {
        0 => errors.required(spec, EITHER),
        1 => {}
        _ => errors.invalid(spec, EITHER),
    }
}

fn validate_device(device: Device<'_>, errors: &mut Errors) {
    errors.check(device.name(), dns_label);
    let (attributes, capacities) = (device.attributes(), device.capacity());
    if attributes.len() + capacities.len() > 32 {
        errors.invalid(device, "the total number of attributes and capacities must not exceed 32");
    }
    for (name, attribute) in attributes.iter() {
        validate_attribute_name(name, Member(attributes, name), errors);
        validate_attribute(attribute, Member(attributes, name), errors);
    }
    capacities.keys().for_each(|name| validate_attribute_name(name, Member(capacities, name), errors));
}

fn validate_attribute(attribute: DeviceAttribute<'_>, place: impl Place + Copy, errors: &mut Errors) {
    const ONE: &str = "exactly one value must be specified";
    errors.relocating(attribute, place, |errors| {
        errors.max_bytes(attribute.string(), 64);
        errors.check_if_set(attribute.version(), semantic_version);
        errors.max_bytes(attribute.version(), 64);
    });
    match attribute.members().count() {
        0 => errors.required(place, ONE),
        1 => {}
        _ => errors.invalid(place, ONE),
    }
}

/// A member of a map, in whose path a key that is too long to be a name loses its middle.
#[derive(Clone, Copy)]
struct Member<'a, P>(P, &'a str);

impl<P: Place> Place for Member<'_, P> {
    fn locate(self) -> At {
        const LONGEST: usize = MAX_DOMAIN_BYTES + 1 + MAX_IDENTIFIER_BYTES;
        const KEPT: usize = LONGEST - "...".len();
        let Self(map, key) = self;
        if key.len() <= LONGEST {
            return map.with_key(key);
        }
        let ends = [0..KEPT.div_ceil(2), key.len() - KEPT / 2..key.len()];
        map.with_key(
            &ends.map(|end| String::from_utf8_lossy(key.as_bytes().get(end).unwrap_or_default())).join("..."),
        )
    }
}

fn semantic_version(text: &str) -> Verdict {
    let is_digits = |part: &str| is_made_of(part, |byte| byte.is_ascii_digit());
    let is_number = |part: &str| is_digits(part) && (part == "0" || !part.starts_with('0'));
    let is_word = |part: &str| is_made_of(part, |byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let (text, build) = text.split_once('+').unwrap_or((text, "0"));
    let (core, prerelease) = text.split_once('-').unwrap_or((text, "0"));
    must(
        core.split('.').count() == 3
            && core.split('.').all(is_number)
            && prerelease
                .split('.')
                .all(|part| if is_digits(part) { is_number(part) } else { is_word(part) })
            && build.split('.').all(is_word),
        "must be a string compatible with semver.org spec 2.0.0",
    )
}

fn any_device_has(spec: ResourceSliceSpec<'_>, fields: &[&str]) -> bool {
    spec.devices().iter().flat_map(|device| device.members()).any(|(name, _)| fields.contains(&name))
}

fn clear(device: &mut DeviceMut, fields: &[&str]) {
    fields.iter().for_each(|name| _ = device.as_mut().ensure_map().remove(name));
}
