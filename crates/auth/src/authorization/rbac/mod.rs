//! Role-based access control, answered from tables that follow the four RBAC resources.

mod bootstrap;
mod coverage;
mod escalation;
mod inquiry;
mod policy;
mod rule;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;

use keelson_registry::{Lookup, Objects, Subscription, UserInfo};
use parking_lot::RwLock;

pub use self::bootstrap::bootstrap_policy;
pub(super) use self::bootstrap::default_role;
pub use self::coverage::uncovered_rules;
pub use self::inquiry::{Grant, Miss, RbacObject, role_allows, smallest_rule};
use self::policy::{Binding, Policy};
pub(crate) use self::rule::{Rule, Rules};
use super::{Access, Decision};

const GROUP: &str = "rbac.authorization.k8s.io";

#[derive(Default)]
pub(super) struct Rbac {
    policy: Arc<RwLock<Policy>>,
    _subscriptions: Vec<Subscription>,
}

/// The roles that a user holds, and what stood in the way of finding more.
#[derive(Default)]
pub(crate) struct Resolution {
    pub(crate) roles: Vec<Rules>,
    pub(crate) errors: Vec<String>,
    pub(crate) incomplete: bool,
}

impl Resolution {
    pub(crate) fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.roles.iter().flat_map(|role| role.iter())
    }

    /// The distinct errors in one line, which is empty if there are none.
    pub(crate) fn error(&self) -> String {
        let mut seen = HashSet::new();
        let distinct: Vec<_> =
            self.errors.iter().map(String::as_str).filter(|&error| seen.insert(error)).collect();
        if distinct.len() > 1 { format!("[{}]", distinct.join(", ")) } else { distinct.concat() }
    }
}

impl Rbac {
    pub(super) fn observe(objects: &Objects) -> Self {
        let shared = Arc::<RwLock<Policy>>::default();
        let roles = ["clusterroles", "roles"].map(|plural| {
            let policy = shared.clone();
            Lookup::new(objects, GROUP, plural).observe(move |namespace, name, role| {
                let rules = role.map(Rule::of_role);
                policy.write().set_role(namespace, name, rules);
            })
        });
        let bindings = ["clusterrolebindings", "rolebindings"].map(|plural| {
            let policy = shared.clone();
            Lookup::new(objects, GROUP, plural).observe(move |namespace, name, binding| {
                let binding = binding.map(|binding| Binding::read(namespace, binding));
                policy.write().set_binding(namespace, name, binding);
            })
        });
        Self { policy: shared, _subscriptions: roles.into_iter().chain(bindings).flatten().collect() }
    }

    pub(super) fn allows(&self, access: &Access<'_>) -> bool {
        self.policy.read().allowing(access).is_some()
    }

    pub(super) fn decide(&self, access: &Access<'_>) -> Decision {
        if let Some(binding) = self.policy.read().allowing(access) {
            return Decision::new(true, format!("RBAC: allowed by {}", binding.describe(access.user)));
        }
        let mut held = Resolution::default();
        self.resolve(access.user, access.namespace(), &mut held);
        let reason = if held.errors.is_empty() { String::new() } else { format!("RBAC: {}", held.error()) };
        Decision::new(false, reason)
    }

    pub(super) fn resolve(&self, user: &UserInfo, namespace: &str, held: &mut Resolution) {
        let policy = self.policy.read();
        let (mut seen, mut is_new) = (HashSet::new(), policy::skipping_repeats());
        for binding in policy.bindings(user, namespace).filter(|&binding| seen.insert(Arc::as_ptr(binding))) {
            match policy.role(binding) {
                Some(rules) => held.roles.extend(is_new(rules).then(|| rules.clone())),
                None => held.errors.push(binding.role_not_found().to_string()),
            }
        }
    }
}
