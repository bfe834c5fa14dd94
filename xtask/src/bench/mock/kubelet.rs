//! A kubelet whose every log and every command gives the same output.

use anyhow::{Context, Result};
use bytes::Bytes;
use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress};
use futures_util::stream;
use http::header::{CONNECTION, UPGRADE};
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::{self, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{Body, Mock};

/// As much as Go's `io.Copy` moves at once.
const CHUNK: usize = 32 << 10;
const SYN_STREAM: u32 = 0x8003_0001;
const SYN_REPLY: u32 = 0x8003_0002;
const FIN: u8 = 1;
/// Zlib's two bytes, and the checksum that names SPDY's dictionary.
const ZLIB_HEAD: usize = 6;

pub(in crate::bench) fn start(output: Bytes) -> Result<Mock> {
    Mock::start(b"http/1.1", move |request| std::future::ready(respond(request, output.clone())))
}

fn respond(request: Request<Incoming>, output: Bytes) -> Result<Response<Body>> {
    if request.uri().path().starts_with("/containerLogs/") {
        let chunks: Vec<_> = output.chunks(CHUNK).map(|chunk| output.slice_ref(chunk)).collect();
        return Ok(super::streamed(stream::iter(chunks)));
    }
    tokio::spawn(execute(request, output));
    let switch = Response::builder().status(StatusCode::SWITCHING_PROTOCOLS);
    let switch = switch.header(CONNECTION, "Upgrade").header(UPGRADE, "SPDY/3.1");
    Ok(switch.header("x-stream-protocol-version", "v4.channel.k8s.io").body(Body::default())?)
}

/// Accepts the streams of the output and of the exit status, in either order, and sends both.
async fn execute(request: Request<Incoming>, output: Bytes) -> Result<()> {
    let mut wire = TokioIo::new(hyper::upgrade::on(request).await?);
    let (mut inflater, mut deflater) = (Decompress::new(false), Compress::new(Compression::fast(), true));
    // A blank one will do for SPDY's dictionary, in which the end of "stdout" is not.
    inflater.set_dictionary(&[0; 32 << 10])?;
    let (mut stdout, mut status) = (None, None);
    while stdout.is_none() || status.is_none() {
        let kind = wire.read_u32().await?;
        let mut payload = vec![0; wire.read_u32().await? as usize & 0xff_ffff];
        wire.read_exact(&mut payload).await?;
        if kind != SYN_STREAM {
            continue;
        }
        let id: [u8; 4] = *payload.first_chunk().context("a stream has no number")?;
        let block = payload.get(10 + if inflater.total_in() == 0 { ZLIB_HEAD } else { 0 }..);
        let (mut headers, mut reply) = (Vec::with_capacity(1024), Vec::with_capacity(1024));
        inflater.decompress_vec(
            block.context("a stream has no headers")?,
            &mut headers,
            FlushDecompress::Sync,
        )?;
        let stream = if memchr::memmem::find(&headers, b"out").is_some() { &mut stdout } else { &mut status };
        *stream = Some(u32::from_be_bytes(id));
        reply.extend(id);
        deflater.compress_vec(&0u32.to_be_bytes(), &mut reply, FlushCompress::Sync)?;
        send(&mut wire, SYN_REPLY, 0, &reply).await?;
    }
    let success = br#"{"metadata":{},"status":"Success"}"#;
    for (stream, bytes) in stdout.zip(Some(&output[..])).into_iter().chain(status.zip(Some(&success[..]))) {
        for chunk in bytes.chunks(CHUNK) {
            send(&mut wire, stream, 0, chunk).await?;
        }
        send(&mut wire, stream, FIN, &[]).await?;
    }
    io::copy(&mut wire, &mut io::sink()).await?;
    Ok(())
}

async fn send(wire: &mut (impl AsyncWrite + Unpin), kind: u32, flags: u8, payload: &[u8]) -> Result<()> {
    let length = u32::from(flags) << 24 | u32::try_from(payload.len())?;
    wire.write_all(&[&kind.to_be_bytes(), &length.to_be_bytes(), payload].concat()).await?;
    Ok(wire.flush().await?)
}
