//! The CEL expressions in built-in kinds. Every one is checked here, and only for its presence and size.

use keelson_types::view::Text;

use super::Errors;

/// What an expression is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    DeviceSelector,
    MatchCondition,
    Variable,
    Validation,
    Message,
    AuditAnnotation,
}

pub(crate) fn validate_expression(expression: Text<'_>, purpose: Purpose, errors: &mut Errors) {
    const SELECTOR_BYTES: usize = 10 * 1024;
    const ANNOTATION_BYTES: usize = 5 * 1024;

    let source = expression.get().trim();
    match purpose {
        Purpose::DeviceSelector if expression.get().len() > SELECTOR_BYTES => {
            errors.too_long(expression, SELECTOR_BYTES);
        }
        Purpose::AuditAnnotation if source.len() > ANNOTATION_BYTES => {
            errors.required(expression, format!("must not exceed {ANNOTATION_BYTES} bytes in length"));
        }
        Purpose::DeviceSelector | Purpose::Message if source.is_empty() => {
            errors.invalid(expression, "must not be blank");
        }
        _ if source.is_empty() => errors.required(expression, ""),
        _ => {}
    }
}
