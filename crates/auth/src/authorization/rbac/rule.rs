//! One rule of a role, and what it matches.

use std::sync::Arc;

use keelson_object::{Str, Value};
use keelson_types::rbac::v1::{PolicyRule, Role};
use keelson_types::view::{ListOf, Text, View};

use crate::{Access, Target};

/// The rules of one role.
pub(crate) type Rules = Arc<[Rule]>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Rule {
    pub(crate) verbs: Box<[Str]>,
    pub(crate) groups: Box<[Str]>,
    pub(crate) resources: Box<[Str]>,
    pub(crate) names: Box<[Str]>,
    pub(crate) paths: Box<[Str]>,
}

impl Rule {
    /// Reads a Role or a ClusterRole.
    pub(crate) fn of_role<'a>(role: &'a Value) -> Rules {
        let list = |items: ListOf<'a, Text<'a>>| items.strings().map(Str::from).collect();
        let read = |rule: PolicyRule<'a>| Self {
            verbs: list(rule.verbs()),
            groups: list(rule.api_groups()),
            resources: list(rule.resources()),
            names: list(rule.resource_names()),
            paths: list(rule.non_resource_urls()),
        };
        Role::new(role).rules().iter().map(read).collect()
    }

    /// As a role lists it.
    pub(super) fn to_value(&self) -> Value {
        let lists = [
            ("apiGroups", &self.groups),
            ("nonResourceURLs", &self.paths),
            ("resourceNames", &self.names),
            ("resources", &self.resources),
            ("verbs", &self.verbs),
        ];
        let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
        Value::Map(lists.map(|(field, items)| (field, items.iter().collect::<Value>())).collect())
    }

    pub(crate) fn everything() -> Rules {
        let all = || Box::from([Str::new_static("*")]);
        let verbs = Self { verbs: all(), ..Self::default() };
        [Self { groups: all(), resources: all(), ..verbs.clone() }, Self { paths: all(), ..verbs }].into()
    }

    pub(crate) fn allows(&self, access: &Access<'_>) -> bool {
        self.has_verb(access.verb)
            && match access.target {
                Target::Path(path) => self.has_path(path),
                Target::Resource(target) => {
                    self.has_group(target.group)
                        && self.has_resource(target.resource, target.subresource)
                        && self.has_name(target.name)
                }
            }
    }

    pub(super) fn has_verb(&self, verb: &str) -> bool {
        self.verbs.iter().any(|own| own == "*" || own == verb)
    }

    pub(super) fn has_group(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == "*" || own == group)
    }

    pub(super) fn has_resource(&self, resource: &str, subresource: &str) -> bool {
        self.resources.iter().any(|own| match subresource {
            _ if own == "*" => true,
            "" => own == resource,
            _ => (own.strip_suffix(subresource).and_then(|rest| rest.strip_suffix('/')))
                .is_some_and(|parent| parent == resource || parent == "*"),
        })
    }

    pub(super) fn has_name(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|own| own == name)
    }

    pub(super) fn has_path(&self, path: &str) -> bool {
        self.paths
            .iter()
            .any(|own| own == path || own.ends_with('*') && path.starts_with(own.trim_end_matches('*')))
    }
}
