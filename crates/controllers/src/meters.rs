//! The metrics of the loops.

use keelson_metrics::{Counter, Gauge, Histogram, Metrics};

/// Two are off by a rounding error, as they are on stock, where queries match them as text.
const SECONDS: &[f64] =
    &[1e-8, 1e-7, 1e-6, 9.999999999999999e-6, 9.999999999999999e-5, 0.001, 0.01, 0.1, 1.0, 10.0];

pub(crate) struct QueueMeters {
    pub(crate) adds: Counter,
    pub(crate) retries: Counter,
    pub(crate) depth: Gauge,
    pub(crate) waited: Histogram,
    pub(crate) worked: Histogram,
}

impl QueueMeters {
    pub(crate) fn new(metrics: &Metrics, queue: &str) -> Self {
        let counter = |name, help| metrics.counter(name, help, ["name"]).with([queue]);
        let histogram = |name, help| metrics.histogram(name, help, ["name"], SECONDS).with([queue]);
        Self {
            adds: counter("workqueue_adds_total", "Objects that were queued for a loop."),
            retries: counter("workqueue_retries_total", "Objects that were queued again after a failure."),
            depth: metrics.gauge("workqueue_depth", "Objects that wait for a loop.", ["name"]).with([queue]),
            waited: histogram("workqueue_queue_duration_seconds", "How long an object waited for its loop."),
            worked: histogram("workqueue_work_duration_seconds", "How long a loop worked on an object."),
        }
    }
}

pub(crate) fn count_outage(metrics: &Metrics, api_service: &str, reason: &str) {
    let help = "Times that an APIService ceased to be available.";
    metrics
        .counter("aggregator_unavailable_apiservice_total", help, ["name", "reason"])
        .with([api_service, reason])
        .inc();
}
