//! One row of the resource table, and how it becomes a [`Resource`].

use std::sync::Arc;

use keelson_object::schema::Shared;
use keelson_object::{Str, Value};
use keelson_types::schema_of;

use crate::kind::Kind;
use crate::shared::{self, Traits};
use crate::{Behaviour, Conversion, Resource, Role, Rules, Storage, Subresource, Verb, lazy};

#[derive(Clone, Copy)]
pub(super) struct Entry {
    kind: &'static str,
    plural: &'static str,
    namespaced: bool,
    short_names: &'static [&'static str],
    categories: &'static [&'static str],
    verbs: &'static [Verb],
    subresources: &'static [Sub],
    home: Home,
    deprecation: Option<&'static str>,
    behaviour: Behaviour,
    rules: fn(Traits) -> Arc<dyn Rules>,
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

    pub(super) const fn deprecated(self, warning: &'static str) -> Self {
        Self { deprecation: Some(warning), ..self }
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

    /// `None` if the row names a type or a version that does not exist, which a test rules out.
    pub(super) fn build(&self, api_version: &'static str, earlier: &[Arc<Resource>]) -> Option<Resource> {
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        let schema = schema_of(api_version, self.kind)?;
        let storage = match self.home {
            Home::Nowhere => Storage::None,
            Home::Prefix(prefix) => Storage::Collection { prefix: Str::new_static(prefix) },
            Home::Version { api_version, to_stored, from_stored } => {
                let stored =
                    earlier.iter().find(|it| it.api_version == api_version && it.plural == self.plural)?;
                Storage::Converted(Conversion { stored: stored.clone(), to_stored, from_stored })
            }
        };
        let subresource = |sub: &Sub| {
            let (api_version, kind) = sub.body.unwrap_or((api_version, self.kind));
            let schema = schema_of(api_version, kind)?;
            Some(Subresource {
                name: sub.name,
                role: sub.role,
                verbs: sub.verbs,
                api_version: Str::new_static(api_version),
                kind: Str::new_static(kind),
                schema: lazy(|| Shared::Static(schema)),
            })
        };
        let has_status = self.subresources.iter().any(|sub| sub.name == "status");
        let (rules, behaviour, namespaced) = (self.rules, self.behaviour, self.namespaced);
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
            schema: lazy(|| Shared::Static(schema)),
            verbs: self.verbs,
            subresources: self.subresources.iter().map(subresource).collect::<Option<_>>()?,
            storage,
            deprecation: self.deprecation.map(Str::new_static),
            rules: lazy(move || rules(Traits { behaviour, namespaced, has_status, schema })),
        })
    }
}
