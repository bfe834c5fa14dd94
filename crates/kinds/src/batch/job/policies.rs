//! The rules by which a Job judges a failed Pod, and by which it succeeds early.

use keelson_types::batch::v1::{
    JobSpec, PodFailurePolicyAction, PodFailurePolicyOnExitCodesOperator,
    PodFailurePolicyOnExitCodesRequirement, SuccessPolicyRule,
};
use keelson_types::view::View;

use super::{indexes, spec::is_indexed};
use crate::validation::{Errors, Seen, non_negative, qualified_name};

const MAX_RULES: usize = 20;
const MAX_CONDITIONS: usize = 20;
const MAX_EXIT_CODES: usize = 255;
const MAX_INDEXES_TEXT: usize = 64 * 1024;

pub(super) fn validate_failure_policy(spec: JobSpec<'_>, errors: &mut Errors) {
    let Some(policy) = spec.pod_failure_policy().if_set() else { return };
    let pod = spec.template().spec();
    let containers = pod.containers().iter().chain(pod.init_containers().iter());
    let containers: Seen<_> = containers.map(|container| container.name().get()).collect();

    errors.max_items(policy.rules(), MAX_RULES);
    for rule in policy.rules().iter() {
        errors.require_one_of(rule.action(), PodFailurePolicyAction::VALUES);
        if rule.action() == "FailIndex" && !spec.backoff_limit_per_index().is_set() {
            errors.invalid(rule.action(), "requires the backoffLimitPerIndex to be set");
        }
        let (exit_codes, conditions) = (rule.on_exit_codes(), rule.on_pod_conditions());
        if exit_codes.is_set() != conditions.is_empty() {
            errors.invalid(rule, "must specify exactly one of `onExitCodes` and `onPodConditions`");
        }
        if exit_codes.is_set() {
            validate_exit_codes(exit_codes, &containers, errors);
        }
        errors.max_items(conditions, MAX_CONDITIONS);
        for pattern in conditions.iter() {
            errors.check(pattern.r#type(), qualified_name);
            errors.require_one_of(pattern.status(), &["False", "True", "Unknown"]);
        }
    }
}

fn validate_exit_codes<'a>(
    codes: PodFailurePolicyOnExitCodesRequirement<'a>,
    containers: &Seen<&'a str>,
    errors: &mut Errors,
) {
    errors.require_one_of(codes.operator(), PodFailurePolicyOnExitCodesOperator::VALUES);
    if codes.container_name().option().is_some_and(|name| !containers.contains(&name)) {
        errors.invalid(codes.container_name(), "must name a container or an init container of the template");
    }
    let values = codes.values();
    errors.max_items(values, MAX_EXIT_CODES);
    if values.is_empty() || !values.iter().is_sorted_by_key(|code| code.get()) {
        errors.invalid(values, "must have at least one value, in rising order");
    }
    let mut seen = Seen::default();
    for code in values.iter() {
        errors.unique(&mut seen, code.get(), code);
        if code.get() == 0 && codes.operator() == "In" {
            errors.invalid(code, "must not be 0 for the In operator");
        }
    }
}

pub(super) fn validate_success_policy(spec: JobSpec<'_>, errors: &mut Errors) {
    let Some(policy) = spec.success_policy().if_set() else { return };
    if !is_indexed(spec) {
        return errors.invalid(policy, "requires indexed completion mode");
    }
    errors.present(policy.rules());
    errors.max_items(policy.rules(), MAX_RULES);
    policy.rules().iter().for_each(|rule| validate_success_rule(rule, spec.completions().get(), errors));
}

fn validate_success_rule(rule: SuccessPolicyRule<'_>, completions: i64, errors: &mut Errors) {
    let (listed, needed) = (rule.succeeded_indexes(), rule.succeeded_count());
    if !listed.is_set() && !needed.is_set() {
        errors.required(rule, "at least one of succeededCount or succeededIndexes must be specified");
    }
    errors.max_bytes(listed, MAX_INDEXES_TEXT);
    let candidates = match listed.option().map(|text| indexes::count(text, completions)) {
        Some(Ok(count)) => count.min(completions),
        Some(Err(rule)) => {
            errors.invalid(listed, rule);
            0
        }
        None => completions,
    };
    errors.check(needed, non_negative);
    if needed.option().is_some_and(|needed| needed > candidates) {
        errors.invalid(
            needed,
            format!("must be less than or equal to {candidates}, the indexes that can count"),
        );
    }
}
