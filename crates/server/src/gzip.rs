//! Compresses large answers for clients that allow it.

use bytes::Bytes;
use flate2::{Compress, CompressError, Compression, FlushCompress};
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use http::HeaderValue;
use http::header::{CONTENT_ENCODING, VARY};
use keelson_object::Status;

use crate::media::Clause;
use crate::response::{self, Body, Response};

/// Up to this size, compression costs more than it saves.
pub(crate) const THRESHOLD: usize = 128 << 10;

pub(crate) fn is_accepted(accept_encoding: &str) -> bool {
    let is_refused = |coding: &Clause<'_>| coding.param("q").is_some_and(|weight| weight.parse() == Ok(0.0));
    accept_encoding
        .split(',')
        .map(Clause::parse)
        .any(|coding| coding.media_type == "gzip" && !is_refused(&coding))
}

/// Not for watches: the compressor holds output back.
pub(crate) fn compress_if_large(mut response: Response, is_accepted: impl FnOnce() -> bool) -> Response {
    let is_small = matches!(response.body(), Body::Whole(bytes) if bytes.len() <= THRESHOLD);
    if is_small || !is_accepted() || response.headers().contains_key(CONTENT_ENCODING) {
        return response;
    }
    response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    response.headers_mut().append(VARY, HeaderValue::from_static("Accept-Encoding"));
    response.map(|body| {
        Body::Chunks(compress(match body {
            Body::Chunks(chunks) => chunks,
            Body::Whole(bytes) => response::pieces(bytes, THRESHOLD),
        }))
    })
}

fn compress(chunks: BoxStream<'static, Result<Bytes, Status>>) -> BoxStream<'static, Result<Bytes, Status>> {
    let compressed = stream::try_unfold(Some((chunks, Packer::new())), |state| async {
        let Some((mut chunks, mut packer)) = state else { return Ok(None) };
        let Some(chunk) = chunks.try_next().await? else {
            return Ok(Some((packer.finish().map_err(Status::internal)?.into(), None)));
        };
        let packed = packer.pack(&chunk).map_err(Status::internal)?;
        tokio::task::yield_now().await;
        Ok(Some((packed.into(), Some((chunks, packer)))))
    });
    compressed.boxed()
}

/// The quickest level is slow on random data, as in Secrets, and makes it longer. So after a piece that did
/// not shrink, the next few are stored as they are.
struct Packer {
    deflate: Compress,
    pieces_to_store: u8,
}

impl Packer {
    const PIECE: usize = 32 << 10;
    const PIECES_BETWEEN_TRIALS: u8 = 15;
    /// More than the headers and trailers of a piece or of the whole.
    const FRAMING: usize = 256;

    fn new() -> Self {
        const WINDOW_BITS: u8 = 15;
        Self { deflate: Compress::new_gzip(Compression::fast(), WINDOW_BITS), pieces_to_store: 0 }
    }

    fn pack(&mut self, chunk: &[u8]) -> Result<Vec<u8>, CompressError> {
        // A byte takes at most nine bits.
        let mut out = Vec::with_capacity(chunk.len() + chunk.len() / 4 + Self::FRAMING);
        for piece in chunk.chunks(Self::PIECE) {
            let (is_stored, before) = (self.pieces_to_store > 0, out.len());
            self.deflate.set_level(if is_stored { Compression::none() } else { Compression::fast() })?;
            self.deflate.compress_vec(piece, &mut out, FlushCompress::Sync)?;
            if is_stored {
                self.pieces_to_store -= 1;
            } else if piece.len() == Self::PIECE && out.len() - before > piece.len() / 8 * 7 {
                self.pieces_to_store = Self::PIECES_BETWEEN_TRIALS;
            }
        }
        Ok(out)
    }

    fn finish(mut self) -> Result<Vec<u8>, CompressError> {
        let mut out = Vec::with_capacity(Self::FRAMING);
        self.deflate.compress_vec(&[], &mut out, FlushCompress::Finish).map(|_| out)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn text_shrinks_and_noise_does_not_grow() {
        let mut random = fastrand::Rng::with_seed(1);
        // The high half takes nine bits a byte.
        let noise: Vec<u8> = std::iter::repeat_with(|| random.u8(144..)).take(2 << 20).collect();
        let text = b"the same words again, ".repeat(100_000);
        let whole = [&text[..], &noise, &text, &noise].concat();
        for chunk_size in [1000, THRESHOLD + 1, whole.len()] {
            let (mut packer, mut packed, mut plain) = (Packer::new(), Vec::new(), Vec::new());
            whole.chunks(chunk_size).for_each(|chunk| packed.extend(packer.pack(chunk).unwrap()));
            packed.extend(packer.finish().unwrap());
            flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut plain).unwrap();
            assert!(plain == whole);
            assert!(packed.len() < 2 * noise.len() + text.len() / 2, "{chunk_size}: {}", packed.len());
        }
        let packed = Packer::new().pack(&noise).unwrap();
        assert!(packed.len() < noise.len() + noise.len() / 100, "{}", packed.len());
    }
}
