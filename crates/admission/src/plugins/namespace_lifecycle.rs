//! Keeps objects out of namespaces that are missing or being deleted, and keeps the system's namespaces.

use async_trait::async_trait;
use keelson_object::{Cause, Value};
use keelson_registry::{Attempt, Lookup, Operation};

use crate::plugin::{Phase, Plugin, Refusal, Setup, Verdict, require, target};

const PERMANENT: [&str; 3] = ["default", "kube-system", "kube-public"];

struct NamespaceLifecycle {
    namespaces: Lookup,
}

pub(super) fn build(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(NamespaceLifecycle { namespaces: setup.lookup("", "namespaces") })
}

#[async_trait]
impl Plugin for NamespaceLifecycle {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Mutating
            && match (attempt.operation, target(attempt)) {
                (Operation::Delete, target) => target == ("", "namespaces", ""),
                // Its answer must not tell whether the namespace exists.
                (_, ("authorization.k8s.io", "localsubjectaccessreviews", _)) => false,
                _ => attempt.request.resource.namespaced,
            }
    }

    async fn mutate(&self, attempt: &Attempt<'_>, _: &mut Value) -> Verdict {
        if attempt.operation == Operation::Delete {
            require!(!PERMANENT.contains(&attempt.name), "this namespace may not be deleted");
            return Ok(());
        }
        let name = &attempt.request.namespace;
        let namespace = self.namespaces.require("", name)?;
        if attempt.operation == Operation::Update || namespace.field("status.phase") != "Terminating" {
            return Ok(());
        }
        // Controllers stop retrying when they see this cause.
        let cause = Cause {
            reason: "NamespaceTerminating".into(),
            message: format!("namespace {name} is being terminated"),
            field: "metadata.namespace".into(),
        };
        let why = format!("unable to create new content in namespace {name} because it is being terminated");
        Err(Refusal::Forbidden { why, causes: vec![cause] })
    }
}
