//! A Deployment's status: how far its rollout has come, and whether it has taken too long.

use keelson_object::Value;
use keelson_registry::{Condition, metadata, metadata_mut};
use keelson_types::apps::v1::{
    Deployment, DeploymentCondition, DeploymentMut, DeploymentStatus, ReplicaSet, ReplicaSetStatus,
};
use keelson_types::view::{Editor, Int, View};

use super::{REVISION, Rollout, revision};
use crate::pretend::status::{condition, holds, now, remove_condition, set_stamped, set_with};
use crate::pretend::workloads::replica_set::FAILURE;

const PROGRESSING: &str = "Progressing";
const STAMP: &str = "lastUpdateTime";
const DONE: &str = "NewReplicaSetAvailable";
const PAUSED: &str = "DeploymentPaused";
const TIMED_OUT: &str = "ProgressDeadlineExceeded";

impl Rollout<'_> {
    pub(super) fn is_complete(&self) -> bool {
        let counts =
            [self.total(|it| it.replicas()), self.total(|it| it.available_replicas()), self.updated()];
        self.new.is_some() && counts == [self.spec().replicas().get(); 3]
    }

    pub(super) fn report(&self, deployment: &mut Value) {
        if let Some(new) = &self.new {
            metadata_mut(deployment).annotations().insert(REVISION, revision(new).to_string());
        }
        let available = self.total(|it| it.available_replicas());
        let status = DeploymentMut::new(deployment).status().ensure();
        status.observed_generation().copy_from(metadata(self.deployment).generation());
        status.replicas().set(self.total(|it| it.replicas()));
        status.updated_replicas().set(self.updated());
        status.ready_replicas().set(self.total(|it| it.ready_replicas()));
        status.available_replicas().set(available);
        status.unavailable_replicas().set((self.sets().map(super::wanted).sum::<i64>() - available).max(0));

        let is_available = available >= self.spec().replicas().get() - self.leeway().1;
        let (reason, message) = if is_available {
            ("MinimumReplicasAvailable", "Deployment has minimum availability.")
        } else {
            ("MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
        };
        set_stamped(deployment, Condition::new("Available", is_available, reason, message), STAMP);
        self.report_progress(deployment);
        match self.sets().filter(|set| holds(set, FAILURE)).last().map(|set| condition(set, FAILURE)) {
            Some(it) => set_stamped(
                deployment,
                Condition::new(FAILURE, true, it.reason().get(), it.message().get()),
                STAMP,
            ),
            None => remove_condition(deployment, FAILURE),
        }
    }

    fn report_progress(&self, deployment: &mut Value) {
        let deadline = self.spec().progress_deadline_seconds().get();
        if deadline == i64::from(i32::MAX) {
            return remove_condition(deployment, PROGRESSING);
        }
        let subject = match &self.new {
            Some(new) => format!("ReplicaSet {:?}", metadata(new).name().get()),
            None => format!("Deployment {:?}", metadata(self.deployment).name().get()),
        };
        let last: DeploymentCondition<'_> = condition(self.deployment, PROGRESSING).cast();
        let is_same_rollout = last.message().get().starts_with(&subject);
        let (before, after) =
            (Deployment::new(self.deployment).status(), Deployment::new(deployment).status());
        // Pods that are added or lost after a rollout has ended are not timed.
        let has_ended = is_same_rollout && last.reason() == DONE && outdated(after) == 0;
        let has_advanced = !is_same_rollout || last.reason() == DONE || advances(before, after);

        if self.spec().paused().get() {
            if last.reason() != TIMED_OUT {
                let (kind, message) = (PROGRESSING, "Deployment is paused");
                set_stamped(
                    deployment,
                    Condition { kind, status: "Unknown", reason: PAUSED, message },
                    STAMP,
                );
            }
        } else if self.is_complete() || has_ended {
            let message = format!("{subject} has successfully progressed.");
            set_stamped(deployment, Condition::new(PROGRESSING, true, DONE, &message), STAMP);
        } else if has_advanced {
            let message = format!("{subject} is progressing.");
            let progressing = Condition::new(PROGRESSING, true, "ReplicaSetUpdated", &message);
            set_with(deployment, progressing, STAMP, now().into());
        // The time is cut to the second, so one more is allowed.
        } else if self.agent.has_passed(self.deployment, last.last_update_time().option(), deadline + 1) {
            let message = format!("{subject} has timed out progressing.");
            set_stamped(deployment, Condition::new(PROGRESSING, false, TIMED_OUT, &message), STAMP);
        }
    }

    fn total(&self, field: fn(ReplicaSetStatus<'_>) -> Int<'_>) -> i64 {
        self.sets().map(|set| field(ReplicaSet::new(set).status()).get()).sum()
    }

    fn updated(&self) -> i64 {
        self.new.as_ref().map_or(0, |new| ReplicaSet::new(new).status().replicas().get())
    }
}

fn outdated(status: DeploymentStatus<'_>) -> i64 {
    status.replicas().get() - status.updated_replicas().get()
}

fn advances(before: DeploymentStatus<'_>, after: DeploymentStatus<'_>) -> bool {
    outdated(after) < outdated(before)
        || after.updated_replicas().get() > before.updated_replicas().get()
        || after.ready_replicas().get() > before.ready_replicas().get()
        || after.available_replicas().get() > before.available_replicas().get()
}
