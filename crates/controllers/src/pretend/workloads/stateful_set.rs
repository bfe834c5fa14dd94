//! StatefulSets: numbered Pods, each with its own claims, which come, go and are updated in order.

use std::collections::BTreeMap;
use std::ops::Range;

use keelson_kinds::has_finished;
use keelson_object::{Status, Value, value};
use keelson_registry::{Registry, metadata, metadata_mut};
use keelson_types::apps::v1::{StatefulSet, StatefulSetMut, StatefulSetSpec};
use keelson_types::core::v1::{PersistentVolumeClaim, Pod, PodMut};
use keelson_types::view::{Editor, View};

use super::revisions::{History, POD_LABEL, REVISIONS, recorded};
use super::{BURST, count_where, create, delete_all, dependents, is_available, is_ready, new_pod, pod_owner};
use crate::pretend::agent::{Agent, CLAIMS, PODS, STATEFUL_SETS};
use crate::pretend::ownership::controlled_by;
use crate::pretend::status::{count, is_deleting};
use crate::pretend::wiring::Duty;
use crate::queue::Loop;

pub(in crate::pretend) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    let wiring = pod_owner(registry, "statefulset", STATEFUL_SETS)?;
    Ok(wiring.owning(REVISIONS)?.retrying_on(&[CLAIMS])?.run(StatefulSets))
}

struct StatefulSets;

struct Members<'a> {
    agent: &'a Agent,
    set: &'a Value,
    /// By ordinal.
    pods: BTreeMap<i64, &'a Value>,
    /// The revision that all had before the update began, and the one that it leads to.
    current: &'a Value,
    latest: &'a Value,
}

impl Duty for StatefulSets {
    async fn perform(&self, agent: &Agent, set: &Value) -> Result<(), Status> {
        if is_deleting(set) {
            return Ok(());
        }
        let history = History::of(agent, set, "controller.kubernetes.io/hash").await?;
        let mut pods = dependents(agent, set, PODS).await?;
        pods.retain(|pod| ordinal(set, pod).is_some());
        let (spec, latest) = (StatefulSet::new(set).spec(), &history.latest);
        let is_updated = |pod: &Value| is_ready(pod) && is_of(pod, latest);
        let is_complete = [count(&pods), count_where(&pods, is_updated)] == [spec.replicas().get(); 2];
        let named = StatefulSet::new(set).status().current_revision();
        let current = history.earlier.iter().find(|it| !is_complete && metadata(it).name().same_as(&named));
        let current = current.unwrap_or(latest);

        let by_ordinal = pods.iter().filter_map(|pod| Some((ordinal(set, pod)?, pod))).collect();
        let outcome = Members { agent, set, pods: by_ordinal, current, latest }.advance().await;
        history.trim(agent, set, |it| it == current || pods.iter().any(|pod| is_of(pod, it))).await?;

        let report = |revised: &mut Value| {
            let made_from = |revision| count_where(&pods, |pod| !is_deleting(pod) && is_of(pod, revision));
            let status = StatefulSetMut::new(revised).status().ensure();
            status.observed_generation().copy_from(metadata(set).generation());
            status.collision_count().or_default(0);
            status.replicas().set(count(&pods));
            status.ready_replicas().set(count_where(&pods, is_ready));
            status.available_replicas().set(count_where(&pods, |pod| is_available(agent, set, pod)));
            status.current_revision().copy_from(metadata(current).name());
            status.current_replicas().set(made_from(current));
            status.update_revision().copy_from(metadata(latest).name());
            status.updated_replicas().set(made_from(latest));
        };
        agent.report(set, report).await.and(outcome)
    }
}

impl<'a> Members<'a> {
    fn spec(&self) -> StatefulSetSpec<'a> {
        StatefulSet::new(self.set).spec()
    }

    fn ordinals(&self) -> Range<i64> {
        let first = self.spec().ordinals().start().get();
        first..first + self.spec().replicas().get()
    }

    /// The lowest ordinal that an update reaches.
    fn partition(&self) -> i64 {
        self.ordinals().start + self.spec().update_strategy().rolling_update().partition().get()
    }

    /// Creates what is missing, then deletes what is beyond the count, then updates from the top.
    async fn advance(&self) -> Result<(), Status> {
        let (agent, ordinals) = (self.agent, self.ordinals());
        let is_ordered = self.spec().pod_management_policy() != "Parallel";
        let mut created = 0;
        for ordinal in ordinals.clone() {
            let pod = self.pods.get(&ordinal).copied();
            let has_claims = self.furnish(ordinal).await?;
            match pod {
                Some(pod) if has_finished(Pod::new(pod)) => delete_all(agent, &[pod]).await?,
                Some(_) => {}
                None if has_claims => drop(create(agent, self.set, PODS, self.new_pod(ordinal)).await?),
                None => {}
            }
            created += usize::from(pod.is_none());
            if created == BURST || (is_ordered && !self.is_available(ordinal)) {
                return Ok(());
            }
        }

        for (ordinal, pod) in self.pods.iter().rev() {
            if !ordinals.contains(ordinal) {
                self.retire(*ordinal, pod).await?;
                if is_ordered {
                    return Ok(());
                }
            }
        }

        let is_done = |ordinal: &i64| {
            self.is_available(*ordinal) && self.pods.get(ordinal).is_some_and(|pod| is_of(pod, self.latest))
        };
        let next = (self.partition()..ordinals.end).rev().find(|ordinal| !is_done(ordinal));
        match next.and_then(|ordinal| self.pods.get(&ordinal)) {
            Some(pod) if self.spec().update_strategy().r#type() != "OnDelete" && !is_of(pod, self.latest) => {
                delete_all(agent, &[pod]).await
            }
            _ => Ok(()),
        }
    }

    fn is_available(&self, ordinal: i64) -> bool {
        self.pods.get(&ordinal).is_some_and(|pod| is_available(self.agent, self.set, pod))
    }

    /// Makes one Pod's claims, and has the set own them if they are to go with it. It tells whether all can
    /// be used.
    async fn furnish(&self, ordinal: i64) -> Result<bool, Status> {
        let (agent, about) = (self.agent, metadata(self.set));
        let go_with_set = self.spec().persistent_volume_claim_retention_policy().when_deleted() == "Delete";
        let set_owner = |claim: &mut Value| {
            let is_owned = metadata(claim).owner_references().iter().any(|it| it.uid().same_as(&about.uid()));
            if !go_with_set {
                metadata_mut(claim).owner_references().retain(|owner| !owner.uid().same_as(&about.uid()));
            } else if !is_owned {
                metadata_mut(claim).owner_references().push(controlled_by(self.set));
            }
        };
        for template in self.spec().volume_claim_templates().items() {
            let name = self.claim_name(template, ordinal);
            if !self.pods.contains_key(&ordinal) {
                agent.await_change(self.set);
            }
            match agent.lookup(CLAIMS).value(about.namespace().get(), &name) {
                Some(claim) if is_deleting(&claim) => return Ok(false),
                Some(claim) => drop(agent.revise(&claim, set_owner).await?),
                None if self.pods.contains_key(&ordinal) => {}
                None => {
                    let mut claim = self.new_claim(template, &name);
                    set_owner(&mut claim);
                    create(agent, self.set, CLAIMS, claim).await?;
                }
            }
        }
        Ok(true)
    }

    async fn retire(&self, ordinal: i64, pod: &Value) -> Result<(), Status> {
        if self.spec().persistent_volume_claim_retention_policy().when_scaled() == "Delete" {
            for template in self.spec().volume_claim_templates().items() {
                let name = self.claim_name(template, ordinal);
                if let Some(claim) = self.agent.lookup(CLAIMS).value(metadata(pod).namespace().get(), &name) {
                    delete_all(self.agent, &[&claim]).await?;
                }
            }
        }
        delete_all(self.agent, &[pod]).await
    }

    fn claim_name(&self, template: &Value, ordinal: i64) -> String {
        format!("{}-{}-{ordinal}", metadata(template).name(), metadata(self.set).name())
    }

    fn new_claim(&self, template: &Value, name: &str) -> Value {
        let given = PersistentVolumeClaim::new(template);
        let mut claim = value!({"metadata": given.metadata().value(), "spec": given.spec().value()});
        let about = metadata_mut(&mut claim);
        about.namespace().copy_from(metadata(self.set).namespace());
        about.name().set(name);
        self.spec()
            .selector()
            .match_labels()
            .strings()
            .for_each(|(key, value)| about.labels().insert(key, value));
        claim
    }

    fn new_pod(&self, ordinal: i64) -> Value {
        let revision = if ordinal < self.partition() { self.current } else { self.latest };
        let name = format!("{}-{ordinal}", metadata(self.set).name());
        let mut pod = new_pod(self.set, View::new(&recorded(revision)));
        let about = metadata_mut(&mut pod);
        about.name().set(&name);
        about.labels().insert(POD_LABEL, metadata(revision).name().get());
        about.labels().insert("statefulset.kubernetes.io/pod-name", &name);
        about.labels().insert("apps.kubernetes.io/pod-index", ordinal.to_string());

        let spec = PodMut::new(&mut pod).spec().ensure();
        spec.hostname().set(name);
        spec.subdomain().copy_from(self.spec().service_name());
        for template in self.spec().volume_claim_templates().items() {
            let (volume, claim) = (metadata(template).name().get(), self.claim_name(template, ordinal));
            spec.volumes().retain(|other| other.name() != volume);
            spec.volumes().push(value!({"name": volume, "persistentVolumeClaim": {"claimName": claim}}));
        }
        pod
    }
}

fn ordinal(set: &Value, pod: &Value) -> Option<i64> {
    let (owner, number) = metadata(pod).name().get().rsplit_once('-')?;
    number.parse().ok().filter(|ordinal: &i64| metadata(set).name() == owner && ordinal.to_string() == number)
}

fn is_of(pod: &Value, revision: &Value) -> bool {
    metadata(pod).labels().get(POD_LABEL) == metadata(revision).name().option()
}
