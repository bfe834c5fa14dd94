//! `/keelson/history` and `/keelson/history/object`: a page, a stream, or one version.

use keelson_object::{Reason, Status};
use keelson_server::{Answer, Question};

use super::queue::is_left_out;
use super::reader::Filter;
use super::record::Head;
use super::search::Search;
use super::segment::Facet;
use super::{History, stream};

const DEFAULT_LIMIT: u64 = 100;
const MAX_LIMIT: u64 = 1000;

/// The question must be for one of the two paths.
pub(crate) async fn answer(history: Option<&History>, question: Question<'_>) -> Result<Answer, Status> {
    let off = || Status::new(Reason::NotFound, "this server keeps no history; start it with --history=24h");
    let reader = history.ok_or_else(off)?.reader.clone();
    let query = question.query;
    let object = question.path.ends_with("/object").then(|| object_in(question)).transpose()?;
    let filter = filter_in(question, object.as_ref());
    if filter.group.as_ref().is_some_and(|group| is_left_out(group, query.text("resource"))) {
        return Err(Status::bad_request("the history leaves out Leases and Events"));
    }
    let search = match &object {
        Some(object) => Search::of_object(reader, question.user, filter, object).await?,
        None => Search::of_timeline(reader, question.user, filter).await,
    };

    match (number(question, "revision")?, &object) {
        (Some(revision), Some(object)) => search.version(object, revision).await.map(Answer::Json),
        (Some(_), None) => Err(Status::bad_request("only /keelson/history/object takes a revision")),
        (None, _) if query.flag("watch") == Some(true) => {
            stream::follow(search, number(question, "after")?, query.flag("bookmarks") == Some(true)).await
        }
        (None, _) => {
            let limit = number(question, "limit")?.unwrap_or(DEFAULT_LIMIT);
            if !(1..=MAX_LIMIT).contains(&limit) {
                return Err(Status::bad_request(format_args!("limit must be from 1 to {MAX_LIMIT}")));
            }
            search.page(object.as_ref(), number(question, "before")?, limit as usize).await.map(Answer::Json)
        }
    }
}

fn number(question: Question<'_>, key: &str) -> Result<Option<u64>, Status> {
    let refuse = |text| Status::bad_request(format_args!("{key} must be a whole number, not {text:?}"));
    let text = question.query.get(key).filter(|text| !text.is_empty());
    text.map(|text| text.parse().map_err(|_| refuse(text))).transpose()
}

fn object_in(question: Question<'_>) -> Result<Head, Status> {
    let [resource, namespace, name] =
        ["resource", "namespace", "name"].map(|key| question.query.text(key).to_owned());
    let group = group_named(question.query.text("group").into());
    if resource.is_empty() || name.is_empty() {
        return Err(Status::bad_request("an object's history needs a resource and a name"));
    }
    Ok(Head { group, resource, namespace, name, ..Head::default() })
}

/// For an object, an empty group or namespace means just that. Otherwise it means any.
fn filter_in(question: Question<'_>, object: Option<&Head>) -> Filter {
    let given = |key| Some(question.query.text(key)).filter(|text| !text.is_empty()).map(String::from);
    let wanted = |(facet, key): (Facet, _)| match object {
        Some(object) if facet != Facet::User => Some((facet, facet.of(object).into())),
        _ => Some((facet, given(key)?)),
    };
    let group = object.map(|object| object.group.clone()).or_else(|| given("group").map(group_named));
    Filter { group, facets: Facet::ALL.into_iter().filter_map(wanted).collect() }
}

fn group_named(name: String) -> String {
    if name == "core" { String::new() } else { name }
}
