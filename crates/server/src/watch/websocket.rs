//! A watch on a WebSocket: one message for each event.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION,
    UPGRADE,
};
use http::{HeaderValue, StatusCode};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use keelson_object::Status;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};

use super::Feed;
use crate::exchange::Exchange;
use crate::media::Format;
use crate::response::{self, Response};

/// A watcher has nothing to say but pings and a goodbye.
const MAX_INCOMING_BYTES: usize = 4096;
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(5);
/// In a stream, a protobuf event follows its length. A message has its own.
const LENGTH_PREFIX: usize = 4;

pub(super) fn is_asked_for(exchange: &Exchange<'_>) -> bool {
    exchange.header(UPGRADE).eq_ignore_ascii_case("websocket")
}

pub(super) fn accept(
    exchange: &Exchange<'_>,
    upgrade: OnUpgrade,
    feed: Feed,
    format: Format,
) -> Result<Response, Status> {
    let key = exchange.header(SEC_WEBSOCKET_KEY);
    if key.is_empty() || exchange.header(SEC_WEBSOCKET_VERSION) != "13" {
        return Err(Status::bad_request(
            "a WebSocket needs a Sec-WebSocket-Key, and Sec-WebSocket-Version 13",
        ));
    }
    let mut response = response::empty(StatusCode::SWITCHING_PROTOCOLS);
    let headers = response.headers_mut();
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    headers.insert(
        SEC_WEBSOCKET_ACCEPT,
        derive_accept_key(key.as_bytes()).try_into().map_err(Status::internal)?,
    );
    // A browser must offer a protocol beside the one that carries its token, and hear it back.
    if let Some(protocol) =
        exchange.header(SEC_WEBSOCKET_PROTOCOL).split(',').map(str::trim).find(|name| !name.is_empty())
    {
        headers.insert(SEC_WEBSOCKET_PROTOCOL, protocol.try_into().map_err(Status::bad_request)?);
    }
    tokio::spawn(async move {
        if let Err(error) = relay(upgrade, feed, format).await {
            tracing::debug!("a WebSocket watch failed: {error}");
        }
    });
    Ok(response)
}

async fn relay(
    upgrade: OnUpgrade,
    mut feed: Feed,
    format: Format,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let config = WebSocketConfig::default()
        .read_buffer_size(MAX_INCOMING_BYTES)
        .max_frame_size(Some(MAX_INCOMING_BYTES))
        .max_message_size(Some(MAX_INCOMING_BYTES));
    let mut socket =
        WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await?), Role::Server, Some(config)).await;
    loop {
        tokio::select! {
            frames = feed.next() => {
                let Some(frames) = frames else { break };
                for frame in frames {
                    socket.feed(message(frame, format)?).await?;
                }
            }
            // Reading queues the answer to a ping or a goodbye.
            incoming = socket.next() => if incoming.transpose()?.is_none() {
                return Ok(());
            },
        }
        socket.flush().await?;
    }
    let goodbye = async {
        socket.close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() })).await?;
        while socket.next().await.transpose()?.is_some() {}
        Ok(())
    };
    tokio::time::timeout(GOODBYE_TIMEOUT, goodbye).await?
}

fn message(frame: Bytes, format: Format) -> Result<Message, std::str::Utf8Error> {
    Ok(match format {
        Format::Protobuf => Message::Binary(frame.slice(LENGTH_PREFIX.min(frame.len())..)),
        _ => Message::Text(frame.try_into()?),
    })
}
