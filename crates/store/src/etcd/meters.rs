//! What is measured of etcd, under stock's names.

use std::sync::Arc;
use std::time::{Duration, Instant};

use keelson_metrics::{Counters, Gauges, Histograms, Metrics};

use super::cluster::Cluster;

const SECONDS: &[f64] = &[
    0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 15.0,
    20.0, 30.0, 45.0, 60.0,
];

pub(super) struct Meters {
    durations: Histograms<3>,
    requests: Counters<3>,
    errors: Counters<3>,
    sizes: Gauges<1>,
}

impl Meters {
    pub(super) fn new(metrics: &Metrics) -> Self {
        let labels = ["group", "operation", "resource"];
        Self {
            durations: metrics.histogram(
                "etcd_request_duration_seconds",
                "How long calls to etcd took.",
                labels,
                SECONDS,
            ),
            requests: metrics.counter("etcd_requests_total", "Calls to etcd.", labels),
            errors: metrics.counter("etcd_request_errors_total", "Calls to etcd that failed.", labels),
            sizes: metrics.gauge(
                "apiserver_storage_size_bytes",
                "The size of the store's files.",
                ["storage_cluster_id"],
            ),
        }
    }
}

impl Cluster {
    /// `collection` is empty for a call that is about all of them.
    pub(super) async fn measured<T, E>(
        &self,
        operation: &str,
        collection: &str,
        call: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let start = Instant::now();
        let outcome = call.await;
        let (group, resource) = self.layout.codec.resource_of(collection);
        let (Meters { durations, requests, errors, .. }, labels) =
            (&self.meters, [group, operation, resource]);
        durations.with(labels).time(start.elapsed());
        requests.with(labels).inc();
        if outcome.is_err() {
            errors.with(labels).inc();
        }
        outcome
    }
}

pub(super) async fn poll_size(cluster: Arc<Cluster>, number: usize, interval: Duration) {
    loop {
        if let Ok(status) = cluster.client.status().await {
            cluster.meters.sizes.with([&format!("etcd-{number}")]).set(status.database_bytes as f64);
        }
        tokio::time::sleep(interval).await;
    }
}
