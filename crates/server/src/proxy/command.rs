//! Exec and attach: the client's WebSocket channels become the SPDY streams that every runtime speaks.
//!
//! A message's first byte is its channel. Channel `n` is stream `2n + 1`.

use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt, TryStreamExt};
use keelson_object::{Status, json};
use keelson_registry::Streams;
use tokio::io::{self, ReadHalf, WriteHalf};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_tungstenite::tungstenite::Message;

use super::relay::{self, Relay, Socket, Upgrade};
use super::spdy::{self, Event, Reader, Writer};
use crate::exchange::Exchange;
use crate::response::Response;
use crate::upgrade::OnUpgrade;
use crate::websocket::{self, Broken, WebSocket};

pub(super) const PROTOCOL: &str = "v5.channel.k8s.io";
/// Over SPDY, which can always close one stream, these two are the same.
const RUNTIME_PROTOCOLS: [&str; 2] = [PROTOCOL, "v4.channel.k8s.io"];

const STREAM_TYPES: [&str; 5] = ["stdin", "stdout", "stderr", "error", "resize"];
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
/// Carries one `Status`, with the exit code.
const OUTCOME: u8 = 3;
const RESIZE: u8 = 4;
/// The message `[CLOSE, n]` ends channel `n`.
const CLOSE: u8 = 255;

const MAX_OUTCOME_BYTES: usize = 1 << 20;
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(30);
/// Keeps the runtime from closing a quiet session as idle.
const PING_PERIOD: Duration = Duration::from_secs(30);

pub(super) async fn translate(
    relay: Relay<'_>,
    exchange: &Exchange<'_>,
    client: OnUpgrade,
    streams: Streams,
) -> Result<Response, Status> {
    let (response, stopping) = (websocket::accept(exchange, Some(PROTOCOL))?, relay.stopping);
    match relay::spdy(relay, &RUNTIME_PROTOCOLS).await? {
        Upgrade::Switched(runtime, _) => relay::detach(stopping, run(client, runtime, streams)),
        Upgrade::Refused(response) => return Ok(response),
    }
    Ok(response)
}

async fn run(client: OnUpgrade, runtime: Socket, streams: Streams) -> Result<(), Broken> {
    // A terminal has no separate standard error.
    let wanted = [streams.stdin, streams.stdout, streams.stderr && !streams.tty, true, streams.tty];
    let channels: Vec<u8> =
        (0..).zip(wanted).filter_map(|(channel, is_on)| is_on.then_some(channel)).collect();
    let (mut to_client, mut from_client) = websocket::open(client, spdy::MAX_MESSAGE_BYTES).await?.split();
    // Some clients wait for a first, empty message before they send.
    let first = channels.iter().copied().find(|channel| is_output(*channel)).unwrap_or(OUTCOME);
    to_client.send(message(first, &[])).await?;

    let (from_runtime, to_runtime) = io::split(runtime);
    let (ready, on_ready) = oneshot::channel();
    let (pings, on_ping) = mpsc::channel(8);
    // Each direction waits only for its own receiver: a command may write a lot before it reads.
    let outcome = tokio::select! {
        outcome = output(Reader::new(from_runtime), &mut to_client, &channels, ready, pings) => outcome,
        left = input(&mut from_client, Writer::new(to_runtime), &channels, on_ready, on_ping) => match left {
            Ok(()) => return Ok(()),
            Err(why) => Err(why),
        },
    };
    let outcome = outcome.unwrap_or_else(|why| json::to_vec(&Status::internal(why).to_value()));
    to_client.send(message(OUTCOME, &outcome)).await?;
    websocket::close(to_client.reunite(from_client)?).await
}

/// Relays what the command writes, and returns its outcome. That must be the last message.
async fn output(
    mut runtime: Reader<ReadHalf<Socket>>,
    client: &mut SplitSink<WebSocket, Message>,
    channels: &[u8],
    ready: oneshot::Sender<()>,
    pings: mpsc::Sender<u32>,
) -> Result<Vec<u8>, Broken> {
    let (mut unaccepted, mut ready) = (channels.to_vec(), Some(ready));
    let mut open: Vec<_> = channels.iter().copied().filter(|channel| is_output(*channel)).collect();
    let mut outcome = Vec::new();
    while !open.is_empty() {
        match runtime.next().await {
            Ok(Event::Data(id, bytes)) if id == stream(OUTCOME) => {
                if outcome.len() + bytes.len() > MAX_OUTCOME_BYTES {
                    return Err("the container runtime's status is too long".into());
                }
                outcome.extend(bytes);
            }
            Ok(Event::Data(id, bytes)) => {
                if let Some(channel) = open.iter().find(|channel| stream(**channel) == id) {
                    client.send(message(*channel, bytes)).await?;
                }
            }
            Ok(Event::Accepted(id)) => {
                unaccepted.retain(|channel| stream(*channel) != id);
                _ = ready.take_if(|_| unaccepted.is_empty()).map(|ready| ready.send(()));
            }
            Ok(Event::Ended(id)) => open.retain(|channel| stream(*channel) != id),
            // Odd ones are the echoes of our own.
            Ok(Event::Ping(id)) if id.is_multiple_of(2) => _ = pings.try_send(id),
            Ok(Event::Ping(_)) => {}
            Err(_) if !outcome.is_empty() => break,
            Err(why) => return Err(format!("the connection to the container runtime failed: {why}").into()),
        }
    }
    // Silence must not pass for success.
    if outcome.is_empty() { Err("the container runtime sent no exit status".into()) } else { Ok(outcome) }
}

/// Opens the streams, and relays what the client sends until it leaves.
///
/// A write fails when the command has ended. Its last output may still be on its way, so it is
/// [`output`] that reports the end.
async fn input(
    client: &mut SplitStream<WebSocket>,
    mut runtime: Writer<WriteHalf<Socket>>,
    channels: &[u8],
    ready: oneshot::Receiver<()>,
    mut pings: mpsc::Receiver<u32>,
) -> Result<(), Broken> {
    for (channel, stream_type) in (0..).zip(STREAM_TYPES).filter(|(channel, _)| channels.contains(channel)) {
        runtime.open(stream(channel), stream_type).await?;
    }
    // A runtime drops the data of a stream that it has not accepted yet.
    timeout(ACCEPT_TIMEOUT, ready)
        .await
        .map_err(|_| "the container runtime did not accept the streams")??;

    let is_input = |channel: &u8| matches!(*channel, STDIN | RESIZE) && channels.contains(channel);
    let (mut clock, mut ping) = (interval(PING_PERIOD), 1u32);
    clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        _ = tokio::select! {
            incoming = client.try_next() => match incoming? {
                None => return Ok(()),
                Some(sent @ (Message::Binary(_) | Message::Text(_))) => match &*sent.into_data() {
                    [CLOSE, channel] if is_input(channel) => runtime.end(stream(*channel)).await,
                    [channel, bytes @ ..] if is_input(channel) => runtime.data(stream(*channel), bytes).await,
                    _ => Ok(()),
                },
                Some(_) => Ok(()),
            },
            Some(id) = pings.recv() => runtime.ping(id).await,
            _ = clock.tick() => {
                ping = ping.wrapping_add(2);
                runtime.ping(ping).await
            }
        };
    }
}

fn is_output(channel: u8) -> bool {
    matches!(channel, STDOUT | STDERR | OUTCOME)
}

fn stream(channel: u8) -> u32 {
    2 * u32::from(channel) + 1
}

fn message(channel: u8, bytes: &[u8]) -> Message {
    Message::binary([&[channel], bytes].concat())
}
