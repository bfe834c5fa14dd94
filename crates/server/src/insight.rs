//! The paths under `/keelson/` that another crate answers: history, explanations, statistics and the page.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{BoxStream, StreamExt};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use keelson_object::{Status, Value, json};
use keelson_registry::{Query, UserInfo};

use crate::deadline::Deadline;
use crate::exchange::{Exchange, no_such_path, wrong_method};
use crate::record::{Record, Traffic};
use crate::response::{self, Response};
use crate::{Api, drain, render};

/// keelson's own paths start with this.
pub const OWN_PREFIX: &str = "/keelson/";
/// On every answer under [`OWN_PREFIX`], refusals too, so that a client can tell keelson from stock.
pub const VERSION_HEADER: HeaderName = HeaderName::from_static("keelson-version");

pub trait Insight: Send + Sync {
    /// Whether the answer at `path` authorizes all that it shows. Then a caller who is not anonymous needs no
    /// right to the path itself.
    fn guards_itself(&self, path: &str) -> bool;

    /// `None` if there is nothing at the path.
    fn answer<'a>(&'a self, question: Question<'a>) -> BoxFuture<'a, Result<Option<Answer>, Status>>;

    /// Hears of every request, at any path. It must be quick, and cannot wait.
    fn note_traffic(&self, traffic: &Traffic<'_>);
}

/// A GET of one of those paths.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub user: &'a Arc<UserInfo>,
    /// What follows [`OWN_PREFIX`], percent-decoded.
    pub path: &'a str,
    pub query: &'a (dyn Query + Sync),
}

pub enum Answer {
    Json(Value),
    /// A line of JSON each, until the client leaves or the server stops. An error breaks the stream off.
    Lines(BoxStream<'static, Result<Value, Status>>),
    File {
        media_type: &'static str,
        headers: HeaderMap,
        contents: Bytes,
    },
}

pub(crate) fn guards_itself(api: &Api, user: &UserInfo, path: &str) -> bool {
    path.strip_prefix(OWN_PREFIX)
        .is_some_and(|path| api.insight.guards_itself(path) && !keelson_auth::is_anonymous(user))
}

pub(crate) async fn respond(
    api: &Api,
    user: &Arc<UserInfo>,
    exchange: &Exchange<'_>,
    deadline: Deadline,
    record: &mut Record,
) -> Result<Response, Status> {
    if exchange.method != Method::GET && exchange.method != Method::HEAD {
        return Err(wrong_method());
    }
    let path = exchange.path.strip_prefix(OWN_PREFIX).ok_or_else(no_such_path)?;
    let question = Question { user, path, query: &exchange.query };
    let answering = async {
        Ok(match api.insight.answer(question).await?.ok_or_else(no_such_path)? {
            Answer::Json(value) if exchange.is_for_a_person() => {
                render::indented_json(StatusCode::OK, &value)
            }
            Answer::Json(value) => response::bytes(StatusCode::OK, "application/json", json::to_vec(&value)),
            Answer::Lines(values) => {
                record.is_following = true;
                let lines = values.map(|value| value.map(|value| line(&value)));
                let lines = lines.take_until(api.stopping.child_token().cancelled_owned());
                drain::endless(response::chunks("application/jsonl", lines))
            }
            Answer::File { media_type, headers, contents } => {
                let mut response = response::bytes(StatusCode::OK, media_type, contents);
                response.headers_mut().extend(headers);
                response
            }
        })
    };
    deadline.begin(answering).await
}

pub(crate) fn mark(path: &str, headers: &mut HeaderMap) {
    if path.starts_with(OWN_PREFIX) {
        headers.insert(VERSION_HEADER, HeaderValue::from_static(env!("CARGO_PKG_VERSION")));
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    }
}

fn line(value: &Value) -> Bytes {
    let mut line = json::to_vec(value);
    line.push(b'\n');
    line.into()
}
