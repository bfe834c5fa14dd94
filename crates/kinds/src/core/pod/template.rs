//! The rules of a Pod's template, wherever it stands. `old` is the stored template, unset in a create.

use keelson_types::core::v1::{PodTemplateSpec, PodTemplateSpecMut};
use keelson_types::view::View;

use super::spec::Setting;
use super::{annotations, defaults, gated, profiles, spec, stricter, warnings};
use crate::validation::{Errors, Warnings, labels, must};
use crate::{Context, Gate};

pub(crate) fn default(template: &mut PodTemplateSpecMut) {
    defaults::drop_retired_annotations(template.metadata().ensure());
    defaults::default_spec(template.spec().ensure());
}

pub(crate) fn prepare(template: &mut PodTemplateSpecMut, old: PodTemplateSpec<'_>, context: &Context<'_>) {
    gated::drop_from_spec(template.spec().ensure(), old.spec(), context);
    gated::drop_from_metadata(template.metadata().ensure(), old.metadata(), context);
}

pub(crate) fn validate(
    template: PodTemplateSpec<'_>,
    old: PodTemplateSpec<'_>,
    context: &Context<'_>,
    errors: &mut Errors,
) {
    validate_metadata(template, old, context, errors);
    spec::validate(template.spec(), &Setting::new(None, old.spec(), context), errors);
    stricter::validate(template.spec(), old.spec(), context, errors);
    profiles::validate_agreement(template.metadata().annotations(), template.spec(), errors);
    errors.unset(
        template.spec().ephemeral_containers(),
        "ephemeral containers are not allowed in a pod template",
    );
}

/// Errors leave `metadata` out of their paths.
pub(crate) fn validate_metadata(
    template: PodTemplateSpec<'_>,
    old: PodTemplateSpec<'_>,
    context: &Context<'_>,
    errors: &mut Errors,
) {
    let meta = template.metadata();
    errors.relocating(meta, template, |errors| {
        labels::validate_labels(meta.labels(), errors);
        labels::validate_annotations(meta.annotations(), errors);
        annotations::validate(
            meta.annotations(),
            old.metadata().annotations(),
            template.spec(),
            context,
            errors,
        );
    });
}

/// For a template that so many Pods are made from.
pub(crate) fn validate_shared_disks(
    template: PodTemplateSpec<'_>,
    pods: i64,
    context: &Context<'_>,
    errors: &mut Errors,
) {
    let applies = pods > 1 && !context.is_on(Gate::SkipReadOnlyValidationGCE);
    let volumes = template.spec().volumes().iter().filter(|_| applies);
    for disk in volumes.filter_map(|volume| volume.gce_persistent_disk().if_set()) {
        errors.report(disk.read_only(), must(disk.read_only().get(), "must be true for more than one Pod"));
    }
}

pub(crate) fn warn(template: PodTemplateSpec<'_>, warnings: &mut Warnings) {
    warnings::warn(template.metadata().annotations(), template.spec(), warnings);
    if warnings.release.minor() >= 30 {
        profiles::warn_apparmor(template.metadata().annotations(), template.spec(), warnings);
    }
}
