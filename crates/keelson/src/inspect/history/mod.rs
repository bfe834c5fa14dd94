//! `keelson history`: who changed what, and what it was before.

mod text;

use std::time::Duration;

use keelson_object::Value;

use self::text::{around, describe, moment};
use super::cluster::Cluster;
use super::fields::{items, text};
use super::{Asked, Output, Stop, naming, terminal};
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
    pub(crate) hides_status: bool,
    pub(crate) is_brief: bool,
    pub(crate) revision: Option<u64>,
}

impl Flags {
    fn shows(&self, item: &Value) -> bool {
        text(item, "type") != "bookmark" && !(self.hides_status && text(item, "subresource") == "status")
    }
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
        warn_if_unserved(&cluster, &subject, &version).await?;
        return if output == Output::Json {
            terminal::print_json(&version)
        } else {
            terminal::print_yaml(&version)
        };
    }
    let limit = limit.unwrap_or(if *follows { 0 } else { DEFAULT_LIMIT });
    let page = subject.latest(&cluster, &asked.history, limit).await?;
    match output {
        Output::Json if !follows => terminal::print_json(&page)?,
        Output::Yaml => terminal::print_yaml(&page)?,
        _ => items(&page, "items").iter().rev().try_for_each(|item| print(item, &asked))?,
    }
    if let Some(why) = page.get("stalled").and_then(Value::as_str) {
        terminal::note(format_args!("The latest changes are missing: {why}."));
    }
    if *follows {
        terminal::note("Following changes. Ctrl-C stops.");
        return subject.follow(&cluster, text(&page, "latest").into(), &asked).await;
    }
    if output == Output::Text && page.get("continue").is_some() {
        terminal::note("There may be older changes, which a higher --limit shows.");
    } else if output == Output::Text && items(&page, "items").iter().all(|it| text(it, "type") == "gap") {
        let since = page.get("since").map(|_| format!(" since {}", moment(text(&page, "since"))));
        terminal::note(format_args!("No changes{subject}{}.", since.unwrap_or_default()));
        if subject.name.is_empty() {
            terminal::note("A change is shown only if you may get its object, and that object's `history`.");
        }
    }
    Ok(())
}

/// A custom resource is kept in the version that it was stored in.
async fn warn_if_unserved(cluster: &Cluster, subject: &Subject, object: &Value) -> Result<(), Stop> {
    let Some((group, version)) = text(object, "apiVersion").split_once('/') else { return Ok(()) };
    if naming::served(cluster, &format!("{}.{version}.{group}", subject.resource)).await?.is_none() {
        terminal::note(format_args!("Warning: it was stored as {group}/{version}, which is not served now."));
    }
    Ok(())
}

fn check(Asked { history: flags, all_namespaces, output, .. }: &Asked, has_name: bool) -> Result<(), Error> {
    let lists = flags.follows || flags.limit.is_some() || !flags.by.is_empty() || flags.hides_status;
    let (cause, remedy) = match flags.revision {
        Some(_) if !has_name => ("--revision needs one object", "name it, as in deployment/web"),
        Some(_) if lists => {
            ("--revision prints one version", "leave out --follow, --limit, --by and --no-status")
        }
        _ if flags.is_brief && (*output != Output::Text || flags.revision.is_some()) => {
            ("--brief is for changes as text", "leave it out")
        }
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
            Ok(resource) if resource.is_namespaced && name.is_some() && namespace.is_empty() => {
                return Err(Error::new("that object is in a namespace", "name it with -n").into());
            }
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
    async fn latest(&self, cluster: &Cluster, flags: &Flags, limit: usize) -> Result<Value, Stop> {
        let (mut whole, mut all, mut before) = (None, Vec::new(), String::new());
        while whole.is_none() || (all.len() < limit && !before.is_empty()) {
            let wanted =
                if flags.hides_status { limit } else { limit - all.len() }.clamp(1, PAGE).to_string();
            let page =
                cluster.get(self.path(), &self.query(&[("limit", &wanted), ("before", &before)])).await?;
            let mut shown = items(&page, "items").iter().filter(|item| flags.shows(item));
            all.extend(shown.by_ref().take(limit - all.len()).cloned());
            before = match (shown.next(), all.last()) {
                (Some(_), Some(last)) => text(last, "id").into(),
                _ => text(&page, "continue").into(),
            };
            whole.get_or_insert(page);
        }
        let mut whole = whole.unwrap_or_default();
        whole.ensure_map().assign("continue", (!before.is_empty()).then(|| before.into()));
        whole.ensure_map().insert("items", all);
        Ok(whole)
    }

    async fn follow(&self, cluster: &Cluster, mut after: String, asked: &Asked) -> Result<(), Stop> {
        loop {
            let query = self.query(&[("watch", "true"), ("bookmarks", "true"), ("after", &after)]);
            let mut lines = cluster.lines(self.path(), &query).await?;
            while let Some(item) = lines.next().await? {
                if asked.history.shows(&item) {
                    print(&item, asked)?;
                }
                after = text(&item, "id").into();
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }
}

/// Such as ` to deployments "web" in the namespace shop`.
impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            around(" to ", &self.resource, ""),
            around(" \"", &self.name, "\""),
            around(" in the namespace ", &self.namespace, ""),
            around(" by ", &self.user, ""),
        ];
        f.write_str(&parts.concat())
    }
}

fn print(item: &Value, asked: &Asked) -> Result<(), Stop> {
    match asked.output {
        Output::Json => terminal::print_json_line(item),
        _ => terminal::print(&describe(item, asked.history.is_brief)),
    }
}
