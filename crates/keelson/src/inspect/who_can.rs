//! `keelson who-can`: the subjects that may make a request.

use keelson_object::Value;

use super::access::{self, Request, named};
use super::cluster::Cluster;
use super::fields::{items, texts};
use super::terminal::{self, Line, Style};
use super::{Asked, Output, Stop};

pub(super) async fn run(asked: Asked) -> Result<(), Stop> {
    let cluster = Cluster::find(&asked)?;
    let request = Request::read(&cluster, &asked).await?;
    let mut query = request.query();
    query.extend(request.spans_namespaces.then_some(("anyNamespace", "true")));
    let answer = cluster.get("/keelson/who-can", &query).await?;
    if asked.output == Output::Json {
        return terminal::print_json(&answer);
    }

    let mut rows: Vec<_> = items(&answer, "grants").iter().map(row).collect();
    rows.sort();
    let mut lines = if rows.is_empty() {
        vec![Line::plain(format_args!("No binding was found that allows one to {request}."))]
    } else {
        terminal::table(
            &["SUBJECT", "BINDING", "ROLE"],
            rows.iter().map(|row| row.iter().map(Line::plain).collect()),
        )
    };
    lines.extend([Line::default(), Line::new(Style::Dim, "The group system:masters may do anything.")]);
    lines.extend(access::caveats(&answer));
    terminal::print(&lines)
}

fn row(grant: &Value) -> [String; 3] {
    let [subject, binding, role] = ["subject", "binding", "role"].map(|part| named(grant, part));
    match texts(grant, "aggregatedFrom").as_slice() {
        [] => [subject, binding, role],
        sources => [subject, binding, format!("{role}, from {}", sources.join(", "))],
    }
}
