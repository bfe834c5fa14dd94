//! `keelson history`: who changed what, and what it was before.

use std::time::Duration;

use keelson_object::{Value, value, yaml};

use super::cluster::Cluster;
use super::fields::{flag, items, text, texts};
use super::terminal::{self, Line, Style};
use super::{Asked, Output, Stop, naming};
use crate::Error;

const TIMELINE: &str = "/keelson/history";
const OBJECT: &str = "/keelson/history/object";
const DEFAULT_LIMIT: usize = 50;
/// The most that a server gives at once.
const PAGE: usize = 1000;
/// A server that is stopping ends each stream at once.
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct Flags {
    pub(crate) by: String,
    pub(crate) limit: Option<usize>,
    pub(crate) follows: bool,
    pub(crate) revision: Option<u64>,
}

/// One object, or the filter of a timeline. What is empty is not asked for.
#[derive(Default)]
struct Subject {
    group: String,
    resource: String,
    namespace: String,
    name: String,
    user: String,
}

pub(super) async fn run(asked: Asked) -> Result<(), Stop> {
    let (Flags { limit, follows, revision, .. }, output) = (&asked.history, asked.output);
    let named = (!asked.operands.is_empty()).then(|| naming::split(&asked.operands)).transpose()?;
    check(&asked, named.is_some_and(|(_, name)| name.is_some()))?;
    let cluster = Cluster::find(&asked)?;
    let subject = Subject::find(&cluster, &asked, named).await?;

    if let Some(revision) = revision {
        let version = cluster.get(OBJECT, &subject.query(&[("revision", &revision.to_string())])).await?;
        return if output == Output::Json {
            terminal::print_json(&version)
        } else {
            terminal::print_yaml(&version)
        };
    }
    let page = subject.latest(&cluster, limit.unwrap_or(if *follows { 0 } else { DEFAULT_LIMIT })).await?;
    match output {
        Output::Json if !follows => terminal::print_json(&page)?,
        Output::Yaml => terminal::print_yaml(&page)?,
        _ => items(&page, "items").iter().rev().try_for_each(|item| print(item, output))?,
    }
    if let Some(why) = page.get("stalled").and_then(Value::as_str) {
        terminal::note(format_args!("The latest changes are missing: {why}."));
    }
    if *follows {
        terminal::note("Following changes. Ctrl-C stops.");
        return subject.follow(&cluster, text(&page, "latest").into(), output).await;
    }
    if output == Output::Text && page.get("continue").is_some() {
        terminal::note("There may be older changes, which a higher --limit shows.");
    } else if output == Output::Text && items(&page, "items").is_empty() {
        let since = page.get("since").map(|_| format!(" since {}", moment(text(&page, "since"))));
        terminal::note(format_args!("No changes that you may read{}.", since.unwrap_or_default()));
    }
    Ok(())
}

fn check(Asked { history: flags, all_namespaces, output, .. }: &Asked, has_name: bool) -> Result<(), Error> {
    let lists = flags.follows || flags.limit.is_some() || !flags.by.is_empty();
    let (cause, remedy) = match flags.revision {
        Some(_) if !has_name => ("--revision needs one object", "name it, as in deployment/web"),
        Some(_) if lists => ("--revision prints one version", "leave out --follow, --limit and --by"),
        _ if has_name && *all_namespaces => ("an object is in one namespace", "leave out -A, or the name"),
        _ if flags.follows && *output == Output::Yaml => ("--follow has no YAML", "give -o json"),
        _ => return Ok(()),
    };
    Err(Error::new(cause, remedy))
}

impl Subject {
    async fn find(
        cluster: &Cluster,
        asked: &Asked,
        named: Option<(&str, Option<&str>)>,
    ) -> Result<Self, Stop> {
        let namespace = if asked.all_namespaces { "" } else { cluster.namespace() };
        let mut subject =
            Self { namespace: namespace.into(), user: asked.history.by.clone(), ..Self::default() };
        let Some((kind, name)) = named else { return Ok(subject) };
        let found = match kind.split_once('.') {
            // A custom resource's history outlasts its definition.
            Some((plural, group)) if group.contains('.') => {
                naming::served(cluster, kind).await?.ok_or((plural, group))
            }
            _ => Ok(naming::resource(cluster, kind).await?),
        };
        (subject.resource, subject.group) = match found {
            Ok(resource) => {
                subject.namespace.retain(|_| resource.is_namespaced);
                (resource.plural, if resource.group.is_empty() { "core".into() } else { resource.group })
            }
            Err((plural, group)) => {
                terminal::note(format_args!(
                    "The server has no {kind} now, so that is taken as PLURAL.GROUP."
                ));
                (plural.into(), group.into())
            }
        };
        Ok(Self { name: name.unwrap_or_default().into(), ..subject })
    }

    fn path(&self) -> &'static str {
        if self.name.is_empty() { TIMELINE } else { OBJECT }
    }

    fn query<'a>(&'a self, more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
        let Self { group, resource, namespace, name, user } = self;
        let own = [
            ("group", group),
            ("resource", resource),
            ("namespace", namespace),
            ("name", name),
            ("user", user),
        ];
        own.into_iter().map(|(key, value)| (key, value.as_str())).chain(more.iter().copied()).collect()
    }

    /// The server's pages as one.
    async fn latest(&self, cluster: &Cluster, limit: usize) -> Result<Value, Stop> {
        let (mut whole, mut all, mut before) = (None, Vec::new(), String::new());
        while whole.is_none() || (all.len() < limit && !before.is_empty()) {
            let wanted = (limit - all.len()).clamp(1, PAGE).to_string();
            let page =
                cluster.get(self.path(), &self.query(&[("limit", &wanted), ("before", &before)])).await?;
            all.extend(items(&page, "items").iter().take(limit - all.len()).cloned());
            before = text(&page, "continue").into();
            whole.get_or_insert(page);
        }
        let mut whole = whole.unwrap_or_default();
        whole.ensure_map().assign("continue", (!before.is_empty()).then(|| before.into()));
        whole.ensure_map().insert("items", all);
        Ok(whole)
    }

    async fn follow(&self, cluster: &Cluster, mut after: String, output: Output) -> Result<(), Stop> {
        loop {
            let mut lines =
                cluster.lines(self.path(), &self.query(&[("watch", "true"), ("after", &after)])).await?;
            while let Some(item) = lines.next().await? {
                print(&item, output)?;
                after = text(&item, "id").into();
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }
}

fn print(item: &Value, output: Output) -> Result<(), Stop> {
    if output == Output::Json { terminal::print_json_line(item) } else { terminal::print(&describe(item)) }
}

fn describe(item: &Value) -> Vec<Line> {
    let field = |name| text(item, name);
    let when = Line::new(Style::Dim, format_args!("{}  ", moment(field("time"))));
    if field("type") == "gap" {
        let warning = format!("changes may be missing here: {}", field("reason"));
        return vec![when.then(Style::Yellow, warning), Line::default()];
    }
    let what = format!(
        "{} {}{}{} {}{}{}",
        field("type"),
        field("resource"),
        around(".", field("group"), ""),
        around("/", field("subresource"), ""),
        around("", field("namespace"), "/"),
        field("name"),
        around(", revision ", field("revision"), ""),
    );
    let who = match field("user") {
        "" => Line::new(Style::Dim, "  through another server"),
        user => Line::plain("  by ").then(Style::Cyan, user),
    };
    let how = [
        around(", impersonated by ", field("impersonator"), ""),
        around(", with ", field("client"), ""),
        around(", as manager ", field("manager"), ""),
    ];
    let mut lines = vec![when.then(Style::Bold, what), who.then(Style::Plain, how.concat())];

    lines.extend(items(item, "changes").iter().flat_map(change));
    let remark = match field("unreadable") {
        "" if flag(item, "clipped") => "some of this was left out, and --revision prints it whole".into(),
        "" if field("type") == "updated" && items(item, "changes").is_empty() => {
            "only bookkeeping changed".into()
        }
        why => around("it cannot be read: ", why, ""),
    };
    lines.extend((!remark.is_empty()).then(|| Line::new(Style::Dim, format_args!("  ({remark})"))));
    for mark in items(item, "admission") {
        let name = match text(mark, "plugin") {
            "" => format!("webhook {} of {}", text(mark, "webhook"), text(mark, "configuration")),
            plugin => format!("plugin {plugin}"),
        };
        let paths = texts(mark, "paths").join(", ");
        lines.push(
            Line::new(Style::Yellow, format_args!("  * {name}"))
                .then(Style::Plain, format_args!(" changed {paths}")),
        );
    }
    lines.push(Line::default());
    lines
}

fn change(change: &Value) -> Vec<Line> {
    let (before, after) = (change.get("before"), change.get("after"));
    let (sign, style) = match (before, after) {
        (None, Some(_)) => ('+', Style::Green),
        (Some(_), None) => ('-', Style::Red),
        _ => ('~', Style::Plain),
    };
    let mut head = Line::new(style, format_args!("  {sign} {}:", text(change, "path")));
    let sides = [(before, '-', Style::Red), (after, '+', Style::Green)];
    let sides = sides.into_iter().filter_map(|(value, sign, style)| Some((value?, sign, style)));
    let mut below: Vec<String> = texts(change, "lines").into_iter().map(Into::into).collect();
    if sides.clone().any(|(value, ..)| block(value).is_some()) {
        for (value, sign, _) in sides {
            let text = block(value).unwrap_or_else(|| value.to_string());
            below.extend(text.split_terminator('\n').map(|line| format!("{sign}{line}")));
        }
    } else {
        for (at, (value, _, style)) in sides.enumerate() {
            head = head.then(Style::Plain, if at == 0 { " " } else { " -> " }).then(style, value);
        }
    }
    let head = head.then(Style::Yellow, around("  (by ", &texts(change, "by").join(", "), ")"));
    let indented = |line: String| {
        let style = match line.chars().next() {
            Some('+') => Style::Green,
            Some('-') => Style::Red,
            _ => Style::Dim,
        };
        Line::new(style, format_args!("      {line}"))
    };
    std::iter::once(head).chain(below.into_iter().map(indented)).collect()
}

/// A value that reads better on lines of its own.
fn block(value: &Value) -> Option<String> {
    match value {
        Value::Str(text) => text.trim_end().contains('\n').then(|| text.to_string()),
        Value::Map(_) | Value::List(_) if *value != value!({}) && *value != value!([]) => {
            let mut text = Vec::new();
            yaml::encode(value, &mut text);
            Some(String::from_utf8_lossy(&text).into())
        }
        _ => None,
    }
}

/// To the second.
fn moment(time: &str) -> String {
    time.split_once('.').map_or(time.into(), |(seconds, _)| format!("{seconds}Z"))
}

/// Nothing, if `text` is empty.
fn around(before: &str, text: &str, after: &str) -> String {
    if text.is_empty() { String::new() } else { [before, text, after].concat() }
}
