//! Lets the answer to an HTTP/2 ping wait for the next request.
//!
//! A gRPC server in Go pings after every request, to size its window. To answer each ping alone would double
//! the writes to etcd's socket, and the times that etcd is woken.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, BufWriter, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

/// The least time between answers that are sent alone, and so the longest that one waits.
const INTERVAL: Duration = Duration::from_millis(100);
/// The head of a PING frame with the ACK flag. Eight bytes follow it.
const ANSWER: [u8; 9] = [0, 0, 8, 6, 1, 0, 0, 0, 0];

/// The bytes keep their order. Only a flush is put off, and the task is woken to repeat it.
pub(crate) struct LateAnswers<S> {
    socket: BufWriter<S>,
    pause: Pin<Box<Sleep>>,
}

impl<S: AsyncWrite> LateAnswers<S> {
    pub(crate) fn new(socket: S) -> Self {
        Self { socket: BufWriter::new(socket), pause: Box::pin(sleep(Duration::ZERO)) }
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for LateAnswers<S> {
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.socket.buffer().strip_prefix(&ANSWER).is_some_and(|rest| rest.len() == 8) {
            if self.pause.as_mut().poll(context).is_pending() {
                // TLS may still hold the end of a request.
                return Pin::new(self.socket.get_mut()).poll_flush(context);
            }
            self.pause.as_mut().reset(Instant::now() + INTERVAL);
        }
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for LateAnswers<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(context, buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_ping_is_answered_though_no_request_follows() {
        let (near, far) = tokio::io::duplex(1 << 16);
        let (_requests, driver) = h2::client::handshake(LateAnswers::new(near)).await.unwrap();
        tokio::spawn(driver);
        let mut server = h2::server::handshake::<_>(far).await.unwrap();
        let mut pings = server.ping_pong().unwrap();
        tokio::spawn(async move { server.accept().await.map(drop) });
        for _ in 0..4 {
            tokio::time::timeout(Duration::from_secs(60), pings.ping(h2::Ping::opaque()))
                .await
                .unwrap()
                .unwrap();
        }
    }
}
