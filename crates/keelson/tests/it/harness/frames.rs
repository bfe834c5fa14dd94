//! HTTP/2 a frame at a time, for a client that no library would be.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use super::{Endpoint, Protocol, soon};

pub(crate) const DATA: u8 = 0;
pub(crate) const HEADERS: u8 = 1;
pub(crate) const RESET: u8 = 3;
pub(crate) const SETTINGS: u8 = 4;
pub(crate) const PING: u8 = 6;
pub(crate) const GOAWAY: u8 = 7;
pub(crate) const CONTINUATION: u8 = 9;

pub(crate) const END_STREAM: u8 = 1;
pub(crate) const END_HEADERS: u8 = 4;

pub(crate) const NO_ERROR: u32 = 0;
pub(crate) const REFUSED: u32 = 7;
pub(crate) const CANCEL: u32 = 8;
pub(crate) const CALM_DOWN: u32 = 11;

pub(crate) fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// A request's head, of short fields. Only a GET ends with it.
pub(crate) fn head(stream: u32, method: &str, path: &str, headers: &[(&str, &str)]) -> Vec<u8> {
    let line = [(":method", method), (":scheme", "https"), (":authority", "localhost"), (":path", path)];
    let text = |text: &str| [&[i8::try_from(text.len() + 1).unwrap() as u8 - 1], text.as_bytes()].concat();
    let block =
        line.iter().chain(headers).flat_map(|(name, value)| [vec![0], text(name), text(value)].concat());
    let flags = if method == "GET" { END_HEADERS | END_STREAM } else { END_HEADERS };
    frame(HEADERS, flags, stream, &block.collect::<Vec<_>>())
}

pub(crate) fn reset(stream: u32, code: u32) -> Vec<u8> {
    frame(RESET, 0, stream, &code.to_be_bytes())
}

/// The first so many streams that a client may open.
pub(crate) fn streams(count: usize) -> impl Iterator<Item = u32> {
    (1..).step_by(2).take(count)
}

#[derive(Debug)]
pub(crate) struct Frame {
    pub(crate) kind: u8,
    pub(crate) stream: u32,
    payload: Vec<u8>,
}

impl Frame {
    /// Of a reset or a GOAWAY.
    pub(crate) fn code(&self) -> u32 {
        let start = if self.kind == GOAWAY { 4 } else { 0 };
        u32::from_be_bytes(self.payload[start..start + 4].try_into().unwrap())
    }
}

/// It answers no ping, and never opens a window further.
pub(crate) struct Frames(TlsStream<TcpStream>);

impl Frames {
    /// The server may send `window` bytes of each answer's body.
    pub(crate) async fn open(endpoint: &Endpoint, window: u32) -> Self {
        let mut frames = Self(endpoint.open(Protocol::Http2).await.unwrap());
        let settings = frame(SETTINGS, 0, 0, &[&[0, 4][..], &window.to_be_bytes()].concat());
        assert!(frames.send(&[&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], &settings].concat()).await);
        frames.next_of(&[SETTINGS]).await.unwrap();
        assert!(frames.send(&frame(SETTINGS, 1, 0, &[])).await);
        frames
    }

    /// `false` once the server has hung up.
    pub(crate) async fn send(&mut self, frames: &[u8]) -> bool {
        soon(async { self.0.write_all(frames).await.is_ok() && self.0.flush().await.is_ok() }).await
    }

    /// Passes over frames of other kinds. `None` once the server has hung up.
    pub(crate) async fn next_of(&mut self, kinds: &[u8]) -> Option<Frame> {
        soon(async {
            loop {
                let [length @ .., kind] = self.0.read_u32().await.ok()?.to_be_bytes();
                let (_flags, stream) = (self.0.read_u8().await.ok()?, self.0.read_u32().await.ok()?);
                let mut payload =
                    vec![0; length.into_iter().fold(0, |sum, byte| sum << 8 | usize::from(byte))];
                self.0.read_exact(&mut payload).await.ok()?;
                if kinds.contains(&kind) {
                    return Some(Frame { kind, stream, payload });
                }
            }
        })
        .await
    }
}
