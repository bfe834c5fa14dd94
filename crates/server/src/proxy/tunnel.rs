//! Port forwarding: the client speaks SPDY inside a WebSocket, and the kubelet speaks it bare.

use futures_util::{SinkExt, StreamExt, TryStreamExt};
use keelson_object::Status;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio_tungstenite::tungstenite::Message;

use super::relay::{self, Relay, Upgrade};
use super::spdy;
use crate::exchange::Exchange;
use crate::response::Response;
use crate::upgrade::OnUpgrade;
use crate::websocket::{self, Broken};

pub(super) const PROTOCOL: &str = "SPDY/3.1+portforward.k8s.io";

pub(super) async fn open(
    relay: Relay<'_>,
    exchange: &Exchange<'_>,
    client: OnUpgrade,
) -> Result<Response, Status> {
    let (response, stopping) = (websocket::accept(exchange, Some(PROTOCOL))?, relay.stopping);
    let backend = match relay::spdy(relay, &["portforward.k8s.io"]).await? {
        Upgrade::Switched(backend, _) => backend,
        Upgrade::Refused(response) => return Ok(response),
    };
    relay::detach(stopping, async {
        let (mut to_client, mut from_client) =
            websocket::open(client, spdy::MAX_MESSAGE_BYTES).await?.split();
        let (mut from_backend, mut to_backend) = io::split(backend);
        let there = async {
            let copy = async {
                while let Some(message) = from_client.try_next().await? {
                    if let Message::Binary(bytes) = message {
                        to_backend.write_all(&bytes).await?;
                        to_backend.flush().await?;
                    }
                }
                Ok::<_, Broken>(())
            };
            let copied = copy.await;
            to_backend.shutdown().await?;
            copied
        };
        let back = async {
            let mut buffer = vec![0; spdy::CHUNK_BYTES];
            while let Ok(length @ 1..) = from_backend.read(&mut buffer).await {
                to_client.send(Message::binary(buffer[..length].to_vec())).await?;
            }
            Ok(to_client.close().await?)
        };
        relay::both_ways(there, back).await
    });
    Ok(response)
}
