//! What may be reported about a Job, by whichever controller manages it.
//!
//! A rule about several fields applies only when one of them changes, so that a status which was
//! stored before the rule can still be written.

use keelson_types::batch::v1::{JobSpec, JobStatus};
use keelson_types::view::{Node, View};

use super::indexes;
use super::spec::is_indexed;
use crate::validation::{Errors, Seen, non_empty, non_negative};
use crate::{Context, Gate};

/// The conditions that lead to a Job's end. Once true, each stays so.
#[derive(Clone, Copy, PartialEq)]
struct Outcome {
    will_succeed: bool,
    complete: bool,
    will_fail: bool,
    failed: bool,
}

impl Outcome {
    fn of(status: JobStatus<'_>) -> Self {
        Self {
            will_succeed: holds(status, "SuccessCriteriaMet"),
            complete: holds(status, "Complete"),
            will_fail: holds(status, "FailureTarget"),
            failed: holds(status, "Failed"),
        }
    }

    fn is_finished(self) -> bool {
        self.complete || self.failed
    }
}

pub(super) fn holds(status: JobStatus<'_>, name: &str) -> bool {
    has_condition(status, name, "True")
}

fn has_condition(status: JobStatus<'_>, name: &str, truth: &str) -> bool {
    status.conditions().iter().any(|condition| condition.r#type() == name && condition.status() == truth)
}

/// A write to the status.
struct Report<'a> {
    spec: JobSpec<'a>,
    status: JobStatus<'a>,
    old: JobStatus<'a>,
    now: Outcome,
    before: Outcome,
    /// Most rules came with `managedBy`. The Job controller of an earlier release breaks them.
    is_strict: bool,
}

pub(super) fn validate<'a>(
    status: JobStatus<'a>,
    old: JobStatus<'a>,
    spec: JobSpec<'a>,
    context: &Context<'_>,
    errors: &mut Errors,
) {
    let is_strict = context.is_on(Gate::JobManagedBy);
    let report = Report { spec, status, old, now: Outcome::of(status), before: Outcome::of(old), is_strict };
    report.validate_conditions(errors);
    validate_pods(status, errors);
    if is_strict {
        report.validate_counts(errors);
        report.validate_times(errors);
        report.validate_indexes(errors);
    }
}

fn validate_pods(status: JobStatus<'_>, errors: &mut Errors) {
    for count in [status.active(), status.succeeded(), status.failed(), status.ready(), status.terminating()]
    {
        errors.check(count, non_negative);
    }
    let (uncounted, mut pods) = (status.uncounted_terminated_pods(), Seen::default());
    for uid in uncounted.succeeded().iter().chain(uncounted.failed().iter()) {
        if errors.check(uid, non_empty) {
            errors.unique(&mut pods, uid.get(), uid);
        }
    }
}

impl<'a> Report<'a> {
    fn changes<V: View<'a>>(&self, field: fn(JobStatus<'a>) -> V) -> bool {
        !Node::same_as(&field(self.status), &field(self.old))
    }

    /// Whether the Job is finished, and either that or the field is new.
    fn finishes_with<V: View<'a>>(&self, field: fn(JobStatus<'a>) -> V) -> bool {
        self.now.is_finished() && (!self.before.is_finished() || self.changes(field))
    }

    fn validate_conditions(&self, errors: &mut Errors) {
        let (now, before) = (self.now, self.before);
        let newly = |is_broken: fn(Outcome) -> bool| is_broken(now) && !is_broken(before);
        let withdrawn = |condition: fn(Outcome) -> bool| condition(before) && !condition(now);
        let fails_unannounced =
            now.failed && !now.will_fail && (!before.failed || self.changes(JobStatus::failed_indexes));
        let of_success = [
            (withdrawn(|it| it.will_succeed), "SuccessCriteriaMet=True cannot be withdrawn"),
            (
                now.will_succeed && (now.failed || now.will_fail),
                "cannot have SuccessCriteriaMet=True with Failed or FailureTarget",
            ),
            (
                now.complete
                    && !now.will_succeed
                    && (self.is_strict && !before.complete || self.spec.success_policy().is_set()),
                "cannot have Complete=True without SuccessCriteriaMet=True",
            ),
            (
                before.complete && newly(|it| it.will_succeed),
                "cannot add SuccessCriteriaMet=True after Complete=True",
            ),
        ];
        let strict = [
            (withdrawn(|it| it.complete), "Complete=True cannot be withdrawn"),
            (withdrawn(|it| it.failed), "Failed=True cannot be withdrawn"),
            (withdrawn(|it| it.will_fail), "FailureTarget=True cannot be withdrawn"),
            (newly(|it| it.complete && it.failed), "cannot have both Complete=True and Failed=True"),
            (
                newly(|it| it.complete && it.will_fail),
                "cannot have both Complete=True and FailureTarget=True",
            ),
            (fails_unannounced, "cannot have Failed=True without FailureTarget=True"),
        ];
        for (is_broken, rule) in strict.into_iter().filter(|_| self.is_strict).chain(of_success) {
            if is_broken {
                errors.invalid(self.status.conditions(), rule);
            }
        }
    }

    fn validate_counts(&self, errors: &mut Errors) {
        let (status, old, spec) = (self.status, self.old, self.spec);
        if status.failed().get() < old.failed().get() {
            errors.invalid(status.failed(), "cannot decrease the failed counter");
        }
        // An elastic Job forgets the successes of the indexes that it sheds.
        let is_elastic = is_indexed(spec) && spec.completions().same_as(&spec.parallelism());
        if status.succeeded().get() < old.succeeded().get() && !is_elastic {
            errors.invalid(status.succeeded(), "cannot decrease the succeeded counter");
        }
        let has_excess = status.ready().option().is_some_and(|ready| ready > status.active().get());
        if has_excess && (self.changes(JobStatus::ready) || self.changes(JobStatus::active)) {
            errors.invalid(status.ready(), "cannot set more ready pods than active");
        }
        for count in [JobStatus::active, JobStatus::terminating] {
            if count(status).get() > 0 && self.finishes_with(count) {
                errors.invalid(count(status), "must be 0 for a finished job");
            }
        }

        let uncounted = status.uncounted_terminated_pods();
        if uncounted.members().next().is_some() && self.finishes_with(JobStatus::uncounted_terminated_pods) {
            errors.invalid(uncounted, "must be empty for a finished job");
        }
    }

    fn validate_times(&self, errors: &mut Errors) {
        let (start, end) = (self.status.start_time(), self.status.completion_time());
        let (start_moves, end_moves) =
            (self.changes(JobStatus::start_time), self.changes(JobStatus::completion_time));
        let is_suspended = self.spec.suspend().get();

        let never_had_to_start = is_suspended && self.spec.completions().option() == Some(0);
        if !start.is_set() && self.finishes_with(JobStatus::start_time) && !never_had_to_start {
            errors.required(start, "startTime is required for a finished job");
        }
        let resumes = holds(self.old, "Suspended") && has_condition(self.status, "Suspended", "False");
        if start_moves && self.old.start_time().is_set() && !is_suspended && !resumes {
            errors.required(start, "startTime cannot be changed or removed for an unsuspended job");
        }

        if end_moves || self.now.complete != self.before.complete {
            match (end.is_set(), self.now.complete) {
                (true, false) => errors.invalid(end, "cannot be set without the Complete=True condition"),
                (false, true) => errors.required(end, "completionTime is required for Complete jobs"),
                _ => {}
            }
        }
        if (start_moves || end_moves) && end.is_set() && end.option() < start.option() {
            errors.invalid(end, "must be equal to or after `startTime`");
        }
        if end_moves && end.is_set() && self.old.completion_time().is_set() {
            errors.changed(end);
        }
    }

    fn validate_indexes(&self, errors: &mut Errors) {
        let (completed, failed) = (self.status.completed_indexes(), self.status.failed_indexes());
        let (completed_changes, failed_changes) =
            (self.changes(JobStatus::completed_indexes), self.changes(JobStatus::failed_indexes));
        let retries_indexes = self.spec.backoff_limit_per_index().is_set();
        if completed_changes && completed.is_set() && !is_indexed(self.spec) {
            errors.invalid(completed, "requires indexed completion mode");
        }
        if failed_changes && failed.is_set() && !retries_indexes {
            errors.invalid(failed, "requires backoffLimitPerIndex");
        }

        let Some(completions) = self.spec.completions().option() else { return };
        for (list, is_new) in [(completed, completed_changes), (failed, failed_changes && retries_indexes)] {
            if is_new {
                errors.check(list, |text| indexes::count(text, completions).map(drop));
            }
        }
        if (completed_changes || failed_changes)
            && let Some(index) = indexes::first_shared(completed.get(), failed.get(), completions)
        {
            errors.invalid(failed, format!("overlaps completedIndexes at index {index}"));
        }
    }
}
