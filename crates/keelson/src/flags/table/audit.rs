//! The flags for the audit log and webhook.

use keelson_server::{AuditFormat, AuditMode};

use crate::flags::row::{Flag, flags};
use crate::flags::values::{duration, number, path, switch};

pub(super) const FLAGS: &[Flag] = flags! {
    "audit-policy-file" "FILE", "The policy that says which requests are audited, and how much of each.",
        |o, text| o.config.audit.policy_file = path(text);

    "audit-log-path" "FILE", "Where audit events are written. - is the standard output.",
        |o, text| o.config.audit.log_path = path(text);
    "audit-log-format" "FORMAT" = "json", "json, or legacy for one line of text.",
        |o, text| o.config.audit.log_format = format(text)?;
    "audit-log-maxsize" "N" = "0", "The megabytes at which the audit log is rotated. 0 is 100.",
        |o, text| o.config.audit.log_max_megabytes = number(text)?;
    "audit-log-maxbackup" "N" = "0", "How many rotated audit logs are kept. 0 is all.",
        |o, text| o.config.audit.log_max_backups = number(text)?;
    "audit-log-maxage" "N" = "0", "For how many days rotated audit logs are kept. 0 is for ever.",
        |o, text| o.config.audit.log_max_days = number(text)?;
    "audit-log-compress" "", "Compresses rotated audit logs with gzip.",
        |o, text| o.config.audit.log_compresses = switch(text)?;
    "audit-log-mode" "MODE" = "blocking", "Whether requests wait for the audit log: batch, blocking or blocking-strict.",
        |o, text| o.config.audit.log.mode = mode(text)?;
    "audit-log-batch-buffer-size" "N" = "10000", "How many events may wait in batch mode. More are dropped.",
        |o, text| o.config.audit.log.buffer_size = number(text)?;
    "audit-log-batch-max-size" "N" = "1", "The events in a full batch.",
        |o, text| o.config.audit.log.batch_size = number(text)?;
    "audit-log-batch-max-wait" "DURATION" = "0s", "How long an event waits for its batch to fill.",
        |o, text| o.config.audit.log.batch_wait = duration(text)?;
    "audit-log-batch-throttle-enable" "", "Limits the rate of batches.",
        |o, text| o.config.audit.log.throttles = switch(text)?;
    "audit-log-batch-throttle-qps" "NUMBER" = "0", "That rate, in batches per second.",
        |o, text| o.config.audit.log.batches_per_second = rate(text)?;
    "audit-log-batch-throttle-burst" "N" = "0", "How many batches may go at once after a lull.",
        |o, text| o.config.audit.log.burst = number(text)?;
    "audit-log-truncate-enabled" "", "Leaves the objects out of events that are too large.",
        |o, text| o.config.audit.log.truncates = switch(text)?;
    "audit-log-truncate-max-event-size" "N" = "102400", "The bytes of an event, if truncation is on.",
        |o, text| o.config.audit.log.max_event_bytes = number(text)?;
    "audit-log-truncate-max-batch-size" "N" = "10485760", "The bytes of a batch, if truncation is on.",
        |o, text| o.config.audit.log.max_batch_bytes = number(text)?;
    "audit-log-version" "VERSION" = "audit.k8s.io/v1", "The API version of the events.",
        |_, text| version(text)?;

    "audit-webhook-config-file" "FILE", "A kubeconfig that names the server to which audit events are posted.",
        |o, text| o.config.audit.webhook_config_file = path(text);
    "audit-webhook-initial-backoff" "DURATION" = "10s", "The wait before a failed post is tried again.",
        |o, text| o.config.audit.webhook_first_backoff = duration(text)?;
    "audit-webhook-batch-initial-backoff" "DURATION" = "10s", "An old name of --audit-webhook-initial-backoff.",
        |o, text| o.config.audit.webhook_first_backoff = duration(text)?;
    "audit-webhook-mode" "MODE" = "batch", "Whether requests wait for the audit webhook: batch, blocking or blocking-strict.",
        |o, text| o.config.audit.webhook.mode = mode(text)?;
    "audit-webhook-batch-buffer-size" "N" = "10000", "How many events may wait in batch mode. More are dropped.",
        |o, text| o.config.audit.webhook.buffer_size = number(text)?;
    "audit-webhook-batch-max-size" "N" = "400", "The events in a full batch.",
        |o, text| o.config.audit.webhook.batch_size = number(text)?;
    "audit-webhook-batch-max-wait" "DURATION" = "30s", "How long an event waits for its batch to fill.",
        |o, text| o.config.audit.webhook.batch_wait = duration(text)?;
    "audit-webhook-batch-throttle-enable" "" = "true", "Limits the rate of batches.",
        |o, text| o.config.audit.webhook.throttles = switch(text)?;
    "audit-webhook-batch-throttle-qps" "NUMBER" = "10", "That rate, in batches per second.",
        |o, text| o.config.audit.webhook.batches_per_second = rate(text)?;
    "audit-webhook-batch-throttle-burst" "N" = "15", "How many batches may go at once after a lull.",
        |o, text| o.config.audit.webhook.burst = number(text)?;
    "audit-webhook-truncate-enabled" "", "Leaves the objects out of events that are too large.",
        |o, text| o.config.audit.webhook.truncates = switch(text)?;
    "audit-webhook-truncate-max-event-size" "N" = "102400", "The bytes of an event, if truncation is on.",
        |o, text| o.config.audit.webhook.max_event_bytes = number(text)?;
    "audit-webhook-truncate-max-batch-size" "N" = "10485760", "The bytes of a batch, if truncation is on.",
        |o, text| o.config.audit.webhook.max_batch_bytes = number(text)?;
    "audit-webhook-version" "VERSION" = "audit.k8s.io/v1", "The API version of the events.",
        |_, text| version(text)?;
};

fn format(text: &str) -> Result<AuditFormat, String> {
    match text {
        "json" => Ok(AuditFormat::Json),
        "legacy" => Ok(AuditFormat::Legacy),
        _ => Err("give json or legacy".into()),
    }
}

fn mode(text: &str) -> Result<AuditMode, String> {
    match text {
        "batch" => Ok(AuditMode::Batch),
        "blocking" => Ok(AuditMode::Blocking),
        "blocking-strict" => Ok(AuditMode::BlockingStrict),
        _ => Err("give batch, blocking or blocking-strict".into()),
    }
}

fn rate(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|rate: &f64| rate.is_finite()).ok_or_else(|| "give a number".into())
}

fn version(text: &str) -> Result<(), String> {
    if text == "audit.k8s.io/v1" { Ok(()) } else { Err("give audit.k8s.io/v1, which is the only one".into()) }
}
