//! The server's side of a WebSocket, from its handshake to its goodbye.

use std::error::Error;
use std::time::Duration;

use futures_util::StreamExt;
use http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION,
    UPGRADE,
};
use http::{HeaderMap, HeaderValue, StatusCode};
use keelson_object::Status;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};

use crate::exchange::Exchange;
use crate::response::{self, Response};
use crate::upgrade::{ClientSocket, OnUpgrade};

/// Enough for a client that has nothing to say but pings and a goodbye.
pub(crate) const LISTENER_BYTES: usize = 4096;
const MAX_READ_BUFFER: usize = 32 << 10;
/// Closing a socket while the other side still writes can discard what that side has not yet read.
pub(crate) const LINGER: Duration = Duration::from_secs(30);

pub(crate) type WebSocket = WebSocketStream<ClientSocket>;
/// Why a stream broke off. No response can carry it any more, so it is only logged.
pub(crate) type Broken = Box<dyn Error + Send + Sync>;

pub(crate) fn is_asked_for(exchange: &Exchange<'_>) -> bool {
    exchange.header(UPGRADE).eq_ignore_ascii_case("websocket")
}

/// The subprotocols that the client offers, its favourite first.
pub(crate) fn protocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists = headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty())
}

/// The 101 that accepts the request. Once it is sent, [`open`] completes.
pub(crate) fn accept(exchange: &Exchange<'_>, protocol: Option<&str>) -> Result<Response, Status> {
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
    if let Some(protocol) = protocol {
        headers.insert(SEC_WEBSOCKET_PROTOCOL, protocol.try_into().map_err(Status::bad_request)?);
    }
    Ok(response)
}

pub(crate) async fn open(upgrade: OnUpgrade, max_incoming_bytes: usize) -> Result<WebSocket, Broken> {
    let config = WebSocketConfig::default()
        .read_buffer_size(max_incoming_bytes.min(MAX_READ_BUFFER))
        .max_frame_size(Some(max_incoming_bytes))
        .max_message_size(Some(max_incoming_bytes));
    Ok(WebSocketStream::from_raw_socket(upgrade.socket().await?, Role::Server, Some(config)).await)
}

pub(crate) async fn close(mut socket: WebSocket) -> Result<(), Broken> {
    let goodbye = async {
        socket.close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() })).await?;
        while socket.next().await.transpose()?.is_some() {}
        Ok(())
    };
    tokio::time::timeout(LINGER, goodbye).await?
}
