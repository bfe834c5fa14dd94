//! Where a PersistentVolume's data is. Beyond a Pod's volume, it names the namespaces of its Secrets.

use keelson_types::core::v1::{PersistentVolumeSpec, SecretReference};
use keelson_types::meta::v1::ObjectMeta;
use keelson_types::view::View;

use super::MOUNT_OPTIONS_ANNOTATION;
use crate::core::storage_source::{self, csi_driver_name};
use crate::validation::{Errors, Place, dns_label, dns_subdomain, no_backsteps};

const FLEX: &str = "flexVolume";

/// Each source, and whether it takes mount options. Of two in one volume, the later is refused.
pub(super) const SOURCES: [(&str, bool); 22] = [
    ("hostPath", false),
    ("gcePersistentDisk", true),
    ("awsElasticBlockStore", true),
    ("glusterfs", true),
    ("flocker", false),
    ("nfs", true),
    ("rbd", true),
    ("quobyte", true),
    ("cephfs", true),
    ("iscsi", true),
    ("cinder", true),
    ("fc", false),
    (FLEX, false),
    ("azureFile", true),
    ("vsphereVolume", true),
    ("photonPersistentDisk", true),
    ("portworxVolume", false),
    ("azureDisk", true),
    ("scaleIO", false),
    ("local", false),
    ("storageos", false),
    ("csi", false),
];

/// An inline volume has no `metadata`.
pub(super) fn validate(
    spec: PersistentVolumeSpec<'_>,
    metadata: Option<ObjectMeta<'_>>,
    errors: &mut Errors,
) {
    let mut present =
        SOURCES.into_iter().filter(|(source, _)| spec.members().any(|(member, _)| member == *source));
    if present.clone().next().is_none() {
        errors.required(spec, "must specify a volume type");
    }
    for (position, (source, _)) in present.clone().enumerate() {
        // A flex volume has always been let through beside another source.
        if position == 0 || source == FLEX {
            validate_source(source, spec, metadata, errors);
        } else {
            let known_as = if source == "cephfs" { "cephFS" } else { source };
            errors.forbidden(spec.with_child(known_as), "a volume has only one source");
        }
    }

    let annotations = metadata.unwrap_or_else(View::unset).annotations();
    if annotations.contains_key(MOUNT_OPTIONS_ANNOTATION) && !present.any(|(_, takes_options)| takes_options)
    {
        let field = annotations.with_child(MOUNT_OPTIONS_ANNOTATION);
        errors.forbidden(field, "may not specify mount options for this volume type");
    }
    let policy = spec.persistent_volume_reclaim_policy();
    if policy == "Recycle" && is_root(spec.host_path().path().get()) {
        errors.forbidden(policy, "'Recycle' would erase the host's root directory");
    }
}

fn validate_source(
    source: &str,
    spec: PersistentVolumeSpec<'_>,
    metadata: Option<ObjectMeta<'_>>,
    errors: &mut Errors,
) {
    storage_source::validate(source, spec.cast(), errors);
    match source {
        "glusterfs" => _ = errors.check_if_set(spec.glusterfs().endpoints_namespace(), dns_label),
        "cinder" => require_namespace(spec.cinder().secret_ref(), errors),
        "storageos" => require_namespace(spec.storageos().secret_ref().cast(), errors),
        "azureFile" if spec.azure_file().secret_namespace().is_set() => {
            errors.present(spec.azure_file().secret_namespace());
        }
        "iscsi" => {
            let (target, name) = (spec.iscsi(), metadata.map_or("", |metadata| metadata.name().get()));
            if target.secret_ref().is_set() {
                errors.present(target.secret_ref().name());
            }
            errors.report(
                target.with_child("targetportal"),
                storage_source::iscsi_interface(target.cast(), name),
            );
        }
        "local" => {
            errors.require(spec.local().path(), no_backsteps);
            if metadata.is_none() || !spec.node_affinity().is_set() {
                errors.required(spec.node_affinity(), "a local volume needs a node affinity");
            }
        }
        "csi" => {
            let csi = spec.csi();
            csi_driver_name(csi.driver(), errors);
            errors.present(csi.volume_handle());
            let secrets = [
                csi.controller_publish_secret_ref(),
                csi.controller_expand_secret_ref(),
                csi.node_publish_secret_ref(),
                csi.node_expand_secret_ref(),
            ];
            for secret in secrets.into_iter().filter(|secret| secret.is_set()) {
                errors.require(secret.name(), dns_subdomain);
                errors.require(secret.namespace(), dns_label);
            }
        }
        _ => {}
    }
}

fn require_namespace(secret: SecretReference<'_>, errors: &mut Errors) {
    if secret.is_set() {
        errors.present(secret.namespace());
    }
}

fn is_root(path: &str) -> bool {
    let depth = path.split('/').fold(0_usize, |depth, segment| match segment {
        "" | "." => depth,
        ".." => depth.saturating_sub(1),
        _ => depth + 1,
    });
    path.starts_with('/') && depth == 0
}
