//! Jobs.

mod indexes;
mod policies;
pub(super) mod spec;
mod status;
mod update;

use jiff::Timestamp;
use keelson_object::{Str, Value};
use keelson_types::batch::v1::{Job, JobMut};
use keelson_types::core::v1::PodTemplateSpec;
use keelson_types::view::{Editor, View};

use crate::core::pod::template;
use crate::kind::{Kind, Selectable, ViewOf};
use crate::table::{Printed, columns, duration};
use crate::validation::{Errors, Warnings, dns_label, label_value, labels};
use crate::workload::{self, SELECTOR_COLUMN, Workload, selector_cell};
use crate::{Context, Gate};

/// The labels that tie Pods to their Job, each under its present name and its original one.
const NAME_LABELS: [&str; 2] = ["batch.kubernetes.io/job-name", "job-name"];
const UID_LABELS: [&str; 2] = ["batch.kubernetes.io/controller-uid", "controller-uid"];

pub(crate) struct Jobs;

impl Kind for Jobs {
    type Object = JobMut;

    const COUNTS_GENERATIONS: bool = true;

    const FIELDS: &[Selectable<Self>] =
        &[("status.successful", |job| Str::from(job.status().succeeded().get().to_string()))];

    const PRINTED: &[&str] = &[
        "metadata.deletionTimestamp",
        "spec.completions",
        "spec.parallelism",
        "spec.selector",
        "spec.template.spec.containers.image",
        "spec.template.spec.containers.name",
        "status",
    ];

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Status", "Where the Job stands, in a word.", standing),
        text("Completions", "The Pods that have succeeded, of those that must.", completions),
        timed("Duration", "How long it ran, or has been running.", running_time),
        AGE,
        CONTAINERS.wide(),
        IMAGES.wide(),
        text("Selector", SELECTOR_COLUMN, |job| selector_cell(job.spec().selector())).wide(),
    ];

    fn default(job: &mut JobMut) {
        spec::default(job.spec().ensure());
        if !job.view().metadata().labels().is_set() {
            take_template_labels(job);
        }
    }

    fn prepare(job: &mut JobMut, old: Option<Job<'_>>, context: &Context<'_>) {
        template::prepare(job.spec().ensure().template().ensure(), Self::stored_template(old), context);
        let retried_indexes = old.is_some_and(|old| old.spec().backoff_limit_per_index().is_set());
        if context.drops(Gate::JobBackoffLimitPerIndex, retried_indexes)
            && let Some(policy) = job.spec().ensure().pod_failure_policy().get()
        {
            policy.rules().retain(|rule| rule.action() != "FailIndex");
        }
        if old.is_none() && !job.view().spec().manual_selector().get() {
            generate_selector(job);
        }
    }

    fn validate(job: Job<'_>, old: Option<Job<'_>>, context: &Context<'_>, errors: &mut Errors) {
        let (spec, selector) = (job.spec(), job.spec().selector());
        spec::validate(spec, Self::stored_template(old), context, errors);
        errors.set(selector);
        let tolerant = old.is_some_and(|old| labels::has_bad_value(old.spec().selector()));
        labels::validate_selector_tolerating(selector, tolerant, errors);
        workload::validate_selects(selector, spec.template(), errors);
        if selector.is_set() && !spec.manual_selector().get() {
            validate_generated_selector(job, old, errors);
        }
        if spec::is_indexed(spec) && spec.completions().get() > 0 {
            let (name, last) = (job.metadata().name(), spec.completions().get() - 1);
            let verdict = dns_label(&format!("{name}-{last}"));
            errors.report(
                name,
                verdict.map_err(|rule| format!("its last Pod's host name, {name}-{last}, {rule}")),
            );
        }
        if let Some(old) = old {
            update::validate(spec, old, context, errors);
        }
    }

    fn validate_status(job: Job<'_>, old: Job<'_>, context: &Context<'_>, errors: &mut Errors) {
        status::validate(job.status(), old.status(), job.spec(), context, errors);
    }

    fn warn(job: Job<'_>, old: Option<Job<'_>>, warnings: &mut Warnings) {
        spec::warn(job.metadata(), old.map(Job::metadata), job.spec(), warnings);
    }
}

impl Workload for Jobs {
    fn template(job: ViewOf<'_, Self>) -> PodTemplateSpec<'_> {
        job.spec().template()
    }
}

fn take_template_labels(job: &mut JobMut) {
    if let Some(labels) = Jobs::template(job.view()).metadata().labels().value().cloned() {
        job.metadata().ensure().labels().set(labels);
    }
}

/// Each generated label, with its value for this Job.
fn generated_labels(job: Job<'_>) -> impl Iterator<Item = (&'static str, &str)> + Clone {
    let (name, uid) = (job.metadata().name().get(), job.metadata().uid().get());
    NAME_LABELS.map(|key| (key, name)).into_iter().chain(UID_LABELS.map(|key| (key, uid)))
}

/// Labels that the client gave are kept, for validation to refuse if they are wrong.
fn generate_selector(job: &mut JobMut) {
    let sent = job.as_ref().clone();
    let sent = Job::new(&sent);
    let (own, of_pods) = (sent.metadata().labels(), Jobs::template(sent).metadata().labels());

    let spec = job.spec().ensure();
    for (key, value) in generated_labels(sent).filter(|(key, _)| !of_pods.contains_key(key)) {
        spec.template().ensure().metadata().ensure().labels().insert(key, value);
    }
    let [uid_label, _] = UID_LABELS;
    if !sent.spec().selector().match_labels().contains_key(uid_label) {
        spec.selector().ensure().match_labels().insert(uid_label, sent.metadata().uid().get());
    }

    // A Job that has its labels from the template, and so shares them with it, gets the new ones too.
    let follows_template = match own.value() {
        Some(own) => of_pods.value().is_some_and(|of_pods| Value::shares(own, of_pods)),
        None => label_value(sent.metadata().name().get()).is_ok(),
    };
    if follows_template {
        take_template_labels(job);
    }
}

/// Unless the selector is the client's own, it must pick out this Job's Pods and no other's.
fn validate_generated_selector(job: Job<'_>, old: Option<Job<'_>>, errors: &mut Errors) {
    let has_domain = |key: &str| key.contains('/');
    let predates_domain = old.is_some_and(|old| {
        generated_labels(old)
            .any(|(key, _)| has_domain(key) && !Jobs::template(old).metadata().labels().contains_key(key))
    });
    let expected = generated_labels(job).filter(|(key, _)| !(predates_domain && has_domain(key)));
    for (key, value) in expected.clone() {
        let label = Jobs::template(job).metadata().labels().at(key);
        match label.option() {
            None => errors.required(label, format!("must be '{value}'")),
            Some(other) if other != value => errors.invalid(label, format!("must be '{value}'")),
            Some(_) => {}
        }
    }
    let label = |key: &str| expected.clone().find(|label| label.0 == key).map(|label| label.1);
    if workload::parse_selector(job.spec().selector()).is_some_and(|selector| !selector.matches(label)) {
        errors.invalid(
            job.spec().selector(),
            "`selector` not auto-generated: set `manualSelector` to use your own",
        );
    }
}

fn standing(job: Job<'_>) -> String {
    let first_held =
        |names: &[&'static str]| names.iter().copied().find(|name| status::holds(job.status(), name));
    let word = first_held(&["Complete", "Failed"])
        .or(job.metadata().deletion_timestamp().is_set().then_some("Terminating"))
        .or_else(|| first_held(&["Suspended", "FailureTarget", "SuccessCriteriaMet"]));
    word.unwrap_or("Running").to_owned()
}

/// Without `completions`, the first Pod to succeed completes the Job.
fn completions(job: Job<'_>) -> String {
    let succeeded = job.status().succeeded().get();
    match (job.spec().completions().option(), job.spec().parallelism().get()) {
        (None, workers @ 2..) => format!("{succeeded}/1 of {workers}"),
        (needed, _) => format!("{succeeded}/{}", needed.unwrap_or(1)),
    }
}

fn running_time(job: Job<'_>, now: Timestamp) -> String {
    let end = job.status().completion_time().option().unwrap_or(now);
    job.status()
        .start_time()
        .option()
        .map(|start| duration(end.duration_since(start).as_secs()))
        .unwrap_or_default()
}
