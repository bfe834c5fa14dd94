//! What the catalog keeps of one CustomResourceDefinition: names, and the means to make the rest.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use keelson_kinds::{Custom, Resource, Role, Storage, Subresource, Verb, custom_version, lazy};
use keelson_object::schema::Shared;
use keelson_object::{Str, Value};
use keelson_types::apiextensions::v1::{CustomResourceDefinition, CustomResourceDefinitionVersion};
use keelson_types::autoscaling::v1::SCALE;
use keelson_types::view::View;
use parking_lot::{Mutex, RwLock};
use tokio_util::sync::CancellationToken;

use super::conversion::Converter;
use super::{conditions, outline};
use crate::{Catalog, Stored};

/// In the order in which stock's discovery lists them.
const VERBS: &[Verb] = {
    use Verb::*;
    &[Delete, DeleteCollection, Get, List, Patch, Create, Update, Watch]
};

pub(crate) struct Definition {
    pub(super) accepted_names: Value,
    /// Served or not. There are none until it is established.
    pub(crate) versions: Vec<Arc<Resource>>,
    pub(crate) served: Vec<Arc<Resource>>,
    /// Without one, versions differ only in their `apiVersion` and schema.
    pub(super) converter: Option<Converter>,
    pub(super) is_terminating: bool,
    /// The first version's edition. The others follow it, and lower ones are out of date.
    pub(super) first_edition: u64,
    /// Cancelled when the spec or the names change, which ends the watches.
    pub(crate) retired: CancellationToken,
    pub(super) lasting: Arc<Lasting>,
    /// The latest revision with this spec, so that no older copy of the bytes is kept alive. A request that
    /// was routed before the spec changed still compiles the schema of its own time.
    source: Arc<Mutex<Stored>>,
    generation: i64,
    is_established: bool,
}

/// What stays the same from a definition's creation to its removal.
pub(super) struct Lasting {
    uid: Str,
    /// Lower editions are those of an earlier definition of the same name.
    pub(super) earliest_edition: u64,

    /// Held by a creation from its last look at `is_terminating` until it is in the store's queue.
    pub(super) creations: RwLock<()>,
}

impl Definition {
    pub(crate) fn new(stored: Stored, previous: Option<&Arc<Self>>, catalog: &Catalog) -> Arc<Self> {
        static NEXT_EDITION: AtomicU64 = AtomicU64::new(1);
        let outline = outline::of(&stored);
        let view = CustomResourceDefinition::new(&outline);
        let (uid, generation) = (view.metadata().uid().get(), view.metadata().generation().get());
        let accepted_names = view.status().accepted_names().value().cloned().unwrap_or_default();
        let is_established = conditions::holds(view, conditions::ESTABLISHED);
        let is_terminating = conditions::holds(view, conditions::TERMINATING);

        let previous = previous.filter(|previous| previous.lasting.uid == uid);
        let lasting = match previous {
            Some(previous) => previous.lasting.clone(),
            None => Arc::new(Lasting {
                uid: uid.into(),
                earliest_edition: NEXT_EDITION.load(Ordering::Relaxed),

                creations: RwLock::default(),
            }),
        };
        let alike = previous.filter(|previous| {
            (previous.generation, previous.is_established, &previous.accepted_names)
                == (generation, is_established, &accepted_names)
        });
        let source = match alike {
            Some(alike) => {
                *alike.source.lock() = stored;
                alike.source.clone()
            }
            None => Arc::new(Mutex::new(stored)),
        };
        if let Some(same) = alike.filter(|alike| alike.is_terminating == is_terminating) {
            return same.clone();
        }

        let (spec, conversion) = (view.spec(), view.spec().conversion());
        let fresh_editions = || NEXT_EDITION.fetch_add(spec.versions().len() as u64, Ordering::Relaxed);
        let mut definition = Self {
            accepted_names,
            versions: Vec::new(),
            served: Vec::new(),
            converter: (conversion.strategy() == "Webhook").then(|| Converter::new(conversion.webhook())),
            is_terminating,
            first_edition: alike.map_or_else(fresh_editions, |alike| alike.first_edition),
            retired: alike.map(|alike| alike.retired.clone()).unwrap_or_default(),
            lasting,
            source,
            generation,
            is_established,
        };
        // Built-in resources keep their storage and their paths.
        let (group, plural) = (spec.group().get(), spec.names().plural().get());
        if is_established && !catalog.has_built_in_prefix(&prefix(group, plural)) {
            for (version, edition) in spec.versions().iter().zip(definition.first_edition..) {
                let resource = Arc::new(definition.resource(view, version, edition));
                if version.served().get() && !catalog.has_built_in_version(&resource.api_version) {
                    definition.served.push(resource.clone());
                }
                definition.versions.push(resource);
            }
        }
        Arc::new(definition)
    }

    /// Whether it serves the same objects as `earlier`, in the same way.
    pub(crate) fn continues(&self, earlier: &Self) -> bool {
        self.first_edition == earlier.first_edition
    }

    pub(super) fn version(&self, api_version: &str) -> Option<&Arc<Resource>> {
        self.versions.iter().find(|version| version.api_version == api_version)
    }

    pub(crate) fn storage_version(&self) -> Option<&Arc<Resource>> {
        self.versions.iter().find(|version| version.is_storage_version())
    }

    fn resource(
        &self,
        definition: CustomResourceDefinition<'_>,
        version: CustomResourceDefinitionVersion<'_>,
        edition: u64,
    ) -> Resource {
        let (spec, names) = (definition.spec(), definition.status().accepted_names());
        let (group, plural) = (spec.group().get(), spec.names().plural().get());
        let name = Str::from(version.name().get());
        let (api_version, kind) = (Str::from(format!("{group}/{name}")), Str::from(names.kind().get()));

        let source = self.source.clone();
        let source = Arc::new(move || {
            let stored = source.lock().clone();
            stored.to_value()
        });
        let compiled = {
            let (source, name) = (source.clone(), name.clone());
            Arc::new(lazy(move || custom_version(&source(), &name)))
        };
        let schema = || {
            let compiled = compiled.clone();
            lazy(move || compiled.schema.clone())
        };

        let subresource = |name, role, api_version: &str, kind: &str, schema| Subresource {
            name,
            role,
            verbs: &[Verb::Get, Verb::Patch, Verb::Update],
            api_version: api_version.into(),
            kind: kind.into(),
            schema,
        };
        let mut subresources = Vec::new();
        if version.subresources().status().is_set() {
            subresources.push(subresource("status", Role::Part, &api_version, &kind, schema()));
        }
        if version.subresources().scale().is_set() {
            let schema = lazy(|| Shared::Static(&SCALE));
            subresources.push(subresource("scale", Role::Scale, "autoscaling/v1", "Scale", schema));
        }
        let stored = spec.versions().iter().find(|version| version.storage().get());
        Resource {
            group: group.into(),
            version: name,
            api_version,
            kind,
            plural: plural.into(),
            singular: names.singular().get().into(),
            short_names: names.short_names().strings().map(Str::from).collect(),
            categories: names.categories().strings().map(Str::from).collect(),
            namespaced: spec.scope() == "Namespaced",
            schema: schema(),
            verbs: VERBS,
            subresources,
            is_served: version.served().get(),
            storage: Storage::Custom(Custom {
                prefix: prefix(group, plural),
                storage_version: stored.map(|stored| stored.name().get().into()).unwrap_or_default(),
                list_kind: names.list_kind().get().into(),
                edition,
                spec_identity: (self.lasting.uid.clone(), self.generation),
                is_terminating: self.is_terminating,
                definition: source,
            }),
            deprecation: version.deprecated().get().then(|| deprecation(definition, version)),
            rules: lazy(move || compiled.rules.clone()),
        }
    }
}

pub(crate) fn prefix(group: &str, plural: &str) -> Str {
    [group, "/", plural].into_iter().collect()
}

fn deprecation(
    definition: CustomResourceDefinition<'_>,
    version: CustomResourceDefinitionVersion<'_>,
) -> Str {
    if let Some(own) = version.deprecation_warning().option() {
        return own.into();
    }
    let (spec, name) = (definition.spec(), version.name().get());
    let spelt = |version: &str| format!("{}/{version} {}", spec.group(), spec.names().kind());
    let current = spec.versions().iter().filter(|other| other.served().get() && !other.deprecated().get());
    let best = current.map(|other| other.name().get()).min_by_key(|other| version_rank(other));
    let advice = best.filter(|best| version_rank(best) < version_rank(name));
    let advice = advice.map(|best| format!("; use {}", spelt(best))).unwrap_or_default();
    format!("{} is deprecated{advice}", spelt(name)).into()
}

/// Sorts the preferred version first: `v10`, `v2`, `v11beta2`, `v10beta3`, `v12alpha1`, then other names.
pub fn version_rank(version: &str) -> impl Ord + use<> {
    let number = |digits: &str| digits.parse::<u64>().ok().filter(|_| !digits.starts_with('+'));
    let numbered = version.strip_prefix('v').and_then(|rest| {
        let staged = |(stage, word)| rest.split_once(word).map(|(major, minor)| (stage, major, minor));
        let (stage, major, minor) =
            [(1, "beta"), (2, "alpha")].into_iter().find_map(staged).unwrap_or((0, rest, "0"));
        Some((stage, Reverse((number(major)?, number(minor)?))))
    });
    (numbered.is_none(), numbered, Str::from(version))
}
