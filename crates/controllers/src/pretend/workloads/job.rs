//! Jobs: Pods that run until enough have succeeded, or too many have failed.

use std::collections::BTreeSet;

use keelson_kinds::has_finished;
use keelson_object::{Status, Value, value};
use keelson_registry::{Condition, DeleteOptions, Propagation, Registry, metadata, metadata_mut};
use keelson_types::batch::v1::{Job, JobMut, JobSpec};
use keelson_types::core::v1::{ContainerMut, Pod, PodMut};
use keelson_types::view::{Editor, View};

use super::{
    BURST, MAX_PODS, count_where, create_pods, delete_all, dependents, is_active, is_ready, length, new_pod,
    pod_owner, template,
};
use crate::pretend::agent::{Agent, Kind, PODS};
use crate::pretend::status::{condition, count, holds, is_deleting, now, set_stamped};
use crate::pretend::wiring::Duty;
use crate::queue::Loop;

const INDEX: &str = "batch.kubernetes.io/job-completion-index";
/// After so many failures a Job waits between Pods, or one with a high limit would never rest.
const FREE_FAILURES: i64 = 10;
const PAUSE_SECONDS: i64 = 10;

/// The condition that announces an end, and the one that follows once no Pod runs.
const SUCCESS: [&str; 2] = ["SuccessCriteriaMet", "Complete"];
const FAILURE: [&str; 2] = ["FailureTarget", "Failed"];

pub(in crate::pretend) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    Ok(pod_owner(registry, "job", Kind("batch", "jobs"))?.run(Jobs))
}

struct Jobs;

/// The counts never fall, even if Pods that have ended are deleted.
struct Tally<'a> {
    job: &'a Value,
    pods: &'a [Value],
    succeeded: i64,
    failed: i64,
    completed_indexes: BTreeSet<i64>,
}

struct Verdict<'a> {
    conditions: [&'static str; 2],
    reason: &'a str,
    message: &'a str,
}

impl Duty for Jobs {
    async fn perform(&self, agent: &Agent, job: &Value) -> Result<(), Status> {
        let spec = Job::new(job).spec();
        if is_deleting(job)
            || spec.managed_by().option().is_some_and(|by| by != "kubernetes.io/job-controller")
        {
            return Ok(());
        }
        if let Some(end) = [SUCCESS[1], FAILURE[1]].into_iter().find(|end| holds(job, end)) {
            let ended = condition(job, end).last_transition_time().option();
            if spec.ttl_seconds_after_finished().option().is_some_and(|ttl| agent.has_passed(job, ended, ttl))
            {
                let options =
                    DeleteOptions { propagation: Some(Propagation::Foreground), ..Default::default() };
                return agent.delete_with(job, options).await;
            }
            return Ok(());
        }

        let pods = dependents(agent, job, PODS).await?;
        let tally = Tally::of(job, &pods);
        let verdict = tally.verdict(agent);
        let wanted = if verdict.is_some() || spec.suspend().get() { 0 } else { tally.wanted() };
        let (surplus, missing) = tally.plan(agent, wanted);
        let outcome = delete_all(agent, &surplus).await.and(create_pods(agent, job, missing).await);
        agent.report(job, |revised| tally.report(revised, verdict)).await.and(outcome)
    }
}

impl<'a> Tally<'a> {
    fn of(job: &'a Value, pods: &'a [Value]) -> Self {
        let (spec, status) = (Job::new(job).spec(), Job::new(job).status());
        let is_in = |pod: &Value, phase: &str| Pod::new(pod).status().phase() == phase;
        let successes = pods.iter().filter(|pod| is_in(pod, "Succeeded"));
        let mut completed_indexes: BTreeSet<_> = parse_indexes(status.completed_indexes().get()).collect();
        completed_indexes.extend(successes.clone().filter_map(index));
        completed_indexes.retain(|index| is_indexed(spec) && *index < spec.completions().get());
        let succeeded = if is_indexed(spec) {
            count(&completed_indexes)
        } else {
            count(successes).max(status.succeeded().get())
        };
        // One that was stopped, as by suspending the Job, has not failed.
        let failed =
            count_where(pods, |pod| is_in(pod, "Failed") && !is_deleting(pod)).max(status.failed().get());
        Self { job, pods, succeeded, failed, completed_indexes }
    }

    fn spec(&self) -> JobSpec<'a> {
        Job::new(self.job).spec()
    }

    fn verdict(&self, agent: &Agent) -> Option<Verdict<'a>> {
        let (job, spec) = (self.job, self.spec());
        let verdict = |conditions, reason, message| Some(Verdict { conditions, reason, message });
        if let Some(conditions) = [FAILURE, SUCCESS].into_iter().find(|[first, _]| holds(job, first)) {
            let announced = condition(job, conditions[0]);
            return verdict(conditions, announced.reason().get(), announced.message().get());
        }
        // A container that is restarted in place would go on failing, whatever the limit.
        let is_crashing = |pod: &Value| {
            let mut containers = Pod::new(pod).status().container_statuses().iter();
            containers.any(|container| container.state().waiting().reason() == "CrashLoopBackOff")
        };
        let limit = spec.backoff_limit_per_index().option().unwrap_or(spec.backoff_limit().get());
        let is_running = !spec.suspend().get() && !holds(job, "Suspended");
        let started = Job::new(job).status().start_time().option().filter(|_| is_running);
        let has_enough = match spec.completions().option() {
            Some(completions) => self.succeeded >= completions,
            None => self.succeeded > 0,
        };
        if self.failed > limit || self.pods.iter().any(is_crashing) {
            verdict(FAILURE, "BackoffLimitExceeded", "Job has reached the specified backoff limit")
        } else if has_enough && !self.pods.iter().any(is_active) {
            verdict(SUCCESS, "CompletionsReached", "Reached expected number of succeeded pods")
        } else if spec
            .active_deadline_seconds()
            .option()
            .is_some_and(|limit| agent.has_passed(job, started, limit))
        {
            verdict(FAILURE, "DeadlineExceeded", "Job was active longer than specified deadline")
        } else {
            None
        }
    }

    /// How many Pods are to run. Without a number of completions, none starts after the first success.
    fn wanted(&self) -> i64 {
        let parallelism = self.spec().parallelism().get();
        match self.spec().completions().option() {
            Some(completions) => parallelism.min(completions - self.succeeded),
            None if self.succeeded > 0 => count_where(self.pods, is_active),
            None => parallelism,
        }
    }

    /// The Pods to delete, and those to create.
    fn plan(&self, agent: &Agent, wanted: i64) -> (Vec<&'a Value>, Vec<Value>) {
        let spec = self.spec();
        let mut active: Vec<_> = self.pods.iter().filter(|pod| is_active(pod)).collect();
        active.sort_by_key(|pod| (index(pod), !is_ready(pod)));
        let (surplus, busy) = (active.split_off(length(wanted).min(active.len())), self.pods.iter());
        // One that is being deleted is replaced once it has ended.
        let busy: Vec<_> = busy.filter(|pod| !has_finished(Pod::new(pod))).collect();
        let latest = self.pods.iter().filter_map(|pod| metadata(pod).creation_timestamp().option()).max();
        if self.failed >= FREE_FAILURES
            && latest.is_some()
            && !agent.has_passed(self.job, latest, PAUSE_SECONDS)
        {
            return (surplus, Vec::new());
        }
        let (missing, pod) =
            (length(wanted - count(&busy)).min(BURST), new_pod(self.job, template(self.job)));
        if !is_indexed(spec) {
            return (surplus, vec![pod; missing]);
        }
        let running: BTreeSet<_> = busy.into_iter().filter_map(index).collect();
        let free = (0..spec.completions().get())
            .filter(|index| !running.contains(index) && !self.completed_indexes.contains(index));
        (surplus, free.take(missing).map(|index| with_index(self.job, pod.clone(), index)).collect())
    }

    fn report(&self, job: &mut Value, verdict: Option<Verdict<'_>>) {
        let (is_suspended, was_suspended) = (self.spec().suspend().get(), holds(self.job, "Suspended"));
        let active = count_where(self.pods, is_active);
        let terminating = count_where(self.pods, |pod| is_deleting(pod) && !has_finished(Pod::new(pod)));
        let status = JobMut::new(job).status().ensure();
        status.active().set(active);
        status.ready().set(count_where(self.pods, is_ready));
        status.terminating().set(terminating);
        status.succeeded().set(self.succeeded);
        status.failed().set(self.failed);
        status.completed_indexes().set(format_indexes(&self.completed_indexes));
        status.uncounted_terminated_pods().ensure();
        let resumes = was_suspended && !is_suspended && verdict.is_none();
        if resumes {
            status.start_time().set(now());
        } else if !is_suspended || verdict.is_some() {
            status.start_time().or_default(now());
        }

        let has_stopped = active + terminating == 0;
        if has_stopped && verdict.as_ref().is_some_and(|verdict| verdict.conditions == SUCCESS) {
            status.completion_time().set(now());
        }
        let mut set = |kind, holds, reason, message| {
            set_stamped(job, Condition::new(kind, holds, reason, message), "lastProbeTime");
        };
        match verdict {
            Some(Verdict { conditions, reason, message }) => {
                conditions[..=usize::from(has_stopped)]
                    .iter()
                    .for_each(|kind| set(*kind, true, reason, message));
            }
            None if is_suspended => set("Suspended", true, "JobSuspended", "Job suspended"),
            None if resumes => set("Suspended", false, "JobResumed", "Job resumed"),
            None => {}
        }
    }
}

fn is_indexed(spec: JobSpec<'_>) -> bool {
    spec.completion_mode() == "Indexed"
}

fn index(pod: &Value) -> Option<i64> {
    metadata(pod).annotations().get(INDEX)?.parse().ok().filter(|index| *index >= 0)
}

fn with_index(job: &Value, mut pod: Value, index: i64) -> Value {
    const VARIABLE: &str = "JOB_COMPLETION_INDEX";
    let (name, about) = (format!("{}-{index}", metadata(job).name()), metadata_mut(&mut pod));
    about.generate_name().set(format!("{name}-"));
    about.annotations().insert(INDEX, index.to_string());
    about.labels().insert(INDEX, index.to_string());
    let source = value!({"fieldRef": {"fieldPath": format!("metadata.labels['{INDEX}']")}});
    let tell = |container: &mut ContainerMut| {
        if !container.view().env().iter().any(|variable| variable.name() == VARIABLE) {
            container.env().push(value!({"name": VARIABLE, "valueFrom": &source}));
        }
    };
    let spec = PodMut::new(&mut pod).spec().ensure();
    spec.hostname().set(name);
    spec.init_containers().each().for_each(tell);
    spec.containers().each().for_each(tell);
    pod
}

/// Reads a set such as `1,3-5`. Anyone may have written it, so only a bounded part is taken.
fn parse_indexes(text: &str) -> impl Iterator<Item = i64> {
    let run = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<i64>().ok()?..=last.parse().ok()?)
    };
    text.split(',').filter_map(run).flatten().take(10 * MAX_PODS)
}

fn format_indexes(indexes: &BTreeSet<i64>) -> String {
    let indexes: Vec<_> = indexes.iter().collect();
    let runs = indexes.chunk_by(|before, after| **before + 1 == **after).map(|run| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        few => few.iter().map(ToString::to_string).collect::<Vec<_>>().join(","),
    });
    runs.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indexes_read_back_as_they_are_written() {
        for text in ["", "0", "0,1", "0-2", "1,3-5,7,8"] {
            assert_eq!(format_indexes(&parse_indexes(text).collect()), text);
        }
    }
}
