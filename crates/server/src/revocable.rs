//! A connection that is cut when its client certificate is revoked, whatever it carries by then.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use keelson_auth::Peer;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

pub(crate) struct Revocable<S> {
    socket: S,
    state: State,
}

enum State {
    Irrevocable,
    Standing(Pin<Box<dyn Future<Output = ()> + Send>>),
    Revoked,
}

impl<S: Unpin> Revocable<S> {
    pub(crate) fn new(socket: S, peer: &Peer) -> Self {
        let state =
            peer.revocation().map_or(State::Irrevocable, |revoked| State::Standing(Box::pin(revoked)));
        Self { socket, state }
    }

    fn socket(self: Pin<&mut Self>, context: &mut Context<'_>) -> io::Result<Pin<&mut S>> {
        let Self { socket, state } = self.get_mut();
        if let State::Standing(revoked) = state
            && revoked.as_mut().poll(context).is_ready()
        {
            tracing::info!("a connection is closed, because its client certificate is revoked");
            *state = State::Revoked;
        }
        match state {
            State::Revoked => {
                Err(io::Error::new(io::ErrorKind::ConnectionAborted, "the certificate is revoked"))
            }
            _ => Ok(Pin::new(socket)),
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Revocable<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.socket(context)?.poll_read(context, into)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Revocable<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.socket(context)?.poll_write(context, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.socket(context)?.poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
