//! What the `--audit-*` flags say.

use std::path::PathBuf;
use std::time::Duration;

use keelson_config::ConfigError;

#[derive(Clone, Debug)]
pub struct AuditConfig {
    pub policy_file: Option<PathBuf>,

    /// `-` is the standard output.
    pub log_path: Option<PathBuf>,
    pub log_format: AuditFormat,
    /// Zero is 100.
    pub log_max_megabytes: u32,
    /// Zero is no limit, here and for the age.
    pub log_max_backups: u32,
    pub log_max_days: u32,
    pub log_compresses: bool,
    pub log: AuditDelivery,

    pub webhook_config_file: Option<PathBuf>,
    pub webhook_first_backoff: Duration,
    pub webhook: AuditDelivery,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuditFormat {
    Json,
    Legacy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuditMode {
    /// Requests never wait. When the buffer is full, events are dropped.
    Batch,
    /// A request waits for its events, and goes on if they fail.
    Blocking,
    /// As blocking, but a request whose first event fails is refused.
    BlockingStrict,
}

/// How events get to one back end.
#[derive(Clone, Debug)]
pub struct AuditDelivery {
    pub mode: AuditMode,
    pub buffer_size: u32,
    pub batch_size: u32,
    pub batch_wait: Duration,
    pub throttles: bool,
    pub batches_per_second: f64,
    pub burst: u32,
    pub truncates: bool,
    pub max_event_bytes: usize,
    pub max_batch_bytes: usize,
}

impl Default for AuditConfig {
    fn default() -> Self {
        let log = AuditDelivery {
            mode: AuditMode::Blocking,
            buffer_size: 10_000,
            batch_size: 1,
            batch_wait: Duration::ZERO,
            throttles: false,
            batches_per_second: 0.0,
            burst: 0,
            truncates: false,
            max_event_bytes: 100 << 10,
            max_batch_bytes: 10 << 20,
        };
        let webhook = AuditDelivery {
            mode: AuditMode::Batch,
            batch_size: 400,
            batch_wait: Duration::from_secs(30),
            throttles: true,
            batches_per_second: 10.0,
            burst: 15,
            ..log.clone()
        };
        Self {
            policy_file: None,
            log_path: None,
            log_format: AuditFormat::Json,
            log_max_megabytes: 0,
            log_max_backups: 0,
            log_max_days: 0,
            log_compresses: false,
            log,
            webhook_config_file: None,
            webhook_first_backoff: Duration::from_secs(10),
            webhook,
        }
    }
}

impl AuditDelivery {
    /// `backend` is the word in its flags' names.
    pub(super) fn check(&self, backend: &str) -> Result<(), ConfigError> {
        const POSITIVE: &str = "give a number above zero";
        let batches = self.mode == AuditMode::Batch;
        let throttles = batches && self.throttles;
        let faults = [
            (batches && self.buffer_size == 0, "batch-buffer-size", POSITIVE),
            (batches && self.batch_size == 0, "batch-max-size", POSITIVE),
            (throttles && self.batches_per_second <= 0.0, "batch-throttle-qps", POSITIVE),
            (throttles && self.burst == 0, "batch-throttle-burst", POSITIVE),
            (self.max_event_bytes == 0, "truncate-max-event-size", POSITIVE),
            (
                self.max_batch_bytes < self.max_event_bytes,
                "truncate-max-batch-size",
                "give at least the size of an event",
            ),
        ];
        match faults.into_iter().find(|(is_wrong, ..)| *is_wrong) {
            Some((_, flag, remedy)) => {
                Err(ConfigError::new(&format!("audit-{backend}-{flag}"), "it is too small", remedy))
            }
            None => Ok(()),
        }
    }
}
