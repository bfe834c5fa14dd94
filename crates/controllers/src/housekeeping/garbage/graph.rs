//! The dependents of each owner. The other direction is in the objects themselves.

use std::collections::{HashMap, HashSet};

use keelson_object::Str;
use parking_lot::Mutex;

use super::owner::Reference;
use crate::target::Target;

/// By UID, the owners that have dependents.
#[derive(Default)]
pub(super) struct Graph(Mutex<HashMap<Str, Owner>>);

#[derive(Default)]
struct Owner {
    /// Each, and whether it blocks the owner's deletion.
    dependents: HashMap<Target, bool>,
    was_deleted: bool,
}

impl Graph {
    pub(super) fn replace(&self, dependent: &Target, old: &[Reference], new: &[Reference]) {
        let mut owners = self.0.lock();
        for reference in old {
            if let Some(owner) = owners.get_mut(&reference.uid) {
                owner.dependents.remove(dependent);
                if owner.dependents.is_empty() {
                    owners.remove(&reference.uid);
                }
            }
        }
        for reference in new {
            let owner = owners.entry(reference.uid.clone()).or_default();
            *owner.dependents.entry(dependent.clone()).or_default() |= reference.blocks;
        }
    }

    pub(super) fn note_deletion(&self, owner: &str) {
        if let Some(owner) = self.0.lock().get_mut(owner) {
            owner.was_deleted = true;
        }
    }

    pub(super) fn saw_deletion(&self, owner: &str) -> bool {
        self.0.lock().get(owner).is_some_and(|owner| owner.was_deleted)
    }

    pub(super) fn dependents(&self, owner: &str) -> Vec<Target> {
        self.0.lock().get(owner).into_iter().flat_map(|owner| owner.dependents.keys()).cloned().collect()
    }

    pub(super) fn has_dependents(&self, owner: &str) -> bool {
        self.0.lock().contains_key(owner)
    }

    pub(super) fn has_blocker(&self, owner: &str, excused: &HashSet<Target>) -> bool {
        let blocks = |(dependent, blocks): (&Target, &bool)| *blocks && !excused.contains(dependent);
        self.0.lock().get(owner).is_some_and(|owner| owner.dependents.iter().any(blocks))
    }
}
