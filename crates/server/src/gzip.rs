//! Compresses large answers for clients that allow it.

use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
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
    let encoder = GzEncoder::new(Vec::new(), Compression::fast());
    let compressed = stream::try_unfold(Some((chunks, encoder)), |state| async {
        let Some((mut chunks, mut encoder)) = state else { return Ok(None) };
        while let Some(chunk) = chunks.try_next().await? {
            encoder.write_all(&chunk).map_err(Status::internal)?;
            tokio::task::yield_now().await;
            if !encoder.get_ref().is_empty() {
                let output = std::mem::take(encoder.get_mut());
                return Ok(Some((output.into(), Some((chunks, encoder)))));
            }
        }
        Ok(Some((encoder.finish().map_err(Status::internal)?.into(), None)))
    });
    compressed.boxed()
}
