//! Keeps a record open for as long as its response is streamed, or its tunnel is in use.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::stream::{BoxStream, Stream, StreamExt};
use http::StatusCode;
use http::header::CONTENT_LENGTH;
use keelson_object::Status;
use keelson_timeline::Phase;

use super::{End, Record, traffic};
use crate::response::{Body, Response};
use crate::upgrade::Tunnel;

impl Record {
    /// Ends the record with a whole response, or hands it to the stream or the tunnel.
    pub(crate) fn close_with(mut self, response: Response, tunnel: Option<Tunnel>) -> Response {
        let (head, body) = response.into_parts();
        let tunnel = tunnel.filter(|_| head.status == StatusCode::SWITCHING_PROTOCOLS);
        self.code = Some(head.status);
        if tunnel.is_some() || matches!(body, Body::Chunks(_)) {
            self.timeline.enter(Phase::Stream);
            self.let_go_of_the_head();
        }
        let body = match body {
            Body::Whole(bytes) => {
                (self.bytes_sent, self.end) = (bytes.len() as u64, End::Complete);
                if let Some(tunnel) = tunnel {
                    tunnel.keep(self);
                }
                Body::Whole(bytes)
            }
            Body::Chunks(chunks) => {
                let length = match head.status {
                    StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED => Some(0),
                    _ => {
                        head.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok())
                    }
                };
                let mut recorded = Recorded { chunks, length, record: Some(self) };
                recorded.note_sent(0);
                Body::Chunks(recorded.boxed())
            }
        };
        Response::from_parts(head, body)
    }
}

struct Recorded {
    chunks: BoxStream<'static, Result<Bytes, Status>>,
    /// A body of known length is not polled past it.
    length: Option<u64>,
    record: Option<Record>,
}

impl Recorded {
    fn note_sent(&mut self, bytes: usize) {
        let Some(record) = &mut self.record else { return };
        record.bytes_sent += bytes as u64;
        traffic::streamed(record);
        if self.length == Some(record.bytes_sent) {
            self.close(End::Complete);
        }
    }

    fn close(&mut self, end: End) {
        if let Some(mut record) = self.record.take() {
            record.end = end;
        }
    }
}

impl Stream for Recorded {
    type Item = Result<Bytes, Status>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let next = ready!(self.chunks.poll_next_unpin(context));
        match &next {
            Some(Ok(chunk)) => self.note_sent(chunk.len()),
            Some(Err(_)) => self.close(End::Broken),
            None => self.close(End::Complete),
        }
        Poll::Ready(next)
    }
}
