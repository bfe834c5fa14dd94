//! The standard conditions of a status.

use keelson_types::meta::v1::Condition;
use keelson_types::view::ListOf;

use super::{Errors, Verdict, is_made_of, must, non_negative, qualified_name};

pub(crate) fn validate_conditions<'a>(conditions: ListOf<'a, Condition<'a>>, errors: &mut Errors) {
    errors.distinct(conditions.iter().map(|condition| condition.r#type()));
    for condition in conditions.iter() {
        errors.check(condition.r#type(), qualified_name);
        errors.one_of(condition.status(), &["False", "True", "Unknown"]);
        errors.check(condition.observed_generation(), non_negative);
        errors.set(condition.last_transition_time());
        errors.require(condition.reason(), reason);
        errors.max_bytes(condition.reason(), 1024);
        errors.max_bytes(condition.message(), 32 * 1024);
    }
}

fn reason(text: &str) -> Verdict {
    must(
        is_made_of(text, |byte| byte.is_ascii_alphanumeric() || b"_,:".contains(&byte))
            && text.starts_with(|first: char| first.is_ascii_alphabetic())
            && !text.ends_with([',', ':']),
        "must be letters, digits and '_,:', beginning with a letter and not ending with ',' or ':'",
    )
}
