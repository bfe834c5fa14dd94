//! Answers what stock cannot: who changed an object, why a request is refused, and who loads the server.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use keelson_auth::Authorizer;
use keelson_object::Status;
use keelson_registry::Objects;
use keelson_server::{Answer, Insight, Question};

/// All that is served under `/keelson/`, but for backups.
pub struct Insights {
    pub objects: Objects,
    pub authorizer: Arc<Authorizer>,
}

impl Insight for Insights {
    fn guards_itself(&self, path: &str) -> bool {
        matches!(path, "history" | "why" | "who-can")
    }

    fn answer<'a>(&'a self, question: Question<'a>) -> BoxFuture<'a, Result<Option<Answer>, Status>> {
        Box::pin(async move {
            match question.path {
                _ => Ok(None),
            }
        })
    }
}
