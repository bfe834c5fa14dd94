//! The rules of containers: those that all share, and those of regular, init and ephemeral ones.

use keelson_types::core::v1::{
    Container, EphemeralContainer, PodSpec, PullPolicy, RestartPolicy, TerminationMessagePolicy,
};
use keelson_types::view::{ListOf, Text, View};

use super::spec::Setting;
use super::volumes::Volumes;
use super::{all_containers, environment, is_sidecar, mounts, probes};
use crate::validation::{Errors, PROTOCOLS, Seen, dns_label, must, port_name, port_number};

type HostPorts<'a> = Seen<(&'a str, &'a str, i64)>;

pub(super) fn validate<'a>(
    spec: PodSpec<'a>,
    volumes: &Volumes<'a>,
    setting: &Setting<'_>,
    errors: &mut Errors,
) {
    errors.present(spec.containers());
    for container in all_containers(spec) {
        validate_any(container, spec, setting, errors);
        mounts::validate(container, volumes, errors);
    }

    let grace_period = spec.termination_grace_period_seconds().get();
    let (mut names, mut host_ports) = (Seen::default(), HostPorts::default());
    for container in spec.containers().iter() {
        errors.unique(&mut names, container.name().get(), container.name());
        probes::validate(container, grace_period, errors);
        claim_host_ports(container, &mut host_ports, errors);
        if spec.host_network().get() {
            validate_host_network_ports(container, setting, errors);
        }
    }

    for container in spec.init_containers().iter() {
        let name = container.name().get();
        if names.contains(&name) {
            errors.duplicate(container.name());
        } else if !name.is_empty() {
            names.insert(name);
        }
        // They run one at a time, so each has all ports to itself. Errors name the first one.
        errors.relocating(container, spec.init_containers().at(0), |errors| {
            claim_host_ports(container, &mut HostPorts::default(), errors);
        });
        if is_sidecar(container) {
            probes::validate(container, grace_period, errors);
        } else {
            probes::forbid(
                container,
                "an init container has this only if its `restartPolicy` is 'Always'",
                errors,
            );
        }
    }

    validate_ephemeral(spec.ephemeral_containers(), &names, errors);
}

fn validate_any(container: Container<'_>, spec: PodSpec<'_>, setting: &Setting<'_>, errors: &mut Errors) {
    errors.require(container.name(), dns_label);
    // A template's image may be a blank that a tool fills in later.
    errors.require(container.image(), |image| {
        must(setting.pod.is_none() || image.trim() == image, "must not have leading or trailing whitespace")
    });
    errors.require_one_of(container.image_pull_policy(), PullPolicy::VALUES);
    errors.require_one_of(container.termination_message_policy(), TerminationMessagePolicy::VALUES);
    errors.one_of_if_set(container.restart_policy(), RestartPolicy::VALUES);
    environment::validate(container, errors);
    validate_resize_policy(container, spec.restart_policy(), errors);

    let mut names = Seen::default();
    for port in container.ports().iter() {
        if !port.name().is_empty() && errors.check(port.name(), port_name) {
            errors.unique(&mut names, port.name().get(), port.name());
        }
        errors.require(port.container_port(), port_number);
        errors.check_unless_blank(port.host_port(), port_number);
        errors.require_one_of(port.protocol(), PROTOCOLS);
    }
}

fn validate_resize_policy(container: Container<'_>, pod_restart_policy: Text<'_>, errors: &mut Errors) {
    let policies = container.resize_policy();
    let mut resources = Seen::default();
    for policy in policies.iter() {
        let (resource, restart) = (policy.resource_name(), policy.restart_policy());
        errors.unique(&mut resources, resource.get(), policy);
        errors
            .relocating(resource, policies, |errors| _ = errors.require_one_of(resource, &["cpu", "memory"]));
        errors.relocating(restart, policies, |errors| {
            errors.require_one_of(restart, &["NotRequired", "RestartContainer"]);
            if pod_restart_policy == "Never" && restart != "NotRequired" {
                errors.invalid(restart, "must be 'NotRequired' when the Pod's `restartPolicy` is 'Never'");
            }
        });
    }
}

fn claim_host_ports<'a>(container: Container<'a>, taken: &mut HostPorts<'a>, errors: &mut Errors) {
    for port in container.ports().iter().filter(|port| port.host_port().is_set()) {
        errors.unique(
            taken,
            (port.protocol().get(), port.host_ip().get(), port.host_port().get()),
            port.host_port(),
        );
    }
}

/// A template may leave the host port for the Pod's defaults to fill in.
fn validate_host_network_ports(container: Container<'_>, setting: &Setting<'_>, errors: &mut Errors) {
    for port in container.ports().iter().filter(|port| setting.pod.is_some() || port.host_port().is_set()) {
        if port.host_port().get() != port.container_port().get() {
            errors.invalid(port.host_port(), "must match `containerPort` when `hostNetwork` is true");
        }
    }
}

/// They join a running Pod, so they take no resources or ports, and nothing waits for them.
fn validate_ephemeral<'a>(
    containers: ListOf<'a, EphemeralContainer<'a>>,
    others: &Seen<&'a str>,
    errors: &mut Errors,
) {
    const WHY: &str = "cannot be set for an ephemeral container";
    let mut names = Seen::default();
    for container in containers.iter() {
        let (name, target) = (container.name(), container.target_container_name());
        if others.contains(&name.get()) || !names.insert(name.get()) {
            errors.duplicate(name);
        }
        if target.is_set() && !others.contains(&target.get()) {
            errors.not_found(target);
        }
        probes::forbid(container.cast(), WHY, errors);
        errors.not_sent(container.ports(), WHY);
        errors.not_sent(container.resize_policy(), WHY);
        errors.unset(container.restart_policy(), WHY);
        errors.unset(container.restart_policy_rules(), WHY);
        let resources = container.resources();
        let sent_empty = [resources.limits(), resources.requests(), resources.claims().cast()]
            .into_iter()
            .any(|part| errors.was_sent_empty(part));
        if sent_empty || resources.members().next().is_some() {
            errors.forbidden(container.resources(), WHY);
        }
        for mount in container.volume_mounts().iter() {
            errors.unset(mount.sub_path(), WHY);
            errors.unset(mount.sub_path_expr(), WHY);
        }
    }
}
