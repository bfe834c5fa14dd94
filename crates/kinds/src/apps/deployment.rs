//! Deployments.

use keelson_types::apps::v1::{
    Deployment, DeploymentMut, DeploymentSpecMut, DeploymentStrategy, DeploymentStrategyType,
};
use keelson_types::core::v1::PodTemplateSpec;
use keelson_types::view::{Editor, View};

use super::{allows_none, replica_set};
use crate::core::pod::template;
use crate::equivalence::same;
use crate::kind::{Kind, Paths, ViewOf};
use crate::table::{Printed, columns};
use crate::validation::{Errors, Place, Warnings, at, at_most_100_percent, count_or_percent, non_negative};
use crate::workload::{self, SELECTOR_COLUMN, Workload, selector_cell};
use crate::{Context, Gate};

/// Stands for `spec.rollbackTo` of the beta versions. The controller still obeys it.
const ROLLBACK_TO: &str = "deprecated.deployment.rollback.to";

pub(crate) struct Deployments;

impl Kind for Deployments {
    type Object = DeploymentMut;

    const COUNTS_GENERATIONS: bool = true;
    const KEPT_BY_STATUS: Paths = &[&["spec"], &["metadata", "labels"]];

    const PRINTED: &[&str] = &[
        "spec.replicas",
        "spec.selector",
        "spec.template.spec.containers.image",
        "spec.template.spec.containers.name",
        "status.availableReplicas",
        "status.readyReplicas",
        "status.updatedReplicas",
    ];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Ready", "The Pods that are ready, of those that are wanted.", |deployment| {
            format!("{}/{}", deployment.status().ready_replicas().get(), deployment.spec().replicas().get())
        }),
        typed("Up-to-date", "string", "The Pods that have the current template.", |deployment| {
            deployment.status().updated_replicas().get().into()
        }),
        typed("Available", "string", "The Pods that have been ready for long enough.", |deployment| {
            deployment.status().available_replicas().get().into()
        }),
        AGE,
        CONTAINERS.wide(),
        IMAGES.wide(),
        text("Selector", SELECTOR_COLUMN, |deployment| selector_cell(deployment.spec().selector())).wide(),
    ];

    fn default(deployment: &mut DeploymentMut) {
        if deployment.view().metadata().annotations().get(ROLLBACK_TO) == Some("") {
            deployment.metadata().ensure().annotations().remove(ROLLBACK_TO);
        }
        let spec = deployment.spec().ensure();
        spec.replicas().or_default(1);
        spec.revision_history_limit().or_default(10);
        spec.progress_deadline_seconds().or_default(600);
        template::default(spec.template().ensure());
        let strategy = spec.strategy().ensure();
        strategy.r#type().or_default("RollingUpdate");
        if strategy.view().r#type() == "RollingUpdate" {
            let rolling = strategy.rolling_update().ensure();
            rolling.max_surge().or_default("25%");
            rolling.max_unavailable().or_default("25%");
        }
    }

    fn prepare(deployment: &mut DeploymentMut, old: Option<Deployment<'_>>, context: &Context<'_>) {
        template::prepare(
            deployment.spec().ensure().template().ensure(),
            Self::stored_template(old),
            context,
        );
    }

    fn prepare_status(deployment: &mut DeploymentMut, old: Deployment<'_>, context: &Context<'_>) {
        let is_in_use = old.status().terminating_replicas().is_set();
        if context.drops(Gate::DeploymentReplicaSetTerminatingReplicas, is_in_use) {
            deployment.status().ensure().terminating_replicas().clear();
        }
    }

    /// The controller copies annotations to its ReplicaSets, so they count as asking for something.
    fn is_new_generation(deployment: Deployment<'_>, old: Deployment<'_>) -> Option<bool> {
        let same_annotations = deployment.metadata().annotations().same_as(&old.metadata().annotations());
        Some(!same_annotations || !same::<DeploymentSpecMut>(deployment.spec(), old.spec()))
    }

    fn validate(
        deployment: Deployment<'_>,
        old: Option<Deployment<'_>>,
        context: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = deployment.spec();
        replica_set::validate_spec(spec.cast(), old.map(|old| old.spec().cast()), context, errors);
        validate_strategy(spec.strategy(), errors);
        errors.check(spec.revision_history_limit(), non_negative);
        errors.check(spec.progress_deadline_seconds(), non_negative);
        if spec.progress_deadline_seconds().get() <= spec.min_ready_seconds().get() {
            errors.invalid(spec.progress_deadline_seconds(), "must be greater than minReadySeconds");
        }
        let revision = deployment.metadata().annotations().get(ROLLBACK_TO);
        if let Some(revision) = revision.filter(|text| !text.parse::<i64>().is_ok_and(|number| number >= 0)) {
            let rule = format!("the annotation {ROLLBACK_TO} must be the number of a revision");
            errors.invalid(at("spec.rollback.version").showing(revision), rule);
        }
    }

    fn validate_status(
        deployment: Deployment<'_>,
        old: Deployment<'_>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let status = deployment.status();
        workload::validate_replica_counts(status.cast(), &[status.updated_replicas()], errors);
        workload::validate_collision_count(status.collision_count(), old.status().collision_count(), errors);
        errors.check(status.unavailable_replicas(), non_negative);
    }

    fn warn(deployment: Deployment<'_>, old: Option<Deployment<'_>>, warnings: &mut Warnings) {
        workload::warn(
            deployment.metadata(),
            old.map(Deployment::metadata),
            Self::template(deployment),
            warnings,
        );
    }

    fn scale(deployment: Deployment<'_>) -> Option<(i64, i64, String)> {
        workload::scale(
            deployment.spec().replicas(),
            deployment.status().replicas(),
            deployment.spec().selector(),
        )
    }
}

impl Workload for Deployments {
    fn template(deployment: ViewOf<'_, Self>) -> PodTemplateSpec<'_> {
        deployment.spec().template()
    }
}

fn validate_strategy(strategy: DeploymentStrategy<'_>, errors: &mut Errors) {
    let rolling = strategy.rolling_update();
    match strategy.r#type().get() {
        "Recreate" => _ = errors.unset(rolling, "may not be specified when strategy `type` is 'Recreate'"),
        "RollingUpdate" => {
            let (surge, unavailable) = (rolling.max_surge(), rolling.max_unavailable());
            errors.check(surge, count_or_percent);
            errors.check(unavailable, count_or_percent);
            errors.check(unavailable, at_most_100_percent);
            if allows_none(surge) && allows_none(unavailable) {
                errors.invalid(unavailable, "may not be 0 when `maxSurge` is 0");
            }
        }
        other => errors.unsupported(strategy.showing(other), DeploymentStrategyType::VALUES),
    }
}
