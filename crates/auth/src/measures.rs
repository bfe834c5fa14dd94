//! The metrics of reloads, OIDC and authorization webhooks, under stock's names.

use jiff::Timestamp;
use keelson_metrics::{Counters, Gauges, Histograms, Metrics};

const ISSUER_SECONDS: [f64; 12] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
const WEBHOOK_SECONDS: [f64; 11] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

pub(crate) struct Reloads(Counters<1>, Gauges<1>);

impl Reloads {
    pub(crate) fn of_authentication(metrics: &Metrics) -> Self {
        Self::new(
            metrics,
            "apiserver_authentication_config_controller_automatic_reloads_total",
            "apiserver_authentication_config_controller_automatic_reload_last_timestamp_seconds",
        )
    }

    pub(crate) fn of_authorization(metrics: &Metrics) -> Self {
        Self::new(
            metrics,
            "apiserver_authorization_config_controller_automatic_reloads_total",
            "apiserver_authorization_config_controller_automatic_reload_last_timestamp_seconds",
        )
    }

    fn new(metrics: &Metrics, total: &'static str, latest: &'static str) -> Self {
        Self(
            metrics.counter(total, "Reloads of the configuration, by outcome.", ["status"]),
            metrics.gauge(latest, "When the configuration was last reloaded with this outcome.", ["status"]),
        )
    }

    pub(crate) fn count<T, E>(&self, outcome: Result<T, E>) -> Result<T, E> {
        let status = [if outcome.is_ok() { "success" } else { "failure" }];
        self.0.with(status).inc();
        self.1.with(status).set(Timestamp::now().as_duration().as_secs_f64());
        outcome
    }
}

pub(crate) fn token_checks(metrics: &Metrics) -> Histograms<2> {
    metrics.histogram(
        "apiserver_authentication_jwt_authenticator_latency_seconds",
        "The time to check an ID token that was not remembered.",
        ["jwt_issuer_hash", "result"],
        &ISSUER_SECONDS,
    )
}

#[derive(Clone)]
pub(crate) struct WebhookMeasures {
    pub(crate) calls: Counters<2>,
    pub(crate) seconds: Histograms<2>,
    pub(crate) failed_open: Counters<2>,
    pub(crate) exclusions: Counters<2>,
    pub(crate) condition_errors: Counters<2>,
}

impl WebhookMeasures {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let (by_result, by_type) = (["name", "result"], ["name", "type"]);
        Self {
            calls: metrics.counter(
                "apiserver_authorization_webhook_evaluations_total",
                "Calls to authorization webhooks.",
                by_result,
            ),
            seconds: metrics.histogram(
                "apiserver_authorization_webhook_duration_seconds",
                "The time that an authorization webhook took, with its retries.",
                by_result,
                &WEBHOOK_SECONDS,
            ),
            failed_open: metrics.counter(
                "apiserver_authorization_webhook_evaluations_fail_open_total",
                "Failed calls after which the next authorizer was asked.",
                by_result,
            ),
            exclusions: metrics.counter(
                "apiserver_authorization_match_condition_exclusions_total",
                "Requests that a match condition kept from a webhook.",
                by_type,
            ),
            condition_errors: metrics.counter(
                "apiserver_authorization_match_condition_evaluation_errors_total",
                "Requests for which a match condition failed.",
                by_type,
            ),
        }
    }
}
