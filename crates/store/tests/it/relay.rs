//! Stands between a store and its etcd, and can lose etcd's answers, or deliver a request late.

use std::net::SocketAddr;

use keelson_client::grpc::Channel;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};

pub(crate) struct Relay {
    address: SocketAddr,
    mode: watch::Sender<Mode>,
    held: mpsc::UnboundedReceiver<Held>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Open,
    LosingAnswers,
    /// Until one has this text.
    HoldingRequests(&'static str),
}

/// What was sent on a connection that the store has seen break, and etcd has not.
pub(crate) struct Held {
    requests: Vec<u8>,
    server: TcpStream,
}

impl Relay {
    pub(crate) async fn to(etcd: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (hold, held) = mpsc::unbounded_channel();
        let relay =
            Self { address: listener.local_addr().unwrap(), mode: watch::Sender::new(Mode::Open), held };
        let mode = relay.mode.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (mode, hold) = (mode.clone(), hold.clone());
                tokio::spawn(async move { carry(client, etcd, mode).await.map(|held| hold.send(held)) });
            }
        });
        relay
    }

    pub(crate) fn channel(&self) -> Channel {
        crate::etcd_server::channel(self.address)
    }

    pub(crate) fn lose_answers(&self) {
        self.mode.send_replace(Mode::LosingAnswers);
    }

    /// Ends the connections that have lost answers. New ones work.
    pub(crate) fn hang_up(&self) {
        self.mode.send_replace(Mode::Open);
    }

    /// Keeps the next request that has the text, and hangs up on its sender. New connections work.
    pub(crate) fn hold(&mut self, text: &'static str) -> impl Future<Output = Held> {
        self.mode.send_replace(Mode::HoldingRequests(text));
        async { self.held.recv().await.unwrap() }
    }
}

impl Held {
    /// Returns once etcd has answered, which an HTTP/2 frame of headers that ends its stream shows.
    pub(crate) async fn deliver(mut self) {
        self.server.write_all(&self.requests).await.unwrap();
        let mut head = [0; 9];
        while (head[3], head[4] & 1) != (1, 1) {
            self.server.read_exact(&mut head).await.unwrap();
            let length = u32::from_be_bytes([0, head[0], head[1], head[2]]);
            self.server.read_exact(&mut vec![0; length as usize]).await.unwrap();
        }
    }
}

/// The mode is looked at after each read, so that nothing slips past a change of it.
async fn carry(mut client: TcpStream, etcd: SocketAddr, mode: watch::Sender<Mode>) -> Option<Held> {
    let (mut server, mut modes) = (TcpStream::connect(etcd).await.ok()?, mode.subscribe());
    let (mut requests, mut answers, mut was_losing) = (Vec::new(), Vec::new(), false);
    loop {
        let is_open = tokio::select! {
            count = client.read_buf(&mut requests) => count.ok()? > 0,
            count = server.read_buf(&mut answers) => count.ok()? > 0,
            changed = modes.changed() => changed.is_ok(),
        };
        let now = *mode.borrow();
        match now {
            _ if !is_open => return None,
            Mode::Open if was_losing => return None,
            Mode::Open => {}
            Mode::LosingAnswers => (was_losing, answers) = (true, Vec::new()),
            Mode::HoldingRequests(text) if requests.windows(text.len()).any(|it| it == text.as_bytes()) => {
                mode.send_replace(Mode::Open);
                return Some(Held { requests, server });
            }
            Mode::HoldingRequests(_) => continue,
        }
        server.write_all(&std::mem::take(&mut requests)).await.ok()?;
        client.write_all(&std::mem::take(&mut answers)).await.ok()?;
    }
}
