//! What a plugin is given, and how it refuses.

use std::sync::Arc;

use async_trait::async_trait;
use keelson_auth::Authorizer;
use keelson_object::{Cause, Reason, Status, Value};
use keelson_registry::{Attempt, Lookup, Objects, Operation, metadata};

use crate::AdmissionConfig;

/// In a deletion the object is null.
#[async_trait]
pub(crate) trait Plugin: Send + Sync {
    /// Asked on every write, so it looks at the request alone. No future is made unless it says yes.
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool;

    /// Whether [`Self::handles`] is asked about [`Operation::Connect`] too.
    fn sees_connections(&self) -> bool {
        false
    }

    /// Editing the object has it defaulted again, so edit only what must change.
    async fn mutate(&self, _attempt: &Attempt<'_>, _object: &mut Value) -> Verdict {
        Ok(())
    }

    async fn validate(&self, _attempt: &Attempt<'_>, _object: &Value) -> Verdict {
        Ok(())
    }
}

/// A plugin that only validates, and reads nothing but the write.
#[derive(Clone, Copy)]
pub(crate) struct Rule {
    pub(crate) concerns: fn(&Attempt<'_>) -> bool,
    pub(crate) check: for<'a> fn(&Attempt<'a>, &'a Value) -> Verdict,
}

#[async_trait]
impl Plugin for Rule {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Validating && (self.concerns)(attempt)
    }

    async fn validate(&self, attempt: &Attempt<'_>, object: &Value) -> Verdict {
        (self.check)(attempt, object)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    Mutating,
    Validating,
}

pub(crate) struct Setup<'a> {
    pub(crate) config: &'a AdmissionConfig,
    pub(crate) objects: &'a Objects,
    pub(crate) authorizer: &'a Arc<Authorizer>,
}

impl Setup<'_> {
    pub(crate) fn lookup(&self, group: &'static str, plural: &'static str) -> Lookup {
        Lookup::new(self.objects, group, plural)
    }
}

/// What is written: a group, a resource and a subresource.
pub(crate) fn target<'a>(attempt: &Attempt<'a>) -> (&'a str, &'a str, &'a str) {
    let request = attempt.request;
    (&request.resource.group, &request.resource.plural, request.subresource)
}

/// Whether an object of this resource is created.
pub(crate) fn creates(attempt: &Attempt<'_>, group: &str, plural: &str) -> bool {
    attempt.operation == Operation::Create && target(attempt) == (group, plural, "")
}

/// Whether an object of this resource is created or updated, and not through a subresource.
pub(crate) fn writes(attempt: &Attempt<'_>, group: &str, plural: &str) -> bool {
    attempt.operation != Operation::Delete && target(attempt) == (group, plural, "")
}

pub(crate) type Verdict = Result<(), Refusal>;

pub(crate) enum Refusal {
    /// A 403 about the object that is being written.
    Forbidden {
        why: String,
        causes: Vec<Cause>,
    },
    Other(Status),
}

pub(crate) fn forbid(why: impl Into<String>) -> Refusal {
    Refusal::Forbidden { why: why.into(), causes: Vec::new() }
}

/// A 500 without a reason, for the few refusals that stock answers so.
pub(crate) fn fail(why: impl std::fmt::Display) -> Refusal {
    Status::new(Reason::Unknown, why).into()
}

/// Forbids the write unless the rule holds. `why` is formatted only then.
macro_rules! require {
    ($holds:expr, $($why:tt)+) => {
        if !$holds {
            return Err($crate::plugin::forbid(format!($($why)+)));
        }
    };
}
pub(crate) use require;

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        Self::Other(status)
    }
}

impl Refusal {
    pub(crate) fn into_status(self, attempt: &Attempt<'_>, object: &Value) -> Status {
        match self {
            Self::Other(status) => status,
            Self::Forbidden { why, causes } => {
                let names = [attempt.name, metadata(object).generate_name().get()];
                let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or("Unknown");
                Status::forbidden(attempt.request.resource.qualified(), name, why).with_causes(causes)
            }
        }
    }
}
