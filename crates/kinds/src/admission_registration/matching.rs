//! Which requests a webhook or a policy applies to.

use keelson_object::value;
use keelson_types::admissionregistration::v1::{
    MatchCondition, MatchPolicyType, MatchResources, MatchResourcesMut, OperationType, RuleWithOperations,
    ScopeType,
};
use keelson_types::view::{ListOf, Text, View};

use super::{AdmissionCompiler, Purpose};
use crate::validation::labels::validate_selector;
use crate::validation::{Errors, Seen, path_segment, qualified_name};

const ANY: &str = "*";

pub(super) fn default_resources(resources: &mut MatchResourcesMut) {
    resources.match_policy().or_default("Equivalent");
    resources.namespace_selector().or_default(value!({}));
    resources.object_selector().or_default(value!({}));
    resources.resource_rules().each().for_each(|rule| rule.scope().or_default(ANY));
    resources.exclude_resource_rules().each().for_each(|rule| rule.scope().or_default(ANY));
}

pub(super) fn validate_resources(resources: MatchResources<'_>, errors: &mut Errors) {
    errors.one_of_if_set(resources.match_policy(), MatchPolicyType::VALUES);
    validate_selector(resources.namespace_selector(), errors);
    validate_selector(resources.object_selector(), errors);
    for rule in resources.resource_rules().iter().chain(resources.exclude_resource_rules().iter()) {
        errors.check_each(rule.resource_names(), path_segment);
        errors.distinct(rule.resource_names().iter());
        validate_rule(rule.cast(), errors);
    }
}

pub(super) fn validate_rule(rule: RuleWithOperations<'_>, errors: &mut Errors) {
    for list in [rule.operations(), rule.api_groups(), rule.api_versions()] {
        errors.present(list);
        if list.len() > 1 && list.contains(ANY) {
            errors.invalid(list, "if '*' is present, must not specify anything else");
        }
    }
    rule.operations().iter().for_each(|operation| _ = errors.one_of(operation, OperationType::VALUES));
    rule.api_versions().iter().for_each(|version| _ = errors.present(version));
    validate_resource_patterns(rule.resources(), errors);
    errors.one_of_if_set(rule.scope(), ScopeType::VALUES);
}

/// No pattern may be covered by an earlier one.
fn validate_resource_patterns<'a>(patterns: ListOf<'a, Text<'a>>, errors: &mut Errors) {
    errors.present(patterns);
    let mut earlier = Seen::default();
    for pattern in patterns.iter() {
        errors.present(pattern);
        let Some((resource, subresource)) = pattern.get().split_once('/') else { continue };
        for wider in [(resource, ANY), (ANY, subresource)].into_iter().filter(|wider| earlier.contains(wider))
        {
            errors.invalid(
                pattern,
                format!("if '{}/{}' is present, must not specify {pattern}", wider.0, wider.1),
            );
        }
        earlier.insert((resource, subresource));
    }
    if patterns.len() > 1 && patterns.contains("*/*") {
        errors.invalid(patterns, "if '*/*' is present, must not specify other resources");
    }
    let last_whole =
        patterns.strings().filter(|pattern| !pattern.is_empty() && !pattern.contains('/')).last();
    if patterns.contains(ANY) && last_whole != Some(ANY) {
        errors.invalid(patterns, "if '*' is present, must not specify other resources without subresources");
    }
}

pub(super) fn validate_conditions<'a>(
    conditions: ListOf<'a, MatchCondition<'a>>,
    compiler: &AdmissionCompiler,
    errors: &mut Errors,
) {
    errors.max_items(conditions, 64);
    for condition in conditions.iter() {
        compiler.validate(condition.expression(), Purpose::MatchCondition, errors);
        errors.require(condition.name(), qualified_name);
    }
    errors.distinct(conditions.iter().map(|condition| condition.name()).filter(|name| !name.is_empty()));
}
