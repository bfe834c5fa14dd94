//! The status of a claim: its allocation, who may use it, and what drivers report about its devices.

use keelson_types::resource::v1::{
    AllocatedDeviceStatus, AllocationResult, AllocationResultMut, DeviceRequestAllocationResult,
    DeviceRequestAllocationResultMut, NetworkDeviceData, ResourceClaim, ResourceClaimConsumerReference,
    ResourceClaimStatus, ResourceClaimStatusMut,
};
use keelson_types::view::View;

use super::admin_access;
use super::claim_spec::{RequestNames, default_toleration};
use super::parts::{MAX_DATA_BYTES, MAX_ITEMS, validate_configuration, validate_data, validate_pool_name};
use crate::core::node_selector::validate_node_selector;
use crate::core::storage_source::csi_driver_name;
use crate::equivalence::same;
use crate::feature::{Feature, drop_disabled};
use crate::validation::conditions::validate_conditions;
use crate::validation::network::interface_address;
use crate::validation::{Below, Errors, Seen, dns_label};
use crate::{Context, Gate};

const FEATURES: [Feature<ResourceClaimStatusMut>; 4] = [
    Feature {
        gate: Gate::DRAResourceClaimDeviceStatus,
        is_used: |status| !status.devices().is_empty(),
        drop: |status| status.devices().clear(),
    },
    Feature {
        gate: Gate::DRAAdminAccess,
        is_used: |status| results(status).any(|result| result.admin_access().is_set()),
        drop: |status| edit_results(status, |result| result.admin_access().clear()),
    },
    Feature {
        gate: Gate::DRAConsumableCapacity,
        is_used: |status| {
            results(status).any(|result| result.share_id().is_set() || result.consumed_capacity().is_set())
                || status.devices().iter().any(|device| device.share_id().is_set())
        },
        drop: |status| {
            edit_results(status, |result| {
                result.share_id().clear();
                result.consumed_capacity().clear();
            });
            status.devices().each().for_each(|device| device.share_id().clear());
        },
    },
    Feature {
        gate: Gate::DRADeviceBindingConditions,
        is_used: |status| {
            status.allocation().allocation_timestamp().is_set()
                || results(status).any(|result| {
                    result.binding_conditions().is_set() || result.binding_failure_conditions().is_set()
                })
        },
        drop: |status| {
            status
                .allocation()
                .get()
                .into_iter()
                .for_each(|allocation| allocation.allocation_timestamp().clear());
            edit_results(status, |result| {
                result.binding_conditions().clear();
                result.binding_failure_conditions().clear();
            });
        },
    },
];

pub(super) fn default(status: &mut ResourceClaimStatusMut) {
    edit_results(status, |result| result.tolerations().each().for_each(default_toleration));
}

/// What was reported about a device goes with its allocation, even if the writer knows nothing of it.
pub(super) fn prepare(
    status: &mut ResourceClaimStatusMut,
    old: ResourceClaimStatus<'_>,
    context: &Context<'_>,
) {
    let asked = status.as_ref().clone();
    let (before, after) = (allocated(old), allocated(View::new(&asked)));
    status.devices().retain_values(|device| {
        let id = identify(View::new(device));
        after.contains(&id) || !before.contains(&id)
    });
    drop_disabled(&FEATURES, status, old, context);
}

pub(super) fn validate(
    claim: ResourceClaim<'_>,
    old: ResourceClaimStatus<'_>,
    context: &Context<'_>,
    errors: &mut Errors,
) {
    let status = claim.status();
    let admin_access = |status| results(status).map(|result| result.admin_access()).find(|flag| flag.get());
    if let (Some(granted), None) = (admin_access(status), admin_access(old)) {
        admin_access::validate(granted, context, errors);
    }
    validate_consumers(claim, old, errors);

    let (allocated, mut reported) = (allocated(status), Seen::default());
    for device in status.devices().iter() {
        validate_report(device, errors);
        if !allocated.contains(&identify(device)) {
            errors.invalid(device, "must be an allocated device in the claim");
        }
        errors.unique(&mut reported, identify(device), Below(device, "deviceID"));
    }

    match (status.allocation().if_set(), old.allocation().if_set()) {
        (Some(allocation), None) => validate_allocation(allocation, &RequestNames::of(claim.spec()), errors),
        (Some(allocation), Some(old)) if !same::<AllocationResultMut>(allocation, old) => {
            errors.changed(allocation)
        }
        _ => {}
    }
}

fn validate_consumers<'a>(claim: ResourceClaim<'a>, old: ResourceClaimStatus<'a>, errors: &mut Errors) {
    let consumers = claim.status().reserved_for();
    errors.max_items(consumers, 256);
    for consumer in consumers.iter() {
        errors.present(consumer.resource());
        errors.present(consumer.name());
        errors.present(consumer.uid());
    }
    errors.distinct(consumers.iter().map(|consumer| consumer.uid()));

    if !consumers.is_empty() && !claim.status().allocation().is_set() {
        errors.forbidden(consumers, "may not be specified when `allocation` is not set");
    } else if claim.metadata().deletion_timestamp().is_set() {
        let key = |it: ResourceClaimConsumerReference<'a>| {
            [it.api_group(), it.resource(), it.name(), it.uid()].map(|part| part.get())
        };
        let known: Seen<_> = old.reserved_for().iter().map(key).collect();
        if consumers.iter().any(|consumer| !known.contains(&key(consumer))) {
            errors.forbidden(consumers, "new entries may not be added while `deletionTimestamp` is set");
        }
    }
}

fn validate_allocation<'a>(allocation: AllocationResult<'a>, names: &RequestNames<'a>, errors: &mut Errors) {
    let devices = allocation.devices();
    errors.max_items(devices.results(), MAX_ITEMS);
    for result in devices.results().iter() {
        names.validate_reference(result.request(), errors);
        validate_identity(result.cast(), errors);
    }
    // It joins the class's configuration and the claim's.
    errors.max_items(devices.config(), 2 * MAX_ITEMS);
    for config in devices.config().iter() {
        errors.require_one_of(config.source(), &["FromClaim", "FromClass"]);
        names.validate_references(config.requests(), errors);
        validate_configuration(config.opaque(), MAX_DATA_BYTES, errors);
    }
    if let Some(selector) = allocation.node_selector().if_set() {
        validate_node_selector(selector, false, errors);
    }
}

fn validate_report(device: AllocatedDeviceStatus<'_>, errors: &mut Errors) {
    validate_identity(device, errors);
    errors.max_items(device.conditions(), 8);
    validate_conditions(device.conditions(), errors);
    validate_data(device.data(), MAX_DATA_BYTES, errors);
    validate_network(device.network_data(), errors);
}

fn validate_network(network: NetworkDeviceData<'_>, errors: &mut Errors) {
    errors.max_bytes(network.interface_name(), 256);
    errors.max_bytes(network.hardware_address(), 128);
    errors.max_items(network.ips(), 16);
    errors.check_each(network.ips(), interface_address);
    errors.distinct(network.ips().iter());
}

fn validate_identity(device: AllocatedDeviceStatus<'_>, errors: &mut Errors) {
    csi_driver_name(device.driver(), errors);
    validate_pool_name(device.pool(), errors);
    errors.check(device.device(), dns_label);
}

/// A result names its device with the same fields as a report.
fn identify(device: AllocatedDeviceStatus<'_>) -> [&str; 4] {
    [device.driver(), device.pool(), device.device(), device.share_id()].map(|part| part.get())
}

fn allocated(status: ResourceClaimStatus<'_>) -> Seen<[&str; 4]> {
    results(status).map(|result| identify(result.cast())).collect()
}

fn results(status: ResourceClaimStatus<'_>) -> impl Iterator<Item = DeviceRequestAllocationResult<'_>> {
    status.allocation().devices().results().iter()
}

fn edit_results(status: &mut ResourceClaimStatusMut, edit: fn(&mut DeviceRequestAllocationResultMut)) {
    if let Some(allocation) = status.allocation().get() {
        allocation.devices().ensure().results().each().for_each(edit);
    }
}
