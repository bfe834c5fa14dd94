//! Asks a webhook whether an access is allowed.

mod question;
mod settings;

use std::time::{Duration, Instant};

use keelson_config::{ConfigError, Files};
use keelson_object::{Value, json, value};
use keelson_timeline::Purpose;

pub(super) use self::settings::Settings;
use super::{Access, Decision};
use crate::measures::WebhookMeasures;
use crate::memo::{Memo, digest};
use crate::webhook::{Reviewer, is_true, text};

/// A reason may quote the request, and so be as long as a client likes.
const MAX_CACHED_REASON: usize = 2048;

pub(super) struct Webhook {
    settings: Settings,
    reviewer: Reviewer,
    answers: Memo<Decision>,
    measures: WebhookMeasures,
}

impl Webhook {
    pub(super) fn load(
        files: &mut Files,
        flag: &str,
        settings: Settings,
        measures: &WebhookMeasures,
        egress: &keelson_client::Egress,
    ) -> Result<Self, ConfigError> {
        let reviewer =
            Reviewer::load(files, flag, &settings.kubeconfig, settings.version, settings.timeout, egress)?;
        Ok(Self { settings, reviewer, answers: Memo::default(), measures: measures.clone() })
    }

    pub(super) fn name(&self) -> &str {
        &self.settings.name
    }

    pub(super) async fn decide(&self, access: &Access<'_>) -> Decision {
        let spec = question::spec(access);
        match self.matches(&spec) {
            Ok(true) => self.answers.get_or(digest(&json::to_vec(&spec)), self.ask(spec)).await,
            Ok(false) => {
                self.measures.exclusions.with([self.settings.name.as_str(), "Webhook"]).inc();
                Decision::default()
            }
            Err(error) => {
                self.measures.condition_errors.with([self.settings.name.as_str(), "Webhook"]).inc();
                self.failure(error)
            }
        }
    }

    /// One condition that is false settles it, even if others fail.
    fn matches(&self, spec: &Value) -> Result<bool, String> {
        let mut errors = Vec::new();
        for condition in &self.settings.conditions {
            match condition.holds(question::REQUEST, spec) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) => errors.push(error),
            }
        }
        if errors.is_empty() { Ok(true) } else { Err(errors.join(", ")) }
    }

    /// With how long the decision holds.
    async fn ask(&self, spec: Value) -> (Decision, Duration) {
        let (spec, blank) = (question::for_the_wire(spec, self.reviewer.version), value!({"allowed": false}));
        let review = self.reviewer.review("authorization.k8s.io", "SubjectAccessReview", spec, blank);
        let (name, began) = (self.settings.name.as_str(), Instant::now());
        let answer = keelson_timeline::call(Purpose::Authorization, name, review).await;
        let result = match answer {
            Ok(_) => "success",
            Err(_) if began.elapsed() >= self.settings.timeout => "timeout",
            Err(_) => "error",
        };
        self.measures.calls.with([name, result]).inc();
        self.measures.seconds.with([name, result]).time(began.elapsed());
        if answer.is_err() && !self.settings.denies_on_failure {
            self.measures.failed_open.with([name, result]).inc();
        }
        let status = match answer {
            Ok(status) => status,
            Err(error) => return (self.failure(error), Duration::ZERO),
        };
        let (allowed, denied) = (is_true(&status, "allowed"), is_true(&status, "denied"));
        let error = if allowed && denied { "the webhook both allowed and denied the request" } else { "" };
        let reason = String::from(text(&status, "reason"));
        let lifetime = match allowed && !denied {
            _ if reason.len() > MAX_CACHED_REASON => Duration::ZERO,
            true => self.settings.authorized_ttl,
            false => self.settings.unauthorized_ttl,
        };
        (Decision { allowed: allowed && !denied, denied, reason, error: error.into() }, lifetime)
    }

    fn failure(&self, error: String) -> Decision {
        tracing::error!(webhook = self.settings.name.as_str(), error, "cannot authorize a request");
        Decision { denied: self.settings.denies_on_failure, error, ..Decision::default() }
    }
}
