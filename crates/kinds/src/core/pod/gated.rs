//! A Pod's fields that are behind feature gates, and that take more than a row of `gates/fields.rs`.

use keelson_types::core::v1::{
    Container, ContainerMut, PodSpec, PodSpecMut, PodStatus, PodStatusMut, VolumeProjection,
    VolumeProjectionMut,
};
use keelson_types::meta::v1::{ObjectMeta, ObjectMetaMut};
use keelson_types::view::Editor;

use super::defaults::{edit_container_statuses, edit_containers};
use super::profiles::CONTAINER_APPARMOR;
use super::{all_containers, is_sidecar, sidecar_names};
use crate::feature::{Feature, drop_disabled};
use crate::validation::Seen;
use crate::{Context, Gate};

const FEATURES: [Feature<PodSpecMut>; 7] = [
    Feature {
        gate: Gate::ProcMountType,
        is_used: |spec| {
            all_containers(spec).any(|it| !matches!(it.security_context().proc_mount().get(), "" | "Default"))
        },
        drop: |spec| {
            edit_containers(spec, |container| {
                if container.view().security_context().proc_mount().is_set() {
                    container.security_context().ensure().proc_mount().set("Default");
                }
            });
        },
    },
    Feature {
        gate: Gate::HostnameOverride,
        is_used: |spec| spec.hostname_override().is_set(),
        drop: |spec| spec.hostname_override().clear(),
    },
    Feature {
        gate: Gate::ClusterTrustBundleProjection,
        is_used: |spec| projections(spec).any(|source| source.cluster_trust_bundle().is_set()),
        drop: |spec| edit_projections(spec, |source| source.cluster_trust_bundle().clear()),
    },
    Feature {
        gate: Gate::PodCertificateRequest,
        is_used: |spec| projections(spec).any(|source| source.pod_certificate().is_set()),
        drop: |spec| edit_projections(spec, |source| source.pod_certificate().clear()),
    },
    Feature {
        gate: Gate::ImageVolume,
        is_used: |spec| spec.volumes().iter().any(|volume| volume.image().is_set()),
        drop: drop_image_volumes,
    },
    Feature {
        gate: Gate::EnvFiles,
        is_used: |spec| {
            let mut variables = all_containers(spec).flat_map(|container| container.env().iter());
            variables.any(|variable| variable.value_from().file_key_ref().is_set())
        },
        drop: |spec| {
            edit_containers(spec, |container| {
                let sources = container.env().each().filter_map(|variable| variable.value_from().get());
                sources.for_each(|source| source.file_key_ref().clear());
            });
        },
    },
    Feature {
        gate: Gate::ContainerStopSignals,
        is_used: |spec| all_containers(spec).any(|container| container.lifecycle().stop_signal().is_set()),
        drop: drop_stop_signals,
    },
];

/// Before 1.34 these are refused.
const RESTART_RULES: [Feature<PodSpecMut>; 1] =
    [Feature { gate: Gate::ContainerRestartRules, is_used: has_restart_rules, drop: drop_restart_rules }];

const APPARMOR: [Feature<ObjectMetaMut>; 1] = [Feature {
    gate: Gate::AppArmor,
    is_used: |meta| meta.annotations().keys().any(|key| key.starts_with(CONTAINER_APPARMOR)),
    drop: |meta| {
        if let Some(annotations) = meta.annotations().map_mut() {
            annotations.retain(|key, _| !key.starts_with(CONTAINER_APPARMOR));
        }
    },
}];

/// `old` is unset in a create.
pub(super) fn drop_from_spec(spec: &mut PodSpecMut, old: PodSpec<'_>, context: &Context<'_>) {
    drop_disabled(&FEATURES, spec, old, context);
    if !context.is_on(Gate::PodLifecycleSleepAction) && !all_containers(old).any(sleeps) {
        edit_containers(spec, |container| drop_sleeps(container, context.policy.gates.is_since(30)));
    }
    if context.policy.gates.is_since(34) {
        drop_disabled(&RESTART_RULES, spec, old, context);
    }
}

pub(super) fn drop_from_metadata(meta: &mut ObjectMetaMut, old: ObjectMeta<'_>, context: &Context<'_>) {
    drop_disabled(&APPARMOR, meta, old, context);
}

pub(super) fn drop_from_status(status: &mut PodStatusMut, old: PodStatus<'_>, context: &Context<'_>) {
    if context.drops(Gate::DRAExtendedResource, old.extended_resource_claim_status().is_set()) {
        status.extended_resource_claim_status().clear();
    }
    if !context.is_on(Gate::ResourceHealthStatus) {
        edit_container_statuses(status, |container| container.allocated_resources_status().clear());
    }
}

fn projections(spec: PodSpec<'_>) -> impl Iterator<Item = VolumeProjection<'_>> {
    spec.volumes().iter().flat_map(|volume| volume.projected().sources().iter())
}

fn edit_projections(spec: &mut PodSpecMut, edit: fn(&mut VolumeProjectionMut)) {
    let projected = spec.volumes().each().filter_map(|volume| volume.projected().get());
    projected.flat_map(|volume| volume.sources().each()).for_each(edit);
}

/// Their mounts go with them.
fn drop_image_volumes(spec: &mut PodSpecMut) {
    let images = spec.view().volumes().iter().filter(|volume| volume.image().is_set());
    let names: Vec<_> = images.map(|volume| volume.name().to_string()).collect();
    let names: Seen<_> = names.iter().map(String::as_str).collect();
    spec.volumes().retain(|volume| !volume.image().is_set());
    edit_containers(spec, |container| {
        container.volume_mounts().retain(|mount| !names.contains(&mount.name().get()))
    });
}

fn sleeps(container: Container<'_>) -> bool {
    [container.lifecycle().post_start(), container.lifecycle().pre_stop()]
        .iter()
        .any(|hook| hook.sleep().is_set())
}

/// A hook that is left without an action is refused, unless it is `tidied` away.
fn drop_sleeps(container: &mut ContainerMut, tidied: bool) {
    if !sleeps(container.view()) {
        return;
    }
    let hooks = container.lifecycle().ensure().as_mut().ensure_map();
    hooks.retain(|_, hook| {
        let Some(actions) = hook.as_map_mut() else { return true };
        actions.remove("sleep").is_none() || !(tidied && actions.is_empty())
    });
    if hooks.is_empty() {
        container.lifecycle().clear();
    }
}

fn drop_stop_signals(spec: &mut PodSpecMut) {
    edit_containers(spec, |container| {
        let lifecycle = container.view().lifecycle();
        if lifecycle.stop_signal().is_set() && lifecycle.members().count() == 1 {
            container.lifecycle().clear();
        } else if let Some(lifecycle) = container.lifecycle().get() {
            lifecycle.stop_signal().clear();
        }
    });
}

/// Any restart policy of a container's own, other than the one that makes a sidecar.
fn has_restart_rules(spec: PodSpec<'_>) -> bool {
    let has_policy = |container: &Container<'_>| container.restart_policy().is_set();

    all_containers(spec).filter(has_policy).count() > sidecar_names(spec).count()
        || all_containers(spec).any(|container| container.restart_policy_rules().is_set())
}

fn drop_restart_rules(spec: &mut PodSpecMut) {
    edit_containers(spec, |container| container.restart_policy_rules().clear());
    let not_sidecars = spec.init_containers().each().filter(|container| !is_sidecar(container.view()));
    not_sidecars.for_each(|container| container.restart_policy().clear());
    spec.containers().each().for_each(|container| container.restart_policy().clear());
    spec.ephemeral_containers().each().for_each(|container| container.restart_policy().clear());
}
