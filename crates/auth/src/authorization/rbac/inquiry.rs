//! Finds the bindings that allow a request, and those that nearly do.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use keelson_object::Value;
use keelson_registry::UserInfo;

use super::policy::{Binding, Policy, Subject};
use super::{GROUP, Rule, Rules};
use crate::identity::split_account_username;
use crate::{Access, Authorizer, ResourceAccess, Target};

/// A binding, as far as it concerns one of its subjects and one request.
pub struct Grant {
    binding: Arc<Binding>,
    subject: usize,
    /// The role's rules, and which of them it is about.
    rule: Option<(Rules, usize)>,
    /// `None` if it allows the request.
    pub miss: Option<Miss>,
}

/// The one thing that keeps a binding from allowing a request. The likeliest mistakes come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Miss {
    Role,
    Subject,
    Name,
    Group,
    Resource,
    Subresource,
    Path,
    Verb,
    Namespace,
}

/// A role or a binding. The cluster's own have no namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RbacObject<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub is_binding: bool,
}

impl Authorizer {
    /// Every binding that allows the access, in the order in which RBAC tries them.
    pub fn grants(&self, access: &Access<'_>) -> Vec<Grant> {
        let policy = self.rbac.policy.read();
        let mut seen = HashSet::new();
        let own = policy.bindings(access.user, access.namespace()).filter(|it| seen.insert(Arc::as_ptr(it)));
        let own = with_roles(&policy, own);
        drop(policy);

        let (mut roles, is_user) = (Roles::new(access), Subject::matcher(access.user));
        let grant = |(binding, rules): Bound| {
            let rule = roles.allowing(rules?)?;
            let subject = binding.subjects.iter().position(&is_user)?;
            Some(Grant { binding, subject, rule: Some(rule), miss: None })
        };
        own.into_iter().filter_map(grant).collect()
    }

    /// Every subject of every binding that would allow the access, whoever its user is.
    pub fn grants_to_anyone(&self, access: &Access<'_>, in_any_namespace: bool) -> Vec<Grant> {
        let policy = self.rbac.policy.read();
        let counted = policy.all_bindings().filter(|binding| in_any_namespace || binding.counts_for(access));
        let counted = with_roles(&policy, counted);
        drop(policy);

        let (mut roles, mut grants) = (Roles::new(access), Vec::new());
        for (binding, rules) in counted {
            let Some(rule) = rules.and_then(|rules| roles.allowing(rules)) else { continue };
            grants.extend((0..binding.subjects.len()).map(|subject| Grant {
                binding: binding.clone(),
                subject,
                rule: Some(rule.clone()),
                miss: None,
            }));
        }
        grants.sort_by(|a, b| a.binding().cmp(&b.binding()));
        grants
    }

    /// The bindings that would allow the access but for one thing, the nearest first.
    pub fn near_misses(&self, access: &Access<'_>) -> Vec<Grant> {
        let policy = self.rbac.policy.read();
        let all = with_roles(&policy, policy.all_bindings());
        drop(policy);

        let mut roles = Roles::new(access);
        let (is_user, resembles_user) = (Subject::matcher(access.user), lookalikes(access.user));
        let near_miss = |(binding, rules): Bound| {
            let own = binding.subjects.iter().position(&is_user);
            let (subject, miss, rule) = match (own, binding.counts_for(access), rules) {
                (Some(own), true, None) => (own, Miss::Role, None),
                (Some(own), true, Some(rules)) => {
                    let (miss, index) = roles.nearest(&rules)?;
                    (own, miss?, Some((rules, index)))
                }
                (Some(own), false, rules) => (own, Miss::Namespace, Some(roles.allowing(rules?)?)),
                (None, true, rules) => {
                    let rule = roles.allowing(rules?)?;
                    (binding.subjects.iter().position(&resembles_user)?, Miss::Subject, Some(rule))
                }
                (None, false, _) => return None,
            };
            Some(Grant { binding, subject, rule, miss: Some(miss) })
        };
        let mut misses: Vec<_> = all.into_iter().filter_map(near_miss).collect();
        misses.sort_by(|a, b| (a.miss, a.binding()).cmp(&(b.miss, b.binding())));
        misses
    }
}

/// Whether a Role or a ClusterRole has a rule for the access.
pub fn role_allows(role: &Value, access: &Access<'_>) -> bool {
    Rule::of_role(role).iter().any(|rule| rule.allows(access))
}

/// The rule for just this access, as a role lists it.
pub fn smallest_rule(access: &Access<'_>) -> Value {
    let one = |text: &str| Box::from([text.into()]);
    let verbs = Rule { verbs: one(access.verb), ..Rule::default() };
    let rule = match access.target {
        Target::Path(path) => Rule { paths: one(path), ..verbs },
        Target::Resource(target) => {
            let target = target.as_sent_with(access.verb);
            let names = if target.name.is_empty() { Box::default() } else { one(target.name) };
            Rule { groups: one(target.group), resources: one(&target.with_subresource()), names, ..verbs }
        }
    };
    rule.to_value()
}

impl Grant {
    pub fn binding(&self) -> RbacObject<'_> {
        RbacObject { namespace: &self.binding.namespace, name: &self.binding.name, is_binding: true }
    }

    pub fn role(&self) -> RbacObject<'_> {
        RbacObject { namespace: self.binding.role_namespace(), name: &self.binding.role, is_binding: false }
    }

    /// As a binding lists it.
    pub fn subject(&self) -> Option<Value> {
        self.binding.subjects.get(self.subject).map(Subject::to_value)
    }

    /// As a role lists it. `None` if the role is missing.
    pub fn rule(&self) -> Option<Value> {
        let (rules, index) = self.rule.as_ref()?;
        rules.get(*index).map(Rule::to_value)
    }
}

impl<'a> RbacObject<'a> {
    pub fn kind(self) -> &'static str {
        self.names().0
    }

    /// What one must be allowed to read, to see it.
    pub fn target(self) -> ResourceAccess<'a> {
        let Self { namespace, name, .. } = self;
        ResourceAccess { group: GROUP, resource: self.names().1, namespace, name, ..Default::default() }
    }

    fn names(self) -> (&'static str, &'static str) {
        match (self.namespace.is_empty(), self.is_binding) {
            (true, true) => ("ClusterRoleBinding", "clusterrolebindings"),
            (true, false) => ("ClusterRole", "clusterroles"),
            (false, true) => ("RoleBinding", "rolebindings"),
            (false, false) => ("Role", "roles"),
        }
    }
}

type Bound = (Arc<Binding>, Option<Rules>);

/// Taken out of the tables, so that no write of a role waits for the search.
fn with_roles<'a>(policy: &Policy, bindings: impl Iterator<Item = &'a Arc<Binding>>) -> Vec<Bound> {
    bindings.map(|binding| (binding.clone(), policy.role(binding).cloned())).collect()
}

/// A rule's index, and what it lacks.
type Nearest = Option<(Option<Miss>, usize)>;

/// Looks through each role once, however many bindings it has.
struct Roles<'a> {
    access: &'a Access<'a>,
    nearest: HashMap<usize, Nearest>,
}

impl<'a> Roles<'a> {
    fn new(access: &'a Access<'a>) -> Self {
        Self { access, nearest: HashMap::new() }
    }

    fn allowing(&mut self, rules: Rules) -> Option<(Rules, usize)> {
        let (miss, index) = self.nearest(&rules)?;
        miss.is_none().then_some((rules, index))
    }

    fn nearest(&mut self, rules: &Rules) -> Nearest {
        let access = self.access;
        let judge = |(index, rule): (usize, &Rule)| match rule.allows(access) {
            true => Some((None, index)),
            false => Some((Some(lack(rule, access)?), index)),
        };
        let search = || rules.iter().enumerate().filter_map(judge).min();
        *self.nearest.entry(Arc::as_ptr(rules).addr()).or_insert_with(search)
    }
}

/// What a rule that does not allow the access lacks. `None` if it is about something else.
fn lack(rule: &Rule, access: &Access<'_>) -> Option<Miss> {
    let has_verb = rule.has_verb(access.verb);
    let target = match access.target {
        Target::Path(path) if rule.has_path(path) => return Some(Miss::Verb),
        Target::Path(path) => {
            let is_near = |own: &str| is_within(path, own) || is_within(own, path);
            return (has_verb && rule.paths.iter().any(|own| is_near(own))).then_some(Miss::Path);
        }
        Target::Resource(target) => target,
    };
    let mut listed = rule.resources.iter().map(|own| own.split('/').next().unwrap_or_default());
    let has_resource = rule.has_resource(target.resource, target.subresource);
    match (has_verb, rule.has_group(target.group), has_resource, rule.has_name(target.name)) {
        (false, true, true, true) => Some(Miss::Verb),
        (true, true, true, false) => Some(Miss::Name),
        (true, false, true, true) => listed.any(|own| own == target.resource).then_some(Miss::Group),
        (true, true, false, true) if listed.clone().any(|own| own == target.resource) => {
            Some(Miss::Subresource)
        }
        (true, true, false, true) => {
            listed.any(|own| is_misspelling(own, target.resource)).then_some(Miss::Resource)
        }
        _ => None,
    }
}

fn is_within(path: &str, parent: &str) -> bool {
    let parent = parent.trim_end_matches(['*', '/']);
    !parent.is_empty()
        && path.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The singular, or the plural in another case.
fn is_misspelling(own: &str, plural: &str) -> bool {
    let own = own.to_ascii_lowercase();
    let ending = own.strip_suffix('y').and_then(|stem| plural.strip_prefix(stem));
    ending == Some("ies") || matches!(plural.strip_prefix(&own), Some("" | "s" | "es"))
}

/// Tells the subjects by which somebody may have meant this user.
fn lookalikes(user: &UserInfo) -> impl Fn(&Subject) -> bool {
    let mut names: HashSet<_> = user.groups.iter().map(|group| group.to_ascii_lowercase()).collect();
    names.insert(user.name.to_ascii_lowercase());
    let account = split_account_username(&user.name);
    if let Some((namespace, name)) = account {
        names.extend([name.into(), format!("{namespace}:{name}"), format!("{namespace}/{name}")]);
    }
    let own_name = account.map_or(user.name.as_str(), |(_, name)| name);
    move |subject| match subject.account() {
        Some((_, name)) => name == own_name,
        None => names.contains(&subject.name.to_ascii_lowercase()),
    }
}
