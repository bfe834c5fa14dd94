//! A kubelet may ask for a token only for one of its Pods, and for an audience that the Pod needs.

use keelson_auth::{Access, ResourceAccess};
use keelson_kinds::references;
use keelson_object::Value;
use keelson_registry::Request;
use keelson_types::authentication::v1::TokenRequest;
use keelson_types::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod, Volume};
use keelson_types::storage::v1::CSIDriver;
use keelson_types::view::{Node, View};

use super::NodeRestriction;
use crate::plugin::{Verdict, require};

/// The CSI drivers that have taken over from built-in volume sources.
const MIGRATED: [(&str, &str); 7] = [
    ("awsElasticBlockStore", "ebs.csi.aws.com"),
    ("azureDisk", "disk.csi.azure.com"),
    ("azureFile", "file.csi.azure.com"),
    ("cinder", "cinder.csi.openstack.org"),
    ("gcePersistentDisk", "pd.csi.storage.gke.io"),
    ("portworxVolume", "pxd.portworx.com"),
    ("vsphereVolume", "csi.vsphere.vmware.com"),
];

impl NodeRestriction {
    pub(super) async fn check_token_request(&self, node: &str, request: &Request, body: &Value) -> Verdict {
        let spec = TokenRequest::new(body).spec();
        let bound = spec.bound_object_ref();
        let to_pod = bound.api_version() == "v1" && bound.kind() == "Pod" && !bound.name().is_empty();
        require!(to_pod && !bound.uid().is_empty(), "a node's token must be bound to a pod, by name and UID");
        let pod = self.pods.require(&request.namespace, bound.name().get())?.to_value();
        let pod = Pod::new(&pod);
        require!(bound.uid().same_as(&pod.metadata().uid()), "spec.boundObjectRef.uid is not the pod's UID");
        require!(
            pod.spec().node_name() == node,
            "spec.boundObjectRef names a pod that is on a different node"
        );

        if !self.restricts_audiences {
            return Ok(());
        }
        require!(spec.audiences().len() <= 1, "spec.audiences of a node's token has at most one entry");
        let audience = spec.audiences().at(0).get();
        if pod.spec().volumes().iter().any(|volume| self.needs_audience(pod, volume, audience)) {
            return Ok(());
        }
        let (namespace, name) = (request.namespace.as_str(), request.name.as_str());
        let target = ResourceAccess { resource: audience, namespace, name, ..ResourceAccess::default() };
        let access = Access::resource(&request.user, "request-serviceaccounts-token-audience", target);
        let granted = self.authorizer.allows(&access).await;
        require!(
            granted,
            "audience {audience:?} not found in pod spec volume, and node {node:?} is not authorized for it"
        );
        Ok(())
    }

    fn needs_audience(&self, pod: Pod<'_>, volume: Volume<'_>, audience: &str) -> bool {
        let mut tokens =
            volume.projected().sources().iter().filter_map(|source| source.service_account_token().if_set());
        tokens.any(|token| token.audience() == audience)
            || self.driver(pod, volume).is_some_and(|driver| {
                CSIDriver::new(&driver)
                    .spec()
                    .token_requests()
                    .iter()
                    .any(|token| token.audience() == audience)
            })
    }

    /// The CSIDriver that mounts a volume.
    fn driver(&self, pod: Pod<'_>, volume: Volume<'_>) -> Option<Value> {
        let Some(claim) = references::claim_of_volume(pod, volume) else {
            return self.drivers.value("", volume.csi().driver().non_empty().or_else(|| migrated(&volume))?);
        };
        let claim = self.claims.value(pod.metadata().namespace().get(), &claim)?;
        let volume = self.volumes.value("", PersistentVolumeClaim::new(&claim).spec().volume_name().get())?;
        let source = PersistentVolume::new(&volume).spec();
        self.drivers.value("", source.csi().driver().non_empty().or_else(|| migrated(&source))?)
    }
}

fn migrated(volume: &Node<'_>) -> Option<&'static str> {
    volume
        .members()
        .find_map(|(member, _)| MIGRATED.iter().find(|(source, _)| *source == member))
        .map(|(_, driver)| *driver)
}
