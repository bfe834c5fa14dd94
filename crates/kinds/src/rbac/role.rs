//! Roles and ClusterRoles.

use keelson_types::rbac::v1::{AggregationRule, ClusterRole, ClusterRoleMut, PolicyRule, Role, RoleMut};
use keelson_types::view::View;

use crate::Context;
use crate::kind::Kind;
use crate::validation::labels::{has_bad_value, validate_selector, validate_selector_tolerating};
use crate::validation::{Errors, NameRule};

pub(crate) struct Roles;

impl Kind for Roles {
    type Object = RoleMut;

    const NAME: NameRule = super::NAME;

    fn validate(role: Role<'_>, _: Option<Role<'_>>, _: &Context<'_>, errors: &mut Errors) {
        for rule in role.rules().iter() {
            validate_rule(rule, errors);
            if rule.non_resource_urls().is_set() {
                errors
                    .invalid(rule.non_resource_urls(), "namespaced rules cannot apply to non-resource URLs");
            }
        }
    }
}

pub(crate) struct ClusterRoles;

impl Kind for ClusterRoles {
    type Object = ClusterRoleMut;

    const NAME: NameRule = super::NAME;

    fn validate(role: ClusterRole<'_>, old: Option<ClusterRole<'_>>, _: &Context<'_>, errors: &mut Errors) {
        role.rules().iter().for_each(|rule| validate_rule(rule, errors));
        if let Some(aggregation) = role.aggregation_rule().if_set() {
            let tolerant = old
                .is_some_and(|old| old.aggregation_rule().cluster_role_selectors().iter().any(has_bad_value));
            validate_aggregation(aggregation, tolerant, errors);
        }
    }
}

fn validate_rule(rule: PolicyRule<'_>, errors: &mut Errors) {
    errors.present(rule.verbs());
    if rule.non_resource_urls().is_empty() {
        errors.present(rule.api_groups());
        errors.present(rule.resources());
    } else if [rule.api_groups(), rule.resources(), rule.resource_names()].iter().any(|list| !list.is_empty())
    {
        errors.invalid(
            rule.non_resource_urls(),
            "rules cannot apply to both regular resources and non-resource URLs",
        );
    }
}

fn validate_aggregation(aggregation: AggregationRule<'_>, tolerant: bool, errors: &mut Errors) {
    errors.present(aggregation.cluster_role_selectors());
    for selector in aggregation.cluster_role_selectors().iter() {
        validate_selector_tolerating(selector, tolerant, errors);
        if !Errors::of(|errors| validate_selector(selector, errors)).is_empty() {
            errors.invalid(selector, "invalid label selector");
        }
    }
}
