//! What a Pod and its containers request, what they are limited to, and the QoS class that follows.

use keelson_object::{Map, Quantity, Value};
use keelson_types::core::v1::{PodSpec, PodSpecMut, ResourceRequirements, ResourceRequirementsMut};
use keelson_types::view::{Editor, View};

use super::spec::Setting;
use super::{WHOLE_OBJECT, all_containers, is_windows};
use crate::core::compute_resources::{
    CPU, HUGE_PAGES, MEMORY, ResourceList, can_overcommit, container_resource_name, resource_name,
    splits_huge_page, validate_amount,
};
use crate::footprint::{self, Amounts, amounts};
use crate::references::MIRROR;
use crate::validation::{Below, Errors, Place, Seen, at, dns_label, dns_subdomain};

/// Whatever has a limit and no request, requests its limit.
pub(super) fn request_limits(resources: &mut ResourceRequirementsMut) {
    let (limits, requests) = (resources.view().limits(), resources.view().requests());
    if limits.keys().any(|name| !requests.contains_key(name)) {
        let requests = completed(requests, limits.iter().map(|(name, amount)| (name, amount.text().into())));
        resources.requests().set(requests);
    }
}

/// Completes `spec.resources` from what the containers need together.
pub(super) fn default_pod_level(spec: &mut PodSpecMut) {
    let own = spec.view().resources();
    if own.limits().is_empty() && own.requests().is_empty() {
        return;
    }
    let huge_pages = peak(spec.view(), ResourceRequirements::limits)
        .into_iter()
        .filter(|(name, _)| name.starts_with(HUGE_PAGES) && !own.requests().contains_key(name));
    let limits = completed(own.limits(), huge_pages.map(|(name, amount)| (name, amount.into())));
    if limits.is_empty() {
        return;
    }
    let at_limit = limits.iter().filter(|(name, _)| is_pod_level(name));
    let needed = peak(spec.view(), ResourceRequirements::requests);
    let needed = needed.into_iter().filter(|(name, _)| matches!(*name, CPU | MEMORY));
    let fallbacks = at_limit.map(|(name, amount)| (name.as_str(), amount.clone()));
    let requests =
        completed(own.requests(), fallbacks.chain(needed.map(|(name, amount)| (name, amount.into()))));

    let own = spec.resources().ensure();
    own.limits().set(limits);
    if !requests.is_empty() {
        own.requests().set(requests);
    }
}

/// `list`, with the last of the `fallbacks` for each name that it lacks.
fn completed<'a>(list: ResourceList<'a>, fallbacks: impl Iterator<Item = (&'a str, Value)>) -> Map {
    fallbacks.chain(list.iter().map(|(name, amount)| (name, amount.text().into()))).collect()
}

pub(crate) fn is_pod_level(name: &str) -> bool {
    matches!(name, CPU | MEMORY) || name.starts_with(HUGE_PAGES)
}

fn peak<'a>(spec: PodSpec<'a>, list: fn(ResourceRequirements<'a>) -> ResourceList<'a>) -> Amounts<'a> {
    footprint::peak(spec, |container| amounts(list(container.resources())))
}

/// Only CPU and memory count. The Pod's own resources, if it has any, stand for its containers'.
pub fn qos_class(spec: PodSpec<'_>) -> &'static str {
    let containers = spec.init_containers().iter().chain(spec.containers().iter());
    let containers = containers.filter(|_| !spec.resources().is_set()).map(|container| container.resources());
    let (mut asks_for_any, mut all_limited) = (false, true);
    let mut slack = [Quantity::ZERO; 2];
    for resources in containers.chain(spec.resources().if_set()) {
        for (name, slack) in [CPU, MEMORY].into_iter().zip(&mut slack) {
            let [request, limit] = [resources.requests(), resources.limits()]
                .map(|list| list.at(name).get().max(Quantity::ZERO));
            asks_for_any |= !request.is_zero() || !limit.is_zero();
            all_limited &= !limit.is_zero();
            *slack += limit - request;
        }
    }
    match asks_for_any {
        false => "BestEffort",
        true if all_limited && slack.iter().all(|slack| slack.is_zero()) => "Guaranteed",
        true => "Burstable",
    }
}

pub(super) fn validate(spec: PodSpec<'_>, setting: &Setting<'_>, errors: &mut Errors) {
    let claims = validate_pod_claims(spec, setting, errors);
    let split_pages = setting.tolerated.split_huge_pages;
    for resources in all_containers(spec).map(|container| container.resources()) {
        validate_requirements(resources, Owner::Container, split_pages, errors);
        validate_claim_uses(resources, &claims, errors);
    }
    if spec.overhead().is_set() {
        validate_overhead(spec.overhead(), split_pages, errors);
    }

    let Some(own) = spec.resources().if_set() else { return };
    if is_windows(spec) {
        return errors.forbidden(own, "may not be set for a windows pod");
    }
    errors.not_sent(own.claims(), "may only be set for a container");
    validate_requirements(own, Owner::Pod, split_pages, errors);
    validate_claim_uses(own, &claims, errors);
    validate_containers_fit(spec, errors);
}

/// What running a Pod costs beyond its containers. It is checked, and reported, as a container's limits.
pub(crate) fn validate_overhead(overhead: ResourceList<'_>, tolerate_split_pages: bool, errors: &mut Errors) {
    errors.relocating(overhead, Below(overhead, "limits"), |errors| {
        validate_list(overhead, Owner::Container, tolerate_split_pages, errors);
    });
    validate_huge_pages_have_company(overhead, overhead.keys(), errors);
}

#[derive(Clone, Copy)]
enum Owner {
    Container,
    Pod,
}

fn validate_requirements(
    resources: ResourceRequirements<'_>,
    owner: Owner,
    split_pages: bool,
    errors: &mut Errors,
) {
    let (limits, requests) = (resources.limits(), resources.requests());
    validate_list(limits, owner, split_pages, errors);
    validate_list(requests, owner, split_pages, errors);
    validate_huge_pages_have_company(resources, limits.keys().chain(requests.keys()), errors);
    for (name, request) in requests.iter() {
        let rule = match (limits.at(name).option(), can_overcommit(name)) {
            (Some(limit), true) if request.get() > limit => "less than or equal to",
            (Some(limit), false) if request.get() != limit => "equal to",
            (None, false) => {
                errors.required(limits, format!("must include {name}, which cannot be overcommitted"));
                continue;
            }
            _ => continue,
        };
        let limit = limits.at(name).text();
        errors.invalid(requests.showing(request.text()), format!("must be {rule} {name} limit of {limit}"));
    }
}

fn validate_list(list: ResourceList<'_>, owner: Owner, split_pages: bool, errors: &mut Errors) {
    for (name, amount) in list.iter() {
        match owner {
            Owner::Container => _ = errors.check_within(amount, name, container_resource_name),
            Owner::Pod => {
                if errors.check_within(amount, name, resource_name) && !is_pod_level(name) {
                    errors.unsupported(amount.showing(name), &[CPU, HUGE_PAGES, MEMORY]);
                }
            }
        }
        validate_amount(name, amount, errors);
        if !split_pages && splits_huge_page(name, amount) {
            errors.invalid(amount, "must be a whole number of pages");
        }
    }
}

fn validate_huge_pages_have_company<'a>(
    field: impl Place,
    mut names: impl Iterator<Item = &'a str> + Clone,
    errors: &mut Errors,
) {
    if names.clone().any(|name| name.starts_with(HUGE_PAGES))
        && !names.any(|name| matches!(name, CPU | MEMORY))
    {
        errors.forbidden(field, "huge pages require cpu or memory");
    }
}

fn validate_containers_fit(spec: PodSpec<'_>, errors: &mut Errors) {
    let own = spec.resources();
    let requested = peak(spec, ResourceRequirements::requests).into_iter();
    let huge_pages =
        peak(spec, ResourceRequirements::limits).into_iter().filter(|(name, _)| name.starts_with(HUGE_PAGES));
    let requested = requested.map(|(name, needed)| (own.requests().at(name), needed));
    for (amount, needed) in requested.chain(huge_pages.map(|(name, needed)| (own.limits().at(name), needed)))
    {
        if amount.option().is_some_and(|amount| amount < needed) {
            errors
                .invalid(amount, format!("must be at least the {needed} that the containers need together"));
        }
    }
    for (index, container) in spec.containers().iter().enumerate() {
        for (name, limit) in container.resources().limits().iter() {
            if let Some(most) = own.limits().at(name).option().filter(|most| *most < limit.get()) {
                let field =
                    own.with_child("containers").with_index(index).with_key(name).with_child("limits");
                errors.invalid(
                    field.showing(limit.text()),
                    format!("must be no more than the Pod's limit of {most}"),
                );
            }
        }
    }
}

/// Gives the names by which containers may use the claims.
fn validate_pod_claims<'a>(spec: PodSpec<'a>, setting: &Setting<'_>, errors: &mut Errors) -> Seen<&'a str> {
    let claims = spec.resource_claims();
    if !claims.is_empty() && setting.pod.is_some_and(|pod| pod.annotations().contains_key(MIRROR)) {
        errors.forbidden(at(WHOLE_OBJECT), "static pods do not support resource claims");
        return claims.iter().map(|claim| claim.name().get()).collect();
    }
    let mut names = Seen::default();
    for claim in claims.iter() {
        if errors.present(claim.name()) && errors.unique(&mut names, claim.name().get(), claim.name()) {
            errors.check(claim.name(), dns_label);
        }
        let (existing, template) = (claim.resource_claim_name(), claim.resource_claim_template_name());
        if existing.is_set() == template.is_set() {
            errors.invalid(
                claim,
                "must specify exactly one of `resourceClaimName` and `resourceClaimTemplateName`",
            );
        }
        errors.check_if_set(existing, dns_subdomain);
        errors.check_if_set(template, dns_subdomain);
    }
    names
}

/// A claim is used once as a whole, or once for each of several requests.
fn validate_claim_uses<'a>(
    resources: ResourceRequirements<'a>,
    declared: &Seen<&'a str>,
    errors: &mut Errors,
) {
    let (mut claims, mut parts) = (Seen::default(), Seen::default());
    for claim in resources.claims().iter() {
        let (name, request) = (claim.name().get(), claim.request().get());
        if name.is_empty() {
            errors.required(claim, "must have a name");
            continue;
        }
        let (is_first, is_taken_whole) = (claims.insert(name), parts.contains(&(name, "")));
        if is_taken_whole || !parts.insert((name, request)) || (request.is_empty() && !is_first) {
            errors.duplicate(claim.showing(name));
        }
        if !is_taken_whole {
            errors.check_unless_blank(claim.request(), dns_label);
        }
        if !declared.contains(&name) {
            errors.not_found(claim.showing(name));
        }
    }
}

#[cfg(test)]
mod tests {
    use keelson_object::value;

    use super::*;

    fn container(requests: Value, limits: Value) -> Value {
        value!({"resources": {"requests": requests, "limits": limits}})
    }

    #[test]
    fn qos_classes() {
        let both = || value!({"cpu": "1", "memory": "1Gi"});
        let guaranteed = || container(value!({"cpu": "1000m", "memory": "1073741824"}), both());
        for (spec, class) in [
            (value!({"containers": [{}]}), "BestEffort"),
            (
                value!({"containers": [container(value!({"cpu": "0", "a.io/gpu": "1"}), value!({}))]}),
                "BestEffort",
            ),
            (value!({"containers": [guaranteed(), guaranteed()]}), "Guaranteed"),
            (value!({"containers": [guaranteed()], "initContainers": [{}]}), "Burstable"),
            (value!({"containers": [container(value!({"cpu": "1"}), both())]}), "Burstable"),
            (value!({"containers": [{}], "resources": {"requests": both(), "limits": both()}}), "Guaranteed"),
            (value!({"containers": [guaranteed()], "resources": {}}), "BestEffort"),
        ] {
            assert_eq!(qos_class(PodSpec::new(&spec)), class, "{spec}");
        }
    }

    #[test]
    fn init_containers_run_beside_earlier_sidecars() {
        let needs = |cpu: &str, memory: &str| value!({"requests": {"cpu": cpu, "memory": memory}});
        let spec = value!({
            "initContainers": [
                {"resources": needs("4", "1")},
                {"resources": needs("2", "2"), "restartPolicy": "Always"},
                {"resources": needs("3", "1")},
            ],
            "containers": [{"resources": needs("1", "3")}, {"resources": needs("1", "4")}],
        });
        let peak = peak(PodSpec::new(&spec), ResourceRequirements::requests);
        assert_eq!((peak[CPU].value(), peak[MEMORY].value()), (5, 9));
    }
}
