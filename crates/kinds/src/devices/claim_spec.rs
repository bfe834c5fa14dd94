//! The devices that a claim asks for. A subrequest has the fields of an exact request, and is read as one.

use keelson_types::resource::v1::{
    DeviceConstraint, DeviceRequest, DeviceTaintEffect, DeviceToleration, DeviceTolerationMut,
    DeviceTolerationOperator, ExactDeviceRequest, ExactDeviceRequestMut, ResourceClaimSpec,
    ResourceClaimSpecMut,
};
use keelson_types::view::{Editor, ListOf, Text, View};

use super::admin_access;
use super::parts::{MAX_DATA_BYTES, MAX_ITEMS, validate_attribute_name, validate_configuration};
use super::selector::validate_selectors;
use crate::feature::{Feature, drop_disabled};
use crate::validation::{
    Errors, Place, Seen, at, dns_label, dns_subdomain, label_value, must, positive, qualified_name,
};
use crate::{Context, Gate};

const EXACT_COUNT: &str = "ExactCount";

/// Stock 1.34 keeps `tolerations` and `distinctAttribute`, although their gates are off.
const FEATURES: [Feature<ResourceClaimSpecMut>; 3] = [
    Feature {
        gate: Gate::DRAPrioritizedList,
        is_used: |spec| spec.devices().requests().iter().any(|request| !request.first_available().is_empty()),
        drop: |spec| {
            spec.devices().ensure().requests().each().for_each(|request| request.first_available().clear())
        },
    },
    Feature {
        gate: Gate::DRAAdminAccess,
        is_used: |spec| exact_requests(spec).any(|request| request.admin_access().is_set()),
        drop: |spec| edit_exact_requests(spec, |request| request.admin_access().clear()),
    },
    Feature {
        gate: Gate::DRAConsumableCapacity,
        is_used: |spec| exact_requests(spec).any(|request| request.capacity().is_set()),
        drop: |spec| edit_exact_requests(spec, |request| request.capacity().clear()),
    },
];

pub(super) fn default(spec: &mut ResourceClaimSpecMut) {
    edit_exact_requests(spec, |request| {
        request.allocation_mode().or_default(EXACT_COUNT);
        if request.view().allocation_mode() == EXACT_COUNT {
            request.count().or_default(1);
        }
        request.tolerations().each().for_each(default_toleration);
    });
}

pub(super) fn default_toleration(toleration: &mut DeviceTolerationMut) {
    toleration.operator().or_default("Equal");
}

/// `old` is unset in a create.
pub(super) fn prepare(spec: &mut ResourceClaimSpecMut, old: ResourceClaimSpec<'_>, context: &Context<'_>) {
    drop_disabled(&FEATURES, spec, old, context);
}

pub(super) fn validate_admin_access(spec: ResourceClaimSpec<'_>, context: &Context<'_>, errors: &mut Errors) {
    if let Some(index) =
        spec.devices().requests().iter().position(|request| request.exactly().admin_access().get())
    {
        // The path is that of a claim in an earlier version, even in a template.
        let place = at("spec.devices.requests").with_index(index).with_child("adminAccess");
        admin_access::validate(place, context, errors);
    }
}

pub(super) fn validate(spec: ResourceClaimSpec<'_>, context: &Context<'_>, errors: &mut Errors) {
    let (devices, names) = (spec.devices(), RequestNames::of(spec));
    errors.max_items(devices.requests(), MAX_ITEMS);
    devices.requests().iter().for_each(|request| validate_request(request, context, errors));
    errors.distinct(devices.requests().iter().map(|request| request.name()));

    errors.max_items(devices.constraints(), MAX_ITEMS);
    for constraint in devices.constraints().iter() {
        names.validate_references(constraint.requests(), errors);
        validate_constraint(constraint, errors);
    }
    errors.max_items(devices.config(), MAX_ITEMS);
    for config in devices.config().iter() {
        names.validate_references(config.requests(), errors);
        validate_configuration(config.opaque(), MAX_DATA_BYTES, errors);
    }
}

/// What the rest of a claim may refer to: `request`, or `request/subrequest`.
pub(super) struct RequestNames<'a>(Seen<(&'a str, Option<&'a str>)>);

impl<'a> RequestNames<'a> {
    pub(super) fn of(spec: ResourceClaimSpec<'a>) -> Self {
        let mut names = Seen::default();
        // Of two requests with one name, the last counts.
        for request in spec.devices().requests().iter().rev() {
            let name = request.name().get();
            if names.insert((name, None)) {
                request
                    .first_available()
                    .iter()
                    .for_each(|sub| _ = names.insert((name, Some(sub.name().get()))));
            }
        }
        Self(names)
    }

    pub(super) fn validate_references(&self, references: ListOf<'a, Text<'a>>, errors: &mut Errors) {
        errors.max_items(references, MAX_ITEMS);
        references.iter().for_each(|reference| self.validate_reference(reference, errors));
        errors.distinct(references.iter());
    }

    pub(super) fn validate_reference(&self, reference: Text<'a>, errors: &mut Errors) {
        errors.check(reference, |name| {
            name.split('/').try_for_each(dns_label)?;
            let key = name.split_once('/').map_or((name, None), |(request, sub)| (request, Some(sub)));
            must(self.0.contains(&key), "must be the name of a request in the claim, or of a request and a subrequest separated by '/'")
        });
    }
}

fn validate_request(request: DeviceRequest<'_>, context: &Context<'_>, errors: &mut Errors) {
    const EITHER: &str = "exactly one of `exactly` or `firstAvailable` is required";
    errors.check(request.name(), dns_label);
    let alternatives = request.first_available();
    errors.max_items(alternatives, 8);
    for alternative in alternatives.iter() {
        errors.check(alternative.name(), dns_label);
        validate_exact_request(alternative.cast(), context, errors);
    }
    errors.distinct(alternatives.iter().map(|alternative| alternative.name()));
    if let Some(exact) = request.exactly().if_set() {
        validate_exact_request(exact, context, errors);
    }
    match (request.exactly().is_set(), !alternatives.is_empty()) {
        (false, false) => errors.required(request, EITHER),
        (true, true) => errors.invalid(request, EITHER),
        _ => {}
    }
}

fn validate_exact_request(request: ExactDeviceRequest<'_>, context: &Context<'_>, errors: &mut Errors) {
    errors.require(request.device_class_name(), dns_subdomain);
    validate_selectors(request.selectors(), context, errors);
    match request.allocation_mode().get() {
        "All" => errors.check(request.count(), |count| {
            must(count == 0, "must not be specified when allocationMode is 'All'")
        }),
        EXACT_COUNT => errors.check(request.count(), positive),
        _ => errors.one_of(request.allocation_mode(), &["All", EXACT_COUNT]),
    };
    request.tolerations().iter().for_each(|toleration| validate_toleration(toleration, errors));
}

fn validate_toleration(toleration: DeviceToleration<'_>, errors: &mut Errors) {
    errors.check_unless_blank(toleration.key(), qualified_name);
    match toleration.operator().get() {
        "Exists" => errors
            .check(toleration.value(), |value| must(value.is_empty(), "must be empty for operator `Exists`")),
        "Equal" => errors.check(toleration.value(), label_value),
        _ => errors.one_of(toleration.operator(), DeviceTolerationOperator::VALUES),
    };
    errors.one_of_if_set(toleration.effect(), DeviceTaintEffect::VALUES);
}

fn validate_constraint(constraint: DeviceConstraint<'_>, errors: &mut Errors) {
    let Some(attribute) = constraint.match_attribute().if_set().or(constraint.distinct_attribute().if_set())
    else {
        return errors.required(constraint.match_attribute(), "");
    };
    validate_attribute_name(attribute.get(), attribute, errors);
    errors.check_unless_blank(attribute, |name| must(name.contains('/'), "must include a domain"));
}

fn exact_requests(spec: ResourceClaimSpec<'_>) -> impl Iterator<Item = ExactDeviceRequest<'_>> {
    let requests = spec.devices().requests().iter();
    requests.flat_map(|request| {
        request.first_available().iter().map(View::cast).chain(request.exactly().if_set())
    })
}

fn edit_exact_requests(spec: &mut ResourceClaimSpecMut, edit: fn(&mut ExactDeviceRequestMut)) {
    for request in spec.devices().ensure().requests().each() {
        request.exactly().get().into_iter().for_each(edit);
        request.first_available().values_mut().iter_mut().map(Editor::new).for_each(edit);
    }
}
