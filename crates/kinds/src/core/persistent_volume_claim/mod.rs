//! PersistentVolumeClaims.

pub(crate) mod spec;
mod update;

use keelson_types::core::v1::{
    ClaimResourceStatus, PersistentVolumeClaim, PersistentVolumeClaimMut, PersistentVolumeClaimSpec,
    PersistentVolumeClaimSpecMut,
};
use keelson_types::view::{Editor, View};

use super::compute_resources::{STORAGE, is_native};
use super::persistent_volume::{access_modes, class_name, phase, warn_of_class_annotation};
use crate::kind::Kind;
use crate::table::{Printed, UNSET, columns, or};
use crate::validation::{Errors, Place, Warnings, non_negative_amount, qualified_name};
use crate::{Context, Gate};

pub(crate) struct Claims;

impl Kind for Claims {
    type Object = PersistentVolumeClaimMut;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Status", "Its phase.", |claim| phase(claim.metadata(), claim.status().phase())),
        text("Volume", "The volume that it is bound to.", |claim| claim.spec().volume_name().to_string()),
        text("Capacity", "That volume's size.", |claim| if_bound(
            claim,
            or(claim.status().capacity().at(STORAGE).text(), "0")
        )),
        text("Access Modes", "That volume's modes.", |claim| if_bound(
            claim,
            access_modes(claim.status().access_modes())
        )),
        text("StorageClass", "Its StorageClass.", |claim| class_name(
            claim.metadata(),
            claim.spec().storage_class_name()
        )),
        text("VolumeAttributesClass", "Its VolumeAttributesClass.", |claim| {
            claim.spec().volume_attributes_class_name().option().unwrap_or(UNSET).to_owned()
        }),
        AGE,
        text("VolumeMode", "Filesystem or Block.", |claim| claim.spec().volume_mode().to_string()).wide(),
    ];

    fn default(claim: &mut PersistentVolumeClaimMut) {
        spec::default_claim(claim);
    }

    fn prepare(
        claim: &mut PersistentVolumeClaimMut,
        old: Option<PersistentVolumeClaim<'_>>,
        context: &Context<'_>,
    ) {
        reconcile_data_sources(
            claim.spec().ensure(),
            old.map_or_else(View::unset, |old| old.spec()),
            context,
        );
    }

    fn validate(
        claim: PersistentVolumeClaim<'_>,
        old: Option<PersistentVolumeClaim<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        let old_modes = old.map_or_else(View::unset, |old| old.spec().access_modes());
        spec::validate_gated_modes(claim.spec().access_modes(), old_modes, context, errors);
        spec::validate_claim_spec(claim.spec(), old.map_or_else(View::unset, |old| old.spec()), errors);
        if let Some(old) = old {
            update::validate(claim, old, context, errors);
        }
    }

    fn validate_status(
        claim: PersistentVolumeClaim<'_>,
        _: PersistentVolumeClaim<'_>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let status = claim.status();
        for (_, amount) in status.capacity().iter() {
            errors.check(amount, non_negative_amount);
        }
        let resizes = status.allocated_resource_statuses();
        for (name, state) in resizes.strings() {
            validate_resource_key(resizes, name, errors);
            if !ClaimResourceStatus::VALUES.contains(&state) {
                errors.unsupported(resizes.showing(state), ClaimResourceStatus::VALUES);
            }
        }
        for (name, amount) in status.allocated_resources().iter() {
            if validate_resource_key(status.allocated_resources(), name, errors) {
                errors.check(amount, non_negative_amount);
            }
        }
    }

    fn warn(claim: PersistentVolumeClaim<'_>, _: Option<PersistentVolumeClaim<'_>>, warnings: &mut Warnings) {
        warn_of_class_annotation(claim.metadata(), warnings);
        spec::warn_claim_spec(claim.spec(), warnings);
    }
}

/// Each of `dataSource` and `dataSourceRef` is filled in from the other. The older one ignores the
/// kinds that it never supported.
fn reconcile_data_sources(
    spec: &mut PersistentVolumeClaimSpecMut,
    old: PersistentVolumeClaimSpec<'_>,
    context: &Context<'_>,
) {
    if !spec.view().data_source_ref().namespace().is_empty()
        && context.drops(Gate::CrossNamespaceVolumeDataSource, old.data_source_ref().is_set())
    {
        spec.data_source_ref().clear();
    }
    let (source, reference) = (spec.view().data_source(), spec.view().data_source_ref());
    let supported = matches!(
        (source.api_group().get(), source.kind().get()),
        ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot")
    );
    let local = reference.namespace().is_empty();
    match (source.value().cloned(), reference.value().cloned()) {
        (Some(source), None) if supported || old.data_source().is_set() || old.data_source_ref().is_set() => {
            spec.data_source_ref().set(source);
        }
        (Some(_), None) => spec.data_source().clear(),
        (None, Some(mut reference)) if local => {
            reference.ensure_map().remove("namespace");
            spec.data_source().set(reference);
        }
        _ => {}
    }
}

/// Of Kubernetes' own resources, a claim has only storage.
fn validate_resource_key(map: impl Place + Copy, name: &str, errors: &mut Errors) -> bool {
    let well_formed = errors.check_within(map, name, qualified_name);
    let foreign = well_formed && is_native(name) && name != STORAGE;
    if foreign {
        errors.unsupported(map.showing(name), &[STORAGE]);
    }
    well_formed && !foreign
}

fn if_bound(claim: PersistentVolumeClaim<'_>, cell: String) -> String {
    if claim.spec().volume_name().is_empty() { String::new() } else { cell }
}
