//! The other objects that a Pod or a PersistentVolume names, and that its kubelet must therefore read.

use std::borrow::Cow;
use std::collections::HashMap;

use keelson_types::core::v1::{
    Container, PersistentVolumeClaim, PersistentVolumeSpec, Pod, PodSpec, SecretReference, Volume,
};
use keelson_types::view::{Text, View};

use crate::core::persistent_volume::CLASS_ANNOTATION;

pub(crate) const MIRROR: &str = "kubernetes.io/config.mirror";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    ConfigMap,
    ResourceClaim,
    Secret,
    ServiceAccount,
    VolumeClaim,
}

/// Whether the Pod is a kubelet's report of one that it runs from a file.
pub fn is_mirror(pod: Pod<'_>) -> bool {
    pod.metadata().annotations().contains_key(MIRROR)
}

/// Visits each name, with repeats. All are in the Pod's namespace.
pub fn of_pod<'a>(pod: Pod<'a>, mut visit: impl FnMut(Reference, &str)) {
    let spec = pod.spec();
    for claim in spec.volumes().iter().filter_map(|volume| claim_of_volume(pod, volume)) {
        visit(Reference::VolumeClaim, &claim);
    }
    let mut named = |kind, name: Text<'a>| name.non_empty().into_iter().for_each(|name| visit(kind, name));
    named(Reference::ServiceAccount, spec.service_account_name());
    for secret in spec.image_pull_secrets().iter() {
        named(Reference::Secret, secret.name());
    }
    for container in containers(spec) {
        environment_secrets(container).for_each(|name| named(Reference::Secret, name));
        for source in container.env_from().iter() {
            named(Reference::ConfigMap, source.config_map_ref().name());
        }
        for variable in container.env().iter() {
            named(Reference::ConfigMap, variable.value_from().config_map_key_ref().name());
        }
    }
    for volume in spec.volumes().iter() {
        named(Reference::ConfigMap, volume.config_map().name());
        volume_secrets(volume).into_iter().for_each(|name| named(Reference::Secret, name));
        for source in volume.projected().sources().iter() {
            named(Reference::ConfigMap, source.config_map().name());
            named(Reference::Secret, source.secret().name());
        }
    }
    let statuses = pod.status().resource_claim_statuses().iter();
    let generated: HashMap<_, _> =
        statuses.map(|status| (status.name().get(), status.resource_claim_name())).collect();
    for claim in spec.resource_claims().iter() {
        let name =
            claim.resource_claim_name().if_set().or_else(|| generated.get(claim.name().get()).copied());
        named(Reference::ResourceClaim, name.unwrap_or_else(Text::unset));
    }
    named(Reference::ResourceClaim, pod.status().extended_resource_claim_status().resource_claim_name());
}

/// Init, ordinary and ephemeral containers.
pub fn containers(spec: PodSpec<'_>) -> impl Iterator<Item = Container<'_>> + Clone {
    let ephemeral = spec.ephemeral_containers().iter().map(View::cast);
    spec.init_containers().iter().chain(spec.containers().iter()).chain(ephemeral)
}

pub fn environment_secrets(container: Container<'_>) -> impl Iterator<Item = Text<'_>> {
    let whole = container.env_from().iter().filter_map(|source| source.secret_ref().if_set());
    let keys = container.env().iter().filter_map(|variable| variable.value_from().secret_key_ref().if_set());
    whole.map(|secret| secret.name()).chain(keys.map(|secret| secret.name()))
}

/// The PersistentVolumeClaim behind a volume, if there is one.
pub fn claim_of_volume<'a>(pod: Pod<'a>, volume: Volume<'a>) -> Option<Cow<'a, str>> {
    // Admission asks before validation. A name that is too long is not copied whole for each volume.
    let name = || format!("{:.253}-{}", pod.metadata().name().get(), volume.name());
    let generated = || volume.ephemeral().is_set().then(|| name().into());
    volume.persistent_volume_claim().claim_name().non_empty().map(Cow::from).or_else(generated)
}

/// The StorageClass that a claim asks for, by the old annotation or the field. An empty name asks for none.
pub fn class_of_claim(claim: PersistentVolumeClaim<'_>) -> Option<&str> {
    claim.metadata().annotations().get(CLASS_ANNOTATION).or(claim.spec().storage_class_name().option())
}

fn volume_secrets(volume: Volume<'_>) -> [Text<'_>; 10] {
    [
        volume.secret().secret_name(),
        volume.azure_file().secret_name(),
        volume.cephfs().secret_ref().name(),
        volume.cinder().secret_ref().name(),
        volume.csi().node_publish_secret_ref().name(),
        volume.flex_volume().secret_ref().name(),
        volume.iscsi().secret_ref().name(),
        volume.rbd().secret_ref().name(),
        volume.scale_io().secret_ref().name(),
        volume.storageos().secret_ref().name(),
    ]
}

/// The namespaces and names of the Secrets that mounting a volume takes. Those of a CSI driver's
/// controller are not among them.
pub fn node_secrets_of_volume<'a>(
    spec: PersistentVolumeSpec<'a>,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let beside_claim =
        |namespace: Text<'a>| namespace.non_empty().unwrap_or(spec.claim_ref().namespace().get());
    let exact = |secret: SecretReference<'a>| (secret.namespace().get(), secret.name().get());
    let relative = |secret: SecretReference<'a>| (beside_claim(secret.namespace()), secret.name().get());
    let secrets = [
        (beside_claim(spec.azure_file().secret_namespace()), spec.azure_file().secret_name().get()),
        relative(spec.cephfs().secret_ref()),
        relative(spec.flex_volume().secret_ref()),
        relative(spec.iscsi().secret_ref()),
        relative(spec.rbd().secret_ref()),
        relative(spec.scale_io().secret_ref()),
        exact(spec.cinder().secret_ref()),
        exact(spec.storageos().secret_ref().cast()),
        exact(spec.csi().node_expand_secret_ref()),
        exact(spec.csi().node_publish_secret_ref()),
        exact(spec.csi().node_stage_secret_ref()),
    ];
    secrets.into_iter().filter(|(namespace, name)| !namespace.is_empty() && !name.is_empty())
}

#[cfg(test)]
mod tests {
    use keelson_object::value;

    use super::*;

    #[test]
    fn an_ephemeral_claim_repeats_only_as_much_of_a_name_as_can_be_valid() {
        for (given, kept) in [(1, 1), (253, 253), (100_000, 253)] {
            let volume = value!({"name": "v", "ephemeral": {}});
            let pod = value!({"metadata": {"name": "p".repeat(given)}});
            let claim = claim_of_volume(Pod::new(&pod), Volume::new(&volume));
            assert_eq!(claim.unwrap(), "p".repeat(kept) + "-v");
        }
    }
}
