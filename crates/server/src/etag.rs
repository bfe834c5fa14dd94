//! Entity tags, with which a client asks for a document only if it has changed.

use std::hash::{DefaultHasher, Hash, Hasher};

use http::header::{ETAG, IF_NONE_MATCH, VARY};
use http::{HeaderValue, StatusCode};

use crate::exchange::Exchange;
use crate::response::{self, Response};

/// Every server of one build gives the same content the same tag.
pub(crate) struct Etag(String);

impl Etag {
    pub(crate) fn of(content: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        content.hash(&mut hasher);
        Self(format!("{:016X}", hasher.finish()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// A 304, if the client has this content already.
    pub(crate) fn not_modified(&self, exchange: &Exchange<'_>) -> Option<Response> {
        let mut known = exchange.header(IF_NONE_MATCH).split(',').map(str::trim);
        let is_known = known.any(|tag| tag.trim_start_matches("W/").trim_matches('"') == self.0);
        is_known.then(|| response::empty(StatusCode::NOT_MODIFIED))
    }

    pub(crate) fn label(&self, response: &mut Response) {
        let headers = response.headers_mut();
        headers.extend(HeaderValue::try_from(format!("\"{}\"", self.0)).map(|tag| (ETAG, tag)));
        headers.append(VARY, HeaderValue::from_static("Accept"));
    }
}
