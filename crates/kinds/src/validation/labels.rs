//! Labels, annotations and label selectors.

use keelson_types::meta::v1::LabelSelector;
use keelson_types::view::{MapOf, Text};

use super::{Errors, label_value, qualified_name};

const ANNOTATION_BYTES: usize = 256 * 1024;

pub(crate) fn validate_labels<'a>(labels: MapOf<'a, Text<'a>>, errors: &mut Errors) {
    for (key, value) in labels.strings() {
        errors.check_within(labels, key, qualified_name);
        errors.check_within(labels, value, label_value);
    }
}

pub(crate) fn validate_annotations<'a>(annotations: MapOf<'a, Text<'a>>, errors: &mut Errors) {
    for key in annotations.keys() {
        // Unlike a label's, the domain may be in any case.
        errors.check_within(annotations, key, |key| {
            qualified_name(key).or_else(|_| qualified_name(&key.to_lowercase()))
        });
    }
    errors.max_total_bytes(annotations, ANNOTATION_BYTES);
}

pub(crate) fn validate_selector(selector: LabelSelector<'_>, errors: &mut Errors) {
    validate_selector_tolerating(selector, false, errors);
}

/// The values in expressions were once unchecked. An object that was stored with a bad one, as
/// [`has_bad_value`] tells, must stay writable.
pub(crate) fn validate_selector_tolerating(
    selector: LabelSelector<'_>,
    bad_values: bool,
    errors: &mut Errors,
) {
    validate_labels(selector.match_labels(), errors);
    for expression in selector.match_expressions().iter() {
        let values = expression.values();
        match expression.operator().get() {
            "In" | "NotIn" if values.is_empty() => {
                errors.required(values, "'In' and 'NotIn' need at least one value");
            }
            "Exists" | "DoesNotExist" if !values.is_empty() => {
                errors.forbidden(values, "'Exists' and 'DoesNotExist' take no values");
            }
            "In" | "NotIn" | "Exists" | "DoesNotExist" => {}
            _ => errors.invalid(expression.operator(), "not a valid selector operator"),
        }
        errors.check(expression.key(), qualified_name);
        if !bad_values {
            errors.check_each(values, label_value);
        }
    }
}

pub(crate) fn has_bad_value(selector: LabelSelector<'_>) -> bool {
    let mut values = selector.match_expressions().iter().flat_map(|expression| expression.values().strings());
    values.any(|value| label_value(value).is_err())
}

/// Whether the selector has no requirement, and so matches everything.
pub(crate) fn is_empty(selector: LabelSelector<'_>) -> bool {
    selector.match_labels().is_empty() && selector.match_expressions().is_empty()
}
