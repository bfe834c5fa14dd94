//! One row of the resource table, and how it becomes a [`Resource`].

use std::sync::Arc;

use keelson_object::schema::Shared;
use keelson_object::{Schema, Str, Value};
use keelson_types::{in_release, kind_of, schema_of};

use super::selection::Offer;
use super::versions::{Beta, EARLIER, Earlier};
use crate::kind::Kind;
use crate::shared::{self, Traits};
use crate::{
    Behaviour, Conversion, Gate, Gates, Release, Resource, Role, Rules, Storage, Subresource, Verb, lazy,
};

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) kind: &'static str,
    plural: &'static str,
    namespaced: bool,
    short_names: &'static [&'static str],
    categories: &'static [&'static str],
    verbs: &'static [Verb],
    subresources: &'static [Sub],
    home: Home,
    /// From which release on, and with what warning.
    deprecation: Option<(u8, &'static str)>,
    life: Life,
    /// The version whose rules these are, if not its own.
    model: Option<&'static Earlier>,
    behaviour: Behaviour,
    rules: fn(Traits) -> Arc<dyn Rules>,
}

#[derive(Clone, Copy)]
enum Life {
    /// From the release in which its type appeared.
    Stable,
    Beta(Beta),
    NeverServed,
}

#[derive(Clone, Copy)]
enum Home {
    Nowhere,
    Prefix(&'static str),
    /// In the resource of the same name, in another version.
    Version {
        api_version: &'static str,
        to_stored: fn(Value) -> Value,
        from_stored: fn(Value) -> Value,
    },
}

/// A subresource, with the `apiVersion` and kind of its body where they are not its parent's.
pub(super) struct Sub {
    pub(super) name: &'static str,
    pub(super) role: Role,
    pub(super) verbs: &'static [Verb],
    pub(super) body: Option<(&'static str, &'static str)>,
    pub(super) gate: Option<Gate>,
}

pub(super) const fn namespaced<K: Kind>(kind: &'static str, plural: &'static str) -> Entry {
    use Verb::*;
    Entry {
        kind,
        plural,
        namespaced: true,
        short_names: &[],
        categories: &[],
        verbs: &[Create, Delete, DeleteCollection, Get, List, Patch, Update, Watch],
        subresources: &[],
        home: Home::Prefix(plural),
        deprecation: None,
        life: Life::Stable,
        model: None,
        behaviour: Behaviour::USUAL,
        rules: shared::rules::<K>,
    }
}

pub(super) const fn cluster<K: Kind>(kind: &'static str, plural: &'static str) -> Entry {
    Entry { namespaced: false, ..namespaced::<K>(kind, plural) }
}

/// Declares, for each flag of [`Behaviour`], the method that sets it.
macro_rules! behaviours {
    ($($flag:ident),+) => {$(
        pub(super) const fn $flag(mut self) -> Self {
            self.behaviour.$flag = true;
            self
        }
    )+};
}

impl Entry {
    behaviours!(
        creates_on_update,
        needs_resource_version,
        returns_deleted_object,
        orphans_by_default,
        ignores_propagation,
        expires,
        urgent
    );

    pub(super) const fn indexed_by(mut self, field: &'static str) -> Self {
        self.behaviour.indexed_field = Some(field);
        self
    }

    pub(super) const fn spec_annotation(mut self, key: &'static str) -> Self {
        self.behaviour.spec_annotation = Some(key);
        self
    }

    pub(super) const fn short(self, short_names: &'static [&'static str]) -> Self {
        Self { short_names, ..self }
    }

    pub(super) const fn categories(self, categories: &'static [&'static str]) -> Self {
        Self { categories, ..self }
    }

    pub(super) const fn with(self, subresources: &'static [Sub]) -> Self {
        Self { subresources, ..self }
    }

    pub(super) const fn verbs(self, verbs: &'static [Verb]) -> Self {
        Self { verbs, ..self }
    }

    pub(super) const fn deprecated(self, since: u8, warning: &'static str) -> Self {
        Self { deprecation: Some((since, warning)), ..self }
    }

    pub(super) const fn beta(self, since: u8) -> Self {
        Self { life: Life::Beta(Beta::since(since)), ..self }
    }

    /// Its etcd prefix, where that is not its plural.
    pub(super) const fn stored_at(self, prefix: &'static str) -> Self {
        Self { home: Home::Prefix(prefix), ..self }
    }

    /// `api_version` must come earlier in the table.
    pub(super) const fn stored_as(
        self,
        api_version: &'static str,
        to_stored: fn(Value) -> Value,
        from_stored: fn(Value) -> Value,
    ) -> Self {
        Self { home: Home::Version { api_version, to_stored, from_stored }, ..self }
    }

    pub(super) const fn computed(self, verbs: &'static [Verb]) -> Self {
        Self { home: Home::Nowhere, verbs, ..self }
    }

    /// The same resource in an earlier version.
    pub(super) fn in_version(self, version: &'static Earlier) -> Self {
        let row = match self.home {
            Home::Nowhere => self,
            _ => self.stored_as(version.of, version.to_stored, version.from_stored),
        };
        Self { life: version.beta.map_or(Life::NeverServed, Life::Beta), model: Some(version), ..row }
    }

    pub(super) fn offer(&self, api_version: &'static str) -> Option<Offer> {
        let (since, removed, is_on_by_default) = match self.life {
            Life::Stable => (kind_of(api_version, self.kind)?.releases.first, u8::MAX, true),
            Life::Beta(beta) => (beta.since, beta.removed(), beta.is_on_by_default),
            Life::NeverServed => return None,
        };
        Some(Offer { api_version, plural: self.plural, since, removed, is_on_by_default })
    }

    /// `None` if the row names a type or a version that does not exist, which a test rules out.
    pub(super) fn build(
        &self,
        api_version: &'static str,
        is_served: bool,
        gates: Gates,
        earlier: &[Arc<Resource>],
    ) -> Option<Resource> {
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        let release = gates.release();
        let own = schema_of(api_version, self.kind).or_else(|| schema_of(self.model?.of, self.kind))?;
        let storage = match self.home {
            Home::Nowhere => Storage::None,
            Home::Prefix(prefix) => Storage::Collection {
                prefix: Str::new_static(prefix),
                at_rest: Str::new_static(self.at_rest(api_version, release)),
            },
            Home::Version { api_version, to_stored, from_stored } => {
                let stored =
                    earlier.iter().find(|it| it.api_version == api_version && it.plural == self.plural)?;
                Storage::Converted(Conversion { stored: stored.clone(), to_stored, from_stored })
            }
        };
        let subresource = |sub: &Sub| {
            let (api_version, kind) = sub.body.unwrap_or((api_version, self.kind));
            let schema = sub.body.map_or(Some(own), |_| schema_of(api_version, kind))?;
            Some(Subresource {
                name: sub.name,
                role: sub.role,
                verbs: sub.verbs,
                api_version: Str::new_static(api_version),
                kind: Str::new_static(kind),
                schema: lazy(move || Shared::Static(as_in(release, schema))),
            })
        };
        let subresources =
            self.subresources.iter().filter(|sub| sub.gate.is_none_or(|gate| gates.is_on(gate)));
        let has_status = self.subresources.iter().any(|sub| sub.name == "status");
        let (rules, behaviour, namespaced) = (self.rules, self.behaviour, self.namespaced);
        let via = self.model.map(|model| [model.to_stored, model.from_stored]);
        Some(Resource {
            group: Str::new_static(group),
            version: Str::new_static(version),
            api_version: Str::new_static(api_version),
            kind: Str::new_static(self.kind),
            plural: Str::new_static(self.plural),
            singular: self.kind.to_ascii_lowercase().into(),
            short_names: self.short_names.iter().copied().map(Str::new_static).collect(),
            categories: self.categories.iter().copied().map(Str::new_static).collect(),
            namespaced: self.namespaced,
            schema: lazy(move || Shared::Static(as_in(release, own))),
            verbs: self.verbs,
            subresources: subresources.map(subresource).collect::<Option<_>>()?,
            storage,
            is_served,
            deprecation: self.warning(api_version, release.minor()),
            // The newest schema names every field that a default may set.
            rules: lazy(move || rules(Traits { behaviour, namespaced, has_status, schema: own, gates, via })),
        })
    }

    fn at_rest(&self, api_version: &'static str, release: Release) -> &'static str {
        let mut versions = EARLIER.iter().filter(|it| it.of == api_version && it.kinds.contains(&self.kind));
        let written = versions.find(|it| it.at_rest.as_ref().is_some_and(|it| it.contains(&release.minor())));
        written.map_or(api_version, |version| version.api_version)
    }

    fn warning(&self, api_version: &str, minor: u8) -> Option<Str> {
        match (self.life, self.deprecation) {
            (Life::Beta(beta), _) => beta.warning(api_version, self.kind, minor).map(Str::from),
            (_, Some((since, warning))) if minor >= since => Some(Str::new_static(warning)),
            _ => None,
        }
    }
}

fn as_in(release: Release, schema: &'static Schema) -> &'static Schema {
    if release == Release::NEWEST { schema } else { in_release(schema, release.minor()) }
}
