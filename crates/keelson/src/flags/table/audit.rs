//! The flags for the audit log and webhook.

use crate::flags::row::{Flag, flags};

pub(super) const FLAGS: &[Flag] = flags! {
    "audit-log-batch-buffer-size" "N", "It is not supported yet.", refused;
    "audit-log-batch-max-size" "N", "It is not supported yet.", refused;
    "audit-log-batch-max-wait" "DURATION", "It is not supported yet.", refused;
    "audit-log-batch-throttle-burst" "N", "It is not supported yet.", refused;
    "audit-log-batch-throttle-enable" "", "It is not supported yet.", refused;
    "audit-log-batch-throttle-qps" "NUMBER", "It is not supported yet.", refused;
    "audit-log-compress" "", "It is not supported yet.", refused;
    "audit-log-format" "TEXT", "It is not supported yet.", refused;
    "audit-log-maxage" "N", "It is not supported yet.", refused;
    "audit-log-maxbackup" "N", "It is not supported yet.", refused;
    "audit-log-maxsize" "N", "It is not supported yet.", refused;
    "audit-log-mode" "TEXT", "It is not supported yet.", refused;
    "audit-log-path" "FILE", "It is not supported yet.", refused;
    "audit-log-truncate-enabled" "", "It is not supported yet.", refused;
    "audit-log-truncate-max-batch-size" "N", "It is not supported yet.", refused;
    "audit-log-truncate-max-event-size" "N", "It is not supported yet.", refused;
    "audit-log-version" "TEXT", "It is not supported yet.", refused;
    "audit-policy-file" "FILE", "It is not supported yet.", refused;
    "audit-webhook-batch-buffer-size" "N", "It is not supported yet.", refused;
    "audit-webhook-batch-max-size" "N", "It is not supported yet.", refused;
    "audit-webhook-batch-max-wait" "DURATION", "It is not supported yet.", refused;
    "audit-webhook-batch-throttle-burst" "N", "It is not supported yet.", refused;
    "audit-webhook-batch-throttle-enable" "", "It is not supported yet.", refused;
    "audit-webhook-batch-throttle-qps" "NUMBER", "It is not supported yet.", refused;
    "audit-webhook-config-file" "FILE", "It is not supported yet.", refused;
    "audit-webhook-initial-backoff" "DURATION", "It is not supported yet.", refused;
    "audit-webhook-mode" "TEXT", "It is not supported yet.", refused;
    "audit-webhook-truncate-enabled" "", "It is not supported yet.", refused;
    "audit-webhook-truncate-max-batch-size" "N", "It is not supported yet.", refused;
    "audit-webhook-truncate-max-event-size" "N", "It is not supported yet.", refused;
    "audit-webhook-version" "TEXT", "It is not supported yet.", refused;
    "audit-webhook-batch-initial-backoff" "DURATION", "It is not supported yet.", refused;
};
