//! What is served at one path, such as `/apis/apps/v1/deployments`.

use std::sync::{Arc, LazyLock};

use keelson_object::schema::Shared;
use keelson_object::{Qualified, Schema, Str, Value};

use crate::Rules;

/// One version of one resource.
pub struct Resource {
    pub group: Str,
    pub version: Str,
    pub api_version: Str,
    pub kind: Str,
    pub plural: Str,
    pub singular: Str,
    pub short_names: Vec<Str>,
    pub categories: Vec<Str>,
    pub namespaced: bool,
    pub schema: Lazy<Shared<Schema>>,
    pub verbs: &'static [Verb],
    pub subresources: Vec<Subresource>,
    pub storage: Storage,
    /// Clients can reach it. One that they cannot may still hold the objects of another version.
    pub is_served: bool,
    /// The warning that every request for a deprecated resource gets.
    pub deprecation: Option<Str>,
    pub rules: Lazy<Arc<dyn Rules>>,
}

/// Made at first use, so that a custom resource which nobody asks for costs only its names.
pub type Lazy<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

pub fn lazy<T>(make: impl FnOnce() -> T + Send + 'static) -> Lazy<T> {
    LazyLock::new(Box::new(make))
}

pub enum Storage {
    /// Every answer is computed, as a review's is.
    None,
    /// This is the storage version.
    Collection {
        /// Stock's etcd prefix, such as `services/specs`.
        prefix: Str,
        /// The `apiVersion` that stock's release writes to etcd, which may be an earlier one.
        at_rest: Str,
    },
    /// Another view of a stored resource. Only this version's defaults and field labels apply: a
    /// write is prepared and validated, and a table is made, in the storage version.
    Converted(Conversion),
    /// A version of a custom resource. Its own rules apply, and it is converted only to be stored.
    Custom(Custom),
}

pub struct Custom {
    /// `GROUP/PLURAL`, as on stock.
    pub prefix: Str,
    /// The version in which objects are written now. Older ones may be stored in any other.
    pub storage_version: Str,
    pub list_kind: Str,
    /// Stands for this version under one spec. No other resource in this process has the same.
    pub edition: u64,
    /// The definition's UID and generation, on which all servers agree.
    pub spec_identity: (Str, i64),
    pub is_terminating: bool,
    /// Decodes the whole CustomResourceDefinition.
    pub definition: Arc<dyn Fn() -> Value + Send + Sync>,
}

pub struct Conversion {
    pub stored: Arc<Resource>,
    /// The registry sets the `apiVersion` of their results, and normalizes them.
    pub to_stored: fn(Value) -> Value,
    pub from_stored: fn(Value) -> Value,
}

pub struct Subresource {
    pub name: &'static str,
    pub role: Role,
    pub verbs: &'static [Verb],
    /// What is sent and returned, such as `autoscaling/v1` `Scale`.
    pub api_version: Str,
    pub kind: Str,
    pub schema: Lazy<Shared<Schema>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The whole object is sent, and only a part of it is taken: `status`, `finalize`, `resize`.
    Part,
    Scale,
    /// A POST that is not stored as such: `binding`, `eviction`, `token`.
    Action,
    /// A stream to a kubelet or a proxied request: `log`, `exec`, `proxy`.
    Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    Delete,
    DeleteCollection,
    Get,
    List,
    Patch,
    Update,
    Watch,
}

impl Verb {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Delete => "delete",
            Self::DeleteCollection => "deletecollection",
            Self::Get => "get",
            Self::List => "list",
            Self::Patch => "patch",
            Self::Update => "update",
            Self::Watch => "watch",
        }
    }
}

impl Resource {
    pub fn qualified(&self) -> Qualified<'_> {
        Qualified::new(&self.group, &self.plural)
    }

    pub fn qualified_kind(&self) -> Qualified<'_> {
        Qualified::new(&self.group, &self.kind)
    }

    pub fn subresource(&self, name: &str) -> Option<&Subresource> {
        self.subresources.iter().find(|subresource| subresource.name == name)
    }

    pub fn custom(&self) -> Option<&Custom> {
        if let Storage::Custom(custom) = &self.storage { Some(custom) } else { None }
    }

    /// The collection that holds its objects, unless they are computed or belong to [`Self::stored`].
    pub fn prefix(&self) -> Option<&Str> {
        match &self.storage {
            Storage::Collection { prefix, .. } | Storage::Custom(Custom { prefix, .. }) => Some(prefix),
            Storage::None | Storage::Converted(_) => None,
        }
    }

    pub fn is_storage_version(&self) -> bool {
        self.prefix().is_some() && self.custom().is_none_or(|custom| custom.storage_version == self.version)
    }

    /// The version in which rules and admission see this resource: for a built-in one, its storage
    /// version, and for a custom one, itself.
    pub fn stored(self: &Arc<Self>) -> &Arc<Resource> {
        match &self.storage {
            Storage::Converted(conversion) => &conversion.stored,
            _ => self,
        }
    }
}
