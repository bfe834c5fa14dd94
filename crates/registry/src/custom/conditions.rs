//! The conditions in a definition's status.

use jiff::Timestamp;
use keelson_object::{Value, time, value};
use keelson_types::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionCondition, CustomResourceDefinitionMut,
};
use keelson_types::view::{Editor, View};

pub(super) const ESTABLISHED: &str = "Established";
pub(super) const TERMINATING: &str = "Terminating";

pub(super) fn find<'a>(
    definition: CustomResourceDefinition<'a>,
    kind: &str,
) -> Option<CustomResourceDefinitionCondition<'a>> {
    definition.status().conditions().iter().find(|condition| condition.r#type() == kind)
}

pub(super) fn holds(definition: CustomResourceDefinition<'_>, kind: &str) -> bool {
    find(definition, kind).is_some_and(|condition| condition.status() == "True")
}

/// The time of transition moves only if the condition flips.
pub(super) fn set(definition: &mut Value, kind: &str, holds: bool, reason: &str, message: &str) {
    let status = if holds { "True" } else { "False" };
    let view = CustomResourceDefinition::new(definition);
    let since = find(view, kind).filter(|earlier| earlier.status() == status);
    let since = since.and_then(|earlier| earlier.last_transition_time().value().cloned());
    let since = since.unwrap_or_else(|| time::format(Timestamp::now()).into());
    let condition = value!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since});
    let position = view.status().conditions().iter().position(|earlier| earlier.r#type() == kind);
    let conditions = CustomResourceDefinitionMut::new(definition).status().ensure().conditions();
    match position {
        Some(position) => {
            if let Some(earlier) = conditions.values_mut().get_mut(position) {
                *earlier = condition;
            }
        }
        None => conditions.push(condition),
    }
}

pub(super) fn remove(definition: &mut Value, kind: &str) {
    let status = CustomResourceDefinitionMut::new(definition).status().ensure();
    status.conditions().retain(|condition| condition.r#type() != kind);
}
