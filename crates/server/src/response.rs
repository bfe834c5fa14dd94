//! Responses, and their two kinds of body.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body::{Frame, SizeHint};
use keelson_object::Status;

const SMALL_ANSWER_BYTES: usize = crate::gzip::THRESHOLD;

pub(crate) type Response = http::Response<Body>;

pub(crate) enum Body {
    /// Sent with a `Content-Length`.
    Whole(Bytes),
    /// An error breaks the stream off, so that a client cannot take a part for the whole.
    Chunks(BoxStream<'static, Result<Bytes, Status>>),
}

pub(crate) fn bytes(code: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    with_body(code, content_type, Body::Whole(body.into()))
}

pub(crate) fn chunks(
    content_type: &'static str,
    chunks: impl Stream<Item = Result<Bytes, Status>> + Send + 'static,
) -> Response {
    with_body(StatusCode::OK, content_type, Body::Chunks(chunks.boxed()))
}

pub(crate) fn text(code: StatusCode, text: impl Into<Bytes>) -> Response {
    let mut response = bytes(code, "text/plain; charset=utf-8", text);
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

pub(crate) fn empty(code: StatusCode) -> Response {
    let mut response = Response::new(Body::Whole(Bytes::new()));
    *response.status_mut() = code;
    response
}

/// A whole body as chunks of `size`. They are copies, so that one that is never sent holds only itself.
pub(crate) fn pieces(whole: Bytes, size: usize) -> BoxStream<'static, Result<Bytes, Status>> {
    let starts = (0..whole.len()).step_by(size);
    stream::iter(
        starts.map(move |start| Ok(Bytes::copy_from_slice(&whole[start..whole.len().min(start + size)]))),
    )
    .boxed()
}

/// hyper hands a body's last chunk to h2 whole, where nothing can take it back from a client that stops reading.
pub(crate) fn split_if_large(response: &mut Response) {
    if let Body::Whole(bytes) = response.body_mut()
        && bytes.len() > SMALL_ANSWER_BYTES
    {
        let whole = std::mem::take(bytes);
        response.headers_mut().insert(CONTENT_LENGTH, whole.len().into());
        *response.body_mut() = Body::Chunks(pieces(whole, SMALL_ANSWER_BYTES));
    }
}

/// For an answer to HEAD. In HTTP/2 the library would send the body, which clients take as an error.
pub(crate) fn drop_body(response: &mut Response) {
    if let Body::Whole(bytes) = std::mem::replace(response.body_mut(), Body::Whole(Bytes::new()))
        && !bytes.is_empty()
    {
        response.headers_mut().insert(CONTENT_LENGTH, bytes.len().into());
    }
}

fn with_body(code: StatusCode, content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = code;
    // Room for the headers that every answer gets later.
    *response.headers_mut() = HeaderMap::with_capacity(6);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        match self.get_mut() {
            Self::Whole(bytes) if bytes.is_empty() => Poll::Ready(None),
            Self::Whole(bytes) => Poll::Ready(Some(Ok(Frame::data(std::mem::take(bytes))))),
            Self::Chunks(chunks) => chunks.poll_next_unpin(cx).map_ok(Frame::data),
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Chunks(_) => SizeHint::default(),
        }
    }
}
