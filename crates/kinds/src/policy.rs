//! PodDisruptionBudgets.

use keelson_types::policy::v1::{
    PodDisruptionBudget, PodDisruptionBudgetMut, UnhealthyPodEvictionPolicyType,
};
use keelson_types::view::{Editor, IntOrText};

use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, columns};
use crate::validation::conditions::validate_conditions;
use crate::validation::labels::{has_bad_value, validate_selector_tolerating};
use crate::validation::{Errors, NameRule, at_most_100_percent, count_or_percent, non_negative};

/// In `v1beta1` an empty selector matched nothing. Budgets written so have this key in its place.
const MATCHES_NOTHING: &str = "pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match";

pub(crate) struct DisruptionBudgets;

impl Kind for DisruptionBudgets {
    type Object = PodDisruptionBudgetMut;

    const NAME: NameRule = NameRule::PATH_SEGMENT;
    const QUALIFIED_FINALIZERS: bool = false;
    const COUNTS_GENERATIONS: bool = true;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Min Available", "The Pods that must stay.", |budget| bound(budget.spec().min_available())),
        text("Max Unavailable", "The Pods that may go.", |budget| bound(budget.spec().max_unavailable())),
        integer("Allowed Disruptions", "The evictions that are allowed now.", |budget| {
            budget.status().disruptions_allowed().get()
        }),
        AGE,
    ];

    /// Once a selector asks for anything else, the stand-in for an empty one goes.
    fn default(budget: &mut PodDisruptionBudgetMut) {
        let Some(selector) = budget.spec().ensure().selector().get() else { return };
        let (labels, expressions) = (selector.view().match_labels(), selector.view().match_expressions());
        let first = expressions.at(0);
        if !(labels.is_empty()
            && expressions.len() == 1
            && first.operator() == "Exists"
            && first.values().is_empty())
        {
            selector.match_expressions().retain(|expression| expression.key() != MATCHES_NOTHING);
        }
    }

    fn validate(
        budget: PodDisruptionBudget<'_>,
        old: Option<PodDisruptionBudget<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = budget.spec();
        if spec.min_available().is_set() && spec.max_unavailable().is_set() {
            errors.invalid(spec, "minAvailable and maxUnavailable cannot be both set");
        }
        for bound in [spec.min_available(), spec.max_unavailable()] {
            errors.check(bound, count_or_percent);
            errors.check(bound, at_most_100_percent);
        }
        let tolerant = old.is_some_and(|old| has_bad_value(old.spec().selector()));
        validate_selector_tolerating(spec.selector(), tolerant, errors);
        errors.one_of_if_set(spec.unhealthy_pod_eviction_policy(), UnhealthyPodEvictionPolicyType::VALUES);
    }

    fn validate_status(
        budget: PodDisruptionBudget<'_>,
        _: PodDisruptionBudget<'_>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let status = budget.status();
        validate_conditions(status.conditions(), errors);
        for count in [
            status.disruptions_allowed(),
            status.current_healthy(),
            status.desired_healthy(),
            status.expected_pods(),
        ] {
            errors.check(count, non_negative);
        }
    }
}

fn bound(field: IntOrText<'_>) -> String {
    field.as_int().map_or_else(|| field.as_text().unwrap_or("N/A").to_owned(), |count| count.to_string())
}
