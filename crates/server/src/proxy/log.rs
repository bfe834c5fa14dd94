//! A container's log, as a streamed response or on a WebSocket.

use std::pin::pin;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt, stream};
use hyper::body::Incoming;
use keelson_object::{Qualified, Reason, Status};
use keelson_registry::Request;
use tokio_tungstenite::tungstenite::Message;

use super::relay::{self, Relay};
use crate::exchange::Exchange;
use crate::response::{self, Response};
use crate::upgrade::OnUpgrade;
use crate::websocket;

const BINARY: &str = "binary.k8s.io";
const BASE64: &str = "base64.binary.k8s.io";
const MAX_ERROR_BYTES: usize = 50_000;

pub(super) async fn stream(
    mut relay: Relay<'_>,
    exchange: &Exchange<'_>,
    request: &Request,
    upgrade: Option<OnUpgrade>,
) -> Result<Response, Status> {
    let stopping = relay.stopping;
    // The kubelet is asked in our own words: a client's `Range` or `Accept-Encoding` is not for it.
    relay.request.headers_mut().clear();
    let answer = relay.send(None).await.map_err(relay::dial_failure)?;
    if !answer.status().is_success() {
        return Err(refusal(answer, &request.name).await);
    }
    let chunks = relay::chunks(answer.into_body(), stopping);
    let Some(upgrade) = upgrade else { return Ok(response::chunks("text/plain", chunks)) };

    let protocol = websocket::protocols(&exchange.headers).find(|name| [BINARY, BASE64].contains(name));
    let (response, is_base64) = (websocket::accept(exchange, protocol)?, protocol == Some(BASE64));
    relay::detach(stopping, async move {
        let mut socket = websocket::open(upgrade, websocket::LISTENER_BYTES).await?;
        // Stock begins with an empty message, which a client may skip unseen.
        let mut chunks = pin!(stream::iter([Ok(Bytes::new())]).chain(chunks));
        loop {
            tokio::select! {
                chunk = chunks.next() => match chunk.transpose()? {
                    Some(chunk) if is_base64 => socket.send(Message::text(BASE64_STANDARD.encode(chunk))).await?,
                    Some(chunk) => socket.send(Message::Binary(chunk)).await?,
                    None => return websocket::close(socket).await,
                },
                // Reading answers a ping or a goodbye.
                incoming = socket.next() => if incoming.transpose()?.is_none() {
                    return Ok(());
                },
            }
        }
    });
    Ok(response)
}

/// The kubelet's complaint, as a `Status`.
async fn refusal(answer: http::Response<Incoming>, pod: &str) -> Status {
    let code = answer.status();
    let text = match keelson_client::read_body(answer.into_body(), MAX_ERROR_BYTES).await {
        Ok(text) => String::from_utf8_lossy(&text).into_owned(),
        Err(why) => why.to_string(),
    };
    let reason = match code.as_u16() {
        // Such as that the container has not started yet.
        400 => return Status::bad_request(text),
        401 => Reason::Unauthorized,
        403 => Reason::Forbidden,
        404 => Reason::NotFound,
        429 => Reason::TooManyRequests,
        503 => Reason::ServiceUnavailable,
        _ => Reason::InternalError,
    };
    let message = format!("the kubelet answered {code}: {}", text.trim_end());
    Status::new(reason, message).about(Qualified::new("", "pods/log"), pod)
}
