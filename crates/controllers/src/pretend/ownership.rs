//! How one object names another, as its controller or otherwise.

use keelson_object::{Value, protobuf, value};
use keelson_registry::{Stored, metadata};
use keelson_types::meta::v1::{OWNER_REFERENCE, OwnerReference};
use keelson_types::view::View;

/// The reference to the owner that controls the object.
pub(super) fn controller_of(dependent: &Stored) -> Option<Value> {
    let references = dependent.lifecycle().owner_references();
    references
        .flat_map(|message| protobuf::decode_stored(message, &OWNER_REFERENCE))
        .find(|reference| OwnerReference::new(reference).controller().get())
}

/// The owner reference by which `owner` controls a dependent.
pub(super) fn controlled_by(owner: &Value) -> Value {
    let mut reference = reference_to(owner);
    let members = reference.ensure_map();
    members.remove("namespace");
    members.insert("controller", true);
    members.insert("blockOwnerDeletion", true);
    reference
}

pub(super) fn reference_to(object: &Value) -> Value {
    let about = metadata(object);
    value!({
        "apiVersion": object.get("apiVersion"), "kind": object.get("kind"),
        "namespace": about.namespace().get(), "name": about.name().get(), "uid": about.uid().get(),
    })
}
