//! Fills a ClusterRole that has an aggregation rule with the rules of the roles that it selects.

use std::collections::HashSet;
use std::sync::Arc;

use keelson_object::selector::LabelSelector;
use keelson_object::{Status, Value, json};
use keelson_registry::{Filter, Registry, Stored};
use keelson_types::rbac::v1::{ClusterRole, ClusterRoleMut};
use keelson_types::view::{Editor, View};
use parking_lot::Mutex;

use crate::queue::{Controller, Loop, Queue};
use crate::target::Target;

pub(super) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    let roles = registry.objects().catalog().require("rbac.authorization.k8s.io", "clusterroles")?;
    let queue = Arc::new(Queue::new(registry, "ClusterRoleAggregator"));
    let observer = registry.objects().observe(roles, {
        let (queue, roles, aggregates) = (queue.clone(), roles.clone(), Mutex::new(HashSet::new()));
        move |change| {
            let (mut aggregates, changed) = (aggregates.lock(), Target::changed(&roles, change));
            if change.object().is_some_and(|role| ClusterRole::new(&role).aggregation_rule().is_set()) {
                aggregates.insert(changed);
            } else {
                aggregates.remove(&changed);
            }
            aggregates.iter().for_each(|aggregate| queue.add(aggregate.clone()));
        }
    })?;
    Ok(queue.drive(Arc::new(Aggregator(registry.clone())), vec![observer]))
}

struct Aggregator(Registry);

impl Controller for Aggregator {
    async fn reconcile(&self, target: &Target) -> Result<(), Status> {
        let Some(stored) = target.get(self.0.objects()) else { return Ok(()) };
        let (mut role, rules) = (stored.to_value(), self.gather(target, stored)?);
        let live = ClusterRole::new(&role);
        if live.aggregation_rule().is_set() && live.rules().items() != rules {
            ClusterRoleMut::new(&mut role).rules().set((!rules.is_empty()).then_some(rules));
            target.update(&self.0, role).await?;
        }
        Ok(())
    }
}

impl Aggregator {
    /// In the order of selectors and then of names, without repeats. A selected role that is itself
    /// an aggregate is expanded rather than copied, so that roles which select each other settle.
    fn gather(&self, target: &Target, root: Stored) -> Result<Vec<Value>, Status> {
        let (mut rules, mut seen_rules, mut seen_roles) = (Vec::new(), HashSet::new(), HashSet::new());
        let mut stack = vec![root];
        while let Some(stored) = stack.pop() {
            if !seen_roles.insert(stored.name().to_owned()) {
                continue;
            }
            let role = stored.to_value();
            let role = ClusterRole::new(&role);
            if !role.aggregation_rule().is_set() {
                rules.extend(
                    role.rules().items().iter().filter(|rule| seen_rules.insert(json::to_vec(rule))).cloned(),
                );
            }
            let first_selected = stack.len();
            for selector in role.aggregation_rule().cluster_role_selectors().items() {
                let labels = LabelSelector::from_value(selector).map_err(Status::bad_request)?;
                stack.extend(self.0.objects().list(&target.resource, Filter { labels, ..Filter::default() }));
            }
            stack.split_at_mut(first_selected).1.reverse();
        }
        Ok(rules)
    }
}
