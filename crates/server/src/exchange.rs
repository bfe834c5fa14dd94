//! A request's head, and how its answer is to be encoded.

use std::sync::Arc;

use http::header::{ACCEPT, AsHeaderName, RETRY_AFTER, USER_AGENT, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use keelson_object::{Reason, Schema, Status, Value, json};
use keelson_registry::{Sender, UserInfo};
use keelson_types::meta::v1 as meta;

use crate::audit::Trail;
use crate::media::{self, Clause, Clauses, Format, Shape, Wanted};
use crate::query::Query;
use crate::render;
use crate::response::Response;

/// The history keeps this much of a `User-Agent`.
const MAX_CLIENT_BYTES: usize = 256;

pub(crate) struct Exchange<'a> {
    pub(crate) method: &'a Method,
    /// Percent-decoded.
    pub(crate) path: &'a str,
    pub(crate) query: Query<'a>,
    pub(crate) headers: HeaderMap,
    /// If the request is audited.
    pub(crate) audit: Option<Arc<Trail>>,
}

impl Exchange<'_> {
    /// A header's first value. It is empty if there is none, or if it is not text.
    pub(crate) fn header(&self, name: impl AsHeaderName) -> &str {
        self.headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok()).unwrap_or_default()
    }

    pub(crate) fn sender(&self, impersonator: Option<&Arc<UserInfo>>) -> Sender {
        let client = self.header(USER_AGENT);
        Sender {
            client: client[..client.floor_char_boundary(MAX_CLIENT_BYTES)].into(),
            impersonator: impersonator.map(|user| user.name.clone()).unwrap_or_default(),
            ..Sender::default()
        }
    }

    /// The clauses of the `Accept` header, the most wanted first.
    pub(crate) fn accept(&self) -> Clauses<'_> {
        media::by_preference(self.header(ACCEPT))
    }

    /// The client's first choice among the encodings that `is_offered` allows, or a 406.
    pub(crate) fn negotiate(&self, is_offered: impl Fn(Wanted) -> bool) -> Result<Wanted, Status> {
        let wanted = Wanted::negotiate(self.header(ACCEPT), &is_offered).ok_or_else(|| {
            let offered =
                Format::ALL.iter().filter(|format| is_offered(Wanted { format: **format, ..Wanted::JSON }));
            let offered = Format::list(offered);
            let message = format!("only these media types can be returned: {offered}");
            let is_known =
                |clause: &Clause<'_>| Format::ALL.iter().any(|format| clause.matches(format.media_type()));
            let refuse = if self.accept().iter().any(is_known) { Status::new } else { unrouted };
            refuse(Reason::NotAcceptable, message)
        })?;
        Ok(Wanted { pretty: wanted.pretty || self.is_for_a_person(), ..wanted })
    }

    /// Answers with an object that has its `apiVersion` and `kind`, in the encoding that is asked for.
    pub(crate) fn object(
        &self,
        code: StatusCode,
        object: &Value,
        schema: &Schema,
    ) -> Result<Response, Status> {
        if let Some(trail) = self.audit.as_ref().filter(|trail| trail.keeps_response()) {
            trail.note_response(json::to_vec(object));
        }
        render::tree(code, object, schema, self.negotiate(|wanted| wanted.shape == Shape::Whole)?)
    }

    /// Every error becomes a response here. It is JSON unless another encoding is asked for.
    pub(crate) fn failure(&self, status: &Status) -> Response {
        let code = StatusCode::from_u16(status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let object = status.to_value();
        if let Some(trail) = &self.audit {
            trail.note_status(&object);
        }
        let mut response = self
            .object(code, &object, &meta::STATUS)
            .unwrap_or_else(|_| render::indented_json(code, &object));
        let headers = response.headers_mut();
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        if let Some(details) = status.details.as_ref().filter(|details| details.retry_after_seconds > 0) {
            headers.insert(RETRY_AFTER, details.retry_after_seconds.into());
        }
        response
    }

    pub(crate) fn is_for_a_person(&self) -> bool {
        match self.query.get("pretty") {
            None | Some("") => {
                let agent = self.header(USER_AGENT);
                ["curl", "Wget", "Mozilla/5.0"].iter().any(|name| agent.starts_with(name))
            }
            Some(pretty) => matches!(pretty, "1" | "t" | "T" | "true" | "True" | "TRUE"),
        }
    }
}

/// A refusal of the path, the method or a media type, before any object is concerned.
pub(crate) fn unrouted(reason: Reason, message: impl std::fmt::Display) -> Status {
    let mut status = Status::new(reason, message);
    status.details_mut();
    status
}

pub(crate) fn no_such_path() -> Status {
    unrouted(Reason::NotFound, "the server could not find the requested resource")
}

pub(crate) fn wrong_method() -> Status {
    unrouted(Reason::MethodNotAllowed, "the server does not allow this method on the requested resource")
}
