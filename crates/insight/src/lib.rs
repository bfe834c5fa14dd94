//! Answers what stock cannot: who changed an object, why a request is refused, and who loads the server.

mod explain;
mod history;
pub mod page;
mod redaction;
mod top;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use keelson_auth::Authorizer;
use keelson_object::Status;
use keelson_registry::Objects;
use keelson_server::{Answer, Insight, Question, Traffic};

pub use self::history::{History, Retention};
pub use self::top::Top;

/// All that is served under `/keelson/`, but for backups.
pub struct Insights {
    pub objects: Objects,
    pub authorizer: Arc<Authorizer>,
    pub history: Option<Arc<History>>,
    pub top: Arc<Top>,
}

impl Insight for Insights {
    fn guards_itself(&self, path: &str) -> bool {
        matches!(path, "history" | "history/object" | "why" | "who-can")
    }

    fn answer<'a>(&'a self, question: Question<'a>) -> BoxFuture<'a, Result<Option<Answer>, Status>> {
        Box::pin(async move {
            let (authorizer, objects) = (&*self.authorizer, &self.objects);
            let json = |value| Some(Answer::Json(value));
            match question.path {
                "history" | "history/object" => {
                    history::answer(self.history.as_deref(), question).await.map(Some)
                }
                "why" => explain::why(authorizer, objects, question).await.map(json),
                "who-can" => explain::who_can(authorizer, objects, question).await.map(json),
                "top" => self.top.answer(authorizer, objects, question).await.map(json),
                path => Ok(page::file(path).map(|(media_type, text)| Answer::File {
                    media_type,
                    headers: page::headers(),
                    contents: text.into(),
                })),
            }
        })
    }

    fn note_traffic(&self, traffic: &Traffic<'_>) {
        self.top.note_traffic(traffic);
    }
}
