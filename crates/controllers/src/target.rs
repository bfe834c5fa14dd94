//! The address of one object, and what a loop can do to it.

use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use keelson_kinds::Resource;
use keelson_object::{Reason, Status, Str, Value};
use keelson_registry::{
    Change, DeleteOptions, Objects, Registry, Request, Stored, Subscription, WriteOptions, metadata,
    metadata_mut,
};
use parking_lot::Mutex;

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
        objects.get(&self.current_resource(objects), &self.namespace, &self.name)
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
        let written = registry
            .update(&self.request(registry).through(subresource), object, &WriteOptions::default())
            .await?;
        Ok(written.object.to_value())
    }

    /// Takes one finalizer off the object as it was when `stored` was read.
    pub(crate) async fn release(
        &self,
        registry: &Registry,
        stored: &Stored,
        finalizer: &str,
    ) -> Result<(), Status> {
        let release = |object: &mut Value| {
            metadata_mut(object).finalizers().retain_values(|name| name.as_str() != Some(finalizer));
        };
        amend(registry, stored, release).await
    }

    /// It is no failure if the object has gone already.
    pub(crate) async fn delete(&self, registry: &Registry, options: &DeleteOptions) -> Result<(), Status> {
        match registry.delete(&self.request(registry), options).await {
            Err(status) if status.reason != Reason::NotFound => Err(status),
            _ => Ok(()),
        }
    }

    /// Where `object` belongs, if its kind is served.
    pub(crate) fn of(objects: &Objects, object: &Value) -> Option<Self> {
        let resource =
            objects.catalog().for_kind(object.get("apiVersion")?.as_str()?, object.get("kind")?.as_str()?)?;
        Some(Self::new(&resource, metadata(object).namespace().get(), metadata(object).name().get()))
    }

    fn request(&self, registry: &Registry) -> Request {
        Request::internal(&self.current_resource(registry.objects()), &self.namespace, &self.name)
    }

    /// A custom resource's definition may have changed since the target was noted.
    fn current_resource(&self, objects: &Objects) -> Arc<Resource> {
        let Resource { group, plural, .. } = &*self.resource;
        let current = self.resource.custom().and_then(|_| objects.catalog().stored(group, plural));
        current.unwrap_or_else(|| self.resource.clone())
    }
}

/// Changes an object of any kind as it was when `stored` was read.
pub(crate) async fn amend(
    registry: &Registry,
    stored: &Stored,
    change: impl FnOnce(&mut Value),
) -> Result<(), Status> {
    let mut object = registry.refreshed(stored.clone()).await?.to_value();
    change(&mut object);
    registry.update(&stored.request(), object, &WriteOptions::default()).await.map(drop)
}

/// Whether the object has been deleted, and lingers at least for this finalizer.
pub(crate) fn is_held_by(stored: &Stored, finalizer: &str) -> bool {
    stored.lifecycle().is_deleting() && stored.lifecycle().finalizers().any(|name| name == finalizer)
}

/// Shows `view` the objects of every stored resource that is `wanted`, also of those defined later.
pub(crate) fn observe_all(
    objects: &Objects,
    wanted: fn(&Resource) -> bool,
    view: impl Fn(&Arc<Resource>, &Change<'_>) + Clone + Send + Sync + 'static,
) -> Result<Vec<Subscription>, Status> {
    let observe = move |objects: &Objects, resource: &Arc<Resource>| {
        let (view, observed) = (view.clone(), resource.clone());
        objects.observe(resource, move |change| view(&observed, change))
    };
    let built_in = objects.catalog().built_in().iter().filter(|it| it.is_storage_version() && wanted(it));
    let mut observers = built_in.map(|resource| observe(objects, resource)).collect::<Result<Vec<_>, _>>()?;

    let (reader, defined) = (objects.clone(), Mutex::new(HashMap::<Str, Subscription>::new()));
    observers.push(objects.observe(objects.catalog().definitions()?, move |change| {
        let mut defined = defined.lock();
        match defined_by(&reader, change.name()).filter(|resource| wanted(resource)) {
            None => drop(defined.remove(change.name())),
            Some(_) if defined.contains_key(change.name()) => {}
            Some(resource) => {
                defined.extend(observe(&reader, &resource).map(|it| (change.name().into(), it)))
            }
        }
    })?);
    Ok(observers)
}

/// The storage version of what the CustomResourceDefinition `name` defines.
pub(crate) fn defined_by(objects: &Objects, name: &str) -> Option<Arc<Resource>> {
    let (plural, group) = name.split_once('.')?;
    objects.catalog().stored(group, plural).filter(|resource| resource.custom().is_some())
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && self.namespace == other.namespace
            && self.resource.qualified() == other.resource.qualified()
    }
}

impl Eq for Target {}

impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.resource.plural, &self.namespace, &self.name).hash(state);
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.resource.plural, self.namespace, self.name)
    }
}
