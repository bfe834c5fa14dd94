//! Binds each PersistentVolumeClaim to a volume that suits it, or to one that is made up for it.

use futures_util::future::join;
use keelson_kinds::references::class_of_claim;
use keelson_object::selector::LabelSelector;
use keelson_object::{Status, Value, value};
use keelson_registry::{Registry, metadata, metadata_mut};
use keelson_types::core::v1::{
    PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimMut, PersistentVolumeMut,
};
use keelson_types::storage::v1::StorageClass;
use keelson_types::view::{Editor, View};

use super::agent::{Agent, CLAIMS, Kind};
use super::ownership::reference_to;
use super::status::is_deleting;
use super::wiring::{Duty, Wiring, versions};
use crate::queue::Loop;

const VOLUMES: Kind = Kind("", "persistentvolumes");
const CLASSES: Kind = Kind("storage.k8s.io", "storageclasses");
const DRIVER: &str = "pretend.keelson";
const STORAGE: &str = "storage";

pub(super) fn prepare(registry: &Registry) -> Result<Loop, Status> {
    let claims = Wiring::new(registry, "claims", CLAIMS)?.retrying_on(&[VOLUMES])?.run(Claims);
    let volumes = Wiring::new(registry, "volumes", VOLUMES)?.watch(CLAIMS, |agent, change| {
        for claim in versions(change).map(|claim| claim.to_value()) {
            let named = PersistentVolumeClaim::new(&claim).spec().volume_name().non_empty();
            agent.wake("", &named.map_or_else(|| made_up_name(&claim), String::from));
        }
    })?;
    let both = join(claims, volumes.run(Volumes));
    Ok(Box::pin(async { _ = both.await }))
}

struct Claims;

impl Duty for Claims {
    const IS_MANAGERS: bool = false;

    async fn perform(&self, agent: &Agent, claim: &Value) -> Result<(), Status> {
        if is_deleting(claim) {
            return Ok(());
        }
        let (view, is_pending) = (PersistentVolumeClaim::new(claim), !is_bound(claim));
        if is_pending {
            agent.await_change(claim);
        }
        let mut volumes = match view.spec().volume_name().non_empty() {
            Some(name) => agent.lookup(VOLUMES).value("", name).into_iter().collect(),
            None => agent.select(VOLUMES, "", LabelSelector::default()),
        };
        volumes.retain(|volume| is_reserved_for(volume, claim) || (is_pending && suits(volume, view)));
        let best = volumes.into_iter().min_by_key(|volume| {
            (
                !is_reserved_for(volume, claim),
                PersistentVolume::new(volume).spec().capacity().at(STORAGE).get(),
            )
        });
        let volume = match best {
            Some(volume) => agent.revise(&volume, |volume| reserve(volume, claim)).await?,
            None => match made_up(agent, claim) {
                Some(volume) => agent.create(VOLUMES, volume).await?,
                None => return Ok(()),
            },
        };

        let bind = |claim: &mut Value| {
            metadata_mut(claim).annotations().insert("pv.kubernetes.io/bind-completed", "yes");
            PersistentVolumeClaimMut::new(claim)
                .spec()
                .ensure()
                .volume_name()
                .copy_from(metadata(&volume).name());
        };
        let report = |claim: &mut Value| {
            let (spec, status) = (
                PersistentVolume::new(&volume).spec(),
                PersistentVolumeClaimMut::new(claim).status().ensure(),
            );
            status.phase().set("Bound");
            status.access_modes().copy_from(spec.access_modes());
            status.capacity().copy_from(spec.capacity());
        };
        agent.report(&agent.revise(claim, bind).await?, report).await
    }
}

struct Volumes;

impl Duty for Volumes {
    const IS_MANAGERS: bool = false;

    async fn perform(&self, agent: &Agent, volume: &Value) -> Result<(), Status> {
        let spec = PersistentVolume::new(volume).spec();
        let reference = spec.claim_ref();
        let claim = agent.lookup(CLAIMS).get(reference.namespace().get(), reference.name().get());
        let phase = match reference.uid().non_empty() {
            None => "Available",
            Some(uid) if claim.is_some_and(|claim| claim.lifecycle().uid() == uid) => "Bound",
            Some(_) => "Released",
        };
        agent
            .report(volume, |volume| PersistentVolumeMut::new(volume).status().ensure().phase().set(phase))
            .await?;
        let is_disposable =
            spec.csi().driver() == DRIVER && spec.persistent_volume_reclaim_policy() == "Delete";
        if phase == "Released" && is_disposable && !is_deleting(volume) {
            agent.delete(volume).await?;
        }
        Ok(())
    }
}

fn is_bound(claim: &Value) -> bool {
    PersistentVolumeClaim::new(claim).status().phase() == "Bound"
}

fn is_reserved_for(volume: &Value, claim: &Value) -> bool {
    let (reference, claim) = (PersistentVolume::new(volume).spec().claim_ref(), metadata(claim));
    reference.namespace().same_as(&claim.namespace())
        && reference.name().same_as(&claim.name())
        && reference.uid().non_empty().is_none_or(|uid| claim.uid() == uid)
}

fn suits(volume: &Value, claim: PersistentVolumeClaim<'_>) -> bool {
    let (offered, asked) = (PersistentVolume::new(volume).spec(), claim.spec());
    let selector = asked.selector().value().map(LabelSelector::from_value);
    !offered.claim_ref().is_set()
        && !is_deleting(volume)
        && offered.storage_class_name() == class_of_claim(claim).unwrap_or_default()
        && offered.volume_mode().same_as(&asked.volume_mode())
        && offered.capacity().at(STORAGE).get() >= asked.resources().requests().at(STORAGE).get()
        && asked.access_modes().strings().all(|mode| offered.access_modes().contains(mode))
        && selector.is_none_or(|it| it.is_ok_and(|it| it.matches_value(metadata(volume).labels().value())))
}

/// A volume also grows at once, when its claim is expanded.
fn reserve(volume: &mut Value, claim: &Value) {
    let asked = PersistentVolumeClaim::new(claim).spec().resources().requests().at(STORAGE);
    let spec = PersistentVolumeMut::new(volume).spec().ensure();
    if spec.view().claim_ref().uid().is_empty() {
        spec.claim_ref().set(reference_to(claim));
    }
    if is_bound(claim) && asked.get() > spec.view().capacity().at(STORAGE).get() {
        spec.capacity().insert(STORAGE, asked.text());
    }
}

/// `None` if the claim asks for a volume that someone else makes.
fn made_up(agent: &Agent, claim: &Value) -> Option<Value> {
    let (spec, class) =
        (PersistentVolumeClaim::new(claim).spec(), class_of_claim(PersistentVolumeClaim::new(claim)));
    if !spec.volume_name().is_empty() || spec.selector().is_set() || class == Some("") {
        return None;
    }
    let defined = class.and_then(|name| agent.lookup(CLASSES).value("", name)).unwrap_or_default();
    let policy = StorageClass::new(&defined).reclaim_policy().option().unwrap_or("Delete");
    let name = made_up_name(claim);
    Some(value!({
        "metadata": {"name": &name, "annotations": {"pv.kubernetes.io/provisioned-by": DRIVER}},
        "spec": {
            "capacity": {STORAGE: spec.resources().requests().at(STORAGE).text()},
            "accessModes": spec.access_modes().value(), "volumeMode": spec.volume_mode().value(),
            "storageClassName": class, "claimRef": reference_to(claim),
            "persistentVolumeReclaimPolicy": policy,
            "csi": {"driver": DRIVER, "volumeHandle": &name},
        },
    }))
}

fn made_up_name(claim: &Value) -> String {
    format!("pvc-{}", metadata(claim).uid())
}
