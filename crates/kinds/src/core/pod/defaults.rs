//! The defaults of Pods and their templates, and the older fields that are kept in step with newer ones.

use keelson_object::{Value, value};
use keelson_types::core::v1::{
    ContainerMut, ContainerStatusMut, DownwardAPIVolumeFileMut, HTTPGetActionMut, LifecycleHandlerMut,
    ObjectFieldSelectorMut, PodMut, PodSpecMut, PodStatusMut, ProbeMut, ResourceRequirementsMut, VolumeMut,
};
use keelson_types::meta::v1::ObjectMetaMut;
use keelson_types::view::{Editor, Items, Slot};

use super::{image, resources};
use crate::core::compute_resources::round_up;
use crate::core::persistent_volume_claim::spec::default_claim_spec;
use crate::core::storage_source;

const FILE_MODE: i64 = 0o644;

/// Init containers were annotations once. A very old kubelet would still run these.
const RETIRED_ANNOTATIONS: [&str; 4] = [
    "pod.alpha.kubernetes.io/init-containers",
    "pod.alpha.kubernetes.io/init-container-statuses",
    "pod.beta.kubernetes.io/init-containers",
    "pod.beta.kubernetes.io/init-container-statuses",
];

/// A Pod gets more than a template does, so that editing a template's limits still moves its requests.
pub(super) fn default_pod(pod: &mut PodMut) {
    drop_retired_annotations(pod.metadata().ensure());
    let spec = pod.spec().ensure();
    let host_network = spec.view().host_network().get();
    let mut complete = |container: &mut ContainerMut| {
        resources::request_limits(container.resources().ensure());
        for port in container.ports().each().filter(|_| host_network) {
            if let Some(number) = port.view().container_port().option().filter(|number| *number != 0) {
                port.host_port().or_default(number);
            }
        }
    };
    spec.init_containers().each().for_each(&mut complete);
    spec.containers().each().for_each(&mut complete);
    resources::default_pod_level(spec);
    spec.enable_service_links().or_default(true);
    if spec.view().termination_grace_period_seconds().get() < 0 {
        spec.termination_grace_period_seconds().set(1);
    }
    default_spec(spec);
    default_status(pod.status().ensure());
}

pub(super) fn drop_retired_annotations(meta: &mut ObjectMetaMut) {
    for key in RETIRED_ANNOTATIONS {
        if meta.view().annotations().contains_key(key) {
            meta.annotations().remove(key);
        }
    }
}

pub(super) fn default_spec(spec: &mut PodSpecMut) {
    spec.dns_policy().or_default("ClusterFirst");
    spec.restart_policy().or_default("Always");
    spec.scheduler_name().or_default("default-scheduler");
    spec.security_context().or_default(value!({}));
    spec.termination_grace_period_seconds().or_default(30);

    // `serviceAccount` is the older name. Where the two disagree, the newer one wins.
    let account =
        spec.view().service_account_name().value().or(spec.view().service_account().value()).cloned();
    if let Some(account) = account {
        spec.service_account_name().set(&account);
        spec.service_account().set(account);
    }

    round_up(spec.overhead());
    round_requirements(spec.resources());
    spec.volumes().each().for_each(default_volume);
    edit_containers(spec, default_container);
}

/// Edits init, regular and ephemeral containers alike.
pub(super) fn edit_containers(spec: &mut PodSpecMut, mut edit: impl FnMut(&mut ContainerMut)) {
    spec.init_containers().each().for_each(&mut edit);
    spec.containers().each().for_each(&mut edit);
    spec.ephemeral_containers().values_mut().iter_mut().map(ContainerMut::new).for_each(edit);
}

/// Edits the statuses of init, regular and ephemeral containers alike.
pub(super) fn edit_container_statuses(
    status: &mut PodStatusMut,
    mut edit: impl FnMut(&mut ContainerStatusMut),
) {
    status.init_container_statuses().each().for_each(&mut edit);
    status.container_statuses().each().for_each(&mut edit);
    status.ephemeral_container_statuses().each().for_each(edit);
}

fn default_container(container: &mut ContainerMut) {
    if !container.image_pull_policy().is_set() {
        let policy = image::default_pull_policy(container.view().image().get());
        container.image_pull_policy().set(policy);
    }
    container.termination_message_path().or_default("/dev/termination-log");
    container.termination_message_policy().or_default("File");
    container.ports().each().for_each(|port| port.protocol().or_default("TCP"));
    for source in container.env().each().filter_map(|variable| variable.value_from().get()) {
        default_field_reference(source.field_ref());
        if let Some(file) = source.file_key_ref().get() {
            file.optional().or_default(false);
        }
    }
    round_requirements(container.resources());
    default_probe(container.liveness_probe());
    default_probe(container.readiness_probe());
    default_probe(container.startup_probe());
    if let Some(lifecycle) = container.lifecycle().get() {
        default_hook(lifecycle.post_start());
        default_hook(lifecycle.pre_stop());
    }
}

fn round_requirements(resources: Slot<'_, ResourceRequirementsMut>) {
    let Some(resources) = resources.get() else { return };
    round_up(resources.limits());
    round_up(resources.requests());
}

fn default_probe(probe: Slot<'_, ProbeMut>) {
    let Some(probe) = probe.get() else { return };
    probe.timeout_seconds().or_default(1);
    probe.period_seconds().or_default(10);
    probe.success_threshold().or_default(1);
    probe.failure_threshold().or_default(3);
    default_http_get(probe.http_get());
    if let Some(grpc) = probe.grpc().get() {
        grpc.service().or_default("");
    }
}

fn default_hook(hook: Slot<'_, LifecycleHandlerMut>) {
    if let Some(hook) = hook.get() {
        default_http_get(hook.http_get());
    }
}

fn default_http_get(request: Slot<'_, HTTPGetActionMut>) {
    if let Some(request) = request.get() {
        request.path().or_default("/");
        request.scheme().or_default("HTTP");
    }
}

fn default_field_reference(reference: Slot<'_, ObjectFieldSelectorMut>) {
    if let Some(reference) = reference.get() {
        reference.api_version().or_default("v1");
    }
}

fn default_downward_files(files: Slot<'_, Items<DownwardAPIVolumeFileMut>>) {
    files.each().for_each(|file| default_field_reference(file.field_ref()));
}

fn default_volume(volume: &mut VolumeMut) {
    if volume.view().members().all(|(member, _)| member == "name") {
        volume.empty_dir().ensure();
    }
    if let Some(secret) = volume.secret().get() {
        secret.default_mode().or_default(FILE_MODE);
    }
    if let Some(config) = volume.config_map().get() {
        config.default_mode().or_default(FILE_MODE);
    }
    if let Some(downward) = volume.downward_api().get() {
        downward.default_mode().or_default(FILE_MODE);
        default_downward_files(downward.items());
    }
    if let Some(projected) = volume.projected().get() {
        projected.default_mode().or_default(FILE_MODE);
        for source in projected.sources().each() {
            if let Some(downward) = source.downward_api().get() {
                default_downward_files(downward.items());
            }
            if let Some(token) = source.service_account_token().get() {
                token.expiration_seconds().or_default(3600);
            }
        }
    }
    if let Some(claim) = volume.ephemeral().get().and_then(|source| source.volume_claim_template().get()) {
        default_claim_spec(claim.spec().ensure());
    }
    storage_source::default(volume);
}

fn default_status(status: &mut PodStatusMut) {
    // `podIP` is the first of `podIPs`. Where the two disagree, an older client has changed only `podIP`.
    let (single, first) = (status.view().pod_ip(), status.view().pod_ips().at(0).ip());
    if single.get() != first.get() {
        let (was_empty, address) =
            (single.is_empty(), Value::from(single.non_empty().unwrap_or(first.get())));
        match was_empty {
            true => status.pod_ip().set(address),
            false => status.pod_ips().set(value!([{"ip": address}])),
        }
    }
    edit_container_statuses(status, |container| {
        round_up(container.allocated_resources());
        round_requirements(container.resources());
    });
}
