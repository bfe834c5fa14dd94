//! The group `flowcontrol.apiserver.k8s.io`: priority levels, and the schemas that sort requests into them.

pub(crate) mod beta;
mod built_in;
mod flow_schema;
mod priority_level;

pub use built_in::{default_flow_schemas, default_priority_levels};
pub(crate) use flow_schema::FlowSchemas;
use keelson_object::Value;
use keelson_types::view::{Text, View};
pub(crate) use priority_level::PriorityLevels;

use crate::validation::Errors;

/// The two names that every cluster has, as a level and as a schema, with specs that cannot be changed.
const EXEMPT: &str = "exempt";
const CATCH_ALL: &str = "catch-all";

/// `spec` must be that of the default object of this name.
fn validate_fixed_spec<'a>(
    name: &str,
    spec: impl View<'a>,
    mut defaults: impl Iterator<Item = (&'static str, Value)>,
    errors: &mut Errors,
) {
    let fixed = defaults.find_map(|(known, spec)| (known == name).then_some(spec));
    if fixed.as_ref() != spec.value() {
        errors.invalid(spec, format!("the spec of {name:?} must keep its fixed value"));
    }
}

fn validate_condition_types<'a>(types: impl Iterator<Item = Text<'a>> + Clone, errors: &mut Errors) {
    errors.distinct(types.clone());
    types.for_each(|condition_type| _ = errors.present(condition_type));
}
