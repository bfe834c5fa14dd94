//! The log line of a slow request, which says where its time went.

use std::cmp::Reverse;
use std::time::Duration;

use keelson_timeline::{Phase, Times};

use super::{Record, clipped};

pub(crate) const SLOW: Duration = Duration::from_millis(500);
const NOTABLE: Duration = Duration::from_millis(1);

pub(super) fn log(record: &Record, times: &Times) {
    // A stream lasts as long as its two ends like. Only its start can be slow.
    let is_open_ended = |phase| record.is_long_running() && matches!(phase, Phase::Stream | Phase::Proxy);
    if times.total() <= SLOW {
        return;
    }
    let phases = || times.phases().filter(|(phase, _)| !is_open_ended(*phase));
    let took: Duration = phases().map(|(_, span)| span.took).sum();
    if took <= SLOW {
        return;
    }
    let calls =
        times.calls().iter().map(|call| (format!("{} {}", call.purpose.name(), call.name), call.span.took));
    let webhooks = Some(longest_first(calls)).filter(|list| !list.is_empty());
    tracing::info!(
        method = record.method.as_str(),
        path = clipped(record.uri.path()),
        user = record.actor().map(|user| user.name.as_str()),
        agent = record.agent.as_ref().and_then(|agent| agent.to_str().ok()).map(clipped),
        from = %record.connection.remote,
        audit_id = record.id.to_str().ok().map(clipped),
        code = record.code.map(|code| code.as_u16()),
        end = ?record.end,
        bytes = record.bytes_sent,
        took = format!("{}ms", took.as_millis()),
        phases = longest_first(phases().map(|(phase, span)| (phase.name().to_owned(), span.took))),
        webhooks,
        "slow request"
    );
}

/// Such as `mutation 612ms, storage 3ms`. Times under one name are added up.
fn longest_first(spent: impl Iterator<Item = (String, Duration)>) -> String {
    let mut sums = std::collections::BTreeMap::<String, Duration>::new();
    spent.for_each(|(name, took)| *sums.entry(name).or_default() += took);
    let mut sums: Vec<_> = sums.into_iter().filter(|(_, took)| *took >= NOTABLE).collect();
    sums.sort_by_key(|(_, took)| Reverse(*took));
    sums.iter().map(|(name, took)| format!("{name} {}ms", took.as_millis())).collect::<Vec<_>>().join(", ")
}
