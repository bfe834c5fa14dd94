//! The metrics of admission: of each phase, each plugin and each webhook.

use std::time::Instant;

use futures_util::FutureExt;
use keelson_metrics::{Counters, Histograms, Metrics};
use keelson_registry::{Attempt, Operation};

use crate::plugin::Phase;

const SECONDS: &[f64] = &[0.005, 0.025, 0.1, 0.5, 1.0, 2.5, 10.0, 25.0];

pub(crate) struct PluginMeters {
    steps: Histograms<3>,
    plugins: Histograms<4>,
}

impl PluginMeters {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        Self {
            steps: metrics.histogram(
                "apiserver_admission_step_admission_duration_seconds",
                "How long all mutating, or all validating, admission took.",
                ["type", "operation", "rejected"],
                &SECONDS[..6],
            ),
            plugins: metrics.histogram(
                "apiserver_admission_controller_admission_duration_seconds",
                "How long a plugin took, when a request concerned it.",
                ["name", "type", "operation", "rejected"],
                &SECONDS[..6],
            ),
        }
    }

    pub(crate) fn step<T, E>(
        &self,
        phase: Phase,
        attempt: &Attempt<'_>,
        work: impl Future<Output = Result<T, E>>,
    ) -> impl Future<Output = Result<T, E>> {
        let (began, step, operation) = (Instant::now(), step(phase), operation(attempt));
        work.inspect(move |outcome| {
            self.steps.with([step, operation, spelled(outcome.is_err())]).time(began.elapsed())
        })
    }

    /// One without a name is not measured.
    pub(crate) fn plugin<T, E>(
        &self,
        name: Option<&'static str>,
        phase: Phase,
        attempt: &Attempt<'_>,
        work: impl Future<Output = Result<T, E>>,
    ) -> impl Future<Output = Result<T, E>> {
        let (began, step, operation) = (Instant::now(), step(phase), operation(attempt));
        work.inspect(move |outcome| {
            if let Some(name) = name {
                self.plugins.with([name, step, operation, spelled(outcome.is_err())]).time(began.elapsed());
            }
        })
    }
}

pub(crate) struct WebhookMeters {
    durations: Histograms<4>,
    calls: Counters<5>,
    rejections: Counters<5>,
    failed_open: Counters<2>,
}

pub(crate) enum Outcome {
    Allowed,
    /// With the code of the refusal.
    Denied(u16),
    FailedOpen,
    FailedClosed,
}

impl WebhookMeters {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        Self {
            durations: metrics.histogram(
                "apiserver_admission_webhook_admission_duration_seconds",
                "How long a call of a webhook took.",
                ["name", "type", "operation", "rejected"],
                SECONDS,
            ),
            calls: metrics.counter(
                "apiserver_admission_webhook_request_total",
                "Calls of a webhook.",
                ["name", "type", "operation", "code", "rejected"],
            ),
            rejections: metrics.counter(
                "apiserver_admission_webhook_rejection_count",
                "Requests that a webhook denied, or that failed with it.",
                ["name", "type", "operation", "error_type", "rejection_code"],
            ),
            failed_open: metrics.counter(
                "apiserver_admission_webhook_fail_open_count",
                "Requests that went on without a webhook that failed.",
                ["name", "type"],
            ),
        }
    }

    pub(crate) fn record(
        &self,
        name: &str,
        phase: Phase,
        attempt: &Attempt<'_>,
        began: Instant,
        outcome: Outcome,
    ) {
        let (step, operation) =
            (if phase == Phase::Mutating { "admit" } else { "validating" }, operation(attempt));
        let (code, error_type) = match outcome {
            Outcome::Allowed => (200, None),
            // A webhook may make any number up.
            Outcome::Denied(code) => (code.min(600), Some("no_error")),
            Outcome::FailedClosed => (503, Some("calling_webhook_error")),
            Outcome::FailedOpen => {
                self.failed_open.with([name, step]).inc();
                (503, None)
            }
        };
        let (code, rejected) = (code.to_string(), spelled(error_type.is_some()));
        self.durations.with([name, step, operation, rejected]).time(began.elapsed());
        self.calls.with([name, step, operation, &code, rejected]).inc();
        if let Some(error_type) = error_type {
            self.rejections.with([name, step, operation, error_type, &code]).inc();
        }
    }
}

pub(crate) fn policy_checks(metrics: &Metrics) -> Counters<4> {
    metrics.counter(
        "apiserver_validating_admission_policy_check_total",
        "Validations of a policy that failed, by what was done about it.",
        ["policy", "policy_binding", "error_type", "enforcement_action"],
    )
}

fn step(phase: Phase) -> &'static str {
    if phase == Phase::Mutating { "admit" } else { "validate" }
}

fn operation(attempt: &Attempt<'_>) -> &'static str {
    match attempt.operation {
        Operation::Create => "CREATE",
        Operation::Update => "UPDATE",
        Operation::Delete => "DELETE",
        Operation::Connect => "CONNECT",
    }
}

fn spelled(flag: bool) -> &'static str {
    if flag { "true" } else { "false" }
}
