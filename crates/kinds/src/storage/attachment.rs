//! VolumeAttachments.

use keelson_types::storage::v1::{
    VolumeAttachment, VolumeAttachmentMut, VolumeAttachmentSpec, VolumeAttachmentSpecMut, VolumeError,
};
use keelson_types::view::View;

use crate::core::persistent_volume::{default_source, validate_inline};
use crate::core::storage_source::csi_driver_name;
use crate::equivalence::same;
use crate::kind::{Kind, Paths, SPEC_AND_METADATA};
use crate::table::{Printed, columns};
use crate::validation::{Errors, dns_subdomain, non_negative};
use crate::{Context, Gate};

pub(crate) struct Attachments;

impl Kind for Attachments {
    type Object = VolumeAttachmentMut;

    const KEPT_BY_STATUS: Paths = SPEC_AND_METADATA;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Attacher", "The driver that attaches it.", |attachment| attachment
            .spec()
            .attacher()
            .to_string())
        .naming(),
        text("PV", "The volume.", |attachment| attachment
            .spec()
            .source()
            .persistent_volume_name()
            .to_string()),
        text("Node", "The node.", |attachment| attachment.spec().node_name().to_string()),
        flag("Attached", "Whether it is attached.", |attachment| attachment.status().attached().get()),
        AGE,
    ];

    fn default(attachment: &mut VolumeAttachmentMut) {
        if let Some(volume) = attachment.spec().ensure().source().ensure().inline_volume_spec().get() {
            default_source(volume);
        }
    }

    /// Error codes came with changing a node's allocatable count.
    fn prepare_status(
        attachment: &mut VolumeAttachmentMut,
        old: VolumeAttachment<'_>,
        context: &Context<'_>,
    ) {
        let (status, old) = (attachment.status().ensure(), old.status());
        let drops = |old: VolumeError<'_>| {
            context.drops(Gate::MutableCSINodeAllocatableCount, old.error_code().is_set())
        };
        if let Some(error) = status.attach_error().get().filter(|_| drops(old.attach_error())) {
            error.error_code().clear();
        }
        if let Some(error) = status.detach_error().get().filter(|_| drops(old.detach_error())) {
            error.error_code().clear();
        }
    }

    fn validate(
        attachment: VolumeAttachment<'_>,
        old: Option<VolumeAttachment<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = attachment.spec();
        validate_spec(spec, errors);
        match old {
            Some(old) if !same::<VolumeAttachmentSpecMut>(spec, old.spec()) => errors.changed(spec),
            Some(_) => {}
            None => {
                csi_driver_name(spec.attacher(), errors);
                errors.check_if_set(spec.source().persistent_volume_name(), dns_subdomain);
            }
        }
    }

    fn validate_status(
        attachment: VolumeAttachment<'_>,
        _: VolumeAttachment<'_>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let status = attachment.status();
        errors.max_total_bytes(status.attachment_metadata(), 256 * 1024);
        for error in [status.attach_error(), status.detach_error()] {
            errors.max_bytes(error.message(), 1024);
            errors.check(error.error_code(), non_negative);
        }
    }
}

fn validate_spec(spec: VolumeAttachmentSpec<'_>, errors: &mut Errors) {
    const EXACTLY_ONE: &str = "must specify exactly one of inlineVolumeSpec and persistentVolumeName";
    errors.present(spec.attacher());
    errors.check(spec.node_name(), dns_subdomain);
    let source = spec.source();
    match (source.persistent_volume_name().if_set(), source.inline_volume_spec().if_set()) {
        (None, None) => errors.required(source, EXACTLY_ONE),
        (Some(_), Some(_)) => errors.forbidden(source, EXACTLY_ONE),
        (Some(name), None) => _ = errors.present(name),
        (None, Some(volume)) => validate_inline(volume, errors),
    }
}
