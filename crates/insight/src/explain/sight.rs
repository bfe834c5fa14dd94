//! What a caller may see of roles and bindings, and a grant cut down to that.

use std::collections::HashMap;

use keelson_auth::{Access, Authorizer, Grant, Miss, RbacObject, ResourceAccess};
use keelson_object::{Str, Value, value};
use keelson_registry::{Objects, UserInfo};

use super::aggregation;

pub(super) struct Sight<'a> {
    authorizer: &'a Authorizer,
    objects: &'a Objects,
    caller: &'a UserInfo,
    /// By verb, resource, namespace and name. An answer may have cost the call of a webhook.
    rights: HashMap<[Str; 4], bool>,
    /// The roles that each ClusterRole has the right in question from.
    sources: HashMap<Str, Vec<Str>>,
}

/// The grants that a caller may see, up to some number.
#[derive(Default)]
pub(super) struct Shown {
    pub(super) grants: Vec<Value>,
    pub(super) has_more: bool,
}

impl<'a> Sight<'a> {
    pub(super) fn new(authorizer: &'a Authorizer, objects: &'a Objects, caller: &'a UserInfo) -> Self {
        Self { authorizer, objects, caller, rights: HashMap::new(), sources: HashMap::new() }
    }

    pub(super) async fn show(&mut self, grants: &[Grant], access: &Access<'_>, limit: usize) -> Shown {
        let mut shown = Shown::default();
        for grant in grants {
            let Some(grant) = self.describe(grant, access).await else { continue };
            if shown.grants.len() == limit {
                return Shown { has_more: true, ..shown };
            }
            shown.grants.push(grant);
        }
        shown
    }

    async fn describe(&mut self, grant: &Grant, access: &Access<'_>) -> Option<Value> {
        let (binding, role) = (grant.binding(), grant.role());
        if !self.may_read(binding).await {
            return None;
        }
        let reads_role = self.may_read(role).await;
        // A review names the role that allows it, or that is missing. The other misses tell what a rule lists.
        let a_review_tells =
            matches!(grant.miss, None | Some(Miss::Role | Miss::Subject | Miss::Verb | Miss::Namespace));
        if !(reads_role || (a_review_tells && self.may_review(binding.namespace).await)) {
            return None;
        }
        let mut shown = value!({
            "subject": grant.subject(),
            "binding": {"kind": binding.kind(), "name": binding.name},
            "role": {"kind": role.kind(), "name": role.name},
        });
        let fields = shown.ensure_map();
        if !binding.namespace.is_empty() {
            fields.entry("binding").ensure_map().insert("namespace", binding.namespace);
        }
        fields.assign("miss", grant.miss.map(|miss| format!("{miss:?}").to_lowercase().into()));
        fields.assign("rule", grant.rule().filter(|_| reads_role));
        if reads_role && role.namespace.is_empty() && grant.miss.is_none() {
            let sources = self.sources_of(role.name, access).await;
            fields.assign("aggregatedFrom", (!sources.is_empty()).then(|| sources.into()));
        }
        Some(shown)
    }

    async fn sources_of(&mut self, role: &str, access: &Access<'_>) -> Vec<Str> {
        if let Some(known) = self.sources.get(role) {
            return known.clone();
        }
        let mut sources = Vec::new();
        for name in aggregation::sources(self.objects, role, access) {
            if self.may_read(RbacObject { namespace: "", name: &name, is_binding: false }).await {
                sources.push(name);
            }
        }
        self.sources.insert(role.into(), sources.clone());
        sources
    }

    /// Whether the caller may ask an authorizer about any user, in this namespace or, with none, anywhere.
    pub(super) async fn may_review(&mut self, namespace: &str) -> bool {
        let reviews = |resource, namespace| ResourceAccess {
            group: "authorization.k8s.io",
            resource,
            namespace,
            ..ResourceAccess::default()
        };
        self.may("create", reviews("subjectaccessreviews", "")).await
            || (!namespace.is_empty()
                && self.may("create", reviews("localsubjectaccessreviews", namespace)).await)
    }

    /// Whether the caller may list the cluster's roles and bindings, and those of `namespaces`.
    pub(super) async fn sees_all(&mut self, namespaces: Namespaces<'_>) -> bool {
        for is_binding in [true, false] {
            for collection in collections(namespaces, is_binding) {
                if !self.may("list", collection).await {
                    return false;
                }
            }
        }
        true
    }

    pub(super) async fn sees_some_bindings(&mut self, namespaces: Namespaces<'_>) -> bool {
        for collection in collections(namespaces, true) {
            if self.may("list", collection).await {
                return true;
            }
        }
        false
    }

    async fn may_read(&mut self, object: RbacObject<'_>) -> bool {
        self.may("list", RbacObject { name: "", ..object }.target()).await
            || self.may("get", object.target()).await
    }

    async fn may(&mut self, verb: &str, target: ResourceAccess<'_>) -> bool {
        let key = [verb, target.resource, target.namespace, target.name].map(Str::from);
        if let Some(known) = self.rights.get(&key) {
            return *known;
        }
        let allowed = self.authorizer.allows(&Access::resource(self.caller, verb, target)).await;
        self.rights.insert(key, allowed);
        allowed
    }
}

/// Those whose bindings bear on a question, beside the cluster's.
#[derive(Clone, Copy)]
pub(super) enum Namespaces<'a> {
    /// None, if the name is empty.
    One(&'a str),
    All,
}

fn collections(namespaces: Namespaces<'_>, is_binding: bool) -> Vec<ResourceAccess<'_>> {
    let of = |namespace| RbacObject { namespace, name: "", is_binding }.target();
    match namespaces {
        Namespaces::One("") => vec![of("")],
        Namespaces::One(namespace) => vec![of(""), of(namespace)],
        Namespaces::All => vec![of(""), ResourceAccess { namespace: "", ..of("any") }],
    }
}
