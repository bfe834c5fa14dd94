//! Admission webhooks: their configurations, and which of them a request is sent to.

mod mutating;
mod review;
mod validating;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use keelson_auth::Authorizer;
use keelson_client::Keyring;
use keelson_config::Setting;
use keelson_kinds::AdmissionCompiler;
use keelson_object::{Status, Str, Value};
use keelson_registry::{Attempt, Objects, Webhook};
use keelson_types::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use keelson_types::view::View;
pub(crate) use mutating::MutatingWebhooks;
pub(crate) use validating::ValidatingWebhooks;

use self::review::Fault;
use super::configurations::{Configuration, Configurations, Snapshot};
use super::evaluation::{Compiled, Conditions, Evaluator};
use super::matching::Criteria;
use super::subject::{Subject, Subjects, name_of};
use crate::meters::{Outcome, WebhookMeters};
use crate::plugin::{Phase, Setup, target};

const SETTINGS: [(&str, &str); 2] = [
    ("apiserver.config.k8s.io/v1", "WebhookAdmissionConfiguration"),
    ("apiserver.config.k8s.io/v1alpha1", "WebhookAdmission"),
];

/// The webhooks of one phase.
struct Hooks {
    objects: Objects,
    authorizer: Arc<Authorizer>,
    configurations: Configurations<HookList>,
    meters: WebhookMeters,
}

struct HookList(Vec<Hook>);

struct Hook {
    name: Str,
    configuration: Str,
    criteria: Criteria,
    /// `matchConditions`, which are compiled when a request first meets the criteria.
    conditions: (Value, Compiled<Conditions>),
    server: Webhook,
    timeout: Duration,
    /// The first version of AdmissionReview in its list that is known.
    review_version: Option<review::Version>,
    fails_open: bool,
    takes_dry_runs: bool,
    may_be_reinvoked: bool,
}

impl Hooks {
    fn new(setup: &Setup<'_>, settings: &Setting<'_>, plural: &str) -> Result<Self, String> {
        let [file] = settings.document(&SETTINGS, ["kubeConfigFile"])?;
        let keyring = match Path::new(file.text()?) {
            _ if !settings.is_set() => None,
            path if path.is_absolute() => Some(
                Keyring::from_kubeconfig(path)
                    .map_err(|why| file.error(format_args!("cannot be used: {why}")))?,
            ),
            _ => return Err(file.error("must be an absolute path")),
        };
        let configurations = Configurations::observe(setup.objects, plural, keyring.map(Arc::new));
        let meters = WebhookMeters::new(setup.objects.metrics());
        Ok(Self {
            objects: setup.objects.clone(),
            authorizer: setup.authorizer.clone(),
            configurations,
            meters,
        })
    }

    /// Calls the webhook, and counts how that went.
    async fn review(&self, hook: &Hook, subject: &Subject<'_>, phase: Phase) -> Result<Vec<u8>, Fault> {
        let began = Instant::now();
        let patch = hook.review(&self.objects, subject, phase).await;
        let outcome = match &patch {
            Ok(_) => Outcome::Allowed,
            Err(Fault::Refusal(status)) => Outcome::Denied(status.code),
            Err(Fault::Call(_)) if hook.fails_open => Outcome::FailedOpen,
            Err(Fault::Call(_)) => Outcome::FailedClosed,
        };
        self.meters.record(&hook.name, phase, subject.attempt, began, outcome);
        patch
    }

    /// No webhook sees a configuration, so that a broken one can always be removed.
    fn may_match(&self, attempt: &Attempt<'_>) -> bool {
        in_order(&self.configurations.peek())
            .any(|hook| hook.criteria.version(&self.objects, attempt).is_some())
            && attempt.request.resource.group != super::GROUP
    }

    /// What to show the webhook, unless the request is not for it.
    async fn subject_for<'a>(
        &self,
        hook: &Hook,
        attempt: &Attempt<'_>,
        subjects: &mut Subjects<'a>,
    ) -> Result<Option<Arc<Subject<'a>>>, Status> {
        let Some(version) = hook.criteria.version(&self.objects, attempt) else { return Ok(None) };
        if !hook.criteria.selects(&self.objects, attempt, subjects.object())? {
            return Ok(None);
        }
        let subject = subjects.in_version(version).await?;
        let (source, compiled) = &hook.conditions;
        let holds = match compiled
            .get(|| Conditions::compile(&AdmissionCompiler::default(), View::new(source)))
            .await
        {
            Ok(conditions) => {
                conditions.hold(&mut Evaluator::new(&self.authorizer, attempt), &subject, &Value::Null).await
            }
            Err(why) => Err(why),
        };
        match holds {
            Ok(holds) => Ok(holds.then_some(subject)),
            // The cause is not logged, for it may quote the object.
            Err(_) if hook.fails_open => {
                hook.log_failing_open("its matchConditions could not be evaluated");
                Ok(None)
            }
            Err(why) => {
                let why = format!("the matchConditions of webhook {:?} failed: {why}", hook.name);
                Err(Status::forbidden(attempt.request.resource.qualified(), name_of(attempt), why))
            }
        }
    }
}

/// By the names of their configurations, and then as listed.
fn in_order(configurations: &Snapshot<HookList>) -> impl Iterator<Item = &Hook> {
    configurations.all().iter().flat_map(|list| &list.0)
}

impl Configuration for HookList {
    type Context = Option<Arc<Keyring>>;

    /// A validating webhook has the fields of a mutating one, less one.
    fn read(object: &Value, keyring: &Self::Context) -> Self {
        let configuration = MutatingWebhookConfiguration::new(object);
        let name = configuration.metadata().name().get();
        Self(
            configuration
                .webhooks()
                .iter()
                .map(|webhook| Hook::read(name, webhook, keyring.clone()))
                .collect(),
        )
    }
}

impl Hook {
    fn read(configuration: &str, webhook: MutatingWebhook<'_>, keyring: Option<Arc<Keyring>>) -> Self {
        Self {
            name: webhook.name().get().into(),
            configuration: configuration.into(),
            criteria: Criteria::of_webhook(webhook.cast()),
            conditions: (webhook.match_conditions().value().cloned().unwrap_or_default(), Compiled::new()),
            server: Webhook::new(webhook.client_config().value().unwrap_or(&Value::Null))
                .with_keyring(keyring),
            timeout: Duration::from_secs(webhook.timeout_seconds().get().unsigned_abs()),
            review_version: webhook.admission_review_versions().strings().find_map(review::Version::named),
            fails_open: webhook.failure_policy() == "Ignore",
            takes_dry_runs: matches!(webhook.side_effects().get(), "None" | "NoneOnDryRun"),
            may_be_reinvoked: webhook.reinvocation_policy() == "IfNeeded",
        }
    }

    /// Applies the failure policy to a call that gave no verdict. `key` is that of the audit annotation.
    fn fail(&self, attempt: &Attempt<'_>, cause: &str, key: impl std::fmt::Display) -> Result<(), Status> {
        let name = &self.name;
        if !self.fails_open {
            return Err(Status::internal(format_args!("failed calling webhook {name:?}: {cause}")));
        }
        // What the webhook said is in quotes, and may repeat what it was sent.
        let is_secret = matches!(target(attempt), ("", "secrets", _));
        let cause = if is_secret { cause.split('"').next().unwrap_or_default() } else { cause };
        self.log_failing_open(cause);
        attempt.request.audit.add(key, name);
        Ok(())
    }

    fn log_failing_open(&self, cause: &str) {
        tracing::warn!("webhook {:?} of {:?} failed open: {cause}", self.name, self.configuration);
    }
}
