//! The dependents of each owner. The other direction is in the objects themselves.

use std::collections::{HashMap, HashSet};

use keelson_object::Str;
use parking_lot::Mutex;

use super::owner::Reference;
use crate::target::Target;

/// By the owner's UID, each dependent and whether it blocks the owner's deletion.
#[derive(Default)]
pub(super) struct Graph(Mutex<HashMap<Str, HashMap<Target, bool>>>);

impl Graph {
    pub(super) fn replace(&self, dependent: &Target, old: &[Reference], new: &[Reference]) {
        let mut owners = self.0.lock();
        for reference in old {
            if let Some(dependents) = owners.get_mut(&reference.uid) {
                dependents.remove(dependent);
                if dependents.is_empty() {
                    owners.remove(&reference.uid);
                }
            }
        }
        for reference in new {
            *owners.entry(reference.uid.clone()).or_default().entry(dependent.clone()).or_default() |=
                reference.blocks;
        }
    }

    pub(super) fn dependents(&self, owner: &str) -> Vec<Target> {
        self.0.lock().get(owner).into_iter().flat_map(HashMap::keys).cloned().collect()
    }

    pub(super) fn has_dependents(&self, owner: &str) -> bool {
        self.0.lock().contains_key(owner)
    }

    pub(super) fn has_blocker(&self, owner: &str, excused: &HashSet<Target>) -> bool {
        self.0
            .lock()
            .get(owner)
            .into_iter()
            .flatten()
            .any(|(dependent, blocks)| *blocks && !excused.contains(dependent))
    }
}
