//! ReplicationControllers, the forerunners of ReplicaSets.

use keelson_object::Str;
use keelson_types::core::v1::{PodTemplateSpec, ReplicationController, ReplicationControllerMut};
use keelson_types::view::{Editor, View};

use super::pod::template;
use crate::Context;
use crate::kind::{Kind, Selectable, ViewOf};
use crate::table::{Printed, columns, label_list};
use crate::validation::{Errors, Warnings, at, non_negative};
use crate::workload::{self, SELECTOR_COLUMN, Workload};

/// Marks a field that was lost when a ReplicaSet was once read as a ReplicationController.
const NOT_CONVERTIBLE: &str = "non-convertible.kubernetes.io";

pub(crate) struct ReplicationControllers;

impl Kind for ReplicationControllers {
    type Object = ReplicationControllerMut;

    const COUNTS_GENERATIONS: bool = true;

    const FIELDS: &[Selectable<Self>] =
        &[("status.replicas", |controller| Str::from(controller.status().replicas().get().to_string()))];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        integer("Desired", "The Pods that are wanted.", |controller| controller.spec().replicas().get()),
        integer("Current", "The Pods that exist.", |controller| controller.status().replicas().get()),
        integer("Ready", "The Pods that are ready.", |controller| controller.status().ready_replicas().get()),
        AGE,
        CONTAINERS.wide(),
        IMAGES.wide(),
        text("Selector", SELECTOR_COLUMN, |controller| label_list(controller.spec().selector())).wide(),
    ];

    fn default(controller: &mut ReplicationControllerMut) {
        if let Some(labels) = Self::template(controller.view()).metadata().labels().value().cloned() {
            controller.metadata().ensure().labels().or_default(&labels);
            controller.spec().ensure().selector().or_default(labels);
        }
        let spec = controller.spec().ensure();
        spec.replicas().or_default(1);
        if let Some(template) = spec.template().get() {
            template::default(template);
        }
    }

    fn prepare(
        controller: &mut ReplicationControllerMut,
        old: Option<ReplicationController<'_>>,
        context: &Context<'_>,
    ) {
        if let Some(template) = controller.spec().ensure().template().get() {
            template::prepare(template, Self::stored_template(old), context);
        }
    }

    fn validate(
        controller: ReplicationController<'_>,
        old: Option<ReplicationController<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        let (spec, template) = (controller.spec(), controller.spec().template());
        errors.check(spec.replicas(), non_negative);
        errors.check(spec.min_ready_seconds(), non_negative);
        errors.present(spec.selector());
        if errors.set(template) {
            if spec
                .selector()
                .strings()
                .any(|(key, value)| template.metadata().labels().get(key) != Some(value))
            {
                workload::report_unselected(template, errors);
            }
            template::validate(template, Self::stored_template(old), context, errors);
            template::validate_shared_disks(template, spec.replicas().get(), context, errors);
            workload::validate_runs_forever(template.spec(), errors);
        }
        if let Some(old) = old {
            validate_lost_fields(controller, old, errors);
        }
    }

    fn validate_status(
        controller: ReplicationController<'_>,
        _: ReplicationController<'_>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let status = controller.status();
        workload::validate_replica_counts(status.cast(), &[status.fully_labeled_replicas()], errors);
    }

    /// As in stock, an update is warned about the template that it replaces.
    fn warn(
        controller: ReplicationController<'_>,
        old: Option<ReplicationController<'_>>,
        warnings: &mut Warnings,
    ) {
        let template = old.map_or(Self::template(controller), Self::template);
        workload::warn(controller.metadata(), old.map(ReplicationController::metadata), template, warnings);
    }

    fn scale(controller: ReplicationController<'_>) -> Option<(i64, i64, String)> {
        let spec = controller.spec();
        Some((spec.replicas().get(), controller.status().replicas().get(), label_list(spec.selector())))
    }
}

impl Workload for ReplicationControllers {
    fn template(controller: ViewOf<'_, Self>) -> PodTemplateSpec<'_> {
        controller.spec().template()
    }
}

fn validate_lost_fields(
    controller: ReplicationController<'_>,
    old: ReplicationController<'_>,
    errors: &mut Errors,
) {
    let marks = old.metadata().annotations().keys().filter(|key| key.starts_with(NOT_CONVERTIBLE));
    for (_, field) in marks.filter_map(|key| key.split_once('/')) {
        if !field.contains("selector") {
            errors.not_found(at(field));
        } else if !controller.spec().selector().same_as(&old.spec().selector()) {
            errors.invalid(controller.spec().selector(), "cannot update non-convertible selector");
        }
    }
}
