//! The address of one object, and what a loop can do to it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use keelson_kinds::{Resource, Storage};
use keelson_object::protobuf::Lifecycle;
use keelson_object::{Reason, Status, Str, Value};
use keelson_registry::{
    Change, DeleteOptions, Objects, Registry, Request, Stored, WriteOptions, metadata, metadata_mut,
};

#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) resource: Arc<Resource>,
    pub(crate) namespace: Str,
    pub(crate) name: Str,
}

impl Target {
    pub(crate) fn new(resource: &Arc<Resource>, namespace: &str, name: &str) -> Self {
        Self { resource: resource.stored().clone(), namespace: namespace.into(), name: name.into() }
    }

    pub(crate) fn changed(resource: &Arc<Resource>, change: &Change<'_>) -> Self {
        Self::new(resource, change.namespace(), change.name())
    }

    pub(crate) fn get(&self, objects: &Objects) -> Option<Stored> {
        objects.get(&self.resource, &self.namespace, &self.name)
    }

    pub(crate) async fn create(&self, registry: &Registry, object: Value) -> Result<(), Status> {
        let request = Request::internal(&self.resource, &self.namespace, "");
        registry.create(&request, object, &WriteOptions::default()).await.map(drop)
    }

    /// `object` has the resourceVersion at which it was read, so this conflicts if it is out of date.
    pub(crate) async fn update(&self, registry: &Registry, object: Value) -> Result<Value, Status> {
        self.update_part(registry, "", object).await
    }

    pub(crate) async fn update_part(
        &self,
        registry: &Registry,
        subresource: &'static str,
        object: Value,
    ) -> Result<Value, Status> {
        let written =
            registry.update(&self.request().through(subresource), object, &WriteOptions::default()).await?;
        Ok(written.object.to_value())
    }

    /// Takes one finalizer off the object as it was when `stored` was read.
    pub(crate) async fn release(
        &self,
        registry: &Registry,
        stored: &Stored,
        finalizer: &str,
    ) -> Result<(), Status> {
        let mut object = stored.to_value();
        metadata_mut(&mut object).finalizers().retain_values(|name| name.as_str() != Some(finalizer));
        self.update(registry, object).await.map(drop)
    }

    /// It is no failure if the object has gone already.
    pub(crate) async fn delete(&self, registry: &Registry, options: &DeleteOptions) -> Result<(), Status> {
        match registry.delete(&self.request(), options).await {
            Err(status) if status.reason != Reason::NotFound => Err(status),
            _ => Ok(()),
        }
    }

    /// Where `object` belongs, if its kind is served.
    pub(crate) fn of(objects: &Objects, object: &Value) -> Option<Self> {
        let resource =
            objects.catalog().for_kind(object.get("apiVersion")?.as_str()?, object.get("kind")?.as_str()?)?;
        Some(Self::new(resource, metadata(object).namespace().get(), metadata(object).name().get()))
    }

    fn request(&self) -> Request {
        Request::internal(&self.resource, &self.namespace, &self.name)
    }
}

pub(crate) fn lifecycle(stored: &Stored) -> Lifecycle<'_> {
    Lifecycle::of(stored.message())
}

/// Whether the object has been deleted, and lingers at least for this finalizer.
pub(crate) fn is_held_by(stored: &Stored, finalizer: &str) -> bool {
    lifecycle(stored).is_deleting() && lifecycle(stored).finalizers().any(|name| name == finalizer)
}

/// Each resource that has objects, once.
pub(crate) fn stored_resources(objects: &Objects) -> impl Iterator<Item = &Arc<Resource>> {
    objects
        .catalog()
        .resources()
        .iter()
        .filter(|resource| matches!(resource.storage, Storage::Collection { .. }))
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && self.namespace == other.namespace
            && Arc::ptr_eq(&self.resource, &other.resource)
    }
}

impl Eq for Target {}

impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (Arc::as_ptr(&self.resource), &self.namespace, &self.name).hash(state);
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.resource.plural, self.namespace, self.name)
    }
}
