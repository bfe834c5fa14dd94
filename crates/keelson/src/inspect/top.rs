//! `keelson top`: the server's clients, slowest requests, largest resources and fights.

use std::time::Duration;

use keelson_object::{Value, json};

use super::cluster::Cluster;
use super::fields::{items, number, text};
use super::terminal::{self, Line, Style};
use super::{Asked, Output, Stop};

const PAUSE: Duration = Duration::from_secs(2);
const CLIENT_ROWS: usize = 10;
/// Of each other table, so that all fit on a screen.
const OTHER_ROWS: usize = 5;
const PLOTTED_STEPS: usize = 12;
const WIDE: usize = 120;

#[derive(Debug, Default)]
pub(crate) struct Flags {
    pub(crate) sort: &'static str,
    pub(crate) limit: Option<usize>,
    pub(crate) once: bool,
}

pub(super) async fn run(asked: Asked) -> Result<(), Stop> {
    asked.expect_only_flags("top")?;
    let (cluster, flags) = (Cluster::find(&asked)?, &asked.top);
    let limit = flags.limit.unwrap_or(CLIENT_ROWS).to_string();
    loop {
        let answer = cluster.get("/keelson/top", &[("sort", flags.sort), ("limit", &limit)]).await?;
        if asked.output == Output::Json {
            return terminal::print_json(&answer);
        }
        let lines = report(&answer, flags.limit.unwrap_or(OTHER_ROWS));
        if flags.once || !terminal::is_screen() {
            return terminal::print(&lines);
        }
        terminal::redraw(&lines)?;
        tokio::time::sleep(PAUSE).await;
    }
}

fn report(answer: &Value, other_rows: usize) -> Vec<Line> {
    let first = |list| items(answer, list).iter().take(other_rows);
    let total = |field| number(answer, &format!("total.{field}"));
    let summary = Line::new(Style::Bold, format_args!("{:.1} requests/s", total("requestsPerSecond"))).then(
        Style::Plain,
        format_args!(
            ". In the last 5 minutes: {} requests, {} sent, {} refused.",
            total("requests"),
            bytes(total("bytes")),
            total("refusals")
        ),
    );
    let clients = [">REQ/S", "LAST MINUTE", ">REQUESTS", ">SENT", ">REFUSED", "USER", "AGENT", "LATEST"];
    let rows = items(answer, "clients").iter().map(client);
    let clients = if terminal::width() < WIDE {
        terminal::table(&narrowed(clients), rows.map(narrowed))
    } else {
        terminal::table(&clients, rows)
    };
    let parts = [
        vec![summary],
        first("fights").flat_map(fight).collect(),
        clients,
        terminal::table(&[">SLOWEST", "CODE", "REQUEST", "USER", "SPENT IN"], first("slowest").map(slow)),
        terminal::table(&[">LARGEST", ">OBJECTS", "RESOURCE"], first("resources").map(resource)),
    ];
    let parts: Vec<_> = parts.into_iter().filter(|lines| !lines.is_empty()).collect();
    parts.join(&Line::default())
}

/// Without the plot and the count, which the rate stands for.
fn narrowed<T>(columns: impl IntoIterator<Item = T>) -> Vec<T> {
    columns.into_iter().enumerate().filter(|(at, _)| !matches!(at, 1 | 2)).map(|(_, cell)| cell).collect()
}

fn fight(fight: &Value) -> Vec<Line> {
    let over = format!(" over {} of {} {}", text(fight, "field"), text(fight, "resource"), object(fight));
    let side = |side: &Value| {
        let user = Some(text(side, "user")).filter(|user| !user.is_empty()).map(|user| format!(" ({user})"));
        let deed = match side.get("value") {
            None => "changes it".into(),
            Some(Value::Null) => "removes it".into(),
            Some(_) => format!("sets {}", shortened(text(side, "value"), 60)),
        };
        Line::new(Style::Cyan, format_args!("  {}", text(side, "manager"))).then(
            Style::Plain,
            format_args!("{} {deed}, {} times", user.unwrap_or_default(), number(side, "changes")),
        )
    };
    let head = Line::new(Style::Red, "FIGHT").then(Style::Plain, over);
    std::iter::once(head).chain(items(fight, "managers").iter().map(side)).collect()
}

fn client(client: &Value) -> Vec<Line> {
    let refusals = number(client, "refusals");
    vec![
        Line::plain(format_args!("{:.1}", number(client, "requestsPerSecond"))),
        Line::new(Style::Cyan, plot(items(client, "series.requests"))),
        Line::plain(number(client, "requests")),
        Line::plain(bytes(number(client, "bytes"))),
        Line::new(if refusals > 0.0 { Style::Yellow } else { Style::Plain }, refusals),
        user(client),
        Line::plain(shortened(text(client, "agent"), 32)),
        Line::plain(text(client, "latest")),
    ]
}

fn slow(request: &Value) -> Vec<Line> {
    let spent = |label: &'static str| {
        move |part: &Value| format!("{label}{} {}", text(part, "name"), time(number(part, "seconds")))
    };
    let webhooks = items(request, "webhooks").iter().take(3).map(spent("webhook "));
    let parts: Vec<_> = items(request, "phases").iter().take(2).map(spent("")).chain(webhooks).collect();
    vec![
        Line::plain(time(number(request, "seconds"))),
        Line::plain(
            request.get("code").filter(|code| !code.is_null()).map_or("gone".into(), json::to_string),
        ),
        Line::plain(format!("{} {}", text(request, "request"), object(request)).trim_end()),
        user(request),
        Line::plain(parts.join(", ")),
    ]
}

fn resource(resource: &Value) -> Vec<Line> {
    let size = bytes(number(resource, "bytes"));
    vec![Line::plain(size), Line::plain(number(resource, "objects")), Line::plain(text(resource, "resource"))]
}

fn user(row: &Value) -> Line {
    match text(row, "user") {
        "" => Line::new(Style::Dim, "(not authenticated)"),
        name => Line::plain(shortened(name, 64)),
    }
}

fn object(row: &Value) -> String {
    match (text(row, "namespace"), text(row, "name")) {
        ("", name) => name.into(),
        (namespace, "") => format!("in {namespace}"),
        (namespace, name) => format!("{namespace}/{name}"),
    }
}

/// Scaled to the client's own busiest step.
fn plot(series: &[Value]) -> String {
    const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let counts = series.iter().skip(series.len().saturating_sub(PLOTTED_STEPS));
    let counts = counts.map(|count| count.as_int().unwrap_or_default() as f64);
    let highest = counts.clone().fold(1.0, f64::max);
    counts.map(|count| BARS.get((count / highest * 8.0).ceil() as usize).unwrap_or(&'█')).collect()
}

fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

fn bytes(count: f64) -> String {
    let units =
        [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)].map(|(unit, size)| (unit, f64::from(size)));
    let unit = units.into_iter().find(|(_, size)| count >= *size);
    unit.map_or_else(|| format!("{count} B"), |(unit, size)| format!("{:.1} {unit}", count / size))
}

fn time(seconds: f64) -> String {
    if seconds >= 1.0 { format!("{seconds:.2} s") } else { format!("{:.1} ms", seconds * 1e3) }
}
