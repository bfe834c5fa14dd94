//! Two older answers to a missing namespace: refusing the write, and creating the namespace.

use async_trait::async_trait;
use keelson_object::{Reason, Value, value};
use keelson_registry::{Attempt, Lookup, Objects, Operation, Request, WriteOptions};

use crate::plugin::{Phase, Plugin, Setup, Verdict, forbid};

struct Exists(Lookup);

pub(super) fn exists(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(Exists(setup.lookup("", "namespaces")))
}

#[async_trait]
impl Plugin for Exists {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Validating && attempt.request.resource.namespaced
    }

    async fn validate(&self, attempt: &Attempt<'_>, _: &Value) -> Verdict {
        Ok(self.0.require("", &attempt.request.namespace).map(drop)?)
    }
}

struct AutoProvision(Objects);

pub(super) fn auto_provision(setup: &Setup<'_>) -> Box<dyn Plugin> {
    Box::new(AutoProvision(setup.objects.clone()))
}

#[async_trait]
impl Plugin for AutoProvision {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Mutating
            && attempt.operation == Operation::Create
            && attempt.request.resource.namespaced
            && !attempt.dry_run
    }

    async fn mutate(&self, attempt: &Attempt<'_>, _: &mut Value) -> Verdict {
        let (namespaces, name) = (self.0.catalog().require("", "namespaces")?, &attempt.request.namespace);
        if self.0.get(namespaces, "", name).is_some() {
            return Ok(());
        }
        let (request, namespace) =
            (Request::internal(namespaces, "", ""), value!({"metadata": {"name": name}}));
        match self.0.registry()?.create(&request, namespace, &WriteOptions::default()).await {
            Err(status) if status.reason != Reason::AlreadyExists => {
                Err(forbid(format!("its namespace cannot be created: {status}")))
            }
            _ => Ok(()),
        }
    }
}
