//! PersistentVolumes.

mod sources;
mod update;

use keelson_object::time;
use keelson_types::core::v1::{
    PersistentVolume, PersistentVolumeMode, PersistentVolumeMut, PersistentVolumeReclaimPolicy,
    PersistentVolumeSpec, PersistentVolumeSpecMut, VolumeMut,
};
use keelson_types::meta::v1::ObjectMeta;
use keelson_types::view::{Editor, ListOf, Text, View};

use super::compute_resources::{STORAGE, round_up};
use super::node_selector::{has_bad_value, validate_node_selector};
use super::persistent_volume_claim::spec::{validate_access_modes, validate_gated_modes};
use super::storage_source;
use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, UNSET, columns, join};
use crate::validation::{Errors, Warnings, dns_subdomain, positive_amount};

pub(crate) const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";
const MOUNT_OPTIONS_ANNOTATION: &str = "volume.beta.kubernetes.io/mount-options";

pub(crate) struct Volumes;

impl Kind for Volumes {
    type Object = PersistentVolumeMut;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Capacity", "Its size.", |volume| volume.spec().capacity().at(STORAGE).text().to_owned()),
        text("Access Modes", "How it can be mounted.", |volume| access_modes(volume.spec().access_modes())),
        text("Reclaim Policy", "What happens once it is released.", |volume| {
            volume.spec().persistent_volume_reclaim_policy().to_string()
        }),
        text("Status", "Its phase.", |volume| phase(volume.metadata(), volume.status().phase())),
        text("Claim", "The claim that it is bound to.", |volume| {
            let claim = volume.spec().claim_ref().if_set();
            claim.map(|claim| format!("{}/{}", claim.namespace(), claim.name())).unwrap_or_default()
        }),
        text("StorageClass", "Its StorageClass.", |volume| class_name(
            volume.metadata(),
            volume.spec().storage_class_name()
        )),
        text("VolumeAttributesClass", "Its VolumeAttributesClass.", |volume| {
            volume.spec().volume_attributes_class_name().option().unwrap_or(UNSET).to_owned()
        }),
        text("Reason", "Why it failed.", |volume| volume.status().reason().to_string()),
        AGE,
        text("VolumeMode", "Filesystem or Block.", |volume| volume.spec().volume_mode().to_string()).wide(),
    ];

    fn default(volume: &mut PersistentVolumeMut) {
        volume.status().ensure().phase().or_default("Pending");
        let spec = volume.spec().ensure();
        spec.persistent_volume_reclaim_policy().or_default("Retain");
        spec.volume_mode().or_default("Filesystem");
        default_source(spec);
    }

    fn prepare(volume: &mut PersistentVolumeMut, old: Option<PersistentVolume<'_>>, context: &Context<'_>) {
        if old.is_none() {
            let status = volume.status().ensure();
            status.phase().set("Pending");
            status.last_phase_transition_time().set(time::format(context.now));
        }
    }

    /// The server keeps the time of the last change of phase, unless the client gives a new one.
    fn prepare_status(volume: &mut PersistentVolumeMut, old: PersistentVolume<'_>, context: &Context<'_>) {
        let (status, old) = (volume.status().ensure(), old.status());
        let given = status.view().last_phase_transition_time();
        if given.is_set() && !given.same_as(&old.last_phase_transition_time()) {
            return;
        }
        if status.view().phase().same_as(&old.phase()) {
            status.last_phase_transition_time().copy_from(old.last_phase_transition_time());
        } else {
            status.last_phase_transition_time().set(time::format(context.now));
        }
    }

    fn validate(
        volume: PersistentVolume<'_>,
        old: Option<PersistentVolume<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = volume.spec();
        validate_gated_modes(
            spec.access_modes(),
            old.map_or_else(View::unset, |old| old.spec().access_modes()),
            context,
            errors,
        );
        validate_access_modes(spec.access_modes(), errors);
        validate_capacity(spec, errors);
        errors.one_of(spec.persistent_volume_reclaim_policy(), PersistentVolumeReclaimPolicy::VALUES);
        errors.one_of(spec.volume_mode(), PersistentVolumeMode::VALUES);
        errors.check_unless_blank(spec.storage_class_name(), dns_subdomain);
        if spec.volume_attributes_class_name().is_set() {
            errors.require(spec.volume_attributes_class_name(), dns_subdomain);
            errors.set(spec.csi());
        }
        let nodes = spec.node_affinity().required();
        if spec.node_affinity().is_set() && errors.set(nodes) {
            let tolerant = old.is_some_and(|old| has_bad_value(old.spec().node_affinity().required()));
            validate_node_selector(nodes, tolerant, errors);
        }
        sources::validate(spec, Some(volume.metadata()), errors);
        if let Some(old) = old {
            update::validate(spec, old.spec(), errors);
        }
    }

    fn warn(volume: PersistentVolume<'_>, _: Option<PersistentVolume<'_>>, warnings: &mut Warnings) {
        let (spec, options) = (volume.spec(), volume.metadata().annotations().at(MOUNT_OPTIONS_ANNOTATION));
        warn_of_class_annotation(volume.metadata(), warnings);
        if options.is_set() {
            warnings.at(options, r#"deprecated since v1.31; use "mountOptions" attribute instead"#);
        }
        if spec.persistent_volume_reclaim_policy() == "Recycle" {
            warnings.at(
                spec.persistent_volume_reclaim_policy(),
                "The Recycle reclaim policy is deprecated. Instead, the recommended approach is to use dynamic \
                 provisioning.",
            );
        }
        warnings.node_selector(spec.node_affinity().required());
        for (source, _) in spec.members().filter(|(source, _)| !matches!(*source, "flocker" | "quobyte")) {
            warnings.removed_source(spec.cast(), source);
        }
    }
}

/// The defaults that a spec gets wherever it stands.
pub(crate) fn default_source(spec: &mut PersistentVolumeSpecMut) {
    round_up(spec.capacity());
    storage_source::default(VolumeMut::new(spec.as_mut()));
}

/// A spec that stands in a VolumeAttachment for a Pod's own volume, and so is never bound or reclaimed.
pub(crate) fn validate_inline(spec: PersistentVolumeSpec<'_>, errors: &mut Errors) {
    validate_access_modes(spec.access_modes(), errors);
    errors.set(spec.csi());
    for field in [*spec.claim_ref(), *spec.capacity(), *spec.node_affinity(), *spec.storage_class_name()] {
        if field.is_set() {
            errors.forbidden(&field, "may not be specified for an inline volume");
        }
    }
    for (field, only) in
        [(spec.persistent_volume_reclaim_policy(), "Retain"), (spec.volume_mode(), "Filesystem")]
    {
        if field.is_set() && field != only {
            errors.forbidden(field, format!("may only be {only} for an inline volume"));
        }
    }
    sources::validate(spec, None, errors);
}

fn validate_capacity(spec: PersistentVolumeSpec<'_>, errors: &mut Errors) {
    let capacity = spec.capacity();
    errors.present(capacity);
    if !capacity.keys().eq([STORAGE]) {
        errors.unsupported(capacity, &[STORAGE]);
    }
    for (_, amount) in capacity.iter() {
        errors.check(amount, positive_amount);
    }
}

pub(super) fn warn_of_class_annotation(meta: ObjectMeta<'_>, warnings: &mut Warnings) {
    if let Some(class) = meta.annotations().at(CLASS_ANNOTATION).if_set() {
        warnings.at(class, r#"deprecated since v1.8; use "storageClassName" attribute instead"#);
    }
}

/// The annotation came first, and still wins.
pub(super) fn class_name(meta: ObjectMeta<'_>, field: Text<'_>) -> String {
    meta.annotations().get(CLASS_ANNOTATION).unwrap_or(field.get()).to_owned()
}

pub(super) fn phase(meta: ObjectMeta<'_>, phase: Text<'_>) -> String {
    if meta.deletion_timestamp().is_set() { "Terminating" } else { phase.get() }.to_owned()
}

pub(super) fn access_modes<'a>(modes: ListOf<'a, Text<'a>>) -> String {
    let short = [
        ("ReadWriteOnce", "RWO"),
        ("ReadOnlyMany", "ROX"),
        ("ReadWriteMany", "RWX"),
        ("ReadWriteOncePod", "RWOP"),
    ];
    join(short.into_iter().filter(|(mode, _)| modes.contains(mode)).map(|(_, short)| short), ",")
}
