//! `/livez`, `/readyz` and `/healthz`.

use std::collections::BTreeSet;
use std::fmt::Write;

use futures_util::future::BoxFuture;
use http::StatusCode;
use keelson_metrics::{Counters, Gauges, Metrics};

use crate::query::Query;
use crate::response::{self, Response};

const PROBES: [&str; 3] = ["livez", "readyz", "healthz"];

/// The one readiness check that `/healthz` runs too.
pub const KMS_CHECK: &str = "kms-providers";

/// One thing that must be true of a healthy server.
pub struct Check {
    pub name: String,
    /// Excluding this name excludes the check too.
    pub group: Option<&'static str>,
    /// A restart does not help when this fails, so only `/readyz` runs it.
    pub is_for_readiness: bool,
    /// Says what is wrong.
    pub run: Box<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>,
}

impl Check {
    /// One that need not wait for anything.
    pub fn new(
        name: &'static str,
        is_for_readiness: bool,
        run: impl Fn() -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            group: None,
            is_for_readiness,
            run: Box::new(move || Box::pin(std::future::ready(run()))),
        }
    }
}

pub(crate) struct Health {
    checks: Vec<Check>,
    /// Those of `/metrics/slis`.
    metrics: Metrics,
    latest: Gauges<2>,
    runs: Counters<3>,
}

impl Health {
    pub(crate) fn new(checks: Vec<Check>) -> Self {
        let metrics = Metrics::default();
        let latest = metrics.gauge(
            "kubernetes_healthcheck",
            "1 if the check passed when it last ran.",
            ["name", "type"],
        );
        let runs = metrics.counter(
            "kubernetes_healthchecks_total",
            "Runs of the check.",
            ["name", "type", "status"],
        );
        Self { checks, metrics, latest, runs }
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// `None` if `path` is not that of a probe or of one of its checks.
    pub(crate) async fn respond(&self, path: &str, query: &Query<'_>) -> Option<Response> {
        let mut parts = path.strip_prefix('/')?.splitn(2, '/');
        let probe = parts.next().filter(|probe| PROBES.contains(probe))?;
        let Some(name) = parts.next() else { return Some(self.report(probe, query).await) };
        let check = self.checks(probe).find(|check| check.name == name)?;
        Some(match (check.run)().await {
            Ok(()) => response::text(StatusCode::OK, "ok"),
            Err(why) => {
                response::text(StatusCode::INTERNAL_SERVER_ERROR, format!("internal server error: {why}\n"))
            }
        })
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = String> {
        PROBES.into_iter().flat_map(|probe| {
            let checks = self.checks(probe).map(move |check| format!("/{probe}/{}", check.name));
            checks.chain([format!("/{probe}")])
        })
    }

    fn checks(&self, probe: &str) -> impl Iterator<Item = &Check> {
        let is_borrowed = move |check: &Check| probe == "healthz" && check.name == KMS_CHECK;
        self.checks
            .iter()
            .filter(move |check| !check.is_for_readiness || probe == "readyz" || is_borrowed(check))
    }

    async fn run(&self, probe: &str, check: &Check) -> Result<(), String> {
        let outcome = (check.run)().await;
        self.latest.with([check.name.as_str(), probe]).set(if outcome.is_ok() { 1.0 } else { 0.0 });
        self.runs.with([check.name.as_str(), probe, if outcome.is_ok() { "success" } else { "error" }]).inc();
        outcome
    }

    async fn report(&self, probe: &str, query: &Query<'_>) -> Response {
        let excluded: BTreeSet<_> =
            query.pairs().filter(|(key, _)| *key == "exclude").map(|(_, name)| name.trim()).collect();
        let (mut report, mut is_healthy, mut unknown) = (String::new(), true, excluded.clone());
        for check @ Check { name, .. } in self.checks(probe) {
            let outcome = if unknown.remove(name.as_str()) {
                Ok("excluded: ok".into())
            } else if let Some(group) = check.group.filter(|group| excluded.contains(group)) {
                Ok(format!("excluded with {group}: ok"))
            } else {
                self.run(probe, check).await.map(|()| "ok".into())
            };
            let _ = match outcome {
                Ok(verdict) => writeln!(report, "[+]{name} {verdict}"),
                Err(why) => {
                    // Anyone may read this report. A single check's path needs authorization.
                    tracing::info!("{probe} check {name} failed: {why}");
                    is_healthy = false;
                    writeln!(report, "[-]{name} failed: reason withheld")
                }
            };
        }
        if !unknown.is_empty() {
            let names: Vec<_> = unknown.iter().map(|name| format!("{name:?}")).collect();
            let _ = writeln!(report, "warn: there is no such check to exclude: {}", names.join(","));
        }
        match (is_healthy, query.get("verbose")) {
            (true, None) => response::text(StatusCode::OK, "ok"),
            (true, Some(_)) => response::text(StatusCode::OK, format!("{report}{probe} check passed\n")),
            (false, _) => {
                response::text(StatusCode::INTERNAL_SERVER_ERROR, format!("{report}{probe} check failed\n"))
            }
        }
    }
}
