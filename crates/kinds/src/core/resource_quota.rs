//! ResourceQuotas.

use std::collections::BTreeSet;

use keelson_types::core::v1::{
    ResourceQuota, ResourceQuotaMut, ResourceQuotaScope, ResourceQuotaSpec, ScopedResourceSelectorRequirement,
};

use super::compute_resources::{
    CPU, MEMORY, ResourceList, STORAGE, resource_name, round_up, validate_amount,
};
use crate::Context;
use crate::kind::Kind;
use crate::table::{Printed, columns, join, or};
use crate::validation::{Errors, Place, Verdict, must};

const OPPOSITE_SCOPES: [[&str; 2]; 2] = [["BestEffort", "NotBestEffort"], ["Terminating", "NotTerminating"]];

pub(crate) struct ResourceQuotas;

impl Kind for ResourceQuotas {
    type Object = ResourceQuotaMut;

    const COLUMNS: &[Printed<Self>] = columns![
        NAME,
        text("Request", "What is used and allowed, other than limits.", |quota| usage(quota, false)),
        text("Limit", "What is used and allowed of limits.", |quota| usage(quota, true)),
        AGE,
    ];

    fn default(quota: &mut ResourceQuotaMut) {
        round_up(quota.spec().ensure().hard());
        let status = quota.status().ensure();
        round_up(status.hard());
        round_up(status.used());
    }

    fn validate(
        quota: ResourceQuota<'_>,
        old: Option<ResourceQuota<'_>>,
        _: &Context<'_>,
        errors: &mut Errors,
    ) {
        let spec = quota.spec();
        validate_list(spec.hard(), errors);

        let scopes: BTreeSet<_> = spec.scopes().strings().collect();
        if !scopes.iter().all(|scope| ResourceQuotaScope::VALUES.contains(scope)) {
            errors.invalid(spec.scopes(), "unsupported scope");
        }
        errors.report(spec.scopes(), can_limit(&scopes, spec));
        if old.is_some_and(|old| scopes != old.spec().scopes().strings().collect()) {
            errors.changed(spec.scopes());
        }

        let expressions = spec.scope_selector().match_expressions();
        expressions.iter().for_each(|expression| validate_expression(expression, expressions, errors));
        let selected = expressions.iter().map(|expression| expression.scope_name().get()).collect();
        errors.report(expressions, can_limit(&selected, spec));
    }

    fn validate_status(quota: ResourceQuota<'_>, _: ResourceQuota<'_>, _: &Context<'_>, errors: &mut Errors) {
        validate_list(quota.status().hard(), errors);
        validate_list(quota.status().used(), errors);
    }
}

fn quota_resource_name(name: &str) -> Verdict {
    resource_name(name)?;
    must(name != STORAGE, "must be a standard resource for quota")
}

fn validate_list(list: ResourceList<'_>, errors: &mut Errors) {
    for (name, amount) in list.iter() {
        errors.check_within(amount, name, quota_resource_name);
        validate_amount(name, amount, errors);
    }
}

/// Whether a quota with all of `scopes` can match anything, and can limit each of its standard resources.
fn can_limit(scopes: &BTreeSet<&str>, spec: ResourceQuotaSpec<'_>) -> Verdict {
    let known = ResourceQuotaScope::VALUES.iter().filter(|scope| scopes.contains(*scope));
    let mut standard =
        spec.hard().keys().filter(|name| !name.contains('/') && quota_resource_name(name).is_ok());
    must(
        scopes.is_empty() || standard.all(|name| known.clone().all(|scope| tracks(scope, name))),
        "unsupported scope applied to resource",
    )?;
    must(
        !OPPOSITE_SCOPES.iter().any(|pair| pair.iter().all(|scope| scopes.contains(scope))),
        "conflicting scopes",
    )
}

fn tracks(scope: &str, resource: &str) -> bool {
    match scope {
        "BestEffort" => resource == "pods",
        "VolumeAttributesClass" => matches!(resource, "persistentvolumeclaims" | "requests.storage"),
        _ => {
            let bare =
                resource.strip_prefix("requests.").or(resource.strip_prefix("limits.")).unwrap_or(resource);
            matches!(bare, "pods" | CPU | MEMORY)
        }
    }
}

/// Errors name no index: they are reported under the `list`.
fn validate_expression(
    expression: ScopedResourceSelectorRequirement<'_>,
    list: impl Place + Copy,
    errors: &mut Errors,
) {
    let (scope, operator) = (expression.scope_name().get(), expression.operator().get());
    if !ResourceQuotaScope::VALUES.contains(&scope) {
        errors.invalid(list.with_child("scopeName").showing(scope), "unsupported scope");
    } else if !matches!(scope, "PriorityClass" | "VolumeAttributesClass") && operator != "Exists" {
        errors.invalid(
            list.with_child("operator").showing(operator),
            format!("must be 'Exists' for the scope {scope}"),
        );
    }
    match (operator, expression.values().is_empty()) {
        ("In" | "NotIn", false) | ("Exists" | "DoesNotExist", true) => {}
        ("In" | "NotIn", true) => {
            errors.required(list.with_child("values"), "'In' and 'NotIn' need at least one value");
        }
        ("Exists" | "DoesNotExist", false) => {
            errors.invalid(
                list.with_child("values"),
                "must be empty when `operator` is 'Exists' or 'DoesNotExist'",
            );
        }
        _ => errors.invalid(list.with_child("operator").showing(operator), "not a valid selector operator"),
    }
}

fn usage(quota: ResourceQuota<'_>, of_limits: bool) -> String {
    let status = quota.status();
    let shown = status.hard().iter().filter(|(name, _)| name.starts_with("limits.") == of_limits);
    join(
        shown.map(|(name, hard)| {
            format!("{name}: {}/{}", or(status.used().at(name).text(), "0"), hard.text())
        }),
        ", ",
    )
}
