//! JSON merge patch (RFC 7386).

use super::{as_object, without_nulls};
use crate::value::join;
use crate::{Map, Status, Value};

/// Unlike the RFC, and like stock, this also drops null members from the maps inside a patch's lists.
pub fn merge(object: &mut Value, patch: &Value) -> Result<(), Status> {
    as_object(patch)?;
    *object = merged(object, patch);
    Ok(())
}

fn merged(old: &Value, patch: &Value) -> Value {
    let (Value::Map(patch), Value::Map(old)) = (patch, old.unpacked()) else {
        return without_nulls(patch);
    };
    let members = join(old.iter(), patch.iter()).filter_map(|(key, old, patch)| {
        let member = match patch {
            None => old?.clone(),
            Some(Value::Null) => return None,
            Some(patch) => merged(old.unwrap_or(&Value::Null), patch),
        };
        Some((key.clone(), member))
    });
    Map::from_sorted(members).into()
}
