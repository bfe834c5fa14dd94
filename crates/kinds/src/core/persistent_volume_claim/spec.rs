//! What a claim asks for, alone or as a template in a Pod or a StatefulSet.

use keelson_types::core::v1::{
    PersistentVolumeAccessMode, PersistentVolumeClaimMut, PersistentVolumeClaimSpec,
    PersistentVolumeClaimSpecMut, PersistentVolumeMode, TypedObjectReference,
};
use keelson_types::view::{ListOf, Text, View};

use crate::core::compute_resources::{STORAGE, round_up};
use crate::validation::{Errors, Place, Warnings, dns_label, dns_subdomain, labels};
use crate::{Context, Gate};

pub(crate) fn default_claim(claim: &mut PersistentVolumeClaimMut) {
    default_claim_spec(claim.spec().ensure());
    let status = claim.status().ensure();
    status.phase().or_default("Pending");
    round_up(status.capacity());
    round_up(status.allocated_resources());
}

pub(crate) fn default_claim_spec(spec: &mut PersistentVolumeClaimSpecMut) {
    spec.volume_mode().or_default("Filesystem");
    let resources = spec.resources().ensure();
    round_up(resources.limits());
    round_up(resources.requests());
}

/// `old` is the stored spec, whose mistakes are tolerated. It is unset for a new claim and for a template.
pub(crate) fn validate_claim_spec(
    spec: PersistentVolumeClaimSpec<'_>,
    old: PersistentVolumeClaimSpec<'_>,
    errors: &mut Errors,
) {
    validate_access_modes(spec.access_modes(), errors);
    labels::validate_selector_tolerating(spec.selector(), labels::has_bad_value(old.selector()), errors);
    let storage = spec.resources().requests().at(STORAGE);
    match storage.option() {
        Some(size) if size.sign() > 0 => {}
        Some(size) => {
            errors.invalid(spec.resources().with_key(STORAGE).showing(size), "must be greater than zero")
        }
        None => errors.required(spec.resources().with_key(STORAGE), ""),
    }
    errors.check_unless_blank(spec.storage_class_name(), dns_subdomain);
    errors.check_unless_blank(spec.volume_attributes_class_name(), dns_subdomain);
    errors.one_of_if_set(spec.volume_mode(), PersistentVolumeMode::VALUES);

    let (source, reference) = (spec.data_source().cast::<TypedObjectReference>(), spec.data_source_ref());
    let any_group = old.data_source().api_group().is_set() || old.data_source_ref().api_group().is_set();
    for source in [source, reference].into_iter().filter(|source| source.is_set()) {
        validate_data_source(source, any_group, errors);
    }
    if source.is_set() && reference.is_set() {
        let agree = source.api_group().same_as(&reference.api_group())
            && source.kind().same_as(&reference.kind())
            && source.name().same_as(&reference.name());
        if !reference.namespace().is_empty() {
            errors.invalid(spec, "`dataSource` may not be specified when `dataSourceRef.namespace` is");
        } else if !agree {
            errors.invalid(spec, "`dataSource` must match `dataSourceRef`");
        }
    }
}

const EXCLUSIVE: &str = "ReadWriteOncePod";

pub(crate) fn validate_gated_modes<'a>(
    modes: ListOf<'a, Text<'a>>,
    old: ListOf<'_, Text<'_>>,
    context: &Context<'_>,
    errors: &mut Errors,
) {
    if modes.contains(EXCLUSIVE) && context.drops(Gate::ReadWriteOncePod, old.contains(EXCLUSIVE)) {
        errors.unsupported(modes.showing(EXCLUSIVE), &["ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce"]);
    }
}

/// The modes of a claim or of a volume.
pub(crate) fn validate_access_modes<'a>(modes: ListOf<'a, Text<'a>>, errors: &mut Errors) {
    let known = PersistentVolumeAccessMode::VALUES;
    errors.present(modes);
    for mode in modes.strings().filter(|mode| !known.contains(mode)) {
        errors.unsupported(modes.showing(mode), known);
    }
    if modes.contains(EXCLUSIVE) && modes.strings().any(|mode| mode != EXCLUSIVE && known.contains(&mode)) {
        errors.forbidden(modes, "ReadWriteOncePod must be the only mode");
    }
}

fn validate_data_source(source: TypedObjectReference<'_>, any_group: bool, errors: &mut Errors) {
    errors.present(source.name());
    errors.present(source.kind());
    errors.check_unless_blank(source.namespace(), dns_label);
    if !any_group {
        errors.check_unless_blank(source.api_group(), dns_subdomain);
    }
    if source.api_group().is_empty() && source.kind() != "PersistentVolumeClaim" {
        errors.invalid(
            source.showing(source.kind().get()),
            "must be 'PersistentVolumeClaim' in the core API group",
        );
    }
}

pub(crate) fn warn_claim_spec(spec: PersistentVolumeClaimSpec<'_>, warnings: &mut Warnings) {
    warnings.fractional_bytes(spec.resources().requests().at(STORAGE));
    warnings.fractional_bytes(spec.resources().limits().at(STORAGE));
}
