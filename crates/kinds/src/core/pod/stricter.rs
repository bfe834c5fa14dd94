//! What a Pod's spec may not have while a gate is off, unless the stored one has it already.

use keelson_types::core::v1::PodSpec;

use super::all_containers;
use crate::validation::{Errors, Seen, Verdict, dns_subdomain, is_made_of, must};
use crate::{Context, Gate};

type Rule = fn(PodSpec<'_>, &mut Errors);

const RULES: [(Gate, Rule); 6] = [
    (Gate::ContainerRestartRules, only_sidecars_restart),
    (Gate::MatchLabelKeysInPodTopologySpreadSelectorMerge, spread_keys_are_not_selected),
    (Gate::PodHostIPs, no_host_addresses),
    (Gate::PodLifecycleSleepActionAllowZero, sleeps_take_time),
    (Gate::RelaxedDNSSearchValidation, searches_are_subdomains),
    (Gate::RelaxedEnvironmentVariableValidation, variables_have_plain_names),
];

/// `old` is unset in a create.
pub(super) fn validate(spec: PodSpec<'_>, old: PodSpec<'_>, context: &Context<'_>, errors: &mut Errors) {
    for (_, rule) in RULES.into_iter().filter(|(gate, _)| !context.is_on(*gate)) {
        if Errors::of(|errors| rule(old, errors)).is_empty() {
            rule(spec, errors);
        }
    }
}

/// From 1.34 on, the others are dropped before this is asked.
fn only_sidecars_restart(spec: PodSpec<'_>, errors: &mut Errors) {
    for container in spec.containers().iter() {
        errors.unset(container.restart_policy(), "may be set only for init containers");
    }
    let policies = spec.init_containers().iter().map(|container| container.restart_policy());
    for policy in policies.filter(|policy| matches!(policy.get(), "Never" | "OnFailure")) {
        errors.unsupported(policy, &["Always"]);
    }
}

fn spread_keys_are_not_selected(spec: PodSpec<'_>, errors: &mut Errors) {
    for constraint in spec.topology_spread_constraints().iter() {
        let selector = constraint.label_selector();
        let required = selector.match_expressions().iter().map(|expression| expression.key().get());
        let selected: Seen<_> = selector.match_labels().keys().chain(required).collect();
        for key in constraint.match_label_keys().iter().filter(|key| selected.contains(&key.get())) {
            errors.invalid(key, "exists in both matchLabelKeys and labelSelector");
        }
    }
}

fn no_host_addresses(spec: PodSpec<'_>, errors: &mut Errors) {
    let variables = all_containers(spec).flat_map(|container| container.env().iter());
    let references = variables.map(|variable| variable.value_from().field_ref());
    for reference in references.filter(|reference| reference.field_path() == "status.hostIPs") {
        errors.forbidden(reference, "status.hostIPs needs the feature gate PodHostIPs");
    }
}

fn sleeps_take_time(spec: PodSpec<'_>, errors: &mut Errors) {
    let hooks = all_containers(spec).flat_map(|it| [it.lifecycle().post_start(), it.lifecycle().pre_stop()]);
    for sleep in hooks.map(|hook| hook.sleep()).filter(|sleep| sleep.seconds().option() == Some(0)) {
        errors.invalid(sleep, "must last longer than 0 seconds");
    }
}

fn searches_are_subdomains(spec: PodSpec<'_>, errors: &mut Errors) {
    errors.check_each(spec.dns_config().searches(), |name| {
        dns_subdomain(name.strip_suffix('.').unwrap_or(name))
    });
}

fn variables_have_plain_names(spec: PodSpec<'_>, errors: &mut Errors) {
    for container in all_containers(spec) {
        let names = container.env().iter().map(|variable| variable.name());
        for name in names.chain(container.env_from().iter().map(|import| import.prefix())) {
            errors.check_unless_blank(name, plain_name);
        }
    }
}

fn plain_name(name: &str) -> Verdict {
    must(
        is_made_of(name, |byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
            && !name.starts_with(|first: char| first.is_ascii_digit()),
        "must consist of letters, digits, '_', '-' and '.', and not begin with a digit",
    )?;
    must(name != "." && !name.starts_with(".."), "must not be '.', or begin with '..'")
}
