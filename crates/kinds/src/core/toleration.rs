//! The taints that a Pod can bear.

use keelson_object::{FieldError, Value};
use keelson_types::core::v1::{TaintEffect, Toleration, TolerationOperator};
use keelson_types::view::{ListOf, View};

use crate::validation::{Errors, Place, label_value, qualified_name};

/// Validates a list that is not part of an object.
pub fn check_tolerations(list: &Value) -> Vec<FieldError> {
    Errors::of(|errors| validate_tolerations(ListOf::new(list), errors))
}

pub(crate) fn validate_tolerations<'a>(tolerations: ListOf<'a, Toleration<'a>>, errors: &mut Errors) {
    for toleration in tolerations.iter() {
        let (operator, value, effect) =
            (toleration.operator(), toleration.value().get(), toleration.effect());
        errors.check_unless_blank(toleration.key(), qualified_name);
        if toleration.key().is_empty() && operator != "Exists" {
            errors.invalid(operator, "must be 'Exists' when `key` is empty, which matches every taint");
        }
        // A bad value is reported against the operator.
        match operator.get() {
            "" | "Equal" => _ = errors.check_within(operator, value, label_value),
            "Exists" if value.is_empty() => {}
            "Exists" => {
                errors.invalid(operator.showing(value), "`value` must be empty when `operator` is 'Exists'")
            }
            _ => errors.unsupported(operator, TolerationOperator::VALUES),
        }
        errors.one_of_if_set(effect, TaintEffect::VALUES);
        if toleration.toleration_seconds().is_set() && effect != "NoExecute" {
            errors.invalid(effect, "must be 'NoExecute' when `tolerationSeconds` is set");
        }
    }
}
