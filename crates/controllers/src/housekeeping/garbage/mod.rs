//! The garbage collector: deletes objects whose owners are gone, and serves the finalizers with
//! which an owner waits for its dependents to be deleted or orphaned.

mod graph;
mod owner;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use graph::Graph;
use keelson_kinds::Resource;
use keelson_object::{Status, Str, Value};
use keelson_registry::{Change, DeleteOptions, Preconditions, Propagation, Registry, Stored, metadata_mut};
use owner::{Fate, Reference, awaited_propagation, requested_propagation};
use parking_lot::Mutex;

use crate::queue::{CONCURRENCY, Controller, Loop, Queue};
use crate::target::{Target, amend, observe_all};

pub(super) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    let (objects, queue) = (registry.objects(), Arc::new(Queue::new(registry, "garbage_collector")));
    let collector = Arc::new(Collector {
        registry: registry.clone(),
        queue: queue.clone(),
        graph: Graph::default(),
        waiting_owners: Mutex::default(),
        of_unserved_owners: Mutex::default(),
    });
    let mut observers = Vec::new();
    // Every owner is watched before any dependent is checked, so no deletion falls between the two.
    for notice in [Collector::owner_changed, Collector::dependent_changed] {
        let collector = collector.clone();
        let is_collected = |it: &Resource| it.custom().is_some() || !it.rules.behaviour().ignores_propagation;
        let view = move |resource: &Arc<Resource>, change: &Change<'_>| notice(&collector, resource, change);
        observers.extend(observe_all(objects, is_collected, view)?);
    }
    let recheck = collector.clone();
    observers.push(objects.observe(objects.catalog().definitions()?, move |_| {
        recheck.of_unserved_owners.lock().drain().for_each(|dependent| recheck.queue.add(dependent));
    })?);
    Ok(queue.drive(collector, observers))
}

struct Collector {
    registry: Registry,
    queue: Arc<Queue>,
    graph: Graph,
    /// By UID, those that have been deleted in the foreground.
    waiting_owners: Mutex<HashMap<Str, Target>>,
    /// They are looked at again when a definition changes.
    of_unserved_owners: Mutex<HashSet<Target>>,
}

impl Controller for Collector {
    async fn reconcile(&self, target: &Target) -> Result<(), Status> {
        // An owner must not be taken for gone because etcd is being reloaded, or another cluster holds it.
        self.registry.objects().catch_up().await?;
        let Some(stored) = target.get(self.registry.objects()) else { return Ok(()) };
        match awaited_propagation(&stored) {
            Some(Propagation::Orphan) => {
                self.orphan_dependents(stored.lifecycle().uid()).await?;
                target.release(&self.registry, &stored, Propagation::ORPHAN).await
            }
            Some(_) if self.is_blocked(&stored) => Ok(()),
            Some(_) => target.release(&self.registry, &stored, Propagation::FOREGROUND).await,
            None if stored.lifecycle().is_deleting() => Ok(()),
            None => self.collect(target, &stored).await,
        }
    }
}

impl Collector {
    fn owner_changed(&self, resource: &Arc<Resource>, change: &Change<'_>) {
        let (before, after) = (change.before(), change.after());
        let [was_awaited, awaited] =
            [&before, &after].map(|owner| owner.as_ref().and_then(awaited_propagation));
        if after.is_some() && awaited == was_awaited {
            return;
        }
        let Some(owner) = after.as_ref().or(before.as_ref()) else { return };
        let (uid, target) = (owner.lifecycle().uid(), Target::changed(resource, change));
        let is_waiting = awaited == Some(Propagation::Foreground);
        if is_waiting {
            self.waiting_owners.lock().insert(uid.into(), target.clone());
        } else {
            self.waiting_owners.lock().remove(uid);
        }
        if awaited.is_some() {
            self.queue.add(target);
        }
        if after.is_none() {
            self.graph.note_deletion(uid);
        }
        if is_waiting || after.is_none() {
            self.graph.dependents(uid).into_iter().for_each(|dependent| self.queue.add(dependent));
        }
    }

    fn dependent_changed(&self, resource: &Arc<Resource>, change: &Change<'_>) {
        let versions = [change.before(), change.after()];
        let [old, new] = versions
            .each_ref()
            .map(|version| version.iter().flat_map(|stored| stored.lifecycle().owner_references()));
        if old.eq(new) {
            return;
        }
        let dependent = Target::changed(resource, change);
        let [old, new] =
            versions.map(|version| version.map(|stored| Reference::all(&stored)).unwrap_or_default());
        self.graph.replace(&dependent, &old, &new);
        self.of_unserved_owners.lock().remove(&dependent);

        // By UID alone, since that is all that it takes to block an owner.
        for owner in
            old.iter().filter_map(|reference| self.waiting_owners.lock().get(&reference.uid).cloned())
        {
            self.queue.add(owner);
        }
        let fate = |reference: &Reference| reference.fate(self.registry.objects(), change.namespace());
        if new.iter().any(|reference| !matches!(fate(reference), Fate::Stays)) {
            self.queue.add(dependent);
        }
    }

    /// Deletes an object that has lost all of its owners. One that has lost only some forgets those.
    async fn collect(&self, target: &Target, stored: &Stored) -> Result<(), Status> {
        let (mut lost, mut has_owner, mut is_awaited) = (HashSet::new(), false, false);
        let references = Reference::all(stored);
        for reference in &references {
            match reference.fate(self.registry.objects(), stored.namespace()) {
                Fate::Stays => has_owner = true,
                // The last instances of a definition go just before their kind does.
                Fate::NotServed if !self.graph.saw_deletion(&reference.uid) => {
                    has_owner = true;
                    self.of_unserved_owners.lock().insert(target.clone());
                }
                fate => {
                    is_awaited |= matches!(fate, Fate::Waiting(..));
                    lost.insert(reference.uid.as_str());
                }
            }
        }
        if lost.is_empty() {
            return Ok(());
        }
        if has_owner {
            return amend(&self.registry, stored, |object| disown(object, |uid| lost.contains(uid))).await;
        }
        let uid = stored.lifecycle().uid();
        let propagation = if is_awaited && self.graph.has_dependents(uid) {
            Propagation::Foreground
        } else {
            requested_propagation(stored).unwrap_or(Propagation::Background)
        };
        // The revision matters: the object may have been adopted or orphaned since it was read.
        let preconditions = Preconditions {
            uid: Some(uid.into()),
            resource_version: Some(stored.revision().to_string().into()),
        };
        let options =
            DeleteOptions { preconditions, propagation: Some(propagation), ..DeleteOptions::default() };
        target.delete(&self.registry, &options).await
    }

    async fn orphan_dependents(&self, owner: &str) -> Result<(), Status> {
        let orphan = async |dependent: Target| match dependent.get(self.registry.objects()) {
            Some(stored) => amend(&self.registry, &stored, |object| disown(object, |uid| uid == owner)).await,
            None => Ok(()),
        };
        let dependents = stream::iter(self.graph.dependents(owner)).map(Ok);
        dependents.try_for_each_concurrent(CONCURRENCY, &orphan).await
    }

    /// Whether a dependent that blocks the owner's deletion remains. One that in turn waits for the
    /// owner does not count, or neither would ever go.
    fn is_blocked(&self, owner: &Stored) -> bool {
        let uid = owner.lifecycle().uid();
        self.graph.has_blocker(uid, &HashSet::new()) && self.graph.has_blocker(uid, &self.waiting_for(owner))
    }

    /// Every object whose deletion is blocked by this one, directly or not.
    fn waiting_for(&self, object: &Stored) -> HashSet<Target> {
        let (mut waiting, mut unexplored) = (HashSet::new(), vec![object.clone()]);
        while let Some(stored) = unexplored.pop() {
            for reference in Reference::all(&stored).iter().filter(|reference| reference.blocks) {
                if let Fate::Waiting(target, owner) =
                    reference.fate(self.registry.objects(), stored.namespace())
                    && waiting.insert(target)
                {
                    unexplored.push(owner);
                }
            }
        }
        waiting
    }
}

/// Takes out the references to some owners.
fn disown(object: &mut Value, is_lost: impl Fn(&str) -> bool) {
    metadata_mut(object).owner_references().retain(|reference| !is_lost(reference.uid().get()));
}
