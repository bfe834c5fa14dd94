//! Asks a webhook whether a Pod's images may run.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use keelson_client::Remote;
use keelson_config::{Files, Setting};
use keelson_object::{Map, Value, json, value};
use keelson_registry::{Attempt, metadata_mut};
use keelson_types::core::v1::{Container, Pod};
use keelson_types::view::View;
use parking_lot::Mutex;

use crate::plugin::{Phase, Plugin, Setup, Verdict, forbid, require, target, writes};
use crate::recent::Recent;

const AUDIT_PREFIX: &str = "imagepolicywebhook.image-policy.k8s.io/";
const FAILED_OPEN: &str = "alpha.image-policy.k8s.io/failed-open";
const MAX_CACHED_BYTES: usize = 16 << 10;
/// Long enough that one write waits for a failing webhook once, and not in both of its phases.
const FAILURE_LIFETIME: Duration = Duration::from_secs(1);

struct ImagePolicy {
    webhook: Remote,
    allowance_lifetime: Duration,
    denial_lifetime: Duration,
    first_backoff: Duration,
    fails_open: bool,
    /// By the review that was sent, each with its expiry.
    answers: Mutex<Recent<(Instant, Answer)>>,
}

/// The review's status, or why there is none.
type Answer = Result<Value, Arc<str>>;

pub(super) fn build(_: &Setup<'_>, settings: Setting<'_>) -> Result<Box<dyn Plugin>, String> {
    let names = ["kubeConfigFile", "allowTTL", "denyTTL", "retryBackoff", "defaultAllow"];
    let [kubeconfig, allowed, denied, backoff, fails_open] =
        settings.lenient().member("imagePolicy").members(names)?;
    let number = |setting: Setting<'_>, default, most| match setting.number()? {
        -1 => Ok(0),
        0 => Ok(default),
        given if (1..=most).contains(&given) => Ok(given.unsigned_abs()),
        _ => Err(setting.error(format_args!("must be at most {most}, or -1 for none"))),
    };
    Ok(Box::new(ImagePolicy {
        allowance_lifetime: Duration::from_secs(number(allowed, 300, 1800)?),
        denial_lifetime: Duration::from_secs(number(denied, 30, 1800)?),
        first_backoff: Duration::from_millis(number(backoff, 500, 300_000)?),
        fails_open: fails_open.flag()?,
        webhook: match kubeconfig.text()? {
            "" => return Err(kubeconfig.error("is required")),
            path => Remote::from_kubeconfig(&mut Files::default(), Path::new(path))
                .map_err(|why| kubeconfig.error(format_args!("cannot be used: {why}")))?,
        },
        answers: Mutex::new(Recent::new(1024)),
    }))
}

#[async_trait]
impl Plugin for ImagePolicy {
    fn handles(&self, phase: Phase, attempt: &Attempt<'_>) -> bool {
        match phase {
            Phase::Mutating => self.fails_open && writes(attempt, "", "pods"),
            Phase::Validating => {
                writes(attempt, "", "pods") || target(attempt) == ("", "pods", "ephemeralcontainers")
            }
        }
    }

    /// Marks a Pod that will get in unchecked. The verdict waits until no plugin can change an image.
    async fn mutate(&self, attempt: &Attempt<'_>, pod: &mut Value) -> Verdict {
        if self.answer(review(attempt, Pod::new(pod))).await.is_err() {
            metadata_mut(pod).annotations().insert(FAILED_OPEN, "true");
        }
        Ok(())
    }

    async fn validate(&self, attempt: &Attempt<'_>, pod: &Value) -> Verdict {
        let annotate =
            |key: &str, value: &str| attempt.request.audit.add(format_args!("{AUDIT_PREFIX}{key}"), value);
        let status = match self.answer(review(attempt, Pod::new(pod))).await {
            Ok(status) => status,
            Err(_) if self.fails_open => {
                annotate("failed-open", "true");
                return Ok(());
            }
            Err(why) => return Err(forbid(format!("the image policy webhook failed: {why}"))),
        };
        for (key, value) in
            status.get("auditAnnotations").and_then(Value::as_map).into_iter().flat_map(Map::iter)
        {
            annotate(key, value.as_str().unwrap_or_default());
        }
        let reason = status.get("reason").and_then(Value::as_str).unwrap_or("it gave no reason");
        require!(allows(&status), "image policy webhook backend denied one or more images: {reason}");
        Ok(())
    }
}

impl ImagePolicy {
    async fn answer(&self, review: String) -> Answer {
        {
            let mut answers = self.answers.lock();
            if let Some((expiry, answer)) =
                answers.take(&review).filter(|(expiry, _)| Instant::now() < *expiry)
            {
                answers.put(review, (expiry, answer.clone()));
                return answer;
            }
        }
        let (answer, size) = match self.webhook.review(review.clone().into(), self.first_backoff).await {
            Ok((status, size)) => (Ok(status), size),
            Err(why) => {
                tracing::warn!(reason = ?why, "the image policy webhook failed");
                (Err(why.into()), 0)
            }
        };
        let lifetime = match &answer {
            Ok(status) if allows(status) => self.allowance_lifetime,
            Ok(_) => self.denial_lifetime,
            Err(_) if self.fails_open => FAILURE_LIFETIME,
            Err(_) => Duration::ZERO,
        };
        if review.len() + size <= MAX_CACHED_BYTES {
            self.answers.lock().put(review, (Instant::now() + lifetime, answer.clone()));
        }
        answer
    }
}

fn allows(status: &Value) -> bool {
    status.get("allowed").and_then(Value::as_bool) == Some(true)
}

fn review(attempt: &Attempt<'_>, pod: Pod<'_>) -> String {
    let image = |container: Container<'_>| value!({"image": container.image().get()});
    let containers: Value = match attempt.request.subresource {
        "" => pod.spec().containers().iter().chain(pod.spec().init_containers().iter()).map(image).collect(),
        _ => pod.spec().ephemeral_containers().iter().map(View::cast).map(image).collect(),
    };
    // The mark that `mutate` leaves is not the Pod's own, and would make its review a different one.
    let annotations = pod.metadata().annotations().strings();
    let annotations =
        annotations.filter(|(key, _)| key.contains(".image-policy.k8s.io/") && *key != FAILED_OPEN);
    let mut spec = value!({"containers": containers, "namespace": &attempt.request.namespace});
    let annotations: Map = annotations.collect();
    spec.ensure_map().assign("annotations", (!annotations.is_empty()).then(|| annotations.into()));
    json::to_string(&value!({
        "apiVersion": "imagepolicy.k8s.io/v1alpha1", "kind": "ImageReview",
        "metadata": {}, "spec": spec, "status": {"allowed": false},
    }))
}
