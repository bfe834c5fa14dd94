//! Holds each direction of a stream to a rate.

use std::io;
use std::num::NonZero;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

/// How many portions a second's bytes pass in.
const PORTIONS: u32 = 10;

pub(super) struct Throttled<S> {
    socket: S,
    reading: Option<Pace>,
    writing: Option<Pace>,
}

struct Pace {
    bytes_per_second: u64,
    /// Rings when the bytes so far are paid for.
    paid: Pin<Box<Sleep>>,
}

impl<S> Throttled<S> {
    pub(super) fn new(socket: S, bytes_per_second: Option<NonZero<u64>>) -> Self {
        let pace =
            |rate: NonZero<u64>| Pace { bytes_per_second: rate.get(), paid: Box::pin(sleep(Duration::ZERO)) };
        Self { socket, reading: bytes_per_second.map(pace), writing: bytes_per_second.map(pace) }
    }
}

impl Pace {
    /// How many of the wanted bytes may pass now.
    fn poll_allowance(&mut self, cx: &mut Context<'_>, wanted: usize) -> Poll<usize> {
        if self.paid.deadline() > Instant::now() {
            ready!(self.paid.as_mut().poll(cx));
        }
        Poll::Ready(self.bytes_per_second.div_ceil(PORTIONS.into()).min(wanted as u64) as usize)
    }

    /// A pause earns no more than one portion.
    fn charge(&mut self, bytes: usize) {
        let now = Instant::now();
        let earliest = now.checked_sub(Duration::from_secs(1) / PORTIONS).unwrap_or(now);
        let cost = Duration::from_secs_f64(bytes as f64 / self.bytes_per_second as f64);
        let paid = self.paid.deadline().max(earliest) + cost;
        self.paid.as_mut().reset(paid);
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Throttled<S> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { socket, reading, .. } = self.get_mut();
        let Some(pace) = reading else { return Pin::new(socket).poll_read(cx, into) };
        let allowance = ready!(pace.poll_allowance(cx, into.remaining()));
        let mut portion = ReadBuf::new(into.initialize_unfilled_to(allowance));
        ready!(Pin::new(socket).poll_read(cx, &mut portion))?;
        let read = portion.filled().len();
        into.advance(read);
        pace.charge(read);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Throttled<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let Self { socket, writing, .. } = self.get_mut();
        let Some(pace) = writing else { return Pin::new(socket).poll_write(cx, bytes) };
        let allowance = ready!(pace.poll_allowance(cx, bytes.len()));
        let written = ready!(Pin::new(socket).poll_write(cx, &bytes[..allowance]))?;
        pace.charge(written);
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn no_direction_is_faster_than_the_rate() {
        let (sent, mut written, mut read) = ([7; 300], Vec::new(), Vec::new());
        let start = Instant::now();
        Throttled::new(&mut written, NonZero::new(1000)).write_all(&sent).await.unwrap();
        assert!(start.elapsed() >= Duration::from_millis(200));

        let start = Instant::now();
        Throttled::new(written.as_slice(), NonZero::new(1000)).read_to_end(&mut read).await.unwrap();
        assert!(start.elapsed() >= Duration::from_millis(200));
        assert_eq!(read, sent);
    }
}
