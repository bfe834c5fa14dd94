//! A Pod's volumes. Each has exactly one source.

mod files;
mod storage;

use keelson_types::core::v1::{EphemeralVolumeSource, HostPathType, PodSpec, Volume};
use keelson_types::view::View;

pub(super) use self::files::{descending_path, file_path, no_backsteps};
use super::spec::Setting;
use crate::core::persistent_volume_claim::spec::validate_claim_spec;
use crate::validation::{Below, Errors, Place, Seen, dns_label, dns_subdomain, labels};

/// The names that containers can refer to. A volume that breaks a rule is not among them.
#[derive(Default)]
pub(super) struct Volumes<'a> {
    pub(super) valid: Seen<&'a str>,
    /// Those backed by a PersistentVolumeClaim, which alone can be block devices.
    pub(super) claimed: Seen<&'a str>,
}

type Check = fn(Volume<'_>, &Setting<'_>, &mut Errors);

/// Of two sources in one volume, the one that comes later here is refused.
const SOURCES: [(&str, Check); 30] = [
    ("emptyDir", |volume, _, errors| {
        let limit = volume.empty_dir().size_limit();
        if limit.get().is_negative() {
            errors.forbidden(limit, "must not be negative");
        }
    }),
    ("hostPath", |volume, _, errors| {
        let source = volume.host_path();
        if errors.present(source.path()) {
            errors.check(source.path(), no_backsteps);
            errors.one_of(source.r#type(), HostPathType::VALUES);
        }
    }),
    ("gitRepo", |volume, _, errors| {
        errors.present(volume.git_repo().repository());
        errors.check(volume.git_repo().directory(), descending_path);
    }),
    ("gcePersistentDisk", |volume, _, errors| {
        let disk = volume.gce_persistent_disk();
        errors.relocating(disk, Below(volume, "persistentDisk"), |errors| storage::gce(disk, errors));
    }),
    ("awsElasticBlockStore", |volume, _, errors| storage::aws(volume.aws_elastic_block_store(), errors)),
    ("secret", |volume, _, errors| files::secret(volume.secret(), errors)),
    ("nfs", |volume, _, errors| storage::nfs(volume.nfs(), errors)),
    ("iscsi", |volume, _, errors| storage::iscsi(volume.iscsi(), errors)),
    ("glusterfs", |volume, _, errors| {
        errors.present(volume.glusterfs().endpoints());
        errors.present(volume.glusterfs().path());
    }),
    ("flocker", |volume, _, errors| storage::flocker(volume.flocker(), errors)),
    ("persistentVolumeClaim", |volume, _, errors| {
        _ = errors.present(volume.persistent_volume_claim().claim_name())
    }),
    ("rbd", |volume, _, errors| {
        errors.present(volume.rbd().monitors());
        errors.present(volume.rbd().image());
    }),
    ("cinder", |volume, _, errors| {
        errors.present(volume.cinder().volume_id());
        storage::optional_secret(volume.cinder().secret_ref(), errors);
    }),
    ("cephfs", |volume, _, errors| _ = errors.present(volume.cephfs().monitors())),
    ("quobyte", |volume, _, errors| storage::quobyte(volume.quobyte(), errors)),
    ("downwardAPI", |volume, _, errors| files::downward(volume.downward_api(), errors)),
    ("fc", |volume, _, errors| storage::fibre_channel(volume.fc(), errors)),
    ("flexVolume", |volume, _, errors| storage::flex(volume.flex_volume(), errors)),
    ("configMap", |volume, _, errors| files::config_map(volume.config_map(), errors)),
    ("azureFile", |volume, _, errors| {
        errors.present(volume.azure_file().secret_name());
        errors.present(volume.azure_file().share_name());
    }),
    ("vsphereVolume", |volume, _, errors| _ = errors.present(volume.vsphere_volume().volume_path())),
    ("photonPersistentDisk", |volume, _, errors| _ = errors.present(volume.photon_persistent_disk().pd_id())),
    ("portworxVolume", |volume, _, errors| _ = errors.present(volume.portworx_volume().volume_id())),
    ("azureDisk", |volume, _, errors| storage::azure_disk(volume.azure_disk(), errors)),
    ("storageos", |volume, _, errors| {
        errors.require(volume.storageos().volume_name(), dns_label);
        errors.check_unless_blank(volume.storageos().volume_namespace(), dns_label);
        storage::optional_secret(volume.storageos().secret_ref(), errors);
    }),
    ("projected", |volume, setting, errors| files::projected(volume.projected(), &setting.tolerated, errors)),
    ("scaleIO", |volume, _, errors| {
        errors.present(volume.scale_io().gateway());
        errors.present(volume.scale_io().system());
        errors.present(volume.scale_io().volume_name());
    }),
    ("csi", |volume, _, errors| storage::csi(volume.csi(), errors)),
    ("ephemeral", |volume, setting, errors| {
        validate_claim_template(volume.ephemeral(), errors);
        if let Some((pod, name)) = pod_name(setting).zip(volume.name().non_empty()) {
            let verdict = dns_subdomain(&format!("{pod}-{name}"));
            errors.report(
                volume.name(),
                verdict.map_err(|rule| format!("the claim's name, POD-VOLUME, {rule}")),
            );
        }
    }),
    ("image", |volume, setting, errors| {
        if setting.pod.is_some() {
            errors.present(volume.image().reference());
        }
    }),
];

pub(super) fn validate<'a>(spec: PodSpec<'a>, setting: &Setting<'_>, errors: &mut Errors) -> Volumes<'a> {
    let mut volumes = Volumes::default();
    for volume in spec.volumes().iter() {
        let (name, before) = (volume.name(), errors.len());
        validate_source(volume, setting, errors);
        errors.require(name, dns_label);
        if volumes.valid.contains(&name.get()) {
            errors.duplicate(name);
        }
        if errors.len() == before {
            volumes.valid.insert(name.get());
            if volume.persistent_volume_claim().is_set() || volume.ephemeral().is_set() {
                volumes.claimed.insert(name.get());
            }
        }
    }
    if let Some(pod) = pod_name(setting) {
        validate_claims_outlive_pod(spec, pod, errors);
    }
    if setting.pod.is_some() && spec.service_account_name().is_empty() {
        for source in spec.volumes().iter().flat_map(|volume| volume.projected().sources().iter()) {
            errors.unset(
                source.service_account_token(),
                "must not be specified when serviceAccountName is not set",
            );
        }
    }
    volumes
}

fn pod_name<'a>(setting: &Setting<'a>) -> Option<&'a str> {
    setting.pod?.name().non_empty()
}

fn validate_source(volume: Volume<'_>, setting: &Setting<'_>, errors: &mut Errors) {
    let rank = |(member, _)| SOURCES.iter().position(|(source, _)| *source == member);
    let first = volume.members().filter_map(rank).min().and_then(|rank| SOURCES.get(rank));
    let Some((source, check)) = first else { return errors.required(volume, "must specify a volume type") };
    check(volume, setting, errors);

    for (extra, _) in volume.members().filter(|(member, _)| !["name", source].contains(member)) {
        let known_as = match extra {
            "cephfs" => "cephFS",
            "downwardAPI" => "downwarAPI",
            _ => extra,
        };
        errors.forbidden(Below(volume, known_as), "may not specify more than 1 volume type");
    }
    // The kubelet names the iSCSI interface `PORTAL:VOLUME`.
    let iscsi = volume.iscsi();
    if iscsi.initiator_name().is_set()
        && iscsi.target_portal().get().len() + 1 + volume.name().get().len() > 64
    {
        errors.invalid(
            volume.name(),
            "with `iscsi.targetPortal`, must be under 64 characters if `initiatorName` is set",
        );
    }
}

fn validate_claim_template(source: EphemeralVolumeSource<'_>, errors: &mut Errors) {
    let template = source.volume_claim_template();
    if !errors.set(template) {
        return;
    }
    let meta = template.metadata();
    labels::validate_labels(meta.labels(), errors);
    labels::validate_annotations(meta.annotations(), errors);
    for (name, _) in meta.members().filter(|(name, _)| !matches!(*name, "annotations" | "labels")) {
        errors.forbidden(meta.with_child(if name == "uid" { "uID" } else { name }), "cannot be set");
    }
    validate_claim_spec(template.spec(), View::unset(), errors);
}

/// The claim `POD-VOLUME` is made for an ephemeral volume, and no other volume may use it.
fn validate_claims_outlive_pod(spec: PodSpec<'_>, pod: &str, errors: &mut Errors) {
    let ephemeral = spec.volumes().iter().filter(|volume| volume.ephemeral().is_set());
    let ephemeral: Seen<_> = ephemeral.map(|volume| volume.name().get()).collect();
    for claim in spec.volumes().iter().map(|volume| volume.persistent_volume_claim().claim_name()) {
        let volume = claim.get().strip_prefix(pod).and_then(|rest| rest.strip_prefix('-'));
        if volume.is_some_and(|volume| ephemeral.contains(&volume)) {
            errors.invalid(claim, "must not name the claim that is made for an ephemeral volume");
        }
    }
}
