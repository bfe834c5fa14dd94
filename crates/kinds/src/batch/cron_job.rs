//! CronJobs.

use keelson_types::batch::v1::{ConcurrencyPolicy, CronJob, CronJobMut, CronJobSpec};
use keelson_types::core::v1::PodTemplateSpec;
use keelson_types::view::View;

use super::job::spec as job_spec;
use super::schedule;
use crate::Context;
use crate::core::pod::template;
use crate::kind::{Kind, ViewOf};
use crate::table::{NONE, Printed, age, columns, count};
use crate::validation::{Errors, Warnings, must, no_longer_than, non_negative};
use crate::workload::{SELECTOR_COLUMN, Workload, selector_cell};

/// A Job's name must fit a label, with the 11 characters that the controller adds for the time.
const MAX_NAME: usize = 63 - 11;

/// How stock tells that a schedule names its own time zone, which is no longer allowed.
const ZONE_MARK: &str = "TZ";

pub(crate) struct CronJobs;

impl Kind for CronJobs {
    type Object = CronJobMut;

    const COUNTS_GENERATIONS: bool = true;

    const PRINTED: &[&str] = &[
        "spec.jobTemplate.spec.selector",
        "spec.jobTemplate.spec.template.spec.containers.image",
        "spec.jobTemplate.spec.template.spec.containers.name",
        "spec.schedule",
        "spec.suspend",
        "spec.timeZone",
        "status",
    ];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Schedule", "When Jobs are started, in cron's notation.", |cron| cron
            .spec()
            .schedule()
            .to_string()),
        text("Timezone", "The zone of the schedule.", |cron| cron
            .spec()
            .time_zone()
            .option()
            .unwrap_or(NONE)
            .into()),
        typed("Suspend", "boolean", "Whether new Jobs are held back.", |cron| {
            if cron.spec().suspend().get() { "True" } else { "False" }.into()
        }),
        typed("Active", "integer", "The Jobs that are running.", |cron| count(cron.status().active().len())),
        timed("Last Schedule", "The time since a Job was last started.", |cron, now| {
            cron.status().last_schedule_time().if_set().map_or_else(|| NONE.into(), |last| age(last, now))
        }),
        AGE,
        CONTAINERS.wide(),
        IMAGES.wide(),
        text("Selector", SELECTOR_COLUMN, |cron| selector_cell(cron.spec().job_template().spec().selector()))
            .wide(),
    ];

    fn default(cron: &mut CronJobMut) {
        let spec = cron.spec().ensure();
        spec.concurrency_policy().or_default("Allow");
        spec.suspend().or_default(false);
        spec.successful_jobs_history_limit().or_default(3);
        spec.failed_jobs_history_limit().or_default(1);
        job_spec::default_parts(spec.job_template().ensure().spec().ensure());
    }

    fn prepare(cron: &mut CronJobMut, old: Option<CronJob<'_>>, context: &Context<'_>) {
        let job = cron.spec().ensure().job_template().ensure().spec().ensure();
        template::prepare(job.template().ensure(), Self::stored_template(old), context);
    }

    fn validate(cron: CronJob<'_>, old: Option<CronJob<'_>>, context: &Context<'_>, errors: &mut Errors) {
        let spec = cron.spec();
        if old.is_none() {
            errors.check(cron.metadata().name(), no_longer_than(MAX_NAME));
        }
        validate_schedule(spec, old.unwrap_or_else(View::unset).spec(), errors);
        errors.require_one_of(spec.concurrency_policy(), ConcurrencyPolicy::VALUES);
        errors.check(spec.starting_deadline_seconds(), non_negative);
        errors.check(spec.successful_jobs_history_limit(), non_negative);
        errors.check(spec.failed_jobs_history_limit(), non_negative);

        let job = spec.job_template().spec();
        job_spec::validate(job, Self::stored_template(old), context, errors);
        if job.selector().is_set() {
            errors.invalid(job.selector(), "may not be set, as each Job gets its own");
        }
        if job.manual_selector().get() {
            errors.unsupported(job.manual_selector(), &["false"]);
        }
    }

    fn warn(cron: CronJob<'_>, old: Option<CronJob<'_>>, warnings: &mut Warnings) {
        job_spec::warn(
            cron.metadata(),
            old.map(CronJob::metadata),
            cron.spec().job_template().spec(),
            warnings,
        );
        if cron.spec().schedule().get().contains(ZONE_MARK) {
            warnings.add(
                "cannot use TZ or CRON_TZ in spec.spec.schedule, use timeZone instead, see \
                 https://kubernetes.io/docs/concepts/workloads/controllers/cron-jobs/ for more details",
            );
        }
    }
}

impl Workload for CronJobs {
    fn template(cron: ViewOf<'_, Self>) -> PodTemplateSpec<'_> {
        cron.spec().job_template().spec().template()
    }
}

/// `old` is unset in a create.
fn validate_schedule(spec: CronJobSpec<'_>, old: CronJobSpec<'_>, errors: &mut Errors) {
    let (schedule, zone) = (spec.schedule(), spec.time_zone());
    errors.require(schedule, schedule::check);
    if schedule.get().contains(ZONE_MARK) && (zone.is_set() || !old.schedule().get().contains(ZONE_MARK)) {
        errors.invalid(schedule, "cannot use TZ or CRON_TZ in schedule, use timeZone field instead");
    }
    // A zone may leave the database, and its CronJobs must stay writable.
    if !zone.same_as(&old.time_zone()) {
        errors.check_if_set(zone, |name| {
            must(schedule::is_time_zone(name), "must be a zone in the IANA database, such as 'Europe/Paris'")
        });
    }
}
