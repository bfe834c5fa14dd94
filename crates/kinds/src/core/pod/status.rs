//! What may be reported about a Pod.

use std::collections::HashMap;

use keelson_types::core::v1::{ContainerStatus, PodIP, PodSpec, PodStatus, PodStatusMut};
use keelson_types::view::{Editor, ListOf, View};

use super::{is_windows, sidecar_names};
use crate::validation::network::{ip, is_dual_stack, parse_ip};
use crate::validation::{Below, Errors, Seen, dns_subdomain, non_negative, qualified_name, unix_id};

type Statuses<'a> = ListOf<'a, ContainerStatus<'a>>;

/// Puts back what a client from before these fields would erase.
pub(super) fn prepare(status: &mut PodStatusMut, old: PodStatus<'_>) {
    if !status.qos_class().is_set() {
        status.qos_class().copy_from(old.qos_class());
    }
    if !status.observed_generation().is_set() {
        status.observed_generation().copy_from(old.observed_generation());
    }
    if status.view().conditions().iter().all(|condition| condition.observed_generation().is_set())
        || !old.conditions().iter().any(|condition| condition.observed_generation().is_set())
    {
        return;
    }
    // Conditions of one type pair up in order.
    let mut generations: HashMap<_, Vec<_>> = HashMap::new();
    for condition in old.conditions().iter().rev() {
        generations
            .entry(condition.r#type().get())
            .or_default()
            .push(condition.observed_generation().option());
    }
    for condition in status.conditions().each() {
        if let Some(Some(generation)) =
            generations.get_mut(condition.view().r#type().get()).and_then(Vec::pop)
        {
            condition.observed_generation().or_default(generation);
        }
    }
}

pub(super) fn validate<'a>(
    status: PodStatus<'a>,
    old: PodStatus<'a>,
    spec: PodSpec<'a>,
    errors: &mut Errors,
) {
    errors.check(status.observed_generation(), non_negative);
    errors.immutable(status.qos_class(), old.qos_class());
    for condition in status.conditions().iter() {
        errors.check(condition.observed_generation(), non_negative);
        errors.check_within(Below(condition, "Type"), condition.r#type().get(), qualified_name);
    }
    if !status.nominated_node_name().same_as(&old.nominated_node_name()) {
        errors.check_unless_blank(status.nominated_node_name(), dns_subdomain);
    }

    validate_addresses(status.pod_ips(), old.pod_ips(), errors);
    validate_addresses(status.host_ips().cast(), old.host_ips().cast(), errors);
    let first_host = status.host_ips().at(0).ip();
    if !status.host_ips().is_empty() && first_host.get() != status.host_ip().get() {
        errors.invalid(first_host, "must be equal to `hostIP`");
    }

    validate_restarts(status, old, spec, errors);
    let lists = [
        status.init_container_statuses(),
        status.container_statuses(),
        status.ephemeral_container_statuses(),
    ];
    for user in
        lists.into_iter().flat_map(ListOf::iter).filter_map(|container| container.user().linux().if_set())
    {
        if is_windows(spec) {
            errors.forbidden(user, "cannot be set for a windows pod");
        } else {
            errors.check(user.uid(), unix_id);
            errors.check(user.gid(), unix_id);
            errors.check_each(user.supplemental_groups(), unix_id);
        }
    }

    let declared: Seen<_> = spec.resource_claims().iter().map(|claim| claim.name().get()).collect();
    errors.distinct(status.resource_claim_statuses().iter().map(|claim| claim.name()));
    for claim in status.resource_claim_statuses().iter() {
        if !declared.contains(&claim.name().get()) {
            errors.invalid(claim.name(), "is not among `spec.resourceClaims`");
        }
        if let Some(generated) = claim.resource_claim_name().option() {
            errors.check_within(claim.name(), generated, dns_subdomain);
        }
    }
}

fn validate_addresses<'a>(addresses: ListOf<'a, PodIP<'a>>, old: ListOf<'a, PodIP<'a>>, errors: &mut Errors) {
    let stored: Seen<_> = old.iter().map(|address| address.ip().get()).collect();
    for address in addresses.iter().filter(|address| !stored.contains(&address.ip().get())) {
        errors.check_within(address, address.ip().get(), ip);
    }
    if addresses.len() < 2 {
        return;
    }
    let parsed = addresses.iter().map(|address| parse_ip(address.ip().get()));
    if parsed.clone().any(|address| address.is_none()) {
        errors.internal(addresses, "cannot tell the families of invalid addresses");
    }
    if addresses.len() > 2 || !is_dual_stack(parsed.flatten()) {
        errors.invalid(addresses, "must be one address, or one of each IP family");
    }
}

/// A container that has ended stays so, unless the restart policy starts it again.
fn validate_restarts<'a>(status: PodStatus<'a>, old: PodStatus<'a>, spec: PodSpec<'a>, errors: &mut Errors) {
    let restarts = |ended: ContainerStatus<'_>| match spec.restart_policy().get() {
        "OnFailure" => ended.state().terminated().exit_code().get() != 0,
        policy => policy == "Always",
    };
    let sidecars: Seen<_> = sidecar_names(spec).collect();
    validate_ended(status.container_statuses(), old.container_statuses(), restarts, errors);
    validate_ended(
        status.init_container_statuses(),
        old.init_container_statuses(),
        |ended| restarts(ended) || sidecars.contains(&ended.name().get()),
        errors,
    );
    validate_ended(
        status.ephemeral_container_statuses(),
        old.ephemeral_container_statuses(),
        |_| false,
        errors,
    );
}

fn validate_ended<'a>(
    now: Statuses<'a>,
    old: Statuses<'a>,
    may_restart: impl Fn(ContainerStatus<'a>) -> bool,
    errors: &mut Errors,
) {
    let has_ended = |container: &ContainerStatus<'_>| container.state().terminated().is_set();
    let live: Seen<_> =
        now.iter().filter(|container| !has_ended(container)).map(|live| live.name().get()).collect();
    for ended in old.iter().filter(has_ended) {
        if live.contains(&ended.name().get()) && !may_restart(ended) {
            errors.forbidden(
                ended.state(),
                "the container has ended, and its restart policy does not start it again",
            );
        }
    }
}
