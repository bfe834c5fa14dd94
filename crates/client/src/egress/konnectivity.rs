//! A tunnel by konnectivity's gRPC service: one stream of packets for each connection.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use prost_derive::Message;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt, DuplexStream};

use crate::dial::{Failure, Socket};
use crate::grpc::{Channel, Receiver, Sender};

const CHUNK_BYTES: usize = 32 << 10;
/// For the proxy to confirm a close, and to deliver what was under way.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

const DIAL_REQUEST: i32 = 0;
const CLOSE_REQUEST: i32 = 2;
const DATA: i32 = 4;

/// It has one of its parts, which `kind` names.
#[derive(Message)]
struct Packet {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(message, tag = "2")]
    dial: Option<Dial>,
    #[prost(message, tag = "3")]
    dialled: Option<Outcome>,
    #[prost(message, tag = "4")]
    data: Option<Data>,
    #[prost(message, tag = "5")]
    close: Option<Close>,
    #[prost(message, tag = "6")]
    closed: Option<Outcome>,
    #[prost(message, tag = "7")]
    dial_abandoned: Option<()>,
}

#[derive(Message)]
struct Dial {
    #[prost(string, tag = "1")]
    protocol: String,
    #[prost(string, tag = "2")]
    address: String,
    /// The proxy tells all its pending dials apart by this.
    #[prost(int64, tag = "3")]
    random: i64,
}

#[derive(Message)]
struct Outcome {
    #[prost(string, tag = "1")]
    error: String,
    #[prost(int64, tag = "2")]
    connection: i64,
}

#[derive(Message)]
struct Data {
    #[prost(int64, tag = "1")]
    connection: i64,
    #[prost(bytes = "bytes", tag = "3")]
    bytes: Bytes,
}

#[derive(Message)]
struct Close {
    #[prost(int64, tag = "1")]
    connection: i64,
}

pub(super) async fn tunnel(channel: Channel, address: &str) -> Result<Box<dyn Socket>, Failure> {
    let (mut sender, mut receiver) = channel.open("/ProxyService/Proxy").await?;
    let dial = Dial { protocol: "tcp".into(), address: address.into(), random: fastrand::i64(1..) };
    sender.send(&Packet { kind: DIAL_REQUEST, dial: Some(dial), ..Packet::default() }).await?;
    let connection = loop {
        match receiver.next().await? {
            Some(Packet { dialled: Some(outcome), .. }) if outcome.error.is_empty() => {
                break outcome.connection;
            }
            Some(Packet { dialled: Some(outcome), .. }) => return Err(outcome.error.into()),
            Some(Packet { dial_abandoned: Some(()), .. }) | None => return Err("it gave up the dial".into()),
            Some(_) => {}
        }
    };
    let (near, far) = io::duplex(CHUNK_BYTES);
    tokio::spawn(carry(far, connection, sender, receiver));
    Ok(Box::new(near))
}

/// Ends when either side closes. The protocol cannot close one direction alone.
async fn carry(socket: DuplexStream, connection: i64, mut sender: Sender, mut receiver: Receiver) {
    let (mut outgoing, mut incoming) = io::split(socket);
    let out = async {
        let mut buffer = BytesMut::new();
        loop {
            buffer.reserve(CHUNK_BYTES / 2);
            if outgoing.read_buf(&mut buffer).await? == 0 {
                break;
            }
            let data = Data { connection, bytes: buffer.split().freeze() };
            sender.send(&Packet { kind: DATA, data: Some(data), ..Packet::default() }).await?;
        }
        sender
            .send(&Packet { kind: CLOSE_REQUEST, close: Some(Close { connection }), ..Packet::default() })
            .await?;
        tokio::time::sleep(CLOSE_TIMEOUT).await;
        Ok::<_, Failure>(())
    };
    let back = async {
        while let Ok(Some(Packet { data, closed: None, .. })) = receiver.next().await {
            // If nobody reads any more, the other direction is about to ask for the close.
            _ = incoming.write_all(&data.unwrap_or_default().bytes).await;
        }
    };
    tokio::select! {
        _ = out => {}
        () = back => {}
    }
}
