//! The catalog arranged by group and version, and a cache for what is derived from it.

use std::collections::HashMap;
use std::sync::Arc;

use keelson_kinds::Resource;
use keelson_object::Str;
use parking_lot::Mutex;

#[derive(Clone)]
pub(crate) struct Group {
    /// Empty for the core group.
    pub(crate) name: Str,
    /// The preferred one is first.
    pub(crate) versions: Vec<Version>,
}

#[derive(Clone)]
pub(crate) struct Version {
    pub(crate) name: Str,
    pub(crate) api_version: Str,
    /// In order of name.
    pub(crate) resources: Vec<Arc<Resource>>,
}

/// Groups and versions keep the order of `resources`: clients resolve an ambiguous name by it.
fn arrange(resources: &[Arc<Resource>]) -> Vec<Group> {
    let mut ranks = HashMap::new();
    for resource in resources {
        for name in [(&resource.group, None), (&resource.group, Some(&resource.version))] {
            let next = ranks.len();
            ranks.entry(name).or_insert(next);
        }
    }
    let mut sorted: Vec<_> = resources.iter().collect();
    sorted.sort_by_cached_key(|&resource| {
        let rank = |version| ranks.get(&(&resource.group, version));
        (rank(None), rank(Some(&resource.version)), &resource.plural)
    });

    let version = |resources: &[&Arc<Resource>]| {
        let first = resources.first()?;
        let resources = resources.iter().copied().cloned().collect();
        Some(Version { name: first.version.clone(), api_version: first.api_version.clone(), resources })
    };
    let group = |resources: &[&Arc<Resource>]| {
        let versions = resources.chunk_by(|a, b| a.version == b.version).filter_map(version).collect();
        Some(Group { name: resources.first()?.group.clone(), versions })
    };
    sorted.chunk_by(|a, b| a.group == b.group).filter_map(group).collect()
}

impl Group {
    /// `/api`, or `/apis/GROUP`.
    pub(crate) fn path(&self) -> String {
        if self.name.is_empty() { "/api".to_owned() } else { format!("/apis/{}", self.name) }
    }

    pub(crate) fn path_of(&self, version: &Version) -> String {
        format!("{}/{}", self.path(), version.name)
    }
}

impl Version {
    /// No version has both built-in and custom resources.
    pub(crate) fn is_custom(&self) -> bool {
        self.resources.first().is_some_and(|resource| resource.custom().is_some())
    }
}

pub(crate) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// Something that is made from the served resources on first use, and again once they have changed.
pub(crate) struct Derived<T>(Mutex<Option<Made<T>>>);

struct Made<T> {
    source: Vec<Arc<Resource>>,
    product: Arc<T>,
}

impl<T> Default for Derived<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Derived<T> {
    /// `make` is also given what it made the time before.
    pub(crate) fn get(
        &self,
        resources: &[Arc<Resource>],
        make: impl FnOnce(&[Group], Option<&T>) -> T,
    ) -> Arc<T> {
        let mut cached = self.0.lock();
        let stale =
            cached.take_if(|made| !made.source.iter().map(Arc::as_ptr).eq(resources.iter().map(Arc::as_ptr)));
        let made = || Made {
            source: resources.to_vec(),
            product: Arc::new(make(&arrange(resources), stale.as_ref().map(|stale| &*stale.product))),
        };
        cached.get_or_insert_with(made).product.clone()
    }
}
