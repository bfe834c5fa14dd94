//! Owner references, and what has become of the owners that they name.

use keelson_kinds::Storage;
use keelson_object::{Str, Value, protobuf};
use keelson_registry::{Objects, Propagation, Stored};
use keelson_types::meta::v1::{OWNER_REFERENCE, OwnerReference};
use keelson_types::view::View;

use crate::target::Target;

pub(super) struct Reference {
    pub(super) uid: Str,
    pub(super) blocks: bool,
    whole: Value,
}

pub(super) enum Fate {
    /// It exists, or there is no telling.
    Stays,
    /// Its kind may come back, and nothing is deleted on a guess.
    NotServed,
    /// It has been deleted in the foreground, and waits for its dependents to go.
    Waiting(Target, Stored),
    Gone,
}

impl Reference {
    pub(super) fn all(dependent: &Stored) -> Vec<Self> {
        let decoded = dependent
            .lifecycle()
            .owner_references()
            .flat_map(|message| protobuf::decode_stored(message, &OWNER_REFERENCE));
        let read = |whole: Value| {
            let reference = OwnerReference::new(&whole);
            Self { uid: reference.uid().get().into(), blocks: reference.block_owner_deletion().get(), whole }
        };
        decoded.map(read).collect()
    }

    /// `namespace` is the dependent's.
    pub(super) fn fate(&self, objects: &Objects, namespace: &str) -> Fate {
        let reference = OwnerReference::new(&self.whole);
        let resource = objects.catalog().for_kind(reference.api_version().get(), reference.kind().get());
        let Some(resource) = &resource else { return Fate::NotServed };
        // A cluster-scoped object cannot say in which namespace its owner is.
        if matches!(resource.storage, Storage::None) || (resource.namespaced && namespace.is_empty()) {
            return Fate::Stays;
        }
        let (namespace, name) = (if resource.namespaced { namespace } else { "" }, reference.name().get());
        match objects.get(resource, namespace, name).filter(|owner| owner.lifecycle().uid() == self.uid) {
            Some(owner) if awaited_propagation(&owner) == Some(Propagation::Foreground) => {
                Fate::Waiting(Target::new(resource, namespace, name), owner)
            }
            Some(_) => Fate::Stays,
            None if objects.check_readable(resource, namespace, name).is_err() => Fate::Stays,
            None => Fate::Gone,
        }
    }
}

/// What an object's finalizers ask to be done with its dependents.
pub(super) fn requested_propagation(object: &Stored) -> Option<Propagation> {
    object.lifecycle().finalizers().find_map(Propagation::asked_by)
}

/// The same, once the object has been deleted.
pub(super) fn awaited_propagation(object: &Stored) -> Option<Propagation> {
    object.lifecycle().is_deleting().then(|| requested_propagation(object)).flatten()
}
