//! The resources that are served.

use std::collections::HashMap;
use std::sync::Arc;

use keelson_kinds::Resource;
use keelson_object::{Status, Str};

pub struct Catalog {
    resources: Vec<Arc<Resource>>,
    by_plural: HashMap<Str, Vec<Arc<Resource>>>,
}

impl Catalog {
    pub(crate) fn new(resources: Vec<Arc<Resource>>) -> Self {
        let mut by_plural: HashMap<_, Vec<_>> = HashMap::new();
        for resource in &resources {
            by_plural.entry(resource.plural.clone()).or_default().push(resource.clone());
        }
        Self { resources, by_plural }
    }

    /// Every version of every resource, in discovery's order: a group's preferred version is its first.
    pub fn resources(&self) -> &[Arc<Resource>] {
        &self.resources
    }

    /// The resource at one path.
    pub fn find(&self, group: &str, version: &str, plural: &str) -> Option<&Arc<Resource>> {
        self.named(plural).find(|resource| resource.group == group && resource.version == version)
    }

    /// A resource in its preferred version.
    pub fn resource(&self, group: &str, plural: &str) -> Option<&Arc<Resource>> {
        self.named(plural).find(|resource| resource.group == group)
    }

    /// As [`Self::resource`], for one that the server itself depends on.
    pub fn require(&self, group: &str, plural: &str) -> Result<&Arc<Resource>, Status> {
        self.resource(group, plural).ok_or_else(|| Status::internal(format_args!("{plural} are not served")))
    }

    /// The resource of an object, or of an owner reference.
    pub fn for_kind(&self, api_version: &str, kind: &str) -> Option<&Arc<Resource>> {
        self.resources.iter().find(|resource| resource.kind == kind && resource.api_version == api_version)
    }

    /// Every version of the objects that `resource` stores, those in other groups included.
    pub(crate) fn versions_of<'a>(
        &'a self,
        resource: &'a Arc<Resource>,
    ) -> impl Iterator<Item = &'a Arc<Resource>> {
        self.named(&resource.plural).filter(|other| Arc::ptr_eq(other.stored(), resource.stored()))
    }

    fn named(&self, plural: &str) -> impl Iterator<Item = &Arc<Resource>> + use<'_> {
        self.by_plural.get(plural).into_iter().flatten()
    }
}
