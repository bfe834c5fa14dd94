//! The CPU that a bare server spends on the same bytes: TLS and HTTP/2 on one thread, and nothing else.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::sync::{Mutex, broadcast};

use super::groups::WATCHERS;
use super::load::{IN_FLIGHT, Load};
use super::mock::{self, Body, Mock};
use super::options::Options;
use super::run::Cost;
use crate::cluster::{Call, Client};

const LENGTH: Duration = Duration::from_millis(300);
const LOG_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Floor {
    /// Takes a request and sends an answer, each of the row's size.
    Answer,
    /// Also makes the request durable first, with one sync for all that wait.
    Commit,
    /// Sends on a new connection each time.
    Connect,
    /// Sends each event to every watcher.
    FanOut { burst: usize },
}

impl Floor {
    pub(super) async fn measure(self, load: Load, cost: &Cost, options: &Options) -> Result<Duration> {
        let mut answer = vec![b'x'; cost.received.max(1) - 1];
        answer.push(b'\n');
        let (length, log) = (answer.len(), (self == Self::Commit).then(|| Log::new(options)).transpose()?);
        let bare = Arc::new(Bare { answer: answer.into(), log, events: broadcast::Sender::new(IN_FLIGHT) });
        let server = Mock::start(b"h2", move |request| bare.clone().serve(request))?;
        let client = server.connect().await?;
        let call = Call::new(Method::POST, "/send").body("text/plain", vec![b'x'; cost.sent]);

        let mut watchers = Vec::new();
        for _ in 0..if matches!(self, Self::FanOut { .. }) { WATCHERS } else { 0 } {
            watchers.push(Mutex::new(client.reconnected().await?.open(Call::get("/watch")).await?));
        }
        let request = async |_| {
            let received = match self {
                Self::Answer | Self::Commit => client.open(call.clone()).await?.length().await?,
                Self::Connect => client.reconnected().await?.open(call.clone()).await?.length().await?,
                Self::FanOut { burst } => {
                    try_join_all((0..burst).map(|_| client.expect(Call::get("/emit")))).await?;
                    for watcher in &watchers {
                        for _ in 0..burst {
                            watcher.lock().await.line().await?.context("a bare watch ended")?;
                        }
                    }
                    length
                }
            };
            ensure!(received == length, "the bare server sent {received} bytes, not {length}");
            Ok(())
        };
        let before = cpu(&client).await?;
        let requests = Load::timed(100_000).in_flight(load.in_flight).drive(LENGTH, request).await?;
        Ok((cpu(&client).await? - before) / u32::try_from(requests * load.units)?)
    }
}

async fn cpu(client: &Client) -> Result<Duration> {
    let times = client.expect(Call::get("/cpu")).await?.body;
    Ok(Duration::from_nanos(str::from_utf8(&times)?.split(' ').next().unwrap_or_default().parse()?))
}

struct Bare {
    answer: Bytes,
    log: Option<Log>,
    events: broadcast::Sender<Bytes>,
}

impl Bare {
    async fn serve(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>> {
        match request.uri().path() {
            "/cpu" => mock::answer("text/plain", fs::read("/proc/thread-self/schedstat")?),
            "/watch" => {
                let next =
                    async |mut events: broadcast::Receiver<Bytes>| Some((events.recv().await.ok()?, events));
                let waiting = stream::unfold(self.events.subscribe(), next).ready_chunks(IN_FLIGHT);
                Ok(mock::streamed(waiting.map(|events| events.concat().into())))
            }
            "/emit" => mock::answer("text/plain", self.events.send(self.answer.clone())?.to_string()),
            _ => {
                let body = request.into_body().collect().await?.to_bytes();
                if let Some(log) = &self.log {
                    log.commit(&body).await?;
                }
                mock::answer("text/plain", self.answer.clone())
            }
        }
    }
}

/// Its blocks are written beforehand, so that a sync touches no metadata.
struct Log {
    file: File,
    /// What is not yet written, and where it goes.
    pending: Mutex<(Vec<u8>, usize)>,
}

impl Log {
    fn new(options: &Options) -> Result<Self> {
        let file = tempfile::tempfile_in(&options.scratch)?;
        // In pages, or the kernel would cache them in large pieces, and a small write would dirty all of one.
        (0..LOG_BYTES as u64).step_by(4096).try_for_each(|offset| file.write_all_at(&[0; 4096], offset))?;
        file.sync_all()?;
        Ok(Self { file, pending: Mutex::default() })
    }

    async fn commit(&self, record: &[u8]) -> Result<()> {
        self.pending.lock().await.0.extend([record, b"\n"].concat());
        // For the requests that have already come to join the group.
        tokio::task::yield_now().await;
        let (group, offset) = &mut *self.pending.lock().await;
        if !group.is_empty() {
            self.file.write_all_at(group, *offset as u64)?;
            self.file.sync_data()?;
            *offset = (*offset + group.len()) % (LOG_BYTES / 2);
            group.clear();
        }
        Ok(())
    }
}
