//! The `resize` subresource, which changes the CPU and memory of running containers.

use keelson_types::core::v1::{Container, ContainerMut, Pod, PodMut, PodSpec};
use keelson_types::view::{Items, ListOf, Slot, View};

use super::resources::qos_class;
use super::{is_sidecar, is_windows, update};
use crate::core::compute_resources::{CPU, MEMORY, ResourceList};
use crate::equivalence::same;
use crate::validation::Errors;

type Containers<'a> = ListOf<'a, Container<'a>>;

/// Takes only the containers' resources and resize policies. Containers that do not line up with the
/// stored ones are left as they were sent, for validation to refuse.
pub(super) fn prepare(pod: &mut PodMut, old: Pod<'_>) {
    let sent = pod.as_ref().clone();
    let (sent, stored) = (Pod::new(&sent).spec(), old.spec());
    if sent.containers().len() == stored.containers().len()
        && sent.init_containers().len() == stored.init_containers().len()
    {
        update::restore(pod, old);
        let spec = pod.spec().ensure();
        take_resources(spec.containers(), sent.containers(), stored.containers());
        take_resources(spec.init_containers(), sent.init_containers(), stored.init_containers());
    }
}

fn take_resources(containers: Slot<'_, Items<ContainerMut>>, sent: Containers<'_>, stored: Containers<'_>) {
    if renamed(sent, stored).next().is_some() {
        return containers.copy_from(sent);
    }
    for (container, sent) in containers.each().zip(sent.iter()) {
        container.resources().copy_from(sent.resources());
        container.resize_policy().copy_from(sent.resize_policy());
    }
}

fn renamed<'a>(containers: Containers<'a>, old: Containers<'_>) -> impl Iterator<Item = Container<'a>> {
    containers
        .iter()
        .zip(old.iter())
        .filter(|(now, old)| !now.name().same_as(&old.name()))
        .map(|(now, _)| now)
}

/// Why no resize of this Pod can be accepted.
pub(super) fn obstacle(spec: PodSpec<'_>) -> Option<&'static str> {
    let has_own_resources = !spec.resources().limits().is_empty() || !spec.resources().requests().is_empty();
    let own_resources = has_own_resources.then_some("a Pod that has `spec.resources` cannot be resized");
    own_resources.or(is_windows(spec).then_some("windows pods cannot be resized"))
}

pub(super) fn validate<'a>(pod: Pod<'a>, old: Pod<'a>, errors: &mut Errors) {
    let (spec, old_spec) = (pod.spec(), old.spec());
    let class = old.status().qos_class().non_empty().unwrap_or_else(|| qos_class(old_spec));
    if qos_class(spec) != class {
        errors.invalid(spec, format!("the Pod's QoS class, {class}, may not change as a result of resizing"));
    }
    // A kubelet that can resize reports the resources of running containers.
    let running =
        old.status().container_statuses().iter().find(|container| container.state().running().is_set());
    if running.is_some_and(|container| !container.resources().is_set()) {
        errors.forbidden(spec, "the Pod's kubelet cannot resize containers");
    }

    let before = errors.len();
    for (containers, old) in
        [(spec.containers(), old_spec.containers()), (spec.init_containers(), old_spec.init_containers())]
    {
        if containers.len() != old.len() {
            errors.forbidden(containers, "a resize must keep the number of containers");
            continue;
        }
        for container in renamed(containers, old) {
            errors.forbidden(container.name(), "a resize must keep the containers' names and order");
        }
    }
    if errors.len() > before {
        return;
    }

    for (container, old) in spec.containers().iter().zip(old_spec.containers().iter()) {
        validate_container(container, old, spec, errors);
    }
    for (container, old) in spec.init_containers().iter().zip(old_spec.init_containers().iter()) {
        if is_sidecar(old) {
            validate_container(container, old, spec, errors);
        } else if !same::<ContainerMut>(container, old) {
            errors.forbidden(spec, "of the init containers, only sidecars can be resized");
        }
    }
}

fn validate_container<'a>(
    container: Container<'a>,
    old: Container<'a>,
    spec: PodSpec<'_>,
    errors: &mut Errors,
) {
    let others = |list: ResourceList<'a>| {
        list.iter()
            .filter(|(name, _)| !matches!(*name, CPU | MEMORY))
            .map(|(name, amount)| (name, amount.get()))
    };
    let (resources, old_resources) = (container.resources(), old.resources());
    // Stock 1.34 resizes no container that has claims.
    let mut only_cpu_and_memory =
        container.resize_policy().same_as(&old.resize_policy()) && old_resources.claims().is_empty();
    for (list, old) in
        [(resources.requests(), old_resources.requests()), (resources.limits(), old_resources.limits())]
    {
        if old.keys().any(|name| !list.contains_key(name)) {
            errors.forbidden(list, "resources cannot be removed");
        }
        // Stock does not look at what is added to a list that was empty.
        only_cpu_and_memory &= old.is_empty() || others(list).eq(others(old));
    }
    if !only_cpu_and_memory {
        errors.forbidden(spec, "only cpu and memory resources are mutable");
    }
}
