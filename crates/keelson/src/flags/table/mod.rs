//! Every flag, by area. `row.rs` says how to write one.

mod admission;
mod aggregation;
mod audit;
mod authentication;
mod authorization;
mod cluster;
mod egress;
mod encryption;
mod etcd;
mod flow_control;
mod kubelets;
mod lifecycle;
mod logging;
mod metrics;
mod profiling;
mod program;
mod release;
mod service_accounts;
mod serving;
mod storage;
mod tls;
mod tracing;

use super::row::Flag;

pub(super) const SECTIONS: &[(&str, &[Flag])] = &[
    ("Storage", storage::FLAGS),
    ("etcd", etcd::FLAGS),
    ("Encryption at rest", encryption::FLAGS),
    ("Serving", serving::FLAGS),
    ("TLS", tls::FLAGS),
    ("Starting and stopping", lifecycle::FLAGS),
    ("Service account tokens", service_accounts::FLAGS),
    ("Authentication", authentication::FLAGS),
    ("Authorization", authorization::FLAGS),
    ("Admission", admission::FLAGS),
    ("Flow control", flow_control::FLAGS),
    ("Audit", audit::FLAGS),
    ("Kubelets", kubelets::FLAGS),
    ("Aggregated servers and peers", aggregation::FLAGS),
    ("Egress", egress::FLAGS),
    ("Cluster", cluster::FLAGS),
    ("Release and features", release::FLAGS),
    ("Metrics", metrics::FLAGS),
    ("Tracing", tracing::FLAGS),
    ("Profiling", profiling::FLAGS),
    ("Logs", logging::FLAGS),
    ("Program", program::FLAGS),
];

pub(super) fn flags() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.iter().flat_map(|(_, flags)| *flags)
}
