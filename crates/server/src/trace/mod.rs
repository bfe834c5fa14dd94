//! OpenTelemetry tracing. A sampled request's record becomes spans when it ends, so nothing is
//! measured twice, and one that is not sampled costs only its `traceparent`.

mod context;
mod otlp;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use keelson_client::grpc::Channel;
use keelson_client::{Egress, Options, Origin, Trust};
use keelson_config::{ConfigError, Files, Setting};
use keelson_timeline::Times;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::context::Context;
use crate::batch;
use crate::exchange::Exchange;
use crate::record::Record;

const KIND: &str = "TracingConfiguration";
const TYPES: [(&str, &str); 3] = [
    ("apiserver.config.k8s.io/v1", KIND),
    ("apiserver.config.k8s.io/v1beta1", KIND),
    ("apiserver.config.k8s.io/v1alpha1", KIND),
];
const MILLION: u32 = 1_000_000;
/// These count requests, each of which has about ten spans.
const QUEUE_SIZE: usize = 2048;
const BATCH_SIZE: usize = 128;
const BATCH_WAIT: Duration = Duration::from_secs(5);
const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
const FLUSH_LIMIT: Duration = Duration::from_secs(5);
/// Anyone else could make the server trace all their requests, or write into another's trace.
const TRUSTED_GROUPS: [&str; 2] = ["system:masters", "system:monitoring"];

pub struct Tracer {
    per_million: u32,
    queue: mpsc::Sender<Vec<otlp::Span>>,
    closing: CancellationToken,
    exporting: TaskTracker,
}

/// The place of a sampled request in its trace.
pub(crate) struct Sampled {
    own: Context,
    parent: Option<Context>,
    /// What a caller that is not trusted sent.
    link: Option<Context>,
}

impl Tracer {
    /// The collector is dialled, through `egress`, when there is first something to send.
    pub fn start(file: &Path, instance: String, egress: &Egress) -> Result<Arc<Self>, ConfigError> {
        let (collector, per_million) = Files::default().document("tracing-config-file", file, |file| {
            let [endpoint, rate] = file.lenient().document(&TYPES, ["endpoint", "samplingRatePerMillion"])?;
            let per_million = u32::try_from(rate.number()?).ok().filter(|rate| *rate <= MILLION);
            Ok((
                collector(&endpoint, egress)?,
                per_million.ok_or_else(|| rate.error("must be from 0 to 1000000"))?,
            ))
        })?;
        tracing::info!(%collector, per_million, "tracing requests");
        let (queue, queued) = mpsc::channel(QUEUE_SIZE);
        let tracer =
            Self { per_million, queue, closing: CancellationToken::new(), exporting: TaskTracker::new() };
        tracer.exporting.spawn(export(queued, collector, instance, tracer.closing.clone()));
        Ok(Arc::new(tracer))
    }

    /// Places an authenticated request in a trace, which the calls that it makes then carry on.
    pub(crate) fn begin(&self, record: &mut Record, exchange: &Exchange<'_>) {
        let Some(user) = &record.user else { return };
        let sent = Context::parse(exchange.header("traceparent"));
        let is_trusted = TRUSTED_GROUPS.iter().any(|group| user.in_group(group));
        let (parent, link) = if is_trusted { (sent, None) } else { (None, sent) };
        let own =
            parent.map_or_else(|| Context::root(fastrand::u32(..MILLION) < self.per_million), Context::child);

        let mut onward = vec![("traceparent", own.to_string())];
        let passed_on = ["tracestate", "baggage"].into_iter().filter(|_| parent.is_some());
        onward.extend(
            passed_on
                .map(|name| (name, exchange.header(name).to_owned()))
                .filter(|(_, text)| !text.is_empty()),
        );
        record.timeline.set_onward_headers(onward);
        record.trace = own.is_sampled.then(|| Box::new(Sampled { own, parent, link }));
    }

    /// While the collector does not keep up, traces are dropped.
    pub(crate) fn end(&self, record: &Record, times: &Times) {
        if let Some(sampled) = &record.trace
            && let Ok(room) = self.queue.try_reserve()
        {
            room.send(otlp::spans(sampled, record, times));
        }
    }

    /// For when no more requests come.
    pub async fn flush(&self) {
        self.closing.cancel();
        self.exporting.close();
        _ = timeout(FLUSH_LIMIT, self.exporting.wait()).await;
    }
}

/// The endpoint is written as a gRPC target. The connection has no TLS, as on stock.
fn collector(endpoint: &Setting<'_>, egress: &Egress) -> Result<Channel, String> {
    let target = Some(endpoint.text()?).filter(|text| !text.is_empty()).unwrap_or("localhost:4317");
    let address = match target.split_once(':') {
        Some(("unix", path)) => return Ok(Channel::unix(path.strip_prefix("//").unwrap_or(path))),
        Some(("unix-abstract", name)) => return Ok(Channel::unix(&format!("@{name}"))),
        Some(("dns", address)) => address.trim_start_matches('/'),
        _ => target,
    };
    let unusable =
        || endpoint.error("must be HOST:PORT, dns:///HOST:PORT, unix:///PATH or unix-abstract:NAME");
    let has_port = address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let url = format!("http://{address}{}", if has_port { "" } else { ":443" });
    let origin = url
        .parse()
        .ok()
        .and_then(|url| Origin::of_url(&url).ok())
        .filter(|_| !address.contains('/'))
        .ok_or_else(unusable)?;
    let options = Options { trust: Trust::Anyone, identity: None, connect_timeout: EXPORT_TIMEOUT };
    Ok(Channel::tcp(origin, options).map_err(|_| unusable())?.via(egress))
}

async fn export(
    mut queued: mpsc::Receiver<Vec<otlp::Span>>,
    collector: Channel,
    instance: String,
    closing: CancellationToken,
) {
    let mut is_failing = false;
    while let Some(traces) = batch::next(&mut queued, BATCH_SIZE, BATCH_WAIT, &closing).await {
        let request = otlp::Export::new(&instance, traces.into_iter().flatten().collect());
        let failure = match timeout(EXPORT_TIMEOUT, collector.call::<()>(otlp::EXPORT, &request)).await {
            Ok(outcome) => outcome.err().map(|status| status.message),
            Err(_) => {
                collector.disconnect().await;
                Some(format!("no answer within {EXPORT_TIMEOUT:?}"))
            }
        };
        if !std::mem::replace(&mut is_failing, failure.is_some())
            && let Some(cause) = failure
        {
            tracing::warn!(%collector, cause, "traces are dropped until the collector takes them");
        }
    }
}
