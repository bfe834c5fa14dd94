//! A kubelet may create only mirror Pods, and touch only the Pods that are bound to it.

use keelson_kinds::references;
use keelson_object::Value;
use keelson_registry::metadata;
use keelson_types::core::v1::{Pod, Volume};
use keelson_types::view::View;

use super::NodeRestriction;
use crate::plugin::{Verdict, forbid, require};

/// The sources that need no other object, a Secret that they name aside. A new one is refused until
/// it is listed.
#[rustfmt::skip]
const SELF_CONTAINED_VOLUMES: [&str; 22] = [
    "awsElasticBlockStore", "azureDisk", "cephfs", "cinder", "downwardAPI", "emptyDir", "fc", "flexVolume",
    "flocker", "gcePersistentDisk", "gitRepo", "hostPath", "image", "iscsi", "nfs", "photonPersistentDisk",
    "portworxVolume", "quobyte", "rbd", "scaleIO", "storageos", "vsphereVolume",
];

impl NodeRestriction {
    pub(super) fn check_mirror_pod(&self, node: &str, object: &Value) -> Verdict {
        let pod = Pod::new(object);
        require!(references::is_mirror(pod), "node {node:?} can only create mirror pods");
        check_bound(node, object)?;

        let (owners, owner) = (pod.metadata().owner_references(), pod.metadata().owner_references().at(0));
        let is_node = owner.api_version() == "v1" && owner.kind() == "Node" && owner.name() == node;
        require!(
            owners.len() == 1 && is_node && owner.controller().get(),
            "node {node:?} must be the pod's controller and only owner"
        );
        require!(!owner.block_owner_deletion().get(), "node {node:?} must not set blockOwnerDeletion");
        let registered = self.nodes.require("", node)?.to_value();
        require!(
            owner.uid().same_as(&metadata(&registered).uid()),
            "{} is not the UID of node {node:?}",
            owner.uid().path()
        );

        let mut referenced =
            (!pod.spec().resource_claims().is_empty()).then_some(references::Reference::ResourceClaim);
        references::of_pod(pod, |kind, _| referenced = Some(kind));
        if let Some(kind) = referenced {
            return Err(forbid(format!("node {node:?} can not create pods that reference a {kind:?}")));
        }
        for volume in pod.spec().volumes().iter() {
            require!(
                is_self_contained(volume),
                "{}: a mirror pod's volume may not depend on another object",
                volume.path()
            );
        }
        Ok(())
    }
}

fn is_self_contained(volume: Volume<'_>) -> bool {
    volume.members().all(|(member, _)| match member {
        "name" => true,
        "projected" => {
            let mut sources = volume.projected().sources().iter().flat_map(|source| source.members());
            sources.all(|(source, _)| source == "downwardAPI")
        }
        source => SELF_CONTAINED_VOLUMES.contains(&source),
    })
}

pub(super) fn check_bound(node: &str, pod: &Value) -> Verdict {
    require!(
        Pod::new(pod).spec().node_name() == node,
        "node {node:?} can only write pods with spec.nodeName set to itself"
    );
    Ok(())
}

/// Labels would let a kubelet join a Service, and claim statuses would let it read another's claim.
pub(super) fn check_status(node: &str, pod: &Value, old: &Value) -> Verdict {
    check_bound(node, old)?;
    let guarded = |pod| {
        let pod = Pod::new(pod);
        [
            *pod.metadata().labels(),
            *pod.status().resource_claim_statuses(),
            *pod.status().extended_resource_claim_status(),
        ]
    };
    for (field, before) in guarded(pod).into_iter().zip(guarded(old)) {
        require!(field.same_as(&before), "node {node:?} cannot update {} through pod status", field.path());
    }
    Ok(())
}
