//! Refuses a built-in object with a great many parts, before they cost anything.
//!
//! Three bytes make a container, whose defaults, owners and errors then take a thousand.

use keelson_object::{Status, Value};

const MAX_LISTED_OBJECTS: usize = 50_000;

/// One that is stored with more may keep them.
pub(super) fn check(object: &Value, live: Option<&Value>) -> Result<(), Status> {
    let count = listed_objects(object);
    if count <= MAX_LISTED_OBJECTS || live.is_some_and(|live| count <= listed_objects(live)) {
        return Ok(());
    }
    Err(Status::too_large(format_args!(
        "its lists hold {count} objects, and the limit is {MAX_LISTED_OBJECTS}"
    )))
}

fn listed_objects(value: &Value) -> usize {
    match value {
        Value::Map(members) => members.iter().map(|(_, member)| listed_objects(member)).sum(),
        Value::List(items) => {
            items.iter().map(|item| usize::from(item.as_map().is_some()) + listed_objects(item)).sum()
        }
        _ => 0,
    }
}
