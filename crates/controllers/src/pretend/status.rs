//! Reading and writing what the statuses of all kinds have in common.

use jiff::Timestamp;
use keelson_object::{Str, Value, time};
use keelson_registry::{Condition, metadata};
use keelson_types::core::v1::{Pod, PodCondition, PodMut};
use keelson_types::view::{Editor, View};

pub(super) fn now() -> Str {
    time::format(Timestamp::now())
}

pub(super) fn is_deleting(object: &Value) -> bool {
    metadata(object).deletion_timestamp().is_set()
}

pub(super) fn count<T>(items: impl IntoIterator<Item = T>) -> i64 {
    items.into_iter().map(|_| 1).sum()
}

/// The condition of a type, which is unset if there is none. All kinds' conditions read as a Pod's.
pub(super) fn condition<'a>(object: &'a Value, kind: &str) -> PodCondition<'a> {
    let mut conditions = Pod::new(object).status().conditions().iter();
    conditions.find(|condition| condition.r#type() == kind).unwrap_or_else(View::unset)
}

pub(super) fn holds(object: &Value, kind: &str) -> bool {
    condition(object, kind).status() == "True"
}

pub(super) fn remove_condition(object: &mut Value, kind: &str) {
    PodMut::new(object).status().ensure().conditions().retain(|condition| condition.r#type() != kind);
}

/// Sets a condition unless the object has it already, and notes the time in its field `stamp`.
pub(super) fn set_stamped(object: &mut Value, new: Condition<'_>, stamp: &'static str) {
    let old = condition(object, new.kind);
    if old.status() != new.status || old.reason() != new.reason || old.message() != new.message {
        set_with(object, new, stamp, now().into());
    }
}

/// Sets a condition that has one more field.
pub(super) fn set_with(object: &mut Value, new: Condition<'_>, field: &'static str, value: Value) {
    new.set_on(object);
    let mut conditions = PodMut::new(object).status().ensure().conditions().each();
    if let Some(set) = conditions.find(|condition| condition.view().r#type() == new.kind) {
        set.as_mut().ensure_map().insert(field, value);
    }
}
