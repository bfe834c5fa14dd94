//! Keeps users from doing through the garbage collector what they may not do themselves.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use keelson_auth::{Access, Authorizer, ResourceAccess};
use keelson_object::Value;
use keelson_registry::{Attempt, Objects, Operation, metadata};

use crate::plugin::{Phase, Plugin, Setup, Verdict, forbid, require, target};

struct OwnerReferences {
    objects: Objects,
    authorizer: Arc<Authorizer>,
}

pub(super) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(OwnerReferences { objects: setup.objects.clone(), authorizer: setup.authorizer.clone() })
}

#[async_trait]
impl Plugin for OwnerReferences {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Validating
            && matches!(attempt.operation, Operation::Create | Operation::Update)
            && target(attempt) != ("", "pods", "status")
    }

    async fn validate(&self, attempt: &Attempt<'_>, object: &Value) -> Verdict {
        let [old, new] =
            [attempt.old.unwrap_or(&Value::Null), object].map(|object| metadata(object).owner_references());
        if old.items() == new.items() {
            return Ok(());
        }
        let request = attempt.request;
        let allows =
            async |verb, access| self.authorizer.allows(&Access::resource(&request.user, verb, access)).await;
        let (group, resource, subresource) = target(attempt);
        let itself = ResourceAccess {
            group,
            resource,
            subresource,
            namespace: &request.namespace,
            name: attempt.name,
            ..ResourceAccess::default()
        };
        require!(
            attempt.operation == Operation::Create || allows("delete", itself).await,
            "cannot set an ownerRef on a resource you can't delete"
        );

        let blocked = old.iter().filter(|owner| owner.block_owner_deletion().get());
        let blocked: HashSet<_> = blocked.map(|owner| owner.uid().get()).collect();
        let newly_blocked = new
            .iter()
            .filter(|owner| owner.block_owner_deletion().get() && !blocked.contains(owner.uid().get()));
        let newly_blocked: Vec<_> = newly_blocked.collect();
        let finalizers = |group, resource, namespace, name| ResourceAccess {
            group,
            resource,
            subresource: "finalizers",
            namespace,
            name,
            ..ResourceAccess::default()
        };
        // Whoever may finalize anything may also name a kind that is not served yet.
        if newly_blocked.is_empty() || allows("update", finalizers("*", "*", "", "*")).await {
            return Ok(());
        }
        let catalog = self.objects.catalog();
        let resources =
            newly_blocked.iter().map(|it| catalog.for_kind(it.api_version().get(), it.kind().get()));
        let resources: Vec<_> = resources.collect();
        for (owner, resource) in newly_blocked.iter().zip(&resources) {
            let (api_version, kind) = (owner.api_version().get(), owner.kind().get());
            let resource = resource.as_ref().ok_or_else(|| {
                forbid(format!("cannot set blockOwnerDeletion: {api_version} has no kind {kind}"))
            })?;
            let namespace = if resource.namespaced { &request.namespace } else { "" };
            require!(
                allows(
                    "update",
                    finalizers(&resource.group, &resource.plural, namespace, owner.name().get())
                )
                .await,
                "cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on"
            );
        }
        Ok(())
    }
}
