//! RBAC's escalation check. It has no name, cannot be disabled, and follows every other mutation.

use std::sync::Arc;

use async_trait::async_trait;
use keelson_auth::Authorizer;
use keelson_object::Value;
use keelson_registry::{Attempt, Operation};

use crate::plugin::{Phase, Plugin, Setup, Verdict};

pub(crate) struct Escalation(Arc<Authorizer>);

impl Escalation {
    pub(crate) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
        Box::new(Self(setup.authorizer.clone()))
    }
}

#[async_trait]
impl Plugin for Escalation {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Mutating
            && attempt.operation != Operation::Delete
            && attempt.request.resource.group == "rbac.authorization.k8s.io"
    }

    async fn mutate(&self, attempt: &Attempt<'_>, object: &mut Value) -> Verdict {
        Ok(self.0.check_escalation(attempt, object).await?)
    }
}
