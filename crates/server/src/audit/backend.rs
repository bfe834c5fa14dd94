//! Takes events to the log or the webhook, at once or in batches.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use keelson_client::{Egress, Remote};
use keelson_config::{ConfigError, Live, Reloader};
use keelson_metrics::{Counters, Metrics};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::event::Event;
use super::file::RotatingFile;
use super::{AuditConfig, AuditDelivery, AuditFormat, AuditMode};
use crate::batch;

const WEBHOOK_ATTEMPTS: u32 = 5;
const BACKOFF_GROWTH: f64 = 1.5;
/// While a webhook is down, events then wait in the buffer, which has a limit.
const BATCHES_IN_FLIGHT: usize = 16;
/// Where nothing throttles it, a file shows no batches, and so gets all that is waiting.
const LINES_PER_WRITE: usize = 256;
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);
/// For the events that wait or are under way. One that is larger is taken only while there is no other.
const BUFFER_BYTES: u32 = 256 << 20;

struct Line {
    text: Vec<u8>,
    /// In batch mode, its share of [`BUFFER_BYTES`].
    _room: Option<OwnedSemaphorePermit>,
}

/// Holds so many events, and so many bytes.
struct Buffer {
    lines: mpsc::Sender<Line>,
    room: Arc<Semaphore>,
    bytes: u32,
}

impl Buffer {
    fn new(events: usize, bytes: u32) -> (Self, mpsc::Receiver<Line>) {
        let (lines, queue) = mpsc::channel(events);
        (Self { lines, room: Semaphore::new(bytes as usize).into(), bytes }, queue)
    }

    fn offer(&self, text: Vec<u8>) -> bool {
        let share = text.len().min(self.bytes as usize) as u32;
        let room = self.room.clone().try_acquire_many_owned(share);
        room.is_ok_and(|room| self.lines.try_send(Line { text, _room: Some(room) }).is_ok())
    }
}

pub(super) struct Backend {
    outlet: Arc<Outlet>,
    format: AuditFormat,
    /// In batch mode.
    buffer: Option<Buffer>,
    runtime: Handle,
}

struct Outlet {
    /// `log` or `webhook`.
    name: &'static str,
    destination: Destination,
    delivery: AuditDelivery,
    tasks: TaskTracker,
    closing: CancellationToken,
    errors: Counters<1>,
    /// When losses were last logged, and how many there have been since.
    complaint: Mutex<(Option<Instant>, usize)>,
}

enum Destination {
    Stdout,
    File(Mutex<RotatingFile>),
    Webhook { remote: Live<Remote>, first_backoff: Duration },
}

/// What became of an event. Dropping it gives up the wait, and not the delivery.
#[derive(Default)]
pub(crate) struct Receipt {
    has_failed_strictly: bool,
    /// A blocking webhook's answer: whether the request may go on.
    pending: Option<JoinHandle<bool>>,
}

impl Receipt {
    /// Waits for the back ends that block. It is `false` if a strict one has failed.
    pub(super) async fn settled(self) -> bool {
        let may_go_on = match self.pending {
            Some(pending) => pending.await.unwrap_or(false),
            None => true,
        };
        may_go_on && !self.has_failed_strictly
    }
}

impl Backend {
    pub(super) fn start_all(
        config: &AuditConfig,
        egress: &Egress,
        reloader: &Reloader,
        metrics: &Metrics,
    ) -> Result<Vec<Self>, ConfigError> {
        let errors =
            metrics.counter("apiserver_audit_error_total", "Audit events that were lost.", ["plugin"]);
        let mut backends = Vec::new();
        if let Some(path) = &config.log_path {
            config.log.check("log")?;
            let destination = match path.to_str() {
                Some("-") => Destination::Stdout,
                _ => Destination::File(Mutex::new(RotatingFile::open(path, config).map_err(|error| {
                    let cause = format_args!("cannot write {path:?}: {error}");
                    ConfigError::new("audit-log-path", cause, "check the path and its permissions")
                })?)),
            };
            backends.push(Self::start("log", destination, config.log_format, &config.log, errors.clone()));
        }
        if let Some(path) = &config.webhook_config_file {
            config.webhook.check("webhook")?;
            let (path, egress) = (path.clone(), egress.clone());
            let remote = reloader.load(move |files| {
                let remote = Remote::from_kubeconfig(files, &path).map(|remote| remote.via(&egress));
                remote.map_err(|why| ConfigError::new("audit-webhook-config-file", why, "correct the file"))
            })?;
            let destination = Destination::Webhook { remote, first_backoff: config.webhook_first_backoff };
            backends.push(Self::start("webhook", destination, AuditFormat::Json, &config.webhook, errors));
        }
        Ok(backends)
    }

    fn start(
        name: &'static str,
        destination: Destination,
        format: AuditFormat,
        delivery: &AuditDelivery,
        errors: Counters<1>,
    ) -> Self {
        let (tasks, closing, complaint) = Default::default();
        let outlet = Arc::new(Outlet {
            name,
            destination,
            delivery: delivery.clone(),
            tasks,
            closing,
            errors,
            complaint,
        });
        let buffer = (delivery.mode == AuditMode::Batch).then(|| {
            let (buffer, queue) = Buffer::new(delivery.buffer_size as usize, BUFFER_BYTES);
            outlet.tasks.spawn(outlet.clone().drain(queue));
            buffer
        });
        Self { outlet, format, buffer, runtime: Handle::current() }
    }

    pub(super) fn submit(&self, event: &Event<'_>, receipt: &mut Receipt) {
        let Self { outlet, .. } = self;
        let is_strict = outlet.delivery.mode == AuditMode::BlockingStrict;
        let limit = if outlet.delivery.truncates { outlet.delivery.max_event_bytes } else { usize::MAX };
        let line = event.within(limit, self.format);
        let Some(line) = line else {
            receipt.has_failed_strictly |= is_strict;
            return outlet.lose(1, "truncate", "it is too large even when truncated");
        };
        match (&self.buffer, &outlet.destination) {
            (Some(buffer), _) => {
                if !buffer.offer(line) {
                    outlet.lose(1, "buffered", "the buffer is full");
                }
            }
            (None, Destination::Webhook { .. }) => {
                let posting = outlet.clone();
                let post =
                    async move { posting.post(&[Line { text: line, _room: None }]).await || !is_strict };
                receipt.pending = Some(outlet.tasks.spawn_on(post, &self.runtime));
            }
            (None, _) => receipt.has_failed_strictly |= !outlet.write(&line) && is_strict,
        }
    }

    pub(super) async fn flush(&self) {
        self.outlet.closing.cancel();
        self.outlet.tasks.close();
        self.outlet.tasks.wait().await;
    }
}

impl Outlet {
    async fn drain(self: Arc<Self>, mut queue: mpsc::Receiver<Line>) {
        let AuditDelivery { batch_size, batch_wait, throttles, batches_per_second, burst, .. } =
            self.delivery;
        let is_webhook = matches!(self.destination, Destination::Webhook { .. });
        let in_flight = Arc::new(Semaphore::new(BATCHES_IN_FLIGHT));
        let (mut allowance, mut counted) = (f64::from(burst), Instant::now());
        while let Some(mut lines) =
            batch::next(&mut queue, batch_size as usize, batch_wait, &self.closing).await
        {
            if throttles {
                let earned = std::mem::replace(&mut counted, Instant::now()).elapsed().as_secs_f64()
                    * batches_per_second;
                allowance = (allowance + earned).min(burst.into()) - 1.0;
                if allowance < 0.0 {
                    let debt =
                        Duration::try_from_secs_f64(-allowance / batches_per_second).unwrap_or(Duration::MAX);
                    self.closing.run_until_cancelled(sleep(debt)).await;
                }
            } else if !is_webhook {
                lines.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(LINES_PER_WRITE));
            }
            let outlet = self.clone();
            if is_webhook {
                let place = in_flight.clone().acquire_owned().await;
                self.tasks.spawn(async move { (outlet.post_in_parts(lines).await, place) });
            } else {
                _ = spawn_blocking(move || lines.iter().for_each(|line| _ = outlet.write(&line.text))).await;
            }
        }
    }

    fn write(&self, line: &[u8]) -> bool {
        let written = match &self.destination {
            Destination::File(file) => file.lock().write(line),
            _ => std::io::stdout().write_all(line),
        };
        written.inspect_err(|error| self.lose(1, self.name, &error.to_string())).is_ok()
    }

    async fn post_in_parts(&self, lines: Vec<Line>) {
        let limit = if self.delivery.truncates { self.delivery.max_batch_bytes } else { usize::MAX };
        let mut rest = lines.as_slice();
        while !rest.is_empty() {
            let mut bytes = 0;
            let fitting = rest
                .iter()
                .map(|line| {
                    bytes += line.text.len();
                    bytes
                })
                .take_while(|bytes| *bytes <= limit);
            let part;
            (part, rest) = rest.split_at(fitting.count().max(1));
            self.post(part).await;
        }
    }

    async fn post(&self, lines: &[Line]) -> bool {
        /// The items of a list do not repeat its type.
        const TYPE: &[u8] = br#"{"kind":"Event","apiVersion":"audit.k8s.io/v1","#;
        let Destination::Webhook { remote, first_backoff } = &self.destination else { return false };
        let mut list =
            br#"{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":["#.to_vec();
        for (index, line) in lines.iter().enumerate() {
            list.extend(if index == 0 { &b"{"[..] } else { b",{" });
            list.extend(line.text.get(TYPE.len()..).unwrap_or_default().trim_ascii_end());
        }
        list.extend(b"]}\n");
        let (list, mut backoff, mut attempts) = (bytes::Bytes::from(list), *first_backoff, 1);
        loop {
            let why = match remote.current().post(list.clone()).await {
                Ok(answer) if answer.status().is_success() => return true,
                Ok(answer) => format!("it answered {}", answer.status()),
                Err(error) => error.to_string(),
            };
            if attempts == WEBHOOK_ATTEMPTS || self.closing.is_cancelled() {
                self.lose(lines.len(), self.name, &why);
                return false;
            }
            self.closing.run_until_cancelled(sleep(backoff.mul_f64(1.0 + fastrand::f64() / 5.0))).await;
            (backoff, attempts) = (backoff.mul_f64(BACKOFF_GROWTH), attempts + 1);
        }
    }

    /// The events themselves are not logged, for they may hold secrets.
    fn lose(&self, events: usize, plugin: &str, why: &str) {
        self.errors.with([plugin]).add(events as u64);
        let (logged, unlogged) = &mut *self.complaint.lock();
        *unlogged += events;
        if logged.is_none_or(|time| time.elapsed() >= COMPLAINT_INTERVAL) {
            tracing::error!(
                backend = self.name,
                events = std::mem::take(unlogged),
                cause = why,
                "audit events are lost"
            );
            *logged = Some(Instant::now());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_takes_room_until_it_is_delivered() {
        let (buffer, mut queue) = Buffer::new(2, 10);
        let offer = |bytes| buffer.offer(vec![0; bytes]);
        assert_eq!([offer(6), offer(5), offer(1), offer(1)], [true, false, true, false]);
        let under_way = [queue.try_recv().unwrap(), queue.try_recv().unwrap()];
        assert_eq!([offer(4), offer(100)], [false, false]);
        drop(under_way);
        assert_eq!([offer(100), offer(1)], [true, false]);
    }
}
