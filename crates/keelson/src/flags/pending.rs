//! kube-apiserver's other flags. None is ignored: a server that seems to audit, and does not, is
//! worse than one that does not start.

use super::values::switch;
use crate::Error;

/// Flags that are accepted with the one value that describes what keelson does.
pub(super) const FIXED: &[(&str, &str)] = &[
    ("contention-profiling", "false"),
    ("enable-garbage-collector", "true"),
    ("enable-logs-handler", "false"),
    ("enable-priority-and-fairness", "false"),
    ("logging-format", "text"),
    ("permit-port-sharing", "false"),
    ("profiling", "false"),
    ("watch-cache", "true"),
];

const REFUSED: &str = "
    admission-control
    allow-metric-labels allow-metric-labels-manifest audit-log-batch-buffer-size audit-log-batch-max-size
    audit-log-batch-max-wait audit-log-batch-throttle-burst audit-log-batch-throttle-enable
    audit-log-batch-throttle-qps audit-log-compress audit-log-format audit-log-maxage audit-log-maxbackup
    audit-log-maxsize audit-log-mode audit-log-path audit-log-truncate-enabled
    audit-log-truncate-max-batch-size audit-log-truncate-max-event-size audit-log-version audit-policy-file
    audit-webhook-batch-buffer-size audit-webhook-batch-max-size audit-webhook-batch-max-wait
    audit-webhook-batch-throttle-burst audit-webhook-batch-throttle-enable audit-webhook-batch-throttle-qps
    audit-webhook-config-file audit-webhook-initial-backoff audit-webhook-mode
    audit-webhook-truncate-enabled audit-webhook-truncate-max-batch-size
    audit-webhook-truncate-max-event-size audit-webhook-version authentication-config
    authentication-token-webhook-cache-ttl authentication-token-webhook-config-file
    authentication-token-webhook-version authorization-config authorization-policy-file
    authorization-webhook-cache-authorized-ttl authorization-webhook-cache-unauthorized-ttl
    authorization-webhook-config-file authorization-webhook-version coordinated-leadership-lease-duration
    coordinated-leadership-renew-deadline coordinated-leadership-retry-period cors-allowed-origins
    debug-socket-path delete-collection-workers disabled-metrics egress-selector-config-file
    emulated-version emulation-forward-compatible encryption-provider-config
    encryption-provider-config-automatic-reload endpoint-reconciler-type etcd-cafile etcd-certfile
    etcd-compaction-interval etcd-count-metric-poll-period etcd-db-metric-poll-interval
    etcd-healthcheck-timeout etcd-keyfile etcd-prefix etcd-readycheck-timeout etcd-servers
    etcd-servers-overrides external-hostname feature-gates goaway-chance
    lease-reuse-duration-seconds livez-grace-period log-flush-frequency
    log-json-info-buffer-size log-json-split-stream log-text-info-buffer-size log-text-split-stream
    max-connection-bytes-per-sec max-mutating-requests-inflight max-requests-inflight oidc-ca-file
    oidc-client-id oidc-groups-claim oidc-groups-prefix oidc-issuer-url oidc-required-claim
    oidc-signing-algs oidc-username-claim oidc-username-prefix peer-advertise-ip peer-advertise-port
    peer-ca-file permit-address-sharing runtime-config runtime-config-emulation-forward-compatible
    service-account-signing-endpoint show-hidden-metrics-for-version
    shutdown-send-retry-after shutdown-watch-termination-grace-period storage-backend
    storage-initialization-timeout storage-media-type strict-transport-security-directives tls-cipher-suites
    tls-sni-cert-key tracing-config-file vmodule watch-cache-sizes
";

pub(super) fn refused() -> impl Iterator<Item = &'static str> {
    REFUSED.split_whitespace()
}

/// Judges a flag that is not in the table. `next` takes the following argument.
pub(super) fn check<A: AsRef<str>>(
    name: &str,
    attached: Option<&str>,
    next: impl FnOnce() -> Option<A>,
) -> Result<(), Error> {
    if let Some((_, only)) = FIXED.iter().find(|(fixed, _)| *fixed == name) {
        let agrees = match (switch(only), attached) {
            (Ok(only), _) => switch(attached.unwrap_or("true")) == Ok(only),
            (Err(_), Some(value)) => value == *only,
            (Err(_), None) => next().is_some_and(|value| value.as_ref() == *only),
        };
        let refusal =
            || Error::new(format_args!("--{name} is supported only as --{name}={only}"), "remove it");
        return agrees.then_some(()).ok_or_else(refusal);
    }
    if !refused().any(|known| known == name) {
        return Err(Error::new(
            format_args!("unknown flag --{}", name.escape_debug()),
            "`keelson --help` lists the flags",
        ));
    }
    let remedy =
        if name.starts_with("etcd-") { "use --data-dir, for the embedded store" } else { "remove it" };
    Err(Error::new(format_args!("--{name} is not supported yet"), remedy))
}
