//! The metrics of encryption, under stock's names.

use std::time::Instant;

use keelson_metrics::{Counters, Histograms, Metrics};

use crate::rules::ResourceName;

const TRANSFORMATION_BOUNDS: [f64; 25] = doubling(5e-6);
const CALL_BOUNDS: [f64; 20] = doubling(1e-4);

#[derive(Clone)]
pub(crate) struct Measures {
    transformations: Counters<4>,
    transformation_time: Histograms<2>,
    pub(crate) cache_misses: Counters<0>,
    pub(crate) call_time: Histograms<3>,
    pub(crate) reloads: Counters<1>,
}

impl Measures {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        Self {
            transformations: metrics.counter(
                "apiserver_storage_transformation_operations_total",
                "Values that were encrypted or decrypted.",
                ["resource", "status", "transformation_type", "transformer_prefix"],
            ),
            transformation_time: metrics.histogram(
                "apiserver_storage_transformation_duration_seconds",
                "How long a value took to encrypt or decrypt.",
                ["transformation_type", "transformer_prefix"],
                &TRANSFORMATION_BOUNDS,
            ),
            cache_misses: metrics.counter(
                "apiserver_storage_envelope_transformation_cache_misses_total",
                "Times that a KMS plugin had to be asked for a stored value's key.",
                [],
            ),
            call_time: metrics.histogram(
                "apiserver_envelope_encryption_kms_operations_latency_seconds",
                "How long calls to KMS plugins took.",
                ["grpc_status_code", "method_name", "provider_name"],
                &CALL_BOUNDS,
            ),
            reloads: metrics.counter(
                "apiserver_encryption_config_controller_automatic_reloads_total",
                "Reloads of the encryption configuration, by outcome.",
                ["status"],
            ),
        }
    }

    pub(crate) fn transformed(
        &self,
        resource: ResourceName<'_>,
        direction: &str,
        provider: &str,
        started: Instant,
        succeeded: bool,
    ) {
        let status = if succeeded { "OK" } else { "unknown-non-grpc" };
        self.transformations.with([&resource.to_string(), status, direction, provider]).inc();
        self.transformation_time.with([direction, provider]).time(started.elapsed());
    }
}

const fn doubling<const N: usize>(first: f64) -> [f64; N] {
    let (mut bounds, mut at) = ([first; N], 1);
    while at < N {
        bounds[at] = 2.0 * bounds[at - 1];
        at += 1;
    }
    bounds
}
