//! The sources that a Pod's volume and a PersistentVolume have in common, under the same names.

use keelson_types::core::v1::{
    AWSElasticBlockStoreVolumeSource, AzureDataDiskCachingMode, AzureDataDiskKind, AzureDiskVolumeSource,
    CSIVolumeSource, FCVolumeSource, FlexVolumeSource, FlockerVolumeSource, GCEPersistentDiskVolumeSource,
    HostPathType, ISCSIVolumeSource, LocalObjectReference, NFSVolumeSource, QuobyteVolumeSource, Volume,
    VolumeMut,
};
use keelson_types::view::{Text, View};

use crate::validation::{
    Below, Errors, Place, Verdict, Warnings, dns_label, dns_subdomain, is_made_of, must, no_backsteps,
};

pub(super) fn default(volume: &mut VolumeMut) {
    if let Some(directory) = volume.host_path().get() {
        directory.r#type().or_default("");
    }
    if let Some(disk) = volume.azure_disk().get() {
        disk.caching_mode().or_default("ReadWrite");
        disk.fs_type().or_default("ext4");
        disk.kind().or_default("Shared");
        disk.read_only().or_default(false);
    }
    if let Some(target) = volume.iscsi().get() {
        target.iscsi_interface().or_default("default");
    }
    if let Some(device) = volume.rbd().get() {
        device.keyring().or_default("/etc/ceph/keyring");
        device.pool().or_default("rbd");
        device.user().or_default("admin");
    }
    if let Some(device) = volume.scale_io().get() {
        device.fs_type().or_default("xfs");
        device.storage_mode().or_default("ThinProvisioned");
    }
}

/// Checks the member `source` of the volume, if it is one of the common ones.
pub(super) fn validate(source: &str, volume: Volume<'_>, errors: &mut Errors) {
    let mut require = |fields: &[Text<'_>]| fields.iter().for_each(|field| _ = errors.present(*field));
    match source {
        "azureFile" => require(&[volume.azure_file().secret_name(), volume.azure_file().share_name()]),
        "glusterfs" => require(&[volume.glusterfs().endpoints(), volume.glusterfs().path()]),
        "photonPersistentDisk" => require(&[volume.photon_persistent_disk().pd_id()]),
        "portworxVolume" => require(&[volume.portworx_volume().volume_id()]),
        "scaleIO" => require(&[
            volume.scale_io().gateway(),
            volume.scale_io().system(),
            volume.scale_io().volume_name(),
        ]),
        "vsphereVolume" => require(&[volume.vsphere_volume().volume_path()]),
        "awsElasticBlockStore" => aws(volume.aws_elastic_block_store(), errors),
        "azureDisk" => azure_disk(volume.azure_disk(), errors),
        "cephfs" => _ = errors.present(volume.cephfs().monitors()),
        "cinder" => {
            errors.present(volume.cinder().volume_id());
            optional_secret(volume.cinder().secret_ref(), errors);
        }
        "fc" => fibre_channel(volume.fc(), errors),
        "flexVolume" => flex(volume.flex_volume(), errors),
        "flocker" => flocker(volume.flocker(), errors),
        "gcePersistentDisk" => {
            let disk = volume.gce_persistent_disk();
            errors.relocating(disk, Below(volume, "persistentDisk"), |errors| gce(disk, errors));
        }
        "hostPath" => {
            let directory = volume.host_path();
            if errors.present(directory.path()) {
                errors.check(directory.path(), no_backsteps);
                errors.one_of(directory.r#type(), HostPathType::VALUES);
            }
        }
        "iscsi" => iscsi(volume.iscsi(), errors),
        "nfs" => nfs(volume.nfs(), errors),
        "quobyte" => quobyte(volume.quobyte(), errors),
        "rbd" => {
            errors.present(volume.rbd().monitors());
            errors.present(volume.rbd().image());
        }
        "storageos" => {
            errors.require(volume.storageos().volume_name(), dns_label);
            errors.check_unless_blank(volume.storageos().volume_namespace(), dns_label);
            optional_secret(volume.storageos().secret_ref(), errors);
        }
        _ => {}
    }
}

impl Warnings {
    /// Warns if the kubelet no longer has a driver for the member `source` of the volume.
    pub(super) fn removed_source(&mut self, volume: Volume<'_>, source: &str) {
        let history = match source {
            "gitRepo" => "deprecated in v1.11, and disabled by default in v1.33+",
            "photonPersistentDisk" => "deprecated in v1.11, non-functional in v1.16+",
            "scaleIO" => "deprecated in v1.16, non-functional in v1.22+",
            "flocker" | "quobyte" | "storageos" => "deprecated in v1.22, non-functional in v1.25+",
            "glusterfs" => "deprecated in v1.25, non-functional in v1.26+",
            "cephfs" | "rbd" => "deprecated in v1.28, non-functional in v1.31+",
            _ => return,
        };
        self.at(Below(volume, if source == "storageos" { "storageOS" } else { source }), history);
    }
}

/// A partition or a logical unit.
fn unit_number(number: i64) -> Verdict {
    must((0..=255).contains(&number), "must be between 0 and 255, inclusive")
}

fn optional_secret(reference: LocalObjectReference<'_>, errors: &mut Errors) {
    if reference.is_set() {
        errors.present(reference.name());
    }
}

pub(super) fn inline_csi(source: CSIVolumeSource<'_>, errors: &mut Errors) {
    csi_driver_name(source.driver(), errors);
    let secret = source.node_publish_secret_ref();
    if secret.is_set() && errors.present(secret.name()) {
        errors.check_within(Below(source, "name"), secret.name().get(), dns_subdomain);
    }
}

/// A short subdomain, in any case.
pub(crate) fn csi_driver_name(name: Text<'_>, errors: &mut Errors) {
    errors.present(name);
    errors.max_bytes(name, 63);
    errors.check(name, |name| dns_subdomain(name).or_else(|_| dns_subdomain(&name.to_lowercase())));
}

fn nfs(source: NFSVolumeSource<'_>, errors: &mut Errors) {
    errors.present(source.server());
    errors.present(source.path());
    errors.check(source.path(), |path| must(path.starts_with('/'), "must be an absolute path"));
}

fn aws(source: AWSElasticBlockStoreVolumeSource<'_>, errors: &mut Errors) {
    errors.present(source.volume_id());
    errors.check(source.partition(), unit_number);
}

fn gce(source: GCEPersistentDiskVolumeSource<'_>, errors: &mut Errors) {
    errors.present(source.pd_name());
    errors.check(source.partition(), unit_number);
}

fn azure_disk(source: AzureDiskVolumeSource<'_>, errors: &mut Errors) {
    errors.present(source.disk_name());
    errors.present(source.disk_uri());
    errors.one_of(source.caching_mode(), AzureDataDiskCachingMode::VALUES);
    errors.one_of(source.kind(), AzureDataDiskKind::VALUES);
    let start = if source.kind() == "Managed" { "/subscriptions/" } else { "https://" };
    if !source.disk_uri().get().starts_with(start) {
        errors.unsupported(source.disk_uri(), &[&format!("{start}...")]);
    }
}

fn fibre_channel(source: FCVolumeSource<'_>, errors: &mut Errors) {
    const RULE: &str = "must have exactly one of `targetWWNs` and `wwids`";
    let targets = source.target_wwns();
    match (targets.is_empty(), source.wwids().is_empty()) {
        (true, true) => errors.required(targets, RULE),
        (false, false) => errors.invalid(targets, RULE),
        _ => {}
    }
    if !targets.is_empty() && errors.set(source.lun()) {
        errors.check(source.lun(), unit_number);
    }
}

fn flex(source: FlexVolumeSource<'_>, errors: &mut Errors) {
    errors.present(source.driver());
    for (key, option) in source.options().iter() {
        let mut labels = key.split('/').next().unwrap_or_default().rsplit('.');
        let mut next_is = |names: &[&str]| {
            labels.next().is_some_and(|label| names.iter().any(|name| name.eq_ignore_ascii_case(label)))
        };
        if next_is(&["io"]) && next_is(&["k8s", "kubernetes"]) {
            errors.invalid(option.showing(key), "the kubernetes.io and k8s.io domains are reserved");
        }
    }
}

fn flocker(source: FlockerVolumeSource<'_>, errors: &mut Errors) {
    const RULE: &str = "must specify either datasetName or datasetUUID, but not both";
    match (source.dataset_name().is_empty(), source.dataset_uuid().is_empty()) {
        (true, true) => errors.required(source, RULE),
        (false, false) => errors.invalid(source, RULE),
        _ => {}
    }
    errors.check(source.dataset_name(), |name| must(!name.contains('/'), "must not contain '/'"));
}

fn quobyte(source: QuobyteVolumeSource<'_>, errors: &mut Errors) {
    errors.present(source.volume());
    if !source.registry().is_empty() && source.tenant().get().len() > 64 {
        return errors.required(source.tenant(), "must be a UUID of at most 64 characters");
    }
    errors.require(source.registry(), |registries| {
        must(registries.split(',').all(is_host_and_port), "must be host:port pairs, separated by commas")
    });
}

/// Only the punctuation counts: either part may be empty.
fn is_host_and_port(text: &str) -> bool {
    let Some((host, port)) = text.rsplit_once(':') else { return false };
    let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    !port.contains(['[', ']'])
        && bracketed.map_or(!host.contains(['[', ']', ':']), |host| !host.contains(['[', ']']))
}

fn iscsi(source: ISCSIVolumeSource<'_>, errors: &mut Errors) {
    errors.present(source.target_portal());
    errors.require(source.iqn(), iscsi_name);
    errors.check(source.lun(), unit_number);
    if source.chap_auth_discovery().get() || source.chap_auth_session().get() {
        errors.set(source.secret_ref());
    }
    if let Some(initiator) = source.initiator_name().if_set() {
        errors.check_within(Below(source, "initiatorname"), initiator.get(), iscsi_name);
    }
}

/// With an initiator of its own, a volume gets the interface `PORTAL:VOLUME` from the kubelet.
pub(super) fn iscsi_interface(source: ISCSIVolumeSource<'_>, volume: &str) -> Verdict {
    must(
        !source.initiator_name().is_set() || source.target_portal().get().len() + 1 + volume.len() <= 64,
        "the volume's name and `targetPortal` together must be under 64 characters if `initiatorName` is set",
    )
}

fn iscsi_name(name: &str) -> Verdict {
    // Any one character may follow `eui` and `naa`.
    let has_identifier = |rest: &str, length| {
        let identifier = rest.strip_prefix(|separator| separator != '\n').unwrap_or_default();
        identifier.len() == length && is_made_of(identifier, |byte| byte.is_ascii_alphanumeric())
    };
    let is_valid = match name.split_at_checked(3) {
        Some(("eui", rest)) => has_identifier(rest, 16),
        Some(("naa", rest)) => has_identifier(rest, 32),
        Some(("iqn", rest)) => is_dated_name(rest),
        _ => false,
    };
    must(is_valid, "must be iqn.YYYY-MM.DOMAIN:NAME, eui. and 16 characters, or naa. and 32 characters")
}

/// `.YYYY-MM.DOMAIN:NAME`.
fn is_dated_name(text: &str) -> bool {
    let Some(((date, domain), name)) =
        text.split_once(':').and_then(|(start, name)| Some((start.split_at_checked(9)?, name)))
    else {
        return false;
    };
    date.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte }).eq(*b".0000-00.")
        && is_made_of(domain, |byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
        && is_made_of(name, |byte| !byte.is_ascii_whitespace() && !b",;*&$|".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn iscsi_names() {
        for name in
            ["iqn.2001-04.com.example:disk:1", "eui.0123456789ABCDEF", &format!("naa.{}", "a".repeat(32))]
        {
            assert_eq!(iscsi_name(name), Ok(()), "{name}");
        }
        for name in ["", "iqn.2001-04.com.example", "iqn.2001-4.a:b", "iqn.2001-04.a:b c", "eui.0123", "disk"]
        {
            assert!(iscsi_name(name).is_err(), "{name}");
        }
    }
}
