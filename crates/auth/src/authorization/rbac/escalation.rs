//! Nobody may grant what they do not hold, unless they may `escalate` or `bind` the role.

use std::sync::Arc;

use keelson_object::{Status, Value};
use keelson_registry::{Attempt, UserInfo, metadata_mut};
use keelson_types::rbac::v1::ClusterRole;
use keelson_types::view::View;

use super::{Binding, GROUP, Resolution, Rule, Rules, coverage};
use crate::identity::MASTERS;
use crate::{Access, Authorizer, ResourceAccess};

impl Authorizer {
    /// Checks a write of a role or a binding, once nothing will change it any more.
    pub async fn check_escalation(&self, attempt: &Attempt<'_>, object: &Value) -> Result<(), Status> {
        let request = attempt.request;
        let (user, namespace) = (&*request.user, request.namespace.as_str());
        if user.in_group(MASTERS)
            || attempt.old.is_some_and(|old| without_gc_fields(old) == without_gc_fields(object))
        {
            return Ok(());
        }
        let about =
            |resource, name| ResourceAccess { group: GROUP, resource, namespace, name, ..Default::default() };
        let refuse = |why: String| Status::forbidden(request.resource.qualified(), attempt.name, why);

        let plural = request.resource.plural.as_str();
        if plural.ends_with("bindings") {
            let binding = Binding::read(namespace, object);
            if self
                .allows(&Access::resource(user, "bind", about(binding.role_resource(), &binding.role)))
                .await
            {
                return Ok(());
            }
            let missing = || binding.role_not_found().about(request.resource.qualified(), &binding.role);
            let rules = self.rbac.policy.read().role(&binding).cloned().ok_or_else(missing)?;
            return self.require_held(user, namespace, &rules).map_err(refuse);
        }

        if self.allows(&Access::resource(user, "escalate", about(plural, &request.name))).await {
            return Ok(());
        }
        self.require_held(user, namespace, &Rule::of_role(object)).map_err(refuse)?;
        // A selector can gather the rules of any role, now or later.
        let aggregates =
            |role| !ClusterRole::new(role).aggregation_rule().cluster_role_selectors().is_empty();
        if (aggregates(object) || attempt.old.is_some_and(aggregates))
            && self.require_held(user, namespace, &Rule::everything()).is_err()
        {
            return Err(refuse("must have cluster-admin privileges to use the aggregationRule".into()));
        }
        Ok(())
    }

    fn require_held(&self, user: &UserInfo, namespace: &str, granted: &Rules) -> Result<(), String> {
        let mut held = Resolution::default();
        self.rbac.resolve(user, namespace, &mut held);
        if held.roles.iter().any(|role| Arc::ptr_eq(role, granted)) {
            return Ok(());
        }
        let missing = coverage::missing(&held.rules().collect::<Vec<_>>(), granted);
        if missing.is_empty() {
            return Ok(());
        }
        let unresolved = if held.errors.is_empty() { "" } else { "; resolution errors: " };
        Err(format!(
            "user {:?} (groups={:?}) is attempting to grant RBAC permissions not currently held:\n{}{unresolved}{}",
            user.name,
            user.groups,
            missing.join("\n"),
            held.error(),
        ))
    }
}

/// The garbage collector must be able to release any role or binding, whatever that grants.
fn without_gc_fields(object: &Value) -> Value {
    let mut object = object.clone();
    let metadata = metadata_mut(&mut object);
    metadata.owner_references().clear();
    metadata.finalizers().clear();
    metadata.managed_fields().clear();
    object
}
