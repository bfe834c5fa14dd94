//! As much of a SPDY/3.1 client as a container runtime needs: it opens streams and moves their data.
//!
//! The runtime's headers say nothing that we need, so they are skipped and never inflated. No length
//! from the wire sizes an allocation. Runtimes ignore SPDY's flow control, and rely on TCP's.

use bytes::BufMut;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

/// The most that is moved at once.
pub(super) const CHUNK_BYTES: usize = 32 << 10;
/// Some clients send a whole file as one WebSocket message.
pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;
const MAX_CONTROL_BYTES: usize = 64 << 10;

/// A frame's first word: the control bit, version 3 and a type. In a data frame it is the stream.
const CONTROL: u32 = 0x8003_0000;
const SYN_STREAM: u32 = CONTROL | 1;
const SYN_REPLY: u32 = CONTROL | 2;
const RST_STREAM: u32 = CONTROL | 3;
const PING: u32 = CONTROL | 6;
const FIN: u8 = 1;
const STREAM_MASK: u32 = 0x7fff_ffff;

/// All of a connection's header blocks are one zlib stream, which opens by naming SPDY's dictionary.
/// Ours are stored uncompressed, so the dictionary's checksum is all of it that we need.
const ZLIB_HEAD: [u8; 6] = [0x78, 0x20, 0xe3, 0xc6, 0xa7, 0xc2];

#[derive(Debug, PartialEq)]
pub(super) enum Event<'a> {
    Accepted(u32),
    /// A long frame comes in several pieces.
    Data(u32, &'a [u8]),
    /// The stream was closed or reset.
    Ended(u32),
    Ping(u32),
}

pub(super) struct Reader<R> {
    source: BufReader<R>,
    buffer: Vec<u8>,
    /// Of the current data frame.
    stream: u32,
    unread: usize,
    is_last: bool,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub(super) fn new(source: R) -> Self {
        Self {
            source: BufReader::new(source),
            buffer: vec![0; CHUNK_BYTES],
            stream: 0,
            unread: 0,
            is_last: false,
        }
    }

    /// The end of the connection is an error too.
    pub(super) async fn next(&mut self) -> io::Result<Event<'_>> {
        loop {
            if self.unread > 0 {
                let piece = &mut self.buffer[..self.unread.min(CHUNK_BYTES)];
                self.unread -= self.source.read_exact(piece).await?;
                return Ok(Event::Data(self.stream, piece));
            }
            if std::mem::take(&mut self.is_last) {
                return Ok(Event::Ended(self.stream));
            }
            let kind = self.source.read_u32().await?;
            let [flags, length @ ..] = self.source.read_u32().await?.to_be_bytes();
            let length = length.into_iter().fold(0, |sum, byte| sum << 8 | usize::from(byte));
            if kind <= STREAM_MASK {
                (self.stream, self.unread, self.is_last) = (kind, length, flags & FIN != 0);
                continue;
            }
            if kind >> 16 != CONTROL >> 16 || !(4..=MAX_CONTROL_BYTES).contains(&length) {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "a malformed SPDY control frame"));
            }
            let id = self.source.read_u32().await?;
            io::copy_buf(&mut (&mut self.source).take(length as u64 - 4), &mut io::sink()).await?;
            match kind {
                SYN_REPLY => {
                    (self.stream, self.is_last) = (id & STREAM_MASK, flags & FIN != 0);
                    return Ok(Event::Accepted(self.stream));
                }
                RST_STREAM => return Ok(Event::Ended(id & STREAM_MASK)),
                PING => return Ok(Event::Ping(id)),
                _ => {}
            }
        }
    }
}

pub(super) struct Writer<W> {
    sink: W,
    has_sent_headers: bool,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    pub(super) fn new(sink: W) -> Self {
        Self { sink, has_sent_headers: false }
    }

    /// Streams have odd numbers, which must rise.
    pub(super) async fn open(&mut self, stream: u32, stream_type: &'static str) -> io::Result<()> {
        let mut headers = 1u32.to_be_bytes().to_vec();
        for text in ["streamtype", stream_type] {
            headers.put_u32(text.len() as u32);
            headers.put_slice(text.as_bytes());
        }
        let mut payload = stream.to_be_bytes().to_vec();
        // No associated stream, priority or credential slot.
        payload.put_bytes(0, 6);
        if !std::mem::replace(&mut self.has_sent_headers, true) {
            payload.put_slice(&ZLIB_HEAD);
        }
        // The empty block is zlib's flush.
        for block in [headers.as_slice(), &[]] {
            payload.put_u8(0);
            payload.put_u16_le(block.len() as u16);
            payload.put_u16_le(!(block.len() as u16));
            payload.put_slice(block);
        }
        self.frame(SYN_STREAM, 0, &payload).await
    }

    pub(super) async fn data(&mut self, stream: u32, bytes: &[u8]) -> io::Result<()> {
        for chunk in bytes.chunks(CHUNK_BYTES) {
            self.frame(stream, 0, chunk).await?;
        }
        Ok(())
    }

    pub(super) async fn end(&mut self, stream: u32) -> io::Result<()> {
        self.frame(stream, FIN, &[]).await
    }

    pub(super) async fn ping(&mut self, id: u32) -> io::Result<()> {
        self.frame(PING, 0, &id.to_be_bytes()).await
    }

    async fn frame(&mut self, kind: u32, flags: u8, payload: &[u8]) -> io::Result<()> {
        let length = u32::from(flags) << 24 | payload.len() as u32;
        self.sink.write_all(&[&kind.to_be_bytes(), &length.to_be_bytes(), payload].concat()).await?;
        self.sink.flush().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_long_frame_is_read_in_pieces() {
        let wire = [&[0, 0, 0, 5, FIN, 0, 0x80, 1], &[7; CHUNK_BYTES + 1][..]].concat();
        let mut reader = Reader::new(wire.as_slice());
        for expected in [Event::Data(5, &[7; CHUNK_BYTES]), Event::Data(5, &[7]), Event::Ended(5)] {
            assert_eq!(reader.next().await.unwrap(), expected);
        }
    }

    #[tokio::test]
    async fn false_lengths_are_errors() {
        use io::ErrorKind::{InvalidData, UnexpectedEof};
        for (wire, expected) in [
            ([0x80, 3, 0, 2, 0, 0xff, 0xff, 0xff], InvalidData),
            ([0x80, 3, 0, 6, 0, 0, 0, 3], InvalidData),
            ([0x80, 2, 0, 6, 0, 0, 0, 4], InvalidData),
            ([0, 0, 0, 1, 0, 0xff, 0xff, 0xff], UnexpectedEof),
        ] {
            assert_eq!(Reader::new(wire.as_slice()).next().await.unwrap_err().kind(), expected);
        }
    }
}
