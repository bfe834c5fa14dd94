//! Audit: the policy says what to keep of a request, its trail gathers that, and at each stage an
//! event goes to the back ends.

mod backend;
mod config;
mod event;
mod file;
mod policy;
mod trail;

use std::sync::Arc;
use std::time::Duration;

use keelson_client::Egress;
use keelson_config::{ConfigError, Reloader};
use keelson_metrics::{Counters, Metrics};
use keelson_object::Status;
use keelson_timeline::Phase;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use self::backend::Backend;
pub use self::config::{AuditConfig, AuditDelivery, AuditFormat, AuditMode};
use self::policy::{Level, Policy, Question, Stage};
pub(crate) use self::trail::Trail;
use crate::exchange::Exchange;
use crate::record::Record;
use crate::target::Target;

/// For the streams that the shutdown has ended to write their last events.
const LAST_EVENTS: Duration = Duration::from_secs(1);
const FLUSH_LIMIT: Duration = Duration::from_secs(10);

pub struct Auditor {
    policy: Policy,
    backends: Vec<Backend>,
    open_trails: TaskTracker,
    events: Counters<0>,
    levels: Counters<1>,
    rejections: Counters<0>,
}

impl Auditor {
    /// `None` unless there is both a policy and a back end. The webhook is reached through `egress`.
    pub fn start(
        config: &AuditConfig,
        egress: &Egress,
        reloader: &Reloader,
        metrics: &Metrics,
    ) -> Result<Option<Arc<Self>>, ConfigError> {
        let policy = config.policy_file.as_deref().map(Policy::load).transpose()?;
        let has_backend = config.log_path.is_some() || config.webhook_config_file.is_some();
        let Some(policy) = policy else {
            if has_backend {
                tracing::warn!("nothing is audited, because there is no --audit-policy-file");
            }
            return Ok(None);
        };
        if !has_backend {
            tracing::warn!("nothing is audited: give --audit-log-path or --audit-webhook-config-file");
            return Ok(None);
        }
        let backends = Backend::start_all(config, egress, reloader, metrics)?;
        tracing::info!(
            rules = policy.len(),
            log = config.log_path.as_deref().and_then(|path| path.to_str()),
            webhook = config.webhook_config_file.is_some(),
            "auditing requests"
        );
        Ok(Some(Arc::new(Self {
            policy,
            backends,
            open_trails: TaskTracker::new(),
            events: metrics.counter("apiserver_audit_event_total", "Audit events made.", []),
            levels: metrics.counter(
                "apiserver_audit_level_total",
                "Requests by their audit level.",
                ["level"],
            ),
            rejections: metrics.counter(
                "apiserver_audit_requests_rejected_total",
                "Requests that were refused because they could not be audited.",
                [],
            ),
        })))
    }

    /// Opens the request's trail, if the policy wants one. The policy sees the sender, and never
    /// whom it impersonates.
    pub(crate) async fn receive(
        self: &Arc<Self>,
        record: &mut Record,
        exchange: &mut Exchange<'_>,
        target: Option<&Target<'_>>,
    ) -> Result<(), Status> {
        let name = target.map(|target| target.only_name(&exchange.query)).unwrap_or_default();
        let verb = match target {
            Some(target) => target.verb.map_or("", |verb| verb.as_str()).into(),
            None => smol_str::StrExt::to_ascii_lowercase_smolstr(exchange.method.as_str()),
        };
        let question =
            Question { user: record.user.as_deref(), verb: &verb, path: exchange.path, target, name: &name };
        let treatment = self.policy.treatment(&question);
        self.levels.with([treatment.level.name()]).inc();
        if treatment.level == Level::None {
            return Ok(());
        }
        let trail = Arc::new(Trail::open(self.clone(), treatment, record, exchange, verb, name));
        record.audit = Some(trail.clone());
        if record.user.is_some() && !trail.emit(record, Stage::RequestReceived).settled().await {
            record.audit = None;
            self.rejections.with([]).inc();
            return Err(Status::internal("failed to store audit event"));
        }
        record.timeline.enter(Phase::Authentication);
        exchange.audit = Some(trail);
        Ok(())
    }

    /// For when no more requests come. Delivers what is buffered, with no throttle and no more retries.
    pub async fn flush(&self) {
        self.open_trails.close();
        _ = timeout(LAST_EVENTS, self.open_trails.wait()).await;
        let flushes = futures_util::future::join_all(self.backends.iter().map(Backend::flush));
        if timeout(FLUSH_LIMIT, flushes).await.is_err() {
            tracing::error!("some audit events are lost: they were not delivered within {FLUSH_LIMIT:?}");
        }
    }
}
