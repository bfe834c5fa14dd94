//! DaemonSets.

use keelson_types::apps::v1::{
    DaemonSet, DaemonSetMut, DaemonSetUpdateStrategy, DaemonSetUpdateStrategyType,
};
use keelson_types::core::v1::{PodTemplateSpec, PodTemplateSpecMut};
use keelson_types::view::{Editor, Text};

use super::allows_none;
use crate::Context;
use crate::core::pod::template;
use crate::equivalence::same;
use crate::kind::{Kind, ViewOf};
use crate::table::{Printed, columns, label_list};
use crate::validation::{
    Errors, Place, Warnings, at_most_100_percent, count_or_percent, labels, must, non_negative,
};
use crate::workload::{self, SELECTOR_COLUMN, Workload, selector_cell};

/// Counts the changes to the template. It was a field in the beta versions, and the server keeps it.
pub(crate) const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

pub(crate) struct DaemonSets;

impl Kind for DaemonSets {
    type Object = DaemonSetMut;

    const COUNTS_GENERATIONS: bool = true;

    const PRINTED: &[&str] = &[
        "spec.selector",
        "spec.template.spec.containers.image",
        "spec.template.spec.containers.name",
        "spec.template.spec.nodeSelector",
        "status",
    ];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        integer("Desired", "The nodes that should run the Pod.", |set| set
            .status()
            .desired_number_scheduled()
            .get()),
        integer("Current", "Those of them that do.", |set| set.status().current_number_scheduled().get()),
        integer("Ready", "The nodes where it is ready.", |set| set.status().number_ready().get()),
        integer("Up-to-date", "The nodes where it has the current template.", |set| {
            set.status().updated_number_scheduled().get()
        }),
        integer("Available", "The nodes where it has been ready for long enough.", |set| {
            set.status().number_available().get()
        }),
        text("Node Selector", "The labels of the nodes to run on.", |set| {
            label_list(set.spec().template().spec().node_selector())
        }),
        AGE,
        CONTAINERS.wide(),
        IMAGES.wide(),
        text("Selector", SELECTOR_COLUMN, |set| selector_cell(set.spec().selector())).wide(),
    ];

    fn default(set: &mut DaemonSetMut) {
        if !template_generation(set.view()).is_set() {
            set_template_generation(set, 0);
        }
        let spec = set.spec().ensure();
        spec.revision_history_limit().or_default(10);
        template::default(spec.template().ensure());
        let strategy = spec.update_strategy().ensure();
        strategy.r#type().or_default("RollingUpdate");
        let is_rolling = strategy.view().r#type() == "RollingUpdate";
        if is_rolling || strategy.rolling_update().is_set() {
            let rolling = strategy.rolling_update().ensure();
            rolling.max_surge().or_default(0);
            rolling.max_unavailable().or_default(i64::from(is_rolling));
        }
    }

    fn prepare(set: &mut DaemonSetMut, old: Option<DaemonSet<'_>>, context: &Context<'_>) {
        template::prepare(set.spec().ensure().template().ensure(), Self::stored_template(old), context);
        // What is not a number is left for validation to refuse.
        let Ok(sent) = template_generation(set.view()).get().parse::<i64>() else { return };
        let generation = old.map_or(sent.max(1), |old| {
            let is_changed = !same::<PodTemplateSpecMut>(Self::template(set.view()), Self::template(old));
            template_generation(old).get().parse().unwrap_or(0_i64).saturating_add(is_changed.into())
        });
        set_template_generation(set, generation);
    }

    fn prepare_status(set: &mut DaemonSetMut, old: DaemonSet<'_>, _: &Context<'_>) {
        set_template_generation(set, template_generation(old).get().parse().unwrap_or(0));
    }

    fn validate(set: DaemonSet<'_>, old: Option<DaemonSet<'_>>, context: &Context<'_>, errors: &mut Errors) {
        let (spec, selector) = (set.spec(), set.spec().selector());
        errors
            .check(template_generation(set), |text| must(text.parse::<i64>().is_ok(), "must be an integer"));
        errors.check(spec.min_ready_seconds(), non_negative);
        errors.check(spec.revision_history_limit(), non_negative);
        validate_strategy(spec.update_strategy(), errors);

        let tolerant = old.is_some_and(|old| labels::has_bad_value(old.spec().selector()));
        labels::validate_selector_tolerating(selector, tolerant, errors);
        workload::validate_selects_some(selector, errors);
        workload::validate_selects(selector, spec.template(), errors);
        if let Some(old) = old {
            errors.immutable(selector, old.spec().selector());
        }
        template::validate(spec.template(), Self::stored_template(old), context, errors);
        template::validate_shared_disks(spec.template(), i64::MAX, context, errors);
        workload::validate_runs_forever(spec.template().spec(), errors);
    }

    fn validate_status(set: DaemonSet<'_>, old: DaemonSet<'_>, _: &Context<'_>, errors: &mut Errors) {
        let status = set.status();
        for count in [
            status.observed_generation(),
            status.current_number_scheduled(),
            status.desired_number_scheduled(),
            status.updated_number_scheduled(),
            status.number_misscheduled(),
            status.number_ready(),
            status.number_available(),
            status.number_unavailable(),
        ] {
            errors.check(count, non_negative);
        }
        workload::validate_collision_count(status.collision_count(), old.status().collision_count(), errors);
    }

    fn warn(set: DaemonSet<'_>, old: Option<DaemonSet<'_>>, warnings: &mut Warnings) {
        if old.is_none_or(|old| !template_generation(set).same_as(&template_generation(old))) {
            template::warn(Self::template(set), warnings);
        }
    }
}

impl Workload for DaemonSets {
    fn template(set: ViewOf<'_, Self>) -> PodTemplateSpec<'_> {
        set.spec().template()
    }
}

fn template_generation(set: DaemonSet<'_>) -> Text<'_> {
    set.metadata().annotations().at(TEMPLATE_GENERATION)
}

fn set_template_generation(set: &mut DaemonSetMut, generation: i64) {
    set.metadata().ensure().annotations().insert(TEMPLATE_GENERATION, generation.to_string());
}

/// A node's Pod is replaced either by stopping it first or by starting its successor first.
fn validate_strategy(strategy: DaemonSetUpdateStrategy<'_>, errors: &mut Errors) {
    match strategy.r#type().get() {
        "OnDelete" => {}
        "RollingUpdate" => {
            let (surge, unavailable) =
                (strategy.rolling_update().max_surge(), strategy.rolling_update().max_unavailable());
            for allowance in [surge, unavailable] {
                errors.check(allowance, count_or_percent);
                errors.check(allowance, at_most_100_percent);
            }
            match (allows_none(surge), allows_none(unavailable)) {
                (true, true) => errors.required(unavailable, "cannot be 0 when maxSurge is 0"),
                (false, false) => errors.invalid(surge, "may not be set when maxUnavailable is non-zero"),
                _ => {}
            }
        }
        other => errors.unsupported(strategy.showing(other), DaemonSetUpdateStrategyType::VALUES),
    }
}
