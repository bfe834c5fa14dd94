//! How many seats a request needs, judged before it is authorized or read.

use http::header::CONTENT_LENGTH;
use keelson_kinds::Verb;
use keelson_object::selector::FieldSelector;
use keelson_registry::{Objects, Query as _};

use crate::exchange::Exchange;
use crate::query::Query;
use crate::target::Target;

const BYTES_PER_SEAT: usize = 100_000;
/// A list is streamed, so one of any length holds about a megabyte at a time.
pub(super) const MOST_SEATS: u32 = 10;

pub(super) fn seats(objects: &Objects, exchange: &Exchange<'_>, target: Option<&Target<'_>>) -> u32 {
    let Some(target) = target else { return 1 };
    let bytes = match target.verb {
        Some(Verb::List | Verb::DeleteCollection) => listed(objects, target, &exchange.query),
        Some(Verb::Watch) if begins_with_a_list(&exchange.query) => listed(objects, target, &exchange.query),
        Some(Verb::Create | Verb::Update | Verb::Patch) => exchange.header(CONTENT_LENGTH).parse().ok(),
        _ => None,
    };
    bytes.unwrap_or_default().div_ceil(BYTES_PER_SEAT).clamp(1, MOST_SEATS as usize) as u32
}

fn begins_with_a_list(query: &Query<'_>) -> bool {
    query.flag("sendInitialEvents").unwrap_or_else(|| matches!(query.text("resourceVersion"), "" | "0"))
}

/// The bytes of the objects that are looked at, if they are stored here and may be many.
fn listed(objects: &Objects, target: &Target<'_>, query: &Query<'_>) -> Option<usize> {
    let resource = objects.catalog().find(target.group, target.version, target.resource)?;
    let (count, bytes) = objects.extent(&resource).filter(|(_, bytes)| *bytes > BYTES_PER_SEAT)?;
    let fields = FieldSelector::parse(query.text("fieldSelector")).ok()?;
    let is_named = !target.name.is_empty() || fields.required_value("metadata.name").is_some();
    let is_one = is_named && (!resource.namespaced || !target.namespace.is_empty());
    // The store has an index for a node's Pods, of which there are few. Unscheduled ones may be many.
    let is_of_a_node = resource.custom().is_none()
        && fields.required_value("spec.nodeName").is_some_and(|node| !node.is_empty());
    if is_one || is_of_a_node {
        return None;
    }
    let stops_at_limit = target.verb != Some(Verb::Watch)
        && fields.is_empty()
        && query.text("labelSelector").is_empty()
        && query.text("resourceVersion") != "0";
    let limit = query.text("limit").parse().ok().filter(|limit| *limit > 0 && stops_at_limit);
    Some(bytes / count.max(1) * count.min(limit.unwrap_or(count)))
}
