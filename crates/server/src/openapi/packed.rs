//! Pieces of a document that are compressed once, and joined into one gzip stream in any order.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

/// Deflate blocks that end on a byte, of which none is the last or refers to what came before.
pub(super) struct Packed {
    blocks: Box<[u8]>,
    checksum: Crc,
}

impl Packed {
    pub(super) fn new(plain: &[u8]) -> io::Result<Self> {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(2));
        encoder.write_all(plain)?;
        encoder.flush()?;
        let mut checksum = Crc::new();
        checksum.update(plain);
        Ok(Self { blocks: encoder.get_ref().as_slice().into(), checksum })
    }

    pub(super) fn plain_len(&self) -> u64 {
        self.checksum.amount().into()
    }
}

pub(super) fn join<'a>(pieces: impl IntoIterator<Item = &'a Packed>) -> Bytes {
    const GZIP_HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF];
    const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];
    let (mut stream, mut checksum) = (GZIP_HEADER.to_vec(), Crc::new());
    for piece in pieces {
        stream.extend_from_slice(&piece.blocks);
        checksum.combine(&piece.checksum);
    }
    stream.extend(EMPTY_LAST_BLOCK);
    stream.extend([checksum.sum(), checksum.amount()].into_iter().flat_map(u32::to_le_bytes));
    stream.into_boxed_slice().into()
}
