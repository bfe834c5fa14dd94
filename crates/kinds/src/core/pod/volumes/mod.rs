//! A Pod's volumes. Each has exactly one source.

mod files;

use keelson_types::core::v1::{EphemeralVolumeSource, PodSpec, Volume};
use keelson_types::view::View;

pub(super) use self::files::{descending_path, file_path};
use super::spec::Setting;
use crate::core::persistent_volume_claim::spec::validate_claim_spec;
use crate::core::storage_source;
use crate::validation::metadata::validate_claim_metadata;
use crate::validation::{Below, Errors, Seen, dns_label, dns_subdomain};

/// The names that containers can refer to. A volume that breaks a rule is not among them.
#[derive(Default)]
pub(super) struct Volumes<'a> {
    pub(super) valid: Seen<&'a str>,
    /// Those backed by a PersistentVolumeClaim, which alone can be block devices.
    pub(super) claimed: Seen<&'a str>,
}

/// Of two sources in one volume, the one that comes later here is refused.
const SOURCES: [&str; 30] = [
    "emptyDir",
    "hostPath",
    "gitRepo",
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "secret",
    "nfs",
    "iscsi",
    "glusterfs",
    "flocker",
    "persistentVolumeClaim",
    "rbd",
    "cinder",
    "cephfs",
    "quobyte",
    "downwardAPI",
    "fc",
    "flexVolume",
    "configMap",
    "azureFile",
    "vsphereVolume",
    "photonPersistentDisk",
    "portworxVolume",
    "azureDisk",
    "storageos",
    "projected",
    "scaleIO",
    "csi",
    "ephemeral",
    "image",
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
            errors.unset(source.service_account_token(), "needs the Pod to have a `serviceAccountName`");
        }
    }
    volumes
}

fn pod_name<'a>(setting: &Setting<'a>) -> Option<&'a str> {
    setting.pod?.name().non_empty()
}

fn validate_source(volume: Volume<'_>, setting: &Setting<'_>, errors: &mut Errors) {
    let rank = |(member, _)| SOURCES.iter().position(|source| *source == member);
    let first = volume.members().filter_map(rank).min().and_then(|rank| SOURCES.get(rank));
    let Some(source) = first else { return errors.required(volume, "must specify a volume type") };
    validate_contents(source, volume, setting, errors);

    for (extra, _) in volume.members().filter(|(member, _)| !["name", source].contains(member)) {
        let known_as = match extra {
            "cephfs" => "cephFS",
            "downwardAPI" => "downwarAPI",
            _ => extra,
        };
        errors.forbidden(Below(volume, known_as), "a volume has only one source");
    }
    errors.report(volume.name(), storage_source::iscsi_interface(volume.iscsi(), volume.name().get()));
}

fn validate_contents(source: &str, volume: Volume<'_>, setting: &Setting<'_>, errors: &mut Errors) {
    match source {
        "emptyDir" if volume.empty_dir().size_limit().get().is_negative() => {
            errors.forbidden(volume.empty_dir().size_limit(), "must not be negative");
        }
        "gitRepo" => {
            errors.present(volume.git_repo().repository());
            errors.check(volume.git_repo().directory(), descending_path);
        }
        "secret" => files::secret(volume.secret(), errors),
        "configMap" => files::config_map(volume.config_map(), errors),
        "downwardAPI" => files::downward(volume.downward_api(), errors),
        "projected" => files::projected(volume.projected(), &setting.tolerated, errors),
        "persistentVolumeClaim" => _ = errors.present(volume.persistent_volume_claim().claim_name()),
        "csi" => storage_source::inline_csi(volume.csi(), errors),
        "ephemeral" => {
            validate_claim_template(volume.ephemeral(), errors);
            if let Some((pod, name)) = pod_name(setting).zip(volume.name().non_empty()) {
                // The Pod's name is cut where it is already too long, as it is copied for each volume.
                let verdict = dns_subdomain(&format!("{pod:.253}-{name}"));
                errors.report(
                    volume.name(),
                    verdict.map_err(|rule| format!("the claim's name, POD-VOLUME, {rule}")),
                );
            }
        }
        "image" if setting.pod.is_some() => _ = errors.present(volume.image().reference()),
        _ => storage_source::validate(source, volume, errors),
    }
}

fn validate_claim_template(source: EphemeralVolumeSource<'_>, errors: &mut Errors) {
    let template = source.volume_claim_template();
    if !errors.set(template) {
        return;
    }
    validate_claim_metadata(template.metadata(), errors);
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
