//! A watch on a WebSocket: one message for each event.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use keelson_object::Status;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::tungstenite::Message;

use super::Feed;
use crate::exchange::Exchange;
use crate::media::Format;
use crate::response::Response;
use crate::upgrade::OnUpgrade;
use crate::websocket::{self, Broken};

/// In a stream, a protobuf event follows its length. A message has its own.
const LENGTH_PREFIX: usize = 4;

pub(super) fn accept(
    exchange: &Exchange<'_>,
    upgrade: OnUpgrade,
    feed: Feed,
    format: Format,
    patience: Duration,
) -> Result<Response, Status> {
    // A browser must offer a protocol beside the one that carries its token, and hear it back.
    let response = websocket::accept(exchange, websocket::protocols(&exchange.headers).next())?;
    tokio::spawn(async move {
        if let Err(error) = relay(upgrade, feed, format, patience).await {
            tracing::debug!("a WebSocket watch failed: {error}");
        }
    });
    Ok(response)
}

/// A client that does not take a batch within `patience` is dropped, with the snapshot and the seats that
/// its feed may hold.
async fn relay(upgrade: OnUpgrade, mut feed: Feed, format: Format, patience: Duration) -> Result<(), Broken> {
    let mut socket = websocket::open(upgrade, websocket::LISTENER_BYTES).await?;
    loop {
        tokio::select! {
            frames = feed.next() => {
                let Some(frames) = frames else { break };
                let limit = Instant::now() + patience;
                for frame in frames {
                    timeout_at(limit, socket.feed(message(frame, format)?)).await??;
                }
            }
            // Reading queues the answer to a ping or a goodbye.
            incoming = socket.next() => if incoming.transpose()?.is_none() {
                return Ok(());
            },
        }
        timeout(patience, socket.flush()).await??;
    }
    websocket::close(socket).await
}

fn message(frame: Bytes, format: Format) -> Result<Message, std::str::Utf8Error> {
    Ok(match format {
        Format::Protobuf => Message::Binary(frame.slice(LENGTH_PREFIX.min(frame.len())..)),
        _ => Message::Text(frame.try_into()?),
    })
}
