//! Calls the validating webhooks, all at once.

use async_trait::async_trait;
use futures_util::future::join_all;
use keelson_config::Setting;
use keelson_object::{Status, Value};
use keelson_registry::Attempt;

use super::review::Fault;
use super::{Hook, Hooks, in_order};
use crate::dynamic::subject::{Subject, Subjects};
use crate::plugin::{Phase, Plugin, Setup, Verdict};

pub(crate) struct ValidatingWebhooks(Hooks);

impl ValidatingWebhooks {
    pub(crate) fn build(setup: &Setup<'_>, settings: Setting<'_>) -> Result<Box<dyn Plugin>, String> {
        Ok(Box::new(Self(Hooks::new(setup, &settings, "validatingwebhookconfigurations")?)))
    }

    async fn call(&self, index: usize, hook: &Hook, subject: &Subject<'_>) -> Result<(), Status> {
        match self.0.review(hook, subject, Phase::Validating).await {
            Ok(_) => Ok(()),
            Err(Fault::Refusal(status)) => Err(status),
            Err(Fault::Call(cause)) => {
                let key = format!("failed-open.validating.webhook.admission.k8s.io/round_0_index_{index}");
                hook.fail(subject.attempt, &cause, key)
            }
        }
    }
}

#[async_trait]
impl Plugin for ValidatingWebhooks {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        phase == Phase::Validating && self.0.may_match(attempt)
    }

    fn sees_connections(&self) -> bool {
        true
    }

    /// Every call runs to its end, for its warnings. Of several refusals, the first webhook's is given.
    async fn validate(&self, attempt: &Attempt<'_>, object: &Value) -> Verdict {
        let configurations = self.0.configurations.snapshot();
        let (mut subjects, mut due) = (Subjects::new(&self.0.objects, attempt, object), Vec::new());
        for hook in in_order(&configurations) {
            due.extend(
                self.0.subject_for(hook, attempt, &mut subjects).await?.map(|subject| (hook, subject)),
            );
        }
        let calls: Vec<_> =
            due.iter().enumerate().map(|(index, (hook, subject))| self.call(index, hook, subject)).collect();
        Ok(join_all(calls).await.into_iter().collect::<Result<(), _>>()?)
    }
}
