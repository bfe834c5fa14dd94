//! The aggregated APIs' part in OpenAPI. Each brings version 2 paths, and their definitions.

mod merge;
mod upgrade;

use keelson_object::{Map, Value};
use keelson_types::openapi::Dialect;
pub(super) use merge::merge;
pub(super) use upgrade::to_v3;

/// Shows `change` each map that refers to a definition, with that definition's name.
fn for_each_reference(value: &mut Value, change: &impl Fn(&mut Map, &str)) {
    match value {
        Value::List(items) => items.make_mut().iter_mut().for_each(|item| for_each_reference(item, change)),
        Value::Map(members) => {
            members.iter_mut().for_each(|(_, member)| for_each_reference(member, change));
            let reference = members.get("$ref").cloned().unwrap_or_default();
            if let Some(name) =
                reference.as_str().and_then(|it| it.strip_prefix(Dialect::V2.reference_prefix()))
            {
                change(members, name);
            }
        }
        _ => {}
    }
}
