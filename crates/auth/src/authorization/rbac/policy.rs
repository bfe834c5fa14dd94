//! Roles by name, and bindings by namespace and subject, so that a request meets only its own.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use keelson_object::{Qualified, Status, Str, Value, value};
use keelson_registry::UserInfo;
use keelson_types::rbac::v1::{RoleBinding, Subject as SubjectView};
use keelson_types::view::View;

use super::{GROUP, Rules};
use crate::Access;
use crate::identity::{ACCOUNT_PREFIX, account_username};

#[derive(Default)]
pub(super) struct Policy {
    /// By namespace. The cluster's own is under the empty name.
    scopes: HashMap<Str, Scope>,
}

#[derive(Default)]
struct Scope {
    roles: HashMap<Str, Rules>,
    bindings: HashMap<Str, Arc<Binding>>,
    /// Each list is in the order of names.
    by_user: HashMap<Str, Vec<Arc<Binding>>>,
    by_group: HashMap<Str, Vec<Arc<Binding>>>,
}

pub(super) struct Binding {
    /// Empty for a ClusterRoleBinding.
    pub(super) namespace: Str,
    pub(super) name: Str,
    to_cluster_role: bool,
    pub(super) role: Str,
    pub(super) subjects: Box<[Subject]>,
}

pub(super) struct Subject {
    kind: SubjectKind,
    /// A group's name, or a username.
    pub(super) name: Str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum SubjectKind {
    User,
    Group,
    ServiceAccount,
}

/// Passes over a role that a user has been seen to hold, so that many bindings do not multiply its rules.
/// The first few are not noted, which spares nearly every request the set.
pub(super) fn skipping_repeats() -> impl FnMut(&Rules) -> bool {
    const UNNOTED: usize = 32;
    let (mut count, mut seen) = (0, BTreeSet::new());
    move |rules| {
        count += 1;
        count <= UNNOTED || seen.insert(Arc::as_ptr(rules).addr())
    }
}

impl Policy {
    /// The first binding that allows the access.
    pub(super) fn allowing(&self, access: &Access<'_>) -> Option<&Arc<Binding>> {
        let mut is_new = skipping_repeats();
        let mut allows = |rules: &Rules| is_new(rules) && rules.iter().any(|rule| rule.allows(access));
        self.bindings(access.user, access.namespace())
            .find(|binding| self.role(binding).is_some_and(&mut allows))
    }

    /// The cluster's bindings for a user, then the namespace's. One that names the user twice comes twice.
    pub(super) fn bindings(&self, user: &UserInfo, namespace: &str) -> impl Iterator<Item = &Arc<Binding>> {
        let names = std::iter::once("").chain(Some(namespace).filter(|namespace| !namespace.is_empty()));
        let lists = names.filter_map(|name| self.scopes.get(name)).flat_map(|scope| {
            let groups = user.groups.iter().filter_map(|group| scope.by_group.get(group));
            scope.by_user.get(&user.name).into_iter().chain(groups)
        });
        lists.flatten()
    }

    pub(super) fn all_bindings(&self) -> impl Iterator<Item = &Arc<Binding>> {
        self.scopes.values().flat_map(|scope| scope.bindings.values())
    }

    pub(super) fn role(&self, binding: &Binding) -> Option<&Rules> {
        self.scopes.get(binding.role_namespace())?.roles.get(&binding.role)
    }

    pub(super) fn set_role(&mut self, namespace: &str, name: &str, rules: Option<Rules>) {
        self.edit(namespace, |scope| match rules {
            Some(rules) => _ = scope.roles.insert(name.into(), rules),
            None => _ = scope.roles.remove(name),
        });
    }

    pub(super) fn set_binding(&mut self, namespace: &str, name: &str, binding: Option<Binding>) {
        self.edit(namespace, |scope| {
            scope.remove_binding(name);
            if let Some(binding) = binding {
                scope.add_binding(Arc::new(binding));
            }
        });
    }

    fn edit(&mut self, namespace: &str, edit: impl FnOnce(&mut Scope)) {
        let scope = self.scopes.entry(namespace.into()).or_default();
        edit(scope);
        if scope.roles.is_empty() && scope.bindings.is_empty() {
            self.scopes.remove(namespace);
        }
    }

    #[cfg(test)]
    pub(super) fn is_empty(&self) -> bool {
        self.scopes.is_empty()
    }
}

impl Scope {
    fn add_binding(&mut self, binding: Arc<Binding>) {
        for subject in &binding.subjects {
            let list = self.index(subject).entry(subject.name.clone()).or_default();
            if let Err(place) = list.binary_search_by(|other| other.name.cmp(&binding.name)) {
                list.insert(place, binding.clone());
            }
        }
        self.bindings.insert(binding.name.clone(), binding);
    }

    fn remove_binding(&mut self, name: &str) {
        let Some(binding) = self.bindings.remove(name) else { return };
        for subject in &binding.subjects {
            let index = self.index(subject);
            let Some(list) = index.get_mut(&subject.name) else { continue };
            if let Ok(place) = list.binary_search_by(|other| other.name.cmp(&binding.name)) {
                list.remove(place);
            }
            if list.is_empty() {
                index.remove(&subject.name);
            }
        }
    }

    fn index(&mut self, subject: &Subject) -> &mut HashMap<Str, Vec<Arc<Binding>>> {
        if subject.kind == SubjectKind::Group { &mut self.by_group } else { &mut self.by_user }
    }
}

impl Binding {
    /// Reads a RoleBinding, or a ClusterRoleBinding, which has the same fields.
    pub(super) fn read(namespace: &str, object: &Value) -> Self {
        let binding = RoleBinding::new(object);
        Self {
            namespace: namespace.into(),
            name: binding.metadata().name().get().into(),
            to_cluster_role: binding.role_ref().kind() == "ClusterRole",
            role: binding.role_ref().name().get().into(),
            subjects: binding
                .subjects()
                .iter()
                .filter_map(|subject| Subject::read(namespace, subject))
                .collect(),
        }
    }

    pub(super) fn counts_for(&self, access: &Access<'_>) -> bool {
        self.namespace.is_empty() || self.namespace == access.namespace()
    }

    pub(super) fn role_namespace(&self) -> &str {
        if self.to_cluster_role { "" } else { &self.namespace }
    }

    /// The resource of the role that it refers to.
    pub(super) fn role_resource(&self) -> &'static str {
        if self.to_cluster_role { "clusterroles" } else { "roles" }
    }

    pub(super) fn role_not_found(&self) -> Status {
        Status::not_found(Qualified::new(GROUP, self.role_resource().trim_end_matches('s')), &self.role)
    }

    /// Says how it reaches the user, in the words that audit logs are searched for.
    pub(super) fn describe(&self, user: &UserInfo) -> String {
        let binding = match self.namespace.as_str() {
            "" => format!("ClusterRoleBinding {:?}", self.name),
            namespace => format!("RoleBinding {:?}", format!("{}/{namespace}", self.name)),
        };
        let role_kind = if self.to_cluster_role { "ClusterRole" } else { "Role" };
        let is_user = Subject::matcher(user);
        let subject = self.subjects.iter().find(|subject| is_user(subject)).map(Subject::describe);
        format!("{binding} of {role_kind} {:?} to {}", self.role, subject.unwrap_or_default())
    }
}

impl Subject {
    fn read(binding_namespace: &str, subject: SubjectView<'_>) -> Option<Self> {
        let name = subject.name().get();
        let (kind, name) = match subject.kind().get() {
            "User" => (SubjectKind::User, name.into()),
            "Group" => (SubjectKind::Group, name.into()),
            "ServiceAccount" => {
                let namespace =
                    [subject.namespace().get(), binding_namespace].into_iter().find(|n| !n.is_empty())?;
                (SubjectKind::ServiceAccount, account_username(namespace, name))
            }
            _ => return None,
        };
        Some(Self { kind, name })
    }

    /// Tells the subjects that stand for this user.
    pub(super) fn matcher(user: &UserInfo) -> impl Fn(&Self) -> bool {
        let groups: HashSet<_> = user.groups.iter().collect();
        move |subject| match subject.kind {
            SubjectKind::Group => groups.contains(&subject.name),
            _ => user.name == subject.name,
        }
    }

    /// The namespace and name of a ServiceAccount.
    pub(super) fn account(&self) -> Option<(&str, &str)> {
        let account = self.name.strip_prefix(ACCOUNT_PREFIX)?;
        account.rsplit_once(':').filter(|_| self.kind == SubjectKind::ServiceAccount)
    }

    pub(super) fn to_value(&self) -> Value {
        let kind = format!("{:?}", self.kind);
        match self.account() {
            Some((namespace, name)) => value!({"kind": kind, "namespace": namespace, "name": name}),
            None => value!({"kind": kind, "name": &self.name}),
        }
    }

    fn describe(&self) -> String {
        let account = self.account().map(|(namespace, name)| format!("{name}/{namespace}"));
        format!("{:?} {:?}", self.kind, account.as_deref().unwrap_or(&self.name))
    }
}
