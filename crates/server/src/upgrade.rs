//! A client's connection after a 101. The request's record stays open until it is dropped.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use http::Extensions;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::record::Record;

/// A request's offer to switch protocols.
pub(crate) struct OnUpgrade {
    pending: hyper::upgrade::OnUpgrade,
    pub(crate) tunnel: Tunnel,
}

#[derive(Clone, Default)]
pub(crate) struct Tunnel(Arc<Usage>);

#[derive(Default)]
struct Usage {
    record: OnceLock<Record>,
    bytes_sent: AtomicU64,
}

pub(crate) struct ClientSocket {
    socket: TokioIo<Upgraded>,
    tunnel: Tunnel,
}

impl OnUpgrade {
    pub(crate) fn take(extensions: &mut Extensions) -> Option<Self> {
        Some(Self { pending: extensions.remove()?, tunnel: Tunnel::default() })
    }

    /// Completes once the 101 is sent.
    pub(crate) async fn socket(self) -> hyper::Result<ClientSocket> {
        Ok(ClientSocket { socket: TokioIo::new(self.pending.await?), tunnel: self.tunnel })
    }
}

impl Tunnel {
    pub(crate) fn keep(self, record: Record) {
        _ = self.0.record.set(record);
    }
}

impl Drop for Usage {
    fn drop(&mut self) {
        if let Some(record) = self.record.get_mut() {
            record.bytes_sent = *self.bytes_sent.get_mut();
        }
    }
}

impl AsyncRead for ClientSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, into)
    }
}

impl AsyncWrite for ClientSocket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, bytes).map_ok(|written| {
            self.tunnel.0.bytes_sent.fetch_add(written as u64, Ordering::Relaxed);
            written
        })
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
