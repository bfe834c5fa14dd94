//! What a Job asks for, alone or as a CronJob's template.

use keelson_types::batch::v1::{CompletionMode, JobSpec, JobSpecMut, PodReplacementPolicy};
use keelson_types::core::v1::PodTemplateSpec;
use keelson_types::meta::v1::ObjectMeta;
use keelson_types::view::{Int, View};

use super::policies;
use crate::Context;
use crate::core::pod::template;
use crate::validation::{Errors, Warnings, domain_prefixed_path, non_negative};
use crate::workload;

/// The indexes that a status lists must fit in an object. These bound how scattered they can get.
const MANY: i64 = 100_000;
const FEW: i64 = 10_000;

pub(super) fn default(spec: &mut JobSpecMut) {
    if !spec.parallelism().is_set() {
        spec.parallelism().set(1);
        spec.completions().or_default(1);
    }
    let retries = if spec.backoff_limit_per_index().is_set() { i32::MAX } else { 6 };
    spec.backoff_limit().or_default(retries);
    let replacement = if spec.pod_failure_policy().is_set() { "Failed" } else { "TerminatingOrFailed" };
    spec.pod_replacement_policy().or_default(replacement);
    spec.completion_mode().or_default("NonIndexed");
    spec.manual_selector().or_default(false);
    spec.suspend().or_default(false);
    default_parts(spec);
}

/// All that a CronJob's template gets. The rest waits until a Job is made from it.
pub(crate) fn default_parts(spec: &mut JobSpecMut) {
    template::default(spec.template().ensure());
    if let Some(policy) = spec.pod_failure_policy().get() {
        let patterns = policy.rules().each().flat_map(|rule| rule.on_pod_conditions().each());
        patterns.for_each(|pattern| pattern.status().or_if_zero("True"));
    }
}

pub(super) fn is_indexed(spec: JobSpec<'_>) -> bool {
    spec.completion_mode() == "Indexed"
}

/// All but the selector.
pub(crate) fn validate(
    spec: JobSpec<'_>,
    stored: PodTemplateSpec<'_>,
    context: &Context<'_>,
    errors: &mut Errors,
) {
    for number in [
        spec.parallelism(),
        spec.completions(),
        spec.active_deadline_seconds(),
        spec.backoff_limit(),
        spec.backoff_limit_per_index(),
        spec.max_failed_indexes(),
        spec.ttl_seconds_after_finished(),
    ] {
        errors.check(number, non_negative);
    }
    if let Some(manager) = spec.managed_by().if_set() {
        errors.require(manager, domain_prefixed_path);
        errors.max_bytes(manager, 63);
    }
    validate_indexing(spec, errors);
    policies::validate_failure_policy(spec, errors);
    policies::validate_success_policy(spec, errors);

    // A failure policy judges Pods by how they ended, so they must be left to end.
    let judges_failures = spec.pod_failure_policy().is_set();
    errors.one_of_if_set(
        spec.pod_replacement_policy(),
        if judges_failures { &["Failed"] } else { PodReplacementPolicy::VALUES },
    );
    let restart = spec.template().spec().restart_policy();
    match restart.get() {
        "Never" => {}
        "OnFailure" if judges_failures => {
            errors.invalid(restart, "must be 'Never' when podFailurePolicy is specified")
        }
        "OnFailure" => {}
        "Always" => errors.required(restart, "must be 'OnFailure' or 'Never'"),
        _ => errors.unsupported(restart, &["OnFailure", "Never"]),
    }
    template::validate(spec.template(), stored, context, errors);
}

fn validate_indexing(spec: JobSpec<'_>, errors: &mut Errors) {
    let (completions, retries, max_failed) =
        (spec.completions(), spec.backoff_limit_per_index(), spec.max_failed_indexes());
    if max_failed.is_set() && !retries.is_set() {
        errors.required(retries, "when maxFailedIndexes is specified");
    }
    if !errors.one_of_if_set(spec.completion_mode(), CompletionMode::VALUES) {
        return;
    }
    if !is_indexed(spec) {
        let set = [retries, max_failed].into_iter().filter_map(View::if_set);
        return set.for_each(|field| errors.invalid(field, "requires indexed completion mode"));
    }

    let is_large = completions.get() > MANY && retries.is_set();
    if !completions.is_set() {
        errors.required(completions, "when completion mode is Indexed");
    } else if is_large && !max_failed.is_set() {
        errors.required(max_failed, format!("must be specified when completions is above {MANY}"));
    }
    let (most, why) = match is_large {
        true => (FEW, "with backoffLimitPerIndex and this many completions"),
        false => (MANY, "when completion mode is Indexed"),
    };
    let mut at_most = |field: Int<'_>, most: i64, why: &str| {
        if field.option().is_some_and(|number| number > most) {
            errors.invalid(field, format!("must be less than or equal to {most} {why}"));
        }
    };
    at_most(spec.parallelism(), most, why);
    at_most(max_failed, most, why);
    at_most(max_failed, completions.option().unwrap_or(i64::MAX), "(completions)");
}

/// `meta` is that of the Job or the CronJob.
pub(crate) fn warn(
    meta: ObjectMeta<'_>,
    old: Option<ObjectMeta<'_>>,
    spec: JobSpec<'_>,
    warnings: &mut Warnings,
) {
    workload::warn(meta, old, spec.template(), warnings);
    if workload::is_news(meta, old)
        && is_indexed(spec)
        && spec.completions().get() > MANY
        && spec.parallelism().get() > FEW
    {
        warnings.at(
            spec,
            "In Indexed Jobs with a number of completions higher than 10^5 and a parallelism higher than 10^4, \
             Kubernetes might not be able to track completedIndexes when a big number of indexes fail",
        );
    }
}
