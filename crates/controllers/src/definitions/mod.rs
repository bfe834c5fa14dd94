//! What CustomResourceDefinitions need beyond their own writes: names that another has given up, a
//! status that a crash cut short, and the removal of their instances.

mod api_services;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use keelson_object::{Status, Str};
use keelson_registry::{Change, Registry, Subscription};
use parking_lot::Mutex;

use crate::queue::{Controller, Loop, Queue, rest};
use crate::target::{Target, defined_by};

pub(crate) fn prepare(registry: &Registry) -> Result<[Loop; 2], Status> {
    let (objects, queue) = (registry.objects(), Arc::new(Queue::new(registry, "crd_keeper")));
    let keeper = Arc::new(Keeper {
        registry: registry.clone(),
        queue: queue.clone(),
        contenders: Mutex::default(),
        clearing: Mutex::default(),
    });
    let (definitions, observer) = (objects.catalog().definitions()?.clone(), keeper.clone());
    let observer = objects.observe(objects.catalog().definitions()?, move |change| {
        observer.changed(Target::changed(&definitions, change), change);
    })?;
    Ok([queue.drive(keeper, vec![observer]), api_services::prepare(registry)?])
}

struct Keeper {
    registry: Registry,
    queue: Arc<Queue>,
    /// The definitions that may lack a name, and wait for another to give it up.
    contenders: Mutex<HashSet<Target>>,
    /// The observer of each deleted definition's instances.
    clearing: Mutex<HashMap<Str, Subscription>>,
}

impl Controller for Keeper {
    async fn reconcile(&self, target: &Target) -> Result<(), Status> {
        // Noted first, so that no name is given up between the look and the note.
        self.contenders.lock().insert(target.clone());
        if self.registry.settle_definition(&target.name).await? {
            self.contenders.lock().remove(target);
        }
        match self.registry.clear_definition(&target.name).await? {
            0 => {}
            remaining => rest(remaining).await,
        }
        Ok(())
    }
}

impl Keeper {
    fn changed(&self, target: Target, change: &Change<'_>) {
        let group = |target: &Target| target.name.split_once('.').map(|(_, group)| Str::from(group));
        for rival in self.contenders.lock().iter().filter(|rival| group(rival) == group(&target)) {
            self.queue.add(rival.clone());
        }
        let objects = self.registry.objects();
        let is_deleting = change.after().is_some_and(|definition| definition.lifecycle().is_deleting());
        let mut clearing = self.clearing.lock();
        match defined_by(objects, &target.name).filter(|_| is_deleting) {
            None => drop(clearing.remove(&target.name)),
            Some(_) if clearing.contains_key(&target.name) => {}
            Some(resource) => {
                let (queue, held) = (self.queue.clone(), target.clone());
                let observer = objects.observe(&resource, move |instance| {
                    if instance.after().is_none() {
                        queue.add(held.clone());
                    }
                });
                clearing.extend(observer.map(|observer| (target.name.clone(), observer)));
            }
        }
        self.queue.add(target);
    }
}
