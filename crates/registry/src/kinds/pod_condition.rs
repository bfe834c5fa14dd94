//! The conditions that the server itself sets on a Pod.

use jiff::Timestamp;
use keelson_object::{Value, time, value};
use keelson_types::core::v1::{Pod, PodMut};
use keelson_types::view::{Editor, View};

/// Makes a condition true. Its transition time stays if it was true already.
pub(super) fn set_true(pod: &mut Value, condition_type: &str, reason: &str, message: &str) {
    let conditions = Pod::new(pod).status().conditions();
    let position = conditions.iter().position(|condition| condition.r#type() == condition_type);
    let unchanged = position.map(|index| conditions.at(index)).filter(|old| old.status() == "True");
    let since = unchanged.map_or_else(
        || time::format(Timestamp::now()).into(),
        |old| Value::from(old.last_transition_time().value()),
    );
    let condition = value!({
        "type": condition_type, "status": "True", "reason": reason, "message": message, "lastTransitionTime": since,
    });
    let status = PodMut::new(pod).status().ensure();
    match position.and_then(|index| status.conditions().values_mut().get_mut(index)) {
        Some(old) => *old = condition,
        None => status.conditions().push(condition),
    }
}
