//! Joins the frames of HTTP/2 answers, so that several go to the socket in one write.
//!
//! h2 flushes after nearly every frame of data, and most clients limit a frame to 16 KiB. A write to a socket
//! costs more than encrypting that much.

use std::io::{self, IoSlice, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::server::TlsStream;

/// Smaller frames h2 joins by itself.
const LARGE: usize = 256;

/// The records wait in rustls' own buffer, so nothing is copied and its limit holds.
pub(crate) struct Joined<S> {
    stream: TlsStream<S>,
    /// Whether more frames may follow at once.
    is_streaming: bool,
}

impl<S> Joined<S> {
    pub(crate) fn new(stream: TlsStream<S>) -> Self {
        Self { stream, is_streaming: false }
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Joined<S> {
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut taken = self.stream.get_mut().1.writer().write_vectored(parts)?;
        if taken == 0 {
            ready!(Pin::new(&mut self.stream).poll_flush(context))?;
            taken = self.stream.get_mut().1.writer().write_vectored(parts)?;
        }
        self.is_streaming |= taken >= LARGE;
        Poll::Ready(Ok(taken))
    }

    /// After a large frame it is put off. h2 flushes again when it runs out of frames, and whenever it is polled.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if std::mem::take(&mut self.is_streaming) {
            context.waker().wake_by_ref();
            return Poll::Ready(Ok(()));
        }
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Joined<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}
