//! `keelson why`: what allows a request, or what is missing.

use keelson_object::{Value, json, value, yaml};

use super::access::{self, Request, named};
use super::cluster::Cluster;
use super::fields::{flag, items, text, texts};
use super::terminal::{self, Line, Style};
use super::{Asked, Output, Stop};
use crate::Error;

pub(super) async fn run(asked: Asked) -> Result<(), Stop> {
    if !asked.cluster.as_uid.is_empty() {
        return Err(Error::new("`why` takes no UID", "leave out --as-uid").into());
    }
    let cluster = Cluster::find(&asked)?;
    let request = Request::read(&cluster, &asked).await?;
    let mut query = request.query();
    query.push(("user", &asked.access.user));
    query.extend(asked.access.groups.iter().map(|group| ("userGroup", group.as_str())));
    let answer = cluster.get("/keelson/why", &query).await?;

    let printed = match (asked.output, items(&answer, "suggestion")) {
        (Output::Text, _) => terminal::print(&report(&request, &answer)),
        (Output::Json, _) => terminal::print_json(&answer),
        (Output::Yaml, []) => {
            terminal::note(format_args!("{}. No role would change that.", headline(&request, &answer)));
            Ok(())
        }
        (Output::Yaml, objects) => {
            terminal::print_yaml(&value!({"apiVersion": "v1", "kind": "List", "items": objects.to_vec()}))
        }
    };
    match printed {
        // A script may read only the first line, and the exit code must still say no.
        Ok(()) | Err(Stop::Unread) if !flag(&answer, "allowed") => Err(Stop::No),
        printed => printed,
    }
}

fn headline(request: &Request, answer: &Value) -> Line {
    let who = match text(answer, "user.name") {
        "" => "a user in these groups",
        name => name,
    };
    match flag(answer, "allowed") {
        true => Line::new(Style::Green, "yes").then(Style::Plain, format_args!(": {who} may {request}")),
        false => Line::new(Style::Red, "no").then(Style::Plain, format_args!(": {who} may not {request}")),
    }
}

fn report(request: &Request, answer: &Value) -> Vec<Line> {
    let groups = Line::new(Style::Dim, format_args!("Groups: {}", texts(answer, "user.groups").join(", ")));
    let sections = [
        vec![headline(request, answer), groups],
        decision(answer),
        section("Grants:", items(answer, "grants").iter().flat_map(grant)),
        section("Nearest misses:", items(answer, "misses").iter().flat_map(grant)),
        access::caveats(answer),
        section("This would allow it. With `-o yaml` it is printed alone:", suggestion(answer)),
    ];
    let sections: Vec<_> = sections.into_iter().filter(|lines| !lines.is_empty()).collect();
    sections.join(&Line::default())
}

fn section(title: &str, lines: impl IntoIterator<Item = Line>) -> Vec<Line> {
    let mut lines = lines.into_iter().peekable();
    let title = lines.peek().map(|_| Line::new(Style::Bold, title));
    title.into_iter().chain(lines).collect()
}

fn decision(answer: &Value) -> Vec<Line> {
    let asked = items(answer, "authorizers");
    let summary = match (text(answer, "decidedBy"), flag(answer, "allowed")) {
        ("system:masters", _) => "The group system:masters may do anything. No authorizer is asked.".into(),
        ("", _) if asked.is_empty() => "No authorizer was asked.".into(),
        ("", _) => {
            let names: Vec<_> = asked.iter().map(|authorizer| text(authorizer, "name")).collect();
            format!("No authorizer allows it. Asked: {}.", names.join(", "))
        }
        (name, true) => format!("Allowed by the authorizer {name}."),
        (name, false) => format!("Denied by the authorizer {name}."),
    };
    let reasons = asked.iter().filter(|it| !text(it, "reason").is_empty()).map(|authorizer| {
        let word = if text(authorizer, "verdict") == "error" { "failed" } else { "says" };
        Line::plain(format_args!("  {} {word}: {}", text(authorizer, "name"), text(authorizer, "reason")))
    });
    std::iter::once(Line::plain(summary)).chain(reasons).collect()
}

fn grant(grant: &Value) -> Vec<Line> {
    let [binding, role, subject] = ["binding", "role", "subject"].map(|part| named(grant, part));
    let mut lines = vec![
        Line::new(Style::Cyan, format_args!("  {binding}"))
            .then(Style::Plain, format_args!(" gives {role} to {subject}")),
    ];
    if let Some(rule) = grant.get("rule") {
        let fields = ["verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs"].into_iter();
        let fields =
            fields.filter_map(|field| Some(format!("{field}: {}", json::to_string(rule.get(field)?))));
        lines.push(Line::plain(format_args!("    {}", fields.collect::<Vec<_>>().join("  "))));
    }
    if let sources @ [_, ..] = texts(grant, "aggregatedFrom").as_slice() {
        lines.push(Line::plain(format_args!("    aggregated from ClusterRole {}", sources.join(", "))));
    }
    let but = match text(grant, "miss") {
        "" => return lines,
        "role" => "that role does not exist",
        "subject" => "that subject is somebody else: look at its kind, namespace and spelling",
        "name" => "the rule is only for those names",
        "group" => "the rule is for another API group",
        "resource" => "a rule names a resource by its plural, in lower case",
        "subresource" => "the rule is for another part of the resource",
        "path" => "the rule is for other paths",
        "verb" => "the role allows only other verbs",
        "namespace" => "a RoleBinding counts only in its own namespace",
        other => other,
    };
    lines.push(Line::new(Style::Yellow, format_args!("    but {but}")));
    lines
}

fn suggestion(answer: &Value) -> Vec<Line> {
    let mut documents = Vec::new();
    for object in items(answer, "suggestion") {
        documents.extend(b"---\n");
        yaml::encode(object, &mut documents);
    }
    String::from_utf8_lossy(&documents).lines().map(Line::plain).collect()
}
