//! The resources that are served: the built-in ones, and a view of the CustomResourceDefinitions.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use imbl::OrdMap;
use keelson_kinds::{Gates, Resource, RuntimeConfig};
use keelson_object::{Status, Str};

use crate::Change;
use crate::custom::{self, Definition, version_rank};

pub struct Catalog {
    gates: Gates,
    /// Those that are not served too: the server itself may use any.
    built_in: Vec<Arc<Resource>>,
    by_plural: HashMap<Str, Vec<Arc<Resource>>>,
    built_in_versions: HashSet<Str>,
    /// Swapped before the write of a definition is acknowledged. Built-in requests never look at it.
    custom: ArcSwap<Definitions>,
    /// The turn to give names to a definition.
    pub(crate) naming: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Definitions {
    /// By group, and then by plural. A change copies only the path to one entry.
    groups: OrdMap<Str, OrdMap<Str, Arc<Definition>>>,
    resources: OnceLock<Arc<[Arc<Resource>]>>,
}

impl Default for Catalog {
    /// The newest release, with its defaults.
    fn default() -> Self {
        let gates = Gates::default();
        Self::new(gates, keelson_kinds::resources_of(gates, &RuntimeConfig::default()).unwrap_or_default())
    }
}

impl Catalog {
    /// An error says what is wrong with `config`.
    pub fn of(gates: Gates, config: &RuntimeConfig) -> Result<Self, String> {
        Ok(Self::new(gates, keelson_kinds::resources_of(gates, config)?))
    }

    fn new(gates: Gates, built_in: Vec<Arc<Resource>>) -> Self {
        let mut by_plural: HashMap<_, Vec<_>> = HashMap::new();
        for resource in &built_in {
            by_plural.entry(resource.plural.clone()).or_default().push(resource.clone());
        }
        let built_in_versions =
            built_in.iter().filter(|it| it.is_served).map(|it| it.api_version.clone()).collect();
        Self {
            gates,
            built_in,
            by_plural,
            built_in_versions,
            custom: ArcSwap::default(),
            naming: Default::default(),
        }
    }

    /// The release that is served, and its feature gates.
    pub fn gates(&self) -> &Gates {
        &self.gates
    }

    /// Every served version of every resource, in discovery's order: a group's preferred version is its first.
    /// The same allocation is given until something changes.
    pub fn resources(&self) -> Arc<[Arc<Resource>]> {
        let custom = self.custom.load();
        let arrange = || {
            let mut resources: Vec<_> = self.built_in.iter().filter(|it| it.is_served).cloned().collect();
            for group in custom.groups.values() {
                let mut served: Vec<_> =
                    group.values().flat_map(|definition| definition.served.clone()).collect();
                served.sort_by_cached_key(|resource| version_rank(&resource.version));
                resources.append(&mut served);
            }
            resources.into()
        };
        custom.resources.get_or_init(arrange).clone()
    }

    /// Every version of every built-in resource, served or not.
    pub fn built_in(&self) -> &[Arc<Resource>] {
        &self.built_in
    }

    /// The resource at one path.
    pub fn find(&self, group: &str, version: &str, plural: &str) -> Option<Arc<Resource>> {
        let is_it = |resource: &&Arc<Resource>| resource.group == group && resource.version == version;
        let custom = || self.definition(group, plural)?.served.iter().find(is_it).cloned();
        self.named(plural).find(is_it).filter(|it| it.is_served).cloned().or_else(custom)
    }

    /// A built-in resource in its preferred version, served or not.
    pub fn resource(&self, group: &str, plural: &str) -> Option<&Arc<Resource>> {
        self.named(plural).find(|resource| resource.group == group)
    }

    /// As [`Self::resource`], for one that the server itself depends on.
    pub fn require(&self, group: &str, plural: &str) -> Result<&Arc<Resource>, Status> {
        self.resource(group, plural).ok_or_else(|| Status::internal(format_args!("{plural} are not served")))
    }

    /// The resource of CustomResourceDefinitions.
    pub fn definitions(&self) -> Result<&Arc<Resource>, Status> {
        self.require(custom::GROUP, custom::PLURAL)
    }

    /// The storage version of any resource, even if it is not served.
    pub fn stored(&self, group: &str, plural: &str) -> Option<Arc<Resource>> {
        let custom = || self.definition(group, plural)?.storage_version().cloned();
        self.resource(group, plural).map(|resource| resource.stored().clone()).or_else(custom)
    }

    /// The storage version of every resource that has objects.
    pub fn all_stored(&self) -> Vec<Arc<Resource>> {
        let custom = self.custom.load();
        let defined = custom.groups.values().flat_map(OrdMap::values).filter_map(|it| it.storage_version());
        self.built_in.iter().filter(|resource| resource.prefix().is_some()).chain(defined).cloned().collect()
    }

    /// The resource of an object, or of an owner reference.
    pub fn for_kind(&self, api_version: &str, kind: &str) -> Option<Arc<Resource>> {
        let is_it = |resource: &&Arc<Resource>| resource.kind == kind && resource.api_version == api_version;
        let custom = || {
            let custom = self.custom.load();
            let group = custom.groups.get(api_version.split_once('/')?.0)?;
            group.values().flat_map(|definition| &definition.served).find(is_it).cloned()
        };
        // A definition may take a built-in version that is not served.
        let defined = if self.has_built_in_version(api_version) { None } else { custom() };
        defined.or_else(|| self.built_in.iter().find(is_it).cloned())
    }

    /// Every version of the objects that `resource` stores, those in other groups or not served included.
    pub fn versions_of(&self, resource: &Arc<Resource>) -> Vec<Arc<Resource>> {
        if resource.custom().is_some() {
            let definition = self.definition(&resource.group, &resource.plural);
            return definition.map(|definition| definition.versions.clone()).unwrap_or_default();
        }
        self.named(&resource.plural)
            .filter(|other| Arc::ptr_eq(other.stored(), resource.stored()))
            .cloned()
            .collect()
    }

    /// Whether some custom resource is served in this version of a group.
    pub fn has_custom_version(&self, group: &str, version: &str) -> bool {
        let custom = self.custom.load();
        let definitions = custom.groups.get(group).into_iter().flat_map(OrdMap::values);
        definitions.flat_map(|definition| &definition.served).any(|resource| resource.version == version)
    }

    /// The versions in which a custom resource is served.
    pub fn served_versions(&self, group: &str, plural: &str) -> Vec<Arc<Resource>> {
        self.definition(group, plural).map(|definition| definition.served.clone()).unwrap_or_default()
    }

    pub(crate) fn definition(&self, group: &str, plural: &str) -> Option<Arc<Definition>> {
        self.custom.load().groups.get(group)?.get(plural).cloned()
    }

    pub(crate) fn definition_named(&self, name: &str) -> Option<Arc<Definition>> {
        name.split_once('.').and_then(|(plural, group)| self.definition(group, plural))
    }

    /// The other definitions of a definition's group.
    pub(crate) fn rivals_of(&self, name: &str) -> Vec<Arc<Definition>> {
        let ((own, group), custom) = (name.split_once('.').unwrap_or_default(), self.custom.load());
        let group = custom.groups.get(group).into_iter().flatten();
        group.filter(|(plural, _)| *plural != own).map(|(_, definition)| definition.clone()).collect()
    }

    pub(crate) fn has_built_in_version(&self, api_version: &str) -> bool {
        self.built_in_versions.contains(api_version)
    }

    pub(crate) fn has_built_in_prefix(&self, prefix: &Str) -> bool {
        self.built_in.iter().any(|resource| resource.prefix() == Some(prefix))
    }

    /// Follows a change to a definition. The store shows them one at a time.
    pub(crate) fn follow(&self, change: &Change<'_>) {
        let Some((plural, group)) = change.name().split_once('.') else { return };
        let previous = self.definition(group, plural);
        let next = change.after().map(|stored| Definition::new(stored, previous.as_ref(), self));
        if next.as_ref().map(Arc::as_ptr) == previous.as_ref().map(Arc::as_ptr) {
            return;
        }
        let mut groups = self.custom.load().groups.clone();
        let mut members = groups.remove(group).unwrap_or_default();
        match &next {
            Some(next) => members.insert(plural.into(), next.clone()),
            None => members.remove(plural),
        };
        groups.extend((!members.is_empty()).then(|| (Str::from(group), members)));
        self.custom.store(Arc::new(Definitions { groups, resources: OnceLock::new() }));
        if let Some(previous) = previous.filter(|previous| next.is_none_or(|next| !next.continues(previous)))
        {
            previous.retired.cancel();
        }
    }

    fn named(&self, plural: &str) -> impl Iterator<Item = &Arc<Resource>> + use<'_> {
        self.by_plural.get(plural).into_iter().flatten()
    }
}
