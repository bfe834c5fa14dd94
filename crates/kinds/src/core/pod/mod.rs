//! Pods. The rules of their spec also hold for the templates in every workload.

mod annotations;
mod columns;
mod containers;
mod defaults;
mod dns;
mod environment;
mod gated;
mod image;
mod mounts;
mod overlaps;
mod preparation;
mod probes;
mod profiles;
mod resize;
pub(crate) mod resources;
pub(crate) mod scheduling;
mod security;
mod spec;
mod status;
mod stricter;
pub(crate) mod template;
mod tolerance;
pub(crate) mod update;
mod volumes;
mod warnings;
mod windows;

use jiff::Timestamp;
use keelson_object::{Str, Value};
use keelson_types::core::v1::{Container, Pod, PodMut, PodSpec};
use keelson_types::view::View;
pub(crate) use resources::validate_overhead;

use self::spec::Setting;
use crate::Context;
use crate::kind::{Kind, Paths, Selectable};
use crate::references::{containers as all_containers, is_mirror};
use crate::table::Printed;
use crate::validation::{Errors, Warnings, at};

pub(crate) struct Pods;

impl Kind for Pods {
    type Object = PodMut;

    const COUNTS_GENERATIONS: bool = true;
    const GENERATIONS_SINCE: u8 = 33;

    /// Only for its QoS class: `prepare` drops the rest.
    const CREATED_WITH_STATUS: bool = true;

    const KEPT_BY_STATUS: Paths =
        &[&["spec"], &["metadata", "deletionTimestamp"], &["metadata", "ownerReferences"]];

    const FIELDS: &[Selectable<Self>] = &[
        ("spec.hostNetwork", |pod| {
            Str::new_static(if pod.spec().host_network().get() { "true" } else { "false" })
        }),
        ("spec.nodeName", |pod| pod.spec().node_name().get().into()),
        ("spec.restartPolicy", |pod| pod.spec().restart_policy().get().into()),
        ("spec.schedulerName", |pod| pod.spec().scheduler_name().get().into()),
        ("spec.serviceAccountName", |pod| pod.spec().service_account_name().get().into()),
        ("status.nominatedNodeName", |pod| pod.status().nominated_node_name().get().into()),
        ("status.phase", |pod| pod.status().phase().get().into()),
        ("status.podIP", |pod| pod.status().pod_ip().get().into()),
    ];

    /// `status.podIPs` is accepted in a selector, although no Pod has a value for it.
    const FIELD_ALIASES: &[(&str, &str)] =
        &[("spec.host", "spec.nodeName"), ("status.podIPs", "status.podIPs")];

    const COLUMNS: &[Printed<Self>] = Self::TABLE;
    const PRINTED: &[&str] = columns::PRINTED;

    fn default(pod: &mut PodMut) {
        defaults::default_pod(pod);
    }

    fn prepare(pod: &mut PodMut, old: Option<Pod<'_>>, context: &Context<'_>) {
        gated::drop_from_spec(pod.spec().ensure(), old.unwrap_or_else(Pod::unset).spec(), context);
        gated::drop_from_metadata(
            pod.metadata().ensure(),
            old.unwrap_or_else(Pod::unset).metadata(),
            context,
        );
        if old.is_none() {
            preparation::prepare_new(pod, context);
        }
    }

    fn prepare_status(pod: &mut PodMut, old: Pod<'_>, context: &Context<'_>) {
        status::prepare(pod.status().ensure(), old.status());
        gated::drop_from_status(pod.status().ensure(), old.status(), context);
    }

    fn prepare_part(pod: &mut PodMut, old: Pod<'_>, context: &Context<'_>) {
        match context.subresource {
            "resize" => resize::prepare(pod, old),
            _ => update::prepare_ephemeral_containers(pod, old),
        }
        gated::drop_from_spec(pod.spec().ensure(), old.spec(), context);
    }

    fn validate(pod: Pod<'_>, old: Option<Pod<'_>>, context: &Context<'_>, errors: &mut Errors) {
        validate_whole(pod, old, context, errors);
        let Some(old) = old else {
            let spec = pod.spec();
            errors.unset(spec.ephemeral_containers(), "cannot be set on create");
            if !spec.scheduling_gates().is_empty() {
                errors.unset(spec.node_name(), "a Pod with scheduling gates cannot have a node");
            }
            return profiles::validate_agreement(pod.metadata().annotations(), spec, errors);
        };
        annotations::validate_changes(pod.metadata().annotations(), old.metadata().annotations(), errors);
        update::validate(pod.spec(), old.spec(), errors);
    }

    fn validate_status(pod: Pod<'_>, old: Pod<'_>, context: &Context<'_>, errors: &mut Errors) {
        let (annotations, old_annotations) = (pod.metadata().annotations(), old.metadata().annotations());
        annotations::validate(annotations, old_annotations, pod.spec(), context, errors);
        annotations::validate_changes(annotations, old_annotations, errors);
        status::validate(pod.status(), old.status(), pod.spec(), errors);
    }

    fn validate_part(pod: Pod<'_>, old: Pod<'_>, context: &Context<'_>, errors: &mut Errors) {
        let is_resize = context.subresource == "resize";
        let refusal = match is_mirror(old) {
            true if is_resize => Some("static pods cannot be resized"),
            true => Some("static pods do not support ephemeral containers"),
            false => resize::obstacle(old.spec()).filter(|_| is_resize),
        };
        if let Some(refusal) = refusal {
            return errors.forbidden(at(WHOLE_OBJECT), refusal);
        }
        validate_whole(pod, Some(old), context, errors);
        match is_resize {
            true => resize::validate(pod, old, errors),
            false => update::validate_ephemeral_containers(pod.spec(), old.spec(), errors),
        }
    }

    fn warn(pod: Pod<'_>, old: Option<Pod<'_>>, warnings: &mut Warnings) {
        if old.is_none() {
            warnings.host_name(pod.metadata().name(), "the Pod's hostname");
            warnings::warn(pod.metadata().annotations(), pod.spec(), warnings);
        }
    }

    fn warn_status(pod: Pod<'_>, warnings: &mut Warnings) {
        pod.status().pod_ips().iter().for_each(|address| warnings.ip(address.ip()));
        pod.status().host_ips().iter().for_each(|address| warnings.ip(address.ip()));
    }

    fn grace_period(pod: Pod<'_>, requested: Option<i64>) -> Option<i64> {
        // No kubelet has anything to stop.
        if pod.spec().node_name().is_empty() || has_finished(pod) {
            return Some(0);
        }
        let seconds = requested.unwrap_or_else(|| pod.spec().termination_grace_period_seconds().get());
        Some(if seconds < 0 { 1 } else { seconds })
    }

    fn row_conditions(pod: Pod<'_>, _: Timestamp) -> Vec<Value> {
        columns::row_conditions(pod)
    }
}

/// How an error about no field in particular names its field.
const WHOLE_OBJECT: &str = "[]";

fn validate_whole(pod: Pod<'_>, old: Option<Pod<'_>>, context: &Context<'_>, errors: &mut Errors) {
    let (meta, old) = (pod.metadata(), old.unwrap_or_else(Pod::unset));
    annotations::validate(meta.annotations(), old.metadata().annotations(), pod.spec(), context, errors);
    spec::validate(pod.spec(), &Setting::new(Some(meta), old.spec(), context), errors);
    stricter::validate(pod.spec(), old.spec(), context, errors);
}

/// Whether all of its containers have ended for good.
pub fn has_finished(pod: Pod<'_>) -> bool {
    matches!(pod.status().phase().get(), "Succeeded" | "Failed")
}

/// Whether an init container keeps running beside the regular ones.
pub fn is_sidecar(container: Container<'_>) -> bool {
    container.restart_policy() == "Always"
}

fn sidecar_names(spec: PodSpec<'_>) -> impl Iterator<Item = &str> {
    let sidecars = spec.init_containers().iter().filter(|container| is_sidecar(*container));
    sidecars.map(|container| container.name().get())
}

fn is_windows(spec: PodSpec<'_>) -> bool {
    spec.os().name() == "windows"
}
