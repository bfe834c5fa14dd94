//! The tables under `/debug/api_priority_and_fairness/`, with stock's columns.

use std::collections::BTreeSet;
use std::time::Instant;

use jiff::Timestamp;
use keelson_kinds::Verb;
use percent_encoding::percent_decode_str;

use super::level::{State, Visitor};
use super::queues::{ADVANCE, Entry, Overflow, Queue, Refusal};
use super::table::Table;
use crate::query::Query;
use crate::target::Target;

pub(super) const PREFIX: &str = "/debug/api_priority_and_fairness/";

const LEVELS: &str = "PriorityLevelName ActiveQueues IsIdle IsQuiescing WaitingRequests ExecutingRequests \
                      DispatchedRequests RejectedRequests TimedoutRequests CancelledRequests";
const QUEUES: &str = "PriorityLevelName Index PendingRequests ExecutingRequests SeatsInUse NextDispatchR \
                      InitialSeatsSum MaxSeatsSum TotalWorkSum";
const REQUESTS: &str = "PriorityLevelName FlowSchemaName QueueIndex RequestIndexInQueue FlowDistingsher ArriveTime \
                        InitialSeats FinalSeats AdditionalLatency StartTime";
const DETAILS: &str = "UserName Verb APIPath Namespace Name APIVersion Resource SubResource";

/// A level may have millions. Past this index, only those with requests are shown.
const MOST_IDLE_QUEUES: u32 = 1024;
/// A longer cell, which a client chose, does not widen its column.
const WIDEST_COLUMN: usize = 64;

type Row = Vec<String>;
/// Makes those of one level.
type Rows = fn(&State) -> Vec<Row>;

macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}

pub(super) fn dump(table: &Table, name: &str, query: &Query<'_>) -> Option<String> {
    let has_details = query.get("includeRequestDetails").is_some_and(|value| !value.is_empty());
    let (headings, rows_of): (&[&str], Rows) = match name {
        "dump_priority_levels" => (&[LEVELS], level),
        "dump_queues" => (&[QUEUES], queues),
        "dump_requests" if has_details => (&[REQUESTS, DETAILS], requests),
        "dump_requests" => (&[REQUESTS], requests),
        _ => return None,
    };
    let headings: Row = headings.iter().flat_map(|names| names.split(' ')).map(String::from).collect();
    let mut rows = vec![headings];
    for (name, level) in &table.levels {
        let own = rows_of(&level.lock());
        rows.extend(own.into_iter().map(|row| [row![name], row].concat()));
    }
    Some(align(&rows))
}

fn level(state: &State) -> Vec<Row> {
    let State { queues, refused, .. } = state;
    vec![row![
        queues.active.values().filter(|queue| !queue.waiting.is_empty()).count(),
        queues.requests.is_empty(),
        state.is_quiescing,
        queues.waiting.requests,
        queues.executing.requests,
        state.finished + u64::from(queues.executing.requests),
        refused.iter().sum::<u64>(),
        refused[Refusal::TimedOut as usize],
        refused[Refusal::Cancelled as usize],
    ]]
}

fn queues(State { queues, .. }: &State) -> Vec<Row> {
    let count = if let Overflow::Queue(shape) = queues.overflow { shape.queues } else { 0 };
    let indices: BTreeSet<_> =
        (0..count.min(MOST_IDLE_QUEUES)).chain(queues.active.keys().copied()).collect();
    let (idle, work) = (Queue::default(), |seat_seconds: f64| format!("{seat_seconds:.8}ss"));
    let row = |index| {
        let Queue { waiting, executing, account } = queues.active.get(&index).unwrap_or(&idle);
        let seats: u32 = waiting.iter().filter_map(|key| Some(queues.requests.get(*key)?.size.seats)).sum();
        let wanted = work(f64::from(seats) * ADVANCE);
        row![index, waiting.len(), executing.requests, executing.seats, work(*account), seats, seats, wanted]
    };
    indices.into_iter().map(row).collect()
}

fn requests(State { queues, .. }: &State) -> Vec<Row> {
    let time =
        |instant: Instant| Timestamp::now().saturating_sub(instant.elapsed()).unwrap_or_default().to_string();
    let row = |(key, entry): (usize, &Entry<Visitor>)| {
        let Visitor { route, user, method, uri, arrived } = &entry.about;
        let path = percent_decode_str(uri.path()).decode_utf8_lossy();
        let target = Target::parse(method, &path, &Query::parse(uri.query().unwrap_or_default()));
        let queue = entry.queue.and_then(|index| queues.active.get(&index));
        let position = queue.and_then(|queue| queue.waiting.iter().position(|other| *other == key));
        let mut row = row![
            route.name,
            entry.queue.map_or(-1, i64::from),
            position.map_or(-1, |position| position as i64),
            route.flow(user, target.as_ref()),
            time(*arrived),
            entry.size.seats,
            0,
            "0s",
            entry.started.map_or_else(|| "0001-01-01T00:00:00Z".into(), time),
            user.name,
        ];
        row.extend(match &target {
            None => row![method.as_str().to_ascii_lowercase(), path, "", "", "", "", ""],
            Some(Target { verb, group, version, namespace, resource, name, subresource, .. }) => {
                let version =
                    if group.is_empty() { version.to_string() } else { format!("{group}/{version}") };
                row![verb.map_or("", Verb::as_str), path, namespace, name, version, resource, subresource]
            }
        });
        row
    };
    queues.requests.iter().map(row).collect()
}

/// Shows the columns that the first row names. No cell can pass for two, or for a new line.
fn align(rows: &[Row]) -> String {
    let escape = |cell: &String| cell.escape_debug().to_string().replace(',', r"\u{2c}");
    let rows: Vec<Row> = rows.iter().map(|row| row.iter().map(escape).collect()).collect();
    let width = |column: usize| {
        let lengths = rows.iter().filter_map(|row| row.get(column)).map(String::len);
        lengths.filter(|length| *length <= WIDEST_COLUMN).max().unwrap_or_default().max(6) + 2
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let mut text = String::new();
    for row in &rows {
        for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
            text += &if column + 1 < widths.len() {
                format!("{:width$}", format!("{cell}, "))
            } else {
                format!("{cell}\n")
            };
        }
    }
    text
}
