//! ReplicaSets.

use keelson_types::apps::v1::{ReplicaSet, ReplicaSetMut, ReplicaSetSpec};
use keelson_types::core::v1::PodTemplateSpec;
use keelson_types::view::View;

use crate::core::pod::template;
use crate::kind::{Kind, ViewOf};
use crate::table::{Printed, columns};
use crate::validation::{Errors, Warnings, non_negative};
use crate::workload::{self, SELECTOR_COLUMN, Workload, selector_cell};
use crate::{Context, Gate};

pub(crate) struct ReplicaSets;

impl Kind for ReplicaSets {
    type Object = ReplicaSetMut;

    const COUNTS_GENERATIONS: bool = true;

    const PRINTED: &[&str] = &[
        "spec.replicas",
        "spec.selector",
        "spec.template.spec.containers.image",
        "spec.template.spec.containers.name",
        "status.readyReplicas",
        "status.replicas",
    ];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        integer("Desired", "The Pods that are wanted.", |set| set.spec().replicas().get()),
        integer("Current", "The Pods that exist.", |set| set.status().replicas().get()),
        integer("Ready", "The Pods that are ready.", |set| set.status().ready_replicas().get()),
        AGE,
        CONTAINERS.wide(),
        IMAGES.wide(),
        text("Selector", SELECTOR_COLUMN, |set| selector_cell(set.spec().selector())).wide(),
    ];

    fn default(set: &mut ReplicaSetMut) {
        let spec = set.spec().ensure();
        spec.replicas().or_default(1);
        template::default(spec.template().ensure());
    }

    fn prepare(set: &mut ReplicaSetMut, old: Option<ReplicaSet<'_>>, context: &Context<'_>) {
        template::prepare(set.spec().ensure().template().ensure(), Self::stored_template(old), context);
    }

    fn prepare_status(set: &mut ReplicaSetMut, old: ReplicaSet<'_>, context: &Context<'_>) {
        let is_in_use = old.status().terminating_replicas().is_set();
        if context.drops(Gate::DeploymentReplicaSetTerminatingReplicas, is_in_use) {
            set.status().ensure().terminating_replicas().clear();
        }
    }

    fn validate(
        set: ReplicaSet<'_>,
        old: Option<ReplicaSet<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        validate_spec(set.spec(), old.map(ReplicaSet::spec), context, errors);
    }

    fn validate_status(set: ReplicaSet<'_>, _: ReplicaSet<'_>, _: &Context<'_>, errors: &mut Errors) {
        workload::validate_replica_counts(set.status(), &[set.status().fully_labeled_replicas()], errors);
    }

    fn warn(set: ReplicaSet<'_>, old: Option<ReplicaSet<'_>>, warnings: &mut Warnings) {
        workload::warn(set.metadata(), old.map(ReplicaSet::metadata), Self::template(set), warnings);
    }

    fn scale(set: ReplicaSet<'_>) -> Option<(i64, i64, String)> {
        workload::scale(set.spec().replicas(), set.status().replicas(), set.spec().selector())
    }
}

impl Workload for ReplicaSets {
    fn template(set: ViewOf<'_, Self>) -> PodTemplateSpec<'_> {
        set.spec().template()
    }
}

/// A Deployment's spec has these fields too.
pub(super) fn validate_spec(
    spec: ReplicaSetSpec<'_>,
    old: Option<ReplicaSetSpec<'_>>,
    context: &Context<'_>,
    errors: &mut Errors,
) {
    errors.check(spec.replicas(), non_negative);
    errors.check(spec.min_ready_seconds(), non_negative);
    if workload::validate_selector(spec.selector(), spec.template(), errors) {
        template::validate(spec.template(), old.unwrap_or_else(View::unset).template(), context, errors);
        template::validate_shared_disks(spec.template(), spec.replicas().get(), context, errors);
        workload::validate_runs_forever(spec.template().spec(), errors);
    }
    if let Some(old) = old {
        errors.immutable(spec.selector(), old.selector());
    }
}
