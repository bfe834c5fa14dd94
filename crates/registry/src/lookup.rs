//! Reads of one built-in resource, for the authorizers and plugins that depend on it.

use std::sync::Arc;

use keelson_kinds::Resource;
use keelson_object::selector::FieldSelector;
use keelson_object::{Qualified, Status, Value};
use keelson_store::{Filter, Subscription};

use crate::{Objects, Stored};

/// A resource that is not served reads as empty.
pub struct Lookup {
    objects: Objects,
    name: Qualified<'static>,
    resource: Option<Arc<Resource>>,
}

impl Lookup {
    pub fn new(objects: &Objects, group: &'static str, plural: &'static str) -> Self {
        let resource = objects.catalog().resource(group, plural).cloned();
        Self { objects: objects.clone(), name: Qualified::new(group, plural), resource }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Stored> {
        self.objects.get(self.resource.as_ref()?, namespace, name)
    }

    pub fn value(&self, namespace: &str, name: &str) -> Option<Value> {
        self.get(namespace, name).map(|stored| stored.to_value())
    }

    /// Fails with a 404.
    pub fn require(&self, namespace: &str, name: &str) -> Result<Stored, Status> {
        self.get(namespace, name).ok_or_else(|| Status::not_found(self.name, name))
    }

    pub fn all(&self) -> impl Iterator<Item = Stored> {
        self.list(Filter::default())
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = Stored> + use<> {
        self.list(Filter::in_namespace(namespace))
    }

    /// The objects, in any namespace, in which a selectable field has this value.
    pub fn with_field(&self, field: &str, value: &str) -> impl Iterator<Item = Stored> {
        self.list(Filter { fields: FieldSelector::equals(field, value), ..Filter::default() })
    }

    /// As [`Objects::observe`]. `view` gets a namespace, a name, and the object unless it was deleted.
    pub fn observe(
        &self,
        view: impl Fn(&str, &str, Option<&Value>) + Send + Sync + 'static,
    ) -> Option<Subscription> {
        let resource = self.resource.as_ref()?;
        self.objects
            .observe(resource, move |change| {
                view(change.namespace(), change.name(), change.object().as_ref())
            })
            .ok()
    }

    fn list(&self, filter: Filter) -> impl Iterator<Item = Stored> + use<> {
        self.resource.as_ref().map(|resource| self.objects.list(resource, filter)).into_iter().flatten()
    }
}
