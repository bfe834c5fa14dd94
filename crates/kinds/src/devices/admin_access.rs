//! Administrative access to devices, which only a namespace that is labelled for it may ask for.

use crate::Context;
use crate::validation::{Errors, Place, metadata};

const LABEL: &str = "resource.kubernetes.io/admin-access";

/// `place` is the first field that asks for it.
pub(super) fn validate(place: impl Place, context: &Context<'_>, errors: &mut Errors) {
    match (context.namespace)() {
        Some(namespace) if metadata::of(&namespace).labels().get(LABEL) == Some("true") => {}
        Some(_) => errors.forbidden(
            place,
            format!("admin access to devices requires the `{LABEL}: true` label on the containing namespace"),
        ),
        None => errors.internal(place, "could not retrieve the namespace to verify admin access"),
    }
}
