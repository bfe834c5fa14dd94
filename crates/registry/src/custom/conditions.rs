//! The conditions in a definition's status.

use keelson_object::Value;
use keelson_types::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionCondition, CustomResourceDefinitionMut,
};
use keelson_types::view::Editor;

use crate::Condition;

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

pub(super) fn set(definition: &mut Value, kind: &str, holds: bool, reason: &str, message: &str) {
    Condition::new(kind, holds, reason, message).set_on(definition);
}

pub(super) fn remove(definition: &mut Value, kind: &str) {
    let status = CustomResourceDefinitionMut::new(definition).status().ensure();
    status.conditions().retain(|condition| condition.r#type() != kind);
}
