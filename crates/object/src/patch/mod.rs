//! JSON patch, JSON merge patch and strategic merge patch. Server-side apply is in [`crate::ownership`].
//!
//! What a patch does not touch stays shared with the original, so that a later diff can skip it.

mod json_patch;
mod list_order;
mod merge;
mod strategic;

pub use json_patch::JsonPatch;
pub use merge::merge;
pub use strategic::strategic;

use crate::{Map, Reason, Status, Value};

fn as_object(patch: &Value) -> Result<&Map, Status> {
    patch.as_map().ok_or_else(|| {
        Status::bad_request(format_args!("the patch must be an object, not {}", patch.type_name()))
    })
}

/// A patch that is well formed, but does not fit the object.
fn unprocessable(why: impl std::fmt::Display) -> Status {
    Status::new(Reason::Invalid, why).with_causes([])
}

/// A copy in which no map has a null member: in a patch, null asks for absence.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Map(map) => {
            let members = map.iter().filter(|(_, member)| !member.is_null());
            Map::from_sorted(members.map(|(key, member)| (key.clone(), without_nulls(member)))).into()
        }
        Value::List(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}
