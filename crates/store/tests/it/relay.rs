//! Stands between a store and its etcd, and can lose etcd's answers.

use std::net::SocketAddr;

use keelson_client::grpc::Channel;
use tokio::io::{copy, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

pub(crate) struct Relay {
    address: SocketAddr,
    is_losing: watch::Sender<bool>,
}

impl Relay {
    pub(crate) async fn to(etcd: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), is_losing: watch::Sender::new(false) };
        let is_losing = relay.is_losing.subscribe();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, etcd, is_losing.clone()));
            }
        });
        relay
    }

    pub(crate) fn channel(&self) -> Channel {
        crate::etcd_server::channel(self.address)
    }

    pub(crate) fn lose_answers(&self) {
        self.is_losing.send_replace(true);
    }

    /// Ends the connections that have lost answers. New ones work.
    pub(crate) fn hang_up(&self) {
        self.is_losing.send_replace(false);
    }
}

async fn carry(mut client: TcpStream, etcd: SocketAddr, mut is_losing: watch::Receiver<bool>) {
    let Ok(mut server) = TcpStream::connect(etcd).await else { return };
    let ((mut requests, mut to_client), (mut answers, mut to_server)) = (client.split(), server.split());
    let answering = async {
        tokio::select! {
            biased;
            _ = is_losing.wait_for(|is_losing| *is_losing) => {}
            _ = copy(&mut answers, &mut to_client) => return,
        }
        let mut nowhere = sink();
        tokio::select! {
            _ = is_losing.wait_for(|is_losing| !is_losing) => {}
            _ = copy(&mut answers, &mut nowhere) => {}
        }
    };
    tokio::select! {
        _ = copy(&mut requests, &mut to_server) => {}
        () = answering => {}
    }
}
