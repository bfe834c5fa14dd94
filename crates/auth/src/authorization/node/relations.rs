//! Whether a Node has a use for an object.
//!
//! There is no graph to keep up: the store indexes Pods by node, so a question is answered from the
//! few Pods on one node, and a write of a Pod costs nothing here.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use keelson_kinds::references::{self, Reference};
use keelson_object::{Str, Value};
use keelson_registry::{Lookup, Objects, Stored, Subscription};
use keelson_types::core::v1::{PersistentVolume, Pod};
use keelson_types::resource::v1::ResourceSlice;
use keelson_types::storage::v1::VolumeAttachment;
use keelson_types::view::View;
use memchr::memmem::Finder;
use parking_lot::RwLock;

use super::{ATTACHMENTS, PODS, SLICES, VOLUMES};

const NODE_FIELD: &str = "spec.nodeName";

#[derive(Clone, Copy)]
pub(super) enum Related {
    ConfigMap,
    Pod,
    ResourceClaim,
    ResourceSlice,
    Secret,
    ServiceAccount,
    Volume,
    VolumeAttachment,
    VolumeClaim,
}

pub(super) struct Relations {
    pods: Lookup,
    volumes: Lookup,
    attachments: Lookup,
    slices: Lookup,
    volume_secrets: Arc<RwLock<VolumeSecrets>>,
    _subscription: Option<Subscription>,
}

impl Relations {
    pub(super) fn observe(objects: &Objects) -> Self {
        let [pods, volumes, attachments, slices] =
            [PODS, VOLUMES, ATTACHMENTS, SLICES].map(|(group, plural)| Lookup::new(objects, group, plural));
        let volume_secrets = Arc::<RwLock<VolumeSecrets>>::default();
        let view = volume_secrets.clone();
        let _subscription = volumes.observe(move |_, name, volume| view.write().set(name, volume));
        Self { pods, volumes, attachments, slices, volume_secrets, _subscription }
    }

    pub(super) fn exists(&self, node: &str, kind: Related, namespace: &str, name: &str) -> bool {
        let used = |reference| self.used_by_pod(node, reference, namespace, name);
        match kind {
            Related::Pod => self.pods.get(namespace, name).is_some_and(|pod| pod.field(NODE_FIELD) == node),
            Related::ResourceSlice => (self.slices.value(namespace, name))
                .is_some_and(|slice| ResourceSlice::new(&slice).spec().node_name() == node),
            Related::VolumeAttachment => (self.attachments.value(namespace, name))
                .is_some_and(|attachment| VolumeAttachment::new(&attachment).spec().node_name() == node),
            Related::Volume => self.volumes.value(namespace, name).is_some_and(|volume| {
                let claim = PersistentVolume::new(&volume).spec().claim_ref();
                self.used_by_pod(node, Reference::VolumeClaim, claim.namespace().get(), claim.name().get())
            }),
            Related::Secret => {
                used(Reference::Secret) || self.used_by_volume(node, &(namespace.into(), name.into()))
            }
            Related::ConfigMap => used(Reference::ConfigMap),
            Related::ResourceClaim => used(Reference::ResourceClaim),
            Related::ServiceAccount => used(Reference::ServiceAccount),
            Related::VolumeClaim => used(Reference::VolumeClaim),
        }
    }

    fn used_by_pod(&self, node: &str, kind: Reference, namespace: &str, name: &str) -> bool {
        // A Pod that uses the object spells its name, unless it is a claim that is named after the Pod.
        let spelling = Finder::new(name);
        let may_use = |pod: &Stored| name.starts_with(pod.name()) || spelling.find(&pod.message()).is_some();
        let mut pods =
            self.pods.with_field(NODE_FIELD, node).filter(|pod| pod.namespace() == namespace && may_use(pod));
        pods.any(|pod| refers(&pod, |found, used| found == kind && used == name))
    }

    fn used_by_volume(&self, node: &str, secret: &Name) -> bool {
        let is_volume_secret = self.volume_secrets.read().claims.contains_key(secret);
        let needs_secret = |claim: Name| self.volume_secrets.read().is_needed_by(secret, claim);
        is_volume_secret
            && self.pods.with_field(NODE_FIELD, node).any(|pod| {
                refers(&pod, |kind, name| {
                    kind == Reference::VolumeClaim && needs_secret((pod.namespace().into(), name.into()))
                })
            })
    }
}

/// A kubelet writes its own mirror Pods, so they grant it nothing.
fn refers(pod: &Stored, mut wanted: impl FnMut(Reference, &str) -> bool) -> bool {
    let pod = pod.to_value();
    let (pod, mut found) = (Pod::new(&pod), false);
    references::of_pod(pod, |kind, name| found = found || wanted(kind, name));
    found && !references::is_mirror(pod)
}

/// A namespace and a name.
type Name = (Str, Str);

/// The Secrets that bound PersistentVolumes need on a node. Most volumes need none, and take no room.
#[derive(Default)]
struct VolumeSecrets {
    /// For each Secret, the claims whose volumes need it, with those volumes' names.
    claims: HashMap<Name, BTreeSet<(Name, Str)>>,
    /// For each volume, its claim and its Secrets.
    volumes: HashMap<Str, (Name, Vec<Name>)>,
}

impl VolumeSecrets {
    fn is_needed_by(&self, secret: &Name, claim: Name) -> bool {
        let first =
            self.claims.get(secret).and_then(|claims| claims.range((claim.clone(), Str::default())..).next());
        first.is_some_and(|(found, _)| *found == claim)
    }

    fn set(&mut self, name: &str, volume: Option<&Value>) {
        if let Some((name, (claim, secrets))) = self.volumes.remove_entry(name) {
            let link = (claim, name);
            for secret in secrets {
                if self
                    .claims
                    .get_mut(&secret)
                    .is_some_and(|claims| claims.remove(&link) && claims.is_empty())
                {
                    self.claims.remove(&secret);
                }
            }
        }
        let Some(spec) = volume.map(|volume| PersistentVolume::new(volume).spec()) else { return };
        let Some(claim) = spec.claim_ref().if_set() else { return };
        let claim: Name = (claim.namespace().get().into(), claim.name().get().into());
        let secrets =
            references::node_secrets_of_volume(spec).map(|(namespace, name)| (namespace.into(), name.into()));
        let secrets: Vec<Name> = secrets.collect();
        for secret in &secrets {
            self.claims.entry(secret.clone()).or_default().insert((claim.clone(), name.into()));
        }
        if !secrets.is_empty() {
            self.volumes.insert(name.into(), (claim, secrets));
        }
    }
}
