//! Deployments: a ReplicaSet for each template, and the way from the old ones to the new.

mod progress;

use keelson_kinds::has_finished;
use keelson_object::{Reason, Status, Value, value};
use keelson_registry::{Registry, metadata, metadata_mut};
use keelson_types::apps::v1::{Deployment, DeploymentSpec, ReplicaSet, ReplicaSetMut};
use keelson_types::core::v1::{Pod, PodTemplateSpecMut};
use keelson_types::meta::v1::{LabelSelectorMut, OwnerReference};
use keelson_types::view::{Editor, View};

use super::{create, dependents, revisions, share, template};
use crate::pretend::agent::{Agent, DEPLOYMENTS, PODS, REPLICA_SETS};
use crate::pretend::ownership::controller_of;
use crate::pretend::status::is_deleting;
use crate::pretend::wiring::{Duty, Wiring};
use crate::queue::Loop;

const HASH_LABEL: &str = "pod-template-hash";
const REVISION: &str = "deployment.kubernetes.io/revision";

pub(in crate::pretend) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    // Recreate waits for the old Pods to be gone, which no ReplicaSet's status tells.
    let wiring = Wiring::new(registry, "deployment", DEPLOYMENTS)?.watch(PODS, |agent, change| {
        if change.after().is_none_or(|pod| pod.lifecycle().is_deleting()) {
            agent.wake_stalled();
        }
    })?;
    Ok(wiring.owning(REPLICA_SETS)?.run(Deployments))
}

struct Deployments;

struct Rollout<'a> {
    agent: &'a Agent,
    deployment: &'a Value,
    /// The ReplicaSet of the present template.
    new: Option<Value>,
    /// The oldest first.
    old: Vec<Value>,
}

impl Duty for Deployments {
    async fn perform(&self, agent: &Agent, deployment: &Value) -> Result<(), Status> {
        if is_deleting(deployment) {
            return Ok(());
        }
        let mut old = dependents(agent, deployment, REPLICA_SETS).await?;
        old.sort_by_key(revision);
        let new = position_of_template(deployment, &old).map(|index| old.remove(index));
        let mut rollout = Rollout { agent, deployment, new, old };
        let spec = rollout.spec();
        let outcome = if spec.paused().get() {
            rollout.only_scale().await
        } else if spec.strategy().r#type() == "Recreate" {
            rollout.recreate().await
        } else {
            rollout.roll().await
        };
        if outcome.as_ref().is_err_and(|status| status.reason == Reason::Conflict) {
            return outcome;
        }
        if rollout.is_complete() || spec.paused().get() {
            let unused = rollout.old.iter().filter(|set| size(set) == 0).collect();
            revisions::trim(agent, deployment, unused).await?;
        }
        agent.report(deployment, |revised| rollout.report(revised)).await.and(outcome)
    }
}

impl<'a> Rollout<'a> {
    fn spec(&self) -> DeploymentSpec<'a> {
        Deployment::new(self.deployment).spec()
    }

    fn sets(&self) -> impl Iterator<Item = &Value> {
        self.old.iter().chain(&self.new)
    }

    /// How many Pods there may be above the wanted number, and how many of that may be unavailable.
    fn leeway(&self) -> (i64, i64) {
        let (replicas, rolling) = (self.spec().replicas().get(), self.spec().strategy().rolling_update());
        let surge = share(rolling.max_surge(), replicas, true);
        let unavailable = share(rolling.max_unavailable(), replicas, false);
        (surge, unavailable.max(i64::from(rolling.is_set() && surge == 0)).min(replicas))
    }

    async fn roll(&mut self) -> Result<(), Status> {
        let (replicas, (surge, unavailable)) = (self.spec().replicas().get(), self.leeway());
        let room = replicas + surge - self.sets().map(size).sum::<i64>();
        self.scale_new(replicas.min(self.new.as_ref().map_or(0, wanted) + room.max(0))).await?;

        let staying = self.old.iter().map(wanted).sum::<i64>() + self.new.as_ref().map_or(0, available);
        let mut spare = (staying - (replicas - unavailable)).max(0);
        let mut sizes: Vec<_> = self.old.iter().map(wanted).collect();
        // The Pods that serve nobody go first.
        for spares_available in [true, false] {
            for (set, size) in self.old.iter().zip(&mut sizes) {
                let removed = spare.min(*size - if spares_available { available(set) } else { 0 });
                (*size, spare) = (*size - removed, spare - removed);
            }
        }
        self.scale_old(sizes).await
    }

    async fn recreate(&mut self) -> Result<(), Status> {
        self.scale_old(vec![0; self.old.len()]).await?;
        if self.old.iter().any(|set| size(set) > 0) || self.has_old_pods() {
            return Ok(());
        }
        self.scale_new(self.spec().replicas().get()).await
    }

    /// In the middle of a rollout it does nothing.
    async fn only_scale(&mut self) -> Result<(), Status> {
        let (agent, replicas) = (self.agent, self.spec().replicas().get());
        let mut sets: Vec<_> = self.old.iter_mut().chain(&mut self.new).collect();
        if sets.iter().any(|set| wanted(set) > 0) {
            sets.retain(|set| wanted(set) > 0);
        } else {
            sets.drain(..sets.len().saturating_sub(1));
        }
        if sets.len() == 1 || replicas == 0 {
            for set in sets {
                *set = scale(agent, set, replicas).await?;
            }
        }
        Ok(())
    }

    fn has_old_pods(&self) -> bool {
        if self.old.is_empty() {
            return false;
        }
        self.agent.await_change(self.deployment);
        let is_old = |owner: Value| {
            self.old.iter().any(|set| metadata(set).uid().same_as(&OwnerReference::new(&owner).uid()))
        };
        let mut pods = self.agent.lookup(PODS).in_namespace(metadata(self.deployment).namespace().get());
        pods.any(|pod| controller_of(&pod).is_some_and(is_old) && !has_finished(Pod::new(&pod.to_value())))
    }

    async fn scale_old(&mut self, sizes: Vec<i64>) -> Result<(), Status> {
        for (set, size) in self.old.iter_mut().zip(sizes) {
            *set = scale(self.agent, set, size).await?;
        }
        Ok(())
    }

    /// Also creates it, or makes it the latest revision again.
    async fn scale_new(&mut self, size: i64) -> Result<(), Status> {
        let (deployment, spec) = (self.deployment, self.spec());
        let number =
            self.old.last().map_or(0, revision).saturating_add(1).max(self.new.as_ref().map_or(0, revision));
        let (replicas, surge) = (spec.replicas().get(), self.leeway().0);
        let own = [
            (REVISION, number),
            ("deployment.kubernetes.io/desired-replicas", replicas),
            ("deployment.kubernetes.io/max-replicas", replicas + surge),
        ];
        let update = |set: &mut Value| {
            let about = metadata_mut(set);
            revisions::inherited(deployment).for_each(|(key, text)| about.annotations().insert(key, text));
            own.iter().for_each(|(key, number)| about.annotations().insert(*key, number.to_string()));
            let set = ReplicaSetMut::new(set).spec().ensure();
            set.replicas().set(size);
            set.min_ready_seconds().copy_from(spec.min_ready_seconds());
        };
        self.new = Some(match &self.new {
            Some(set) => self.agent.revise(set, update).await?,
            None => {
                let mut set = new_set(self.agent, deployment)?;
                update(&mut set);
                create(self.agent, deployment, REPLICA_SETS, set).await?
            }
        });
        Ok(())
    }
}

/// By name too, since a webhook may have changed the ReplicaSet's template.
fn position_of_template(deployment: &Value, sets: &[Value]) -> Option<usize> {
    let unlabelled = |owner: &Value| {
        let mut template = Value::from(template(owner).value());
        PodTemplateSpecMut::new(&mut template).metadata().ensure().labels().remove(HASH_LABEL);
        template
    };
    let ours = unlabelled(deployment);
    let named = |(name, _): (String, _)| sets.iter().position(|set| metadata(set).name() == name.as_str());
    sets.iter()
        .position(|set| unlabelled(set) == ours)
        .or_else(|| revisions::names(deployment).find_map(named))
}

fn new_set(agent: &Agent, deployment: &Value) -> Result<Value, Status> {
    let mut set = revisions::new_record(agent, deployment, REPLICA_SETS, HASH_LABEL)?;
    let (labels, spec) = (metadata(&set).labels(), Deployment::new(deployment).spec());
    let (mut selector, mut template) =
        (Value::from(spec.selector().value()), Value::from(spec.template().value()));
    LabelSelectorMut::new(&mut selector).match_labels().insert(HASH_LABEL, labels.get(HASH_LABEL));
    PodTemplateSpecMut::new(&mut template).metadata().ensure().labels().copy_from(labels);
    ReplicaSetMut::new(&mut set).spec().set(value!({"selector": selector, "template": template}));
    Ok(set)
}

async fn scale(agent: &Agent, set: &Value, size: i64) -> Result<Value, Status> {
    agent.revise(set, |set| ReplicaSetMut::new(set).spec().ensure().replicas().set(size)).await
}

fn revision(set: &Value) -> i64 {
    metadata(set).annotations().get(REVISION).and_then(|text| text.parse().ok()).unwrap_or_default()
}

fn wanted(set: &Value) -> i64 {
    ReplicaSet::new(set).spec().replicas().get()
}

/// The most Pods that it has or is about to have.
fn size(set: &Value) -> i64 {
    wanted(set).max(ReplicaSet::new(set).status().replicas().get())
}

/// Without those that are about to go.
fn available(set: &Value) -> i64 {
    wanted(set).min(ReplicaSet::new(set).status().available_replicas().get())
}
