//! Lets deleted PersistentVolumes and their claims go, once they are no longer in use.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use keelson_kinds::Resource;
use keelson_object::{Status, Str, Value};
use keelson_registry::{Filter, Registry, Stored};
use keelson_types::core::v1::{PersistentVolume, Pod};
use keelson_types::meta::v1::ObjectMeta;
use keelson_types::view::View;
use parking_lot::Mutex;

use crate::queue::{Controller, Loop, Queue, rest};
use crate::target::{Target, is_held_by};

const VOLUME_FINALIZER: &str = "kubernetes.io/pv-protection";
const CLAIM_FINALIZER: &str = "kubernetes.io/pvc-protection";

pub(super) fn volumes(registry: &Registry) -> Result<Loop, Status> {
    let volumes = registry.objects().catalog().require("", "persistentvolumes")?;
    let queue = Arc::new(Queue::new(registry, "pvprotection"));
    let observer = registry.objects().observe(volumes, {
        let (queue, volumes) = (queue.clone(), volumes.clone());
        move |change| {
            if change.after().is_some_and(|volume| is_held_by(&volume, VOLUME_FINALIZER)) {
                queue.add(Target::changed(&volumes, change));
            }
        }
    })?;
    Ok(queue.drive(Arc::new(Volumes(registry.clone())), vec![observer]))
}

struct Volumes(Registry);

impl Controller for Volumes {
    async fn reconcile(&self, target: &Target) -> Result<(), Status> {
        if let Some(volume) = target.get(self.0.objects())
            && is_held_by(&volume, VOLUME_FINALIZER)
            && PersistentVolume::new(&volume.to_value()).status().phase() != "Bound"
        {
            target.release(&self.0, &volume, VOLUME_FINALIZER).await?;
        }
        Ok(())
    }
}

/// The unit of work is all the claims of a namespace, which share one pass over its Pods.
pub(super) fn claims(registry: &Registry) -> Result<Loop, Status> {
    let (objects, queue) = (registry.objects(), Arc::new(Queue::new(registry, "pvcprotection")));
    let (claims, pods) =
        (objects.catalog().require("", "persistentvolumeclaims")?, objects.catalog().require("", "pods")?);
    let controller =
        Arc::new(Claims { registry: registry.clone(), pods: pods.clone(), waiting: Mutex::default() });
    let visit = {
        let (queue, claims) = (queue.clone(), claims.clone());
        move |namespace: &str| queue.add(Target::new(&claims, namespace, ""))
    };
    let observers = vec![
        objects.observe(claims, {
            let visit = visit.clone();
            move |change| {
                if change.after().is_some_and(|claim| is_held_by(&claim, CLAIM_FINALIZER)) {
                    visit(change.namespace());
                }
            }
        })?,
        objects.observe(pods, {
            let controller = controller.clone();
            move |change| {
                let is_awaited = controller.waiting.lock().contains(change.namespace());
                if is_awaited && change.after().is_none_or(|pod| pod.lifecycle().is_deleting()) {
                    visit(change.namespace());
                }
            }
        })?,
    ];
    Ok(queue.drive(controller, observers))
}

struct Claims {
    registry: Registry,
    pods: Arc<Resource>,
    /// The namespaces in which a claim waits for Pods to go.
    waiting: Mutex<HashSet<Str>>,
}

impl Controller for Claims {
    async fn reconcile(&self, target: &Target) -> Result<(), Status> {
        // No Pod that uses a claim may be overlooked.
        let objects = self.registry.objects();
        objects.catch_up().await?;
        objects.check_readable(objects.catalog().require("", "pods")?, &target.namespace, "")?;
        let within = |resource| objects.list(resource, Filter::in_namespace(target.namespace.clone()));
        let held = within(&target.resource).filter(|claim| is_held_by(claim, CLAIM_FINALIZER));
        let mut unused: HashMap<String, Stored> = held.map(|claim| (claim.name().into(), claim)).collect();
        let (held, mut looked_at) = (unused.len(), 0);

        // Before the Pods are read, so that none can go unnoticed.
        self.waiting.lock().insert(target.namespace.clone());
        let mut scheduled = within(&self.pods).filter(|pod| !pod.field("spec.nodeName").is_empty());
        while !unused.is_empty()
            && let Some(pod) = scheduled.next()
        {
            strike_out_used(&mut unused, &pod.to_value());
            looked_at += 1;
            tokio::task::coop::consume_budget().await;
        }
        if unused.len() == held {
            self.waiting.lock().remove(&target.namespace);
        }

        let mut outcome = Ok(());
        for (name, claim) in &unused {
            let target = Target::new(&target.resource, &target.namespace, name);
            outcome = outcome.and(target.release(&self.registry, claim, CLAIM_FINALIZER).await);
        }
        rest(looked_at).await;
        outcome
    }
}

fn strike_out_used(claims: &mut HashMap<String, Stored>, pod: &Value) {
    let (metadata, spec) = (Pod::new(pod).metadata(), Pod::new(pod).spec());
    // Such a Pod may be waiting for its own claims to go, in a foreground deletion.
    let has_stopped =
        metadata.deletion_timestamp().is_set() && metadata.deletion_grace_period_seconds().get() == 0;
    let is_own = |claim: &Stored| {
        ObjectMeta::new(&claim.metadata())
            .owner_references()
            .iter()
            .any(|owner| owner.uid().same_as(&metadata.uid()))
    };
    for volume in spec.volumes().iter() {
        claims.remove(volume.persistent_volume_claim().claim_name().get());
        if volume.ephemeral().is_set() && !has_stopped {
            let name = format!("{}-{}", metadata.name().get(), volume.name().get());
            if claims.get(&name).is_some_and(is_own) {
                claims.remove(&name);
            }
        }
    }
}
